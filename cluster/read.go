package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// localReadWait is how long ReadLocal waits for this node's own writes.
const localReadWait = time.Second

// round is one fetch of a read index, shared by the reads that arrived before
// it began.
type round struct {
	done  chan struct{}
	index uint64
	err   error
}

// rounds hands readers the round that has not begun yet. One that is already in
// flight may hold answers from before the reader arrived.
type rounds struct {
	wanted wakeup

	mu   sync.Mutex
	next *round
}

func (rs *rounds) join() *round {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.next == nil {
		rs.next = &round{done: make(chan struct{})}
		rs.wanted.signal()
	}
	return rs.next
}

func (rs *rounds) run(ctx context.Context, fetch func() (uint64, error)) {
	for {
		select {
		case <-rs.wanted:
		case <-ctx.Done():
			return
		}
		rs.mu.Lock()
		r := rs.next
		rs.next = nil
		rs.mu.Unlock()
		r.index, r.err = fetch()
		close(r.done)
	}
}

// ReadLinearizable returns once the local state machine holds every write that
// any node acknowledged before the call. The error is an *UnavailableError.
func (n *Node) ReadLinearizable(ctx context.Context) error {
	expired := n.requestTimer.start()
	for {
		routeChanged := n.routeChanged.next()
		err := n.catchUp(ctx, expired)
		if err == nil {
			return nil
		}
		if err := n.awaitRetry(ctx, routeChanged, expired, err); err != nil {
			return &UnavailableError{Cause: err}
		}
	}
}

// catchUp makes one attempt to get a read index and to apply up to it.
func (n *Node) catchUp(ctx context.Context, expired <-chan struct{}) error {
	r := n.rounds.join()
	select {
	case <-r.done:
	case <-expired:
		return errNoAnswer
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return errShuttingDown
	}
	if r.err == nil && !n.replica.applied.await(ctx, r.index, expired) {
		return errBehind
	}
	return r.err
}

// ReadLocal prepares a read that asks no other node. It waits up to a second
// for the writes that this node has acknowledged, and reports whether the state
// machine may be behind.
func (n *Node) ReadLocal(ctx context.Context) (stale bool) {
	// What an earlier run acknowledged is only known to be here after a round.
	if n.freshness.current.Load() == nil {
		waiting, cancel := context.WithTimeout(ctx, localReadWait)
		defer cancel()
		return !poll(waiting, func() bool { return n.freshness.current.Load() != nil }) || n.ReadLocal(ctx)
	}
	index := n.acknowledged.load()
	if n.replica.applied.load() < index && !n.replica.applied.await(ctx, index, n.localReadTimer.start()) {
		return true
	}
	return n.Stale()
}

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
// leader, has not lately proved with a quorum that it is caught up, or has since
// been taken back by a snapshot.
func (n *Node) Stale() bool {
	return n.route.Load() == nil || n.freshness.doubted.Load() || !n.recentlyCaughtUp() || n.replica.rewound()
}

// HasCaughtUp reports whether the node has been current at some time since it started. Until
// then its state is only that of its last snapshot, whatever its log holds.
func (n *Node) HasCaughtUp() bool { return n.freshness.current.Load() != nil }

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
