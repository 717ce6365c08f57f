package alloc

import (
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// The model is a list of prefixes, which netipx keeps minimal.
func TestFreeSpaceAgreesWithAPrefixList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := netip.MustParseAddr(rapid.SampledFrom([]string{"0.0.0.0", "255.255.255.0", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ff00"}).Draw(t, "base"))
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
			if !slices.Equal(slices.Collect(free.Pieces(netip.Addr{})), model) || !slices.Equal(slices.Collect(clone.Pieces(netip.Addr{})), before) {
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
			later := slices.DeleteFunc(slices.Clone(fits), func(p netip.Prefix) bool { return !probe.Addr().Less(p.Addr()) })
			if got, _ := free.BestFit(probe.Bits()); got != best || free.Contains(probe) != slices.Contains(fits, probe) ||
				free.Count(probe.Bits()).Int64() != int64(len(fits)) || free.Size().Cmp(SizeOf(model)) != 0 ||
				!slices.Equal(slices.Collect(free.Prefixes(probe.Bits(), probe.Addr())), later) {
				t.Fatalf("%v answers wrongly about %v", model, probe)
			}
		}
	})
}
