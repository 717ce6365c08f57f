package alloc

import (
	"math/big"
	"math/bits"
	"net/netip"

	"github.com/bits-and-blooms/bitset"
)

// OffsetRange is addresses counted from the start of a prefix, or with a negative
// Offset from its end, where -1 is the last. It never wraps, and what falls
// outside the prefix is ignored.
type OffsetRange struct {
	Offset int64
	Length uint64
}

// within returns what it covers of a prefix's offsets.
func (o OffsetRange) within(whole interval) (interval, bool) {
	farthest := whole.last.sub(whole.first)
	// near and far are the distances of its ends from the prefix's end that it counts from.
	near, far := uint128{lo: uint64(o.Offset)}, uint128{lo: uint64(o.Offset)}.add(uint128{lo: o.Length - 1})
	if back := -uint64(o.Offset); o.Offset < 0 {
		near, far = uint128{lo: back - min(back, o.Length)}, uint128{lo: back - 1}
	}
	if o.Length == 0 || farthest.less(near) {
		return interval{}, false
	}
	if farthest.less(far) {
		far = farthest
	}
	if o.Offset < 0 {
		return interval{whole.last.sub(far), whole.last.sub(near)}, true
	}
	return interval{whole.first.add(near), whole.first.add(far)}, true
}

// Covers reports whether it has an address of a prefix.
func (o OffsetRange) Covers(prefix netip.Prefix, addr netip.Addr) bool {
	span, ok := o.within(intervalOf(RangeOf(prefix)))
	return ok && span.contains(offsetOf(addr))
}

// octetMask is a set of values of an address's last byte. It lines up with a
// chunk and never changes. Nil is the empty set, so most pools pay nothing for it.
type octetMask [chunkBits / 64]uint64

func maskOf(octets []byte) *octetMask {
	if len(octets) == 0 {
		return nil
	}
	m := new(octetMask)
	for _, octet := range octets {
		m.bits().Set(uint(octet))
	}
	return m
}

func (m *octetMask) bits() *bitset.BitSet { return bitset.From(m[:]) }

func (m *octetMask) has(offset uint128) bool {
	return m != nil && m.bits().Test(uint(offset.lo%chunkBits))
}

// rank counts the unmasked offsets below one.
func (m *octetMask) rank(offset uint128) uint128 {
	if m == nil {
		return offset
	}
	index, bit := split(offset)
	each := uint64(chunkBits - m.bits().Count())
	hi, lo := bits.Mul64(index.lo, each)
	return uint128{hi + index.hi*each, lo}.add(uint128{lo: uint64(bit - m.bits().OnesBetween(0, bit))})
}

// unrank finds the unmasked offset that has a rank. There must be one.
func (m *octetMask) unrank(rank uint128) uint128 {
	if m == nil {
		return rank
	}
	unmasked := m.bits().Complement()
	index, nth := new(big.Int).QuoRem(rank.big(), big.NewInt(int64(unmasked.Count())), new(big.Int))
	offset, _ := join(fromBig(index), unmasked.Select(uint(nth.Uint64())))
	return offset
}

// countUnmasked counts the unmasked offsets of a span, which must not be all of ::/0.
func (m *octetMask) countUnmasked(span interval) uint128 {
	count := m.rank(span.last).sub(m.rank(span.first))
	if m.has(span.last) {
		return count
	}
	return count.next()
}

// allowsRun reports whether n addresses in a row can avoid the mask. Two
// periods show every gap, the one across a chunk's edge included.
func (m *octetMask) allowsRun(n int) bool {
	run := 0
	for i := uint64(0); i < 2*chunkBits && run < n; i++ {
		if run++; m.has(uint128{lo: i}) {
			run = 0
		}
	}
	return m == nil || run >= n
}
