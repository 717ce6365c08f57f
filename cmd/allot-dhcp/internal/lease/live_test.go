package lease_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func next() *allotv1.Subnet { return dhcptest.Dynamic("next", "10.0.1.0/24") }

// holders are the ways in which machine 1 comes to have 10.0.0.100.
var holders = map[string]func(*dhcptest.Site){
	"dynamic":   func(*dhcptest.Site) {},
	"allocated": func(site *dhcptest.Site) { site.Allocate("10.0.0.100", mac(1)) },
	"reserved":  func(site *dhcptest.Site) { site.Reserve("10.0.0.100", mac(1)) },
}

func begin() *allotv1.RenumberRequest {
	return &allotv1.RenumberRequest{From: "web", To: "next", KeepOffset: true}
}

func TestARenumberingMovesTheMachineAndAnAbortMovesItBack(t *testing.T) {
	t.Parallel()
	const old, moved = "10.0.0.100", "10.0.1.100"
	for name, prepare := range holders {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := dhcptest.Start(t, 1, web(), next())
			s, lagging := site.Server(dhcptest.Times), site.Server(dhcptest.Times)
			prepare(site)
			assign(t, s, machine(1), old)
			moves := func(request *allotv1.RenumberRequest, from, to string) {
				t.Helper()
				site.Do(site.API.Renumber(t.Context(), request))
				wantError(t, commit(t, s, machine(1), from), lease.ErrWrong)
				assign(t, s, machine(1), to)
				wantError(t, commit(t, s, machine(2), from), lease.ErrWrong)
				_, err := site.API.Allocate(t.Context(), &allotv1.AllocateRequest{Owner: "other", Address: from})
				if reason := client.Reason(err); reason == "" {
					t.Fatalf("%s went to another: %v", from, err)
				}
			}
			site.WaitForCaches()
			lagging.Freeze()
			moves(begin(), old, moved)
			wantSilence(t, lagging, machine(1), old)
			ends := site.Holder(moved).GetExpireTime().AsTime()
			want(t, "the end of the old lease", site.Holder(old).GetExpireTime().AsTime(), ends.String())

			moves(&allotv1.RenumberRequest{From: "web", Abort: true}, moved, old)
			site.WantUsage("web", 1, 0)
			site.WantUsage("next", 0, 1)

			// A machine that shuts down neither finishes nor aborts it.
			moves(begin(), old, moved)
			for _, address := range []string{old, moved} {
				site.WaitForCaches()
				wantError(t, s.Release(t.Context(), machine(1), addr(address)), nil)
			}
			want(t, "the replacement", site.Holder(old).GetReplacedBy(), moved)

			site.Do(site.API.Renumber(t.Context(), &allotv1.RenumberRequest{From: "web", Finish: true}))
			wantError(t, commit(t, s, machine(1), old), lease.ErrWrong)
			assign(t, s, machine(1), moved)
			site.WantUsage("web", 0, 0)
			site.WantUsage("next", 1, 0)
		})
	}
}

func TestAnAddressThatIsFinishedBeforeItsMachineHasMovedRests(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web(), next())
	s := site.Server(dhcptest.Times)
	assign(t, s, machine(1), "10.0.0.100")
	site.Do(site.API.Renumber(t.Context(), begin()))
	site.Do(site.API.Renumber(t.Context(), &allotv1.RenumberRequest{From: "web", Finish: true}))
	site.WantUsage("web", 0, 1)
	wantError(t, commit(t, s, machine(1), "10.0.0.100"), lease.ErrWrong)
	assign(t, s, machine(1), "10.0.1.100")
}

func TestAMachineKeepsItsOldAddressUntilItIsOnTheLinkOfTheNewOne(t *testing.T) {
	t.Parallel()
	for name, prepare := range holders {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			far := next()
			far.Network = ""
			site := dhcptest.Start(t, 1, web(), far)
			s := site.Server(dhcptest.Times)
			prepare(site)
			assign(t, s, machine(1), "10.0.0.100")
			site.Do(site.API.Renumber(t.Context(), begin()))
			wantError(t, commit(t, s, machine(1), "10.0.0.100"), nil)
			replugged := machine(1)
			replugged.Link.Names = []string{"next"}
			assign(t, s, replugged, "10.0.1.100")
			site.WantUsage("next", 1, 0)
		})
	}
}

func TestLeasesRenewAcrossChangesOfThePlan(t *testing.T) {
	t.Parallel()
	for _, served := range []string{"lan", "web", "10.0.0.0/24"} {
		t.Run(served, func(t *testing.T) {
			t.Parallel()
			site := dhcptest.Start(t, 1, dhcptest.Dynamic("web", "10.0.0.0/24", "10.0.0.200-10.0.0.209"))
			s, lagging := site.Server(dhcptest.Times, served), site.Server(dhcptest.Times, served)
			onLink := func(n int) *lease.Machine {
				m := machine(n)
				m.Link.Names = []string{served}
				return m
			}
			site.Allocate("10.0.0.202", mac(2))
			site.Reserve("10.0.0.203", mac(3))
			addresses := map[int]string{1: "10.0.0.200", 2: "10.0.0.202", 3: "10.0.0.203"}
			for n, address := range addresses {
				assign(t, s, onLink(n), address)
			}
			renew := func(subnet string) {
				t.Helper()
				for n, address := range addresses {
					got, err := s.Commit(within(t, dhcptest.Timeout), onLink(n), addr(address), true)
					wantError(t, err, nil)
					want(t, "the subnet", fmt.Sprintln(got.Subnet.Name, got.Subnet.Prefix, got.Subnet.Gateway), subnet+"\n")
				}
			}
			rename := func(kind, name, to string) {
				site.Do(site.API.Rename(t.Context(), &allotv1.RenameRequest{Kind: kind, Name: name, NewName: to}))
			}
			lagging.Freeze()
			site.Do(site.API.SplitSubnet(t.Context(), &allotv1.SplitSubnetRequest{Name: "web", PrefixLength: 25}))
			renew("web-2 10.0.0.128/25 10.0.0.129")
			wantSilence(t, lagging, onLink(2), "10.0.0.202") // It would give the old mask.
			rename("subnet", "web", "low")
			rename("subnet", "web-2", "high")
			rename("network", "lan", "site")
			renew("high 10.0.0.128/25 10.0.0.129")
			want(t, "the subnets by their names", []int{
				len(s.Segment(lease.Link{Names: []string{"web-2"}})), len(s.Segment(lease.Link{Names: []string{"site"}})),
			}, "[0 2]")
			site.Do(site.API.TransferAddresses(t.Context(), &allotv1.TransferAddressesRequest{Owner: "vm", ToOwner: "heir"}))
			site.Do(site.API.MergeSubnets(t.Context(), &allotv1.MergeSubnetsRequest{Names: []string{"low", "high"}}))
			renew("low 10.0.0.0/24 10.0.0.1")
			block := &allotv1.Block{Name: "b", Cidrs: []string{"10.1.0.0/16"}}
			site.Do(site.API.CreateBlock(t.Context(), &allotv1.CreateBlockRequest{Block: block}))
			site.Do(site.API.MoveSubnet(t.Context(), &allotv1.MoveSubnetRequest{Name: "low", ToBlock: new("b"), Extend: true}))
			renew("low 10.0.0.0/24 10.0.0.1")
			site.WantUsage("low", 3, 0)
		})
	}
}

func TestAnAddedFamilyIsServedAndLastsAsLongAsTheLease(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"dynamic", "reserved"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			static := web6()
			static.Options = nil
			site := dhcptest.Start(t, 1, web(), static)
			s := site.Server(dhcptest.Times)
			holders[name](site)
			assign(t, s, machine(1), "10.0.0.100")
			site.Do(site.API.AddFamily(t.Context(), &allotv1.AddFamilyRequest{Network: "lan"}))
			lasts := func() {
				t.Helper()
				site.WaitForCaches()
				assign(t, s, machine(1), "10.0.0.100")
				v4, v6 := site.Holder("10.0.0.100"), site.Holder("fd00::100")
				if v6.GetExpireTime().AsTime().Before(v4.GetExpireTime().AsTime()) || v4.GetMac() != v6.GetMac() {
					t.Fatalf("%v does not go along with %v", v6, v4)
				}
			}
			lasts()
			assign(t, s, machine6(1), "fd00::100")
			_, err := s.Offer(t.Context(), machine6(2), netip.Addr{})
			wantError(t, err, lease.ErrUnknown)

			site.WaitForCaches()
			wantError(t, s.Release(t.Context(), machine6(1), addr("fd00::100")), nil)
			wantError(t, s.Release(t.Context(), machine(1), addr("10.0.0.100")), nil)
			site.WaitForCaches()
			wantError(t, commit(t, s, machine(1), "10.0.0.100"), nil)
			lasts()
		})
	}
}

func TestAnAddedFamilyTakesNoLeaseAway(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web(), web6())
	s := site.Server(dhcptest.Times)
	assign(t, s, machine(1), "10.0.0.100")
	assign(t, s, machine6(1), "fd00::100")
	site.Do(site.API.AddFamily(t.Context(), &allotv1.AddFamilyRequest{Network: "lan", Family: allotv1.Family_FAMILY_IPV6}))
	wantError(t, commit(t, s, machine6(1), "fd00::100"), nil)
	assign(t, s, machine6(1), "fd00::100")
}

func TestAnAddressWhoseReservationIsGoneDoesNotPassForAnAddedOne(t *testing.T) {
	t.Parallel()
	static := web6()
	static.Options = nil
	site := dhcptest.Start(t, 1, web(), static)
	s := site.Server(dhcptest.Times)
	site.Reserve("10.0.0.50", mac(1))
	site.Reserve("fd00::50", mac(1))
	assign(t, s, machine(1), "10.0.0.50")
	assign(t, s, machine6(1), "fd00::50")
	site.Do(site.API.DeleteReservation(t.Context(), &allotv1.DeleteReservationRequest{Address: "fd00::50"}))
	wantError(t, commit(t, s, machine6(1), "fd00::50"), lease.ErrWrong)
}
