package alloc

import (
	"net/netip"
	"testing"
)

// Replaying an old log must give the same addresses, so these may never change.
func TestRandomPicksAreFixed(t *testing.T) {
	pools := []*Pool{
		must(NewPool(Layout{Prefix: cidr("10.0.0.0/22"), Exclude: ranges("10.0.1.10-10.0.1.50"), LastOctets: octetsFrom(100)})),
		poolOf("2001:db8::/64"),
	}
	for seed, want := range map[uint64][]string{
		0:                    {"10.0.0.73", "2001:db8::9a89:7112:46c:ccd5"},
		1:                    {"10.0.1.58", "2001:db8::8f00:dacd:e1bd:fd69"},
		18446744073709551615: {"10.0.1.72", "2001:db8::4541:9cfd:4a32:53d5"},
	} {
		for i, pool := range pools {
			if got, _ := must(StrategyNamed("random")).Pick(pool, Hint{Seed: seed}); got != ip(want[i]) {
				t.Errorf("seed %d picked %s; want %s", seed, got, want[i])
			}
		}
	}
}

func TestRandomIsEvenAcrossRangesAndOctets(t *testing.T) {
	const addresses, each = 20, 400
	pool := must(NewPool(Layout{
		Prefix:     cidr("2001:db8::/64"),
		Ranges:     ranges("2001:db8::100-2001:db8::4ff", "2001:db8::ffff:0:0/126"),
		LastOctets: octetsFrom(4),
	}))
	picks := map[netip.Addr]int{}
	for seed := range uint64(addresses * each) {
		addr, _ := random{}.Pick(pool, Hint{Seed: seed})
		picks[addr]++
	}
	for addr, count := range picks {
		if pool.Classify(addr) != Automatic || count < each*3/4 || count > each*5/4 {
			t.Errorf("%s (%s) was picked %d times; want about %d", addr, pool.Classify(addr), count, each)
		}
	}
}

func TestEUI64(t *testing.T) {
	prefix, hint := cidr("2607:f0d0:1002:51::/64"), Hint{MAC: [6]byte{0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff}}
	own := ip("2607:f0d0:1002:51:a8bb:ccff:fedd:eeff")
	for name, c := range map[string]struct {
		layout     Layout
		take, want netip.Addr
	}{
		"automatic": {want: own},
		"manual":    {layout: Layout{Ranges: ranges("2607:f0d0:1002:51::/120")}, want: own},
		"excluded":  {layout: Layout{LastOctets: []byte{0xff}}},
		"gateway":   {layout: Layout{Gateway: own}},
		"taken":     {take: own},
	} {
		c.layout.Prefix = prefix
		pool := must(NewPool(c.layout))
		pool.Take(c.take)
		if got, ok := pool.PickRun(must(StrategyNamed("eui64")), hint, 1); got != c.want || ok != c.want.IsValid() {
			t.Errorf("%s: picked %s, %t; want %s", name, got, ok, c.want)
		}
	}
	_, err := EUI64(prefix, [6]byte{})
	wantError(t, err, "needs a MAC")
	for _, other := range []string{"2001:db8::/65", "10.0.0.0/24"} {
		_, err = EUI64(cidr(other), hint.MAC)
		wantError(t, err, "needs an IPv6 /64")
	}
}

func TestRunsInAVastPool(t *testing.T) {
	pool := must(NewPool(Layout{Prefix: cidr("2001:db8::/64"), LastOctets: []byte{100}}))
	for n, want := range map[int]netip.Addr{-1: {}, 0: {}, 99: ip("2001:db8::1"), 255: ip("2001:db8::65"), 256: {}, 1 << 30: {}} {
		if got, ok := pool.PickRun(lowest{}, Hint{}, n); got != want || ok != want.IsValid() {
			t.Errorf("a run of %d starts at %s, %t; want %s", n, got, ok, want)
		}
	}
}

func TestRandomReachesEveryRunOfALayoutWithMany(t *testing.T) {
	layout := Layout{Prefix: netip.MustParsePrefix("10.0.0.0/24"), LastOctets: []byte{101}}
	for i := range 100 {
		layout.Offsets = append(layout.Offsets, OffsetRange{Offset: int64(2 * i), Length: 1})
	}
	pool, err := NewPool(layout)
	if err != nil {
		t.Fatal(err)
	}
	picks := map[netip.Addr]int{}
	for seed := range uint64(20_000) {
		addr, _ := random{}.Pick(pool, Hint{Seed: seed})
		picks[addr]++
	}
	if want := int(pool.Available().Int64()); len(picks) != want || want != 154 {
		t.Errorf("%d addresses of %d were picked", len(picks), want)
	}
	for addr, count := range picks {
		if pool.Classify(addr) != Automatic || count > 200 {
			t.Errorf("%s was picked %d times", addr, count)
		}
	}
}
