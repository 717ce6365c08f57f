package alloc

import (
	"iter"
	"math/bits"
	"net/netip"

	"go4.org/netipx"
)

// This file has the arithmetic of splitting and merging subnets.

// Split returns the prefixes of a greater length that make up one, in address order. The caller bounds their number.
func Split(prefix netip.Prefix, length int) (parts []netip.Prefix) {
	for addr := prefix.Addr(); prefix.Contains(addr); addr = netipx.PrefixLastIP(parts[len(parts)-1]).Next() {
		parts = append(parts, netip.PrefixFrom(addr, length))
	}
	return parts
}

// AtSameOffset returns the address that lies as far into to as addr does into from, if to is large enough.
func AtSameOffset(addr netip.Addr, from, to netip.Prefix) (netip.Addr, bool) {
	offset, whole := offsetOf(addr).sub(offsetOf(from.Addr())), intervalOf(RangeOf(to))
	return whole.first.add(offset).addrLike(to.Addr()), !whole.last.sub(whole.first).less(offset)
}

// AtSameEnd is AtSameOffset, but counts from the end for an address in the upper half of from.
func AtSameEnd(addr netip.Addr, from, to netip.Prefix) (netip.Addr, bool) {
	old, whole := intervalOf(RangeOf(from)), intervalOf(RangeOf(to))
	if back := old.last.sub(offsetOf(addr)); back.less(offsetOf(addr).sub(old.first)) {
		return whole.last.sub(back).addrLike(to.Addr()), !whole.last.sub(whole.first).less(back)
	}
	return AtSameOffset(addr, from, to)
}

// Within returns the part of r that lies in a prefix of its family, if there is any.
func (r Range) Within(prefix netip.Prefix) (Range, bool) {
	span, ok := intervalOf(r).overlap(intervalOf(RangeOf(prefix)))
	return span.rangeLike(prefix.Addr()), ok
}

func (i interval) rangeLike(family netip.Addr) Range {
	return Range{i.first.addrLike(family), i.last.addrLike(family)}
}

// Subtract returns the addresses of ranges that are not in cut, joined and in order. All are of one family.
func Subtract(ranges, cut []Range) (left []Range) {
	for _, span := range merged(intervalsOf(ranges)).without(merged(intervalsOf(cut))) {
		left = append(left, span.rangeLike(ranges[0].First))
	}
	return left
}

// OffsetRanges returns the usable addresses that the layout's Offsets exclude.
func (l Layout) OffsetRanges() (ranges []Range) {
	whole, usable := intervalOf(RangeOf(l.Prefix)), intervalOf(l.usable())
	for _, offsets := range l.Offsets {
		if span, ok := offsets.within(whole); ok {
			if span, ok = span.overlap(usable); ok {
				ranges = append(ranges, span.rangeLike(l.Prefix.Addr()))
			}
		}
	}
	return ranges
}

// TakeFrom takes all that another pool of the family has taken in this one's prefix. Its cost follows the chunks, not the addresses.
func (p *Pool) TakeFrom(other *Pool) {
	whole := intervalOf(RangeOf(p.plan.prefix))
	for c := range other.taken.within(whole) {
		p.taken.add(c)
	}
	p.available = p.availableIn(whole)
}

// AllTaken yields the addresses that are taken, in order. The pool must not be written meanwhile.
func (p *Pool) AllTaken() iter.Seq[netip.Addr] { return p.takenIn(intervals{p.whole()}) }

func (p *Pool) takenIn(spans intervals) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for _, span := range spans {
			for c := range p.taken.within(span) {
				for bit := range c.bits().EachSet() {
					if offset, _ := join(c.key, bit); !yield(p.addrAt(offset)) {
						return
					}
				}
			}
		}
	}
}

// CountTaken counts the usable addresses that are taken.
func (p *Pool) CountTaken() (taken uint64) {
	for c := range p.taken.within(p.plan.usable) {
		for _, word := range c.words {
			taken += uint64(bits.OnesCount64(word))
		}
	}
	return taken
}
