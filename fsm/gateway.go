package fsm

import (
	"cmp"
	"iter"
	"net/netip"
)

// A subnet's gateway may lie in another subnet of its space. That one's pool then has it marked,
// whoever holds it, so that no strategy chooses it.

func (n *subnet) hasOutsideGateway() bool {
	return n.Gateway.IsValid() && !n.Prefix.Contains(n.Gateway)
}

func subnetGatewayOrder(a, b *subnet) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), a.Gateway.Compare(b.Gateway), cmp.Compare(a.Name, b.Name)) < 0
}

// routedFrom yields the subnets whose gateway lies outside them, and in prefix.
func (s *State) routedFrom(space SpaceID, prefix netip.Prefix) iter.Seq[*subnet] {
	return s.subnetsByGateway.span(&subnet{Subnet: Subnet{Meta: Meta{Space: space}, Gateway: prefix.Addr()}}, func(n *subnet) bool {
		return s.format > firstFormat && n.Space == space && prefix.Contains(n.Gateway)
	})
}

// routedBy returns a subnet that has addr as its gateway without containing it, or nil.
func (s *State) routedBy(space SpaceID, addr netip.Addr) *subnet {
	if s.subnetsByGateway.empty() {
		return nil
	}
	return first(s.routedFrom(space, AddressLot(addr).Prefix))
}

// isGateway reports whether addr, which lies in n, is the gateway of any subnet.
func (s *State) isGateway(n *subnet, addr netip.Addr) bool {
	return addr == n.Gateway || s.routedBy(n.Space, addr) != nil
}

// markGateway reserves the gateway of a subnet that has just been stored, wherever it lies.
func (s *State) markGateway(n *subnet) {
	if s.format == firstFormat || !n.hasOutsideGateway() {
		return
	}
	if home := s.mutableAt(n.Space, n.Gateway); home != nil {
		home.pool.Take(n.Gateway)
	}
}

// unmarkGateway reverses markGateway for a subnet that has been removed or replaced.
func (s *State) unmarkGateway(n *subnet) {
	if s.format == firstFormat || !n.hasOutsideGateway() || s.occupied(n.Space, n.Gateway) || s.routedBy(n.Space, n.Gateway) != nil {
		return
	}
	if home := s.mutableAt(n.Space, n.Gateway); home != nil {
		home.pool.Free(n.Gateway)
	}
}

// isRouter reports whether a's holder knows that it has a gateway. A subnet's own goes to no other.
func (s *State) isRouter(a *Allocation) bool {
	return a.AllowGateway || a.Address == s.subnetContaining(a.Space, a.Address).Gateway
}

// checkGateway says whether n may have its gateway, if old (or nil) had another. For one that
// lies in old, the holder is reshape's concern.
func (t *txn) checkGateway(n, old *subnet) *Error {
	addr := n.Gateway
	if t.format == firstFormat || !addr.IsValid() || old != nil && addr == old.Gateway {
		return nil
	}
	if r := t.restAt(t.space, addr); r != nil && r.InUseUntil > t.now {
		return t.excuse(t.cooling(r))
	}
	home := t.subnetContaining(t.space, addr)
	if home == nil || home == old || t.isGateway(home, addr) && t.sees(&home.Meta) && t.allocationAt(t.space, addr) == nil {
		return nil
	}
	held, pin := t.allocationAt(t.space, addr), t.reservationAt(t.space, addr)
	switch {
	case held != nil && t.isRouter(held) && t.sees(&home.Meta):
		return nil
	case !t.edits(&home.Meta):
		return refuse(Denied, "ADMIN_ONLY", "the gateway %s lies in %s, where only a cluster admin can set an address aside",
			addr, t.describe(home))
	case held != nil:
		return t.excuse(refuse(Precondition, "GATEWAY_HELD",
			"the gateway is held: %s; if that is the router, update it with allowGateway, or else choose another gateway",
			t.nameHolders(only(held))))
	case pin != nil:
		return t.excuse(refuse(Precondition, "GATEWAY_HELD", "the gateway is reserved: %s; delete that reservation, or choose another gateway",
			t.namePins(only(pin))))
	}
	return t.excuse(home.checkNotDelegated("that client could give the gateway out, so choose another"))
}

func (v *View) gatewayRefusal(addr netip.Addr, of *subnet) *Error {
	return refuse(Precondition, "ADDRESS_IS_GATEWAY", "%s is the gateway of %s; set allowGateway if this is the router", addr, v.describe(of))
}
