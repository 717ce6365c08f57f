package cluster

import (
	"context"
	"sync"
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
