package system

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

const subnet = "bench"

// Allot is a cluster with default settings and one subnet.
type Allot struct {
	cluster *rig.Cluster
	// leader led when the cluster started.
	leader *rig.Node
	term   uint64
	// client serves every call that no route is given for. It tries the leader first.
	client *client.Client
	// direct is what API returns, and directly its connections.
	direct   allotv1connect.IpamServiceClient
	directly *http.Transport
	closers  []func()
}

// StartAllot starts that many nodes in dir. If profiled, they serve profiles.
func StartAllot(ctx context.Context, binary, dir string, nodes int, cidr string, profiled bool) (*Allot, error) {
	config := rig.Config{Binary: binary, Dir: dir}
	if profiled {
		config.Args = []string{"--pprof", "127.0.0.1:0"}
	}
	a := &Allot{cluster: rig.New(config)}
	if err := a.start(ctx, nodes, cidr); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *Allot) start(ctx context.Context, nodes int, cidr string) (err error) {
	if err := a.cluster.Grow(ctx, nodes); err != nil {
		return err
	}
	if a.leader, err = a.cluster.AwaitLeader(ctx); err != nil {
		return err
	}
	if a.client, err = a.dial(append([]*rig.Node{a.leader}, a.cluster.Others(a.leader)...)...); err != nil {
		return err
	}
	a.directly = &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	a.closers = append(a.closers, a.directly.CloseIdleConnections)
	a.direct = allotv1connect.NewIpamServiceClient(&http.Client{Transport: a.directly}, a.leader.URL,
		connect.WithAcceptCompression("gzip", nil, nil))
	if err := a.AddSubnet(ctx, subnet, cidr); err != nil {
		return err
	}
	status, err := a.client.Status(ctx, &allotv1.StatusRequest{})
	a.term = status.GetTerm()
	return err
}

func (a *Allot) dial(nodes ...*rig.Node) (*client.Client, error) {
	var config client.Config
	for _, node := range nodes {
		config.Endpoints = append(config.Endpoints, node.URL)
	}
	c, err := client.New(config)
	if err == nil {
		a.closers = append(a.closers, c.Close)
	}
	return c, err
}

// Connect has every route. The Go client merges calls by itself.
func (a *Allot) Connect(_ context.Context, route Route, callers int) (Allocate, error) {
	switch route {
	case Separate:
		return separately(callers, func() (Allocate, error) {
			own, err := a.dial(a.leader)
			return allocateWith(own), err
		})
	case Follower:
		follower, err := a.dial(a.cluster.Others(a.leader)[0])
		return allocateWith(follower), err
	case Plain:
		transport := &http.Transport{MaxConnsPerHost: callers, MaxIdleConnsPerHost: callers}
		a.closers = append(a.closers, transport.CloseIdleConnections)
		return allocateWith(allotv1connect.NewIpamServiceClient(&http.Client{Transport: transport}, a.leader.URL)), nil
	}
	return allocateWith(a.client), nil
}

func allocateWith(api allotv1connect.IpamServiceClient) Allocate {
	return func(ctx context.Context, record load.Record) (netip.Addr, error) {
		answer, err := api.Allocate(ctx, Request(record))
		if err != nil {
			return netip.Addr{}, err
		}
		return granted(record.Owner, answer)
	}
}

// Request asks for one address of the first subnet.
func Request(r load.Record) *allotv1.AllocateRequest {
	return &allotv1.AllocateRequest{
		Subnet: subnet, Owner: r.Owner, Interface: r.Interface, Hostname: r.Hostname, Mac: r.MAC, Labels: r.Labels,
	}
}

func granted(owner string, answer *allotv1.AllocateResponse) (netip.Addr, error) {
	if !answer.GetCreated() || len(answer.Allocations) != 1 || answer.Allocations[0].Owner != owner {
		return netip.Addr{}, fmt.Errorf("%s asked for one new address, and got %v", owner, answer)
	}
	return netip.ParseAddr(answer.Allocations[0].Address)
}

func recordOf(a *allotv1.Allocation) load.Record {
	return load.Record{Owner: a.Owner, Interface: a.Interface, Hostname: a.Hostname, MAC: a.Mac, Labels: a.Labels}
}

// AllocateMany gives the record's owner count addresses in one call.
func (a *Allot) AllocateMany(ctx context.Context, record load.Record, count int) ([]netip.Addr, error) {
	request := Request(record)
	request.Count = uint32(count)
	answer, err := a.client.Allocate(ctx, request)
	if err != nil {
		return nil, err
	}
	if len(answer.Allocations) != count {
		return nil, fmt.Errorf("%s asked for %d addresses, and got %d", record.Owner, count, len(answer.Allocations))
	}
	addresses := make([]netip.Addr, count)
	for i, allocation := range answer.Allocations {
		if addresses[i], err = netip.ParseAddr(allocation.Address); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

// Release fails unless owner held address.
func (a *Allot) Release(ctx context.Context, owner string, address netip.Addr) error {
	answer, err := a.client.Release(ctx, &allotv1.ReleaseRequest{Owner: owner, Address: address.String()})
	if err == nil && len(answer.Released) != 1 {
		return fmt.Errorf("lost: %s was given to %s, whose release freed %d addresses", address, owner, len(answer.Released))
	}
	return err
}

func (a *Allot) Reader(linearizable bool) Lookup {
	consistency := allotv1.Consistency_CONSISTENCY_LOCAL
	if linearizable {
		consistency = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
	}
	return func(ctx context.Context, address netip.Addr) (string, error) {
		answer, err := a.client.Lookup(ctx, &allotv1.LookupRequest{Address: address.String(), Consistency: consistency})
		return answer.GetAllocation().GetOwner(), err
	}
}

func (a *Allot) List(ctx context.Context, visit func(netip.Addr, load.Record)) error {
	request := &allotv1.ListAllocationsRequest{PageSize: 1000, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE}
	for allocation, err := range client.Items(ctx, a.client.ListAllocations, request, (*allotv1.ListAllocationsResponse).GetAllocations) {
		if err != nil {
			return err
		}
		address, err := netip.ParseAddr(allocation.Address)
		if err != nil {
			return err
		}
		visit(address, recordOf(allocation))
	}
	return nil
}

// Elections returns how far the term has risen since the start.
func (a *Allot) Elections(ctx context.Context) (uint64, error) {
	term := a.term
	for _, node := range a.cluster.Nodes() {
		status, err := node.Status(ctx)
		if err != nil {
			return 0, err
		}
		term = max(term, status.Term)
	}
	return term - a.term, nil
}

func (a *Allot) KillLeader(ctx context.Context) (time.Time, error) {
	leader, err := a.cluster.AwaitLeader(ctx)
	if err != nil {
		return time.Time{}, err
	}
	at := time.Now()
	leader.Kill()
	return at, nil
}

// Use makes a lone node's next starts run this program, with these further environment variables.
func (a *Allot) Use(program string, environment ...string) {
	a.leader.Wrap = slices.Concat([]string{"env"}, environment, []string{"sh", "-c", `shift; exec "$0" "$@"`, program})
}

// Restart kills a lone node if it is running, and runs it with these flags until it is ready.
func (a *Allot) Restart(ctx context.Context, flags ...string) error {
	a.leader.Kill()
	a.directly.CloseIdleConnections()
	a.leader.Args = flags
	if err := a.leader.Start(); err != nil {
		return err
	}
	return a.cluster.AwaitHealthy(ctx)
}

func (a *Allot) Processes() ([]int, error) {
	var ids []int
	for _, node := range a.cluster.Nodes() {
		ids = append(ids, node.PID())
	}
	return ids, nil
}

// Close kills the nodes, and fails if one had crashed.
func (a *Allot) Close() error {
	for _, closer := range a.closers {
		closer()
	}
	return a.cluster.Close()
}
