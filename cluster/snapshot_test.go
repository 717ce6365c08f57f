package cluster

import (
	"bytes"
	"io"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/fsm"
)

func TestALateSnapshotNeitherRewindsTheStateNorRepeatsAnEntry(t *testing.T) {
	machine := fsm.NewMachine()
	r := &replica{machine: machine, knownFormat: fsm.CommandFormat, onFatal: func(err error) { t.Fatal(err) }}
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
}
