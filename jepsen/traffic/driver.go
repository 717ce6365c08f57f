package traffic

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

const (
	// slowestCall keeps requests open for long enough that faults land among them.
	slowestCall = 20 * time.Millisecond
	// One call in so many is lost on its way in, and as many answers on their way out.
	lostOneIn = 12
	// Every answer about one grant in so many is lost, so the cluster must give back
	// what it never heard of.
	muteOneIn = 32
)

var errLost = connect.NewError(connect.CodeUnavailable, errors.New("lost on purpose"))

// A driver is an outside IPAM for one client and one subnet. It keeps the rules for
// drivers, behind a slow and lossy link, and remembers every grant.
type driver struct {
	allotv1connect.UnimplementedDriverServiceHandler
	url     string
	server  *http.Server
	serving sync.WaitGroup
	now     func() time.Duration

	mu     sync.Mutex
	rand   *rand.Rand
	grants []history.DriverGrant
	// live has the index of each key's grant, and taken their addresses.
	live  map[string]int
	taken map[netip.Addr]bool
	// closed has the keys that were released or refused. It changes no answer.
	closed map[string]bool
}

func serveDriver(ctx context.Context, host string, seed uint64, now func() time.Duration) (*driver, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, fmt.Errorf("serve a driver: %w; set Config.DriverHost to an address of this machine", err)
	}
	d := &driver{
		url: "http://" + listener.Addr().String(), now: now, rand: rand.New(rand.NewPCG(seed, ^uint64(0))),
		live: map[string]int{}, taken: map[netip.Addr]bool{}, closed: map[string]bool{},
	}
	mux := http.NewServeMux()
	mux.Handle(allotv1connect.NewDriverServiceHandler(d))
	d.server = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	d.serving.Go(func() { _ = d.server.Serve(listener) }) // If it ends early, the run lacks grants.
	return d, nil
}

func (d *driver) close() {
	_ = d.server.Close() // Nothing is left to tell the cluster.
	d.serving.Wait()
}

func (d *driver) record() []history.DriverGrant {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.grants)
}

// overLink runs a call under the lock, even if its caller has gone meanwhile.
func (d *driver) overLink(call func() error) error {
	d.mu.Lock()
	delay, fate := time.Duration(d.rand.Int64N(int64(slowestCall)))>>d.rand.IntN(4), d.rand.IntN(lostOneIn)
	d.mu.Unlock()
	if time.Sleep(delay); fate == 0 {
		return errLost
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := call(); fate != 1 {
		return err
	}
	return errLost
}

func (d *driver) AllocateAddress(_ context.Context, request *allotv1.AllocateAddressRequest) (*allotv1.AllocateAddressResponse, error) {
	response := &allotv1.AllocateAddressResponse{}
	return response, d.overLink(func() error {
		i, err := d.grant(request.Key, request.Owner, request.Address)
		if err != nil {
			d.closed[request.Key] = true
			return err
		}
		if i%muteOneIn == muteOneIn-1 {
			return errLost
		}
		response.Address = d.grants[i].Address.String()
		return nil
	})
}

// grant returns the index of what a key holds: the lowest free address, or the exact one.
func (d *driver) grant(key, owner, exact string) (int, error) {
	if i, ok := d.live[key]; ok {
		return i, nil
	}
	cidr := poolCIDR(history.Driven)
	for address, subnet := nth(cidr, 0), netip.MustParsePrefix(cidr); subnet.Contains(address.Next()); address = address.Next() {
		if !d.taken[address] && (exact == "" || exact == address.String()) {
			d.live[key], d.taken[address] = len(d.grants), true
			d.grants = append(d.grants, history.DriverGrant{Key: key, Owner: owner, Address: address, From: d.now(), Late: d.closed[key]})
			return d.live[key], nil
		}
	}
	if exact != "" {
		return 0, connect.NewError(connect.CodeAlreadyExists, fmt.Errorf("%s is taken", exact))
	}
	return 0, connect.NewError(connect.CodeResourceExhausted, fmt.Errorf("%s is full", cidr))
}

func (d *driver) ReleaseAddress(_ context.Context, request *allotv1.ReleaseAddressRequest) (*allotv1.ReleaseAddressResponse, error) {
	return &allotv1.ReleaseAddressResponse{}, d.overLink(func() error {
		d.closed[request.Key] = true
		if i, ok := d.live[request.Key]; ok {
			d.grants[i].To = d.now()
			delete(d.live, request.Key)
			delete(d.taken, d.grants[i].Address)
		}
		return nil
	})
}

// ListGrants needs one page, since the subnet has fewer addresses than the cluster asks for.
func (d *driver) ListGrants(context.Context, *allotv1.ListGrantsRequest) (*allotv1.ListGrantsResponse, error) {
	response := &allotv1.ListGrantsResponse{}
	return response, d.overLink(func() error {
		for key, i := range d.live {
			response.Grants = append(response.Grants, &allotv1.Grant{Key: key, Address: d.grants[i].Address.String()})
		}
		return nil
	})
}
