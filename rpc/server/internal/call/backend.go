package call

import (
	"context"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// Backend is what the calls to one node share.
type Backend struct {
	Node    *cluster.Node
	Machine *fsm.Machine
	Drivers *driver.Worker
	// deferred has the calls that wait to send deferred commands again.
	deferred TenantLocks
}

// RequireCluster refuses a call to a node that belongs to no cluster.
func (b *Backend) RequireCluster() *apierr.Error {
	if b.Node.ClusterID() != "" {
		return nil
	}
	return apierr.New(connect.CodeUnavailable, record.ReasonNotInitialized,
		"node %s is not in a cluster yet; let it join one, or run `allot cluster init` once to found one", b.Node.Name())
}

func (b *Backend) Header(revision uint64, stale bool) *pb.ResponseHeader {
	return &pb.ResponseHeader{ClusterId: b.Node.ClusterID(), Revision: revision, Node: b.Node.Name(), Stale: stale}
}

// WriteHeader is the header for a change that is no command of the state machine.
func (b *Backend) WriteHeader() *pb.ResponseHeader { return b.Header(b.Machine.Revision(), false) }

// CurrentHeader describes the node's state. It has no revision while that may be lower than
// one that the node gave before it started.
func (b *Backend) CurrentHeader() *pb.ResponseHeader {
	if !b.Node.HasCaughtUp() {
		return b.Header(0, true)
	}
	return b.Header(b.Machine.Revision(), b.Node.Stale())
}

// ConfirmToken catches up with the leader, and refuses a token that was revoked by then. It is
// for what passes neither Apply nor a read, which both check for themselves.
func (b *Backend) ConfirmToken(ctx context.Context) error {
	if err := b.Node.ReadLinearizable(ctx); err != nil {
		return err
	}
	return b.Begin(ctx, nil).CheckToken()
}
