package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/wait"
	"github.com/allot-ipam/allot/cluster/internal/wire"
	"github.com/allot-ipam/allot/fsm/record"
)

// A restored or recovered cluster and the one that it replaces must not both give out addresses. The new one does not
// resume while it can reach the old one. Once it has resumed it says in every handshake whom it replaces, and keeps
// calling where the old nodes were or have been seen. A node that hears its own cluster named takes no more writes.
//
// That news passes between the old nodes in their handshakes and status polls, and each keeps it on its own disk. The
// log would not do, since it needs a quorum, and the old nodes may come back one by one.

const (
	firstSeekPause = 250 * time.Millisecond
	lastSeekPause  = 5 * time.Second
	maxStrangers   = 256
)

// successor is the cluster that has replaced this node's.
type successor struct {
	ClusterID string `json:"cluster"`
	RaftAddr  string `json:"raft"`
}

// lineage is what a node says in a handshake of its cluster's place in a line of restores.
type lineage struct {
	Replaces   []string   `json:"replaces,omitempty"`
	ReplacedBy *successor `json:"replacedBy,omitempty"`
}

func (n *Node) lastRestore() *record.Restore {
	var r *record.Restore
	if machine, ok := n.fsm.machine.(interface{ LastRestore() *record.Restore }); ok {
		r = machine.LastRestore()
	}
	return cmp.Or(r, new(record.Restore))
}

func (n *Node) lineage() lineage {
	l := lineage{ReplacedBy: n.successor.Load()}
	// One that has itself been replaced may have been so by a recovery of its own predecessor.
	if r := n.lastRestore(); !r.Paused && l.ReplacedBy == nil {
		for _, p := range r.Replaces {
			l.Replaces = append(l.Replaces, p.ClusterID)
		}
	}
	return l
}

// meet takes in what the other side of a handshake has said.
func (n *Node) meet(p gossip.Peer, l lineage) {
	switch own := n.ClusterID(); {
	case own == "" || p.ClusterID == "":
	case p.ClusterID == own:
		n.giveWay(l.ReplacedBy)
	case slices.Contains(l.Replaces, own):
		n.giveWay(&successor{ClusterID: p.ClusterID, RaftAddr: p.RaftAddr})
	default:
		n.strangers.note(p)
	}
}

// giveWay stops the node's writes for good, unless to is nil.
func (n *Node) giveWay(to *successor) {
	if to == nil || !n.successor.CompareAndSwap(nil, to) {
		return
	}
	if err := n.save(keySuccessor, to); err != nil {
		n.fail(err)
	}
	n.warnIfReplaced()
}

func (n *Node) warnIfReplaced() {
	if err := n.CheckNotReplaced(); err != nil {
		n.logger.Error("taking no writes", "cause", err)
	}
}

// ReplacedBy returns the id of the cluster that has taken the place of this node's, or "".
func (n *Node) ReplacedBy() string { return cmp.Or(n.successor.Load(), &successor{}).ClusterID }

// CheckNotReplaced returns what every write gets once the cluster has been replaced: an error that
// wraps ErrCommandRefused and a *RefusalError.
func (n *Node) CheckNotReplaced() error {
	by := n.successor.Load()
	if by == nil {
		return nil
	}
	return markedError{refuse(record.ReasonClusterReplaced,
		"this cluster was replaced by cluster %s, which was restored or recovered from its data, so it takes no more writes; "+
			"call that cluster, and join this node to it with an empty data directory", by.ClusterID), ErrCommandRefused}
}

// strangers are the nodes of other clusters that this one has heard of, by their Raft addresses.
type strangers struct {
	changed wait.Broadcast

	mu    sync.Mutex
	peers map[string]gossip.Peer
}

func (s *strangers) note(p gossip.Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.peers[p.RaftAddr] == p {
		return
	}
	if s.peers == nil || len(s.peers) == maxStrangers { // Those that still run will be heard of again.
		s.peers = map[string]gossip.Peer{}
	}
	s.peers[p.RaftAddr] = p
	s.changed.Notify()
}

// sightings returns where this node has heard of nodes of the clusters that its own replaces.
func (n *Node) sightings() (addresses []string) {
	n.strangers.mu.Lock()
	peers := slices.Collect(maps.Values(n.strangers.peers))
	n.strangers.mu.Unlock()
	for _, p := range peers {
		if n.replacesCluster(p.ClusterID) {
			addresses = append(addresses, p.RaftAddr)
		}
	}
	return addresses
}

func (n *Node) replacesCluster(id string) bool {
	return slices.ContainsFunc(n.lastRestore().Replaces, func(p record.Predecessor) bool { return p.ClusterID == id })
}

// OldNode is a running node of a cluster that this one replaces.
type OldNode struct{ Name, ClusterID, RaftAddr string }

// SeekPredecessors calls wherever the clusters that this one replaces had members, or any member of this one has heard of
// them. It returns the nodes that answer and would still take writes.
func (n *Node) SeekPredecessors(ctx context.Context) (running []OldNode) {
	addresses := n.sightings()
	for _, p := range n.lastRestore().Replaces {
		addresses = append(addresses, p.RaftAddresses...)
	}
	statuses, _ := n.statuses.Load().([]memberStatus)
	for _, status := range statuses {
		addresses = append(addresses, status.Sightings...)
	}
	for _, m := range n.Status(ctx).Members {
		addresses = slices.DeleteFunc(addresses, func(address string) bool { return m.Reachable && address == m.RaftAddr })
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	for i, reply := range wait.All(addresses, func(address string) helloReply { return n.greet(ctx, address) }) {
		if n.replacesCluster(reply.From.ClusterID) && reply.ReplacedBy == nil {
			running = append(running, OldNode{Name: reply.From.Name, ClusterID: reply.From.ClusterID, RaftAddr: addresses[i]})
		}
	}
	return running
}

// greet returns the reply of whichever node is at an address, or a zero one.
func (n *Node) greet(ctx context.Context, address string) helloReply {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := n.config.Sockets.Dial(ctx, address)
	if err != nil {
		return helloReply{}
	}
	conn := wire.Client(n.ctx, socket, n.config.ClientTLS)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// A node of release 1.0 refuses, but says who it is all the same.
	reply, _ := sendHello(conn, hello{Purpose: purposeGreet, From: n.self(), lineage: n.lineage()})
	return reply
}

// stopPredecessors tells the old nodes that they are replaced, whenever they come back.
func (n *Node) stopPredecessors() {
	for pause := firstSeekPause; n.ctx.Err() == nil; {
		heard, caughtUp := n.strangers.changed.Next(), n.HasCaughtUp()
		switch r := n.lastRestore(); {
		case len(r.Replaces) == 0 && caughtUp:
			return
		case len(r.Replaces) > 0 && !r.Paused:
			for _, old := range n.SeekPredecessors(n.ctx) {
				n.warnOnce("a node of the replaced cluster runs, and does not stop taking writes: stop it", "address", old.RaftAddr,
					"peer", old.Name, "cluster", old.ClusterID)
			}
			pause = min(2*pause, lastSeekPause)
		}
		wait.Sleep(n.ctx, pause, heard)
	}
}
