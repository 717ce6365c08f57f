package alloc

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
)

func TestACoverCountsWhatMergingItsPrefixesGives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() netip.Prefix {
		var bytes [16]byte
		for _, i := range []int{0, 3, 8, 15} {
			bytes[i] = byte(random.IntN(256)) & 0x81
		}
		addr := netip.AddrFrom16(bytes)
		if random.IntN(2) == 0 {
			addr = netip.AddrFrom4([4]byte(bytes[:4]))
		}
		return netip.PrefixFrom(addr, min(addr.BitLen(), []int{0, 1, 8, 25, 64, 65, 128}[random.IntN(7)])).Masked()
	}
	var cover Cover
	var members []netip.Prefix
	for range 5000 {
		if i := random.IntN(24); i < len(members) {
			cover, members = cover.With(members[i], -1), slices.Delete(members, i, i+1)
		} else {
			members = append(members, draw())
			cover = cover.With(members[len(members)-1], 1)
		}
		p := draw()
		shortest := random.IntN(p.Bits() + 2)
		long := slices.DeleteFunc(slices.Clone(members), func(m netip.Prefix) bool { return m.Bits() < shortest })
		if got, want := cover.Count(p, shortest), SizeOf(Merge(long, Merge(long, []netip.Prefix{p}))); got.Cmp(want) != 0 {
			t.Fatalf("%s, from /%d, cover %s of %s; want %s", members, shortest, got, p, want)
		}
	}
	for _, p := range members {
		cover = cover.With(p, -1)
	}
	if !cover.Empty() {
		t.Error("something is left")
	}
}
