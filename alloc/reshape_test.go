package alloc

import (
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func addressesIn(ranges ...Range) (all []netip.Addr) {
	for _, r := range ranges {
		for addr := r.First; r.Contains(addr); addr = addr.Next() {
			all = append(all, addr)
		}
	}
	return all
}

func (s scene) where(keep func(netip.Addr) bool) []netip.Addr {
	return slices.DeleteFunc(slices.Clone(s.window), func(addr netip.Addr) bool { return !keep(addr) })
}

// drawPart returns a prefix that lies in the scene's, and within a thousand addresses of its window.
func (s scene) drawPart(t *rapid.T) netip.Prefix {
	addr := s.window[s.drawIndex(t)]
	return must(addr.Prefix(rapid.IntRange(max(s.prefix.Bits(), addr.BitLen()-10), addr.BitLen()).Draw(t, "length")))
}

// A pool takes from one that is wider, as in a split, and from several that are narrower, as in a merge.
func TestTakingFromOtherPoolsAgreesWithANaiveSet(t *testing.T) {
	all := scenes()
	rapid.Check(t, func(t *rapid.T) {
		s := all[rapid.IntRange(0, len(all)-1).Draw(t, "scene")]
		m := model{layout: s.drawLayout(t), taken: map[netip.Addr]bool{}}
		m.pool = must(NewPool(m.layout))
		for range rapid.IntRange(1, 4).Draw(t, "pools") {
			wide, part := must(NewPool(s.drawLayout(t))), s.drawPart(t)
			run := s.drawRun(t)
			takeAll(wide, Range{run[0], run[len(run)-1]})
			narrow := must(NewPool(Layout{Prefix: part, UseEnds: true}))
			narrow.TakeFrom(wide)
			want := slices.DeleteFunc(slices.Clone(run), func(addr netip.Addr) bool { return !part.Contains(addr) })
			if got := slices.Collect(narrow.AllTaken()); !slices.Equal(got, want) ||
				narrow.Available().Int64() != Size(part).Int64()-int64(len(want)) {
				t.Fatalf("%s took %v, and has %s left; want %v", part, got, narrow.Available(), want)
			}
			checkBitmap(t, &narrow.taken)
			m.pool.TakeFrom(narrow)
			for _, addr := range want {
				m.taken[addr] = true
			}
		}
		m.check(t, s)
		usable := s.where(func(addr netip.Addr) bool { return m.taken[addr] && m.classify(addr, false) != Unusable })
		if got := m.pool.CountTaken(); got != uint64(len(usable)) {
			t.Fatalf("it counts %d as taken; want %d", got, len(usable))
		}
	})
}

func TestRangeArithmeticAgreesWithANaiveSet(t *testing.T) {
	all := scenes()
	rapid.Check(t, func(t *rapid.T) {
		s := all[rapid.IntRange(0, len(all)-1).Draw(t, "scene")]
		layout, part := s.drawLayout(t), s.drawPart(t)
		in := func(ranges []Range, addr netip.Addr) bool { return slices.ContainsFunc(ranges, covering(addr)) }
		left := Subtract(layout.Ranges, layout.Exclude)
		stays := func(addr netip.Addr) bool { return in(layout.Ranges, addr) && !in(layout.Exclude, addr) }
		if !slices.Equal(addressesIn(left...), s.where(stays)) {
			t.Fatalf("%v less %v is %v", layout.Ranges, layout.Exclude, left)
		}
		for _, r := range layout.Ranges {
			want := slices.DeleteFunc(addressesIn(r), func(addr netip.Addr) bool { return !part.Contains(addr) })
			if got, ok := r.Within(part); ok != (len(want) > 0) || ok && !slices.Equal(addressesIn(got), want) {
				t.Fatalf("%s within %s is %s, %t", r, part, got, ok)
			}
		}
		m, excluded := model{layout: Layout{Prefix: s.prefix, Offsets: layout.Offsets, UseEnds: layout.UseEnds}}, layout.OffsetRanges()
		for _, addr := range s.window {
			if in(excluded, addr) != (m.classify(addr, m.excluded(addr)) == Excluded) {
				t.Fatalf("%v in %s exclude %v, which is wrong about %s", layout.Offsets, s.prefix, excluded, addr)
			}
		}
	})
}

func TestPrefixArithmeticAgreesWithListsOfAddresses(t *testing.T) {
	for _, text := range []string{"0.0.0.0/27", "255.255.255.224/27", "::/123", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffe0/123"} {
		whole := cidr(text)
		all := addressesIn(RangeOf(whole))
		for length := whole.Bits(); length <= whole.Addr().BitLen(); length++ {
			parts, size := Split(whole, length), 1<<(whole.Addr().BitLen()-length)
			if len(parts) != len(all)/size {
				t.Fatalf("%s is split into %v", whole, parts)
			}
			for i, part := range parts {
				own := all[i*size:][:size]
				if !slices.Equal(addressesIn(RangeOf(part)), own) {
					t.Fatalf("part %d of %s is %s", i, whole, part)
				}
				for at, addr := range all {
					if got, ok := AtSameOffset(addr, whole, part); ok != (at < size) || ok && got != own[at] {
						t.Fatalf("%s of %s is at %s, %t of %s", addr, whole, got, ok, part)
					}
					if at >= len(all)/2 {
						at += size - len(all)
					}
					if got, ok := AtSameEnd(addr, whole, part); ok != (at >= 0 && at < size) || ok && got != own[at] {
						t.Fatalf("by its end, %s of %s is at %s, %t of %s", addr, whole, got, ok, part)
					}
				}
			}
		}
	}
}
