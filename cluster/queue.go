package cluster

import (
	"context"
	"sync"
	"sync/atomic"
)

const (
	// A batch becomes one log entry, or one forwarded frame. It exceeds these
	// limits only to hold a single proposal.
	maxBatchBytes    = 256 << 10
	maxBatchCommands = 2048

	maxQueueBytes = 64 << 20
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

// queue gathers proposals while the workers are busy. Nothing waits for a batch
// to fill: batches grow with the load by themselves.
type queue struct {
	limit  int // commands
	filled wakeup

	mu              sync.Mutex
	waiting         []*proposal
	commands, bytes int
	closed          error
}

func newQueue(limit int) *queue { return &queue{limit: limit, filled: newWakeup()} }

// push finishes the proposal at once if the queue is full or closed.
func (q *queue) push(p *proposal) {
	for _, command := range p.commands {
		p.bytes += len(command)
	}
	q.mu.Lock()
	err := q.closed
	if err == nil && (q.commands >= q.limit || q.bytes >= maxQueueBytes) {
		err = ErrOverloaded
	}
	if err == nil {
		q.waiting = append(q.waiting, p)
		q.commands += len(p.commands)
		q.bytes += p.bytes
	}
	q.mu.Unlock()
	if err != nil {
		p.finish(result{err: err})
		return
	}
	q.filled.signal()
}

// await reports whether there may be something to take; false once ctx ends.
func (q *queue) await(ctx context.Context) bool {
	select {
	case <-q.filled:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// take claims the oldest proposals, as many as fit a batch.
func (q *queue) take() batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := make(batch, 0, min(len(q.waiting), maxBatchCommands))
	commands, bytes := 0, 0
	for len(q.waiting) > 0 {
		p := q.waiting[0]
		if len(taken) > 0 && (commands+len(p.commands) > maxBatchCommands || bytes+p.bytes > maxBatchBytes) {
			q.filled.signal()
			break
		}
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		q.commands -= len(p.commands)
		q.bytes -= p.bytes
		if p.claim() {
			taken = append(taken, p)
			commands += len(p.commands)
			bytes += p.bytes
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
