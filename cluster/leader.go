package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/fsm"
)

// maxEntriesInFlight lets the leader sync one entry while it replicates
// another. More would only make the batches smaller.
const maxEntriesInFlight = 2

// leadership is this node's work as the leader of one term.
type leadership struct {
	node      *Node
	consensus *consensus
	route     *route
	clock     *clock

	order turn // makes the order of the log that of the time stamps

	// memory is that of the smallest voter. stamped is what the last entry has said of it.
	memory, stamped atomic.Int64
}

func (n *Node) lead(c *consensus, r *route) {
	// The format comes first, so that a new cluster neither writes in an old one nor admits
	// a node that would hold it there.
	if !poll(r.ctx, func() bool { return c.barrier(r.ctx) == nil && n.raiseFormat(r.ctx, c) == nil && c.leadsIn(r.term) }) {
		return
	}
	close(r.established)
	l := &leadership{node: n, consensus: c, route: r, order: newTurn(), clock: newClock(n.replica.machine.Now())}
	l.surveyMemory()
	for range maxEntriesInFlight {
		n.tasks.Go(l.commitBatches)
	}
	n.tasks.Go(l.tick)
	(&membership{leadership: l, since: time.Now()}).run()
}

func (l *leadership) surveyMemory() {
	var least int64
	for _, id := range l.consensus.voters() {
		if memory := l.node.describe(string(id)).MemoryMiB << 20; memory > 0 && l.node.Format() > firstFormat {
			least = min(memory, cmp.Or(least, memory))
		}
	}
	l.memory.Store(least)
}

func (l *leadership) commitBatches() {
	for l.route.queue.await(l.route.ctx) {
		l.order.Lock()
		b := l.route.queue.take()
		if len(b) == 0 {
			l.order.Unlock()
			continue
		}
		entry := fsm.Entry{Format: l.node.replica.format(), Time: l.clock.now(), Wall: l.node.config.Wall(), Commands: b.commands()}
		entry.Memory = l.memory.Load()
		l.stamped.Store(entry.Memory)
		future := l.consensus.Apply(seal(nil, kindCommands, entry.Append(nil)), 0)
		l.order.Unlock()

		l.node.config.OnBatch(len(entry.Commands))
		b.finish(l.resultOf(future))
	}
}

// resultOf outlasts the route: Raft answers when the lead is lost, and may
// know by then that the entry was committed.
func (l *leadership) resultOf(future raft.ApplyFuture) result {
	if err := l.consensus.watchTransfer(awaitFuture(l.node.ctx, func() raft.Future { return future })); err != nil {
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
	for pause(l.route.ctx, clockSampleInterval, inFlight) {
		now := l.clock.now()
		if inFlight != nil && !isClosed(inFlight) {
			continue
		}
		inFlight = nil
		if at, pending := l.node.replica.machine.NextTick(); pending && at <= now || l.memory.Load() != l.stamped.Load() {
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
