package serve

import (
	"math"
	"runtime/debug"
	"sync"
	"syscall"
)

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
