//go:build integration

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// awaitName waits until the server's dnsmasq resolves name to addresses, or denies
// that it exists if there are none.
func (s *server) awaitName(name string, addresses ...string) {
	s.Helper()
	resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.address+":53")
	}}
	s.await(func(ctx context.Context) error {
		got, err := resolver.LookupHost(ctx, name+".")
		if failure, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failure.IsNotFound) {
			return err
		}
		if slices.Sort(got); !slices.Equal(got, addresses) {
			return fmt.Errorf("%s is %v; want %v", name, got, addresses)
		}
		return nil
	})
}

func TestIntegrationDnsmasqServesAndForgetsAnAllocation(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.cluster(1, subnet4(77, "lan", time.Hour), subnet6(time.Hour))
	lan := s.segment()
	server := c.server(lan, "10.77.0.2/24", "fd77::2/64")

	// This one is listed, and the rest are watched. On a host's line its name would be an instruction.
	c.allocate(mac(1), "ignore", "10.77.0.20")
	backEnd := server.backEnd("dnsmasq", "--dir", server.path("files"), "--pid-file",
		server.path("dnsmasq.pid"), "--reload-interval", "100ms")
	conf := server.path("files/allot.conf")
	s.await(func(context.Context) error {
		_, err := os.Stat(conf)
		return err
	})
	dnsmasq := server.dnsmasq(conf, "--local=/#/", "--dhcp-authoritative", "--domain=site.example")
	server.awaitReady(backEnd)
	s.guest(dhclient4, lan, mac(1)).bind(optionsOf(dhclient4, 77, time.Hour), event{"new_ip_address": "10.77.0.20"})

	c.allocate(mac(2), "vm", "10.77.0.21", "fd77::21")
	c.allocate(mac(3), "six.example.com", "fd77::22")
	c.allocate(mac(4), "told.site.example", "10.77.0.24")
	server.awaitName("six.example.com", "fd77::22")
	server.awaitName("told.site.example", "10.77.0.24")
	s.guest(udhcpc, lan, mac(4)).bind(event{"hostname": "told"})
	s.guest(dhclient6, lan, mac(3)).bind(optionsOf(dhclient6, 77, time.Hour), event{"new_ip6_address": "fd77::22"})
	vm := s.guest(udhcpc, lan, mac(2))
	vm.bind(optionsOf(udhcpc, 77, time.Hour), event{"ip": "10.77.0.21"})
	server.awaitName("vm.allot.internal", "10.77.0.21", "fd77::21")
	server.awaitName("vm", "10.77.0.21", "fd77::21")

	// The names must go although dnsmasq's leases have an hour to run.
	for _, n := range []int{2, 3} {
		_, err := c.api.Release(t.Context(), &allotv1.ReleaseRequest{Owner: "vm-" + mac(n)})
		s.check(err)
	}
	for _, name := range []string{"vm.allot.internal", "vm", "six.example.com"} {
		server.awaitName(name)
	}
	server.awaitName("ignore", "10.77.0.20")
	s.check(vm.process.Signal(syscall.SIGUSR1))
	if got := vm.next("nak", "renew"); got["reason"] != "nak" {
		t.Errorf("a released address was renewed: %v", got)
	}
	s.awaitOutput(dnsmasq, mac(2)+" no address available")

	if output := dnsmasq.output(); strings.Contains(output, " at line ") {
		t.Error("dnsmasq refused a line")
	}
	s.check(backEnd.Signal(syscall.SIGTERM))
	s.await(backEnd.Wait)
}

func TestIntegrationDnsmasqLeasesKeepTheirAddressesFromOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.cluster(1, subnet4(77, "lan", time.Hour))
	lan := s.segment()
	server := c.server(lan, "10.77.0.2/24")
	const allocated, reserved = "10.77.0.20", "10.77.0.21"
	c.allocate(mac(1), "old", allocated)
	_, err := c.api.CreateReservation(t.Context(), &allotv1.CreateReservationRequest{
		Reservation: &allotv1.Reservation{Address: reserved, Mac: mac(2)},
	})
	s.check(err)
	backEnd := server.backEnd("dnsmasq", "--dir", server.path("files"), "--pid-file", server.path("dnsmasq.pid"))
	s.await(func(context.Context) error {
		_, err := os.Stat(server.path("files/allot.conf"))
		return err
	})
	server.dnsmasq(server.path("files/allot.conf"), "--local=/#/", "--dhcp-authoritative")
	server.awaitReady(backEnd)
	s.guest(udhcpc, lan, mac(1)).bind(event{"ip": allocated, "lease": "3600"})
	pinned := s.guest(udhcpc, lan, mac(2))
	pinned.bind(event{"ip": reserved, "lease": "3600"})

	_, err = c.api.DeleteReservation(t.Context(), &allotv1.DeleteReservationRequest{Address: reserved})
	s.check(err)
	_, err = c.api.Release(t.Context(), &allotv1.ReleaseRequest{Owner: "vm-" + mac(1)})
	s.check(err)
	for _, address := range []string{allocated, reserved} {
		_, err := c.api.Allocate(t.Context(), &allotv1.AllocateRequest{Owner: "next", Interface: address, Address: address})
		if client.Reason(err) != "ADDRESS_COOLING" {
			t.Errorf("asking for %s while a machine has a lease on it: %v", address, err)
		}
	}
	server.awaitName("old")
	s.check(pinned.process.Signal(syscall.SIGUSR1))
	if got := pinned.next("nak", "renew"); got["reason"] != "nak" {
		t.Errorf("a deleted reservation was renewed: %v", got)
	}
}

// Even if the cluster is wrongly told that the old machine has let go, dnsmasq honours its own lease.
func TestIntegrationDnsmasqKeepsALeasedAddressFromANewMAC(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.cluster(1, subnet4(77, "lan", time.Hour), subnet6(time.Hour))
	lan := s.segment()
	server := c.server(lan, "10.77.0.2/24", "fd77::2/64")
	c.allocate(mac(1), "old", "10.77.0.20")
	c.allocate(mac(3), "old", "fd77::20")
	args := []string{"dnsmasq", "--dir", server.path("files"), "--pid-file", server.path("dnsmasq.pid"), "--reload-interval", "100ms"}
	backEnd := server.backEnd(args...)
	s.await(func(context.Context) error {
		_, err := os.Stat(server.path("files/allot.conf"))
		return err
	})
	dnsmasq := server.dnsmasq(server.path("files/allot.conf"), "--local=/#/", "--dhcp-authoritative")
	server.awaitReady(backEnd)
	old := s.guest(udhcpc, lan, mac(1))
	old.bind(event{"ip": "10.77.0.20"})
	s.guest(dhclient6, lan, mac(3)).bind(event{"new_ip6_address": "fd77::20"})

	for address, n := range map[string]int{"10.77.0.20": 2, "fd77::20": 4} {
		_, err := c.api.UpdateAllocation(t.Context(), &allotv1.UpdateAllocationRequest{
			Allocation: &allotv1.Allocation{Address: address, Mac: mac(n), Hostname: "new"}, Unused: true,
		})
		s.check(err)
	}
	server.awaitName("new", "10.77.0.20", "fd77::20")
	next := s.guest(udhcpc, lan, mac(2))
	s.guest(dhclient6, lan, mac(4))
	s.awaitOutput(dnsmasq, "not using configured address 10.77.0.20 because it is leased to "+mac(1))
	s.awaitOutput(dnsmasq, "no addresses available")
	s.check(old.process.Signal(syscall.SIGUSR2)) // It releases.
	next.bind(event{"ip": "10.77.0.20"})

	s.check(backEnd.Signal(syscall.SIGTERM))
	s.await(backEnd.Wait)
	s.awaitOutput(server.backEnd(append(args, "--tenant", "mistyped")...), "The files are unchanged")
	hosts, err := os.ReadFile(server.path("files/hosts"))
	if s.check(err); !strings.Contains(string(hosts), mac(2)) {
		t.Errorf("a mistyped tenant left %q", hosts)
	}
}

func TestIntegrationDnsmasqMovesAMachineAndMovesItBack(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.cluster(1, subnet4(77, "lan", time.Hour), subnet4(78, "lan", time.Hour))
	lan := s.segment()
	server := c.server(lan, "10.77.0.1/24", "10.78.0.1/24")
	c.allocate(mac(1), "", "10.77.0.20")
	backEnd := server.backEnd("dnsmasq", "--dir", server.path("files"), "--pid-file", server.path("dnsmasq.pid"),
		"--reload-interval", "100ms")
	s.await(func(context.Context) error {
		_, err := os.Stat(server.path("files/allot.conf"))
		return err
	})
	server.dnsmasq(server.path("files/allot.conf"), "--dhcp-authoritative")
	server.awaitReady(backEnd)
	vm := s.guest(udhcpc, lan, mac(1))
	vm.settle("10.77.0.20 255.255.255.0 10.77.0.1")
	c.traffic().repeat(time.Second, func(context.Context, int) error { return vm.process.Signal(syscall.SIGUSR1) })

	_, err := c.api.Renumber(t.Context(), &allotv1.RenumberRequest{From: "v4-77", To: "v4-78", KeepOffset: true})
	s.check(err)
	vm.settle("10.78.0.20 255.255.255.0 10.78.0.1")
	_, err = c.api.Renumber(t.Context(), &allotv1.RenumberRequest{From: "v4-77", Abort: true})
	s.check(err)
	vm.settle("10.77.0.20 255.255.255.0 10.77.0.1")
}
