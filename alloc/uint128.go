package alloc

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"net/netip"
)

// uint128 is an address's offset from the start of its family, or a count of
// addresses. Its arithmetic wraps.
type uint128 struct{ hi, lo uint64 }

func offsetOf(addr netip.Addr) uint128 {
	if addr.Is4() {
		b := addr.As4()
		return uint128{lo: uint64(binary.BigEndian.Uint32(b[:]))}
	}
	b := addr.As16()
	return uint128{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

// addrLike undoes offsetOf, for the family of the given address.
func (u uint128) addrLike(family netip.Addr) netip.Addr {
	b := u.bytes()
	if family.Is4() {
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return netip.AddrFrom16(b)
}

func (u uint128) bytes() (b [16]byte) {
	binary.BigEndian.PutUint64(b[:8], u.hi)
	binary.BigEndian.PutUint64(b[8:], u.lo)
	return b
}

func (u uint128) big() *big.Int {
	b := u.bytes()
	return new(big.Int).SetBytes(b[:])
}

func (u uint128) less(v uint128) bool {
	return u.hi < v.hi || u.hi == v.hi && u.lo < v.lo
}

func (u uint128) add(v uint128) uint128 {
	lo, carry := bits.Add64(u.lo, v.lo, 0)
	return uint128{u.hi + v.hi + carry, lo}
}

func (u uint128) sub(v uint128) uint128 {
	lo, borrow := bits.Sub64(u.lo, v.lo, 0)
	return uint128{u.hi - v.hi - borrow, lo}
}

func (u uint128) next() uint128 { return u.add(uint128{lo: 1}) }
func (u uint128) prev() uint128 { return u.sub(uint128{lo: 1}) }

// part returns so many sixteenths, of at most 16, rounded down.
func (u uint128) part(sixteenths uint64) uint128 {
	high, low := bits.Mul64(u.hi<<60|u.lo>>4, sixteenths)
	return uint128{high + u.hi>>4*sixteenths, low}.add(uint128{lo: u.lo % 16 * sixteenths / 16})
}

// fromBig keeps the low 128 bits of a number that is not negative and at most 2^128.
func fromBig(n *big.Int) uint128 {
	b := n.FillBytes(make([]byte, 17))
	return uint128{binary.BigEndian.Uint64(b[1:]), binary.BigEndian.Uint64(b[9:])}
}
