package alloc

import (
	"math/big"
	"net/netip"
)

// Pool records which addresses of one prefix are taken.
//
// Take and Free need exclusive access. The other methods, and strategies, may
// run together. A clone is independent: one copy may be written while the other
// is read or written.
type Pool struct {
	plan *plan
	// Offsets count from the start of the family, not of the prefix.
	taken bitmap
	// available counts the automatic addresses that are not taken.
	available uint128
}

// NewPool returns a pool with nothing taken. It keeps no reference to the
// layout's slices.
func NewPool(layout Layout) (*Pool, error) {
	plan, err := compile(layout)
	if err != nil {
		return nil, err
	}
	return &Pool{plan: plan, taken: bitmap{mask: plan.octets}, available: plan.countAutomatic().total}, nil
}

// Clone returns an independent copy in constant time.
func (p *Pool) Clone() *Pool {
	return &Pool{plan: p.plan, taken: p.taken.clone(), available: p.available}
}

// Classify says what the layout makes of addr, whether or not it is taken.
func (p *Pool) Classify(addr netip.Addr) Class { return p.plan.classify(addr) }

// Usable is the span of addresses that hosts may have.
func (p *Pool) Usable() Range {
	return Range{p.addrAt(p.plan.usable.first), p.addrAt(p.plan.usable.last)}
}

// Excluded reports whether any exclusion covers addr, even if it is the gateway.
func (p *Pool) Excluded(addr netip.Addr) bool {
	return p.plan.prefix.Contains(addr) && p.plan.isExcluded(offsetOf(addr))
}

// Take marks any address of the prefix as taken, whatever its class. It reports
// false, and changes nothing, if addr is already taken or is outside the prefix.
func (p *Pool) Take(addr netip.Addr) bool {
	offset := offsetOf(addr)
	if !p.plan.prefix.Contains(addr) || !p.taken.put(0, offset, true) {
		return false
	}
	if p.plan.isAutomatic(offset) {
		p.available = p.available.prev()
	}
	return true
}

// Free undoes Take. It reports false, and changes nothing, if addr is not taken.
func (p *Pool) Free(addr netip.Addr) bool {
	offset := offsetOf(addr)
	if !p.plan.prefix.Contains(addr) || !p.taken.put(0, offset, false) {
		return false
	}
	if p.plan.isAutomatic(offset) {
		p.available = p.available.next()
	}
	return true
}

// Taken reports whether addr has been taken and not freed since.
func (p *Pool) Taken(addr netip.Addr) bool {
	return p.plan.prefix.Contains(addr) && p.taken.has(offsetOf(addr))
}

// Total counts the usable addresses, the gateway and exclusions among them.
func (p *Pool) Total() *big.Int {
	// All of ::/0 is one more than a uint128 holds.
	total := p.plan.usable.last.sub(p.plan.usable.first).big()
	return total.Add(total, big.NewInt(1))
}

// Available counts the [Automatic] addresses that are not taken, in constant time.
func (p *Pool) Available() *big.Int { return p.available.big() }

// CountIn counts the usable addresses of a part of the pool, and those of them that are available.
func (p *Pool) CountIn(part netip.Prefix) (usable, available *big.Int) {
	area := intervalOf(RangeOf(part))
	usable = new(big.Int)
	if span, ok := area.overlap(p.plan.usable); ok {
		usable.Add(span.last.sub(span.first).big(), big.NewInt(1))
	}
	return usable, p.availableIn(area).big()
}

func (p *Pool) availableIn(area interval) (available uint128) {
	for _, automatic := range p.plan.automaticFrom(p.plan.automatic, area.first) {
		span, ok := area.overlap(p.plan.shifted(automatic))
		if !ok {
			break
		}
		available = available.add(p.plan.octets.countUnmasked(span).sub(uint128{lo: p.taken.count(span)}))
	}
	return available
}

// Spans counts the runs of automatic and of excluded addresses. The pool's memory with nothing
// taken, and the time of a search at its worst, follow it.
func (p *Pool) Spans() int { return len(p.plan.automatic) + len(p.plan.excluded) }

// LayoutSpans is Spans with nothing withheld.
func (p *Pool) LayoutSpans() int { return len(p.plan.laidOut()) + len(p.plan.excluded) }

// HasAvailable reports whether Available is at least n, without allocating.
func (p *Pool) HasAvailable(n uint64) bool { return !p.available.less(uint128{lo: n}) }

// AvailableUpTo is Available, but at most limit.
func (p *Pool) AvailableUpTo(limit uint64) uint64 {
	if p.HasAvailable(limit) {
		return limit
	}
	return p.available.lo
}

// HasTaken reports whether any address is taken.
func (p *Pool) HasTaken() bool { return p.taken.chunks != nil }

func (p *Pool) addrAt(offset uint128) netip.Addr { return offset.addrLike(p.plan.prefix.Addr()) }

// search finds the first available address at or after start, wrapping around.
func (p *Pool) search(start uint128) (netip.Addr, bool) {
	if !p.HasAvailable(1) {
		return netip.Addr{}, false
	}
	offset, ok := p.firstAvailable(start)
	if !ok {
		offset, ok = p.firstAvailable(uint128{})
	}
	return p.addrAt(offset), ok
}

// firstAvailable leaps in turn over what is not automatic and what is taken,
// until both agree. It takes at most one turn for each automatic interval.
// Some address of the pool must be available.
func (p *Pool) firstAvailable(offset uint128) (uint128, bool) {
	for rest := p.plan.automaticFrom(p.plan.automatic, offset); len(rest) > 0; rest = p.plan.automaticFrom(rest, offset) {
		span := p.plan.shifted(rest[0])
		if offset.less(span.first) {
			offset = span.first
		}
		var ok bool
		if offset, ok = p.taken.nextClear(0, offset); !ok {
			break
		}
		if span.contains(offset) {
			return offset, true
		}
	}
	return uint128{}, false
}
