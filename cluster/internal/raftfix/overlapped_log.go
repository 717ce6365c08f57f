package raftfix

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/store"
)

// overlappedLog lets a leader replicate entries while it syncs them, where Raft would do one
// after the other. Raft then counts the leader's own copy too early. That is safe because:
//
//   - it is done only while a commit also needs a follower, and the transport withholds each
//     follower's answer until the leader's copy is on disk;
//   - any other change to the log, term or vote first waits for the sync, so the node has it
//     before it answers anyone as a follower, or changes who votes.
type overlappedLog struct {
	store.Log
	raft.StableStore
	// needsFollower reports whether this node leads more voters than itself.
	needsFollower func() bool
	// onOverlap, if set, is told of the entries whose sync has begun.
	onOverlap func([]*raft.Log)
	latest    atomic.Pointer[logWrite]
}

// logWrite is a sync that may still be under way.
type logWrite struct {
	entries []*raft.Log
	done    chan struct{}
	err     error
}

// await returns once the entries up to index are on disk. The error, if any, is final.
func (l *overlappedLog) await(index uint64) error {
	w := l.latest.Load()
	if w == nil || index < w.entries[0].Index {
		return nil
	}
	<-w.done
	return w.err
}

func (l *overlappedLog) afterSync(write func() error) error {
	if err := l.await(math.MaxUint64); err != nil {
		return err
	}
	return write()
}

// unsynced returns the entries that the store beneath may lack.
func (l *overlappedLog) unsynced() []*raft.Log {
	if w := l.latest.Load(); w != nil && !wait.IsClosed(w.done) {
		return w.entries
	}
	return nil
}

func (l *overlappedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs is called by Raft's main loop alone.
func (l *overlappedLog) StoreLogs(entries []*raft.Log) error {
	if err := l.await(math.MaxUint64); err != nil {
		return err
	}
	onlyCommands := !slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand })
	if len(entries) == 0 || !onlyCommands || !l.needsFollower() {
		return l.Log.StoreLogs(entries)
	}
	w := &logWrite{entries: entries, done: make(chan struct{})}
	l.latest.Store(w)
	go func() {
		w.err = l.Log.StoreLogs(entries)
		close(w.done)
	}()
	if l.onOverlap != nil {
		l.onOverlap(entries)
	}
	return nil
}

func (l *overlappedLog) GetLog(index uint64, out *raft.Log) error {
	if entries := l.unsynced(); len(entries) > 0 && index >= entries[0].Index && index-entries[0].Index < uint64(len(entries)) {
		*out = *entries[index-entries[0].Index]
		return nil
	}
	return l.Log.GetLog(index, out)
}

func (l *overlappedLog) LastIndex() (uint64, error) {
	if entries := l.unsynced(); len(entries) > 0 {
		return entries[len(entries)-1].Index, nil
	}
	return l.Log.LastIndex()
}

func (l *overlappedLog) DeleteRange(from, to uint64) error {
	return l.afterSync(func() error { return l.Log.DeleteRange(from, to) })
}

func (l *overlappedLog) Set(key, value []byte) error {
	return l.afterSync(func() error { return l.StableStore.Set(key, value) })
}

func (l *overlappedLog) SetUint64(key []byte, value uint64) error {
	return l.afterSync(func() error { return l.StableStore.SetUint64(key, value) })
}
