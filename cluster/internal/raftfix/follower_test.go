package raftfix

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/store"
)

// testFollower is a real Raft on a real store behind the corrections. The test plays its leader.
type testFollower struct {
	*raft.Raft
	t       *testing.T
	store   *store.Store
	log     *failingLog
	machine *recorder
	leader  *raft.InmemTransport
}

type correctedTransport struct {
	*raft.InmemTransport
	inbox *inbox
}

func (t correctedTransport) Consumer() <-chan raft.RPC { return t.inbox.corrected }

type failingLog struct {
	store.Log
	reads, writes atomic.Bool
}

func (l *failingLog) GetLog(index uint64, out *raft.Log) error {
	if l.reads.Load() {
		return store.ErrDamaged
	}
	return l.Log.GetLog(index, out)
}

func (l *failingLog) StoreLogs(entries []*raft.Log) error {
	if l.writes.Load() {
		return errors.New("disk full")
	}
	return l.Log.StoreLogs(entries)
}

type recorder struct {
	raft.MockFSM
	restores atomic.Int32
}

func (r *recorder) Restore(source io.ReadCloser) error {
	r.restores.Add(1)
	return r.MockFSM.Restore(source)
}

func members(names ...raft.ServerID) (c raft.Configuration) {
	for _, name := range names {
		c.Servers = append(c.Servers, raft.Server{ID: name, Address: raft.ServerAddress(name)})
	}
	c.Servers[1].Suffrage = raft.Nonvoter // so that the follower calls no election
	return c
}

func header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a"), Addr: []byte("a")}
}

// startFollower returns one whose log has the members as entry 1.
func startFollower(t *testing.T) *testFollower {
	s, err := store.Open(t.TempDir(), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	f := &testFollower{t: t, store: s, log: &failingLog{Log: s.Log()}, machine: &recorder{}}
	_, f.leader = raft.NewInmemTransportWithTimeout("a", time.Minute)
	_, own := raft.NewInmemTransport("b")
	f.leader.Connect("b", own)
	in := newInbox(s.SnapshotIndex, anySpace)
	go in.run(t.Context(), own.Consumer())
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput, config.TrailingLogs = "b", io.Discard, 0
	log := &installedLog{Log: f.log, snapshotIndex: s.SnapshotIndex}
	f.Raft, err = newRaft(config, f.machine, log, s.Stable(), s.Snapshots(), correctedTransport{own, in})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(f.Shutdown().Error(), s.Close()); err != nil {
			t.Error(err)
		}
	})
	first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members("a", "b"))}
	f.mustAppend(1, position{}, 0, first)
	return f
}

type position struct{ index, term uint64 }

// commands returns an entry for each letter, from an index on.
func commands(from, term uint64, letters string) (entries []*raft.Log) {
	for i, letter := range []byte(letters) {
		entries = append(entries, &raft.Log{Index: from + uint64(i), Term: term, Data: []byte{letter}})
	}
	return entries
}

func (f *testFollower) append(term uint64, previous position, commit uint64, entries ...*raft.Log) bool {
	var response raft.AppendEntriesResponse
	return f.leader.AppendEntries("b", "b", &raft.AppendEntriesRequest{
		RPCHeader: header(), Term: term, PrevLogEntry: previous.index, PrevLogTerm: previous.term,
		Entries: entries, LeaderCommitIndex: commit,
	}, &response) == nil && response.Success
}

func (f *testFollower) mustAppend(term uint64, previous position, commit uint64, entries ...*raft.Log) {
	f.t.Helper()
	if !f.append(term, previous, commit, entries...) {
		f.t.Fatalf("the append after %v was refused", previous)
	}
}

// install sends a snapshot of no commands, and of the first members.
func (f *testFollower) install(term uint64, last position) bool {
	const noCommands = "\x90" // MockFSM's state, in MessagePack
	var response raft.InstallSnapshotResponse
	return f.leader.InstallSnapshot("b", "b", &raft.InstallSnapshotRequest{
		RPCHeader: header(), SnapshotVersion: 1, Term: term, LastLogIndex: last.index, LastLogTerm: last.term,
		Configuration: raft.EncodeConfiguration(members("a", "b")), ConfigurationIndex: 1, Size: int64(len(noCommands)),
	}, &response, strings.NewReader(noCommands)) == nil && response.Success
}

// wantApplied waits for as many commands as there are letters.
func (f *testFollower) wantApplied(letters string) {
	f.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(time.Millisecond); len(f.machine.Logs()) < len(letters) && time.Now().Before(deadline); {
		<-tick
	}
	if got := string(slices.Concat(f.machine.Logs()...)); got != letters {
		f.t.Fatalf("applied %q, want %q", got, letters)
	}
}

func TestADeposedLeadersTailIsNotCommitted(t *testing.T) {
	f := startFollower(t)
	f.mustAppend(1, position{1, 1}, 2, commands(2, 1, "aX")...)
	f.mustAppend(2, position{2, 1}, 3) // The successor has committed an entry 3 of its own.
	f.mustAppend(2, position{2, 1}, 4, commands(3, 2, "bc")...)
	f.wantApplied("abc")
}

func TestALateSnapshotIsAcceptedAndChangesNothing(t *testing.T) {
	for name, compacted := range map[string]bool{"within the log": false, "within the follower's own snapshot": true} {
		t.Run(name, func(t *testing.T) {
			f := startFollower(t)
			grown := &raft.Log{Index: 4, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members("a", "b", "c"))}
			rest := append([]*raft.Log{grown}, commands(5, 1, "c")...)
			f.mustAppend(1, position{1, 1}, 5, append(commands(2, 1, "ab"), rest...)...)
			f.wantApplied("abc")
			if compacted {
				if err := f.Snapshot().Error(); err != nil {
					t.Fatal(err)
				}
			}
			if !f.install(1, position{3, 1}) {
				t.Fatal("the snapshot was refused")
			}
			// The leader goes on from the snapshot.
			f.mustAppend(1, position{3, 1}, 6, append(rest, commands(6, 1, "d")...)...)
			f.wantApplied("abcd")
			if servers := f.GetConfiguration().Configuration().Servers; len(servers) != 3 || f.machine.restores.Load() != 0 {
				t.Errorf("%d restores, and the members are %v", f.machine.restores.Load(), servers)
			}
		})
	}
}

func TestASnapshotOfAnEarlierTermIsRefused(t *testing.T) {
	f := startFollower(t)
	f.mustAppend(3, position{1, 1}, 0, commands(2, 1, "a")...)
	if f.install(2, position{2, 1}) || f.install(2, position{9, 2}) {
		t.Error("it was accepted")
	}
}

func TestAnAppendIsTakenAgainAfterASnapshot(t *testing.T) {
	f := startFollower(t)
	if !f.install(1, position{9, 1}) {
		t.Fatal("the snapshot was refused")
	}
	f.mustAppend(1, position{9, 1}, 10, commands(10, 1, "a")...) // The leader misses this answer.
	f.mustAppend(1, position{9, 1}, 11, commands(10, 1, "ab")...)
	f.wantApplied("ab")
}

func TestASnapshotReplacesALongerLogThatLost(t *testing.T) {
	for name, tail := range map[string]string{"as long": "XXX", "longer": "XXXXXX"} {
		t.Run(name, func(t *testing.T) {
			f := startFollower(t)
			f.mustAppend(1, position{1, 1}, 0, commands(2, 1, tail)...)
			if !f.install(2, position{4, 2}) || f.machine.restores.Load() != 1 {
				t.Fatal("the snapshot was not installed")
			}
			f.mustAppend(2, position{4, 2}, 9)
			if f.append(2, position{5, 2}, 9) {
				t.Fatal("it claims an entry that it never got")
			}
			f.mustAppend(2, position{4, 2}, 9, commands(5, 2, "ab")...)
			f.wantApplied("ab")
		})
	}
}

func TestAnEmptiedLogDoesNotLookDueForASnapshot(t *testing.T) {
	f := startFollower(t)
	log := &installedLog{Log: f.log, snapshotIndex: f.store.SnapshotIndex}
	if !f.install(1, position{9, 1}) || !log.IsMonotonic() {
		t.Fatal("the snapshot did not replace the log")
	}
	if last, err := log.LastIndex(); last != 9 || err != nil {
		t.Errorf("the last index is %d (%v)", last, err)
	}
}

func TestAFailedLogHaltsRaftWithoutAPanic(t *testing.T) {
	for name, fail := range map[string]func(*testFollower) bool{
		"read": func(f *testFollower) bool {
			f.log.reads.Store(true)
			return f.append(1, position{2, 1}, 2)
		},
		"write": func(f *testFollower) bool {
			f.log.writes.Store(true)
			return f.append(2, position{1, 1}, 0, commands(2, 2, "b")...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFollower(t)
			f.mustAppend(1, position{1, 1}, 1, commands(2, 1, "a")...)
			if fail(f) {
				t.Error("the append succeeded")
			}
			if err := f.Shutdown().Error(); err != nil || len(f.machine.Logs()) > 0 {
				t.Errorf("stopped with %v, having applied %q", err, f.machine.Logs())
			}
		})
	}
}
