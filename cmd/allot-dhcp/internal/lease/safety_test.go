package lease_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// wantSilence checks that a request is neither granted nor refused.
func wantSilence(t *testing.T, s *dhcptest.Server, m *lease.Machine, address string) {
	t.Helper()
	_, err := s.Commit(within(t, 300*time.Millisecond), m, addr(address), true)
	if err == nil || errors.Is(err, lease.ErrWrong) || errors.Is(err, lease.ErrUnknown) {
		t.Fatalf("a request for %s was answered: %v", address, err)
	}
}

func TestAnAddressReleasedThroughTheAPIStaysOutOfUse(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	s := site.Server(dhcptest.Times)
	site.Allocate("10.0.0.120", mac(1))
	site.Reserve("10.0.0.121", mac(2))
	for n, address := range map[int]string{1: "10.0.0.120", 2: "10.0.0.121", 3: "10.0.0.100"} {
		assign(t, s, machine(n), address)
		site.Release(address)
		if n == 2 {
			site.Do(site.API.DeleteReservation(t.Context(), &allotv1.DeleteReservationRequest{Address: address}))
		}
		wantError(t, commit(t, s, machine(9), address), lease.ErrWrong)
		_, err := site.API.Allocate(t.Context(), &allotv1.AllocateRequest{Owner: "next", Address: address})
		want(t, "allocating "+address, client.Reason(err), "ADDRESS_COOLING")
	}
}

func TestALaggingCacheNeitherGrantsNorRefuses(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 1, web())
	s := site.Server(dhcptest.Times)
	site.Allocate("10.0.0.21", mac(1))
	site.Allocate("10.0.0.22", mac(2))
	s.Freeze()
	site.Release("10.0.0.21")
	site.Do(site.API.UpdateAllocation(t.Context(), &allotv1.UpdateAllocationRequest{
		Allocation: &allotv1.Allocation{Address: "10.0.0.22", Mac: mac(9).String()},
		UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"mac"}},
	}))
	site.Allocate("10.0.0.23", mac(3))
	wantSilence(t, s, machine(1), "10.0.0.21")
	wantSilence(t, s, machine(2), "10.0.0.22")
	wantSilence(t, s, machine(3), "10.0.0.23")

	s.Thaw()
	wantError(t, commit(t, s, machine(1), "10.0.0.21"), lease.ErrUnknown)
	wantError(t, commit(t, s, machine(2), "10.0.0.22"), lease.ErrWrong)
	wantError(t, commit(t, s, machine(3), "10.0.0.23"), nil)
}

func TestAClientIDOnAnotherMACNeverSharesAReservedAddress(t *testing.T) {
	t.Parallel()
	moved := func() *lease.Machine {
		m := machine(2)
		m.Owner = machine(1).Owner
		return m
	}
	t.Run("reserved first", func(t *testing.T) {
		site := dhcptest.Start(t, 1, web())
		s := site.Server(dhcptest.Times)
		assign(t, s, machine(1), "10.0.0.100")
		site.Reserve("10.0.0.100", mac(1))
		wantError(t, commit(t, s, moved(), "10.0.0.100"), lease.ErrWrong)
		assign(t, s, moved(), "10.0.0.101")
		site.WaitForCaches()
		assign(t, s, machine(1), "10.0.0.100")
	})
	t.Run("moved first", func(t *testing.T) {
		site := dhcptest.Start(t, 1, web())
		s := site.Server(dhcptest.Times)
		assign(t, s, machine(1), "10.0.0.100")
		wantError(t, commit(t, s, moved(), "10.0.0.100"), nil)
		_, err := site.API.CreateReservation(t.Context(), &allotv1.CreateReservationRequest{
			Reservation: &allotv1.Reservation{Address: "10.0.0.100", Mac: mac(1).String()},
		})
		want(t, "reserving it for the old MAC", client.Reason(err), "ADDRESS_TAKEN")
	})
}

func TestTheServersOwnAddressIsNeverLent(t *testing.T) {
	t.Parallel()
	s, m := dhcptest.Start(t, 1, web()).Server(dhcptest.Times), machine(1)
	m.Avoid = []netip.Addr{addr("10.0.0.100"), addr("10.0.0.150")}
	wantError(t, commit(t, s, m, "10.0.0.150"), lease.ErrUnknown)
	got, err := s.Assign(within(t, dhcptest.Timeout), m, addr("10.0.0.150"))
	want(t, "the lease", []any{got.Addr, err}, "[10.0.0.101 <nil>]")
}

func TestSilenceWithoutAQuorum(t *testing.T) {
	t.Parallel()
	site := dhcptest.Start(t, 3, web())
	s := site.Server(dhcptest.Times)
	assign(t, s, machine(1), "10.0.0.100")
	site.Allocate("10.0.0.20", mac(2))
	for _, node := range site.Followers() {
		site.Kill(node)
	}
	wantSilence(t, s, machine(1), "10.0.0.100")
	wantSilence(t, s, machine(2), "10.0.0.20")
	wantSilence(t, s, machine(3), "192.0.2.1")
	for n := 1; n <= 3; n++ {
		if got, err := s.Offer(within(t, 300*time.Millisecond), machine(n), netip.Addr{}); err == nil {
			t.Fatalf("machine %d was offered %s", n, got.Addr)
		}
	}
}

func TestALateReleaseDoesNotFreeANewerLease(t *testing.T) {
	t.Parallel()
	for name, lagging := range map[string]bool{"the cache has the newer lease": false, "the cache lags": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := dhcptest.Start(t, 1, web())
			slow, quick := site.Server(dhcptest.Times), site.Server(dhcptest.Times)
			assign(t, slow, machine(1), "10.0.0.100")
			site.WaitForCaches()
			if lagging {
				slow.Freeze()
			}
			releasing := machine(1)
			assign(t, quick, machine(1), "10.0.0.100")
			site.WaitForCaches()
			wantError(t, slow.Release(t.Context(), releasing, addr("10.0.0.100")), nil)
			wantError(t, commit(t, quick, machine(2), "10.0.0.100"), lease.ErrWrong)
			wantError(t, commit(t, quick, machine(1), "10.0.0.100"), nil)
		})
	}
}

// Machines contend for too few addresses through two servers, while an operator releases
// addresses at random. No lease runs out in the test, so each is used until it is given back.
func TestNoTwoMachinesShareAnAddress(t *testing.T) {
	t.Parallel()
	const machines, rounds, addresses = 12, 40, 8
	site := dhcptest.Start(t, 1, dhcptest.Dynamic("web", "10.0.0.0/24", "10.0.0.100-10.0.0.107"))
	servers := []*dhcptest.Server{site.Server(dhcptest.Times), site.Server(dhcptest.Times)}
	ctx := within(t, 4*dhcptest.Timeout)
	anyAddress := func() netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(100 + rand.N(addresses))}) }

	var mu sync.Mutex
	users, granted := map[netip.Addr]int{}, 0
	var group sync.WaitGroup
	for n := 1; n <= machines; n++ {
		group.Go(func() {
			for range rounds {
				got, err := servers[rand.N(2)].Assign(ctx, machine(n), anyAddress())
				if errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
				if err != nil {
					continue
				}
				mu.Lock()
				if other := users[got.Addr]; other != 0 && other != n {
					t.Errorf("machines %d and %d both have %s", other, n, got.Addr)
				}
				users[got.Addr] = n
				granted++
				givesBack := rand.N(2) == 0
				if givesBack {
					delete(users, got.Addr)
				}
				mu.Unlock()
				if givesBack {
					err = servers[rand.N(2)].Release(ctx, machine(n), got.Addr)
				} else {
					_, err = site.API.Release(ctx, &allotv1.ReleaseRequest{Address: anyAddress().String(), Force: true})
				}
				if err != nil && !errors.Is(err, lease.ErrUnknown) {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if granted < 2*addresses {
		t.Fatalf("only %d leases were granted", granted)
	}
}
