package store

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// guard makes the first disk failure final. Raft would carry on: heartbeats
// need no disk, so a leader that cannot write keeps its job, and after a failed
// fsync nobody knows what the disk holds.
type guard struct {
	stuckAfter time.Duration
	report     atomic.Pointer[func(error)]
	failure    atomic.Pointer[error]
	once       sync.Once
	around     func(write func() error) error // nil until armed
}

// arm starts the reporting of failures. Until then they are Open's result.
func (g *guard) arm(dir string, o Options) {
	report := func(err error) {
		if err = explain(dir, err); o.OnFatal != nil {
			o.OnFatal(err)
		} else {
			o.Logger.Error("storage has stopped", "error", err)
		}
	}
	g.report.Store(&report)
	g.around = o.AroundWrite
}

func (g *guard) err() error {
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// fail records err unless there was an earlier failure, and returns the first
// once it has been reported.
func (g *guard) fail(err error) error {
	g.once.Do(func() {
		g.failure.Store(&err)
		if report := g.report.Load(); report != nil {
			(*report)(err)
		}
	})
	return g.err()
}

// write runs one disk write. It returns only when the write has ended, however
// long that takes: a caller told of a time-out would assume that nothing more
// can reach the disk.
func (g *guard) write(what string, write func() error) error {
	if err := g.err(); err != nil {
		return g.fail(err)
	}
	var ended atomic.Bool
	timer := g.watch(what, &ended, watchSteps)
	var err error
	if g.around == nil {
		err = catchPanic(write)
	} else {
		err = g.around(func() error { return catchPanic(write) })
	}
	ended.Store(true)
	timer.Stop()
	switch {
	case errors.Is(err, ErrDamaged):
		return g.fail(err)
	case err != nil:
		return g.fail(fmt.Errorf("cannot write %s: %w; free some space or repair the disk, then restart the node", what, err))
	}
	return g.err()
}

// watchSteps splits the deadline, so that a pause of the whole process uses up
// one step and is not mistaken for a stuck disk.
const watchSteps = 10

func (g *guard) watch(what string, ended *atomic.Bool, stepsLeft int) *time.Timer {
	return time.AfterFunc(g.stuckAfter/watchSteps, func() {
		switch {
		case ended.Load():
		case stepsLeft > 1:
			g.watch(what, ended, stepsLeft-1)
		default:
			_ = g.fail(fmt.Errorf("writing %s has been stuck for %s; check the disk, then restart the node", what, g.stuckAfter))
		}
	})
}

// catchPanic turns bolt's panics, and faults in its memory map, into errors. They
// mean that the file changed under a running node.
func catchPanic(access func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("its files cannot be read (%v)", cause)
		}
	}()
	return access()
}
