package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

const backupPieceBytes = 256 << 10

func (s handlers) SaveSnapshot(
	ctx context.Context, req *pb.SaveSnapshotRequest, stream *connect.ServerStream[pb.SaveSnapshotResponse],
) error {
	return serveStream(ctx, s.Server, req, stream, s.saveSnapshot)
}

func (s handlers) saveSnapshot(ctx context.Context, req *pb.SaveSnapshotRequest, send func(*pb.SaveSnapshotResponse) error) error {
	c := s.Begin(ctx, req)
	req.Consistency = cmp.Or(req.GetConsistency(), pb.Consistency_CONSISTENCY_LINEARIZABLE)
	log, err := c.ReadChanges(ctx, req)
	if err != nil {
		if f, ok := errors.AsType[*apierr.Error](err); ok && f.Reason == record.ReasonNotCaughtUp {
			f.Message += "; if the others are lost, stop it and copy its data directory, which `allot cluster recover` can use"
		}
		return err
	}
	state := s.Machine.Copy(log.State)
	state.AddHistory(log.Changes(query.EndingKeys(), changelog.Query{Span: changelog.Span{UpTo: log.End}, Since: log.Kept()}), time.Now())
	if log.Err != nil {
		return log.Err
	}
	out := bufio.NewWriterSize(writerFunc(func(data []byte) (int, error) {
		if err := c.CheckToken(); err != nil {
			return 0, err
		}
		return len(data), send(&pb.SaveSnapshotResponse{Header: c.Header, Data: data})
	}), backupPieceBytes)
	if err := backup.Write(out, backup.NewOrigin(s.Node, time.Now(), c.Header.GetStale()), state); err != nil {
		return err
	}
	return out.Flush()
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }
