package state

import (
	"cmp"
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// A subnet's gateway may lie in another subnet of its space. That one's pool then has it marked,
// whoever holds it, so that no strategy chooses it.

func (n *Subnet) hasOutsideGateway() bool {
	return n.Gateway.IsValid() && !n.Prefix.Contains(n.Gateway)
}

func subnetGatewayOrder(a, b *Subnet) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), a.Gateway.Compare(b.Gateway), cmp.Compare(a.Name, b.Name)) < 0
}

// SubnetsWithGatewayIn yields the subnets whose gateway lies outside them, and in prefix.
func (s *State) SubnetsWithGatewayIn(space record.SpaceID, prefix netip.Prefix) iter.Seq[*Subnet] {
	pivot := &Subnet{Subnet: record.Subnet{Meta: record.Meta{Space: space}, Gateway: prefix.Addr()}}
	return s.SubnetsByGateway.Span(pivot, func(n *Subnet) bool { return s.HasFormat(2) && n.Space == space && prefix.Contains(n.Gateway) })
}

// SubnetWithGateway returns a subnet that has addr as its gateway without containing it, or nil.
func (s *State) SubnetWithGateway(space record.SpaceID, addr netip.Addr) *Subnet {
	if s.SubnetsByGateway.Empty() {
		return nil
	}
	return seq.First(s.SubnetsWithGatewayIn(space, record.AddressRange(addr).Prefix))
}

// IsGateway reports whether addr, which lies in n, is the gateway of any subnet.
func (s *State) IsGateway(n *Subnet, addr netip.Addr) bool {
	return addr == n.Gateway || s.SubnetWithGateway(n.Space, addr) != nil
}

// IsRouter reports whether a's holder knows that it has a gateway. A subnet's own goes to no other.
func (s *State) IsRouter(a *record.Allocation) bool {
	return a.AllowGateway || a.Address == s.SubnetContaining(a.Space, a.Address).Gateway
}
