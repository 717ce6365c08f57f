package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/driver"
)

// maxPages is far more than the few grants of a check can fill.
const maxPages = 100

// A holder is one key of one client.
type holder struct{ client, key string }

// A session makes the calls, and remembers what it has to give back.
type session struct {
	link   *driver.Link
	config *fsm.Driver
	// stem begins every client name and key.
	stem string
	keys atomic.Uint32

	mu sync.Mutex
	// owed has each key from before it is sent, since a failed call may have been granted.
	owed map[holder]area
}

// holder returns a new key of the main client.
func (s *session) holder() holder {
	return holder{client: s.stem + "-a", key: fmt.Sprintf("%s-%d", s.stem, s.keys.Add(1))}
}

// neighbour returns the same key of another client.
func (s *session) neighbour(h holder) holder { return holder{client: s.stem + "-b", key: h.key} }

// A wish is the zero value if anything will do.
type wish struct {
	exact fsm.Lot
	// mac asks for EUI-64, and exact is then what must come of it.
	mac net.HardwareAddr
}

// A trial is a session's work in one area.
type trial struct {
	*session
	area
}

// allocate fails unless the answer is what was asked for.
func (t trial) allocate(ctx context.Context, h holder, w wish) (fsm.Lot, error) {
	t.mu.Lock()
	t.owed[h] = t.area
	t.mu.Unlock()
	var answer allotv1.Grant
	if _, err := t.link.Call(ctx, func(ctx context.Context, stub driver.Stub) error {
		if t.subnets {
			reply, err := stub.AllocateSubnet(ctx, t.subnetRequest(h, w))
			answer.Cidr = reply.GetCidr()
			return err
		}
		reply, err := stub.AllocateAddress(ctx, t.addressRequest(h, w))
		answer.Address = reply.GetAddress()
		return err
	}); err != nil {
		return fsm.Lot{}, err
	}
	lot, err := parseLot(&answer)
	switch {
	case err != nil:
		return lot, err
	case w.exact.Prefix.IsValid() && lot != w.exact:
		return lot, fmt.Errorf("it granted %s when asked for %s", lot, w.exact)
	case !t.within.Contains(lot.Prefix.Addr()):
		return lot, fmt.Errorf("it granted %s, which is outside %s", lot, t.within)
	case lot.Prefix.Bits() != t.bits:
		return lot, fmt.Errorf("it granted %s when asked for a /%d", lot, t.bits)
	}
	return lot, nil
}

func (t trial) subnetRequest(h holder, w wish) *allotv1.AllocateSubnetRequest {
	request := &allotv1.AllocateSubnetRequest{
		Client: h.client, Key: h.key, Within: []string{t.within.String()}, Name: h.key, Tenant: t.config.RemoteTenant, Space: t.config.RemoteSpace,
	}
	if w.exact.Prefix.IsValid() {
		request.Cidr = w.exact.String()
	} else {
		request.PrefixLength = uint32(t.bits)
	}
	return request
}

func (t trial) addressRequest(h holder, w wish) *allotv1.AllocateAddressRequest {
	request := &allotv1.AllocateAddressRequest{
		Client: h.client, Key: h.key, Subnet: t.within.String(), Owner: h.key, Tenant: t.config.RemoteTenant, Space: t.config.RemoteSpace,
	}
	if w.mac != nil {
		request.Eui64, request.Mac = true, w.mac.String()
	} else if w.exact.Prefix.IsValid() {
		request.Address = w.exact.String()
	}
	return request
}

func parseLot(g *allotv1.Grant) (fsm.Lot, error) {
	if g.GetCidr() != "" {
		prefix, err := alloc.ParsePrefix(g.GetCidr())
		return fsm.Lot{Prefix: prefix, Subnet: true}, malformed(err)
	}
	addr, err := alloc.ParseAddr(g.GetAddress())
	return fsm.Lot{Prefix: netip.PrefixFrom(addr, addr.BitLen())}, malformed(err)
}

func malformed(err error) error { return while("its answer is malformed", err) }

// while returns nil for no error.
func while(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}

func (t trial) release(ctx context.Context, h holder) error {
	tenant, space := t.config.RemoteTenant, t.config.RemoteSpace
	_, err := t.link.Call(ctx, func(ctx context.Context, stub driver.Stub) (err error) {
		if t.subnets {
			_, err = stub.ReleaseSubnet(ctx, &allotv1.ReleaseSubnetRequest{Client: h.client, Key: h.key, Tenant: tenant, Space: space})
		} else {
			_, err = stub.ReleaseAddress(ctx, &allotv1.ReleaseAddressRequest{Client: h.client, Key: h.key, Tenant: tenant, Space: space})
		}
		return err
	})
	if err == nil {
		t.mu.Lock()
		delete(t.owed, h)
		t.mu.Unlock()
	}
	return while("a release failed", err)
}

// list returns a client's grants by key. A zero size leaves the size of pages to the driver.
func (s *session) list(ctx context.Context, client string, size int) (map[string]fsm.Lot, error) {
	request := &allotv1.ListGrantsRequest{Client: client, PageSize: uint32(size), Tenant: s.config.RemoteTenant, Space: s.config.RemoteSpace}
	held := map[string]fsm.Lot{}
	for range maxPages {
		var page *allotv1.ListGrantsResponse
		if _, err := s.link.Call(ctx, func(ctx context.Context, stub driver.Stub) (err error) {
			page, err = stub.ListGrants(ctx, request)
			return err
		}); err != nil {
			return nil, while("ListGrants failed", err)
		}
		if size > 0 && len(page.GetGrants()) > size {
			return nil, fmt.Errorf("a page has %d grants, though pageSize is %d", len(page.GetGrants()), size)
		}
		for _, g := range page.GetGrants() {
			lot, err := parseLot(g)
			if err != nil {
				return nil, err
			}
			if other, listed := held[g.GetKey()]; listed && other != lot {
				return nil, fmt.Errorf("one key holds both %s and %s", other, lot)
			}
			held[g.GetKey()] = lot
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return held, nil
		}
	}
	return nil, errors.New("the pages of ListGrants do not end")
}

// releaseAll must not run beside a check.
func (s *session) releaseAll(ctx context.Context) error {
	owed := maps.Clone(s.owed)
	holders := slices.Collect(maps.Keys(owed))
	return firstError(atOnce(len(holders), func(i int) error { return trial{s, owed[holders[i]]}.release(ctx, holders[i]) }))
}

// cleanUp releases what is owed, and makes sure that none of the session's keys is listed.
func (s *session) cleanUp(ctx context.Context) error {
	unconfirmed := s.releaseAll(ctx)
	var left []string
	for _, h := range []holder{s.holder(), s.neighbour(holder{})} {
		held, err := s.list(ctx, h.client, 0)
		if err != nil {
			return fmt.Errorf("free by hand whatever the clients %s-a and -b hold: %w", s.stem, err)
		}
		for key, lot := range held {
			if strings.HasPrefix(key, s.stem) {
				left = append(left, lot.String())
			}
		}
	}
	if slices.Sort(left); len(left) > 0 {
		return while(fmt.Sprintf("free by hand what the clients %s-a and -b still hold", s.stem),
			errors.New(strings.Join(slices.Compact(left), ", ")))
	}
	return unconfirmed
}

// atOnce starts n calls together, and returns the error of each.
func atOnce(n int, call func(i int) error) []error {
	errs, start := make([]error, n), make(chan struct{})
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			<-start
			errs[i] = call(i)
		})
	}
	close(start)
	calls.Wait()
	return errs
}

func firstError(errs []error) error {
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}
