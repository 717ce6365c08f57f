package cluster

import (
	"bytes"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// WrapConns passes each connection that the node opens through wrap.
func (c *Config) WrapConns(wrap func(to string, conn net.Conn) net.Conn) { c.wrapConn = wrap }

// Raft returns the library beneath the node.
func (n *Node) Raft() *raft.Raft { return n.consensus.Load().Raft }

// ShortOfDisk holds until the node next looks at its disk.
func (n *Node) ShortOfDisk(tight bool) {
	n.disk.tight.Store(tight)
	n.disk.short.Store(true)
}

// Found is Init by a node that has seen none of its peers.
func (n *Node) Found() error { return n.found() }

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
	c := n.consensus.Load()
	c.transferring.Store(new(time.Now().Add(-d)))
	_ = c.watchTransfer(raft.ErrLeadershipTransferInProgress)
}
