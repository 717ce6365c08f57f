package alloc

import (
	"errors"
	"fmt"
	"net/netip"
	"sort"
)

// Layout says what each address of a prefix is for. Ranges and exclusions must
// lie inside the prefix; they may overlap, come in any order, and cover its
// unusable ends.
type Layout struct {
	Prefix netip.Prefix
	// Gateway is never chosen automatically. It may lie outside the prefix.
	// The zero value means none.
	Gateway netip.Addr
	// Ranges bound automatic choice. With none, all usable addresses are in range.
	Ranges []Range
	// Exclude lists addresses that nobody may be given.
	Exclude []Range
	// Offsets are excluded too. They are clipped, so one list fits any prefix.
	Offsets []OffsetRange
	// LastOctets excludes every address that ends in one of these bytes.
	LastOctets []byte
	// UseEnds makes the prefix's first and last address usable too.
	UseEnds bool
}

func (l Layout) usable() Range {
	if l.UseEnds {
		return RangeOf(l.Prefix)
	}
	return Usable(l.Prefix)
}

// Class is what a layout makes of an address, whether or not it is taken.
type Class int

// An address has the first class that fits it.
const (
	// Outside is not in the prefix.
	Outside Class = iota
	// Unusable is in the prefix but not in [Pool.Usable].
	Unusable
	// Gateway is the layout's gateway.
	Gateway
	// Excluded is refused even to an exact request.
	Excluded
	// Manual is outside the ranges, so is given only to an exact request.
	Manual
	// Automatic may be chosen by a [Strategy].
	Automatic
)

func (l Layout) validate() error {
	if !l.Prefix.IsValid() {
		return errors.New("the prefix is missing or invalid; give a CIDR such as 192.0.2.0/24")
	}
	if _, err := ParsePrefix(l.Prefix.String()); err != nil {
		return err
	}
	if err := l.validateGateway(); err != nil {
		return err
	}
	if err := l.validateRanges("range", l.Ranges); err != nil {
		return err
	}
	return l.validateRanges("exclusion", l.Exclude)
}

func (l Layout) validateGateway() error {
	if !l.Gateway.IsValid() {
		return nil
	}
	if _, err := ParseAddr(l.Gateway.String()); err != nil {
		return fmt.Errorf("gateway: %w", err)
	}
	if l.Gateway.Is4() != l.Prefix.Addr().Is4() {
		return fmt.Errorf("gateway %s is %s but %s is %s; give a gateway of the same family, or none",
			l.Gateway, family(l.Gateway), l.Prefix, family(l.Prefix.Addr()))
	}
	// The first address of an IPv6 prefix belongs to its routers, so only IPv4 is checked.
	if usable := l.usable(); l.Gateway.Is4() && l.Prefix.Contains(l.Gateway) && !usable.Contains(l.Gateway) {
		role := "broadcast"
		if l.Gateway == l.Prefix.Addr() {
			role = "network"
		}
		return fmt.Errorf("gateway %s is the %s address of %s; choose one from %s to %s",
			l.Gateway, role, l.Prefix, usable.First, usable.Last)
	}
	return nil
}

func (l Layout) validateRanges(kind string, ranges []Range) error {
	for _, r := range ranges {
		if !l.Prefix.Contains(r.First) || !l.Prefix.Contains(r.Last) {
			whole := RangeOf(l.Prefix)
			return fmt.Errorf("%s %s is not inside %s; keep it between %s and %s",
				kind, r, l.Prefix, whole.First, whole.Last)
		}
		if r.Last.Less(r.First) {
			return fmt.Errorf("%s %s ends before it starts; put the lower address first", kind, r)
		}
	}
	return nil
}

func family(addr netip.Addr) string {
	if addr.Is4() {
		return "IPv4"
	}
	return "IPv6"
}

// plan is a layout compiled for lookup. It never changes, so clones share it.
type plan struct {
	prefix   netip.Prefix
	gateway  netip.Addr
	usable   interval
	excluded intervals
	// automatic ignores octets, which is too periodic to be intervals.
	automatic intervals
	// base is this plan with nothing withheld, or nil if this is that.
	base   *plan
	octets *octetMask
	// shift, if set, is to be added to those intervals, which belong to another prefix of the same shape.
	shift *uint128
	// ranks is nil unless there are many automatic intervals.
	ranks *ranks
}

var mapped = netip.PrefixFrom(netip.AddrFrom16([16]byte{10: 0xff, 11: 0xff}), 96)

func compile(l Layout) (*plan, error) {
	if err := l.validate(); err != nil {
		return nil, err
	}
	whole, usable := intervalOf(RangeOf(l.Prefix)), intervalOf(l.usable())

	excluded := intervalsOf(l.Exclude)
	for _, offsets := range l.Offsets {
		if span, ok := offsets.within(whole); ok {
			excluded = append(excluded, span)
		}
	}
	// ParseAddr refuses IPv4-mapped addresses, so a holder could never name one to release it.
	if l.Prefix.Contains(mapped.Addr()) {
		excluded = append(excluded, intervalOf(RangeOf(mapped)))
	}
	p := &plan{prefix: l.Prefix, gateway: l.Gateway, usable: usable, excluded: merged(excluded), octets: maskOf(l.LastOctets)}

	p.automatic = intervals{whole}
	if len(l.Ranges) > 0 {
		p.automatic = merged(intervalsOf(l.Ranges))
	}
	var special []interval
	for _, end := range []uint128{whole.first, whole.last} {
		if !usable.contains(end) {
			special = append(special, interval{end, end})
		}
	}
	if l.Prefix.Contains(l.Gateway) {
		special = append(special, intervalOf(Range{l.Gateway, l.Gateway}))
	}
	p.automatic = p.automatic.without(merged(special)).without(p.excluded)
	if len(p.automatic) > rankStride {
		p.ranks = new(p.countAutomatic())
	}
	return p, nil
}

// ranks counts the automatic addresses: all of them, and those before every rankStride-th interval.
type ranks struct {
	total  uint128
	before []uint128
}

const rankStride = 16

func (p *plan) countAutomatic() (r ranks) {
	if p.ranks != nil {
		return *p.ranks
	}
	for i, span := range p.automatic {
		if i > 0 && i%rankStride == 0 {
			r.before = append(r.before, r.total)
		}
		r.total = r.total.add(p.octets.countUnmasked(span))
	}
	return r
}

func (p *plan) classify(addr netip.Addr) Class {
	offset := offsetOf(addr)
	switch {
	case !p.prefix.Contains(addr):
		return Outside
	case !p.usable.contains(offset):
		return Unusable
	case addr == p.gateway:
		return Gateway
	case p.isAutomatic(offset):
		return Automatic
	case p.isExcluded(offset):
		return Excluded
	default:
		return Manual
	}
}

func (p *plan) isAutomatic(offset uint128) bool {
	return !p.octets.has(offset) && p.automatic.contains(p.unshifted(offset))
}

func (p *plan) isExcluded(offset uint128) bool {
	return p.octets.has(offset) || p.excluded.contains(p.unshifted(offset))
}

func (p *plan) unshifted(offset uint128) uint128 {
	if p.shift == nil {
		return offset
	}
	return offset.sub(*p.shift)
}

func (p *plan) shifted(span interval) interval {
	if p.shift == nil {
		return span
	}
	return interval{span.first.add(*p.shift), span.last.add(*p.shift)}
}

// automaticFrom drops the automatic intervals, still to be shifted, that end before an offset.
func (p *plan) automaticFrom(rest intervals, offset uint128) intervals {
	return rest[sort.Search(len(rest), func(i int) bool { return !p.shifted(rest[i]).last.less(offset) }):]
}

// Shapes makes pools whose layouts all have the same Offsets and LastOctets. Those that differ only
// in where they lie share what is compiled, so many cost little more than one. The zero value is ready.
type Shapes struct{ first map[shape]*Pool }

type shape struct {
	bits, bitLen     int
	lastOctet        byte
	useEnds, gateway bool
	gatewayOffset    uint128
}

// NewPool is [NewPool], which is all that it does on a nil Shapes.
func (s *Shapes) NewPool(l Layout) (*Pool, error) {
	if s == nil || len(l.Ranges)+len(l.Exclude) > 0 || l.Prefix.Overlaps(mapped) {
		return NewPool(l)
	}
	if err := l.validate(); err != nil {
		return nil, err
	}
	base := offsetOf(l.Prefix.Addr())
	key := shape{bits: l.Prefix.Bits(), bitLen: l.Prefix.Addr().BitLen(), lastOctet: byte(base.lo), useEnds: l.UseEnds}
	if key.gateway = l.Prefix.Contains(l.Gateway); key.gateway {
		key.gatewayOffset = offsetOf(l.Gateway).sub(base)
	}
	like := s.first[key]
	if like == nil {
		pool, err := NewPool(l)
		if s.first == nil {
			s.first = map[shape]*Pool{}
		}
		if err == nil {
			s.first[key] = pool.Clone()
		}
		return pool, err
	}
	plan := *like.plan
	plan.prefix, plan.gateway, plan.shift = l.Prefix, l.Gateway, new(base.sub(offsetOf(like.plan.prefix.Addr())))
	plan.usable = plan.shifted(plan.usable)
	return &Pool{plan: &plan, taken: like.taken.clone(), available: like.available}, nil
}
