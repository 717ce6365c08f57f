package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// route is the way to the leader of one term, which may be this node. It ends
// when this node's belief changes; whatever waits on it then tries the next.
type route struct {
	ctx    context.Context
	cancel context.CancelFunc
	leader raft.ServerID
	term   uint64
	queue  *queue

	local bool
	// established is closed once a local leader has applied all that earlier
	// terms committed. Until then its commit index and its time are stale.
	established chan struct{}
	// orders leads to a local leader's membership goroutine.
	orders chan pendingOrder
	fence  *fence
}

// followLeader keeps n.route in step with Raft. Raft drops events for a busy
// observer, so they serve only as wake-ups.
func (n *Node) followLeader(c *consensus) {
	changed := newWakeup()
	c.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.LeaderObservation); ok {
			changed.signal()
		}
		return false
	}))
	defer n.switchRoute(c, "", 0)
	for {
		term := c.CurrentTerm()
		_, leader := c.LeaderWithID()
		n.switchRoute(c, leader, term)
		if c.electionDue(n.config.HeartbeatTimeout) {
			if err := c.checkLeaderNow(); err != nil {
				n.fail(err)
			}
		}
		if !pause(n.ctx, pollInterval, changed) {
			return
		}
	}
}

func (n *Node) switchRoute(c *consensus, leader raft.ServerID, term uint64) {
	old := n.route.Load()
	if old == nil && leader == "" || old != nil && old.leader == leader && old.term == term {
		return
	}
	var next *route
	if leader != "" {
		n.elections.Add(1)
		next = n.openRoute(c, leader, term)
		n.logger.Info("leader elected", "leader", n.nameOf(string(leader)), "term", term)
	} else if !n.draining.Load() {
		n.logger.Warn("leader lost", "leader", n.nameOf(string(old.leader)), "term", old.term)
	}
	n.route.Store(next)
	if old != nil {
		old.cancel()
		old.queue.close(errNotLeader)
	}
	n.routeChanged.notify()
}

func (n *Node) openRoute(c *consensus, leader raft.ServerID, term uint64) *route {
	r := &route{leader: leader, term: term, queue: newQueue(n.config.MaxPending), local: leader == c.id}
	r.ctx, r.cancel = context.WithCancel(n.ctx)
	if r.local {
		r.established, r.orders = make(chan struct{}), make(chan pendingOrder)
		r.fence = &fence{term: term, since: time.Now()}
		n.tasks.Go(func() { n.lead(c, r) })
		return r
	}
	for range maxForwardsInFlight {
		n.tasks.Go(func() { n.forwardBatches(r) })
	}
	return r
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
// or else the reason to give up, which is obstacle if time has run out.
func (n *Node) awaitRetry(ctx context.Context, routeChanged, expired <-chan struct{}, obstacle error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case isClosed(expired):
		return obstacle
	}
	select {
	case <-routeChanged:
		return nil
	case <-n.retryTimer.start():
		return nil
	case <-expired:
		return obstacle
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return errShuttingDown
	}
}
