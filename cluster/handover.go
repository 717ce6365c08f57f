package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

func (n *Node) handOver(ctx context.Context, r *route) error {
	ctx, cancel := context.WithTimeout(ctx, n.config.silenceLimit())
	defer cancel()
	c := n.consensus.Load()
	successor, ok := n.pickSuccessor(ctx, c)
	if !ok {
		return nil
	}
	// Followers' writes are either refused, to be sent to the successor, or
	// committed before the barrier.
	r.queue.close(errNotLeader)
	if err := c.transferTo(ctx, successor); err != nil {
		return err
	}
	// The transfer returns when this node steps down, but the successor may
	// yet need its vote.
	elected := poll(ctx, func() bool {
		_, leader := c.LeaderWithID()
		return leader != "" && leader != c.id
	})
	if !elected {
		return errNoLeader
	}
	return nil
}

// pickSuccessor returns the first voter to say that it is caught up and
// staying. Raft's own choice goes by the log alone, and may be a dead node.
func (n *Node) pickSuccessor(ctx context.Context, c *consensus) (raft.ServerID, bool) {
	others := slices.DeleteFunc(c.voters(), func(id raft.ServerID) bool {
		return id == c.id || !n.replica.records()[string(id)].mayVote()
	})
	answers := make(chan raft.ServerID, len(others))
	for _, id := range others {
		go func() {
			if w, err := n.probe(ctx, string(id)); err != nil || !w.Current {
				id = ""
			}
			answers <- id
		}()
	}
	for range others {
		if id := <-answers; id != "" {
			return id, true
		}
	}
	return "", false
}

// stepAside passes the lead to a voter, or with "" to any that is fit. It never
// returns nil, since whatever was to be done is left to the next leader.
func (m *membership) stepAside(ctx context.Context, successor raft.ServerID) error {
	if successor == "" {
		var ok bool
		if successor, ok = m.node.pickSuccessor(ctx, m.consensus); !ok {
			return refuse(ReasonUnfit, "no other voter is up and caught up, so none can take over from %s; add one, or wait", m.node.Name())
		}
	}
	if err := m.consensus.transferTo(ctx, successor); err != nil {
		return fmt.Errorf("the lead has not passed to %s: %w", m.node.nameOf(string(successor)), err)
	}
	return errNotLeader
}

// transferTo returns nil once this node has stopped leading, whoever follows it.
func (c *consensus) transferTo(ctx context.Context, successor raft.ServerID) error {
	if err := c.barrier(ctx); err != nil {
		return err
	}
	return awaitFuture(ctx, func() raft.Future { return c.LeadershipTransferToServer(successor, raft.ServerAddress(successor)) })
}

// watchTransfer passes on the outcome of an entry. A leader that is deposed during a
// transfer can be left refusing every entry whenever it leads again, and only a
// restart helps.
func (c *consensus) watchTransfer(err error) error {
	if !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
		c.transferring.Store(nil)
	} else if since := c.transferring.Load(); since == nil {
		c.transferring.Store(new(time.Now()))
	} else {
		c.stuck(time.Since(*since))
	}
	return err
}
