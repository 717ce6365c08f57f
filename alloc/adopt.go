package alloc

import (
	"iter"
	"net/netip"
	"slices"
)

// This file lets a pool take another layout at a cost that follows the layouts, and not what is taken.

// MayAdopt reports whether two pools have the same prefix, usable addresses and last octets.
func (p *Pool) MayAdopt(old *Pool) bool {
	return old.plan.prefix == p.plan.prefix && old.plan.usable == p.plan.usable && old.plan.octets.equal(p.plan.octets)
}

// Adopt gives a pool that has nothing taken all that old has taken. It needs [Pool.MayAdopt].
func (p *Pool) Adopt(old *Pool) {
	was, is := old.plan, p.plan
	p.taken, p.available = old.taken.clone(), old.available
	before, after := was.placed(was.automatic), is.placed(is.automatic)
	for _, span := range before.without(after) {
		p.available = p.available.sub(old.availableIn(span))
	}
	for _, span := range after.without(before) {
		p.available = p.available.add(p.availableIn(span))
	}
}

func (m *octetMask) equal(other *octetMask) bool {
	return m == other || m != nil && other != nil && *m == *other
}

// placed returns a copy of some of the plan's intervals, shifted.
func (p *plan) placed(spans intervals) intervals {
	spans = slices.Clone(spans)
	for i, span := range spans {
		spans[i] = p.shifted(span)
	}
	return spans
}

// TakenAmiss yields in order the taken addresses that are unusable, the gateway, or excluded other than by their last octet.
// The pool must not be written meanwhile.
func (p *Pool) TakenAmiss() iter.Seq[netip.Addr] {
	spans := append(p.plan.placed(p.plan.excluded), intervals{p.whole()}.without(intervals{p.plan.usable})...)
	if p.plan.prefix.Contains(p.plan.gateway) {
		spans = append(spans, intervalOf(Range{p.plan.gateway, p.plan.gateway}))
	}
	return p.takenIn(merged(spans))
}
