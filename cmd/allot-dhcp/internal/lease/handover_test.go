package lease_test

import (
	"net/netip"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func changeMAC(t *testing.T, site *dhcptest.Site, address string, n int) {
	t.Helper()
	site.Do(site.API.UpdateAllocation(t.Context(), &allotv1.UpdateAllocationRequest{
		Allocation: &allotv1.Allocation{Address: address, Mac: mac(n).String()},
	}))
}

func wantWait(t *testing.T, s *dhcptest.Server, m *lease.Machine, address string) {
	t.Helper()
	_, err := s.Offer(t.Context(), m, netip.Addr{})
	wantError(t, err, lease.ErrFull)
	wantError(t, commit(t, s, m, address), lease.ErrWrong)
}

func TestANewMACWaitsUntilTheOldLeaseIsReleased(t *testing.T) {
	t.Parallel()
	for address, machine := range map[string]func(int) *lease.Machine{"10.0.0.20": machine, "fd00::20": machine6} {
		t.Run(address, func(t *testing.T) {
			t.Parallel()
			site := dhcptest.Start(t, 1, web(), web6())
			first, second := site.Server(dhcptest.Times), site.Server(dhcptest.Times)
			site.Allocate(address, mac(1))
			assign(t, first, machine(1), address)
			changeMAC(t, site, address, 2)
			wantWait(t, second, machine(2), address)
			wantError(t, commit(t, first, machine(1), address), lease.ErrWrong)
			for _, other := range []int{2, 3} {
				wantError(t, second.Release(t.Context(), machine(other), addr(address)), lease.ErrUnknown)
			}
			wantWait(t, second, machine(2), address)

			wantError(t, first.Release(t.Context(), machine(1), addr(address)), nil)
			site.WaitForCaches()
			assign(t, second, machine(2), address)

			// A release ahead of the change counts as well.
			site.WaitForCaches()
			wantError(t, second.Release(t.Context(), machine(2), addr(address)), nil)
			changeMAC(t, site, address, 3)
			assign(t, first, machine(3), address)
		})
	}
}

func TestANewMACGetsTheAddressWhenTheOldLeaseEnds(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	s := site.Server(dhcptest.Times)
	site.Do(site.API.Allocate(t.Context(), &allotv1.AllocateRequest{
		Owner: "vm", Address: "10.0.0.20", Mac: mac(1).String(), InUseFor: durationpb.New(2 * time.Second),
	}))
	changeMAC(t, site, "10.0.0.20", 2)
	clustertest.Await(t, "the handover's end", func() bool { return site.Holder("10.0.0.20").GetHandover() == nil })
	site.WaitForCaches()
	assign(t, s, machine(2), "10.0.0.20")
}

func TestALaggingCacheDoesNotMissAHandover(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	lagging, current := site.Server(dhcptest.Times), site.Server(dhcptest.Times)
	site.Allocate("10.0.0.20", mac(2))
	lagging.Freeze()
	changeMAC(t, site, "10.0.0.20", 1)
	assign(t, current, machine(1), "10.0.0.20")
	changeMAC(t, site, "10.0.0.20", 2)
	wantSilence(t, lagging, machine(2), "10.0.0.20")
}

func TestALateReleaseDoesNotEndAHandover(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	s := site.Server(dhcptest.Times)
	site.Allocate("10.0.0.20", mac(1))
	releasing := machine(1)
	assign(t, s, machine(1), "10.0.0.20")
	changeMAC(t, site, "10.0.0.20", 2)
	wantError(t, s.Release(t.Context(), releasing, addr("10.0.0.20")), nil)
	wantWait(t, s, machine(2), "10.0.0.20")
}

func TestOurOwnLeasesAreHandedOverToo(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	s := site.Server(dhcptest.Times)
	assign(t, s, machine(1), "10.0.0.100")
	changeMAC(t, site, "10.0.0.100", 2)
	site.Reserve("10.0.0.100", mac(2))
	wantWait(t, s, machine(2), "10.0.0.100")

	site.Reserve("10.0.0.50", mac(3))
	assign(t, s, machine(3), "10.0.0.50")
	site.Do(site.API.DeleteReservation(t.Context(), &allotv1.DeleteReservationRequest{Address: "10.0.0.50"}))
	changeMAC(t, site, "10.0.0.50", 4)
	wantWait(t, s, machine(4), "10.0.0.50")
}
