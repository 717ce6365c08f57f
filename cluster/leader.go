package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm"
)

// entriesInFlight lets the leader sync one entry while it replicates another. More would only
// make the batches smaller, unless the followers are so far that a write would wait for its turn.
func (c Config) entriesInFlight() int {
	if c.WAN {
		return raftfix.MaxAhead
	}
	return 2
}

// leadership is this node's work as the leader of one term.
type leadership struct {
	node  *Node
	raft  *raftfix.Consensus
	route *route
	// established is closed once it has applied all that earlier terms committed.
	// Until then its commit index and its time are stale.
	established chan struct{}
	requests    chan pendingRequest // for the membership goroutine
	fence       fence

	clock    *clock
	stamping wait.Mutex // makes the order of the log that of the time stamps
	// latest is closed once the entry that was proposed last has its result. It is guarded by stamping.
	latest chan struct{}

	// memory is that of the smallest voter. stamped is what the last entry has said of it.
	memory, stamped atomic.Int64
}

func (l *leadership) lead() {
	// The format comes first, so that a new cluster neither writes in an old one nor admits
	// a node that would hold it there.
	ctx := l.route.ctx
	if !wait.Poll(ctx, func() bool { return l.barrier(ctx) == nil && l.raiseFormat() == nil && l.raft.LeadsIn(l.route.term) }) {
		return
	}
	close(l.established)
	l.clock = newClock(l.node.fsm.machine.Now())
	l.updateMemory()
	for range l.node.config.entriesInFlight() {
		l.node.tasks.Go(l.commitBatches)
	}
	l.node.tasks.Go(l.tick)
	(&membership{leadership: l, since: time.Now()}).run()
}

func (l *leadership) updateMemory() {
	var least int64
	for _, id := range l.raft.Voters() {
		if memory := l.node.describe(id).MemoryMiB << 20; memory > 0 && l.node.Format() > firstFormat {
			least = min(memory, cmp.Or(least, memory))
		}
	}
	l.memory.Store(least)
}

func (l *leadership) commitBatches() {
	for wait.For(l.route.ctx, l.route.queue.filled) {
		l.stamping.Lock()
		l.gather()
		b := l.route.queue.take()
		if len(b) == 0 {
			l.stamping.Unlock()
			continue
		}
		entry := fsm.Entry{Format: l.node.Format(), Time: l.clock.now(), Wall: l.node.config.Wall(), Commands: b.commands()}
		entry.Memory = l.memory.Load()
		l.stamped.Store(entry.Memory)
		future, answered := l.raft.Apply(encodeEntry(entry), 0), make(chan struct{})
		l.latest = answered
		l.stamping.Unlock()

		l.node.config.OnBatch(len(entry.Commands))
		b.finish(l.resultOf(future))
		close(answered)
		l.raft.Transport.AnnounceCommit(l.route.term)
	}
}

// An entry costs each node as much as some twenty commands do. So one that would overlap another waits
// for that, until it has worthwhileCommands, but no longer than maxGathering.
const (
	worthwhileCommands = 32
	maxGathering       = 5 * time.Millisecond
)

// gather needs stamping. Where the followers are far, the round trip is worth more than the processors' time.
func (l *leadership) gather() {
	if l.latest == nil || wait.IsClosed(l.latest) || l.node.config.WAN {
		return
	}
	limit := time.NewTimer(maxGathering)
	defer limit.Stop()
	for l.route.queue.commands() < worthwhileCommands {
		select {
		case <-l.route.queue.filled:
		case <-l.latest:
			return
		case <-limit.C:
			return
		}
	}
}

// encodeEntry copies each command once.
func encodeEntry(entry fsm.Entry) []byte {
	const framing, lengthBytes = 64, 3
	room := make([]byte, 0, framing+sizeOf(entry.Commands)+lengthBytes*len(entry.Commands))
	return wire.EncodeWith(room, wire.KindCommands, entry.Append)
}

// resultOf outlasts the route: Raft answers when the lead is lost, and may
// know by then that the entry was committed.
func (l *leadership) resultOf(future raft.ApplyFuture) result {
	if err := l.node.watchTransfer(raftfix.Await(l.node.ctx, func() raft.Future { return future })); err != nil {
		if l.node.ctx.Err() != nil {
			return result{err: errShuttingDown, unknown: true}
		}
		return result{err: err, unknown: !surelyNotLogged(err)}
	}
	outcomes, ok := future.Response().([][]byte)
	if !ok {
		return result{err: fmt.Errorf("the leader has stopped: %v", future.Response()), unknown: true}
	}
	return result{outcomes: outcomes, index: future.Index()}
}

// surelyNotLogged lists the errors that Raft gives only before it logs an
// entry. All others, ErrLeadershipLost and ErrRaftShutdown among them, can
// accompany an entry that commits.
func surelyNotLogged(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) ||
		errors.Is(err, raft.ErrEnqueueTimeout) ||
		errors.Is(err, raft.ErrLeadershipTransferInProgress)
}

// tick keeps the clock sampled, and commits the time whenever the state machine
// has a timer due, or has yet to hear of the voters' memory.
func (l *leadership) tick() {
	var inFlight chan struct{}
	for wait.Sleep(l.route.ctx, clockSampleInterval, inFlight) {
		now := l.clock.now()
		// In a replaced cluster nobody can renew, so an expiry would tell its watchers of addresses that are not free.
		if inFlight != nil && !wait.IsClosed(inFlight) || l.node.successor.Load() != nil {
			continue
		}
		inFlight = nil
		if at, pending := l.node.fsm.machine.NextTick(); pending && at <= now || l.memory.Load() != l.stamped.Load() {
			done := make(chan struct{})
			inFlight = done
			l.route.queue.push(&proposal{finish: func(res result) {
				if res.err == nil {
					close(done) // a backlog goes on at once
				} else {
					time.AfterFunc(clockSampleInterval, func() { close(done) })
				}
			}})
		}
	}
}

const (
	clockSampleInterval = 25 * time.Millisecond
	// maxClockStep is the most that cluster time gains between two samples. A
	// longer gap means that the process was paused, and nobody was served.
	maxClockStep = 250 * time.Millisecond
)

// clock is a leader's cluster time: the last committed value plus the monotonic
// time for which this process has since been running.
type clock struct {
	mu      sync.Mutex
	value   time.Duration
	sampled time.Time
}

func newClock(committed time.Duration) *clock {
	return &clock{value: committed, sampled: time.Now()}
}

// now must be called every clockSampleInterval, or time is lost.
func (c *clock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	sample := time.Now()
	c.value += min(sample.Sub(c.sampled), maxClockStep)
	c.sampled = sample
	return c.value
}
