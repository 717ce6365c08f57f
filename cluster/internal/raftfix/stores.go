package raftfix

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/store"
)

// newRaft is raft.NewRaft without the panics that Raft answers a failed store with. A failure
// during the start is returned. A later one ends the goroutine of Raft's that met it, so the
// stores must themselves tell the node to stop, and why.
func newRaft(config *raft.Config, machine raft.FSM, log store.Log, stable raft.StableStore,
	snapshots raft.SnapshotStore, transport raft.Transport,
) (r *raft.Raft, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
	}()
	stores := &haltingStores{Log: log, StableStore: stable}
	r, err = raft.NewRaft(config, machine, stores, stores, snapshots, transport)
	stores.running.Store(true)
	return r, err
}

// haltingStores also halts where Raft would carry on: after a failed write it keeps a last
// index, or a change of members, that the log does not have.
type haltingStores struct {
	store.Log
	raft.StableStore
	running atomic.Bool // until then, the caller is newRaft's goroutine
}

func (s *haltingStores) haltOn(err error) error {
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) && s.running.Load() {
		runtime.Goexit()
	}
	return err
}

func (s *haltingStores) GetLog(index uint64, out *raft.Log) error {
	return s.haltOn(s.Log.GetLog(index, out))
}

func (s *haltingStores) StoreLog(entry *raft.Log) error { return s.haltOn(s.Log.StoreLog(entry)) }

func (s *haltingStores) StoreLogs(entries []*raft.Log) error {
	return s.haltOn(s.Log.StoreLogs(entries))
}

func (s *haltingStores) DeleteRange(from, to uint64) error {
	return s.haltOn(s.Log.DeleteRange(from, to))
}

func (s *haltingStores) Set(key, value []byte) error { return s.haltOn(s.StableStore.Set(key, value)) }

func (s *haltingStores) SetUint64(key []byte, value uint64) error {
	return s.haltOn(s.StableStore.SetUint64(key, value))
}

// installedLog covers the time from a snapshot install, which empties the log, to the next entry.
type installedLog struct {
	store.Log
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
