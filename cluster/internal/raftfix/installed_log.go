package raftfix

import (
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// Log is a log that can have Raft discard it after a snapshot install.
type Log interface {
	raft.LogStore
	raft.MonotonicLogStore
}

// AfterInstall covers the time from a snapshot install, which empties the log, to the next entry.
func AfterInstall(log Log, snapshotIndex func() uint64) Log {
	return &installedLog{Log: log, snapshotIndex: snapshotIndex}
}

type installedLog struct {
	Log
	snapshotIndex func() uint64
	emptied       atomic.Pointer[emptiedLog] // nil outside that time
}

// emptiedLog has the last entry of the snapshot, and that of the log which it replaced.
type emptiedLog struct{ snapshot, last uint64 }

// IsMonotonic is asked once after each install, and the log is discarded if it is true.
func (l *installedLog) IsMonotonic() bool {
	last, err := l.Log.LastIndex()
	if err != nil || !l.Log.IsMonotonic() {
		return false
	}
	if earlier := l.emptied.Load(); earlier != nil {
		last = earlier.last
	}
	l.emptied.Store(&emptiedLog{snapshot: l.snapshotIndex(), last: last})
	return true
}

// GetLog stands in for the discarded entries past the snapshot. Raft still remembers the last
// one, and refuses every append that it cannot compare with them. No leader has term 0, so Raft
// takes a stand-in for a conflict and replaces it.
func (l *installedLog) GetLog(index uint64, out *raft.Log) error {
	if e := l.emptied.Load(); e != nil && e.snapshot < index && index <= e.last {
		*out = raft.Log{Index: index, Type: raft.LogNoop}
		return nil
	}
	return l.Log.GetLog(index, out)
}

// LastIndex is never below the snapshot. Raft subtracts the one from the other, unsigned, and
// would write the whole state again every few seconds.
func (l *installedLog) LastIndex() (uint64, error) {
	last, err := l.Log.LastIndex()
	if e := l.emptied.Load(); e != nil {
		last = max(last, e.snapshot)
	}
	return last, err
}

func (l *installedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *installedLog) StoreLogs(entries []*raft.Log) error {
	defer l.emptied.Store(nil)
	return l.Log.StoreLogs(entries)
}
