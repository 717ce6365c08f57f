package main

import (
	"context"
	"math"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/report"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

// aroundSnapshot widens a snapshot's span to take in the capture of the state
// before it, and the trimming of the log after it.
const aroundSnapshot = 500 * time.Millisecond

// frequentSnapshots are the flags that timeSnapshot needs.
var frequentSnapshots = []string{"--snapshot-threshold", "64"}

func snapshotRow() row {
	node := &trial{name: "one node, 1,000,000 allocations", system: allot, once: true, run: snapshots}
	return row{
		name: "snapshot", title: "Writes during a snapshot",
		trials: []*trial{node},
		checks: []report.Check{ceiling("Slowest write during a snapshot of 1,000,000", stallInWrites, node.name, 25)},
	}
}

// snapshots has one node take turns at plain writes with no snapshot due, and at writes during one.
func snapshots(ctx context.Context, s *session) error {
	t, err := s.startAllot(ctx, 1, roomySubnet)
	if err != nil {
		return err
	}
	if err := keepMany(ctx, t, scaled(&s.options, 1_000_000), nil); err != nil {
		return err
	}
	// Otherwise the load's own snapshot might fall among the first plain writes.
	if err := t.system.Restart(ctx, snapshotAfter(4*shortTail)...); err != nil {
		return err
	}
	if err := snapshotWithTail(ctx, t); err != nil {
		return err
	}
	for range s.rounds {
		if err := t.system.Restart(ctx, snapshotAfter(math.MaxInt32)...); err != nil {
			return err
		}
		syscall.Sync()
		plain, err := s.timePlainWrite(ctx, t)
		if err != nil {
			return err
		}
		if err := t.system.Restart(ctx, frequentSnapshots...); err != nil {
			return err
		}
		slowest, err := s.timeSnapshot(ctx, t, s.trial.name)
		if err != nil {
			return err
		}
		s.record(plainWrite, milliseconds(plain))
		s.record(stallInWrites, slowest.Seconds()/plain.Seconds())
	}
	return t.check(ctx)
}

// timePlainWrite returns the median latency of one caller.
func (s *session) timePlainWrite(ctx context.Context, t *target[*system.Allot]) (time.Duration, error) {
	writes, err := churn(ctx, t, 1, func(ctx context.Context) error { return load.Sleep(ctx, s.warmUp+s.duration/3) })
	if err != nil {
		return 0, err
	}
	var times load.Latencies
	for _, write := range writes {
		times = append(times, write.end.Sub(write.start))
	}
	slices.Sort(times)
	return times.Quantile(0.5), nil
}

// timeSnapshot keeps four callers busy until the node has written a snapshot, and returns the slowest write.
func (s *session) timeSnapshot(ctx context.Context, t *target[*system.Allot], subject string) (slowest time.Duration, err error) {
	var snapshot span
	writes, err := churn(ctx, t, 4, func(ctx context.Context) (err error) {
		if snapshot.start, snapshot.end, err = t.system.AwaitSnapshot(ctx, time.Now()); err != nil {
			return err
		}
		return load.Sleep(ctx, aroundSnapshot)
	})
	if err != nil {
		return 0, err
	}
	for _, write := range writes {
		if write.end.After(snapshot.start.Add(-aroundSnapshot)) {
			slowest = max(slowest, write.end.Sub(write.start))
		}
	}
	s.samples.Add(subject, snapshotted, snapshot.end.Sub(snapshot.start).Seconds())
	s.samples.Add(subject, stall, milliseconds(slowest))
	return slowest, nil
}

type span struct{ start, end time.Time }

// churn allocates and releases for as long as window runs, and returns when each write was in progress.
func churn(ctx context.Context, t *target[*system.Allot], callers int, window load.Call) ([]span, error) {
	allocate, err := t.system.Connect(ctx, system.Leader, callers)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var writes []span
	note := func(start time.Time) {
		write := span{start, time.Now()}
		mu.Lock()
		defer mu.Unlock()
		writes = append(writes, write)
	}
	_, _, err = load.During(ctx, callers, 0, func(ctx context.Context) error {
		start := time.Now()
		h, err := t.borrow(ctx, allocate)
		if err != nil {
			return err
		}
		note(start)
		defer note(time.Now())
		return giveBack(ctx, t, h)
	}, window)
	return writes, err
}
