package alloc

import (
	"net/netip"
	"strings"
	"sync"
	"testing"
)

func TestDrain(t *testing.T) {
	for name, c := range map[string]struct {
		layout Layout
		stem   string
		want   string // what follows the stem in each address given
	}{
		"gateway is skipped": {
			layout: Layout{Prefix: cidr("192.0.2.0/28"), Gateway: ip("192.0.2.1")},
			stem:   "192.0.2.", want: "2 3 4 5 6 7 8 9 10 11 12 13 14",
		},
		"range covers the gateway": {
			layout: Layout{Prefix: cidr("192.0.2.0/28"), Gateway: ip("192.0.2.1"), Ranges: ranges("192.0.2.1-192.0.2.9")},
			stem:   "192.0.2.", want: "2 3 4 5 6 7 8 9",
		},
		"two ranges": {
			layout: Layout{Prefix: cidr("192.0.2.0/24"), Ranges: ranges("192.0.2.15-192.0.2.20", "192.0.2.5-192.0.2.9")},
			stem:   "192.0.2.", want: "5 6 7 8 9 15 16 17 18 19 20",
		},
		"gateway outside": {
			layout: Layout{Prefix: cidr("192.0.2.0/30"), Gateway: ip("198.51.100.1")},
			stem:   "192.0.2.", want: "1 2",
		},
		"gateway on the first IPv6 address": {
			layout: Layout{Prefix: cidr("2001:db8::/126"), Gateway: ip("2001:db8::")},
			stem:   "2001:db8::", want: "1 2 3",
		},
		"all excluded": {layout: Layout{Prefix: cidr("::/0"), Exclude: ranges("::/0")}},
		"/31":          {layout: Layout{Prefix: cidr("198.51.100.6/31")}, stem: "198.51.100.", want: "6 7"},
		"/32":          {layout: Layout{Prefix: cidr("198.51.100.9/32")}, stem: "198.51.100.", want: "9"},
		"/126":         {layout: Layout{Prefix: cidr("2001:db8:1::/126")}, stem: "2001:db8:1::", want: "1 2 3"},
		"/127":         {layout: Layout{Prefix: cidr("2001:db8::a/127")}, stem: "2001:db8::", want: "a b"},
	} {
		for _, strategy := range []string{"next", "lowest"} {
			t.Run(name+" "+strategy, func(t *testing.T) {
				pool := must(NewPool(c.layout))
				var last netip.Addr
				for suffix := range strings.FieldsSeq(c.want) {
					wantPick(t, pool, strategy, last, ip(c.stem+suffix))
					last = ip(c.stem + suffix)
					pool.Take(last)
				}
				wantPick(t, pool, strategy, last, netip.Addr{})
			})
		}
	}
}

func TestHalfOfASlash64IsSkipped(t *testing.T) {
	pool := must(NewPool(Layout{Prefix: cidr("2001:db8:7::/64"), Exclude: ranges("2001:db8:7::/65")}))
	wantPick(t, pool, "next", netip.Addr{}, ip("2001:db8:7:0:8000::"))
}

func TestOffsetsPastSixtyThreeBits(t *testing.T) {
	pool := poolOf("2001:db8:0:1::/64")
	for _, addr := range []netip.Addr{ip("2001:db8:0:1:8000::"), ip("2001:db8:0:1:ffff:ffff:ffff:ffff")} {
		if pool.Classify(addr) != Automatic || !pool.Take(addr) || pool.Take(addr) {
			t.Errorf("%s was not given exactly once", addr)
		}
	}
	if got := pool.Available().String(); got != "18446744073709551613" {
		t.Errorf("%s are available; want 2^64-3", got)
	}
}

func TestStrategyNames(t *testing.T) {
	wantPick(t, poolOf("192.0.2.0/24"), "", ip("192.0.2.7"), ip("192.0.2.8"))
	_, err := StrategyNamed("highest")
	wantError(t, err, `"highest"; use "next", "lowest", "random" or "eui64"`)
}

// Filling a /111 makes three levels of chunks, and searches off its end.
func TestSearchCrossesLongRuns(t *testing.T) {
	for _, prefix := range []string{"255.254.0.0/15", "ffff:ffff:ffff:ffff:ffff:ffff:fffe:0/111"} {
		pool, whole, usable := poolOf(prefix), RangeOf(cidr(prefix)), Usable(cidr(prefix))
		takeAll(pool, whole)
		if levels := checkBitmap(t, &pool.taken); levels != 3 {
			t.Errorf("%s has %d levels; want 3", prefix, levels)
		}
		for _, distance := range []uint64{0, 62, 63, 254, 255, 256, 65534, 65535, 65536, pool.Total().Uint64() - 1} {
			hole := pool.addrAt(offsetOf(usable.First).add(uint128{lo: distance}))
			pool.Free(hole)
			checkBitmap(t, &pool.taken)
			wantPick(t, pool, "lowest", netip.Addr{}, hole)
			wantPick(t, pool, "next", hole, hole)
			pool.Take(hole)
		}
		for addr := whole.First; addr.IsValid(); addr = addr.Next() {
			pool.Free(addr)
		}
		if pool.taken.chunks != nil {
			t.Errorf("an emptied %s keeps %d chunks", prefix, pool.taken.chunks.Len())
		}
	}
}

func TestClonesAreReadWhileTheOriginalIsWritten(t *testing.T) {
	layout := Layout{Prefix: cidr("10.0.0.0/16")}
	pool := must(NewPool(layout))
	var readers sync.WaitGroup
	defer readers.Wait()
	first := ip("10.0.0.1")
	for range 20 {
		clone, end := pool.Clone(), first
		for range 2 {
			readers.Go(func() {
				for range 20 {
					wantPick(t, clone, "lowest", netip.Addr{}, end)
					takeAll(clone.Clone(), Range{end, end.Next()})
					if recounted := rebuilt(clone, layout); recounted.available != clone.available {
						t.Errorf("a clone with %s available now counts %s", clone.Available(), recounted.Available())
					}
				}
			})
		}
		for range 1000 {
			pool.Take(first)
			first = first.Next()
		}
	}
}

func TestAddressesOutsideThePrefixChangeNothing(t *testing.T) {
	pool := poolOf("0.0.0.0/24")
	takeAll(pool, Range{ip("0.0.0.0"), ip("0.0.0.1")})
	// All but the last share an offset with an address of the prefix.
	for _, addr := range []netip.Addr{{}, ip("::1"), ip("::2"), ip("0.0.1.0")} {
		if pool.Taken(addr) || pool.Free(addr) || pool.Take(addr) {
			t.Errorf("%s was treated as part of the prefix", addr)
		}
		wantPick(t, pool, "next", addr, ip("0.0.0.2"))
	}
}
