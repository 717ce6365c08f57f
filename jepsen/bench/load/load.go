// Package load makes calls and keeps account of their answers. Its loops are
// closed: each caller waits for one answer before it asks again. The first error
// ends a loop, since no system should fail a call while all its nodes are up.
package load

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Call is one operation.
type Call func(context.Context) error

// Each calls do for every number below count, from that many callers at once.
func Each(ctx context.Context, callers, count int, do func(context.Context, int) error) error {
	group, failed := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range callers {
		group.Go(func() error {
			own, cancel := context.WithCancel(failed) // callers that share a context contend for its lock
			defer cancel()
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if err := errors.Join(own.Err(), do(own, i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Latencies are the durations of calls, shortest first.
type Latencies []time.Duration

// Quantile returns the latency that the given share of the calls stayed within.
func (l Latencies) Quantile(share float64) time.Duration {
	return l[min(int(share*float64(len(l))), len(l)-1)]
}

// During repeats call from that many callers: first for warmUp, then for as long
// as window runs. It returns the calls that ended within the window, at least
// one, and the window's length. Calls in progress at the end run to their answer.
func During(
	ctx context.Context, callers int, warmUp time.Duration, call Call, window func(context.Context) error,
) (Latencies, time.Duration, error) {
	group, failed := errgroup.WithContext(ctx)
	var open, over atomic.Bool
	each := make([]Latencies, callers)
	for i := range each {
		group.Go(func() error {
			own, cancel := context.WithCancel(failed)
			defer cancel()
			for !over.Load() {
				start := time.Now()
				if err := call(own); err != nil {
					return err
				}
				if open.Load() {
					each[i] = append(each[i], time.Since(start))
				}
			}
			return nil
		})
	}
	var elapsed time.Duration
	group.Go(func() error {
		defer over.Store(true)
		if err := Sleep(failed, warmUp); err != nil {
			return err
		}
		start := time.Now()
		open.Store(true)
		err := window(failed)
		open.Store(false)
		elapsed = time.Since(start)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, 0, err
	}
	all := slices.Concat(each...)
	if len(all) == 0 {
		return nil, 0, errors.New("no call was answered in the time measured")
	}
	slices.Sort(all)
	return all, elapsed, nil
}

// Sleep waits for d, or fails when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
