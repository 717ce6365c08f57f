// Package wait has the pauses and polls of the harness, all of which end with their context.
package wait

import (
	"context"
	"time"
)

// Sleep reports whether the whole pause passed.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Until polls a condition, and reports whether it came true within the limit.
func Until(ctx context.Context, limit, interval time.Duration, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !condition() {
		if !Sleep(ctx, interval) {
			return false
		}
	}
	return true
}
