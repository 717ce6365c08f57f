package store

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Bootstrap makes this node a founder of a cluster with the given members.
// Call it while raft is not running on the Store. It returns
// raft.ErrCantBootstrap if there is state already.
//
// raft.BootstrapCluster writes the term and then the configuration; a crash in
// between leaves a node that can neither elect nor bootstrap. Here the
// configuration goes first and decides the matter, and Open supplies the term
// if it is missing.
func (s *Store) Bootstrap(configuration raft.Configuration) error {
	entry, err := bootstrapEntry(s.nodeID, configuration)
	if err != nil {
		return err
	}
	s.bootstrapping.Lock()
	defer s.bootstrapping.Unlock()
	hasState, err := s.HasState()
	if err != nil {
		return err
	}
	if hasState {
		return raft.ErrCantBootstrap
	}
	if err := s.log.StoreLog(entry); err != nil {
		return err
	}
	return s.finishBootstrap()
}

// bootstrapEntry has raft validate the configuration and build the first entry,
// in memory.
func bootstrapEntry(nodeID string, configuration raft.Configuration) (*raft.Log, error) {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(nodeID)
	scratch := raft.NewInmemStore()
	if err := raft.BootstrapCluster(config, scratch, scratch, raft.NewDiscardSnapshotStore(), nil, configuration); err != nil {
		return nil, fmt.Errorf("founding configuration: %w", err)
	}
	entry := &raft.Log{}
	return entry, scratch.GetLog(1, entry)
}

// finishBootstrap sets the first term if the log has begun without one.
func (s *Store) finishBootstrap() error {
	if s.db.extent.Load().empty() {
		return nil
	}
	return s.RaiseTerm(1)
}

// RaiseTerm makes the current term at least this. Call it while raft is not running.
func (s *Store) RaiseTerm(least uint64) error {
	term, err := s.stable.GetUint64([]byte(keyCurrentTerm))
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return err
	}
	if term >= least {
		return nil
	}
	return s.stable.SetUint64([]byte(keyCurrentTerm), least)
}
