package alloc

import (
	"cmp"
	"math/big"
	"net/netip"
	"slices"
)

// When a pool goes back to an old copy, the addresses given since look available. Nobody knows how many those were, but
// they lie at the start of the strategy's course. So the last quarter of the course stays clear, and the rest is given
// only after that, and backward. Addresses that are taken lie on the course too: one may have been freed and given again.

// Level says how likely it is that an address which looks available is in use.
type Level uint8

// The levels are stored, so their numbers are fixed.
const (
	Clear Level = 0
	// Far is the middle of the course, and Near its start.
	Far  Level = 1
	Near Level = 2
	// Known is for what surely was given.
	Known Level = 3
)

// Doubt is a range that is given late. Where two overlap, the higher level holds.
type Doubt struct {
	Range Range `cbor:"1,keyasint"`
	Level Level `cbor:"2,keyasint"`
}

// maxKnown bounds a pool's doubts of that level.
const maxKnown = 64

func spansOf(doubts []Doubt, keep func(Doubt) bool) intervals {
	var spans []interval
	for _, d := range doubts {
		if keep(d) {
			spans = append(spans, intervalOf(d.Range))
		}
	}
	return merged(spans)
}

func isGuess(d Doubt) bool { return d.Level != Known }

func (p *Pool) doubtOf(span interval, level Level) Doubt {
	return Doubt{Range: Range{p.addrAt(span.first), p.addrAt(span.last)}, Level: level}
}

// clearCourse returns what is in no doubt yet, in the order of a strategy's course. It has a
// group for each lane of "random", and for the others only one.
func (p *Pool) clearCourse(s Strategy, last netip.Addr, doubts []Doubt) (groups [][]Doubt) {
	guessed := spansOf(doubts, isGuess)
	add := func(span interval) {
		for _, part := range (intervals{span}).without(guessed) {
			groups[len(groups)-1] = append(groups[len(groups)-1], p.doubtOf(part, Clear))
		}
	}
	if s != (random{}) {
		groups = append(groups, nil)
		for span := range p.course(s, Hint{Last: last}) {
			add(span)
		}
		return groups
	}
	for _, lane := range lanes {
		groups = append(groups, nil)
		for _, i := range lane {
			if span, ok := p.stripe(i); ok {
				add(span)
			}
		}
	}
	return groups
}

func (p *Pool) availableAmong(parts []Doubt) (count uint128) {
	for _, d := range parts {
		count = count.add(p.availableIn(intervalOf(d.Range)))
	}
	return count
}

// CountClear counts the available addresses that [Pool.Doubt] has not cast doubt on.
func (p *Pool) CountClear(doubts []Doubt) *big.Int {
	return p.availableAmong(slices.Concat(p.clearCourse(lowest{}, netip.Addr{}, doubts)...)).big()
}

// Doubt returns the doubts of a pool whose later picks were lost, given those that it had already. Overrun says
// that the picks may have gone through all of it, and on to another pool.
func (p *Pool) Doubt(s Strategy, last netip.Addr, old []Doubt, overrun bool) []Doubt {
	groups := p.clearCourse(s, last, old)
	course := slices.Concat(groups...)
	count := p.availableAmong(course)
	guesses := slices.DeleteFunc(slices.Clone(old), func(d Doubt) bool { return !isGuess(d) })
	var near, far []Doubt
	switch {
	case len(guesses) > 0 && count.less(p.available.part(2)):
		// So little was clear that the lost picks will have gone on into the old doubts.
		slices.Reverse(guesses)
		guesses, near = p.cut(guesses, p.availableAmong(guesses).part(11))
		slices.Reverse(guesses)
		near = append(near, course...)
	case overrun:
		near = course
	case s == random{}:
		for _, lane := range groups[:len(groups)-1] {
			if p.availableAmong(near).less(count.sub(count.part(12))) {
				near = append(near, lane...)
			}
		}
	default:
		near, course = p.cut(course, count.sub(count.part(12)))
		far, _ = p.cut(course, count.part(8))
	}
	doubts := slices.Concat(guesses, backwardAt(Far, far), backwardAt(Near, near), slices.DeleteFunc(slices.Clone(old), isGuess))
	slices.SortStableFunc(doubts, func(a, b Doubt) int { return cmp.Compare(a.Level, b.Level) })
	return doubts
}

func backwardAt(level Level, parts []Doubt) (doubts []Doubt) {
	for _, d := range slices.Backward(parts) {
		doubts = append(doubts, Doubt{Range: d.Range, Level: level})
	}
	return doubts
}

// cut splits parts after so many available addresses.
func (p *Pool) cut(parts []Doubt, count uint128) (head, tail []Doubt) {
	for tail = parts; len(tail) > 0 && count != (uint128{}); tail = tail[1:] {
		span := intervalOf(tail[0].Range)
		if has := p.availableIn(span); has.less(count) {
			head, count = append(head, tail[0]), count.sub(has)
			continue
		}
		low, end := span.first, span.last
		for low.less(end) {
			middle := low.add(end.sub(low).part(8))
			if has := p.availableIn(interval{low, middle}); has.less(count) {
				low, count = middle.next(), count.sub(has)
			} else {
				end = middle
			}
		}
		head = append(head, p.doubtOf(interval{span.first, end}, tail[0].Level))
		if end == span.last {
			return head, tail[1:]
		}
		return head, append([]Doubt{p.doubtOf(interval{end.next(), span.last}, tail[0].Level)}, tail[1:]...)
	}
	return head, tail
}

// WithKnown adds addresses that surely were given to doubts. If they are scattered, the shortest gaps
// between them count too.
func (p *Pool) WithKnown(doubts []Doubt, given []netip.Addr) []Doubt {
	spans := spansOf(doubts, func(d Doubt) bool { return !isGuess(d) })
	for _, addr := range given {
		spans = append(spans, interval{offsetOf(addr), offsetOf(addr)})
	}
	if spans = merged(spans); len(spans) > maxKnown {
		hull := interval{spans[0].first, spans[len(spans)-1].last}
		gaps := intervals{hull}.without(spans)
		slices.SortStableFunc(gaps, func(a, b interval) int {
			x, y := a.last.sub(a.first), b.last.sub(b.first)
			return cmp.Or(cmp.Compare(y.hi, x.hi), cmp.Compare(y.lo, x.lo))
		})
		spans = intervals{hull}.without(merged(gaps[:maxKnown-1]))
	}
	doubts = slices.DeleteFunc(slices.Clone(doubts), func(d Doubt) bool { return !isGuess(d) })
	for _, span := range spans {
		doubts = append(doubts, p.doubtOf(span, Known))
	}
	return doubts
}
