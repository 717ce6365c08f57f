package alloc

import (
	"math/big"
	"math/bits"
	"net/netip"
)

// Cover is a collection of prefixes that may nest and repeat. It counts the addresses that they cover in any prefix, at a cost that
// follows its depth and not its size. It never changes, and the zero value is empty.
type Cover struct{ v4, v6 *coverNode }

// coverNode is a member, or the longest prefix that has both halves.
type coverNode struct {
	prefix netip.Prefix
	copies int
	halves [2]*coverNode
	// size counts what is covered in prefix. It wraps only for ::/0, whose size is never read.
	size uint128
}

// Empty reports whether it has no prefix.
func (c Cover) Empty() bool { return c == Cover{} }

// With returns it with one more copy of a prefix, or with a step of -1 without one that it has.
func (c Cover) With(p netip.Prefix, step int) Cover {
	root := c.rootOf(p)
	*root = (*root).with(p, step)
	return c
}

func (c *Cover) rootOf(p netip.Prefix) **coverNode {
	if p.Addr().Is4() {
		return &c.v4
	}
	return &c.v6
}

// commonBits returns the length of the longest prefix that has both, which are of one family.
func commonBits(a, b netip.Prefix) int {
	x, y := offsetOf(a.Addr()), offsetOf(b.Addr())
	alike := bits.LeadingZeros64(x.hi ^ y.hi)
	if x.hi == y.hi {
		alike += bits.LeadingZeros64(x.lo ^ y.lo)
	}
	return min(a.Bits(), b.Bits(), alike-128+a.Addr().BitLen())
}

// halfOf returns which half has a longer prefix.
func (n *coverNode) halfOf(p netip.Prefix) byte {
	bit := 128 - p.Addr().BitLen() + n.prefix.Bits()
	return p.Addr().As16()[bit/8] >> (7 - bit%8) & 1
}

func (n *coverNode) with(p netip.Prefix, step int) *coverNode {
	next := &coverNode{prefix: p}
	if n != nil {
		if common := commonBits(n.prefix, p); common == n.prefix.Bits() {
			*next = *n
		} else {
			next.prefix = netip.PrefixFrom(p.Addr(), common).Masked()
			next.halves[next.halfOf(n.prefix)] = n
		}
	}
	if next.prefix.Bits() == p.Bits() {
		next.copies += step
	} else {
		half := &next.halves[next.halfOf(p)]
		*half = (*half).with(p, step)
	}
	switch low, high := next.halves[0], next.halves[1]; {
	case next.copies > 0:
		whole := intervalOf(RangeOf(next.prefix))
		next.size = whole.last.sub(whole.first).next()
	case low == nil:
		return high
	case high == nil:
		return low
	default:
		next.size = low.size.add(high.size)
	}
	return next
}

// Count counts the addresses of p that lie in a member whose length is at least shortest. That must not exceed p's length by more than one.
func (c Cover) Count(p netip.Prefix, shortest int) *big.Int {
	count := new(big.Int)
	for n := *c.rootOf(p); n != nil; n = n.halves[n.halfOf(p)] {
		switch common := commonBits(n.prefix, p); {
		case common < n.prefix.Bits() && common < p.Bits():
			return count
		case common < n.prefix.Bits():
			return n.size.big()
		case n.copies > 0 && common >= shortest:
			return Size(p)
		case common == p.Bits():
			for _, half := range n.halves {
				if half != nil {
					count.Add(count, half.size.big())
				}
			}
			return count
		}
	}
	return count
}
