package idp

import (
	"context"
	"sync"
	"time"
)

// Pause is the least time between the end of one fetch of a value and the start of the next.
const Pause = 5 * time.Second

// Fetched is a value that callers may ask to have fetched again. Since strangers can make
// them ask, fetches run one at a time and a Pause apart.
type Fetched[T any] struct {
	// Fetch returns a new value, or nil if it fails.
	Fetch func(context.Context) *T
	Now   func() time.Time

	mu      sync.Mutex
	value   *T
	tried   time.Time
	running chan struct{} // closed when the fetch ends; nil if there is none
}

// Latest returns the last value that was fetched, or nil.
func (f *Fetched[T]) Latest() *T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.value
}

// Newer returns a later value than seen, and fetches one if need be. It returns nil if
// that fails, if it is too soon to try, or if ctx ends.
func (f *Fetched[T]) Newer(ctx context.Context, seen *T) *T {
	if done := f.Start(seen); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	if value := f.Latest(); value != seen {
		return value
	}
	return nil
}

// Start is Newer without the wait. It returns what to wait for, if anything.
func (f *Fetched[T]) Start(seen *T) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.value != seen {
		return nil
	}
	if f.running == nil && f.Now().Sub(f.tried) >= Pause {
		f.running = make(chan struct{})
		go f.run()
	}
	return f.running
}

func (f *Fetched[T]) run() {
	// No caller's context: others wait for the same fetch.
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	value := f.Fetch(ctx)

	f.mu.Lock()
	defer f.mu.Unlock()
	if value != nil {
		f.value = value
	}
	close(f.running)
	f.running, f.tried = nil, f.Now()
}
