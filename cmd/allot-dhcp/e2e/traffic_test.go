//go:build integration

package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

const linearizable = allotv1.Consistency_CONSISTENCY_LINEARIZABLE

// holdings has the owner of each address.
type holdings map[string]string

func (c *cluster) holdings() (held holdings, revision uint64) {
	held = holdings{}
	for page, err := range client.Pages(c.site.Context(), c.api.ListAllocations, &allotv1.ListAllocationsRequest{
		PageSize: 1000, Consistency: linearizable,
	}) {
		c.site.check(err)
		for _, a := range page.GetAllocations() {
			held[a.GetAddress()] = a.GetOwner()
		}
		revision = page.GetHeader().GetRevision()
	}
	return held, revision
}

// traffic is what goes on beside a test's own calls. Whatever goes wrong there fails the test.
type traffic struct {
	*cluster
	stop  func()
	ended <-chan struct{}
	group sync.WaitGroup
}

func (c *cluster) traffic() *traffic {
	ended := make(chan struct{})
	t := &traffic{cluster: c, ended: ended}
	t.stop = sync.OnceFunc(func() {
		close(ended)
		t.group.Wait()
	})
	c.site.onClose(t.stop)
	return t
}

// repeat paces a call, and returns how often it has succeeded. One that has begun is not cut short.
func (t *traffic) repeat(every time.Duration, call func(ctx context.Context, round int) error) *atomic.Int64 {
	rounds := new(atomic.Int64)
	t.group.Go(func() {
		for tick := time.Tick(every); ; rounds.Add(1) {
			select {
			case <-t.ended:
				return
			case <-tick:
			}
			ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
			err := call(ctx, int(rounds.Load()))
			if cancel(); err != nil {
				t.site.Error(err)
				return
			}
		}
	})
	return rounds
}

// churn has ever new owners allocate on a network, and release a few rounds later.
func (t *traffic) churn(name string, network *atomic.Pointer[string]) *atomic.Int64 {
	const stay = 5
	return t.repeat(20*time.Millisecond, func(ctx context.Context, round int) error {
		request := &allotv1.AllocateRequest{Owner: fmt.Sprint(name, round), Network: *network.Load(), Family: allotv1.Family_FAMILY_IPV4}
		// The network may just have been renamed.
		if _, err := t.api.Allocate(ctx, request); err != nil && client.Reason(err) != allotv1.ReasonNetworkNotFound {
			return err
		}
		_, err := t.api.Release(ctx, &allotv1.ReleaseRequest{Owner: fmt.Sprint(name, round-stay)})
		return err
	})
}

// probe asks, for one owner after another, whether it has an IPv4 address that a host in its subnet can use.
func (t *traffic) probe(owners []string) *atomic.Int64 {
	return t.repeat(10*time.Millisecond, func(ctx context.Context, round int) error {
		owner := owners[round*7%len(owners)]
		reply, err := t.api.ListAllocations(ctx, &allotv1.ListAllocationsRequest{Owner: owner, Consistency: linearizable})
		for _, a := range reply.GetAllocations() {
			addr, prefix := netip.MustParseAddr(a.GetAddress()), netip.MustParsePrefix(a.GetCidr())
			if addr.Is4() && prefix.Contains(addr.Prev()) && prefix.Contains(addr.Next()) && a.GetGateway() != a.GetAddress() {
				return nil
			}
		}
		return fmt.Errorf("%s has no usable address: %v %w", owner, reply, err)
	})
}

// audit follows every revision after that of first. None may give a held address to another, or leave one of owners
// without IPv4. The function that it returns waits for a revision, and gives the holdings as the events have them.
func (c *cluster) audit(first holdings, revision uint64, owners []string) func(upTo uint64) holdings {
	var mu sync.Mutex
	held, counts := maps.Clone(first), map[string]int{}
	for _, owner := range first {
		counts[owner]++
	}
	apply := func(message *allotv1.WatchResponse) error {
		mu.Lock()
		defer mu.Unlock()
		revision = message.GetHeader().GetRevision()
		for _, e := range message.GetEvents() {
			address, owner, change := e.GetAllocation().GetAddress(), e.GetAllocation().GetOwner(), 0
			created := e.GetType() == allotv1.EventType_EVENT_TYPE_CREATED
			switch {
			case created && held[address] != "", !created && held[address] != owner:
				return fmt.Errorf("revision %d has %v, while the holder is %q", revision, e, held[address])
			case created:
				held[address], change = owner, 1
			case e.GetType() == allotv1.EventType_EVENT_TYPE_DELETED, e.GetType() == allotv1.EventType_EVENT_TYPE_EXPIRED:
				change = -1
				delete(held, address)
			}
			if netip.MustParseAddr(address).Is4() {
				counts[owner] += change
			}
		}
		for _, owner := range owners {
			if counts[owner] == 0 {
				return fmt.Errorf("revision %d leaves %s without an address", revision, owner)
			}
		}
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	request := &allotv1.WatchRequest{AfterRevision: new(revision), Kinds: []allotv1.EventKind{allotv1.EventKind_EVENT_KIND_ALLOCATION}}
	group.Go(func() {
		for message, err := range c.api.Follow(ctx, request) {
			if err == nil {
				err = apply(message)
			}
			if err != nil && ctx.Err() == nil {
				c.site.Error(err)
				return
			}
		}
	})
	c.site.onClose(func() {
		cancel()
		group.Wait()
	})
	return func(upTo uint64) (seen holdings) {
		c.site.await(func(context.Context) error {
			mu.Lock()
			defer mu.Unlock()
			if seen = maps.Clone(held); revision < upTo && !c.site.Failed() {
				return fmt.Errorf("the watch is at revision %d of %d", revision, upTo)
			}
			return nil
		})
		return seen
	}
}
