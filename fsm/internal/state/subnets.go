package state

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// Subnet is a subnet's record with what follows from it.
type Subnet struct {
	record.Subnet `cbor:"1,keyasint"`
	// Occupancy changes only in what [State.Mutable] returns.
	*Occupancy
	Picker alloc.Strategy     `cbor:"-"`
	Info   *record.SubnetInfo `cbor:"-"`
}

type subnetTables struct {
	// Subnets are keyed by prefix.
	Subnets                           *Catalog[Subnet]
	subnetsByNetwork, derivingSubnets *table.Index[Subnet]
	// SubnetsByGateway has those whose gateway lies outside them.
	SubnetsByGateway *table.Index[Subnet]
}

func (s *State) declareSubnets() {
	markGateways := counting(s.markGateway, func(a, b *Subnet) bool { return a.Gateway == b.Gateway && a.Prefix == b.Prefix })
	seat := counting(s.seatSubnet, sameSeat)
	carve := counting(func(n *Subnet, step int) { s.countCarved(&n.Meta, step, n.Prefix) },
		func(a, b *Subnet) bool { return a.Tenant == b.Tenant && a.Prefix == b.Prefix })
	label := counting(s.listSubnetLabels, func(a, b *Subnet) bool { return a.Prefix == b.Prefix && slices.Equal(a.Labels, b.Labels) })
	s.Subnets = declareNamed(s, InSpace, record.ReasonSubnetNotFound, kind[Subnet]{
		name: "subnet", number: subnetKind, less: subnetPrefixOrder, references: subnetReferences, check: s.checkSubnet,
		derive: func(before, after *Subnet) {
			s.lastSubnet = nil
			seat(before, after) // First, since a gateway may change the pool.
			markGateways(before, after)
			carve(before, after)
			label(before, after)
		},
	})
	s.subnetsByNetwork = index(s.Subnets.Table, subnetNetworkOrder, func(n *Subnet) bool { return n.Network != "" })
	s.derivingSubnets = index(s.Subnets.Table, subnetNetworkOrder, func(n *Subnet) bool {
		return n.Network != "" && n.Strategy == record.StrategyEUI64
	})
	s.SubnetsByGateway = index(s.Subnets.Table, subnetGatewayOrder, (*Subnet).hasOutsideGateway)
}

func subnetReferences(n *Subnet, r resolver) int {
	changed := r.resolve(networkKind, n.Space, &n.Network) + r.resolve(policyKind, n.Space, &n.Policy) + r.resolve(driverKind, 0, &n.Driver)
	changed += tagReferences(n.Space, &n.Tags, r)
	if n.Info != nil && n.Info.Network != n.Network {
		if changed++; r.write {
			n.Info = InfoOf(&n.Subnet)
		}
	}
	return changed
}

// InfoOf returns what a subnet's holders need to know of it.
func InfoOf(n *record.Subnet) *record.SubnetInfo {
	return &record.SubnetInfo{Name: n.Name, Prefix: n.Prefix, Gateway: n.Gateway, Network: n.Network, Options: n.Options}
}

func (s *State) checkSubnet(stored *Subnet) error {
	n, err := s.NewSubnet(stored.Subnet, s.Policies.Named(stored.Space, stored.Policy), nil)
	if err != nil {
		return err
	}
	if s.Subnets.Named(n.Space, n.Name) != nil || seq.First(s.SubnetsOverlapping(n.Space, n.Prefix)) != nil {
		return fmt.Errorf("%s clashes with another", n)
	}
	if stored.Occupancy != nil {
		n.Last = stored.Last
	}
	*stored = *n
	return nil
}

// Bytes includes the pool, with nothing taken.
func (n *Subnet) Bytes() int64 {
	const spanBytes = 40 // for each run of addresses
	bytes := 1280 + n.Meta.Bytes() + n.IndexBytes(1) + n.HostSelector.Bytes() + n.TagBytes() +
		64*int64(len(n.Ranges)+len(n.Exclude)) + spanBytes*int64(n.Pool.LayoutSpans())
	if n.Network != "" {
		bytes += seatBytes
	}
	if n.Options != nil {
		bytes += 256 + 2*int64(n.Info.OptionBytes())
	}
	return bytes
}

func subnetPrefixOrder(a, b *Subnet) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Prefix.Addr().Less(b.Prefix.Addr())
}

func subnetNetworkOrder(a, b *Subnet) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Network, b.Network), CompareTurns(a, b)) < 0
}

// CompareTurns sorts the subnets of a network in the order in which they are tried.
func CompareTurns(a, b *Subnet) int {
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), a.CompareAge(&b.Subnet), a.Prefix.Addr().Compare(b.Prefix.Addr()))
}

// SubnetAt is a pivot for subnetPrefixOrder. The zero address comes first.
func SubnetAt(space record.SpaceID, addr netip.Addr) *Subnet {
	return &Subnet{Subnet: record.Subnet{Meta: record.Meta{Space: space}, Prefix: netip.PrefixFrom(addr, addr.BitLen())}}
}

// NewSubnet checks spec on its own, and returns it with nothing taken. shapes may be nil.
func (s *State) NewSubnet(spec record.Subnet, policy *record.Policy, shapes *alloc.Shapes) (*Subnet, *record.Error) {
	n := &Subnet{Subnet: spec, Occupancy: &Occupancy{epoch: s.epoch}, Info: InfoOf(&spec)}
	var err error
	if n.Picker, err = alloc.StrategyNamed(spec.Strategy); err == nil {
		n.Pool, err = shapes.NewPool(spec.Layout(policy))
	}
	if err == nil && spec.Strategy == record.StrategyEUI64 {
		_, err = alloc.EUI64(spec.Prefix, record.MAC{2})
	}
	if err == nil {
		err = spec.Options.Check(spec.Prefix)
	}
	if err != nil {
		return nil, record.Invalid.Errorf(record.ReasonInvalidSubnet, "%s: %v", &spec, err)
	}
	return n, nil
}

// SubnetContaining returns the subnet that addr lies in, or nil.
func (s *State) SubnetContaining(space record.SpaceID, addr netip.Addr) *Subnet {
	if n := s.lastSubnet; n != nil && n.Space == space && n.Prefix.Contains(addr) {
		return n
	}
	var pivot Subnet // SubnetAt would allocate it.
	pivot.Space, pivot.Prefix = space, netip.PrefixFrom(addr, addr.BitLen())
	if n := s.Subnets.Floor(&pivot); n != nil && n.Space == space && n.Prefix.Contains(addr) {
		return n
	}
	return nil
}

// SubnetFrom returns the first subnet that begins at addr or later, or nil.
func (s *State) SubnetFrom(space record.SpaceID, addr netip.Addr) *Subnet {
	var pivot Subnet
	pivot.Space, pivot.Prefix = space, netip.PrefixFrom(addr, addr.BitLen())
	if n := ceiling(s.Subnets.Index, &pivot); n != nil && n.Space == space {
		return n
	}
	return nil
}

// SubnetsOverlapping yields them in address order.
func (s *State) SubnetsOverlapping(space record.SpaceID, prefix netip.Prefix) iter.Seq[*Subnet] {
	start := s.SubnetContaining(space, prefix.Addr())
	if start == nil {
		start = SubnetAt(space, prefix.Addr())
	}
	return s.Subnets.Span(start, func(n *Subnet) bool { return n.Space == space && n.Prefix.Overlaps(prefix) })
}

// SubnetsOn yields a network's subnets in the order in which they are tried.
func (s *State) SubnetsOn(space record.SpaceID, network string) iter.Seq[*Subnet] {
	return subnetsOn(s.subnetsByNetwork, space, network)
}

// DerivingSubnetsOn is SubnetsOn for those that derive an address from a MAC.
func (s *State) DerivingSubnetsOn(space record.SpaceID, network string) iter.Seq[*Subnet] {
	return subnetsOn(s.derivingSubnets, space, network)
}

func subnetsOn(x *table.Index[Subnet], space record.SpaceID, network string) iter.Seq[*Subnet] {
	pivot := &Subnet{Subnet: record.Subnet{Meta: record.Meta{Space: space}, Network: network, Priority: math.MinInt32}}
	return x.Span(pivot, func(n *Subnet) bool { return n.Space == space && n.Network == network })
}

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
