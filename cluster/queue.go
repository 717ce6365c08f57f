package cluster

import (
	"sync"
	"sync/atomic"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

const (
	// A batch becomes one log entry, or one forwarded frame. It exceeds these
	// limits only to hold a single proposal.
	maxBatchBytes    = 256 << 10
	maxBatchCommands = 2048

	maxQueueBytes = 64 << 20
	// Every flow has this part of the limits, however many others flood.
	fairShare = 64
)

// result is the fate of one attempt at a proposal.
type result struct {
	outcomes [][]byte // one per command
	index    uint64   // of the log entry that holds them
	err      error
	unknown  bool // with err: the commands may have been applied all the same
}

// proposal is one attempt to commit some commands together: one from a local
// caller, a batch from a follower, or none for a tick.
type proposal struct {
	commands [][]byte
	flow     string
	// finish must not block. It is called once, unless the caller withdraws.
	finish func(result)

	bytes int
	// claimed is won either by the worker that sends the proposal on or by the
	// caller that withdraws it, who then knows that it was not applied.
	claimed atomic.Bool
}

func (p *proposal) claim() bool { return p.claimed.CompareAndSwap(false, true) }

type batch []*proposal

func (b batch) commands() [][]byte {
	commands := make([][]byte, 0, len(b))
	for _, p := range b {
		commands = append(commands, p.commands...)
	}
	return commands
}

// finish gives each proposal its share of the whole batch's result.
func (b batch) finish(whole result) {
	for _, p := range b {
		part := whole
		if whole.err == nil {
			count := len(p.commands)
			part.outcomes, whole.outcomes = whole.outcomes[:count:count], whole.outcomes[count:]
		}
		p.finish(part)
	}
}

// forwardedFlow has the batches of followers, each of which has only a few under way.
const forwardedFlow = "\x00"

// queue gathers proposals while the workers are busy. An idle one never waits for a batch
// to fill: batches grow with the load by themselves. Flows take turns, so one waits
// behind its own proposals, and hardly behind another's.
type queue struct {
	limit  int // commands
	filled wait.Wakeup

	mu     sync.Mutex
	flows  map[string]*flowQueue
	turns  []*flowQueue // the same, with the next to be served first
	total  load
	closed error
}

type load struct{ commands, bytes int }

func (l *load) add(p *proposal, sign int) {
	l.commands += sign * len(p.commands)
	l.bytes += sign * p.bytes
}

// flowQueue is one flow's proposals. It is never empty.
type flowQueue struct {
	flow    string
	waiting []*proposal
	load
}

func newQueue(limit int) *queue {
	return &queue{limit: limit, filled: wait.NewWakeup(), flows: map[string]*flowQueue{}}
}

func (l load) reaches(limit, part int) bool {
	return l.commands >= limit/part || l.bytes >= maxQueueBytes/part
}

// pastFairShare reports whether a flow is refused more: the limit is reached, and it has had its part.
func pastFairShare(total, own load, limit int) bool {
	return total.reaches(limit, 1) && own.reaches(limit, fairShare)
}

func sizeOf(commands [][]byte) (bytes int) {
	for _, command := range commands {
		bytes += len(command)
	}
	return bytes
}

// push finishes the proposal at once if the queue is full or closed.
func (q *queue) push(p *proposal) {
	p.bytes = sizeOf(p.commands)
	if err := q.add(p); err != nil {
		p.finish(result{err: err})
		return
	}
	q.filled.Signal()
}

func (q *queue) add(p *proposal) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.flows[p.flow]
	if l == nil {
		l = &flowQueue{flow: p.flow}
	}
	switch {
	case q.closed != nil:
		return q.closed
	case l.flow == forwardedFlow && l.reaches(q.limit, 1), l.flow != forwardedFlow && pastFairShare(q.total, l.load, q.limit):
		return ErrOverloaded
	case len(l.waiting) == 0:
		q.flows[p.flow], q.turns = l, append(q.turns, l)
	}
	l.waiting = append(l.waiting, p)
	l.add(p, 1)
	q.total.add(p, 1)
	return nil
}

func (q *queue) commands() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.total.commands
}

// take claims each flow's oldest proposal in turn, as many as fit a batch.
func (q *queue) take() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := make(batch, 0, min(q.total.commands, maxBatchCommands))
	var size load
	for len(q.turns) > 0 {
		l := q.turns[0]
		p := l.waiting[0]
		if len(taken) > 0 && (size.commands+len(p.commands) > maxBatchCommands || size.bytes+p.bytes > maxBatchBytes) {
			q.filled.Signal()
			break
		}
		l.waiting[0], l.waiting = nil, l.waiting[1:]
		l.add(p, -1)
		q.total.add(p, -1)
		if len(l.waiting) == 0 {
			delete(q.flows, l.flow)
			q.turns[0], q.turns = nil, q.turns[1:]
		} else if len(q.turns) > 1 {
			q.turns = append(q.turns[1:], l)
		}
		if p.claim() {
			taken = append(taken, p)
			size.add(p, 1)
		}
	}
	return taken
}

// close refuses all that waits and all that comes later.
func (q *queue) close(reason error) {
	q.mu.Lock()
	q.closed = reason
	q.mu.Unlock()
	for b := q.take(); len(b) > 0; b = q.take() {
		b.finish(result{err: reason})
	}
}
