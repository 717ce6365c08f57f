package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// pollInterval paces the loops that watch state for which Raft has no event.
const pollInterval = 10 * time.Millisecond

// broadcast wakes all who wait for the next change. Take the channel before
// looking at the state, or a change between the two is missed.
type broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}

// wakeup tells one goroutine that there is work. Signals coalesce.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) signal() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// turn is a mutex that may be held while the disk or the network is waited for. Simulated time
// passes while a goroutine waits for a channel, but not while it waits for a sync.Mutex.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) Lock()   { t <- struct{}{} }
func (t turn) Unlock() { <-t }

// sharedTimer spares callers a timer each: all who ask at about the same time
// get the same channel.
type sharedTimer struct {
	duration time.Duration
	current  atomic.Pointer[expiry]
}

type expiry struct {
	started time.Time
	expired chan struct{}
}

// start returns a channel that closes after 15/16 to all of the duration.
func (t *sharedTimer) start() <-chan struct{} {
	if e := t.current.Load(); e != nil && time.Since(e.started) < t.duration/16 {
		return e.expired
	}
	e := &expiry{started: time.Now(), expired: make(chan struct{})}
	time.AfterFunc(t.duration, func() { close(e.expired) })
	t.current.Store(e)
	return e.expired
}

// watermark is a log index that others wait for.
type watermark struct {
	index atomic.Uint64
	risen broadcast
}

func (w *watermark) load() uint64 { return w.index.Load() }

func (w *watermark) raise(index uint64) {
	for old := w.load(); old < index; old = w.load() {
		if w.index.CompareAndSwap(old, index) {
			w.risen.notify()
			return
		}
	}
}

// await reports whether the mark reached index before ctx ended or expired
// closed.
func (w *watermark) await(ctx context.Context, index uint64, expired <-chan struct{}) bool {
	for w.load() < index {
		risen := w.risen.next()
		if w.load() >= index {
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

// untilEither returns a child of ctx that also ends with other.
func untilEither(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// pause waits for d or an early wake-up, and reports whether ctx still lives.
func pause(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// poll reports whether the condition came true before ctx ended.
func poll(ctx context.Context, condition func() bool) bool {
	for !condition() {
		if !pause(ctx, pollInterval, nil) {
			return false
		}
	}
	return true
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
