package alloc

import (
	"net/netip"
	"testing"

	"pgregory.net/rapid"
)

// However often a pool is restored, each pick is free and within its level, and a level refuses only when it has no such run.
func TestPicksInDoubtAgreeWithANaiveSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := netip.MustParsePrefix(rapid.SampledFrom([]string{
			"10.0.0.0/26", "10.0.0.0/29", "255.255.255.192/26", "::/122", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffc0/122",
		}).Draw(t, "prefix"))
		var all []netip.Addr
		for a := prefix.Addr(); prefix.Contains(a); a = a.Next() {
			all = append(all, a)
		}
		some, hole := rapid.SampledFrom(all), rapid.SampledFrom(all).Draw(t, "excluded")
		pool, err := NewPool(Layout{Prefix: prefix, Exclude: []Range{{hole, hole}}})
		if err != nil {
			t.Fatal(err)
		}
		s := rapid.SampledFrom([]Strategy{next{}, lowest{}, random{}}).Draw(t, "strategy")
		var doubts []Doubt
		for range rapid.IntRange(0, 4).Draw(t, "restores") + 1 {
			for _, a := range rapid.SliceOfN(some, 0, 20).Draw(t, "taken") {
				pool.Take(a)
			}
			hint, n := Hint{Last: some.Draw(t, "last"), Seed: rapid.Uint64().Draw(t, "seed")}, rapid.IntRange(1, 5).Draw(t, "n")
			for level := range Known + 1 {
				fits := func(a netip.Addr) bool {
					for range n {
						barred := pool.Classify(a) != Automatic || pool.Taken(a)
						for _, d := range doubts {
							barred = barred || d.Level > level && d.Range.Contains(a)
						}
						if a = a.Next(); barred {
							return false
						}
					}
					return true
				}
				got, found := pool.PickAt(level, doubts, s, hint, n)
				for _, a := range all {
					if found && !fits(got) || !found && fits(a) {
						t.Fatalf("level %d of %v gave %v, %t; %v fits: %t", level, doubts, got, found, a, fits(a))
					}
				}
			}
			doubts = pool.Doubt(s, hint.Last, doubts, rapid.Bool().Draw(t, "overrun"))
			doubts = pool.WithKnown(doubts, rapid.SliceOfN(some, 0, 3).Draw(t, "known"))
		}
	})
}

func TestScatteredKnownAddressesTakeBoundedRoom(t *testing.T) {
	pool, err := NewPool(Layout{Prefix: netip.MustParsePrefix("10.0.0.0/16")})
	if err != nil {
		t.Fatal(err)
	}
	var given []netip.Addr
	for i := range 1000 {
		given = append(given, netip.AddrFrom4([4]byte{10, 0, byte(i * 7), byte(i * 13 >> 4)}))
	}
	doubts := pool.WithKnown(nil, given)
	covered := spansOf(doubts, func(Doubt) bool { return true })
	for _, a := range given {
		if !covered.contains(offsetOf(a)) || len(doubts) > maxKnown {
			t.Fatalf("%s, in %d doubts: %v", a, len(doubts), doubts)
		}
	}
}

func TestALateFitIsFreeAndIsFoundWheneverABestFitIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/25"), netip.MustParsePrefix("10.0.0.192/26")}
		free := NewFreeSpace(whole)
		var doubts []netip.Prefix
		for range rapid.IntRange(1, 5).Draw(t, "restores") {
			doubts = free.Doubt(whole, doubts)
			for _, bits := range rapid.SliceOfN(rapid.IntRange(25, 32), 0, 8).Draw(t, "lengths") {
				_, room := free.BestFit(bits)
				got, found := free.FitLate(bits, whole, doubts)
				if found != room || found && (got.Bits() != bits || got != got.Masked() || !free.Contains(got)) {
					t.Fatalf("a /%d under %v: got %v, %t", bits, doubts, got, found)
				}
				free.Remove(got)
			}
		}
	})
}
