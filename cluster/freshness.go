package cluster

import (
	"sync/atomic"
	"time"
)

// freshness is what a node knows about its own lag. Raft's LastContact cannot
// tell: heartbeats keep coming while no entries do.
type freshness struct {
	// current is a moment before which every acknowledged write is applied
	// here. It is nil until the first round since the start succeeds.
	current atomic.Pointer[time.Time]
	// doubted is set while the latest attempt has failed.
	doubted atomic.Bool
}

func (f *freshness) within(limit time.Duration) bool {
	current := f.current.Load()
	return current != nil && time.Since(*current) < limit
}

// trackFreshness makes a linearizable read twice in every heartbeat timeout.
func (n *Node) trackFreshness() {
	for {
		routeChanged := n.routeChanged.next()
		began := time.Now()
		err := n.catchUp(n.ctx, n.localReadTimer.start())
		wait := retryInterval
		if err == nil {
			n.freshness.current.Store(&began)
			wait = n.config.HeartbeatTimeout / 2
		}
		n.freshness.doubted.Store(err != nil)
		if !pause(n.ctx, wait, routeChanged) {
			return
		}
	}
}

// Stale reports whether the local state may be behind: the node knows no
// leader, or has not lately proved with a quorum that it is caught up.
func (n *Node) Stale() bool {
	return n.route.Load() == nil || n.freshness.doubted.Load() || !n.recentlyCaughtUp()
}

// HasCaughtUp reports whether the node has applied all that was committed when it started,
// and so all that it had applied in any earlier run. Until then its state can be as old as its
// last snapshot, whatever its log holds. Once true it stays so. It is false on a blank node.
func (n *Node) HasCaughtUp() bool {
	first := n.rounds.first.Load()
	return first != nil && n.replica.applied.load() >= *first
}

func (n *Node) recentlyCaughtUp() bool { return n.freshness.within(3 * n.config.HeartbeatTimeout) }

// Ready reports whether the node is a caught-up member in its final role: voter,
// replica or demoted. Unlike Stale it overlooks an election of ordinary length.
func (n *Node) Ready() bool {
	c := n.consensus.Load()
	if c == nil || n.draining.Load() || !n.freshness.within(n.config.silenceLimit()) {
		return false
	}
	return n.config.Replica || c.isVoter(c.id) || n.replica.records()[string(c.id)].Demoted
}

func (n *Node) current() bool { return n.recentlyCaughtUp() && !n.draining.Load() }
