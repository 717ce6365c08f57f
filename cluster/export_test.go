package cluster

import (
	"net"

	"github.com/hashicorp/raft"
)

// WrapConns passes each connection that the node opens through wrap.
func (c *Config) WrapConns(wrap func(to string, conn net.Conn) net.Conn) { c.wrapConn = wrap }

// Raft returns the library beneath the node.
func (n *Node) Raft() *raft.Raft { return n.consensus.Load().Raft }

// Found is Init by a node that has seen none of its peers.
func (n *Node) Found() error { return n.found() }

// RoundWanted reports whether a read waits for a round that has not begun.
func (n *Node) RoundWanted() bool {
	n.rounds.mu.Lock()
	defer n.rounds.mu.Unlock()
	return n.rounds.next != nil
}
