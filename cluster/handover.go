package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
)

func (l *leadership) handOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.node.config.silenceLimit())
	defer cancel()
	successor := l.pickSuccessor(ctx)
	if successor == "" {
		return nil
	}
	// Followers' writes are either refused, to be sent to the successor, or
	// committed before the barrier.
	l.route.queue.close(errNotLeader)
	if err := l.transferTo(ctx, successor); err != nil {
		return err
	}
	// The transfer returns when this node steps down, but the successor may
	// yet need its vote.
	elected := wait.Poll(ctx, func() bool {
		_, leader := l.raft.LeaderWithID()
		return leader != "" && leader != l.raft.ID
	})
	if !elected {
		return errNoLeader
	}
	return nil
}

// pickSuccessor returns the first voter to say that it is caught up and staying,
// or "". Raft's own choice goes by the log alone, and may be a dead node.
func (l *leadership) pickSuccessor(ctx context.Context) raft.ServerID {
	return cmp.Or(wait.First(1, l.raft.Voters(), func(id raft.ServerID) bool {
		return id != l.raft.ID && l.node.fsm.records()[id].mayVote() && l.node.probeHealthy(ctx, id)
	})...)
}

// transferLead passes the lead to a voter, or with "" to any that is fit. It never
// returns nil, since whatever was to be done is left to the next leader.
func (m *membership) transferLead(ctx context.Context, successor raft.ServerID) error {
	if successor == "" {
		if successor = m.pickSuccessor(ctx); successor == "" {
			return refuse(ReasonUnfit, "no other voter is up and caught up, so none can take over from %s; add one, or wait", m.node.Name())
		}
	}
	if err := m.transferTo(ctx, successor); err != nil {
		return fmt.Errorf("the lead has not passed to %s: %w", m.node.nameOf(successor), err)
	}
	return errNotLeader
}

// transferTo returns nil once this node has stopped leading, whoever follows it.
func (l *leadership) transferTo(ctx context.Context, successor raft.ServerID) error {
	if err := l.barrier(ctx); err != nil {
		return err
	}
	return raftfix.Await(ctx, func() raft.Future { return l.raft.LeadershipTransferToServer(successor, raft.ServerAddress(successor)) })
}

func (l *leadership) barrier(ctx context.Context) error {
	return l.node.watchTransfer(raftfix.Await(ctx, func() raft.Future { return l.raft.Barrier(0) }))
}

// watchTransfer passes on the outcome of an entry. A leader that is deposed during a
// transfer can be left refusing every entry whenever it leads again, and only a
// restart helps.
func (n *Node) watchTransfer(err error) error {
	if !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		n.transferring.Store(nil)
	} else if since := n.transferring.Load(); since == nil {
		n.transferring.Store(new(time.Now()))
	} else if time.Since(*since) > raftfix.CallTimeout+2*n.config.silenceLimit() {
		n.fail(errors.New("a transfer of leadership has got stuck and blocks all writes: start the node again"))
	}
	return err
}
