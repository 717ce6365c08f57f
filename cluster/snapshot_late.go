package cluster

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// lateSnapshotGuard refuses to install a snapshot that the log has gone past with a change of
// members. Raft would take the snapshot's members for the latest, and never read that entry
// again, so the node would count quorums among the wrong voters.
type lateSnapshotGuard struct {
	raft.SnapshotStore
	log raft.LogStore
}

func (g lateSnapshotGuard) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := g.SnapshotStore.Create(version, index, term, configuration, configurationIndex, transport)
	if err != nil {
		return nil, err
	}
	return &guardedSink{SnapshotSink: sink, log: g.log, index: index, term: term}, nil
}

type guardedSink struct {
	raft.SnapshotSink
	log         raft.LogStore
	index, term uint64
	// own marks a snapshot of this node's state, which Raft does not install.
	own bool
}

// Close runs on Raft's main loop during an install, so no entry is added meanwhile.
func (s *guardedSink) Close() error {
	if !s.own {
		if err := s.checkNoLaterMembers(); err != nil {
			return errors.Join(err, s.Cancel())
		}
	}
	return s.SnapshotSink.Close()
}

func (s *guardedSink) checkNoLaterMembers() error {
	var entry raft.Log
	if s.log.GetLog(s.index, &entry) == nil && entry.Term != s.term {
		return nil // What follows was never committed.
	}
	for next := s.index + 1; ; next++ {
		switch err := s.log.GetLog(next, &entry); {
		case errors.Is(err, raft.ErrLogNotFound):
			return nil
		case err != nil:
			return err
		case entry.Type == raft.LogConfiguration:
			return fmt.Errorf("the snapshot of entry %d came late, and would undo the change of members in entry %d", s.index, next)
		}
	}
}
