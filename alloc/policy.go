package alloc

import (
	"math/big"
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

func (o OffsetRange) within(prefix netip.Prefix) (Range, bool) {
	size, from := Size(prefix), big.NewInt(o.Offset)
	if o.Offset < 0 {
		from.Add(from, size)
	}
	end := new(big.Int).Add(from, new(big.Int).SetUint64(o.Length))
	if from.Sign() < 0 {
		from.SetInt64(0)
	}
	if end.Cmp(size) > 0 {
		end = size
	}
	if from.Cmp(end) >= 0 {
		return Range{}, false
	}
	base := offsetOf(prefix.Addr())
	return Range{base.add(fromBig(from)).addrLike(prefix.Addr()), base.add(fromBig(end)).prev().addrLike(prefix.Addr())}, true
}

// octetMask is a set of values of an address's last byte. It lines up with a chunk.
type octetMask [chunkBits / 64]uint64

func maskOf(octets []byte) (m octetMask) {
	for _, octet := range octets {
		m[octet/64] |= 1 << (octet % 64)
	}
	return m
}

func (m *octetMask) has(offset uint128) bool { return m[offset.lo%chunkBits/64]>>(offset.lo%64)&1 != 0 }

// count is how many offsets of a span the mask covers.
func (m *octetMask) count(span interval) uint128 {
	if *m == (octetMask{}) {
		return uint128{}
	}
	set := bitset.From(m[:])
	firstChunk, firstBit := split(span.first)
	lastChunk, lastBit := split(span.last)
	whole := lastChunk.sub(firstChunk).big()
	whole.Mul(whole, big.NewInt(int64(set.Count())))
	return fromBig(whole).add(uint128{lo: uint64(set.OnesBetween(0, lastBit+1))}).sub(uint128{lo: uint64(set.OnesBetween(0, firstBit))})
}

// leavesRun reports whether n addresses in a row can avoid the mask.
func (m *octetMask) leavesRun(n int) bool {
	run := 0
	for i := uint64(0); i < 2*chunkBits && run < n; i++ {
		if run++; m.has(uint128{lo: i}) {
			run = 0
		}
	}
	return run >= n || *m == octetMask{}
}
