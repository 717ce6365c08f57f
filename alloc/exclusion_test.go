package alloc

import (
	"math"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPoliciesAndRunsAgreeWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := netip.MustParsePrefix(rapid.SampledFrom([]string{"10.0.0.0/22", "10.0.0.248/29",
			"ffff:ffff:ffff:ffff:ffff:ffff:ffff:fc00/118"}).Draw(t, "prefix"))
		var all []netip.Addr
		for addr := prefix.Addr(); prefix.Contains(addr); addr = addr.Next() {
			all = append(all, addr)
		}
		pool, _ := NewPool(Layout{Prefix: prefix, LastOctets: []byte{7}})
		taken := map[int]bool{}
		for range 3 {
			from := rapid.IntRange(0, len(all)-1).Draw(t, "from")
			end := min(len(all), from+rapid.SampledFrom([]int{1, 255, 600}).Draw(t, "length"))
			for i := from; i < end; i++ {
				taken[i] = true
				pool.Take(all[i])
			}
		}
		offsets := OffsetRange{Offset: rapid.Int64Range(-12, 12).Draw(t, "offset"), Length: rapid.Uint64Range(0, 20).Draw(t, "length")}
		octets := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 63, 64, 250, 255}), 0, 3).Draw(t, "octets")
		pool = rebuilt(pool, Layout{Prefix: prefix, UseEnds: true, Offsets: []OffsetRange{offsets}, LastOctets: octets})
		checkBitmap(t, &pool.taken)

		from := int(offsets.Offset)
		if from < 0 {
			from += len(all)
		}
		n := rapid.SampledFrom([]int{1, 3, 200, 256}).Draw(t, "run")
		var want netip.Addr
		available, run := 0, 0
		for i, addr := range all {
			excluded := from <= i && i < from+int(offsets.Length) || slices.Contains(octets, addr.As16()[15])
			if pool.Excluded(addr) != excluded {
				t.Fatalf("%s: want excluded %v", addr, excluded)
			}
			if run++; excluded || taken[i] {
				run = 0
			} else if available++; run == n && !want.IsValid() {
				want = all[i-n+1]
			}
		}
		if got, _ := pool.PickRun(lowest{}, Hint{}, n); got != want || pool.Available().Int64() != int64(available) {
			t.Fatalf("got a run at %v and %v available; want %v and %d", got, pool.Available(), want, available)
		}
		for seed := range uint64(available) {
			if addr, ok := (random{}).Pick(pool, Hint{Seed: seed}); !ok || pool.Classify(addr) != Automatic || !pool.Take(addr) {
				t.Fatalf("random picked %v, %v", addr, ok)
			}
		}
		if pool.HasAvailable(1) {
			t.Fatalf("%v are left", pool.Available())
		}
	})
}

func TestPoliciesAreCountedWithoutEnumeration(t *testing.T) {
	for name, c := range map[string]struct {
		layout Layout
		want   string
	}{
		"offsets from the end": {Layout{Prefix: cidr("10.0.0.0/29"), Offsets: []OffsetRange{{-3, 2}}}, "4"},
		"offsets never wrap":   {Layout{Prefix: cidr("10.0.0.0/29"), Offsets: []OffsetRange{{-2, math.MaxUint64}}}, "5"},
		"offsets far outside":  {Layout{Prefix: cidr("10.0.0.0/29"), Offsets: []OffsetRange{{math.MinInt64, 9}, {math.MaxInt64, 9}}}, "6"},
		"octets of a /8":       {Layout{Prefix: cidr("10.0.0.0/8"), LastOctets: []byte{0, 255}}, "16646144"},
		"octets of a /48": {
			Layout{Prefix: cidr("2001:db8::/48"), LastOctets: octetsFrom(128), UseEnds: true}, "604462909807314587353088",
		},
		"every octet": {Layout{Prefix: cidr("::/0"), LastOctets: octetsFrom(0)}, "0"},
	} {
		if got := must(NewPool(c.layout)).Available().String(); got != c.want {
			t.Errorf("%s: %s are available; want %s", name, got, c.want)
		}
	}
}

func TestTotalOfEveryIPv6Address(t *testing.T) {
	all := cidr("::/0")
	if got := must(NewPool(Layout{Prefix: all, UseEnds: true})).Total(); got.Cmp(Size(all)) != 0 {
		t.Errorf("the total is %s; want 2^128", got)
	}
}

func TestFreeingUnderEveryOctetLeavesNothing(t *testing.T) {
	pool := must(NewPool(Layout{Prefix: cidr("10.0.0.0/24"), LastOctets: octetsFrom(0)}))
	pool.Take(ip("10.0.0.5"))
	pool.Free(ip("10.0.0.5"))
	if pool.taken.chunks != nil {
		t.Errorf("an emptied pool keeps %d chunks", pool.taken.chunks.Len())
	}
}
