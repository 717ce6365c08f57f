package traffic

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	// planningName names the workload, and its space, block and network.
	planningName = "planning"

	// The block has room for 4 to 16 subnets, and there are names for 8.
	shortestCarve, longestCarve = 28, 30
	carvedNames                 = 8
	ownersPerSort               = 5
)

// planBlock overlaps subnets of the default space, which must make no difference.
func planBlock() netip.Prefix { return netip.MustParsePrefix("10.0.0.0/26") }

// planning works in a space of its own. Its callers carve, resize and delete the
// subnets of one small block while these have holders, and take addresses of both
// families from a network on which either family may run out first.
type planning struct{}

func (*planning) kinds() []history.Kind {
	return append(refusals{
		"carve-length":    {allotv1.ReasonNameTaken, allotv1.ReasonBlockFull},
		"carve-exact":     {allotv1.ReasonNameTaken, allotv1.ReasonOverlap},
		"grow":            {allotv1.ReasonSubnetNotFound, allotv1.ReasonRevisionMismatch, allotv1.ReasonOverlap, allotv1.ReasonWouldStrand},
		"shrink":          {allotv1.ReasonSubnetNotFound, allotv1.ReasonRevisionMismatch, allotv1.ReasonWouldStrand},
		"delete":          {allotv1.ReasonInUse},
		"allocate-carved": {allotv1.ReasonSubnetNotFound, allotv1.ReasonHoldsOther, allotv1.ReasonSubnetFull},
		"allocate-dual":   {allotv1.ReasonHoldsOther, allotv1.ReasonSubnetFull},
		"allocate-ipv6":   {allotv1.ReasonHoldsOther, allotv1.ReasonSubnetFull},
		"release":         nil,
	}.of(planningName), refusals{
		"list-subnets": nil, "list-holdings": nil, "get-block": nil,
	}.reads(planningName, allotv1.ReasonSpaceNotFound, allotv1.ReasonBlockNotFound)...)
}

func (*planning) setup(ctx context.Context, c *caller, _ int) error {
	err := c.create(ctx, planningName,
		&allotv1.CreateSpaceRequest{Name: planningName},
		&allotv1.CreateBlockRequest{Space: planningName, Block: &allotv1.Block{Name: planningName, Cidrs: []string{planBlock().String()}}},
		&allotv1.CreateNetworkRequest{Space: planningName, Network: &allotv1.Network{Name: planningName}})
	// Four IPv4 addresses and six IPv6 ones, for which IPv6-only holders compete too.
	for i, cidr := range []string{"10.0.1.0/30", "10.0.1.4/30", "fd00::/126", "fd00::4/126"} {
		if err != nil {
			break
		}
		err = c.mustChange(ctx, func() *history.Op {
			prefix := netip.MustParsePrefix(cidr)
			return c.edit(ctx, setUpKind, &history.PlanCall{
				Verb: history.Carve, Name: fmt.Sprint("n", i), Bits: prefix.Bits(), Exact: prefix,
			}, 0)
		})
	}
	return err
}

func (w *planning) step(ctx context.Context, c *caller, _ int) {
	switch roll := c.rand.IntN(100); {
	case roll < 56:
		w.replan(ctx, c)
	case roll < 76:
		count := oneOf(c, 1, 1, 2)
		c.grant(ctx, "allocate-dual", planOwner(c, "dual"), "", [2]int{count, count})
	case roll < 84:
		owner := planOwner(c, "six")
		c.revoke(ctx, owner)
		c.grant(ctx, "allocate-ipv6", owner, "", [2]int{0, oneOf(c, 1, 1, 2)})
	default:
		c.revoke(ctx, planOwner(c, oneOf(c, "dual", "dual", "six")))
	}
}

func planOwner(c *caller, sort string) string {
	return fmt.Sprintf("%s%d", sort, c.rand.IntN(ownersPerSort))
}

// replan looks at the block and acts on one name, racing those who do the same.
func (*planning) replan(ctx context.Context, c *caller) {
	subnets := c.readPlan(ctx, history.ListSubnets, c.coinFlip()).Subnets
	name := fmt.Sprintf("c%d", c.rand.IntN(carvedNames))
	i := slices.IndexFunc(subnets, func(v history.Version) bool { return v.Name == name })
	if i < 0 {
		carve(ctx, c, name)
		return
	}
	if c.rand.IntN(3) == 0 {
		c.edit(ctx, "delete", &history.PlanCall{Verb: history.Delete, Name: name}, 0)
		return
	}
	owner := planOwner(c, "carved")
	c.revoke(ctx, owner)
	if c.coinFlip() {
		c.grant(ctx, "allocate-carved", owner, name, [2]int{1, 0})
	}
	kind, bits := "grow", subnets[i].Prefix.Bits()-1
	if bits < shortestCarve || bits+2 <= longestCarve && c.coinFlip() {
		kind, bits = "shrink", bits+2
	}
	c.edit(ctx, kind, &history.PlanCall{Verb: history.Resize, Name: name, Bits: bits}, subnets[i].Revision)
}

func carve(ctx context.Context, c *caller, name string) {
	block := planBlock()
	bits := shortestCarve + c.rand.IntN(longestCarve-shortestCarve+1)
	kind, call := "carve-length", history.PlanCall{Verb: history.Carve, Name: name, Block: block, Bits: bits}
	if c.rand.IntN(3) != 0 {
		address := block.Addr().As4()
		address[3] += byte(c.rand.IntN(1 << (32 - block.Bits())))
		kind, call.Exact = "carve-exact", netip.PrefixFrom(netip.AddrFrom4(address), call.Bits).Masked()
	}
	again := call // as a new request, which only the name makes safe
	if op := c.edit(ctx, kind, &call, 0); op.Outcome == history.Unknown || op.Changed && c.coinFlip() {
		c.edit(ctx, kind, &again, 0)
	}
}

func (*planning) read(ctx context.Context, c *caller, linearizable bool) {
	c.readPlan(ctx, oneOf(c, planReads()...), linearizable)
}
