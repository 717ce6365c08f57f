package cluster

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

type restoreHook struct {
	StateMachine
	onRestore func()
}

func (m restoreHook) Restore(io.Reader) error {
	m.onRestore()
	return nil
}

func TestAStateThatASnapshotTookBackIsStale(t *testing.T) {
	var n *Node
	n = newNode(Config{HeartbeatTimeout: time.Hour}.withDefaults(), restoreHook{onRestore: func() {
		if !n.Stale() {
			t.Error("the older state is swapped in before readers are warned")
		}
	}})
	n.identity.Store(&peer{ID: "b", ClusterID: "ours"})
	n.route.Store(&route{})
	n.freshness.current.Store(new(time.Now()))
	apply := func(index uint64) {
		n.replica.Apply(&raft.Log{Index: index, Data: seal(nil, kindFormat, encodeNumber(firstFormat))})
	}
	apply(7)
	var late bytes.Buffer
	if err := writeJSON(&late, kindSnapshot, snapshotHeader{ClusterID: "ours", LastCommand: 5}); err != nil {
		t.Fatal(err)
	}
	if err := n.replica.Restore(io.NopCloser(&late)); err != nil {
		t.Fatal(err)
	}
	if apply(6); !n.Stale() {
		t.Error("not stale at entry 6, having shown entry 7")
	}
	if apply(7); n.Stale() {
		t.Error("still stale at entry 7")
	}
}
