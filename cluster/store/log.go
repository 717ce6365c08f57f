package store

import (
	"fmt"

	"github.com/hashicorp/raft"
)

const (
	// sweepStep is how many deleted entries one transaction removes at most, and sweepBytes about how much.
	sweepStep  = 1024
	sweepBytes = 8 << 20
	// largeEntryBytes is the size from which an entry is followed by spacers.
	largeEntryBytes = 4 << 10
	spacers         = 3
)

// logStore is a raft.LogStore whose entries are checksummed and contiguous,
// and start no later than just after the snapshot. A call that would break
// this is fatal, since raft's picture of the log must then be wrong.
type logStore struct{ db *database }

func (l *logStore) FirstIndex() (uint64, error) { return l.db.extent.Load().First, nil }
func (l *logStore) LastIndex() (uint64, error)  { return l.db.extent.Load().Last, nil }

func (l *logStore) GetLog(index uint64, out *raft.Log) error {
	for {
		log := l.db.extent.Load()
		if !log.holds(index) {
			return raft.ErrLogNotFound
		}
		entry, _, err := readEntry(l.db.bolt, index)
		switch {
		case err == nil:
			*out = entry
			l.db.mapped.touch(len(entry.Data))
			return nil
		case l.db.closed.Load():
			return ErrClosed
		case log == l.db.extent.Load():
			return l.db.guard.fail(err)
		}
		// The log changed meanwhile, so the entry may just have been swept.
	}
}

func (l *logStore) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs appends entries in one transaction.
func (l *logStore) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	return l.db.exclusively(func() error {
		next := *l.db.extent.Load()
		if start := entries[0].Index; start > next.Last && start <= l.db.snapshot().Index+1 && (next.empty() || start > next.Last+1) {
			// The snapshot bridges the gap, so the log starts afresh.
			next = extent{First: start, Last: start - 1}
		}
		stored := make([]*raft.Log, len(entries), len(entries)+spacers+1) // The trailer comes last.
		size := 0
		for i, entry := range entries {
			if entry.Index != next.Last+1 {
				return l.refuse("append entry %d after entry %d", entry.Index, next.Last)
			}
			stored[i], next.LastSum = linked(entry, next.LastSum)
			next.Last, size = entry.Index, size+len(entry.Data)
		}
		defer l.db.mapped.touch(size)
		return l.db.commitLog(withSpacers(stored), next, 0)
	})
}

// withSpacers puts empty entries after a large one. They lie past the log's end, like deleted ones, until real ones replace them.
// Bolt writes a changed leaf whole, and splits none of under five keys, so each entry would be written three or four times
// along with its successors. The spacers bring the split forward, which leaves two entries in a leaf, and writes one of them twice.
func withSpacers(entries []*raft.Log) []*raft.Log {
	if last := entries[len(entries)-1]; len(last.Data) >= largeEntryBytes {
		for i := range uint64(spacers) {
			entries = append(entries, &raft.Log{Index: last.Index + 1 + i})
		}
	}
	return entries
}

// DeleteRange removes a prefix or a suffix of the log. Either is atomic,
// because only the trailer changes; the space of a prefix is then freed in steps,
// and that of a suffix by the entries that replace it.
func (l *logStore) DeleteRange(from, to uint64) error {
	err := l.db.exclusively(func() error {
		next := *l.db.extent.Load()
		switch {
		case next.empty() || from > to || to < next.First || from > next.Last:
			return nil
		case from <= next.First && to >= next.Last:
			next = extent{}
		case from <= next.First && to <= l.db.snapshot().Index:
			next.First = to + 1
		case to >= next.Last:
			_, kept, err := readEntry(l.db.bolt, from-1)
			if err != nil {
				return l.db.guard.fail(err)
			}
			next.Last, next.LastSum = from-1, kept.sum
		default:
			return l.refuse("delete entries %d to %d, which would leave a gap", from, to)
		}
		return l.db.commitLog(nil, next, 0)
	})
	if err != nil {
		return err
	}
	return l.sweepInSteps()
}

// sweepInSteps frees the entries before the log's start. raft-boltdb deletes
// key by key under bolt's only write lock, so one big delete would stall
// appends; here they get in between steps.
func (l *logStore) sweepInSteps() error {
	for done := false; !done; {
		err := l.db.exclusively(func() error {
			log := *l.db.extent.Load()
			keepFrom := log.First
			if log.empty() {
				keepFrom = trailerIndex
			}
			var oldest uint64
			if err := catchPanic(func() (err error) { oldest, err = l.db.bolt.FirstIndex(); return err }); err != nil {
				return l.db.guard.fail(err)
			}
			if done = oldest >= keepFrom; done {
				return nil
			}
			if err := l.db.commitLog(nil, log, 1); err != nil {
				return err
			}
			defer l.db.mapped.touch(residentBytes)
			return l.db.commit(func() error {
				count := l.db.mapped.entriesWithin(sweepBytes, min(keepFrom-oldest, sweepStep))
				return l.db.bolt.DeleteRange(oldest, oldest+count-1)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// IsMonotonic is asked by raft after it installs a snapshot, and true makes it
// discard the whole log. That is right for a log that ends before the snapshot
// or contradicts it: its leftovers were never committed. A log that continues
// the snapshot may hold acknowledged entries beyond it, and must stay.
func (l *logStore) IsMonotonic() bool {
	continues, err := l.continuesSnapshot()
	return err == nil && !continues
}

func (l *logStore) continuesSnapshot() (bool, error) {
	log, snapshot := l.db.extent.Load(), l.db.snapshot()
	if !log.holds(snapshot.Index) {
		return snapshot.Index > 0 && log.First == snapshot.Index+1, nil
	}
	var entry raft.Log
	err := l.GetLog(snapshot.Index, &entry)
	return entry.Term == snapshot.Term, err
}

// finishInterruptedDeletes does at start-up what a crash kept raft from doing:
// it discards a log that an installed snapshot has superseded, and sweeps.
func (l *logStore) finishInterruptedDeletes() error {
	continues, err := l.continuesSnapshot()
	if err != nil {
		return err
	}
	if l.db.snapshot().Index > 0 && !continues {
		return l.DeleteRange(0, trailerIndex)
	}
	return l.sweepInSteps()
}

func (l *logStore) refuse(format string, args ...any) error {
	return l.db.guard.fail(fmt.Errorf("raft asked to %s; the log is unharmed: restart the node", fmt.Sprintf(format, args...)))
}
