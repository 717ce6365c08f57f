package traffic

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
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
type planning struct {
	// founded counts the steps of setup that are done.
	founded int
}

func (*planning) kinds() []history.Kind {
	kind := func(name string, refusals ...string) history.Kind {
		return history.Kind{Workload: planningName, Name: name, Refusals: refusals}
	}
	kinds := []history.Kind{
		kind("carve-length", "NAME_TAKEN", "BLOCK_FULL"),
		kind("carve-exact", "NAME_TAKEN", "OVERLAP"),
		kind("grow", "SUBNET_NOT_FOUND", "REVISION_MISMATCH", "OVERLAP", "WOULD_STRAND"),
		kind("shrink", "SUBNET_NOT_FOUND", "REVISION_MISMATCH", "WOULD_STRAND"),
		kind("delete", "IN_USE"),
		kind("allocate-carved", "SUBNET_NOT_FOUND", "HOLDS_OTHER", "SUBNET_FULL"),
		kind("allocate-dual", "HOLDS_OTHER", "SUBNET_FULL"),
		kind("allocate-ipv6", "HOLDS_OTHER", "SUBNET_FULL"),
		kind("release"),
	}
	for _, verb := range planReads() {
		// A node may have yet to hear of the space or the block.
		kinds = append(kinds, kind(surveyKind(verb, false), "SPACE_NOT_FOUND", "BLOCK_NOT_FOUND"), kind(surveyKind(verb, true)))
	}
	return kinds
}

func (w *planning) setup(ctx context.Context, c *caller, _ int) error {
	create := func(kind string, send sender) func() *history.Op {
		return func() *history.Op {
			op := c.newOp(planningName, kind)
			op.Changed = c.write(ctx, op, send, func() bool { return false }) != nil
			return op
		}
	}
	steps := []func() *history.Op{
		create("create-space", func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
			return api.CreateSpace(ctx, &allotv1.CreateSpaceRequest{Name: planningName, RequestId: requestID})
		}),
		create("create-block", func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
			block := &allotv1.Block{Name: planningName, Cidrs: []string{planBlock().String()}}
			return api.CreateBlock(ctx, &allotv1.CreateBlockRequest{Space: planningName, Block: block, RequestId: requestID})
		}),
		create("create-network", func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
			network := &allotv1.Network{Name: planningName}
			return api.CreateNetwork(ctx, &allotv1.CreateNetworkRequest{Space: planningName, Network: network, RequestId: requestID})
		}),
	}
	// Four IPv4 addresses and six IPv6 ones, for which IPv6-only holders compete too.
	for i, cidr := range []string{"10.0.1.0/30", "10.0.1.4/30", "fd00::/126", "fd00::4/126"} {
		steps = append(steps, func() *history.Op {
			prefix := netip.MustParsePrefix(cidr)
			call := &history.PlanCall{Verb: history.Carve, Name: fmt.Sprintf("n%d", i), Bits: prefix.Bits(), Exact: prefix}
			return c.edit(ctx, createSubnetKind, call, 0)
		})
	}
	for ; w.founded < len(steps); w.founded++ {
		if op := steps[w.founded](); !op.Changed {
			return fmt.Errorf("lay out space %s: %s", planningName, op)
		}
	}
	return nil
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
	subnets := c.survey(ctx, history.ListSubnets, c.rand.IntN(2) == 0).Subnets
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
	if c.rand.IntN(2) == 0 {
		c.grant(ctx, "allocate-carved", owner, name, [2]int{1, 0})
	}
	kind, bits := "grow", subnets[i].Prefix.Bits()-1
	if bits < shortestCarve || bits+2 <= longestCarve && c.rand.IntN(2) == 0 {
		kind, bits = "shrink", bits+2
	}
	c.edit(ctx, kind, &history.PlanCall{Verb: history.Resize, Name: name, Bits: bits}, subnets[i].Revision)
}

func carve(ctx context.Context, c *caller, name string) {
	block := planBlock()
	kind, call := "carve-length", history.PlanCall{Verb: history.Carve, Name: name, Block: block, Bits: shortestCarve + c.rand.IntN(longestCarve-shortestCarve+1)}
	if c.rand.IntN(3) != 0 {
		address := block.Addr().As4()
		address[3] += byte(c.rand.IntN(1 << (32 - block.Bits())))
		kind, call.Exact = "carve-exact", netip.PrefixFrom(netip.AddrFrom4(address), call.Bits).Masked()
	}
	again := call // as a new request, which only the name makes safe
	if op := c.edit(ctx, kind, &call, 0); op.Outcome == history.Unknown || op.Changed && c.rand.IntN(2) == 0 {
		c.edit(ctx, kind, &again, 0)
	}
}

func (*planning) read(ctx context.Context, c *caller, linearizable bool) {
	c.survey(ctx, oneOf(c, planReads()...), linearizable)
}
