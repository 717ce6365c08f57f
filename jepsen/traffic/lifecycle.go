package traffic

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// lifecycleName names the workload, and its space and network.
	lifecycleName = "lifecycle"

	leasedCIDR, fixedCIDR, floatingCIDR = "10.1.0.0/27", "10.1.1.0/29", "10.1.2.0/29"
	fixedAddresses, floatingAddresses   = 4, 3

	// Timers are as short as the API allows, since the end of a run waits for them.
	shortestTTL, ttlSpread = time.Second, 300 * time.Millisecond
)

// lifecycle works in a space of its own, on leases, claims and floating addresses.
type lifecycle struct {
	owners atomic.Uint64
	// leases are those that each caller means to come back to.
	leases [][]lease
	// claimant is the owner of a recent claim.
	claimant atomic.Pointer[string]
}

type lease struct {
	owner    string
	revision uint64
	due      time.Duration
}

// racks gives each host its subnet. A host's rack is its first letter.
func racks() map[string]netip.Prefix {
	a, b := netip.MustParsePrefix("10.1.3.0/27"), netip.MustParsePrefix("10.1.4.0/27")
	return map[string]netip.Prefix{"a1": a, "a2": a, "b1": b, "b2": b}
}

func hosts() []string { return []string{"a1", "a2", "b1", "b2"} }

// nth counts the addresses of a subnet from the one after its gateway.
func nth(cidr string, n int) netip.Addr {
	address := netip.MustParsePrefix(cidr).Addr().As4()
	address[3] += byte(2 + n)
	return netip.AddrFrom4(address)
}

func (*lifecycle) kinds() []history.Kind {
	return append(refusals{
		"lease":          {allotv1.ReasonSubnetFull},
		"renew":          {allotv1.ReasonAddressNotHeld},
		"release":        nil,
		"allocate-fixed": nil,
		"attach":         {allotv1.ReasonRevisionMismatch, allotv1.ReasonAddressNotHeld},
		"detach":         {allotv1.ReasonRevisionMismatch},
		"create-claim":   {allotv1.ReasonSubnetFull},
		"bind-claim":     {allotv1.ReasonClaimNotFound, allotv1.ReasonSubnetFull, allotv1.ReasonNoSubnetForHost},
		"delete-claim":   nil,
	}.of(lifecycleName), refusals{
		"lookup": {allotv1.ReasonAddressNotHeld}, "get-claim": {allotv1.ReasonClaimNotFound}, "list-holdings": nil, "list-claims": nil,
	}.reads(lifecycleName, allotv1.ReasonSpaceNotFound)...)
}

func (w *lifecycle) setup(ctx context.Context, c *caller, callers int) error {
	const space = lifecycleName
	w.leases = make([][]lease, callers)
	requests := []proto.Message{
		&allotv1.CreateSpaceRequest{Name: space},
		&allotv1.CreateNetworkRequest{Space: space, Network: &allotv1.Network{Name: lifecycleName}},
	}
	subnets := []*allotv1.Subnet{
		{Name: "leased", Cidr: leasedCIDR}, {Name: "fixed", Cidr: fixedCIDR}, {Name: "floating", Cidr: floatingCIDR},
	}
	for _, host := range hosts() {
		rack := map[string]string{"rack": host[:1]}
		requests = append(requests, &allotv1.PutHostRequest{Host: &allotv1.Host{Name: host, Labels: rack}})
		if name := "rack-" + host[:1]; subnets[len(subnets)-1].Name != name {
			subnets = append(subnets, &allotv1.Subnet{Name: name, Cidr: racks()[host].String(), Network: lifecycleName, HostSelector: rack})
		}
	}
	for _, subnet := range subnets {
		requests = append(requests, &allotv1.CreateSubnetRequest{Space: space, Subnet: subnet})
	}
	for n := range floatingAddresses {
		requests = append(requests, lifeRequest(&history.LifeCall{
			Owner: fmt.Sprint("floating", n), Address: nth(floatingCIDR, n), Floating: true,
		}))
	}
	return c.create(ctx, lifecycleName, requests...)
}

func (w *lifecycle) step(ctx context.Context, c *caller, index int) {
	switch roll := c.rand.IntN(100); {
	case roll < 40:
		w.lease(ctx, c, &w.leases[index])
	case roll < 60:
		w.claim(ctx, c)
	case roll < 90:
		move(ctx, c)
	default:
		replaceFixed(ctx, c)
	}
}

func (w *lifecycle) newOwner(sort string) string { return fmt.Sprintf("%s%d", sort, w.owners.Add(1)) }

func chooseTTL(c *caller) time.Duration {
	return shortestTTL + time.Duration(c.rand.Int64N(int64(ttlSpread))).Truncate(time.Millisecond)
}

// lease comes back to a lease that is due, or else asks for a new one. Some
// renewals are too late, and some leases are left to run out.
func (w *lifecycle) lease(ctx context.Context, c *caller, mine *[]lease) {
	kind, call, known := "lease", &history.LifeCall{Verb: history.Take, TTL: chooseTTL(c)}, uint64(0)
	if i := slices.IndexFunc(*mine, func(l lease) bool { return l.due <= c.traffic.now() }); i >= 0 {
		call.Owner, known = (*mine)[i].owner, (*mine)[i].revision
		*mine = slices.Delete(*mine, i, i+1)
		if c.rand.IntN(4) == 0 {
			c.writeLife(ctx, "release", &history.LifeCall{Verb: history.Drop, Owner: call.Owner})
			return
		}
		kind, call.Verb = "renew", history.Renew
	} else {
		call.Owner = w.newOwner("lease")
	}
	op := c.writeLife(ctx, kind, call)
	if len(call.Records) == 0 {
		return
	}
	// Nobody else writes to this lease, and none of its writes is open.
	op.Changed = call.Records[0].Revision != known
	if c.rand.IntN(4) != 0 {
		delay := oneOf(c, 0, time.Duration(c.rand.Int64N(int64(call.TTL*5/4))))
		*mine = append(*mine, lease{owner: call.Owner, revision: call.Records[0].Revision, due: op.End + delay})
	}
}

// claim makes a claim and binds it to up to three hosts, of either rack. A binding
// that is left open races the next. What is not deleted runs out.
func (w *lifecycle) claim(ctx context.Context, c *caller) {
	owner := w.newOwner("claim")
	if !c.writeLife(ctx, "create-claim", &history.LifeCall{Verb: history.CreateClaim, Owner: owner, TTL: chooseTTL(c)}).Changed {
		return
	}
	w.claimant.Store(&owner)
	var named []string
	for range c.rand.IntN(4) {
		call := &history.LifeCall{Verb: history.BindClaim, Owner: owner, Host: oneOf(c, hosts()...)}
		if len(named) == 0 {
			call.TTL = shortestTTL // which later bindings need not extend
		}
		op := c.writeLife(ctx, "bind-claim", call)
		op.Changed = op.Outcome == history.OK && !slices.Contains(named, call.Host)
		named = append(named, call.Host)
	}
	c.readLife(ctx, &history.LifeCall{Verb: history.GetClaim, Owner: owner}, c.coinFlip())
	if c.rand.IntN(4) != 0 {
		c.writeLife(ctx, "delete-claim", &history.LifeCall{Verb: history.DeleteClaim, Owner: owner})
	}
}

// move looks a floating address up and points it elsewhere, racing those who do
// the same. It may try twice with one revision, so that a lone caller loses too.
func move(ctx context.Context, c *caller) {
	found := &history.LifeCall{Verb: history.Find, Address: nth(floatingCIDR, c.rand.IntN(floatingAddresses))}
	if c.readLife(ctx, found, c.coinFlip()).Outcome != history.OK {
		return
	}
	was := found.Records[0]
	for range oneOf(c, 1, 2) {
		kind, call := "attach", &history.LifeCall{Verb: history.Move, Address: found.Address, IfRevision: was.Revision}
		if call.Fixed = nth(fixedCIDR, c.rand.IntN(fixedAddresses)); call.Fixed == was.Fixed || was.Fixed.IsValid() && c.rand.IntN(3) == 0 {
			kind, call.Fixed = "detach", netip.Addr{}
		}
		c.writeLife(ctx, kind, call)
	}
	if was.Fixed.IsValid() {
		c.readLife(ctx, &history.LifeCall{Verb: history.Find, Address: was.Fixed}, c.coinFlip())
	}
}

// replaceFixed releases a fixed address, which detaches its floating ones, and takes it again.
func replaceFixed(ctx context.Context, c *caller) {
	n := c.rand.IntN(fixedAddresses)
	owner := fmt.Sprintf("fixed%d", n)
	c.writeLife(ctx, "release", &history.LifeCall{Verb: history.Drop, Owner: owner})
	c.writeLife(ctx, "allocate-fixed", &history.LifeCall{Verb: history.Take, Owner: owner, Address: nth(fixedCIDR, n)})
}

func (w *lifecycle) read(ctx context.Context, c *caller, linearizable bool) {
	call := &history.LifeCall{Verb: oneOf(c, history.Find, history.Find, history.GetClaim, history.ListHeld, history.ListClaims)}
	switch owner := w.claimant.Load(); {
	case call.Verb == history.Find:
		call.Address = oneOf(c, nth(fixedCIDR, c.rand.IntN(fixedAddresses)), nth(floatingCIDR, c.rand.IntN(floatingAddresses)))
	case call.Verb == history.GetClaim && owner == nil:
		return
	case call.Verb == history.GetClaim:
		call.Owner = *owner
	}
	c.readLife(ctx, call, linearizable)
}

// awaitExpiry returns once no lease or pending claim is left, since each takes a
// revision when it ends. Those that outlast the wait show in the final state.
func awaitExpiry(ctx context.Context, c *caller) {
	ctx, cancel := context.WithTimeout(ctx, quietTimeout)
	defer cancel()
	// Claims come first, since one that is bound meanwhile turns into a lease.
	for _, verb := range []history.LifeVerb{history.ListClaims, history.ListHeld} {
		wait.Until(ctx, quietTimeout, failurePause, func() bool {
			call := &history.LifeCall{Verb: verb}
			return c.readLife(ctx, call, true).Outcome == history.OK &&
				!slices.ContainsFunc(call.Records, func(r history.Record) bool { return r.Timed })
		})
	}
}
