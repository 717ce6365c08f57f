package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
)

// WrapConns passes each connection that the node opens through wrap.
func (c *Config) WrapConns(wrap func(to string, conn net.Conn) net.Conn) { c.wrapConn = wrap }

// Raft returns the library beneath the node.
func (n *Node) Raft() *raft.Raft { return n.consensus.Load().Raft }

// ShortOfDisk holds until the node next looks at its disk.
func (n *Node) ShortOfDisk(critical bool) {
	if n.disk.Store(int32(diskLow)); critical {
		n.disk.Store(int32(diskCritical))
	}
}

// Bootstrap is Init by a node that has seen none of its peers.
func (n *Node) Bootstrap() error { return n.bootstrap() }

// HasReadIndex reports whether a leader has given the node one since its start.
func (n *Node) HasReadIndex() bool { return n.rounds.first.Load() != nil }

// RoundWanted reports whether a read waits for a round that has not begun.
func (n *Node) RoundWanted() bool {
	n.rounds.mu.Lock()
	defer n.rounds.mu.Unlock()
	return n.rounds.next != nil
}

// PlayRelease makes the node know command formats up to known. A command that
// starts with "new" needs format 2.
func (c *Config) PlayRelease(known uint64) {
	c.format, c.formatOf = known, func(command []byte) uint64 {
		if bytes.HasPrefix(command, []byte("new")) {
			return 2
		}
		return 1
	}
}

// TransferStuckFor makes it look as if Raft had refused entries for that long.
func (n *Node) TransferStuckFor(d time.Duration) {
	n.transferring.Store(new(time.Now().Add(-d)))
	_ = n.watchTransfer(raft.ErrLeadershipTransferInProgress)
}

// KeysOf counts the keys that this node has on record for a member.
func (n *Node) KeysOf(name string) int {
	server, _ := n.find(n.consensus.Load(), name)
	return len(n.fsm.records()[server.ID].Keys)
}

// SendHello opens a connection to the node for calls, as a node of its cluster that it has not met.
func (n *Node) SendHello(ctx context.Context, config *tls.Config) error {
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", n.RaftAddr())
	if err != nil {
		return err
	}
	defer conn.Close()
	caller := gossip.Peer{ID: "caller", Name: "caller", ClusterID: n.ClusterID()}
	_, err = sendHello(conn, hello{Purpose: purposeCalls, From: caller, To: n.self().ID})
	return err
}

// RecordRemoval commits the first half of a member's removal. The node must lead.
func (n *Node) RecordRemoval(ctx context.Context, id string) error {
	m := &membership{leadership: &leadership{node: n, raft: n.consensus.Load(), route: &route{ctx: ctx}}}
	return m.commit(memberRecord{Peer: m.record(raft.ServerID(id)).Peer, Removed: true})
}
