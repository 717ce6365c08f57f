package lease_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func machineFor(address string) *lease.Machine {
	if addr(address).Is6() {
		return machine6(1)
	}
	return machine(1)
}

func TestAReservedAddressLeavesTheMachinesOthersAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first, second string
		// These say when the first is reserved.
		before, after bool
	}{
		"IPv4, then IPv6":            {first: "10.0.0.50", second: "fd00::50", before: true, after: true},
		"IPv6, then IPv4":            {first: "fd00::50", second: "10.0.0.50", before: true, after: true},
		"a lease that is pinned":     {first: "10.0.0.100", second: "fd00::50", after: true},
		"one that is pinned no more": {first: "10.0.0.50", second: "fd00::50", before: true},
		"two reserved in IPv6":       {first: "fd00::50", second: "fd00::51", before: true, after: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := dhcptest.Start(t, 1, web(), web6())
			s := site.Server(dhcptest.Times)
			if c.before {
				site.Reserve(c.first, mac(1))
			}
			assign(t, s, machineFor(c.first), c.first)
			if c.after {
				site.Reserve(c.first, mac(1))
			} else {
				site.Do(site.API.DeleteReservation(t.Context(), &allotv1.DeleteReservationRequest{Address: c.first}))
			}
			site.Reserve(c.second, mac(1))
			held := site.Holder(c.first)
			unchanged := func(err error) {
				t.Helper()
				wantError(t, err, nil)
				if site.WaitForCaches(); !proto.Equal(site.Holder(c.first), held) {
					t.Fatalf("%v became %v", held, site.Holder(c.first))
				}
			}
			_, err := s.Offer(t.Context(), machineFor(c.second), addr(c.second))
			unchanged(err)
			unchanged(commit(t, s, machineFor(c.second), c.second))
			unchanged(s.Release(t.Context(), machineFor(c.second), addr(c.second)))
			wantError(t, commit(t, s, machineFor(c.first), c.first), nil)
		})
	}
}

func TestAReservedAddressThatOutlivesItsLeaseBlocksNoOther(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web(), web6())
	s := site.Server(dhcptest.Times)
	assign(t, s, machine(1), "10.0.0.100")
	site.Reserve("10.0.0.100", mac(1))
	site.Reserve("fd00::50", mac(1))
	assign(t, s, machine6(1), "fd00::50")
	wantError(t, s.Release(t.Context(), machine(1), addr("10.0.0.100")), nil)
	site.Do(site.API.DeleteReservation(t.Context(), &allotv1.DeleteReservationRequest{Address: "10.0.0.100"}))
	assign(t, s, machine(1), "10.0.0.101")
}

func TestALeaseDoesNotDependOnWhatItsSubnetIsCalled(t *testing.T) {
	t.Parallel()
	for address, iface := range map[string]string{
		"10.0.0.150": "web", "10.0.0.151": "former", "10.0.0.152": "10.0.0.0/23", "10.0.0.50": "former/reserved",
		"fd00::150": "web6/1", "fd00::151": "former/1",
	} {
		t.Run(iface, func(t *testing.T) {
			t.Parallel()
			site := dhcptest.Start(t, 1, web(), web6())
			s, m := site.Server(dhcptest.Times), machineFor(address)
			if strings.HasSuffix(iface, "reserved") {
				site.Reserve(address, mac(1))
			}
			site.Do(site.API.Allocate(t.Context(), &allotv1.AllocateRequest{
				Owner: m.Owner, Interface: iface, Address: address, Mac: m.MAC, Ttl: durationpb.New(time.Minute),
			}))
			assign(t, s, m, address)
			held := site.Holder(address)
			if held.GetInterface() != iface || held.GetExpireTime().AsTime().Sub(held.GetCreateTime().AsTime()) < time.Hour {
				t.Fatalf("it was not renewed: %v", held)
			}
			site.WaitForCaches()
			wantError(t, s.Release(t.Context(), machineFor(address), addr(address)), nil)
			want(t, "its holder", site.Holder(address), "<nil>")
		})
	}
}

func TestNewLeasesHaveNoNameInTheirInterface(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web(), web6())
	s, second := site.Server(dhcptest.Times), machine6(1)
	second.IAID = "11"
	site.Reserve("10.0.0.50", mac(2))
	for _, c := range []struct {
		m              *lease.Machine
		address, iface string
	}{
		{machine(1), "10.0.0.100", "10.0.0.0/24"}, {second, "fd00::100", "fd00::/64/11"}, {machine6(1), "fd00::101", "fd00::/64/1"},
		{machine(2), "10.0.0.50", "10.0.0.0/24/reserved"},
	} {
		assign(t, s, c.m, c.address)
		want(t, "the interface", site.Holder(c.address).GetInterface(), c.iface)
	}
}

func TestALeaseGoesWithoutAMACThatAnotherHolderHas(t *testing.T) {
	t.Parallel()
	t.Run("in a subnet on no network", func(t *testing.T) {
		t.Parallel()
		alone := web()
		alone.Network = ""
		site := dhcptest.Start(t, 1, alone)
		s := site.Server(dhcptest.Times)
		for owner, address := range []string{"10.0.0.100", "10.0.0.101"} {
			m := machine(1)
			m.Link.Names, m.Owner = []string{"web"}, machine(owner).Owner
			assign(t, s, m, address)
		}
		want(t, "the second lease's MAC", site.Holder("10.0.0.101").GetMac(), "")
	})
	t.Run("a pending claim", func(t *testing.T) {
		t.Parallel()
		site := dhcptest.Start(t, 1, web())
		s := site.Server(dhcptest.Times)
		site.Do(site.API.PutHost(t.Context(), &allotv1.PutHostRequest{Host: &allotv1.Host{Name: "h"}}))
		site.Do(site.API.CreateClaim(t.Context(), &allotv1.CreateClaimRequest{Owner: "vm", Network: "lan", Mac: mac(1).String()}))
		assign(t, s, machine(1), "10.0.0.100")
		site.Do(site.API.BindClaim(t.Context(), &allotv1.BindClaimRequest{Owner: "vm", Host: "h"}))
		assign(t, s, machine(1), "10.0.0.101")
	})
}
