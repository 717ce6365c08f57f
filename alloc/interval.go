package alloc

import (
	"cmp"
	"slices"
	"sort"
)

// interval is the offsets from first to last, both included.
type interval struct{ first, last uint128 }

func intervalOf(r Range) interval { return interval{offsetOf(r.First), offsetOf(r.Last)} }

func (i interval) overlap(other interval) (interval, bool) {
	if i.first.less(other.first) {
		i.first = other.first
	}
	if other.last.less(i.last) {
		i.last = other.last
	}
	return i, !i.last.less(i.first)
}

func (i interval) contains(offset uint128) bool {
	return !offset.less(i.first) && !i.last.less(offset)
}

// intervals are sorted, and neither overlap nor touch.
type intervals []interval

// merged returns the offsets that lie in some of spans, which it reorders. The result has no spare capacity.
func merged(spans []interval) intervals {
	slices.SortFunc(spans, func(a, b interval) int {
		return cmp.Or(cmp.Compare(a.first.hi, b.first.hi), cmp.Compare(a.first.lo, b.first.lo))
	})
	kept := spans[:0]
	for _, span := range spans {
		switch n := len(kept) - 1; {
		case n < 0 || kept[n].last.less(span.first) && kept[n].last.next() != span.first:
			kept = append(kept, span)
		case kept[n].last.less(span.last):
			kept[n].last = span.last
		}
	}
	return slices.Clone(kept)
}

// without returns the offsets of s that are not in cut.
func (s intervals) without(cut intervals) intervals {
	rest := make(intervals, 0, len(s)+len(cut))
	for _, span := range s {
		left := true
		for cut = cut.from(span.first); left && len(cut) > 0 && !span.last.less(cut[0].first); {
			if span.first.less(cut[0].first) {
				rest = append(rest, interval{span.first, cut[0].first.prev()})
			}
			if left = cut[0].last.less(span.last); left {
				span.first, cut = cut[0].last.next(), cut[1:]
			}
		}
		if left {
			rest = append(rest, span)
		}
	}
	if len(rest) < cap(rest)-cap(rest)/8 {
		return slices.Clone(rest)
	}
	return rest
}

func intervalsOf(ranges []Range) []interval {
	spans := make([]interval, len(ranges))
	for i, r := range ranges {
		spans[i] = intervalOf(r)
	}
	return spans
}

// from drops the intervals that end before offset.
func (s intervals) from(offset uint128) intervals {
	return s[sort.Search(len(s), func(i int) bool { return !s[i].last.less(offset) }):]
}

func (s intervals) contains(offset uint128) bool {
	rest := s.from(offset)
	return len(rest) > 0 && rest[0].contains(offset)
}
