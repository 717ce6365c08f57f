package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm"
)

// localReadWait is how long ReadLocal waits for this node's own writes, or for it to catch up.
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
	wanted wait.Wakeup
	// first is the first read index since the start. It covers all that was committed by then.
	first atomic.Pointer[uint64]

	mu   sync.Mutex
	next *round
}

func (rs *rounds) join() *round {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.next == nil {
		rs.next = &round{done: make(chan struct{})}
		rs.wanted.Signal()
	}
	return rs.next
}

func (rs *rounds) run(ctx context.Context, fetch func() (uint64, error)) {
	for wait.For(ctx, rs.wanted) {
		rs.mu.Lock()
		r := rs.next
		rs.next = nil
		rs.mu.Unlock()
		if r.index, r.err = fetch(); r.err == nil {
			rs.first.CompareAndSwap(nil, &r.index)
		}
		close(r.done)
	}
}

// ReadLinearizable returns once the local state machine holds every write that
// any node acknowledged before the call. The error is an *UnavailableError.
func (n *Node) ReadLinearizable(ctx context.Context) error {
	expired := n.requestTimer.Start()
	for {
		routeChanged := n.routeChanged.Next()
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
	if r.err == nil && !n.fsm.applied.Await(ctx, r.index, expired) {
		return errBehind
	}
	return r.err
}

// ReadLocal prepares a read that asks no other node. It waits up to a second
// for the writes that this node has acknowledged, and reports whether the state
// machine may be behind.
//
// If the state may be older than one that the node has shown before, the error
// is [ErrNotCaughtUp], and nothing may be answered from it.
func (n *Node) ReadLocal(ctx context.Context) (stale bool, err error) {
	if n.freshness.current.Load() == nil && !n.awaitFirstRound(ctx) {
		return true, ErrNotCaughtUp
	}
	index := n.acknowledged.Load()
	if n.fsm.applied.Load() < index && !n.fsm.applied.Await(ctx, index, n.localReadTimer.Start()) {
		return true, nil
	}
	return n.Stale(), nil
}

// awaitFirstRound gives a node that has just started a moment to become current, and
// reports whether it has at least caught up.
func (n *Node) awaitFirstRound(ctx context.Context) bool {
	if n.ClusterID() == "" {
		return false
	}
	waiting, cancel := context.WithTimeout(ctx, localReadWait)
	defer cancel()
	wait.Poll(waiting, func() bool { return n.freshness.current.Load() != nil })
	return n.HasCaughtUp()
}

// Unapplied visits the commands in this node's log that have not taken effect in this run.
// Among them is all that an earlier run applied after its last snapshot, but others may never
// be committed. A command that is not visited has taken effect by the time that it returns.
func (n *Node) Unapplied(visit func(command []byte, wall time.Time)) error {
	log := n.store.Log()
	last, err := log.LastIndex()
	if err != nil {
		return err
	}
	for index := n.fsm.applied.Load() + 1; index <= last; index++ {
		entry, err := entryAt(log, index)
		if err != nil {
			return fmt.Errorf("log entry %d: %w", index, err)
		}
		for _, command := range entry.Commands {
			visit(command, entry.Wall)
		}
	}
	return nil
}

func entryAt(log raft.LogStore, index uint64) (none fsm.Entry, err error) {
	var stored raft.Log
	switch err := log.GetLog(index, &stored); {
	case errors.Is(err, raft.ErrLogNotFound): // in a snapshot, or cut off by a later leader
		return none, nil
	case err != nil || stored.Type != raft.LogCommand:
		return none, err
	}
	k, body, err := wire.Decode(stored.Data)
	if err != nil || k != wire.KindCommands {
		return none, err
	}
	return fsm.DecodeEntry(body)
}

// freshness is what a node knows about its own lag. Raft's LastContact cannot
// tell: heartbeats keep coming while no entries do.
type freshness struct {
	// current is a moment before which every acknowledged write is applied
	// here. It is nil until the first round since the start succeeds.
	current atomic.Pointer[time.Time]
	// failing is set while the latest attempt has failed.
	failing atomic.Bool
}

func (f *freshness) within(limit time.Duration) bool {
	current := f.current.Load()
	return current != nil && time.Since(*current) < limit
}

// trackFreshness makes a linearizable read twice in every heartbeat timeout.
func (n *Node) trackFreshness() {
	for n.ctx.Err() == nil {
		routeChanged := n.routeChanged.Next()
		began := time.Now()
		err := n.catchUp(n.ctx, n.localReadTimer.Start())
		interval := retryInterval
		if err == nil {
			n.freshness.current.Store(&began)
			interval = n.config.HeartbeatTimeout / 2
		}
		n.freshness.failing.Store(err != nil)
		wait.Sleep(n.ctx, interval, routeChanged)
	}
}

// Stale reports whether the local state may be behind: the node knows no
// leader, or has not lately proved with a quorum that it is caught up.
func (n *Node) Stale() bool {
	return n.route.Load() == nil || n.freshness.failing.Load() || !n.recentlyCaughtUp()
}

// HasCaughtUp reports whether the node has applied all that was committed when it started,
// and so all that it had applied in any earlier run. Until then its state can be as old as its
// last snapshot, whatever its log holds. Once true it stays so. It is false on a blank node.
func (n *Node) HasCaughtUp() bool {
	first := n.rounds.first.Load()
	return first != nil && n.fsm.applied.Load() >= *first
}

func (n *Node) recentlyCaughtUp() bool { return n.freshness.within(3 * n.config.HeartbeatTimeout) }

// Ready reports whether the node is a caught-up member in its final role: voter,
// replica or demoted. Unlike Stale it overlooks an election of ordinary length.
func (n *Node) Ready() bool {
	c := n.consensus.Load()
	if c == nil || n.draining.Load() || !n.freshness.within(n.config.silenceLimit()) {
		return false
	}
	return n.config.Replica || c.IsVoter(c.ID) || n.fsm.records()[c.ID].Demoted
}

func (n *Node) healthy() bool { return n.recentlyCaughtUp() && !n.draining.Load() }
