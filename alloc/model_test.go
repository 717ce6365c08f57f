package alloc

import (
	"flag"
	"maps"
	"math/big"
	"net/netip"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// scene confines a run to a window of addresses, so that the model can list
// them all even when the prefix is vast.
type scene struct {
	prefix netip.Prefix
	window []netip.Addr
	whole  bool // the window is the prefix
}

func scenes() []scene {
	var all []scene
	for _, s := range []struct{ prefix, window string }{
		{prefix: "10.0.0.0/22", window: "10.0.0.0/22"},
		{prefix: "10.0.0.64/26", window: "10.0.0.64/26"},
		{prefix: "255.255.255.254/31", window: "255.255.255.254/31"},
		{prefix: "2001:db8::/118", window: "2001:db8::/118"},
		{prefix: "::/127", window: "::/127"},
		{prefix: "0.0.0.0/0", window: "0.0.0.0/22"},
		{prefix: "0.0.0.0/0", window: "255.255.252.0/22"},
		{prefix: "::/0", window: "::/118"},
		{prefix: "::/0", window: "ffff:ffff:ffff:ffff:ffff:ffff:ffff:fc00/118"},
		{prefix: "2001:db8::/48", window: "2001:db8::ffff:ffff:ffff:fe00-2001:db8:0:1::1ff"},
		{prefix: "2001:db8::/48", window: "2001:db8:0:ff:ffff:ffff:ffff:fe00-2001:db8:0:100::1ff"},
	} {
		window := must(ParseRange(s.window))
		made := scene{prefix: cidr(s.prefix), whole: s.prefix == s.window}
		for addr := window.First; window.Contains(addr); addr = addr.Next() {
			made.window = append(made.window, addr)
		}
		all = append(all, made)
	}
	return all
}

// drawIndex favours the edges of words and chunks.
func (s scene) drawIndex(t *rapid.T) int {
	edge := rapid.SampledFrom([]int{1, 64, chunkBits}).Draw(t, "edge")
	index := edge*rapid.IntRange(0, len(s.window)/edge).Draw(t, "multiple") + rapid.IntRange(-1, 1).Draw(t, "nudge")
	return min(max(index, 0), len(s.window)-1)
}

func (s scene) drawRun(t *rapid.T) []netip.Addr {
	a, b := s.drawIndex(t), s.drawIndex(t)
	return s.window[min(a, b) : max(a, b)+1]
}

func (s scene) drawLayout(t *rapid.T) Layout {
	anyRange := rapid.Custom(func(t *rapid.T) Range {
		run := s.drawRun(t)
		return Range{run[0], run[len(run)-1]}
	})
	layout := Layout{
		Prefix:  s.prefix,
		Ranges:  rapid.SliceOfN(anyRange, 0, 4).Draw(t, "ranges"),
		Exclude: rapid.SliceOfN(anyRange, 0, 3).Draw(t, "exclude"),
	}
	layout.UseEnds = rapid.Bool().Draw(t, "use ends")
	layout.Offsets = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) OffsetRange {
		return OffsetRange{rapid.Int64Range(-1100, 1100).Draw(t, "offset"), rapid.Uint64Range(0, 300).Draw(t, "length")}
	}), 0, 2).Draw(t, "offsets")
	layout.LastOctets = rapid.OneOf(
		rapid.Just([]byte(nil)),
		rapid.SliceOfN(rapid.Byte(), 1, 3),
		rapid.Map(rapid.IntRange(0, chunkBits), octetsFrom),
	).Draw(t, "last octets")
	if len(layout.Ranges) == 0 && !s.whole {
		layout.Ranges = []Range{{s.window[0], s.window[len(s.window)-1]}}
	}
	if gateway := s.window[s.drawIndex(t)]; Usable(s.prefix).Contains(gateway) {
		layout.Gateway = gateway
	}
	return layout
}

// model is a pool beside the naive set that it must agree with.
type model struct {
	pool   *Pool
	layout Layout
	taken  map[netip.Addr]bool
}

func covering(addr netip.Addr) func(Range) bool {
	return func(r Range) bool { return r.First.Compare(addr) <= 0 && addr.Compare(r.Last) <= 0 }
}

func (m model) excluded(addr netip.Addr) bool {
	inOffsets := func(o OffsetRange) bool {
		distance := offsetOf(addr).sub(offsetOf(m.layout.Prefix.Addr())).big()
		if o.Offset < 0 {
			distance.Sub(distance, Size(m.layout.Prefix))
		}
		distance.Sub(distance, big.NewInt(o.Offset))
		return distance.IsUint64() && distance.Uint64() < o.Length
	}
	return slices.ContainsFunc(m.layout.Exclude, covering(addr)) ||
		slices.Contains(m.layout.LastOctets, addr.As16()[15]) ||
		slices.ContainsFunc(m.layout.Offsets, inOffsets)
}

func (m model) classify(addr netip.Addr, excluded bool) Class {
	prefix := m.layout.Prefix
	isEnd := addr == prefix.Addr() || addr.Is4() && !prefix.Contains(addr.Next())
	switch {
	case isEnd && !m.layout.UseEnds && prefix.Bits() < addr.BitLen()-1:
		return Unusable
	case addr == m.layout.Gateway:
		return Gateway
	case excluded:
		return Excluded
	case len(m.layout.Ranges) > 0 && !slices.ContainsFunc(m.layout.Ranges, covering(addr)):
		return Manual
	default:
		return Automatic
	}
}

func (m model) check(t *rapid.T, s scene) {
	var available []netip.Addr
	for _, addr := range s.window {
		excluded := m.excluded(addr)
		class := m.classify(addr, excluded)
		if m.pool.Excluded(addr) != excluded || m.pool.Usable().Contains(addr) != (class != Unusable) {
			t.Fatalf("%s has excluded %t, and %s is usable; want %t, %s", addr, m.pool.Excluded(addr), m.pool.Usable(), excluded, class)
		}
		if m.pool.Classify(addr) != class || m.pool.Taken(addr) != m.taken[addr] {
			t.Fatalf("%s is %s, taken %t; want %s, %t", addr, m.pool.Classify(addr), m.pool.Taken(addr), class, m.taken[addr])
		}
		if class == Automatic && !m.taken[addr] {
			available = append(available, addr)
		}
	}
	count := uint64(len(available))
	if m.pool.Available().Cmp(new(big.Int).SetUint64(count)) != 0 || !m.pool.HasAvailable(count) || m.pool.HasAvailable(count+1) {
		t.Fatalf("%s are available; want %d", m.pool.Available(), count)
	}

	hint := Hint{Last: s.window[s.drawIndex(t)]}
	var wantLowest, wantNext netip.Addr
	if count > 0 {
		wantLowest, wantNext = available[0], available[max(0, slices.IndexFunc(available, hint.Last.Less))]
	}
	if got, ok := (lowest{}).Pick(m.pool, hint); got != wantLowest || ok != (count > 0) {
		t.Fatalf("lowest picked %s, %t; want %s", got, ok, wantLowest)
	}
	if got, ok := (next{}).Pick(m.pool, hint); got != wantNext || ok != (count > 0) {
		t.Fatalf("next after %s picked %s, %t; want %s", hint.Last, got, ok, wantNext)
	}
	hint.Seed = rapid.Uint64().Draw(t, "seed")
	if got, ok := (random{}).Pick(m.pool, hint); ok != (count > 0) || ok != slices.Contains(available, got) {
		t.Fatalf("random picked %s, %t, with %d available", got, ok, count)
	}
	m.checkRun(t, available, hint, wantNext)
	checkBitmap(t, &m.pool.taken)
}

func (m model) checkRun(t *rapid.T, available []netip.Addr, hint Hint, start netip.Addr) {
	n := rapid.IntRange(1, 300).Draw(t, "run")
	var want netip.Addr
	for step, from := 0, slices.Index(available, start); step < len(available) && !want.IsValid(); step++ {
		i := (from + step) % len(available)
		if i+n <= len(available) && offsetOf(available[i+n-1]).sub(offsetOf(available[i])) == (uint128{lo: uint64(n - 1)}) {
			want = available[i]
		}
	}
	if got, ok := m.pool.PickRun(next{}, hint, n); got != want || ok != want.IsValid() {
		t.Fatalf("a run of %d from %s starts at %s, %t; want %s", n, start, got, ok, want)
	}
}

// Every copy is checked after every step, which shows that copies are isolated.
func TestPoolAgreesWithANaiveSet(t *testing.T) {
	all := scenes()
	rapid.Check(t, func(t *rapid.T) {
		s := all[rapid.IntRange(0, len(all)-1).Draw(t, "scene")]
		layout := s.drawLayout(t)
		copies := []model{{pool: must(NewPool(layout)), layout: layout, taken: map[netip.Addr]bool{}}}
		anyCopy := func(t *rapid.T) model { return copies[rapid.IntRange(0, len(copies)-1).Draw(t, "copy")] }
		keep := func(m model) {
			m.taken = maps.Clone(m.taken)
			copies = append(copies[max(0, len(copies)-2):], m)
		}
		write := func(apply func(*Pool, netip.Addr) bool, taken bool) func(*rapid.T) {
			return func(t *rapid.T) {
				m := anyCopy(t)
				for _, addr := range s.drawRun(t) {
					if changed := apply(m.pool, addr); changed != (m.taken[addr] != taken) {
						t.Fatalf("setting %s from %t to %t reported %t", addr, m.taken[addr], taken, changed)
					}
					m.taken[addr] = taken
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"take": write((*Pool).Take, true),
			"free": write((*Pool).Free, false),
			"clone": func(t *rapid.T) {
				m := anyCopy(t)
				m.pool = m.pool.Clone()
				keep(m)
			},
			"change layout": func(t *rapid.T) {
				m := anyCopy(t)
				m.layout = s.drawLayout(t)
				m.pool = rebuilt(m.pool, m.layout)
				keep(m)
			},
			"": func(t *rapid.T) {
				for _, m := range copies {
					m.check(t, s)
				}
			},
		})
	})
}

// Scattered addresses make a tree deep enough to split and merge shared nodes.
func TestScatteredClonesStayApart(t *testing.T) {
	const count = 3000
	addrAt := func(i int) netip.Addr { return uint128{hi: uint64(i+1) * 0x9e3779b97f4a7c15}.addrLike(ip("::")) }
	pool := poolOf("::/0")
	clones := map[int]*Pool{}
	for step := range 2 * count {
		if step%250 == 0 {
			clones[step] = pool.Clone()
		}
		if step < count {
			pool.Take(addrAt(step))
		} else {
			pool.Free(addrAt(step - count))
		}
	}
	for step, clone := range clones {
		for i := range count {
			if want := i < step && step <= i+count; clone.Taken(addrAt(i)) != want {
				t.Fatalf("in the clone from step %d, address %d has taken %t", step, i, !want)
			}
		}
	}
}

// checkBitmap verifies that no chunk is empty and that the summaries are exact.
// It returns the number of levels.
func checkBitmap(t interface{ Fatalf(string, ...any) }, b *bitmap) (levels uint64) {
	if b.chunks == nil {
		return 0
	}
	var full, marked uint
	for _, c := range b.chunks.Items() {
		level := c.key.hi >> levelShift
		index, bit := split(uint128{c.key.hi &^ (level << levelShift), c.key.lo})
		if summary := b.load(level+1, index); c.bits().None() || summary.bits().Test(bit) != b.full(c) {
			t.Fatalf("chunk %x is empty or disagrees with its summary %x", c, summary)
		}
		if b.full(c) {
			full++
		}
		if level > 0 {
			marked += c.bits().Count()
		}
		levels = level + 1
	}
	if full != marked {
		t.Fatalf("%d chunks are full but %d are marked so", full, marked)
	}
	return levels
}
