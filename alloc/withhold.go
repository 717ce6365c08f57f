package alloc

import (
	"cmp"
	"net/netip"
	"slices"
)

// A withheld range is [Manual], whatever the layout says. It takes no bits, so its cost does not follow its size.

// Withhold keeps every strategy away from ranges. It needs exclusive access.
func (p *Pool) Withhold(ranges ...Range) {
	if len(ranges) == 0 {
		return
	}
	var cut []interval
	for _, span := range merged(intervalsOf(ranges)) {
		if span, ok := span.overlap(p.whole()); ok {
			p.available = p.available.sub(p.availableIn(span))
			cut = append(cut, p.plan.unshiftedSpan(span))
		}
	}
	p.plan = p.plan.withAutomatic(p.plan.automatic.without(cut))
}

// Offer undoes Withhold for a range.
func (p *Pool) Offer(r Range) {
	span, ok := intervalOf(r).overlap(p.whole())
	if !ok {
		return
	}
	back := p.plan.laidOut().without(intervals{p.plan.unshiftedSpan(p.whole())}.without(intervals{p.plan.unshiftedSpan(span)}))
	others := p.available.sub(p.availableIn(span))
	p.plan = p.plan.withAutomatic(merged(slices.Concat(p.plan.automatic, back)))
	p.available = others.add(p.availableIn(span))
}

// PickIn returns the lowest of n addresses in a row in r, withheld or not, that are neither taken nor excluded, and fit for any host.
// It does not take them. With doubts it returns the highest, since the picks that were lost began at the other end.
func (p *Pool) PickIn(r Range, doubts []Doubt, n int) (netip.Addr, bool) {
	span, ok := intervalOf(r).overlap(p.plan.usable)
	if !ok || n < 1 || !p.plan.octets.allowsRun(n) {
		return netip.Addr{}, false
	}
	var avoided []interval
	if p.plan.prefix.Contains(p.plan.gateway) {
		avoided = append(avoided, p.plan.unshiftedSpan(intervalOf(Range{p.plan.gateway, p.plan.gateway})))
	}
	for _, known := range spansOf(doubts, func(d Doubt) bool { return !isGuess(d) }) {
		if known, ok := known.overlap(span); ok {
			avoided = append(avoided, p.plan.unshiftedSpan(known))
		}
	}
	plan := *p.plan
	plan.automatic = intervals{plan.unshiftedSpan(span)}.without(merged(avoided)).without(plan.excluded)
	part := &Pool{plan: &plan, taken: bitmap{chunks: p.taken.chunks, mask: p.taken.mask}}
	search := part.firstRun
	if len(doubts) > 0 {
		search = part.lastRun
	}
	first, ok := search(span, span.last, n)
	return p.addrAt(first), ok
}

// withAutomatic returns a copy, since clones share a plan.
// laidOut is automatic with nothing withheld.
func (p *plan) laidOut() intervals { return cmp.Or(p.base, p).automatic }

func (p *plan) withAutomatic(automatic intervals) *plan {
	next := *p
	next.base = cmp.Or(p.base, p)
	if next.automatic, next.ranks = automatic, nil; len(automatic) > rankStride {
		next.ranks = new(next.countAutomatic())
	}
	return &next
}

func (p *plan) unshiftedSpan(span interval) interval {
	return interval{p.unshifted(span.first), p.unshifted(span.last)}
}
