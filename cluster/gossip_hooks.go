package cluster

import (
	"errors"

	"github.com/hashicorp/memberlist"
)

// The methods below are memberlist's hooks. They run under its lock, so they
// must neither block nor call it.

var errForeign = errors.New("it belongs to another cluster")

func (g *gossip) NotifyAlive(node *memberlist.Node) error {
	p, err := decodeMeta(node)
	if errors.As(err, new(versionError)) {
		g.warnOnce("ignoring a node of a newer release", "address", node.Address(), "error", err)
	}
	if err == nil && foreign(p.ClusterID, g.self().ClusterID) {
		g.warnOnce("ignoring another cluster", "cluster", p.ClusterID, "peer", p.Name, "address", p.GossipAddr)
		return errForeign
	}
	return err
}

// NotifyMerge refuses another cluster's whole list, its blank nodes included.
func (g *gossip) NotifyMerge(nodes []*memberlist.Node) (refusal error) {
	for _, node := range nodes {
		if err := g.NotifyAlive(node); err != nil {
			refusal = err
		} else if p, _ := decodeMeta(node); p.ClusterID != "" {
			return nil
		}
	}
	return refusal
}

func (g *gossip) NotifyJoin(node *memberlist.Node)   { g.observe(node, true) }
func (g *gossip) NotifyUpdate(node *memberlist.Node) { g.observe(node, true) }
func (g *gossip) NotifyLeave(node *memberlist.Node)  { g.observe(node, false) }

func (g *gossip) observe(node *memberlist.Node, alive bool) {
	p, err := decodeMeta(node)
	if err != nil || p.ID == g.self().ID {
		return
	}
	old, _ := g.directory.lookup(p.ID)
	g.directory.setAlive(p, alive)
	switch now, _ := g.directory.lookup(p.ID); {
	case now.alive && !old.alive:
		g.logger.Info("peer is up", "peer", p.Name, "address", p.RaftAddr)
	case old.alive && !now.alive:
		g.logger.Warn("peer is down", "peer", p.Name, "address", p.RaftAddr)
	}
}

func (g *gossip) NodeMeta(int) []byte {
	meta, _ := encodeMeta(g.self()) // checkAdvertisable has tried it
	return meta
}

func (*gossip) NotifyMsg([]byte)                {}
func (*gossip) GetBroadcasts(_, _ int) [][]byte { return nil }
func (*gossip) LocalState(bool) []byte          { return nil }
func (*gossip) MergeRemoteState([]byte, bool)   {}
