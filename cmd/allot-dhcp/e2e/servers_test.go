//go:build integration

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// cluster is a site's "allot serve" processes.
type cluster struct {
	*rig.Cluster
	site      *site
	api       *client.Client
	endpoints []string
}

func (s *site) binary(name string) string {
	dir, err := suite.Binaries()
	s.check(err)
	return filepath.Join(dir, name)
}

// cluster starts one that has the subnets, and a network "lan" for them to be on.
func (s *site) cluster(nodes int, subnets ...*allotv1.Subnet) *cluster {
	c := &cluster{site: s, Cluster: rig.New(rig.Config{
		Binary: s.binary("allot"), Dir: s.dir, Args: []string{"--insecure"},
		Host: func(int) string { return s.managementAddress(1) },
	})}
	s.onClose(func() {
		if err := c.Close(); err != nil {
			s.Error(err)
		}
	})
	for i := range nodes {
		node, err := c.Add()
		s.check(err)
		s.check(node.Start())
		s.await(node.AwaitListening)
		if i == 0 {
			_, err := node.Admin.Init(s.Context(), &allotv1.InitRequest{})
			s.check(err)
		}
		c.endpoints = append(c.endpoints, node.API)
	}
	s.await(c.AwaitHealthy)

	var err error
	c.api, err = client.New(client.Config{Endpoints: c.endpoints})
	s.check(err)
	s.onClose(func() { c.api.Close() })
	_, err = c.api.CreateNetwork(s.Context(), &allotv1.CreateNetworkRequest{Network: &allotv1.Network{Name: "lan"}})
	s.check(err)
	for _, subnet := range subnets {
		_, err := c.api.CreateSubnet(s.Context(), &allotv1.CreateSubnetRequest{Subnet: subnet})
		s.check(err)
	}
	return c
}

func (c *cluster) leader() (leader *rig.Node) {
	c.site.await(func(ctx context.Context) (err error) {
		leader, err = c.AwaitLeader(ctx)
		return err
	})
	return leader
}

// allocate gives exactly these addresses to a machine, as a cloud would.
func (c *cluster) allocate(mac, hostname string, addresses ...string) {
	_, err := c.api.Allocate(c.site.Context(), &allotv1.AllocateRequest{
		Owner: "vm-" + mac, Addresses: addresses, Mac: mac, Hostname: hostname,
	})
	c.site.check(err)
}

// lookup returns who holds address, as a quorum has it.
func (c *cluster) lookup(address string) *allotv1.Allocation {
	c.site.Helper()
	reply, err := c.api.Lookup(c.site.Context(), &allotv1.LookupRequest{
		Address: address, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE,
	})
	c.site.check(err)
	return reply.GetAllocation()
}

// server is a machine that can run allot-dhcp.
type server struct {
	*machine
	cluster *cluster
	address string // on the management segment
}

// server makes one whose eth0 is on a segment.
func (c *cluster) server(on segment, addresses ...string) *server {
	m := c.site.machine("server")
	m.plug("eth0", on, "", addresses...)
	return &server{machine: m, cluster: c, address: m.manage()}
}

func (s *server) backEnd(args ...string) *process {
	return s.start(slices.Concat([]string{s.binary("allot-dhcp")}, args,
		[]string{"--server", strings.Join(s.cluster.endpoints, ","), "--metrics", s.address + ":9100"})...)
}

func (s *server) awaitReady(p *process) {
	s.Helper()
	s.await(func(ctx context.Context) error {
		if p.Exited() {
			return fmt.Errorf("allot-dhcp: %w", rig.ErrNotRunning)
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+":9100/readyz", nil)
		s.check(err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}

// native serves the network "lan" on eth0.
func (s *server) native(args ...string) *process {
	p := s.backEnd(append([]string{"native", "--interface", "eth0=lan"}, args...)...)
	s.awaitReady(p)
	return p
}

// dnsmasq starts one that reads and writes only files of the machine's own.
func (m *machine) dnsmasq(conf string, args ...string) *process {
	p := m.start(append([]string{
		"dnsmasq", "--keep-in-foreground", "--conf-file=" + conf, "--no-resolv", "--no-hosts", "--log-facility=-",
		"--user=root", "--group=root", "--pid-file=" + m.path("dnsmasq.pid"), "--dhcp-leasefile=" + m.path("dnsmasq.leases"),
	}, args...)...)
	m.awaitOutput(p, "DHCP, ")
	return p
}
