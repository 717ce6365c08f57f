package alloc

import (
	"net/netip"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// The model is a list of prefixes, which netipx keeps minimal.
func TestFreeSpaceAgreesWithAPrefixList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := netip.MustParseAddr(rapid.SampledFrom([]string{"0.0.0.0", "255.255.255.0", "::",
			"ffff:ffff:ffff:ffff:ffff:ffff:ffff:ff00"}).Draw(t, "base"))
		draw := func() netip.Prefix {
			bytes := base.AsSlice()
			bytes[len(bytes)-1] = rapid.Byte().Draw(t, "octet")
			addr, _ := netip.AddrFromSlice(bytes)
			return netip.PrefixFrom(addr, addr.BitLen()-rapid.IntRange(0, 8).Draw(t, "host bits")).Masked()
		}
		free, model := NewFreeSpace(nil), []netip.Prefix(nil)
		for range 30 {
			clone, before := free.Clone(), model
			if p := draw(); rapid.Bool().Draw(t, "add") {
				free.Add(p)
				model = Merge(append(slices.Clone(model), p), nil)
			} else {
				free.Remove(p)
				model = Merge(model, []netip.Prefix{p})
			}
			if !slices.Equal(slices.Collect(free.Pieces(netip.Addr{})), model) ||
				!slices.Equal(slices.Collect(clone.Pieces(netip.Addr{})), before) {
				t.Fatalf("the pieces are not %v, or the clone's not %v", model, before)
			}

			probe := draw()
			var fits []netip.Prefix
			var best, bestPiece netip.Prefix
			for _, piece := range model {
				for addr := piece.Addr(); piece.Bits() <= probe.Bits() && piece.Contains(addr); addr = addr.Next() {
					if p := netip.PrefixFrom(addr, probe.Bits()); p == p.Masked() {
						if fits = append(fits, p); piece.Bits() > bestPiece.Bits() {
							best, bestPiece = p, piece
						}
					}
				}
			}
			wantPrefixes(t, "all that fit", slices.Collect(free.Prefixes(probe.Bits(), netip.Addr{})), fits)
			wantPrefixes(t, "later pieces", slices.Collect(free.Pieces(probe.Addr())),
				slices.DeleteFunc(slices.Clone(model), func(p netip.Prefix) bool { return !probe.Addr().Less(p.Addr()) }))
			later := slices.DeleteFunc(slices.Clone(fits), func(p netip.Prefix) bool { return !probe.Addr().Less(p.Addr()) })
			if got, _ := free.BestFit(probe.Bits()); got != best || free.Contains(probe) != slices.Contains(fits, probe) ||
				free.Count(probe.Bits()).Int64() != int64(len(fits)) || free.Size().Cmp(SizeOf(model)) != 0 ||
				!slices.Equal(slices.Collect(free.Prefixes(probe.Bits(), probe.Addr())), later) {
				t.Fatalf("%v answers wrongly about %v", model, probe)
			}
		}
	})
}

func wantPrefixes(t interface{ Fatalf(string, ...any) }, what string, got, want []netip.Prefix) {
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v; want %v", what, got, want)
	}
}

func TestVastSpacesAreNotEnumerated(t *testing.T) {
	all := []netip.Prefix{cidr("::/0")}
	space := NewFreeSpace(all)
	for _, hole := range []netip.Prefix{cidr("::1/128"), cidr("::ffff:0:1/128")} {
		space.Remove(hole)
		wantPrefixes(t, "around a hole", slices.Collect(space.Pieces(netip.Addr{})), Merge(all, []netip.Prefix{hole}))
		space.Add(hole)
	}
	wantPrefixes(t, "pieces", slices.Collect(space.Pieces(netip.Addr{})), all)
	if space.Size().Cmp(Size(all[0])) != 0 || space.Count(32).Int64() != 1<<32 {
		t.Errorf("::/0 has %s addresses and %s /32", space.Size(), space.Count(32))
	}
	var first []netip.Prefix
	for p := range space.Prefixes(64, ip("2001:db8::")) {
		if first = append(first, p); len(first) == 2 {
			break
		}
	}
	wantPrefixes(t, "the first /64", first, []netip.Prefix{cidr("2001:db8:0:1::/64"), cidr("2001:db8:0:2::/64")})
}

func TestFreeSpaceSurvivesBadInput(t *testing.T) {
	space := NewFreeSpace([]netip.Prefix{{}, cidr("10.0.0.9/24")})
	for _, p := range []netip.Prefix{{}, cidr("::/0"), cidr("10.0.0.200/25")} {
		space.Remove(p)
	}
	wantPrefixes(t, "pieces", slices.Collect(space.Pieces(netip.Addr{})), []netip.Prefix{cidr("10.0.0.0/25")})
	for _, bits := range []int{-1, 33} {
		if _, ok := space.BestFit(bits); ok || space.Count(bits).Sign() != 0 {
			t.Errorf("a /%d fits", bits)
		}
		wantPrefixes(t, "prefixes", slices.Collect(space.Prefixes(bits, ip("10.0.0.1"))), nil)
	}
}

// The trees are deep here, so the copies share inner nodes.
func TestFreeSpaceClonesAreWrittenTogether(t *testing.T) {
	const count = 2000
	var scattered []netip.Prefix
	for i := range uint64(count) {
		scattered = append(scattered, netip.PrefixFrom(uint128{lo: i << 9}.addrLike(ip("0.0.0.0")), 24))
	}
	original := NewFreeSpace(scattered)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			clone := original.Clone()
			for _, want := range scattered {
				if got, _ := clone.BestFit(24); got != want || !original.Contains(want) {
					t.Errorf("carved %s; want %s, still free in the original", got, want)
					return
				}
				clone.Remove(want)
			}
		})
	}
	group.Wait()
	wantPrefixes(t, "the original's pieces", slices.Collect(original.Pieces(netip.Addr{})), scattered)
}
