//go:build integration

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// A formerServer is one that a site moves away from.
type formerServer struct {
	name   string
	client *program
	// start returns the files to import, with that of the leases last.
	start func(m *machine) (*process, []string)
}

// Each gives a lease of two minutes, which is dnsmasq's shortest, and tells the client to renew it once the import will be over.
// A DHCPv6 client names its server until it rebinds.
var formerServers = []formerServer{
	{"ISC", dhclient4, func(m *machine) (*process, []string) {
		return m.dhcpd("-4", `subnet 10.77.0.0 netmask 255.255.255.0 { range 10.77.0.150 10.77.0.199; option routers 10.77.0.254; }`)
	}},
	{"ISC with IPv6", dhclient6, func(m *machine) (*process, []string) {
		return m.dhcpd("-6", `subnet6 fd77::/64 { range6 fd77::100 fd77::1ff; option dhcp-rebinding-time 8; }`)
	}},
	{"Kea", dhclient4, func(m *machine) (*process, []string) {
		leases := m.path("kea-leases4.csv")
		conf := m.write("kea-dhcp4.conf", fmt.Sprintf(`{"Dhcp4": { // Kea's JSON has comments.
			"interfaces-config": {"interfaces": ["eth0"]}, "valid-lifetime": 120, "renew-timer": 8,
			"lease-database": {"type": "memfile", "name": %q, "lfc-interval": 0},
			"subnet4": [{"id": 1, "subnet": "10.77.0.0/24", "pools": [{"pool": "10.77.0.150 - 10.77.0.199"}],
				"option-data": [{"name": "routers", "data": "10.77.0.254"}]}]}}`, leases))
		p := m.start("env", "KEA_PIDFILE_DIR="+m.dir, "KEA_LOCKFILE_DIR="+m.dir, "KEA_DHCP_DATA_DIR="+m.dir, "kea-dhcp4", "-c", conf)
		m.awaitOutput(p, "DHCP4_STARTED")
		return p, []string{conf, leases}
	}},
	{"dnsmasq", dhclient4, func(m *machine) (*process, []string) {
		conf := m.write("dnsmasq.conf", "port=0\nno-ping\ndhcp-range=10.77.0.150,10.77.0.199,2m\ndhcp-option=3,10.77.0.254\n"+
			"dhcp-option=option:T1,8\n")
		subnets := m.write("subnets.csv", "CIDR,Gateway,Ranges,DHCP dynamic\n10.77.0.0/24,10.77.0.254,10.77.0.150-10.77.0.199,yes\n")
		return m.dnsmasq(conf), []string{subnets, m.path("dnsmasq.leases")}
	}},
}

func (m *machine) dhcpd(family, subnet string) (*process, []string) {
	conf := m.write("dhcpd.conf", `ping-check false; default-lease-time 120; max-lease-time 120;
		option dhcp-renewal-time 8;
		`+subnet)
	leases := m.write("dhcpd.leases", "")
	p := m.start("dhcpd", family, "-d", "--no-pid", "-cf", conf, "-lf", leases, "eth0")
	m.awaitOutput(p, "Server starting service")
	return p, []string{conf, leases}
}

// The sites are subtests that wait for their clients' timers together, without taking a parallel test's turn each.
func TestIntegrationClientsKeepTheirImportedLeases(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for _, former := range formerServers {
		all.Go(func() { t.Run(former.name, former.moveToAllot) })
	}
	all.Wait()
}

func (former formerServer) moveToAllot(t *testing.T) {
	s := newSite(t)
	c, lan := s.cluster(1), s.segment()
	server := c.server(lan, "10.77.0.2/24", "fd77::2/64")
	old, files := former.start(server.machine)
	g := s.guest(former.client, lan, mac(1))
	address := g.bind()
	s.await(func(context.Context) error {
		leases, err := os.ReadFile(files[len(files)-1])
		if err == nil && !strings.Contains(string(leases), address) {
			return errors.New("the lease is not written yet")
		}
		return err
	})
	old.Kill()
	g.skipRenewals(address)

	s.succeed(append([]string{s.binary("allot"), "import", "--server", c.endpoints[0]}, files...)...)
	imported := c.lookup(address)
	server.awaitReady(server.backEnd("native", "--interface", "eth0="+imported.GetCidr()))
	if got := g.renew(address); former.client == dhclient4 && got["new_routers"] != "10.77.0.254" {
		t.Errorf("the router is now %q", got["new_routers"])
	}
	// A free address would be granted too, but as a new allocation.
	renewed := c.lookup(address)
	if renewed.GetOwner() != imported.GetOwner() || !renewed.GetCreateTime().AsTime().Equal(imported.GetCreateTime().AsTime()) ||
		!renewed.GetExpireTime().AsTime().After(imported.GetExpireTime().AsTime()) {
		t.Errorf("the imported lease %v was not extended: it is now %v", imported, renewed)
	}
}
