package sim

import (
	"context"
	"math"
	"math/rand/v2"
	"time"
)

// Nothing here is seeded: the order in which Raft's goroutines run would undo that anyway.

func chance(probability float64) bool { return rand.Float64() < probability }

func pick[T any](items ...T) T { return items[rand.IntN(len(items))] }

func upTo(most time.Duration) time.Duration { return rand.N(most + 1) }

// between gives each order of magnitude the same weight.
func between(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), rand.Float64())).Round(time.Microsecond)
}

// sleep reports whether ctx still lives.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// await reports whether a condition came true within the limit.
func await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !condition() {
		if !sleep(ctx, 50*time.Millisecond) {
			return false
		}
	}
	return true
}
