package lease_test

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

var (
	mac  = dhcptest.MAC
	want = dhcptest.Want
	addr = netip.MustParseAddr
)

func web() *allotv1.Subnet  { return dhcptest.Dynamic("web", "10.0.0.0/24", "10.0.0.100-10.0.0.199") }
func web6() *allotv1.Subnet { return dhcptest.Dynamic("web6", "fd00::/64", "fd00::100-fd00::1ff") }

// machine has sent a packet just now.
func machine(n int) *lease.Machine {
	return &lease.Machine{
		Link: lease.Link{Names: []string{"lan"}}, MAC: mac(n).String(), Owner: dhcpowner.ByMAC(mac(n).String()), Received: time.Now(),
	}
}

func machine6(n int) *lease.Machine {
	m := machine(n)
	m.IPv6, m.Owner, m.IAID = true, dhcpowner.ByDUID(mac(n)), "1"
	return m
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func assign(t *testing.T, s *dhcptest.Server, m *lease.Machine, address string) lease.Lease {
	t.Helper()
	got, err := s.Assign(within(t, dhcptest.Timeout), m, netip.Addr{})
	want(t, "the lease", []any{got.Addr, err}, "["+address+" <nil>]")
	return got
}

func commit(t *testing.T, s *dhcptest.Server, m *lease.Machine, address string) error {
	_, err := s.Commit(within(t, dhcptest.Timeout), m, addr(address), true)
	return err
}

func wantError(t *testing.T, got, wanted error) {
	t.Helper()
	if !errors.Is(got, wanted) {
		t.Fatalf("got the error %v, want %v", got, wanted)
	}
}

func TestAnOfferEndsSoonAndALeaseOutlastsItsMachine(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, dhcptest.Dynamic("web", "10.0.0.0/24", "10.0.0.100-10.0.0.101"))
	s := site.Server(lease.Times{Lease: time.Hour, Offer: time.Second})
	granted := assign(t, s, machine(1), "10.0.0.100")
	if ends := site.Holder("10.0.0.100").GetExpireTime().AsTime(); time.Until(ends) < time.Hour-dhcptest.Timeout ||
		granted.Time != time.Hour {
		t.Fatalf("a lease of %s has an allocation that ends at %s", granted.Time, ends)
	}
	for n := 1; n <= 2; n++ {
		_, err := s.Offer(t.Context(), machine(n), netip.Addr{})
		wantError(t, err, nil)
	}
	clustertest.Await(t, "the offer's end", func() bool { return site.Holder("10.0.0.101") == nil })
	site.WantUsage("web", 1, 0)
	assign(t, s, machine(3), "10.0.0.101")
}

func TestALeaseEndsWithAnAllocationThatIsNotOurs(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	s := site.Server(dhcptest.Times)
	site.Do(site.API.Allocate(t.Context(), &allotv1.AllocateRequest{
		Owner: "vm", Address: "10.0.0.20", Mac: mac(1).String(), Ttl: durationpb.New(10 * time.Minute),
	}))
	before := site.Holder("10.0.0.20").GetExpireTime().AsTime()
	if got := assign(t, s, machine(1), "10.0.0.20"); got.Time > 10*time.Minute || got.Time < 8*time.Minute {
		t.Fatalf("the lease lasts %s", got.Time)
	}
	want(t, "the allocation's end", site.Holder("10.0.0.20").GetExpireTime().AsTime(), before.String())
}

func TestAReservationTakesThePlaceOfADynamicLease(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	s := site.Server(dhcptest.Times)
	assign(t, s, machine(1), "10.0.0.100")
	site.Reserve("10.0.0.50", mac(1))
	wantError(t, commit(t, s, machine(1), "10.0.0.100"), lease.ErrWrong)
	assign(t, s, machine(1), "10.0.0.50")
	wantError(t, commit(t, s, machine(2), "10.0.0.100"), lease.ErrWrong) // The NAK may have been lost.

	site.Do(site.API.DeleteReservation(t.Context(), &allotv1.DeleteReservationRequest{Address: "10.0.0.50"}))
	wantError(t, commit(t, s, machine(1), "10.0.0.50"), nil)
}

func TestLeasesKeepOutOfAReservedRange(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	site.Do(site.API.CreateReservation(t.Context(), &allotv1.CreateReservationRequest{
		Reservation: &allotv1.Reservation{Address: "10.0.0.90-10.0.0.100", Owner: "lb"},
	}))
	s := site.Server(dhcptest.Times)
	assign(t, s, machine(1), "10.0.0.101")
	wantError(t, commit(t, s, machine(2), "10.0.0.100"), lease.ErrWrong)
}

func TestBothFamiliesOnOneNetwork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		allocate, reserve []string
		strategy, v4, v6  string
	}{
		"dynamic":        {v4: "10.0.0.100", v6: "fd00::100"},
		"derived":        {strategy: "eui64", v4: "10.0.0.100", v6: "fd00::ff:fe00:1"},
		"IPv4 allocated": {allocate: []string{"10.0.0.20"}, v4: "10.0.0.20", v6: "fd00::100"},
		"IPv4 reserved":  {reserve: []string{"10.0.0.50"}, v4: "10.0.0.50", v6: "fd00::100"},
		"IPv6 reserved":  {reserve: []string{"fd00::50"}, v4: "10.0.0.100", v6: "fd00::50"},
		"both reserved":  {reserve: []string{"10.0.0.50", "fd00::50"}, v4: "10.0.0.50", v6: "fd00::50"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			subnet6 := web6()
			if subnet6.Strategy = c.strategy; c.strategy != "" {
				subnet6.Ranges = nil
			}
			site := dhcptest.Start(t, 1, web(), subnet6)
			s := site.Server(dhcptest.Times)
			for _, address := range c.allocate {
				site.Allocate(address, mac(1))
			}
			for _, address := range c.reserve {
				site.Reserve(address, mac(1))
			}
			assign(t, s, machine(1), c.v4)
			assign(t, s, machine6(1), c.v6)
			wantError(t, commit(t, s, machine(1), c.v4), nil)
			wantError(t, s.Release(t.Context(), machine6(1), addr(c.v6)), nil)
			site.WaitForCaches()
			_, err := s.Commit(t.Context(), machine6(1), addr(c.v6), true)
			if c.strategy != "" { // An address that is derived is not lent to whoever names it.
				wantError(t, err, lease.ErrUnknown)
				assign(t, s, machine6(1), c.v6)
			} else {
				wantError(t, err, nil)
			}
			wantError(t, commit(t, s, machine(1), c.v4), nil)
		})
	}
}

func TestSubnetChangesReachTheDesk(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1)
	s := site.Server(dhcptest.Times)
	wantError(t, commit(t, s, machine(1), "10.0.0.100"), lease.ErrNoLink)
	site.Do(site.API.CreateSubnet(t.Context(), &allotv1.CreateSubnetRequest{Subnet: web()}))
	assign(t, s, machine(1), "10.0.0.100")
	site.Do(site.API.UpdateSubnet(t.Context(), &allotv1.UpdateSubnetRequest{
		Subnet: &allotv1.Subnet{Name: "web"}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"options.dhcp_dynamic"}},
	}))
	wantError(t, commit(t, s, machine(1), "10.0.0.100"), lease.ErrWrong)
	site.Release("10.0.0.100")
	site.Do(site.API.DeleteSubnet(t.Context(), &allotv1.DeleteSubnetRequest{Name: "web"}))
	wantError(t, commit(t, s, machine(1), "10.0.0.100"), lease.ErrNoLink)
}
