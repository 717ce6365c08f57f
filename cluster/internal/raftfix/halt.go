package raftfix

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// Start is raft.NewRaft without the panics that Raft answers a failed store with. A failure
// during the start is returned. A later one ends the goroutine of Raft's that met it, so the
// stores must themselves tell the node to stop, and why.
func Start(config *raft.Config, machine raft.FSM, log Log, stable raft.StableStore,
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
	Log
	raft.StableStore
	running atomic.Bool // until then, the caller is Start's goroutine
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
