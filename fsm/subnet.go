package fsm

import (
	"fmt"
	"iter"
	"math/big"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/alloc"
)

// Subnet is one prefix that holds addresses.
type Subnet struct {
	Meta
	Prefix netip.Prefix `cbor:"10,keyasint,omitzero"`
	// Gateway is zero if there is none.
	Gateway      netip.Addr    `cbor:"11,keyasint,omitzero"`
	Ranges       []alloc.Range `cbor:"12,keyasint,omitempty"`
	Exclude      []alloc.Range `cbor:"13,keyasint,omitempty"`
	Strategy     string        `cbor:"14,keyasint,omitzero"`
	Policy       string        `cbor:"15,keyasint,omitzero"`
	Network      string        `cbor:"16,keyasint,omitzero"`
	Priority     int32         `cbor:"17,keyasint,omitzero"`
	HostSelector Labels        `cbor:"18,keyasint,omitempty"`
	Draining     bool          `cbor:"19,keyasint,omitzero"`
	UseEnds      bool          `cbor:"20,keyasint,omitzero"`
	Options      *Options      `cbor:"21,keyasint,omitzero"`
	// Since is the revision at which it was created.
	Since    uint64        `cbor:"22,keyasint,omitzero"`
	Cooldown time.Duration `cbor:"23,keyasint,omitzero"`
	Driver   string        `cbor:"24,keyasint,omitzero"`
	// Delegation is zero unless the subnet was handed to a client of this cluster as a driver.
	Delegation Delegation `cbor:"25,keyasint,omitzero"`
}

// strategyEUI64 derives the address from the holder's MAC.
const strategyEUI64 = "eui64"

func (s *Subnet) String() string { return fmt.Sprintf("subnet %q (%s)", s.Name, s.Prefix) }

// Ref refers to a subnet by exactly one of its name and its prefix.
type Ref struct {
	Name   string       `cbor:"1,keyasint,omitzero"`
	Prefix netip.Prefix `cbor:"2,keyasint,omitzero"`
}

func (r Ref) String() string {
	if r.Prefix.IsValid() {
		return r.Prefix.String()
	}
	return fmt.Sprintf("%q", r.Name)
}

// Usage counts each usable address of a subnet once.
type Usage struct {
	Total, Used, Cooling, Reserved, Free *big.Int
}

// SubnetStatus is a subnet and how full it is.
type SubnetStatus struct {
	*Subnet
	// Block is the name of the block that it lies in, if any.
	Block string
	Usage Usage
}

// subnet is a Subnet with what changes as addresses come and go. Change it only
// through [State.mutable].
type subnet struct {
	Subnet
	// last is the address last chosen automatically.
	last     netip.Addr
	pool     *alloc.Pool
	strategy alloc.Strategy
	link     *Link
	// used and cooling count the usable addresses that are held, and that rest. The
	// pool marks those and the pinned ones.
	used, cooling uint64
	epoch         *byte
}

func subnetNameOrder(a, b *subnet) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Name < b.Name
}

func subnetPrefixOrder(a, b *subnet) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Prefix.Addr().Less(b.Prefix.Addr())
}

func subnetTenantOrder(a, b *subnet) bool {
	return a.Tenant < b.Tenant || a.Tenant == b.Tenant && a.Name < b.Name
}

// subnetAt is a pivot for subnetPrefixOrder. The zero address comes first.
func subnetAt(space SpaceID, addr netip.Addr) *subnet {
	return &subnet{Subnet: Subnet{Meta: Meta{Space: space}, Prefix: netip.PrefixFrom(addr, addr.BitLen())}}
}

func (s *Subnet) layout(policy *Policy) alloc.Layout {
	layout := alloc.Layout{Prefix: s.Prefix, Gateway: s.Gateway, Ranges: s.Ranges, Exclude: s.Exclude, UseEnds: s.UseEnds}
	if s.Delegation != (Delegation{}) {
		layout.Exclude = []alloc.Range{alloc.RangeOf(s.Prefix)}
	}
	if policy != nil {
		layout.Offsets, layout.LastOctets = policy.Offsets, policy.LastOctets
	}
	return layout
}

// newSubnet checks spec on its own, and returns it with nothing taken. shapes may be nil.
func (s *State) newSubnet(spec Subnet, policy *Policy, shapes *alloc.Shapes) (*subnet, *Error) {
	n := &subnet{Subnet: spec, epoch: s.epoch}
	n.link = &Link{Subnet: n.Name, Prefix: n.Prefix, Gateway: n.Gateway, Network: n.Network, Options: n.Options}
	var err error
	if n.strategy, err = alloc.StrategyNamed(spec.Strategy); err == nil {
		n.pool, err = shapes.NewPool(spec.layout(policy))
	}
	if err == nil && spec.Strategy == strategyEUI64 {
		_, err = alloc.EUI64(spec.Prefix, MAC{2})
	}
	if err == nil {
		err = spec.Options.check(spec.Prefix)
	}
	if err != nil {
		return nil, refuse(Invalid, "INVALID_SUBNET", "%s: %v", &spec, err)
	}
	return n, nil
}

func (s *State) subnetIndexes() [5]index[subnet] {
	return [...]index[subnet]{s.subnetsByName.index, s.subnetsByPrefix, s.subnetsByNetwork, s.subnetsByTenant, s.subnetsByGateway}
}

func (s *State) putSubnet(n *subnet) {
	for _, x := range s.subnetIndexes() {
		x.put(n)
	}
}

func (s *State) removeSubnet(n *subnet) {
	for _, x := range s.subnetIndexes() {
		x.remove(n)
	}
}

// mutable returns n, or a copy that has replaced it if a frozen state shares it.
func (s *State) mutable(n *subnet) *subnet {
	if n.epoch == s.epoch {
		return n
	}
	own := *n
	own.epoch, own.pool = s.epoch, n.pool.Clone()
	s.putSubnet(&own)
	return &own
}

// mutableAt returns the mutable subnet that addr lies in, or nil.
func (s *State) mutableAt(space SpaceID, addr netip.Addr) *subnet {
	if n := s.subnetContaining(space, addr); n != nil {
		return s.mutable(n)
	}
	return nil
}

// subnetContaining returns the subnet that addr lies in, or nil.
func (s *State) subnetContaining(space SpaceID, addr netip.Addr) *subnet {
	var pivot subnet // subnetAt would allocate it.
	pivot.Space, pivot.Prefix = space, netip.PrefixFrom(addr, addr.BitLen())
	if n := s.subnetsByPrefix.floor(&pivot); n != nil && n.Space == space && n.Prefix.Contains(addr) {
		return n
	}
	return nil
}

func (s *State) subnetsOverlapping(space SpaceID, prefix netip.Prefix) iter.Seq[*subnet] {
	start := s.subnetContaining(space, prefix.Addr())
	if start == nil {
		start = subnetAt(space, prefix.Addr())
	}
	return s.subnetsByPrefix.span(start, func(n *subnet) bool { return n.Space == space && n.Prefix.Overlaps(prefix) })
}

func (v *View) findSubnet(ref Ref) (*subnet, *Error) {
	if !ref.Prefix.IsValid() {
		return v.subnetsByName.find(v, v.space, ref.Name)
	}
	if n := v.subnetContaining(v.space, ref.Prefix.Addr()); n != nil && n.Prefix == ref.Prefix && v.sees(&n.Meta) {
		return n, nil
	}
	return nil, v.subnetsByName.missing(v, v.space, ref.String())
}

// mark takes addr in the pool, and adds it to one of n's counts.
func (n *subnet) mark(addr netip.Addr, count *uint64) {
	if n.pool.Take(addr); n.pool.Usable().Contains(addr) {
		*count++
	}
}

func (n *subnet) uncount(addr netip.Addr, count *uint64) {
	if n.pool.Usable().Contains(addr) {
		*count--
	}
}

// occupy marks in the new subnet n all that is held, pinned, resting or another's gateway in its prefix.
// It returns how many records that took.
func (s *State) occupy(n *subnet) (visited int) {
	for a := range s.allocationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		visited++
		n.mark(a.Address, &n.used)
	}
	for r := range s.reservationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		visited++
		n.pool.Take(r.Address)
	}
	for r := range s.restsIn(n.Space, n.Prefix) {
		visited++
		n.mark(r.Address, &n.cooling)
	}
	for other := range s.routedFrom(n.Space, n.Prefix) {
		visited++
		n.pool.Take(other.Gateway)
	}
	return visited
}

func (n *subnet) usage() Usage {
	return usageOf(n.pool.Total(), n.used, n.cooling, n.pool.Available())
}

func (s *State) statusOf(n *subnet) SubnetStatus {
	return SubnetStatus{Subnet: &n.Subnet, Block: s.blockContaining(n.Space, n.Prefix).nameOrRoot(), Usage: n.usage()}
}

// Subnet returns one subnet.
func (v *View) Subnet(ref Ref) (SubnetStatus, *Error) {
	n, err := v.findSubnet(ref)
	if err != nil {
		return SubnetStatus{}, err
	}
	return v.statusOf(n), nil
}
