package alloc

import (
	"math/rand/v2"
	"net/netip"
	"runtime"
	"testing"
)

// bytesEach measures the live heap that build's result holds, per item.
func bytesEach(items int64, build func() any) int64 {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	built := build()
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(built)
	return (int64(after.HeapAlloc) - int64(before.HeapAlloc)) / items
}

func TestEmptyPoolsAreSmall(t *testing.T) {
	const count, limit = 5000, 288
	for _, prefix := range []string{"10.0.0.0/8", "2001:db8::/48"} {
		got := bytesEach(count, func() any {
			pools := make([]*Pool, count)
			for i := range pools {
				pools[i] = poolOf(prefix)
			}
			return pools
		})
		t.Logf("%s: %d bytes", prefix, got)
		if got > limit {
			t.Errorf("an empty %s takes %d bytes; want at most %d", prefix, got, limit)
		}
	}
}

func TestLoneAddressesAreCheap(t *testing.T) {
	const count, limit = 100_000, 150
	random := rand.New(rand.NewPCG(1, 2))
	for order, offset := range map[string]func(uint64) uint64{
		"random":     func(uint64) uint64 { return random.Uint64() },
		"ascending":  func(i uint64) uint64 { return i << 32 },
		"descending": func(i uint64) uint64 { return (count - i) << 32 },
	} {
		got := bytesEach(count, func() any {
			pool := poolOf("2001:db8::/64")
			for i := range uint64(count) {
				pool.Take(pool.addrAt(uint128{0x20010db8 << 32, offset(i)}))
			}
			return pool
		})
		t.Logf("%s: %d bytes", order, got)
		if got > limit {
			t.Errorf("in %s order an address takes %d bytes; want at most %d", order, got, limit)
		}
	}
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	pool, strategy, hint := poolOf("10.0.0.0/16"), must(StrategyNamed("next")), Hint{Last: ip("10.0.0.1")}
	takeAll(pool, Range{ip("10.0.0.0"), ip("10.0.9.254")})
	var picked netip.Addr
	allocations := testing.AllocsPerRun(100, func() {
		picked, _ = strategy.Pick(pool, hint)
		if pool.Classify(picked) != Automatic || !pool.Take(picked) || !pool.Taken(picked) || !pool.Free(picked) {
			t.Errorf("%s could not be taken and freed", picked)
		}
	})
	if allocations != 0 || picked != ip("10.0.9.255") {
		t.Errorf("picked %s with %v allocations; want 10.0.9.255 with none", picked, allocations)
	}
}
