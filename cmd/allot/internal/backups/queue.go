package backups

import (
	"slices"
	"sync"
	"time"

	"github.com/allot-ipam/allot/cluster"
)

const (
	// maxQueueBytes bounds what waits for an archive that is slow or dead.
	maxQueueBytes = 64 << 20
	// batchBytes is about the most that is written at once.
	batchBytes = 4 << 20
	// entryOverhead is about what an entry takes in the queue besides its data.
	entryOverhead = 128
)

type queued struct {
	cluster.Applied
	// since is when it was applied, or when the first was of those that were dropped before it.
	since time.Time
}

func (q queued) weight() int { return cap(q.Data) + entryOverhead }

// queue holds the entries that are applied but not archived. When it is full it drops the oldest, so it never holds Apply up.
type queue struct {
	limit int
	// added is signalled by each entry.
	added chan struct{}

	mu      sync.Mutex
	entries []queued
	bytes   int
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (q *queue) add(entry cluster.Applied) {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := queued{entry, time.Now()}
	q.entries, q.bytes = append(q.entries, last), q.bytes+last.weight()
	for q.bytes > q.limit && len(q.entries) > 1 {
		q.entries[1].since = q.entries[0].since
		q.dropFirst()
	}
	signal(q.added)
}

func (q *queue) dropFirst() {
	q.bytes -= q.entries[0].weight()
	q.entries[0], q.entries = queued{}, q.entries[1:]
}

// next drops the entries up to an index, and returns those that then come first: a snapshot, or a run with none missing.
func (q *queue) next(done uint64) (run []cluster.Applied, since time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.entries) > 0 && q.entries[0].Index <= done {
		q.dropFirst()
	}
	if len(q.entries) == 0 {
		q.entries = nil
		return nil, since
	}
	bytes := 0
	for i, e := range q.entries {
		if i > 0 && (e.Data == nil || run[0].Data == nil || bytes >= batchBytes) {
			break
		}
		run, bytes = append(run, e.Applied), bytes+e.weight()
	}
	return run, q.entries[0].since
}

// oldest returns when the first entry after an index was applied, or zero if there is none.
func (q *queue) oldest(done uint64) (since time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.IndexFunc(q.entries, func(e queued) bool { return e.Index > done }); i >= 0 {
		since = q.entries[i].since
	}
	return since
}
