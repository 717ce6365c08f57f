package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// What a node keeps about itself and its peers, outside the replicated state.
const (
	keyIdentity = "identity"
	keyPeers    = "peers"
	// keyRemoved holds the reason, once the node has heard that it is out for good.
	keyRemoved = "removed"
	// keyReseeding is set while a directory is neither the old cluster's nor the new one's.
	keyReseeding = "reseeding"
)

func (n *Node) self() peer { return *n.identity.Load() }

// load leaves value as it is if the key is absent.
func (n *Node) load(key string, value any) error {
	data, err := n.store.Get(key)
	if err != nil || data == nil {
		return err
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
func (n *Node) setIdentity(self peer) error {
	if err := n.save(keyIdentity, self); err != nil {
		return err
	}
	n.identity.Store(&self)
	return nil
}

// beginRun completes the identity from the data directory, and recalls the peers.
func (n *Node) beginRun(self peer) error {
	var last peer
	var peers []peer
	if err := n.checkUsable(); err != nil {
		return err
	}
	if err := n.load(keyIdentity, &last); err != nil {
		return err
	}
	if err := n.load(keyPeers, &peers); err != nil {
		return err
	}
	if last.ClusterID != "" && last.Name != self.Name {
		return Unfit(fmt.Errorf("data directory %s belongs to node %q, not %q: use that name, or another directory",
			n.config.DataDir, last.Name, self.Name))
	}
	if err := n.checkAuthenticationKept(last); err != nil {
		return err
	}
	self.ID, self.Run, self.ClusterID = n.store.NodeID(), last.Run+1, last.ClusterID
	if self.ClusterID == "" {
		var err error
		if self.ClusterID, err = n.finishFounding(); err != nil {
			return err
		}
	}
	for _, p := range peers {
		n.directory.learn(p)
	}
	return n.setIdentity(self)
}

// rememberPeers keeps the members' addresses on disk, so that a restarted node
// finds them even if it has no seeds.
func (n *Node) rememberPeers() {
	var saved []peer
	for {
		changed := n.directory.changed.next()
		if c := n.consensus.Load(); c != nil {
			n.syncDirectory(c)
			if peers := n.clusterPeers(); !slices.Equal(peers, saved) {
				if err := n.save(keyPeers, peers); err != nil {
					n.fail(err)
				}
				saved = peers
			}
		}
		if !pause(n.ctx, time.Second, changed) {
			return
		}
	}
}

// syncDirectory adds the members that gossip has not shown to this node, and
// drops the dead that are not members.
func (n *Node) syncDirectory(c *consensus) {
	for id, record := range n.replica.records() {
		if id != string(c.id) && c.isMember(raft.ServerID(id)) {
			n.directory.learn(record.Peer)
		}
	}
	if !n.Stale() {
		n.directory.forgetDead(func(id string) bool { return c.isMember(raft.ServerID(id)) })
	}
}

// clusterPeers includes blank nodes, which are about to be members.
func (n *Node) clusterPeers() []peer {
	var peers []peer
	for _, entry := range n.directory.list() {
		if !foreign(entry.ClusterID, n.ClusterID()) {
			peers = append(peers, entry.peer)
		}
	}
	return peers
}

// checkUsable refuses a directory whose node must not run.
func (n *Node) checkUsable() error {
	var reseeding bool
	var removed string
	switch err := cmp.Or(n.load(keyReseeding, &reseeding), n.load(keyRemoved, &removed)); {
	case err != nil:
		return err
	case reseeding:
		return Unfit(fmt.Errorf("data directory %s was left half done: run the recovery again, or wipe it and run the restore again", n.config.DataDir))
	case removed != "":
		return refusedBy(removed)
	}
	return nil
}
