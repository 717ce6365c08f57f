package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// route is the way to the leader of one term, which may be this node. It ends
// when this node's belief changes; whatever waits on it then tries the next.
type route struct {
	ctx    context.Context
	cancel context.CancelFunc
	leader raft.ServerID
	term   uint64
	queue  *queue
	local  *leadership // nil unless this node leads
}

// followLeader keeps n.route in step with Raft. Raft drops events for a busy
// observer, so they serve only as wake-ups.
func (n *Node) followLeader(c *raftfix.Consensus) {
	changed := wait.NewWakeup()
	c.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.LeaderObservation); ok {
			changed.Signal()
		}
		return false
	}))
	defer n.switchRoute(c, "", 0)
	for n.ctx.Err() == nil {
		term := c.CurrentTerm()
		_, leader := c.LeaderWithID()
		n.switchRoute(c, leader, term)
		if c.ElectionDue(n.config.HeartbeatTimeout) {
			if err := c.CheckLeaderNow(); err != nil {
				n.fail(err)
			}
		}
		wait.Sleep(n.ctx, wait.PollInterval, changed)
	}
}

func (n *Node) switchRoute(c *raftfix.Consensus, leader raft.ServerID, term uint64) {
	old := n.route.Load()
	if old == nil && leader == "" || old != nil && old.leader == leader && old.term == term {
		return
	}
	var next *route
	if leader != "" {
		n.elections.Add(1)
		next = n.openRoute(c, leader, term)
		n.logger.Info("leader elected", "leader", n.nameOf(leader), "term", term)
	} else if !n.draining.Load() {
		n.logger.Warn("leader lost", "leader", n.nameOf(old.leader), "term", old.term)
	}
	n.route.Store(next)
	if old != nil {
		old.cancel()
		old.queue.close(errNotLeader)
	}
	n.routeChanged.Notify()
}

func (n *Node) openRoute(c *raftfix.Consensus, leader raft.ServerID, term uint64) *route {
	r := &route{leader: leader, term: term, queue: newQueue(n.config.MaxPending)}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	if leader == c.ID {
		r.local = &leadership{
			node: n, raft: c, route: r, established: make(chan struct{}), requests: make(chan pendingRequest),
			fence: fence{term: term, since: time.Now()}, stamping: wait.NewMutex(),
		}
		n.tasks.Go(r.local.lead)
		return r
	}
	for range n.config.forwardsInFlight() {
		n.tasks.Go(func() { n.forwardBatches(r) })
	}
	return r
}

// leading returns nil unless this node leads.
func (n *Node) leading() *leadership {
	if r := n.route.Load(); r != nil {
		return r.local
	}
	return nil
}

// currentRoute returns the route, or why there is none.
func (n *Node) currentRoute() (*route, error) {
	if r := n.route.Load(); r != nil {
		return r, nil
	}
	if n.consensus.Load() == nil {
		return nil, errNoCluster
	}
	return nil, errNoLeader
}

// awaitRetry waits until another attempt is worth making. It returns nil then,
// or else the reason to give up, which is lastErr if time has run out.
func (n *Node) awaitRetry(ctx context.Context, routeChanged, expired <-chan struct{}, lastErr error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case wait.IsClosed(expired):
		return lastErr
	}
	select {
	case <-routeChanged:
		return nil
	case <-n.retryTimer.Start():
		return nil
	case <-expired:
		return lastErr
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return errShuttingDown
	}
}

// WhileLeading calls work each time that this node has become the leader and has applied all
// that earlier leaders committed. The context that work gets ends with the lead. Another node
// may lead by then, so work must bear a rival. It returns once ctx ends or the node stops.
func (n *Node) WhileLeading(ctx context.Context, work func(context.Context)) {
	ctx, cancel := wait.UntilEither(ctx, n.ctx)
	defer cancel()
	for ctx.Err() == nil {
		changed := n.routeChanged.Next()
		if l := n.leading(); l != nil {
			leading, stop := wait.UntilEither(ctx, l.route.ctx)
			if wait.For(leading, l.established) {
				work(leading)
			}
			stop()
		}
		wait.For(ctx, changed)
	}
}
