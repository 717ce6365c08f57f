package query

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// ExplainedError is [View.NotHeldError] with what the address is instead.
func (v *View) ExplainedError(addr netip.Addr) *record.Error {
	err := v.NotHeldError(addr)
	err.Explanation = v.Explain(addr)
	if err.Explanation.InRegion {
		err.Message = fmt.Sprintf("%s is %s", addr, err.Explanation)
		return err
	}
	err.Message += ": it is " + err.Explanation.String()
	// What is hidden from the caller may lie there, so it is not told that nothing does.
	if is := err.Explanation.State; (is == record.AddressInBlock || is == record.AddressOutsidePlan) &&
		(v.Limits.WithinSpace() || v.Restricted()) {
		err.Message += " that this credential sees"
	}
	return err
}

// Explain says what an address is for which [View.Lookup] finds no holder. A subnet or a block that the caller
// cannot see is like none.
func (v *View) Explain(addr netip.Addr) *record.Explanation {
	n := v.SubnetContaining(v.SpaceID, addr)
	if n == nil || !v.Sees(n) {
		if routed := v.routedThrough(addr); routed != nil {
			return explanationIn(routed, record.AddressGateway)
		}
		return v.explainWithoutSubnet(addr)
	}
	// What the layout says is told whoever has the address, so it gives no holder away.
	switch class, routed := n.Pool.Classify(addr), v.routedThrough(addr); {
	case n.Delegation != record.Delegation{}:
		e := explanationIn(n, record.AddressDelegated)
		e.Client, e.InRegion = n.Delegation.Client, v.RegionWith(&n.Subnet) != nil
		return e
	case addr == n.Gateway:
		return explanationIn(n, record.AddressGateway)
	case class == alloc.Unusable && addr == n.Prefix.Addr():
		return explanationIn(n, record.AddressNetwork)
	case class == alloc.Unusable:
		return explanationIn(n, record.AddressBroadcast)
	case routed != nil:
		return explanationIn(routed, record.AddressGateway)
	case class == alloc.Excluded:
		return v.explainExclusion(n, addr)
	}
	return v.explainUsable(n, addr)
}

func explanationIn(n *state.Subnet, is record.AddressState) *record.Explanation {
	return &record.Explanation{State: is, Subnet: n.Name, Prefix: n.Prefix}
}

// routedThrough returns a subnet that the caller sees, and that has addr as its gateway without containing it.
func (v *View) routedThrough(addr netip.Addr) *state.Subnet {
	return seq.Find(v.SubnetsWithGatewayIn(v.SpaceID, record.AddressRange(addr).Prefix), func(n *state.Subnet) bool { return v.Sees(n) })
}

func (v *View) explainWithoutSubnet(addr netip.Addr) *record.Explanation {
	for b := v.BlockContaining(v.SpaceID, record.AddressRange(addr).Prefix); b != nil; b = v.Blocks.Named(b.Space, b.Parent) {
		if v.Sees(b) {
			return &record.Explanation{State: record.AddressInBlock, Block: b.Name}
		}
	}
	return &record.Explanation{State: record.AddressOutsidePlan}
}

func (v *View) explainExclusion(n *state.Subnet, addr netip.Addr) *record.Explanation {
	e := explanationIn(n, record.AddressExcluded)
	if i := slices.IndexFunc(n.Exclude, func(r alloc.Range) bool { return r.Contains(addr) }); i >= 0 {
		e.Rule = "exclude " + n.Exclude[i].String()
		return e
	}
	policy := v.Policies.Named(n.Space, n.Policy)
	if policy == nil || addr.Is4In6() {
		e.Rule = "IPv4-mapped"
		return e
	}
	e.Policy = policy.Name
	switch i := slices.IndexFunc(policy.Offsets, func(o alloc.OffsetRange) bool { return o.Covers(n.Prefix, addr) }); {
	case !v.Sees(policy):
		e.Rule = "one of its rules"
	case i >= 0:
		e.Rule = fmt.Sprintf("offset %d, length %d", policy.Offsets[i].Offset, policy.Offsets[i].Length)
	default:
		e.Rule = fmt.Sprintf("last octet %d", addr.As16()[15])
	}
	return e
}

func (v *View) explainUsable(n *state.Subnet, addr netip.Addr) *record.Explanation {
	reserved, cooling := v.ReservationCovering(n.Space, addr), v.CooldownAt(n.Space, addr)
	if v.AllocationAt(n.Space, addr) != nil || v.SubnetWithGateway(n.Space, addr) != nil ||
		reserved != nil && !v.SeesHolding(n.Space, addr, reserved.Holder) ||
		cooling != nil && !v.SeesHolding(n.Space, addr, cooling.Holder) {
		return explanationIn(n, record.AddressUnavailable)
	}
	e := explanationIn(n, record.AddressFree)
	e.Reservation = reserved
	switch {
	case cooling != nil:
		e.State, e.Left, e.Quarantine = record.AddressCooling, max(0, cooling.Until-v.Now), cooling.QuarantineUntil > v.Now
	case reserved != nil:
		e.State = record.AddressReserved
	case n.Pool.Classify(addr) == alloc.Manual:
		e.State = record.AddressOutsideRanges
	default:
		e.Driver, e.Draining = n.Driver, n.Draining
	}
	return e
}
