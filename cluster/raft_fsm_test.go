package cluster

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/wire"
)

func TestAnUnreadableEntryStopsAllThatFollows(t *testing.T) {
	good := wire.Encode(nil, wire.KindMember, []byte(`{"peer":{"id":"a","cluster":"ours"}}`))
	for want, data := range map[string][]byte{
		"damaged":         good[:len(good)-1],
		"format version":  newerEnvelope(wire.KindMember),
		"its kind, 9":     wire.Encode(nil, 9),
		"cluster another": wire.Encode(nil, wire.KindMember, []byte(`{"peer":{"id":"a","cluster":"another"}}`)),
	} {
		n := newNode(Config{}.withDefaults(), nil)
		n.identity.Store(&gossip.Peer{ClusterID: "ours"})
		r := n.fsm
		r.ApplyBatch([]*raft.Log{{Index: 1, Data: good}, {Index: 2, Data: data}, {Index: 3, Data: good}})
		if fatal := n.Err(); fatal == nil || !strings.Contains(fatal.Error(), want) || r.applied.Load() != 1 {
			t.Errorf("%s: applied up to %d, and stopped with %v", want, r.applied.Load(), fatal)
		}
		if _, err := r.Snapshot(); err == nil {
			t.Errorf("%s: a snapshot would have skipped the entry", want)
		}
	}
}
