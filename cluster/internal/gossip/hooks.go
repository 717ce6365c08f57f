package gossip

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/wire"
)

// The Notify methods, and those that follow them, are memberlist's hooks. They run under its lock, so they
// must neither block nor call it.

func (g *Gossip) NotifyAlive(node *memberlist.Node) error {
	p, err := decodeMeta(node)
	if errors.As(err, new(wire.VersionError)) {
		g.WarnOnce("ignoring a node of a newer release", "address", node.Address(), "error", err)
	}
	if err == nil && OtherCluster(p.ClusterID, g.Self().ClusterID) {
		g.WarnOnce("ignoring another cluster", "cluster", p.ClusterID, "peer", p.Name, "address", p.GossipAddr)
		if g.OnStranger != nil {
			g.OnStranger(p)
		}
		return errors.New("it belongs to another cluster")
	}
	return err
}

// NotifyMerge refuses another cluster's whole list, its blank nodes included.
func (g *Gossip) NotifyMerge(nodes []*memberlist.Node) (refusal error) {
	for _, node := range nodes {
		if err := g.NotifyAlive(node); err != nil {
			refusal = err
		} else if p, _ := decodeMeta(node); p.ClusterID != "" {
			return nil
		}
	}
	return refusal
}

func (g *Gossip) NotifyJoin(node *memberlist.Node)   { g.observe(node, true) }
func (g *Gossip) NotifyUpdate(node *memberlist.Node) { g.observe(node, true) }
func (g *Gossip) NotifyLeave(node *memberlist.Node)  { g.observe(node, false) }

func (g *Gossip) observe(node *memberlist.Node, alive bool) {
	p, err := decodeMeta(node)
	if err != nil || p.ID == g.Self().ID {
		return
	}
	old, _ := g.Directory.Lookup(p.ID)
	g.Directory.setAlive(p, alive)
	switch now, _ := g.Directory.Lookup(p.ID); {
	case now.Alive && !old.Alive:
		g.Logger.Info("peer is up", "peer", p.Name, "address", p.RaftAddr)
	case old.Alive && !now.Alive:
		g.Logger.Warn("peer is down", "peer", p.Name, "address", p.RaftAddr)
	}
}

func (g *Gossip) NodeMeta(int) []byte {
	meta, _ := encodeMeta(g.Self()) // CheckAdvertisable has tried it
	return meta
}

func (*Gossip) NotifyMsg([]byte)                {}
func (*Gossip) GetBroadcasts(_, _ int) [][]byte { return nil }
func (*Gossip) LocalState(bool) []byte          { return nil }
func (*Gossip) MergeRemoteState([]byte, bool)   {}

// metaVersion opens a node's gossip metadata, a JSON object. Fields may be added without
// a new version, as unknown ones are ignored.
type metaVersion struct {
	V int `json:"v"`
}

func encodeMeta(p Peer) ([]byte, error) {
	return json.Marshal(struct {
		metaVersion
		Peer
	}{metaVersion{V: wire.Version}, p})
}

func decodeMeta(node *memberlist.Node) (p Peer, err error) {
	var version metaVersion
	if err := json.Unmarshal(node.Meta, &version); err != nil {
		return p, err
	}
	if version.V > wire.Version {
		return p, wire.VersionError(version.V)
	}
	if err = json.Unmarshal(node.Meta, &p); err == nil && p.ID == "" {
		err = wire.ErrMalformed
	}
	return p, err
}

// CheckAdvertisable keeps memberlist from panicking over long metadata. It
// leaves room for the ids and the run count, which are not known yet.
func CheckAdvertisable(p Peer, anyClusterID string) error {
	p.ID, p.ClusterID, p.Run = raft.ServerID(strings.Repeat("x", 36)), anyClusterID, 1<<32
	meta, err := encodeMeta(p)
	if excess := len(meta) - memberlist.MetaMaxSize; excess > 0 {
		return fmt.Errorf("the node's name, region, version and addresses are too long to advertise: shorten them by %d bytes", excess)
	}
	return err
}
