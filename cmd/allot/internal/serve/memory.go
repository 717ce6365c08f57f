package serve

import (
	"context"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/allot-ipam/allot/cmd/internal/wait"
	"github.com/allot-ipam/allot/fsm"
)

// releaseIdleMemory returns to the system what a burst of writes has left behind, once the
// node is quiet. An idle Go program would keep it for many minutes.
func releaseIdleMemory(ctx context.Context, machine *fsm.Machine) {
	const worthwhileBytes = 256 << 20
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var allocatedBefore, revision uint64
	for wait.Sleep(ctx, time.Second) == nil {
		metrics.Read(allocated)
		total := allocated[0].Value.Uint64()
		if total-allocatedBefore > worthwhileBytes && machine.Revision() != revision && machine.Quiet() {
			allocatedBefore, revision = total, machine.Revision()
			debug.FreeOSMemory()
		}
	}
}

// allowedMemory is the most that this process may use. It also has the collector work harder near
// that, unless GOMEMLIMIT is set, in which case that counts as a limit too.
var allowedMemory = sync.OnceValue(func() int64 {
	const reservedAddresses = 2 << 30 // by the runtime, and for the log's file
	addresses := resourceLimit(syscall.RLIMIT_AS)
	allowed := min(systemMemory(), resourceLimit(syscall.RLIMIT_DATA), max(addresses-reservedAddresses, addresses/4))
	if chosen := debug.SetMemoryLimit(-1); chosen != math.MaxInt64 {
		return min(allowed, chosen)
	}
	debug.SetMemoryLimit(allowed / 10 * 7)
	return allowed
})

func resourceLimit(resource int) int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(resource, &limit) != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}
