package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/gossip"
	"github.com/allot-ipam/allot/cluster/internal/raftfix"
	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// What a node keeps about itself and its peers, outside the replicated state.
const (
	keyIdentity = "identity"
	keyPeers    = "peers"
	// keyRemoved holds the reason, once the node has heard that it is out for good.
	keyRemoved = "removed"
	// keySuccessor holds the cluster that has replaced this one.
	keySuccessor = "successor"
	// keyResetting is set while a directory is neither the old cluster's nor the new one's.
	keyResetting = "reseeding"
)

func (n *Node) self() gossip.Peer { return *n.identity.Load() }

// load leaves value as it is if the key is absent.
func (n *Node) load(key string, value any) error {
	data := n.store.Get(key)
	if data == nil {
		return nil
	}
	if err := json.Unmarshal(data, value); err != nil {
		return damaged(fmt.Errorf("data directory %s: the %s record cannot be read: %w", n.config.DataDir, key, err))
	}
	return nil
}

func (n *Node) save(key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return n.store.Put(key, data)
}

// setIdentity makes the identity durable before anyone can hear of it.
func (n *Node) setIdentity(self gossip.Peer) error {
	if err := n.save(keyIdentity, self); err != nil {
		return err
	}
	n.identity.Store(&self)
	return nil
}

// loadIdentity completes the identity from the data directory, and recalls the peers.
// It goes by the directory alone in refusing a node that must not run, so that it stops before it serves.
func (n *Node) loadIdentity(self gossip.Peer) error {
	var last gossip.Peer
	var peers []gossip.Peer
	var resetting bool
	var removed string
	var replacedBy *successor
	err := cmp.Or(n.load(keyResetting, &resetting), n.load(keyRemoved, &removed), n.load(keyIdentity, &last), n.load(keyPeers, &peers),
		n.load(keySuccessor, &replacedBy))
	switch {
	case err != nil:
		return err
	case resetting:
		return Unfit(fmt.Errorf("data directory %s was left half done: run the recovery again, or wipe it and run the restore again",
			n.config.DataDir))
	case removed != "":
		return refusedBy(removed)
	case last.ClusterID != "" && last.Name != self.Name:
		return Unfit(fmt.Errorf("data directory %s belongs to node %q, not %q: use that name, or another directory",
			n.config.DataDir, last.Name, self.Name))
	case last.ClusterID != "" && last.Authenticates && !self.Authenticates:
		return Unfit(fmt.Errorf("data directory %s is that of a member with authentication, and %s", n.config.DataDir, noAuthentication))
	}
	self.ID, self.Run, self.ClusterID = raft.ServerID(n.store.NodeID()), last.Run+1, last.ClusterID
	if self.ClusterID == "" {
		if self.ClusterID, err = n.finishBootstrap(); err != nil {
			return err
		}
	}
	for _, p := range peers {
		n.directory.Learn(p)
	}
	n.successor.Store(replacedBy)
	n.warnIfReplaced()
	return n.setIdentity(self)
}

// rememberPeers keeps the members' addresses on disk, so that a restarted node
// finds them even if it has no seeds.
func (n *Node) rememberPeers() {
	var saved []gossip.Peer
	for n.ctx.Err() == nil {
		changed := n.directory.Changed.Next()
		if c := n.consensus.Load(); c != nil {
			n.syncDirectory(c)
			if peers := n.clusterPeers(); !slices.Equal(peers, saved) {
				if err := n.save(keyPeers, peers); err != nil {
					n.fail(err)
				}
				saved = peers
			}
		}
		wait.Sleep(n.ctx, time.Second, changed)
	}
}

// syncDirectory adds the members that gossip has not shown to this node, and
// drops the dead that are not members.
func (n *Node) syncDirectory(c *raftfix.Consensus) {
	for id, record := range n.fsm.records() {
		if id != c.ID && c.IsMember(id) {
			n.directory.Learn(record.Peer)
		}
	}
	if !n.Stale() {
		n.directory.ForgetDead(c.IsMember)
	}
}

// clusterPeers includes blank nodes, which are about to be members.
func (n *Node) clusterPeers() []gossip.Peer {
	var peers []gossip.Peer
	for _, entry := range n.directory.List() {
		if !gossip.OtherCluster(entry.ClusterID, n.ClusterID()) {
			peers = append(peers, entry.Peer)
		}
	}
	return peers
}
