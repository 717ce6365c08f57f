package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// racks is the topology, which the API layer never sees.
var racks = map[string]netip.Prefix{"1": netip.MustParsePrefix("10.1.0.0/24"), "2": netip.MustParsePrefix("10.2.0.0/24")}

type computeHost struct{ name, rack string }

var computeHosts = []computeHost{{"r1-a", "1"}, {"r2-a", "2"}, {"r1-b", "1"}, {"r2-b", "2"}}

func (f *fixture) buildRacks(admin *client.Client) {
	f.t.Helper()
	_, err := admin.CreateNetwork(f.ctx, &allotv1.CreateNetworkRequest{Network: &allotv1.Network{Name: "prod"}})
	f.must(err)
	for rack, prefix := range racks {
		_, err := admin.CreateSubnet(f.ctx, &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{
			Name: "rack" + rack, Cidr: prefix.String(), Network: "prod", HostSelector: map[string]string{"rack": rack},
		}})
		f.must(err)
	}
	for _, host := range computeHosts {
		_, err := admin.PutHost(f.ctx, &allotv1.PutHostRequest{
			Host: &allotv1.Host{Name: host.name, Labels: map[string]string{"rack": host.rack}},
		})
		f.must(err)
	}
}

// A cloud has a client for each of its parts, as separate programs would.
type cloud struct{ api, scheduler, compute *client.Client }

// boot takes an instance from request to address. The scheduler waits for placed.
func (c cloud) boot(ctx context.Context, instance string, host computeHost, placed <-chan struct{}) (address string, _ error) {
	accepted, err := c.api.CreateClaim(ctx, &allotv1.CreateClaimRequest{Owner: instance, Network: "prod"})
	if err != nil {
		return "", err
	}
	if claim := accepted.Claim; claim.State != allotv1.ClaimState_CLAIM_STATE_PENDING || len(claim.Allocations) > 0 {
		return "", fmt.Errorf("the API layer got %v, want a pending claim with no address", claim)
	}
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error {
		select {
		case <-placed:
		case <-ctx.Done():
		}
		_, err := c.scheduler.BindClaim(ctx, &allotv1.BindClaimRequest{Owner: instance, Host: host.name})
		return err
	})
	parts.Go(func() error {
		bound, err := c.compute.AwaitClaim(ctx, &allotv1.GetClaimRequest{Owner: instance})
		if err != nil {
			return err
		}
		given := bound.Claim.Allocations
		if len(given) != 1 || !racks[host.rack].Contains(netip.MustParseAddr(given[0].Address)) {
			return fmt.Errorf("%s on %s got %v, want one address in %s", instance, host.name, given, racks[host.rack])
		}
		address = given[0].Address
		return nil
	})
	err = parts.Wait()
	return address, err
}

func TestACloudBootsInstancesAcrossALeaderKill(t *testing.T) {
	const instances = 60
	f := newFixture(t, 3)
	leader := f.leader()
	others := f.Others(leader)
	leaderFirst := []*rig.Node{leader, others[0], others[1]}
	f.buildRacks(f.client(leaderFirst...))
	parts := cloud{api: f.client(others...), scheduler: f.client(others[1], others[0]), compute: f.client(leaderFirst...)}

	// A third of the instances are placed at once, a third as the leader is killed, and
	// the rest when the watcher has moved on, so that their hosts' waits span the kill.
	placed := []chan struct{}{make(chan struct{}), make(chan struct{}), make(chan struct{})}
	addresses := make([]string, instances)
	boots, ctx := errgroup.WithContext(f.ctx)
	start := func() {
		for i := range instances {
			boots.Go(func() (err error) {
				addresses[i], err = parts.boot(ctx, fmt.Sprint("vm-", i), computeHosts[i%len(computeHosts)], placed[i%len(placed)])
				return err
			})
		}
	}

	seen := map[string][]string{} // by instance
	var previous uint64
	var started, killed, resumed bool
	var bound int
	for message, err := range f.client(leaderFirst...).Follow(ctx, &allotv1.WatchRequest{Network: "prod"}) {
		if err != nil {
			t.Fatalf("the watch: %v; the instances: %v", err, context.Cause(ctx))
		}
		header := message.Header
		if len(message.Events) > 0 && header.Revision <= previous {
			t.Errorf("revision %d came after %d", header.Revision, previous)
		}
		previous = header.Revision
		for _, event := range message.Events {
			if a := event.GetAllocation(); a != nil {
				seen[a.Owner] = append(seen[a.Owner], fmt.Sprint(event.Type, " ", a.Address))
				bound++
			} else if c := event.GetClaim(); c != nil {
				seen[c.Owner] = append(seen[c.Owner], fmt.Sprint(event.Type, " ", c.State))
			}
		}
		switch {
		case !started:
			started = true
			start()
			close(placed[0])
		case !killed && bound > 0:
			if now := f.leader(); now != leader || header.Node != leader.Name {
				t.Fatalf("%s leads and %s is watched, want %s for both", now.Name, header.Node, leader.Name)
			}
			killed = true
			close(placed[1])
			leader.Kill()
		case killed && !resumed && header.Node != leader.Name:
			resumed = true
			close(placed[2])
		}
		// A message with no events shows that nothing more is on its way.
		if bound >= instances && len(message.Events) == 0 {
			break
		}
	}
	f.must(boots.Wait())

	want := holders{}
	for i, address := range addresses {
		instance := fmt.Sprint("vm-", i)
		want[address] = instance
		slices.Sort(seen[instance])
		once := []string{"EVENT_TYPE_CREATED " + address, "EVENT_TYPE_CREATED CLAIM_STATE_PENDING", "EVENT_TYPE_UPDATED CLAIM_STATE_BOUND"}
		if !slices.Equal(seen[instance], once) {
			t.Errorf("of %s the watcher saw %q, want %q", instance, seen[instance], once)
		}
	}
	if len(want) != instances {
		t.Errorf("%d instances share %d addresses", instances, len(want))
	}
	f.start(leader)
	f.awaitHealthy()
	f.wantEverywhere(want)
}
