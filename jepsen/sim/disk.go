package sim

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

var errCrashed = errors.New("the node has crashed")

// slowness makes some share of the syncs take from least to most longer.
type slowness struct {
	share       float64
	least, most time.Duration
}

// disk decides how long each of a node's writes takes to sync, and whether it gets there. The
// store above it is the real one, and writes real files only once a sync has finished.
type disk struct {
	mu       sync.Mutex
	slowness []*slowness
	failNext atomic.Bool
}

// slow adds to whatever else affects the disk, until lift is called.
func (d *disk) slow(s slowness) (lift func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.slowness = append(d.slowness, &s)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.slowness = slices.DeleteFunc(d.slowness, func(other *slowness) bool { return other == &s })
	}
}

func (d *disk) draw() (took time.Duration, fails bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.slowness {
		if chance(s.share) {
			took += between(s.least, s.most)
		}
	}
	return took, d.failNext.Swap(false)
}

// sync carries out a write for a node that crashes when running ends. A write that fails, or
// that a crash interrupts, is on the disk or not by chance.
func (d *disk) sync(running context.Context, write func() error, note func(format string, args ...any)) error {
	if running.Err() != nil {
		return errCrashed
	}
	took, fails := d.draw()
	if took > 20*time.Millisecond {
		note("a sync begins that takes %v", took)
	}
	var failure error
	switch {
	case !wait.Sleep(running, took):
		failure = errCrashed
	case fails:
		failure = syscall.EIO
	default:
		return write()
	}
	if chance(0.75) {
		note("a write is lost: %v", failure)
		return failure
	}
	note("a write is kept, unknown to the node: %v", failure)
	return errors.Join(failure, write())
}
