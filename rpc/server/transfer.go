package server

import (
	"cmp"
	"context"
	"iter"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

const exportPieceBytes = 64 << 10

func (s handlers) Import(ctx context.Context, req *pb.ImportRequest) (*pb.ImportResponse, error) {
	return s.imports.Import(ctx, s.Begin(ctx, req), req)
}

func (s handlers) Export(ctx context.Context, req *pb.ExportRequest, stream *connect.ServerStream[pb.ExportResponse]) error {
	return serveStream(ctx, s.Server, req, stream, s.export)
}

func (s handlers) export(ctx context.Context, req *pb.ExportRequest, send func(*pb.ExportResponse) error) error {
	c := s.Begin(ctx, req)
	req.Consistency = cmp.Or(req.GetConsistency(), pb.Consistency_CONSISTENCY_LINEARIZABLE)
	spaces := convert.List(&c.Parser, "spaces", req.GetSpaces(), convert.MaxRanges,
		func(name string) (string, error) { return c.Name("spaces", name), nil })
	c.ReserveReply(convert.MaxPageSize)
	var items iter.Seq[query.Exported]
	clock := convert.LeaseClock{Wall: time.Now()}
	if err := c.Scan(ctx, req, func(v *query.View) (err *record.Error) {
		clock.State = v.State
		items, err = v.Export(spaces)
		return err
	}); err != nil {
		return err
	}
	piece, size := &pb.ExportResponse{Header: c.Header, Tenant: c.Scope.Tenant}, 0
	for item := range items {
		c.Scope.Space = item.Space
		next := c.FormatRecord(item, clock)
		if piece.Records, size = append(piece.Records, next), size+proto.Size(next); size < exportPieceBytes {
			continue
		}
		if err := c.CheckToken(); err != nil {
			return err
		}
		if err := send(piece); err != nil {
			return err
		}
		piece.Records, size = nil, 0
	}
	return send(piece)
}
