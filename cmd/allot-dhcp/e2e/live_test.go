//go:build integration

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// campusSubnet has leases so short that dhclient renews every three seconds.
func campusSubnet(name, cidr string, priority int32) *allotv1.Subnet {
	return &allotv1.Subnet{
		Name: name, Cidr: cidr, Network: "lan", Strategy: "lowest", Priority: priority,
		Options: &allotv1.SubnetOptions{DhcpDynamic: true, DhcpLeaseTime: durationpb.New(6 * time.Second)},
	}
}

// plan returns the subnets, without what an undo does not bring back.
func (c *cluster) plan() proto.Message {
	subnets, err := c.api.ListSubnets(c.site.Context(), &allotv1.ListSubnetsRequest{Consistency: linearizable})
	c.site.check(err)
	for _, n := range subnets.GetSubnets() {
		n.Revision = 0
	}
	return &allotv1.ListSubnetsResponse{Subnets: subnets.GetSubnets()}
}

// populate fills 10.64.0.2 to 10.64.3.181. Every tenth address of the lower half is the owner "gaps"'s.
func (c *cluster) populate() {
	fill, gaps := c.api.Transaction(), &allotv1.AllocateRequest{Owner: "gaps"}
	for i := 2; i < 950; i++ {
		if address := fmt.Sprintf("10.64.%d.%d", i/256, i%256); i%10 == 0 && i < 512 {
			gaps.Addresses = append(gaps.Addresses, address)
		} else {
			mac := fmt.Sprintf("02:00:00:01:%02x:%02x", i/256, i%256)
			fill.Add(&allotv1.AllocateRequest{Owner: fmt.Sprint("vm-", i), Address: address, Mac: mac})
		}
	}
	_, err := fill.Add(gaps).Commit(c.site.Context())
	c.site.check(err)
}

type written interface {
	GetHeader() *allotv1.ResponseHeader
}

func TestIntegrationALiveNetworkChangesItsPlanAndGetsItBack(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	c := s.cluster(3, campusSubnet("campus", "10.64.0.0/22", 1))
	api, lan := c.api, s.segment()
	c.populate()
	// The server is also the router, at every gateway.
	server := c.server(lan, "10.64.0.1/22", "10.65.0.1/23", "fd64::1/64")
	server.native()

	// All three come to lie in the upper half: one by its allocation, and two by dynamic leases.
	guests := []*guest{s.guest(dhclient4, lan, "02:00:00:01:03:00"), s.guest(dhclient4, lan, mac(1)), s.guest(udhcpc, lan, mac(2))}
	hosts := map[*guest]int{} // from the start of that half
	for _, g := range guests {
		octets := netip.MustParseAddr(g.bind()).As4()
		hosts[g] = int(octets[2]-2)*256 + int(octets[3])
	}
	settle := func(first byte, format, mask, router string) {
		t.Helper()
		for g, host := range hosts {
			g.settle(fmt.Sprintf(format+" %s %s", int(first)+host/256, host%256, mask, router))
		}
	}
	_, err := api.Release(ctx, &allotv1.ReleaseRequest{Owner: "gaps"})
	s.check(err)
	c.allocate(mac(3), "", "10.64.3.250")
	firstPlan := c.plan()
	first, revision := c.holdings()
	owners := slices.Sorted(maps.Values(first))
	if len(owners) != 900 {
		t.Fatalf("there are %d holders", len(owners))
	}

	audited := c.audit(first, revision, owners)
	others, network := c.traffic(), new(atomic.Pointer[string])
	network.Store(new("lan"))
	counters := []*atomic.Int64{others.churn("a-", network), others.churn("b-", network), others.probe(owners)}
	// udhcpc takes any lease for two minutes at least, so it must be told to renew.
	others.repeat(2*time.Second, func(context.Context, int) error { return guests[2].process.Signal(syscall.SIGUSR1) })
	letOthersRun := func() {
		for _, counter := range counters {
			goal := counter.Load() + 2
			s.await(func(context.Context) error {
				if counter.Load() < goal && !t.Failed() {
					return os.ErrDeadlineExceeded
				}
				return nil
			})
		}
	}
	var revisions []uint64
	step := func(reply written, err error) {
		t.Helper()
		s.check(err)
		revisions = append(revisions, reply.GetHeader().GetRevision())
		letOthersRun()
	}

	// Three holders are where the halves would end and begin. They move, and the split follows before anybody can take their place.
	split := &allotv1.SplitSubnetRequest{Name: "campus", PrefixLength: 23}
	_, refusal := api.SplitSubnet(ctx, split)
	begin, finish := api.Transaction(), api.Transaction()
	for _, address := range []string{"10.64.1.255", "10.64.2.0", "10.64.2.1"} {
		if client.Reason(refusal) != allotv1.ReasonWouldStrand || !strings.Contains(refusal.Error(), address) {
			t.Fatalf("the split has not named %s: %v", address, refusal)
		}
		begin.Add(&allotv1.RenumberRequest{Owner: first[address], From: "campus", To: "campus"})
		finish.Add(&allotv1.RenumberRequest{Owner: first[address], Finish: true})
	}
	step(begin.Commit(ctx))
	step(finish.Add(split).Commit(ctx))
	s.ip("-n %s address add 10.64.2.1/22 dev eth0", server.namespace)
	settle(2, "10.64.%d.%d", "255.255.254.0", "10.64.2.1")

	step(api.Rename(ctx, &allotv1.RenameRequest{Kind: "subnet", Name: "campus-2", NewName: "east"}))
	step(api.Rename(ctx, &allotv1.RenameRequest{Kind: "network", Name: "lan", NewName: "site"}))
	network.Store(new("site"))

	// This one gets IPv6 and is renumbered, and has left by the time that those are undone.
	c.allocate(mac(4), "", "10.64.3.251")
	v6, annex := campusSubnet("campus6", "fd64::/64", 1), campusSubnet("annex", "10.65.0.0/23", 2)
	v6.Network, v6.Options.DhcpDynamic, annex.Network = "site", false, "site"
	v6.Ranges = []string{"fd64::1000-fd64::ffff"}
	step(api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: v6}))
	step(api.AddFamily(ctx, &allotv1.AddFamilyRequest{Network: "site"}))
	sixes := map[string]string{}
	held, _ := c.holdings()
	for address, owner := range held {
		if strings.Contains(address, ":") {
			sixes[owner] = address
		}
	}
	if i := slices.IndexFunc(owners, func(owner string) bool { return sixes[owner] == "" }); i >= 0 {
		t.Fatalf("%s has no IPv6 address", owners[i])
	}
	six := guests[1].beside(dhclient6)

	step(api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: annex}))
	step(api.Renumber(ctx, &allotv1.RenumberRequest{From: "east", To: "annex", KeepOffset: true}))
	settle(0, "10.65.%d.%d", "255.255.254.0", "10.65.0.1")
	six.settle(sixes["dhcp:"+mac(1)])
	step(api.Renumber(ctx, &allotv1.RenumberRequest{From: "east", Finish: true}))
	_, err = api.Release(ctx, &allotv1.ReleaseRequest{Owner: "vm-" + mac(4)})
	s.check(err)

	step(api.MergeSubnets(ctx, &allotv1.MergeSubnetsRequest{Names: []string{"campus", "east"}}))
	for g, host := range hosts {
		g.seen = len(g.events())
		if got := c.lookup(fmt.Sprintf("10.65.%d.%d", host/256, host%256)); got.GetMac() != g.mac || got.GetReplaces() != "" {
			t.Errorf("the new address of %s is %v", g.mac, got)
		}
	}
	for _, g := range guests {
		g.next(append([]string{g.program.bound}, g.program.renewed...)...)
	}
	settle(0, "10.65.%d.%d", "255.255.254.0", "10.65.0.1")
	if got := c.lookup(sixes["dhcp:"+mac(2)]); got.GetMac() != mac(2) {
		t.Errorf("the IPv6 address of the machine that never asked for it is %v", got)
	}

	for _, revision := range slices.Backward(revisions) {
		_, err := api.Undo(ctx, &allotv1.UndoRequest{Revision: revision})
		s.check(err)
		networks, err := api.ListNetworks(ctx, &allotv1.ListNetworksRequest{})
		s.check(err)
		network.Store(new(networks.GetNetworks()[0].GetName()))
		letOthersRun()
	}
	settle(2, "10.64.%d.%d", "255.255.252.0", "10.64.0.1")
	others.stop()

	if got := c.plan(); !proto.Equal(got, firstPlan) {
		t.Errorf("the plan is\n%v\nand was\n%v", got, firstPlan)
	}
	last, revision := c.holdings()
	if !maps.Equal(last, audited(revision)) {
		t.Error("the events do not add up to what is held")
	}
	maps.DeleteFunc(last, func(_, owner string) bool { return strings.HasPrefix(owner, "a-") || strings.HasPrefix(owner, "b-") })
	if !maps.Equal(last, first) {
		maps.DeleteFunc(last, func(address, owner string) bool { return first[address] == owner })
		t.Errorf("not all have their first addresses again; these are new: %v", last)
	}
	t.Logf("beside it, others made %d allocations and %d lookups", counters[0].Load()+counters[1].Load(), counters[2].Load())
}
