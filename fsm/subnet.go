package fsm

import (
	"fmt"
	"iter"
	"math/big"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
)

// Subnet is one prefix that holds addresses.
type Subnet struct {
	Space  SpaceID      `cbor:"1,keyasint,omitzero"`
	Name   string       `cbor:"2,keyasint"`
	Prefix netip.Prefix `cbor:"3,keyasint,omitzero"`
	// Gateway is zero if there is none.
	Gateway  netip.Addr    `cbor:"4,keyasint,omitzero"`
	Ranges   []alloc.Range `cbor:"5,keyasint,omitempty"`
	Exclude  []alloc.Range `cbor:"6,keyasint,omitempty"`
	Strategy string        `cbor:"7,keyasint,omitzero"`
	Labels   Labels        `cbor:"8,keyasint,omitempty"`
	Revision uint64        `cbor:"9,keyasint,omitzero"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"10,keyasint,omitzero"`
}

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
	// used counts the holders of usable addresses.
	used  uint64
	epoch *byte
}

func subnetNameOrder(a, b *subnet) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Name < b.Name
}

func subnetPrefixOrder(a, b *subnet) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Prefix.Addr().Less(b.Prefix.Addr())
}

// subnetAt is a pivot for subnetPrefixOrder. The zero address comes first.
func subnetAt(space SpaceID, addr netip.Addr) *subnet {
	return &subnet{Subnet: Subnet{Space: space, Prefix: netip.PrefixFrom(addr, addr.BitLen())}}
}

// newSubnet checks that spec is sound and fits beside the other subnets of its space.
func (s *State) newSubnet(spec Subnet) (*subnet, *Error) {
	strategy, err := alloc.StrategyNamed(spec.Strategy)
	var pool *alloc.Pool
	if err == nil {
		pool, err = alloc.NewPool(alloc.Layout{
			Prefix: spec.Prefix, Gateway: spec.Gateway, Ranges: spec.Ranges, Exclude: spec.Exclude,
		})
	}
	if err != nil {
		return nil, refuse(Invalid, "INVALID_SUBNET", "%s: %v", &spec, err)
	}
	n := &subnet{Subnet: spec, pool: pool, strategy: strategy, epoch: s.epoch}
	if other := s.subnetsByName.get(n); other != nil {
		return nil, refuse(Exists, "NAME_TAKEN", "%s exists already; use it, or choose another name", other)
	}
	if other := first(s.subnetsOverlapping(spec.Space, spec.Prefix)); other != nil {
		return nil, refuse(Exists, "OVERLAP", "%s overlaps %s; choose a free prefix or another space", spec.Prefix, other)
	}
	return n, nil
}

func (s *State) putSubnet(n *subnet) {
	s.subnetsByName.put(n)
	s.subnetsByPrefix.put(n)
}

func (s *State) removeSubnet(n *subnet) {
	s.subnetsByName.remove(n)
	s.subnetsByPrefix.remove(n)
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

// subnetContaining returns the subnet that addr lies in, or nil.
func (s *State) subnetContaining(space SpaceID, addr netip.Addr) *subnet {
	if n := s.subnetsByPrefix.floor(subnetAt(space, addr)); n != nil && n.Space == space && n.Prefix.Contains(addr) {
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

func (s *State) findSubnet(scope Scope, ref Ref) (*subnet, *Error) {
	space, err := s.spaceID(scope)
	if err != nil {
		return nil, err
	}
	if ref.Prefix.IsValid() {
		if n := s.subnetContaining(space, ref.Prefix.Addr()); n != nil && n.Prefix == ref.Prefix {
			return n, nil
		}
	} else if n := s.subnetsByName.get(&subnet{Subnet: Subnet{Space: space, Name: ref.Name}}); n != nil {
		return n, nil
	}
	return nil, refuse(NotFound, "SUBNET_NOT_FOUND",
		"space %q has no subnet %s; check the name and the space, or create it", scope.Space, ref)
}

func (n *subnet) status() SubnetStatus {
	u := Usage{Total: n.pool.Total(), Used: new(big.Int).SetUint64(n.used), Cooling: new(big.Int), Free: n.pool.Available()}
	u.Reserved = new(big.Int).Sub(u.Total, u.Used)
	u.Reserved.Sub(u.Reserved, u.Free)
	return SubnetStatus{Subnet: &n.Subnet, Usage: u}
}

// Subnet returns one subnet.
func (s *State) Subnet(scope Scope, ref Ref) (SubnetStatus, *Error) {
	n, err := s.findSubnet(scope, ref)
	if err != nil {
		return SubnetStatus{}, err
	}
	return n.status(), nil
}

// Subnets returns up to limit subnets that begin after an address (zero: from
// the start), in address order, and whether more follow.
func (s *State) Subnets(scope Scope, after netip.Addr, limit int) (page []SubnetStatus, more bool, err *Error) {
	space, err := s.spaceID(scope)
	if err != nil {
		return nil, false, err
	}
	rest := s.subnetsByPrefix.span(subnetAt(space, after), func(n *subnet) bool { return n.Space == space })
	subnets, more := take(filter(rest, func(n *subnet) bool { return n.Prefix.Addr() != after }), limit)
	for _, n := range subnets {
		page = append(page, n.status())
	}
	return page, more, nil
}
