package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const backupPieceBytes = 256 << 10

func (s clusterService) SaveSnapshot(ctx context.Context, req *allotv1.SaveSnapshotRequest, stream *connect.ServerStream[allotv1.SaveSnapshotResponse]) error {
	return serveStream(ctx, s.Server, req, stream, s.saveSnapshot)
}

func (s clusterService) saveSnapshot(ctx context.Context, req *allotv1.SaveSnapshotRequest, send func(*allotv1.SaveSnapshotResponse) error) error {
	c := s.begin(ctx, req)
	req.Consistency = cmp.Or(req.GetConsistency(), allotv1.Consistency_CONSISTENCY_LINEARIZABLE)
	var state *fsm.State
	if err := c.scan(ctx, req, func(v *fsm.View) *fsm.Error {
		state = v.State
		return nil
	}); err != nil {
		if f, ok := errors.AsType[*failure](err); ok && f.reason == "NOT_CAUGHT_UP" {
			f.message += "; if the others are lost, stop it and copy its data directory, which `allot cluster recover` can use"
		}
		return err
	}
	out := bufio.NewWriterSize(writerFunc(func(data []byte) (int, error) {
		if err := c.checkStillValid(); err != nil {
			return 0, err
		}
		return len(data), send(&allotv1.SaveSnapshotResponse{Header: c.header, Data: data})
	}), backupPieceBytes)
	origin := backup.Origin{ClusterID: s.node.ClusterID(), Node: s.node.Name(), Version: s.node.Version(), Time: time.Now(), Stale: c.header.GetStale()}
	if err := backup.Write(out, origin, state); err != nil {
		return err
	}
	return out.Flush()
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }
