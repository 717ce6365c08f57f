package cluster

import (
	"context"
	"crypto/tls"

	"github.com/hashicorp/raft"
)

// KeysOf counts the keys that this node has on record for a member.
func (n *Node) KeysOf(name string) int {
	server, _ := n.find(n.consensus.Load(), name)
	return len(n.replica.records()[string(server.ID)].Keys)
}

// Greet opens a connection to the node for calls, as a node of its cluster that it has not met.
func (n *Node) Greet(ctx context.Context, config *tls.Config) error {
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", n.RaftAddr())
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = greet(conn, hello{Purpose: purposeCalls, From: peer{ID: "caller", Name: "caller", ClusterID: n.ClusterID()}, To: n.self().ID})
	return err
}

// RecordRemoval commits the first half of a member's removal. The node must lead.
func (n *Node) RecordRemoval(ctx context.Context, id string) error {
	m := &membership{leadership: &leadership{node: n, consensus: n.consensus.Load()}}
	return m.commit(ctx, memberRecord{Peer: m.record(raft.ServerID(id)).Peer, Removed: true})
}
