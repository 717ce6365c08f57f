package alloc

import (
	"fmt"
	"sort"

	"go4.org/netipx"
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

// subtract gives the offsets that lie in some range of include and in none of exclude.
func subtract(include, exclude []Range) (intervals, error) {
	var builder netipx.IPSetBuilder
	for _, r := range include {
		builder.AddRange(r.ipRange())
	}
	for _, r := range exclude {
		builder.RemoveRange(r.ipRange())
	}
	set, err := builder.IPSet()
	if err != nil {
		return nil, fmt.Errorf("merging ranges: %w", err)
	}
	ranges := set.Ranges()
	result := make(intervals, len(ranges))
	for i, r := range ranges {
		result[i] = intervalOf(Range{r.From(), r.To()})
	}
	return result, nil
}

// from drops the intervals that end before offset.
func (s intervals) from(offset uint128) intervals {
	return s[sort.Search(len(s), func(i int) bool { return !s[i].last.less(offset) }):]
}

func (s intervals) contains(offset uint128) bool {
	rest := s.from(offset)
	return len(rest) > 0 && rest[0].contains(offset)
}
