package sim

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

// Nothing here is seeded: the order in which Raft's goroutines run would undo that anyway.

func chance(probability float64) bool { return rand.Float64() < probability }

func pick[T any](items ...T) T { return items[rand.IntN(len(items))] }

func upTo(most time.Duration) time.Duration { return rand.N(most + 1) }

// between gives each order of magnitude the same weight.
func between(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), rand.Float64())).Round(time.Microsecond)
}

// await reports whether a condition came true within the limit.
func await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	return wait.Until(ctx, limit, 50*time.Millisecond, condition)
}
