// Package dhcptest runs a cluster inside a test's process, and managers that serve from it.
package dhcptest

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/metrics"
	"github.com/allot-ipam/allot/rpc/server"
)

// Timeout is how long a test waits for what must happen.
const Timeout = 30 * time.Second

const linearizable = allotv1.Consistency_CONSISTENCY_LINEARIZABLE

// Times outlast any test.
var Times = lease.Times{Lease: time.Hour, Offer: 10 * time.Minute, Quarantine: time.Hour}

// Site is a cluster with a network "lan". Its methods fail the test on any error.
type Site struct {
	*clustertest.Cluster[*fsm.Machine]
	API *client.Client

	tb        testing.TB
	endpoints []string
	servers   []*Server
}

func Start(tb testing.TB, nodes int, subnets ...*allotv1.Subnet) *Site {
	s := &Site{tb: tb, Cluster: clustertest.Start(tb, nodes, fsm.NewMachine)}
	for _, node := range s.Running() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		s.check(nil, err)
		config := server.Config{Node: node.Node, Machine: node.Machine, Metrics: metrics.New()}
		config.Metrics.Attach(node.Node, node.Machine, metrics.DefaultSubnets)
		api, served := server.New(config), make(chan error, 1)
		go func() { served <- api.Serve(listener) }()
		tb.Cleanup(func() {
			s.check(nil, api.Shutdown(context.Background()))
			s.check(nil, <-served)
		})
		s.endpoints = append(s.endpoints, listener.Addr().String())
	}
	s.API = s.connect()
	s.check(s.API.CreateNetwork(tb.Context(), &allotv1.CreateNetworkRequest{Network: &allotv1.Network{Name: "lan"}}))
	for _, subnet := range subnets {
		s.check(s.API.CreateSubnet(tb.Context(), &allotv1.CreateSubnetRequest{Subnet: subnet}))
	}
	return s
}

func (s *Site) check(_ any, err error) {
	if err != nil {
		s.tb.Helper()
		s.tb.Fatal(err)
	}
}

func (s *Site) connect() *client.Client {
	c, err := client.New(client.Config{Endpoints: s.endpoints})
	s.check(nil, err)
	s.tb.Cleanup(func() { c.Close() })
	return c
}

// Server is a manager with a client of its own, and a cache that can be made to lag.
type Server struct {
	*lease.Manager
	site *Site
	// stop is nil while the cache is frozen.
	stop func()
}

// Server returns one whose cache is loaded. served is as its flags would have it.
func (s *Site) Server(times lease.Times, served ...string) *Server {
	added := &Server{site: s, Manager: lease.NewManager(s.connect(), slog.New(slog.DiscardHandler), times, served...)}
	s.servers = append(s.servers, added)
	s.tb.Cleanup(added.Freeze)
	added.Thaw()
	return added
}

// Freeze stops the cache from following the cluster.
func (s *Server) Freeze() {
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

// Thaw has the cache follow the cluster again, and returns once it has caught up.
func (s *Server) Thaw() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	s.stop = func() {
		cancel()
		s.site.check(nil, <-done)
	}
	s.site.WaitForCaches()
}

// WaitForCaches waits until every cache that is not frozen has all that was committed.
func (s *Site) WaitForCaches() {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	reply, err := s.API.ListSubnets(ctx, &allotv1.ListSubnetsRequest{Consistency: linearizable})
	s.check(nil, err)
	for _, each := range s.servers {
		if each.stop != nil {
			s.check(nil, each.Await(ctx, reply.GetHeader()))
		}
	}
}

// Do takes the results of a call to the API, and waits for the caches.
func (s *Site) Do(reply any, err error) {
	s.tb.Helper()
	s.check(reply, err)
	s.WaitForCaches()
}

// Allocate gives an address to a MAC for good, as a cloud would. The owner is "vm".
func (s *Site) Allocate(address string, mac net.HardwareAddr) {
	s.tb.Helper()
	s.Do(s.API.Allocate(s.tb.Context(), &allotv1.AllocateRequest{
		Owner: "vm", Interface: mac.String(), Address: address, Mac: mac.String(), Hostname: "vm",
	}))
}

func (s *Site) Release(address string) {
	s.tb.Helper()
	s.Do(s.API.Release(s.tb.Context(), &allotv1.ReleaseRequest{Address: address, Force: true}))
}

// Reserve pins an address to a MAC.
func (s *Site) Reserve(address string, mac net.HardwareAddr) {
	s.tb.Helper()
	reservation := &allotv1.Reservation{Address: address, Mac: mac.String()}
	s.Do(s.API.CreateReservation(s.tb.Context(), &allotv1.CreateReservationRequest{Reservation: reservation}))
}

// Holder returns nil if nobody holds the address.
func (s *Site) Holder(address string) *allotv1.Allocation {
	s.tb.Helper()
	reply, err := s.API.Lookup(s.tb.Context(), &allotv1.LookupRequest{Address: address, Consistency: linearizable})
	if connect.CodeOf(err) != connect.CodeNotFound {
		s.check(nil, err)
	}
	return reply.GetAllocation()
}

// WantUsage checks how many of a subnet's addresses are held, and how many rest.
func (s *Site) WantUsage(subnet string, used, cooling int) {
	s.tb.Helper()
	reply, err := s.API.GetSubnet(s.tb.Context(), &allotv1.GetSubnetRequest{Name: subnet, Consistency: linearizable})
	s.check(nil, err)
	if usage := reply.GetUsage(); usage.GetUsed() != fmt.Sprint(used) || usage.GetCooling() != fmt.Sprint(cooling) {
		s.tb.Fatalf("the usage of %s is %v, want %d used and %d cooling", subnet, usage, used, cooling)
	}
}

func MAC(n int) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, byte(n >> 8), byte(n)} }

// Dynamic returns a subnet of "lan" that lends its ranges to unknown machines.
func Dynamic(name, cidr string, ranges ...string) *allotv1.Subnet {
	return &allotv1.Subnet{Name: name, Cidr: cidr, Network: "lan", Ranges: ranges, Options: &allotv1.SubnetOptions{DhcpDynamic: true}}
}

// Want fails the test unless got prints as want.
func Want(tb testing.TB, what string, got any, want string) {
	tb.Helper()
	if fmt.Sprint(got) != want {
		tb.Fatalf("%s: got %v, want %s", what, got, want)
	}
}
