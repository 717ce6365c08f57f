package alloc

import (
	"iter"
	"net/netip"
	"slices"
)

// A strategy's course is the order in which it goes through a pool. It follows from the pool and the last address
// given, so whoever has an old copy of those can tell where the addresses lie that were given next: see [Doubt].
//
// For that to hold of "random" too, the automatic addresses are cut into sixteen stripes. It draws from every other
// stripe until those are full, then from every other one of the rest, and so on.
var lanes = [][]uint64{{0, 2, 4, 6, 8, 10, 12, 14}, {1, 5, 9, 13}, {3, 11}, {7, 15}}

func (p *Pool) whole() interval { return intervalOf(RangeOf(p.plan.prefix)) }

// stripe returns one of the sixteen, which in a tiny pool may be empty.
func (p *Pool) stripe(i uint64) (span interval, ok bool) {
	total := p.plan.countAutomatic().total
	first, end := total.part(i), total.part(i+1)
	if first == end {
		return span, false
	}
	return interval{p.plan.offsetAt(first), p.plan.offsetAt(end.prev())}, true
}

// course yields the spans in which a strategy looks, each from its start. Those of "random" overlap.
func (p *Pool) course(s Strategy, hint Hint) iter.Seq[interval] {
	switch whole := p.whole(); {
	case s == random{}:
		return p.randomCourse(hint.Seed)
	case s == next{} && p.plan.prefix.Contains(hint.Last) && offsetOf(hint.Last) != whole.last:
		return slices.Values([]interval{{offsetOf(hint.Last).next(), whole.last}, {whole.first, offsetOf(hint.Last)}})
	default:
		return slices.Values([]interval{whole})
	}
}

func (p *Pool) randomCourse(seed uint64) iter.Seq[interval] {
	return func(yield func(interval) bool) {
		digest, total := digestOf(seed), p.plan.countAutomatic().total
		for _, lane := range lanes {
			for turn := range lane {
				i := lane[(int(digest[0])+turn)%len(lane)]
				span, ok := p.stripe(i)
				if !ok {
					continue
				}
				point := p.plan.offsetAt(total.part(i).add(drawBelow(total.part(i+1).sub(total.part(i)), digest)))
				if !yield(interval{point, span.last}) || !yield(span) {
					return
				}
			}
		}
	}
}

// PickAt returns the first of n available addresses in a row, none of which is in more doubt than level. It does not
// take them. At [Clear] the strategy, which is not "eui64", chooses. At any other level the doubts are tried in
// their order, each from its top. A caller tries the levels from the lowest.
func (p *Pool) PickAt(level Level, doubts []Doubt, s Strategy, hint Hint, n int) (netip.Addr, bool) {
	if n < 1 || !p.HasAvailable(uint64(n)) || !p.plan.octets.allowsRun(n) && n > 1 {
		return netip.Addr{}, false
	}
	allowed := intervals{p.whole()}.without(spansOf(doubts, func(d Doubt) bool { return d.Level > level }))
	if level == Clear {
		for span := range p.course(s, hint) {
			for _, room := range allowed.from(span.first) {
				starts, ok := room.overlap(span)
				if !ok {
					break
				}
				if first, ok := p.firstRun(starts, starts.last, n); ok {
					return p.addrAt(first), true
				}
			}
		}
	}
	for _, d := range doubts {
		if d.Level != level {
			continue
		}
		for _, room := range slices.Backward(allowed) {
			if starts, ok := room.overlap(intervalOf(d.Range)); ok {
				if first, ok := p.lastRun(starts, room.last, n); ok {
					return p.addrAt(first), true
				}
			}
		}
	}
	for _, room := range allowed { // A run may begin in one part and end in another.
		if first, ok := p.firstRun(room, room.last, n); ok {
			return p.addrAt(first), true
		}
	}
	return netip.Addr{}, false
}

// firstRun returns the lowest of starts at which n addresses in a row are available, none of them after limit.
func (p *Pool) firstRun(starts interval, limit uint128, n int) (uint128, bool) {
	for first, ok := p.firstAvailable(starts.first); ok && starts.contains(first); {
		end := first
		for length := 1; length < n; length++ {
			if end == limit {
				return uint128{}, false
			}
			if end = end.next(); !p.plan.isAutomatic(end) || p.taken.has(end) {
				ok = false
				break
			}
		}
		if ok {
			return first, true
		}
		first, ok = p.firstAvailable(end)
	}
	return uint128{}, false
}

// lastRun is firstRun for the highest. It halves what is left, since a bitmap is searched only upward.
func (p *Pool) lastRun(starts interval, limit uint128, n int) (uint128, bool) {
	best, ok := p.firstRun(starts, limit, n)
	for top := starts.last; ok && best.less(top); {
		middle := top.sub(top.sub(best).part(8))
		if higher, found := p.firstRun(interval{middle, top}, limit, n); found {
			best = higher
		} else {
			top = middle.prev()
		}
	}
	return best, ok
}
