// Package wait has the waits that end with a context or a signal.
package wait

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Sleep returns early if ctx ends, and then says why.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// UntilSignal returns a context that the first SIGINT or SIGTERM ends. A second one kills the process.
func UntilSignal(parent context.Context, more ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, release := signal.NotifyContext(parent, append(more, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, release)
	return ctx, release
}
