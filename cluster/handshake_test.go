package cluster

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/cluster/store"
)

func TestHandshakeChecksClusterAndRecipient(t *testing.T) {
	member := peer{ID: "a", ClusterID: "ours"}
	for name, test := range map[string]struct {
		hello   hello
		blank   bool
		refusal string
	}{
		"a member":           {hello: hello{Purpose: purposeRaft, From: member, To: "b"}},
		"a probe by a blank": {hello: hello{Purpose: purposeProbe, From: peer{ID: "a"}, To: "b"}},
		"the old occupant":   {hello: hello{Purpose: purposeRaft, From: member, To: "old"}, refusal: "is b, not old"},
		"another cluster":    {hello: hello{Purpose: purposeInvite, From: peer{ID: "a", ClusterID: "theirs"}, To: "b"}, refusal: "cluster ours, not theirs"},
		"calls by a blank":   {hello: hello{Purpose: purposeCalls, From: peer{ID: "a"}, To: "b"}, refusal: "caller belongs to no cluster"},
		"Raft uninvited":     {hello: hello{Purpose: purposeRaft, From: member, To: "b"}, blank: true, refusal: "no cluster yet"},
		"a newer purpose":    {hello: hello{Purpose: "novel", From: member, To: "b"}, refusal: "upgrade"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(Config{}.withDefaults(), nil)
			n.identity.Store(&peer{ID: "b"})
			if !test.blank {
				n.identity.Store(&peer{ID: "b", ClusterID: "ours"})
				n.consensus.Store(&consensus{})
			}
			near, far := net.Pipe()
			answered := make(chan error)
			go func() {
				_, err := n.answerHello(far)
				answered <- err
			}()
			w, err := greet(near, test.hello)
			refused := test.refusal != ""
			if (<-answered != nil) != refused || (err != nil) != refused || !strings.Contains(w.Refusal, test.refusal) {
				t.Errorf("got %v, want the refusal %q", err, test.refusal)
			}
		})
	}
}

func TestAFoundingCutShortByACrashIsFinished(t *testing.T) {
	n := newNode(Config{Name: "n1"}.withDefaults(), nil)
	var err error
	if n.store, err = store.Open(t.TempDir(), store.Options{}); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(n.store.Bootstrap(soleVoter(n.store.NodeID())), n.beginRun(peer{Name: "n1"}), n.store.Close()); err != nil {
		t.Fatal(err)
	}
	if n.ClusterID() == "" {
		t.Error("the node has a log but no cluster")
	}
}
