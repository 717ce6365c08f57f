package store

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func wantNumber(t *testing.T, s *Store, key string, want uint64) {
	t.Helper()
	if got, err := s.Stable().GetUint64([]byte(key)); got != want {
		t.Fatalf("%s is %d (%v), want %d", key, got, err, want)
	}
}

func TestVoteIsAtomic(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	populate(t, s)
	check(t, s.Stable().SetUint64([]byte(keyVoteTerm), 3))
	s = reopen(t, s) // A crash before the candidate.
	wantNumber(t, s, keyVoteTerm, 2)

	check(t, s.Stable().SetUint64([]byte(keyVoteTerm), 3))
	check(t, s.Stable().Set([]byte(keyVoteCandidate), []byte("b")))
	s = reopen(t, s)
	wantNumber(t, s, keyVoteTerm, 3)
	if candidate, _ := s.Stable().Get([]byte(keyVoteCandidate)); string(candidate) != "b" {
		t.Fatalf("voted for %q", candidate)
	}
}

func TestNodeValues(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	check(t, s.Put(keyCurrentTerm, []byte("mine")))
	check(t, s.Put("empty", []byte{}))
	check(t, s.Put("removed", []byte("v")))
	check(t, s.Put("removed", nil))
	if s.Put("\xff", []byte("v")) == nil {
		t.Error("a key that would not read back was accepted")
	}
	s = reopen(t, s)
	for key, want := range map[string][]byte{keyCurrentTerm: []byte("mine"), "empty": {}, "removed": nil, "absent": nil} {
		if got := s.Get(key); string(got) != string(want) || (got == nil) != (want == nil) {
			t.Errorf("%s is %#v", key, got)
		}
	}
	if hasState, err := s.HasState(); hasState || err != nil {
		t.Errorf("node values count as raft state (%v)", err)
	}
}

func TestBootstrap(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	if s.Bootstrap(raft.Configuration{}) == nil {
		t.Fatal("a cluster without voters was accepted")
	}
	// Raft stores term 0 when it starts blank.
	check(t, s.Stable().SetUint64([]byte(keyCurrentTerm), 0))
	entry, err := bootstrapEntry(s.NodeID(), members())
	check(t, err)
	check(t, s.Log().StoreLog(entry))
	s = reopen(t, s) // A crash between the two writes.
	wantNumber(t, s, keyCurrentTerm, 1)
	if err := s.Bootstrap(members()); !errors.Is(err, raft.ErrCantBootstrap) {
		t.Fatalf("bootstrapping again: %v", err)
	}
}

func TestOnlyTheCommittedSnapshotIsOffered(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	snapshot(t, s, 1, 1)
	snapshot(t, s, 2, 1)
	want := snapshot(t, s, 3, 1)
	cancelled, err := beginSnapshot(s, 4, 1)
	check(t, err)
	check(t, cancelled.Cancel())
	crashed, err := beginSnapshot(s, 5, 1)
	check(t, err)
	check(t, crashed.(*snapshotSink).file.Close())
	for _, onDisk := range []int{3, 1} {
		list, err := s.Snapshots().List()
		check(t, err)
		names, err := os.ReadDir(s.snapshots.path())
		check(t, err)
		if len(list) != 1 || list[0].ID != want || len(names) != onDisk {
			t.Fatalf("listed %v of %v", list, names)
		}
		s = reopen(t, s)
	}
}

func startRaft(t *testing.T, s *Store, transport *raft.InmemTransport) (*raft.Raft, *raft.MockFSM) {
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.TrailingLogs = raft.ServerID(transport.LocalAddr()), io.Discard, 2
	config.HeartbeatTimeout, config.ElectionTimeout = 50*time.Millisecond, 50*time.Millisecond
	config.LeaderLeaseTimeout, config.CommitTimeout = 50*time.Millisecond, time.Millisecond
	fsm := &raft.MockFSM{}
	node, err := raft.NewRaft(config, fsm, s.Log(), s.Stable(), s.Snapshots(), transport)
	check(t, err)
	t.Cleanup(func() { check(t, node.Shutdown().Error()) })
	return node, fsm
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(time.Millisecond); !condition(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func TestRaftCompactsInstallsAndRestarts(t *testing.T) {
	a, b := open(t, t.TempDir(), Options{}), open(t, t.TempDir(), Options{})
	check(t, a.Bootstrap(members()))
	want := 0
	for round := range 2 {
		_, toA := raft.NewInmemTransport("a")
		_, toB := raft.NewInmemTransport("b")
		leader, _ := startRaft(t, a, toA)
		follower, fsm := startRaft(t, b, toB)
		eventually(t, "a leader", func() bool { return leader.State() == raft.Leader })
		check(t, leader.AddNonvoter("b", "b", 0, 0).Error())
		apply := func() {
			for range 10 {
				check(t, leader.Apply([]byte(strings.Repeat("x", want)), 0).Error())
				want++
			}
		}
		apply()
		check(t, leader.Snapshot().Error())
		toA.Connect("b", toB)
		apply()
		eventually(t, "the follower", func() bool { return len(fsm.Logs()) == want })
		if b.db.snapshot().Index != a.db.snapshot().Index {
			t.Fatalf("round %d: the snapshot was not installed", round)
		}
		check(t, errors.Join(leader.Shutdown().Error(), follower.Shutdown().Error()))
		a, b = reopen(t, a), reopen(t, b)
	}
}
