package alloc

import (
	"math/big"
	"net/netip"

	"go4.org/netipx"
)

// Range is the addresses from First to Last, both included.
type Range struct{ First, Last netip.Addr }

// RangeOf returns every address of a prefix.
func RangeOf(prefix netip.Prefix) Range {
	whole := netipx.RangeOfPrefix(prefix)
	return Range{whole.From(), whole.To()}
}

func (r Range) ipRange() netipx.IPRange { return netipx.IPRangeFrom(r.First, r.Last) }

// Contains reports whether addr lies in r. An address of the other family, or
// with a zone, never does.
func (r Range) Contains(addr netip.Addr) bool { return r.ipRange().Contains(addr) }

// String gives the canonical text that [ParseRange] reads: a lone address, a
// CIDR when r is exactly one, or else "first-last".
func (r Range) String() string {
	if r.First == r.Last {
		return r.First.String()
	}
	if prefix, ok := r.ipRange().Prefix(); ok {
		return prefix.String()
	}
	return r.First.String() + "-" + r.Last.String()
}

// Usable gives the addresses of a prefix that a host may hold. IPv4 loses its
// network and broadcast addresses, and IPv6 its first (the subnet-router
// anycast address). A prefix of one or two addresses loses none.
func Usable(prefix netip.Prefix) Range {
	usable := RangeOf(prefix)
	if hostBits(prefix) <= 1 {
		return usable
	}
	usable.First = usable.First.Next()
	if prefix.Addr().Is4() {
		usable.Last = usable.Last.Prev()
	}
	return usable
}

// DefaultGateway is the first usable address. A prefix of one or two addresses
// has none to spare.
func DefaultGateway(prefix netip.Prefix) (netip.Addr, bool) {
	if !prefix.IsValid() || hostBits(prefix) <= 1 {
		return netip.Addr{}, false
	}
	return Usable(prefix).First, true
}

// Size counts every address of a prefix, usable or not. An invalid prefix has none.
func Size(prefix netip.Prefix) *big.Int {
	size := new(big.Int)
	if !prefix.IsValid() {
		return size
	}
	return size.SetBit(size, hostBits(prefix), 1)
}

func hostBits(prefix netip.Prefix) int { return prefix.Addr().BitLen() - prefix.Bits() }
