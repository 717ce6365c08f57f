package fsm

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
)

// retained measures the heap that fill leaves in a machine once the retry window has passed.
func retained(t *testing.T, fill func(*harness)) int64 {
	live := func() int64 {
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	h := newHarness(t)
	before := live()
	fill(h)
	h.advance(retry.Window)
	defer runtime.KeepAlive(h)
	return live() - before
}

func TestHugeEmptySubnetsTakeLittleMemory(t *testing.T) {
	size := retained(t, func(h *harness) {
		h.subnet("four", "10.0.0.0/8")
		h.subnet("six", "2001:db8::/48")
	})
	if t.Logf("a /8 and a /48 take %d bytes", size); size >= 1<<20 {
		t.Fail()
	}
}

func TestAnAddressTakesFewBytes(t *testing.T) {
	bulky(t)
	const count, limit = 100_000, 270
	each := retained(t, func(h *harness) {
		h.holdFilled(count)
		h.journal = newJournal(h.Revision()) // It has a bound of its own.
	}) / count
	if t.Logf("an address with a filled record takes %d bytes", each); each > limit {
		t.Errorf("want at most %d", limit)
	}
}

func TestScatteredAddressesCostLittleMoreThanConsecutiveOnes(t *testing.T) {
	bulky(t)
	holding := func(offset func(i uint64) uint64) int64 {
		return retained(t, func(h *harness) {
			h.subnet("web", "2001:db8::/64")
			for i := range uint64(100_000) {
				bytes := addr("2001:db8::").As16()
				binary.BigEndian.PutUint64(bytes[8:], offset(i))
				h.ok(&command.Allocate{Owner: fmt.Sprint(i), Address: netip.AddrFrom16(bytes)})
			}
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	consecutive := holding(func(i uint64) uint64 { return i + 1 })
	scattered := holding(func(uint64) uint64 { return random.Uint64() })
	if t.Logf("consecutive: %d bytes, scattered: %d", consecutive, scattered); scattered > 3*consecutive {
		t.Fail()
	}
}

func TestASnapshotLeavesLittleGarbage(t *testing.T) {
	const records = 30_000
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	for i := range records / 100 {
		h.ok(&command.Allocate{Subnet: web, Owner: fmt.Sprint(i), Count: 100})
	}
	st := h.Freeze()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(st.WriteTo(io.Discard))
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / records; each > 64 {
		t.Errorf("it allocated %d bytes for each record", each)
	}
}
