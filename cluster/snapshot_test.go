package cluster

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/fsm"
)

func TestALateSnapshotNeitherRewindsTheStateNorRepeatsAnEntry(t *testing.T) {
	machine := fsm.NewMachine()
	r := &replica{machine: machine, clusterID: func() string { return "ours" }, knownFormat: firstFormat + 1, onFatal: func(err error) { t.Fatal(err) }}
	// Each call is a new write, so that an entry which is applied twice shows in the revision.
	var writes byte
	apply := func(index uint64) {
		writes++
		name := string('a' + rune(writes))
		command := fsm.Command{
			Caller:    fsm.Caller{Scope: fsm.Scope{Tenant: fsm.Default, Space: fsm.Default}, RequestID: name},
			Operation: &fsm.Create[fsm.Network, *fsm.Network]{Spec: fsm.Network{Meta: fsm.Meta{Name: name}}},
		}
		r.Apply(&raft.Log{Index: index, Data: seal(nil, kindCommands, fsm.Entry{Commands: [][]byte{command.Encode()}}.Append(nil))})
	}
	want := func(when string, revision uint64, snapshots bool) {
		t.Helper()
		if _, err := r.Snapshot(); machine.Revision() != revision || (err == nil) != snapshots {
			t.Fatalf("%s: revision %d, and a snapshot gives %v", when, machine.Revision(), err)
		}
	}
	apply(5)
	var late bytes.Buffer
	if s, _ := r.Snapshot(); s.(*snapshot).write(&late) != nil {
		t.Fatal("no snapshot")
	}
	apply(6)
	r.Apply(&raft.Log{Index: 7, Data: seal(nil, kindFormat, encodeNumber(firstFormat+1))})
	apply(8)
	if err := r.Restore(io.NopCloser(&late)); err != nil {
		t.Fatal(err)
	}
	want("after the install", 3, false)
	apply(6)
	want("halfway", 3, false)
	apply(8)
	want("caught up", 3, true)
	apply(9)
	want("a new entry", 4, true)
	if r.format() != firstFormat+1 {
		t.Errorf("the format went back to %d", r.format())
	}
}

// A real follower gets a change of members, and then a snapshot from before it.
func TestALateSnapshotDoesNotUndoAChangeOfMembers(t *testing.T) {
	before := raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}, {ID: "b", Address: "b", Suffrage: raft.Nonvoter}}}
	after := raft.Configuration{Servers: append(slices.Clone(before.Servers), raft.Server{ID: "c", Address: "c"})}
	for name, test := range map[string]struct {
		index, term uint64
		refused     bool
	}{
		"from before the change":         {index: 2, term: 1, refused: true},
		"over entries that have lost":    {index: 2, term: 2},
		"from past the end of the log":   {index: 9, term: 2},
		"with no change of members past": {index: 3, term: 1},
	} {
		t.Run(name, func(t *testing.T) {
			_, leader := raft.NewInmemTransportWithTimeout("a", time.Minute)
			_, own := raft.NewInmemTransport("b")
			leader.Connect("b", own)
			config, log := raft.DefaultConfig(), raft.NewInmemStore()
			config.LocalID, config.LogOutput = "b", io.Discard
			follower, err := raft.NewRaft(config, new(raft.MockFSM), log, log, lateSnapshotGuard{raft.NewInmemSnapshotStore(), log}, own)
			if err != nil {
				t.Fatal(err)
			}
			defer follower.Shutdown()
			header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a"), Addr: []byte("a")}
			if err := leader.AppendEntries("b", "b", &raft.AppendEntriesRequest{RPCHeader: header, Term: 2, Entries: []*raft.Log{
				{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(before)},
				{Index: 2, Term: 1},
				{Index: 3, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(after)},
				{Index: 4, Term: 1},
			}}, new(raft.AppendEntriesResponse)); err != nil {
				t.Fatal(err)
			}
			const noCommands = "\x90" // MockFSM's state, in MessagePack
			err = leader.InstallSnapshot("b", "b", &raft.InstallSnapshotRequest{
				RPCHeader: header, SnapshotVersion: 1, Term: 2, LastLogIndex: test.index, LastLogTerm: test.term,
				Configuration: raft.EncodeConfiguration(before), ConfigurationIndex: 1, Size: int64(len(noCommands)),
			}, new(raft.InstallSnapshotResponse), strings.NewReader(noCommands))
			kept := len(follower.GetConfiguration().Configuration().Servers) == len(after.Servers)
			if (err != nil) != test.refused || kept != test.refused {
				t.Errorf("the install gave %v, and the later members were kept: %v", err, kept)
			}
		})
	}
}
