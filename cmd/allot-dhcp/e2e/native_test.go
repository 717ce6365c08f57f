//go:build integration

package e2e

import (
	"syscall"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// wantLease checks that the cluster holds address for the guest, as a lease in subnet.
func (c *cluster) wantLease(g *guest, address, subnet string) {
	g.Helper()
	if got := c.lookup(address); got.GetSubnet() != subnet || got.GetMac() != g.mac || got.GetExpireTime() == nil {
		g.Errorf("%s of %s has %s, which the cluster has as %v", g.program.name, g.mac, address, got)
	}
}

func (g *guest) subnet() string {
	if g.program == dhclient6 {
		return "v6"
	}
	return "v4-77"
}

// It comes first because it takes longest, nearly all of it in waiting for the clients' timers.
func TestIntegrationLeasesOutliveEitherServerAndTheLeader(t *testing.T) {
	t.Parallel()
	const lease = 32 * time.Second // A client whose server is gone has the last eighth to find another.
	s := newSite(t)
	c := s.cluster(3, subnet4(77, "lan", lease), subnet6(lease))
	c.allocate(mac(1), "", "10.77.0.20")
	lan := s.segment()
	servers := []*server{c.server(lan, "10.77.0.2/24", "fd77::2/64"), c.server(lan, "10.77.0.3/24", "fd77::3/64")}

	// The second server starts later, so every lease is from the one about to be killed.
	serving := servers[0].native()
	guests := []*guest{
		s.guest(dhclient4, lan, mac(1)), s.guest(dhclient4, lan, mac(2)), s.guest(dhclient6, lan, mac(3)), s.guest(udhcpc, lan, mac(4)),
	}
	addresses := map[*guest]string{}
	for _, g := range guests {
		addresses[g] = g.bind()
	}

	for _, survivor := range []*server{servers[1], servers[0]} {
		standby := survivor.native()
		leader := c.leader()
		serving.Kill()
		leader.Kill()
		serving = standby
		c.leader()
		for _, g := range guests {
			g.skipRenewals(addresses[g])
			if g.program == udhcpc { // It takes any lease for two minutes at least, so it must be told to renew.
				s.check(g.process.Signal(syscall.SIGUSR1))
			}
		}
		for _, g := range guests {
			g.renew(addresses[g])
		}
		s.check(leader.Start())
		s.await(c.AwaitHealthy)
	}

	if got := c.lookup("10.77.0.20"); addresses[guests[0]] != "10.77.0.20" || got.GetExpireTime() != nil {
		t.Errorf("the machine with an allocation got %s, and the allocation is now %v", addresses[guests[0]], got)
	}
	for _, g := range guests[1:] {
		c.wantLease(g, addresses[g], g.subnet())
	}
}

func TestIntegrationClientsGetAddressesAndOptions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.cluster(1, subnet4(77, "lan", time.Hour), subnet6(time.Hour))
	lan := s.segment()
	c.server(lan, "10.77.0.2/24", "fd77::2/64").native()

	for i, known := range []struct {
		program *program
		address string
		more    event
	}{
		{program: dhclient4, address: "10.77.0.20", more: event{"new_host_name": "vm"}},
		{program: udhcpc, address: "10.77.0.21", more: event{"hostname": "vm"}},
		{program: dhclient6, address: "fd77::20"},
	} {
		p := known.program
		c.allocate(mac(1+i), "vm", known.address)
		allocated, stranger := s.guest(p, lan, mac(1+i)), s.guest(p, lan, mac(11+i))
		allocated.bind(optionsOf(p, 77, time.Hour), known.more, event{p.address: known.address})
		c.wantLease(stranger, stranger.bind(optionsOf(p, 77, time.Hour)), stranger.subnet())
	}
}

func TestIntegrationClientsBehindARelay(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.cluster(1, subnet4(77, "lan", time.Hour), subnet4(79, "", time.Hour))
	near, far := s.segment(), s.segment()
	server := c.server(near, "10.77.0.2/24")
	s.ip("-n %s route add 10.79.0.0/24 via 10.77.0.1", server.namespace)
	server.native()

	router := s.machine("router")
	router.plug("near", near, "", "10.77.0.1/24")
	router.plug("far", far, "", "10.79.0.1/24")
	router.sysctl("ipv4/ip_forward", 1)
	// With -a it adds option 82, and with -D it drops a reply that does not echo it.
	relay := router.start("dhcrelay", "-4", "-d", "--no-pid", "-a", "-D", "-id", "far", "-iu", "near", "10.77.0.2")
	s.awaitOutput(relay, "Socket/fallback")

	c.allocate(mac(1), "", "10.79.0.20")
	s.guest(dhclient4, far, mac(1)).bind(optionsOf(dhclient4, 79, time.Hour), event{"new_ip_address": "10.79.0.20"})
	stranger := s.guest(udhcpc, far, mac(2))
	address := stranger.bind(optionsOf(udhcpc, 79, time.Hour))
	c.wantLease(stranger, address, "v4-79")

	// A renewal is routed straight to the server, and needs no relay.
	relay.Kill()
	s.check(stranger.process.Signal(syscall.SIGUSR1))
	stranger.renew(address)
}

func TestIntegrationANewMACIsBoundOnceTheOldOneReleases(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.cluster(1, subnet4(77, "lan", time.Hour))
	c.allocate(mac(1), "", "10.77.0.20")
	lan := s.segment()
	serving := c.server(lan, "10.77.0.2/24", "fd77::2/64").native()
	old := s.guest(udhcpc, lan, mac(1))
	old.bind(event{"ip": "10.77.0.20"})
	_, err := c.api.UpdateAllocation(t.Context(), &allotv1.UpdateAllocationRequest{
		Allocation: &allotv1.Allocation{Address: "10.77.0.20", Mac: mac(2)},
	})
	s.check(err)
	next := s.guest(udhcpc, lan, mac(2))
	s.awaitOutput(serving, "previous MAC has not ended")
	s.check(old.process.Signal(syscall.SIGUSR2)) // It releases.
	next.bind(event{"ip": "10.77.0.20"})
}
