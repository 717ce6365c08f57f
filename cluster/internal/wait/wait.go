// Package wait has the ways in which a node's goroutines wait for each other and for time.
package wait

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// PollInterval paces the loops that watch state for which Raft has no event.
const PollInterval = 10 * time.Millisecond

// Broadcast wakes all who wait for the next change. Take the channel before
// looking at the state, or a change between the two is missed.
type Broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}

// Wakeup tells one goroutine that there is work. Signals coalesce.
type Wakeup chan struct{}

func NewWakeup() Wakeup { return make(Wakeup, 1) }

func (w Wakeup) Signal() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Mutex may be held while the disk or the network is waited for. Simulated time
// passes while a goroutine waits for a channel, but not while it waits for a sync.Mutex.
type Mutex chan struct{}

func NewMutex() Mutex { return make(Mutex, 1) }

func (m Mutex) Lock()   { m <- struct{}{} }
func (m Mutex) Unlock() { <-m }

// SharedTimer spares callers a timer each: all who ask at about the same time
// get the same channel.
type SharedTimer struct {
	Duration time.Duration
	current  atomic.Pointer[expiry]
}

type expiry struct {
	started time.Time
	expired chan struct{}
}

// Start returns a channel that closes after 15/16 to all of the duration.
func (t *SharedTimer) Start() <-chan struct{} {
	if e := t.current.Load(); e != nil && time.Since(e.started) < t.Duration/16 {
		return e.expired
	}
	e := &expiry{started: time.Now(), expired: make(chan struct{})}
	time.AfterFunc(t.Duration, func() { close(e.expired) })
	t.current.Store(e)
	return e.expired
}

type Watermark struct {
	index atomic.Uint64
	risen Broadcast
}

func (w *Watermark) Load() uint64 { return w.index.Load() }

func (w *Watermark) Raise(index uint64) {
	for old := w.Load(); old < index; old = w.Load() {
		if w.index.CompareAndSwap(old, index) {
			w.risen.Notify()
			return
		}
	}
}

// Await reports whether the mark reached index before ctx ended or expired
// closed.
func (w *Watermark) Await(ctx context.Context, index uint64, expired <-chan struct{}) bool {
	for w.Load() < index {
		risen := w.risen.Next()
		if w.Load() >= index {
			break
		}
		select {
		case <-risen:
		case <-expired:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// UntilEither returns a child of ctx that also ends with other.
func UntilEither(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Sleep waits for d or an early wake-up, and reports whether ctx still lives.
func Sleep(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Poll reports whether the condition came true before ctx ended.
func Poll(ctx context.Context, condition func() bool) bool {
	for !condition() {
		if !Sleep(ctx, PollInterval, nil) {
			return false
		}
	}
	return true
}

func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// For waits for an event, and reports whether ctx still lives.
func For(ctx context.Context, event <-chan struct{}) bool {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// All asks about every item at once, and returns the answers in the items' order.
func All[T, Answer any](items []T, ask func(T) Answer) []Answer {
	answers := make([]Answer, len(items))
	var asking sync.WaitGroup
	for i, item := range items {
		asking.Go(func() { answers[i] = ask(item) })
	}
	asking.Wait()
	return answers
}

// First tests every item at once, and returns as soon as count have passed, or all are done.
func First[T any](count int, items []T, test func(T) bool) (passed []T) {
	results := make(chan []T, len(items))
	for _, item := range items {
		go func() {
			if test(item) {
				results <- []T{item}
			} else {
				results <- nil
			}
		}()
	}
	for i := 0; i < len(items) && len(passed) < count; i++ {
		passed = append(passed, <-results...)
	}
	return passed
}
