package changelog

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

// usualIndex has keys as allocations do: some that all share, an address, and hashes.
func usualIndex(items int) (x openIndex) {
	for i := range uint32(items) {
		for _, key := range []uint64{3<<62 | 1, 3<<62 | 2<<50, 10<<24 + uint64(i), 3<<62 | rand.Uint64(), 3<<62 | rand.Uint64()} {
			x.add(indexEntry{high: uint32(key >> 32), low: uint32(key), offset: i})
		}
	}
	return x
}

func TestAnOpenIndexSortsAndIsFoundByOffset(t *testing.T) {
	for _, items := range []int{0, 1, 100, chunkEntries, 20_000} {
		x := usualIndex(items)
		want, got := slices.Concat(x.chunks(0)...), x.sorted()
		if !slices.IsSortedFunc(got, func(a, b indexEntry) int { return cmp.Compare(a.key(), b.key()) }) {
			t.Errorf("the keys of %d items are out of order", items)
		}
		for _, entries := range [][]indexEntry{want, got} {
			slices.SortFunc(entries, func(a, b indexEntry) int {
				return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.key(), b.key()))
			})
		}
		if len(want) != 5*items || !slices.Equal(got, want) {
			t.Errorf("%d items have %d entries, and %d once sorted, or others", items, len(want), len(got))
		}
		for _, from := range []int{chunkEntries / 5, chunkEntries/5 + 1, items} { // The first has keys in two chunks.
			rest := slices.DeleteFunc(slices.Concat(x.chunks(int64(from))...), func(e indexEntry) bool { return int(e.offset) < from })
			if len(rest) != 5*max(0, items-from) {
				t.Errorf("%d items have %d entries from offset %d", items, len(rest), from)
			}
		}
	}
}

func BenchmarkSortIndex(b *testing.B) {
	for x := usualIndex(100_000); b.Loop(); {
		x.sorted()
	}
}
