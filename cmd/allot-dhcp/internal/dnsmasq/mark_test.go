package dnsmasq

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/backend"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// serve runs a back end against a real cluster. What it returns waits until the hosts file has just these addresses.
func serve(t *testing.T, site *dhcptest.Site) func(addresses ...string) {
	config, reloaded, done := testConfig(t.TempDir()), make(chan struct{}, 1), make(chan error, 1)
	config.Interval = 0
	env := backend.Env{Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(), Ready: func() {}}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		done <- newSyncer(config, env, site.API, func() error { notify(reloaded); return nil }).run(ctx)
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return func(addresses ...string) {
		t.Helper()
		for timeout := time.After(dhcptest.Timeout); ; {
			text, _ := os.ReadFile(filepath.Join(config.Dir, hostsFile)) // It may not be there yet.
			found := strings.Count(string(text), "\n") == len(addresses)+1
			for _, address := range addresses {
				found = found && strings.Contains(string(text), ","+address+",")
			}
			if found {
				return
			}
			select {
			case <-reloaded:
			case <-timeout:
				t.Fatalf("the hosts are\n%swant %v", text, addresses)
			}
		}
	}
}

func TestAServedAddressGoesToNoOtherMachine(t *testing.T) {
	site, ctx := dhcptest.Start(t, 1, &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/24", Network: "lan"}), t.Context()
	const released, expired, unpinned, taken = "10.0.0.2", "10.0.0.3", "10.0.0.4", "10.0.0.5"
	site.Allocate(released, dhcptest.MAC(1))
	site.Reserve(unpinned, dhcptest.MAC(3))
	awaitHosts := serve(t, site)
	awaitHosts(released, unpinned)
	site.Allocate(expired, dhcptest.MAC(2))
	site.Reserve(taken, dhcptest.MAC(4))
	awaitHosts(released, expired, unpinned, taken)

	// A mark keeps no client from its own reservation.
	site.Do(site.API.Allocate(ctx, &allotv1.AllocateRequest{Owner: "db", Subnet: "web", Mac: dhcptest.MAC(4).String()}))
	dhcptest.Want(t, "the holder of the reserved address", site.Holder(taken).GetOwner(), "db")

	site.Release(released)
	site.Do(site.API.UpdateAllocation(ctx, &allotv1.UpdateAllocationRequest{
		Allocation: &allotv1.Allocation{Address: expired, Ttl: durationpb.New(time.Second)},
	}))
	site.Do(site.API.DeleteReservation(ctx, &allotv1.DeleteReservationRequest{Address: unpinned}))
	awaitHosts(taken)
	site.WantUsage("web", 1, 3)
	for _, address := range []string{released, expired, unpinned} {
		_, err := site.API.Allocate(ctx, &allotv1.AllocateRequest{Owner: "next", Address: address, Mac: dhcptest.MAC(9).String()})
		dhcptest.Want(t, "asking for "+address, client.Reason(err), "ADDRESS_COOLING")
	}
	site.Allocate(released, dhcptest.MAC(1))
	awaitHosts(released, taken)
}

func TestAllOfAMachinesReservationsAreServed(t *testing.T) {
	site := dhcptest.Start(t, 1,
		&allotv1.Subnet{Name: "v4", Cidr: "10.0.0.0/24", Network: "lan"},
		&allotv1.Subnet{Name: "v6", Cidr: "fd00::/64", Network: "lan", HostSelector: map[string]string{"rack": "1"}})
	site.Reserve("10.0.0.2", dhcptest.MAC(1))
	site.Reserve("fd00::2", dhcptest.MAC(1))
	site.Do(site.API.UpdateSubnet(t.Context(), &allotv1.UpdateSubnetRequest{Subnet: &allotv1.Subnet{Name: "v4", Draining: true}}))
	serve(t, site)("10.0.0.2", "[fd00::2]")
	if holder := site.Holder("10.0.0.2"); holder != nil {
		t.Errorf("a mark left %v", holder)
	}
	site.WantUsage("v4", 0, 1)
}

// Only its holder may allocate with a MAC, so such a reservation cannot be marked.
func TestAReservationWhoseMACIsHeldWaitsForItsHolder(t *testing.T) {
	site := dhcptest.Start(t, 1,
		&allotv1.Subnet{Name: "v4", Cidr: "10.0.0.0/24", Network: "lan"}, &allotv1.Subnet{Name: "v6", Cidr: "fd00::/64", Network: "lan"})
	mac := dhcptest.MAC(1)
	site.Reserve("fd00::2", mac)
	site.Allocate("10.0.0.2", mac)
	awaitHosts := serve(t, site)
	awaitHosts("10.0.0.2")
	site.Do(site.API.Allocate(t.Context(), &allotv1.AllocateRequest{
		Owner: "vm", Interface: mac.String(), Addresses: []string{"fd00::2"}, Add: true, Mac: mac.String(),
	}))
	awaitHosts("10.0.0.2", "[fd00::2]")
}
