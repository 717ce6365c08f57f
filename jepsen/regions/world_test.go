package regions

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	roundTrip = 80 * time.Millisecond
	subnet    = "web"
)

// A world is three regions with a voter each, and a replica. Links are by
// destination, so even the replica's own region's voter is a round trip away from it.
type world struct {
	cluster         *rig.Cluster
	leader, replica *rig.Node
}

func newWorld(b *testing.B) *world {
	dir := b.TempDir()
	binary, err := rig.Build(b.Context(), dir)
	must(b, err)
	ctx, cancel := context.WithTimeout(b.Context(), 2*time.Minute)
	defer cancel()
	w := &world{cluster: rig.New(rig.Config{Binary: binary, Dir: dir, Args: []string{"--timing", "wan"}})}
	b.Cleanup(func() {
		if b.Failed() {
			for _, node := range w.cluster.Nodes() {
				b.Logf("%s printed:\n%s", node.Name, node.Output())
			}
		}
		must(b, w.cluster.Close())
	})
	start := func(region string, args ...string) *rig.Node {
		node, err := w.cluster.Add()
		must(b, err)
		node.Args = append(args, "--region", region)
		node.Advertise(link(b, node.Raft), link(b, node.Gossip))
		must(b, node.Start())
		must(b, node.AwaitListening(ctx))
		return node
	}

	regions := []string{"america", "asia", "europe"}
	_, err = start(regions[0]).Admin.Init(ctx, &allotv1.InitRequest{})
	must(b, err)
	for _, region := range regions[1:] {
		start(region)
	}
	must(b, w.cluster.AwaitHealthy(ctx))
	w.leader, err = w.cluster.AwaitLeader(ctx)
	must(b, err)
	w.replica = start(regions[(slices.Index(w.cluster.Nodes(), w.leader)+1)%len(regions)], "--replica")
	must(b, w.cluster.AwaitHealthy(ctx))

	_, err = w.replica.IPAM.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: subnet, Cidr: "10.0.0.0/8"}})
	must(b, err)
	return w
}

// term returns the highest Raft term of any node. Every election raises it.
func (w *world) term(b *testing.B) (term uint64) {
	for _, node := range w.cluster.Nodes() {
		status, err := node.Admin.Status(b.Context(), &allotv1.StatusRequest{})
		must(b, err)
		term = max(term, status.GetTerm())
	}
	return term
}
