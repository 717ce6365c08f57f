package state

import (
	"math/big"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// carved is the prefixes of the subnets and blocks that are assigned to a tenant, all of which are public.
type carved struct {
	tenant string
	cover  alloc.Cover
}

func (s *State) declareCarved() {
	s.carved = declare(s, kind[carved]{less: func(a, b *carved) bool { return a.tenant < b.tenant }})
}

func (s *State) coverOf(tenant string) alloc.Cover {
	if c := s.carved.Get(&carved{tenant: tenant}); c != nil {
		return c.cover
	}
	return alloc.Cover{}
}

func (s *State) countCarved(m *record.Meta, step int, prefixes ...netip.Prefix) {
	if m.Tenant == "" {
		return
	}
	cover := s.coverOf(m.Tenant)
	for _, p := range prefixes {
		cover = cover.With(p, step)
	}
	setRow(s.carved, &carved{tenant: m.Tenant, cover: cover}, !cover.Empty())
}

// CarvedFrom counts the addresses of a public block that a tenant's subnets and blocks cover: as it is, and together with more
// prefixes. A block that has all of b does not count.
func (s *State) CarvedFrom(b *Block, tenant string, more []netip.Prefix) (before, after *big.Int) {
	cover, more := s.coverOf(tenant), alloc.Merge(more, nil)
	before, after = new(big.Int), alloc.SizeOf(more)
	for _, whole := range b.Prefixes {
		count := func(p netip.Prefix) *big.Int { return cover.Count(p, whole.Bits()+1) }
		if s.hasWhole(b, tenant, whole) {
			count = alloc.Size
		}
		before.Add(before, count(whole))
		// Those that overlap it are next to each other.
		first, _ := slices.BinarySearchFunc(more, whole, func(p, whole netip.Prefix) int {
			if p.Overlaps(whole) {
				return 0
			}
			return p.Addr().Compare(whole.Addr())
		})
		for _, p := range more[first:] {
			if !p.Overlaps(whole) {
				break
			}
			if p.Bits() < whole.Bits() {
				p = whole
			}
			after.Sub(after, count(p))
		}
	}
	return before, after.Add(after, before)
}

// hasWhole reports whether a tenant has one of b's prefixes as a subnet, or in a smaller block.
func (s *State) hasWhole(b *Block, tenant string, whole netip.Prefix) bool {
	if n := s.SubnetContaining(b.Space, whole.Addr()); n != nil && n.Prefix == whole && n.Tenant == tenant {
		return true
	}
	for inner := b; ; {
		p := seq.First(s.BlockPrefixesOverlapping(b.Space, inner.Name, whole))
		if p == nil || p.Prefix != whole {
			return false
		}
		if inner = s.Blocks.Named(b.Space, p.Block); inner.Tenant == tenant && !slices.Equal(inner.Prefixes, b.Prefixes) {
			return true
		}
	}
}
