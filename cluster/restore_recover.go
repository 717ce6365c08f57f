package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/store"
	"github.com/allot-ipam/allot/fsm/record"
)

// Restore and Recover work on the data directory of a stopped node. Both leave it
// as the only member of a cluster with a new id, so that no node of the old one
// can mix its log with it.

// Restore makes a missing or empty directory that of a node with the given state,
// which is what [StateMachine.Snapshot] returns. It returns the new cluster's id.
func Restore(dir, name string, state io.WriterTo) (clusterID string, err error) {
	if name == "" || len(name) > maxLabelBytes {
		return "", fmt.Errorf("the node's name must have 1 to %d bytes", maxLabelBytes)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 1 || len(entries) == 1 && entries[0].Name() != "lost+found" {
		return "", fmt.Errorf("data directory %s is not empty: move it aside, or name another", dir)
	}
	n, err := openStopped(dir)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, n.store.Close()) }()
	return n.resetHistory(gossip.Peer{Name: name}, raft.SnapshotMeta{Index: 1, Term: 1}, snapshotHeader{Format: record.CommandFormat},
		state)
}

type Recovered struct {
	Name, OldClusterID, ClusterID string
	// LastIndex is the last entry of the survivor's log, and LastTerm its term. The
	// survivor with the highest term, then index, knows the most.
	LastIndex, LastTerm uint64
	// Replaces has the old cluster, and any that the survivor knows to have replaced it.
	Replaces []record.Predecessor
}

// Recover applies all that a survivor's directory holds to a blank machine, committed
// or not. It then calls amend, and makes the state that this returns the directory's.
// If that is nil, it changes nothing.
func Recover(dir string, machine StateMachine, amend func(Recovered) (io.WriterTo, error)) (done Recovered, err error) {
	if entries, _ := os.ReadDir(dir); len(entries) == 0 {
		return done, fmt.Errorf("data directory %s is missing or empty: name that of a surviving node", dir)
	}
	n, err := openStopped(dir)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, n.store.Close()) }()
	var self gossip.Peer
	var peers []gossip.Peer
	var replacedBy *successor
	if err := cmp.Or(n.load(keyIdentity, &self), n.load(keyPeers, &peers), n.load(keySuccessor, &replacedBy)); err != nil {
		return done, err
	}
	r := &raftFSM{machine: machine, knownFormat: record.CommandFormat}
	source, _ := machine.(ChangeSource)
	if r.changes, err = n.openChanges(source); err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, r.changes.close()) }()
	if r.changes.log != nil {
		r.changes.log.Hold() // After a dry run or a refusal the node is still in its cluster, which may overwrite the end of its log.
	}
	last, err := r.replay(n.store)
	if err != nil {
		return done, fmt.Errorf("data directory %s: %w", dir, err)
	}
	if self.ClusterID == "" || last.Index == 0 {
		return done, fmt.Errorf("data directory %s never held a cluster's data: name another survivor's, or restore a backup", dir)
	}
	done = Recovered{Name: self.Name, OldClusterID: self.ClusterID, LastIndex: last.Index, LastTerm: last.Term}
	done.Replaces = []record.Predecessor{{ClusterID: self.ClusterID, RaftAddresses: addressesOf(peers, r.records())}}
	if replacedBy != nil {
		done.Replaces = append(done.Replaces, record.Predecessor{
			ClusterID: replacedBy.ClusterID, RaftAddresses: []string{replacedBy.RaftAddr},
		})
	}
	state, err := amend(done)
	if err != nil || state == nil {
		return done, err
	}
	if err := r.changes.sync(); err != nil {
		return done, err
	}
	last.Index++
	done.ClusterID, err = n.resetHistory(gossip.Peer{Name: self.Name, Run: self.Run, Authenticates: self.Authenticates}, last,
		snapshotHeader{Format: record.CommandFormat, Members: stillBanned(r.records())}, state)
	return done, err
}

func addressesOf(peers []gossip.Peer, records memberRecords) (addresses []string) {
	for _, r := range records {
		if !r.Removed {
			peers = append(peers, r.Peer)
		}
	}
	for _, p := range peers {
		if p.RaftAddr != "" {
			addresses = append(addresses, p.RaftAddr)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// stillBanned returns the records that keep removed members out of a recovered cluster.
func stillBanned(records memberRecords) memberRecords {
	present := map[string]bool{}
	for _, record := range records {
		present[record.Peer.Name] = present[record.Peer.Name] || !record.Removed
	}
	kept := maps.Clone(records)
	maps.DeleteFunc(kept, func(_ raft.ServerID, r memberRecord) bool {
		return !r.banned() || len(r.Keys) == 0 && present[r.Peer.Name]
	})
	return kept
}

func openStopped(dir string) (*Node, error) {
	s, err := store.Open(dir, store.Options{})
	return &Node{config: Config{DataDir: dir}, store: s, logger: slog.New(slog.DiscardHandler)}, err
}

// replay returns the index and term of the last entry.
func (f *raftFSM) replay(s *store.Store) (last raft.SnapshotMeta, err error) {
	snapshots, err := s.Snapshots().List()
	if err != nil {
		return last, err
	}
	if len(snapshots) > 0 {
		meta, source, err := s.Snapshots().Open(snapshots[0].ID)
		if err != nil {
			return last, err
		}
		if err := errors.Join(f.Restore(source), source.Close()); err != nil {
			return last, err
		}
		last = *meta
	}
	end, err := s.Log().LastIndex()
	for err == nil && last.Index < end {
		var entry raft.Log
		if err = s.Log().GetLog(last.Index+1, &entry); err == nil {
			f.ApplyBatch([]*raft.Log{&entry})
			last.Index, last.Term, err = entry.Index, entry.Term, f.broken
		}
	}
	return last, err
}

// resetHistory replaces the directory's history with one snapshot, whose header it completes.
func (n *Node) resetHistory(self gossip.Peer, at raft.SnapshotMeta, header snapshotHeader, state io.WriterTo) (string, error) {
	self.ID, self.ClusterID = raft.ServerID(n.store.NodeID()), newClusterID()
	if err := n.store.RaiseFormat(header.Format); err != nil {
		return "", err
	}
	if err := n.save(keyResetting, true); err != nil {
		return "", err
	}
	_, addresses := raft.NewInmemTransport(raft.ServerAddress(self.ID))
	sink, err := n.store.Snapshots().Create(raft.SnapshotVersionMax, at.Index, at.Term, soleVoter(self.ID), at.Index, addresses)
	if err != nil {
		return "", err
	}
	members := memberRecords{}
	maps.Copy(members, header.Members)
	members[self.ID] = memberRecord{Peer: gossip.Peer{ID: self.ID, Run: self.Run, ClusterID: self.ClusterID, Name: self.Name}}
	header.ClusterID, header.LastCommand, header.Members = self.ClusterID, at.Index, members
	if err := (&snapshot{header: header, state: state}).write(sink); err != nil {
		return "", errors.Join(err, sink.Cancel())
	}
	for _, step := range []func() error{
		sink.Close,
		func() error { return n.store.Log().DeleteRange(0, at.Index) },
		func() error { return n.store.RaiseTerm(at.Term) },
		func() error { return n.store.Put(keyPeers, nil) },
		func() error { return n.store.Put(keyRemoved, nil) },
		func() error { return n.store.Put(keySuccessor, nil) },
		func() error { return n.setIdentity(self) },
		func() error { return n.store.Put(keyResetting, nil) },
	} {
		if err := step(); err != nil {
			return "", err
		}
	}
	return self.ClusterID, nil
}
