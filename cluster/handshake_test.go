package cluster

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/store"
)

func TestHandshakeChecksClusterAndRecipient(t *testing.T) {
	member, stranger, blank := gossip.Peer{ID: "a", ClusterID: "ours"}, gossip.Peer{ID: "a", ClusterID: "theirs"}, gossip.Peer{ID: "a"}
	for name, test := range map[string]struct {
		hello   hello
		blank   bool
		refusal string
	}{
		"a member":           {hello: hello{Purpose: purposeRaft, From: member, To: "b"}},
		"a probe by a blank": {hello: hello{Purpose: purposeProbe, From: blank, To: "b"}},
		"the old occupant":   {hello: hello{Purpose: purposeRaft, From: member, To: "old"}, refusal: "is b, not old"},
		"another cluster":    {hello: hello{Purpose: purposeInvite, From: stranger, To: "b"}, refusal: "cluster ours, not theirs"},
		"calls by a blank":   {hello: hello{Purpose: purposeCalls, From: blank, To: "b"}, refusal: "caller belongs to no cluster"},
		"Raft uninvited":     {hello: hello{Purpose: purposeRaft, From: member, To: "b"}, blank: true, refusal: "no cluster yet"},
		"a newer purpose":    {hello: hello{Purpose: "novel", From: member, To: "b"}, refusal: "upgrade"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(Config{}.withDefaults(), nil)
			n.identity.Store(&gossip.Peer{ID: "b"})
			if !test.blank {
				n.identity.Store(&gossip.Peer{ID: "b", ClusterID: "ours"})
				n.consensus.Store(&raftfix.Consensus{})
			}
			near, far := net.Pipe()
			answered := make(chan error)
			go func() {
				_, err := n.answerHello(far)
				answered <- err
			}()
			w, err := sendHello(near, test.hello)
			refused := test.refusal != ""
			if (<-answered != nil) != refused || (err != nil) != refused || !strings.Contains(w.Refusal, test.refusal) {
				t.Errorf("got %v, want the refusal %q", err, test.refusal)
			}
		})
	}
}

func TestABootstrapCutShortByACrashIsFinished(t *testing.T) {
	n := newNode(Config{Name: "n1"}.withDefaults(), nil)
	var err error
	if n.store, err = store.Open(t.TempDir(), store.Options{}); err != nil {
		t.Fatal(err)
	}
	voters := soleVoter(raft.ServerID(n.store.NodeID()))
	if err := errors.Join(n.store.Bootstrap(voters), n.loadIdentity(gossip.Peer{Name: "n1"}), n.store.Close()); err != nil {
		t.Fatal(err)
	}
	if n.ClusterID() == "" {
		t.Error("the node has a log but no cluster")
	}
}
