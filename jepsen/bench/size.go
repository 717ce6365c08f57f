package main

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

// The subjects of the growth trial.
const (
	smallNode = "1,000,000 allocations"
	largeNode = "10,000,000 allocations"
)

// aroundSnapshot widens a snapshot's span to take in the capture of the state
// before it, and the trimming of the log after it.
const aroundSnapshot = 500 * time.Millisecond

// memory measures RSS once the retry window has passed. Nothing is timed, so
// the next trials may load their systems while this one waits.
func memory(ctx context.Context, s *session) error {
	t, err := s.start(ctx)
	if err != nil {
		return err
	}
	if _, err := populate(ctx, t, scaled(&s.options, 1_000_000)); err != nil {
		return err
	}
	s.machine.Unlock()
	bytes, err := s.idleRSS(ctx, t.system)
	s.machine.Lock()
	if err != nil {
		return err
	}
	s.record(rss, float64(bytes)/mebibyte)
	return errors.Join(s.profileHeap(ctx, t.system, s.trial.name), t.check(ctx))
}

func (s *session) idleRSS(ctx context.Context, of system.System) (int, error) {
	if err := load.Sleep(ctx, scaled(&s.options, s.memoryDelay)); err != nil {
		return 0, err
	}
	return system.RSS(of)
}

// A grownNode is one of the growth trial's two.
type grownNode struct {
	*target[*system.Allot]
	name string
}

// growth compares two lone nodes. Each is loaded once, and its memory measured
// with default settings. They then take turns to restart and write a snapshot,
// with the other one down.
func growth(ctx context.Context, s *session) error {
	nodes, err := s.grow(ctx)
	if err != nil {
		return err
	}
	// The first start replays the log and is not timed; the last is followed by the check.
	for round := 0; round <= s.rounds; round++ {
		for _, node := range nodes {
			var flags []string
			if round < s.rounds {
				flags = []string{"--snapshot-threshold", "64"}
			}
			syscall.Sync()
			start := time.Now()
			if err := node.system.Restart(ctx, flags...); err != nil {
				return err
			}
			if round > 0 {
				s.samples.Add(node.name, restarted, time.Since(start).Seconds())
			}
			if round < s.rounds {
				err = s.timeSnapshot(ctx, node)
			} else {
				err = node.check(ctx)
			}
			if err != nil {
				return err
			}
			if _, err := node.system.KillLeader(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// grow loads the nodes, records their memory, and kills them.
func (s *session) grow(ctx context.Context) ([]grownNode, error) {
	var measuring errgroup.Group
	ctx, cancel := context.WithCancel(ctx)
	defer func() { cancel(); _ = measuring.Wait() }()
	var nodes []grownNode
	for _, size := range []struct {
		name  string
		count int
	}{{smallNode, 1_000_000}, {largeNode, 10_000_000}} {
		t, err := s.startAllot(ctx, 1, roomySubnet)
		if err != nil {
			return nil, err
		}
		if err := bulkLoad(ctx, t, scaled(&s.options, size.count), t.Keep); err != nil {
			return nil, err
		}
		nodes = append(nodes, grownNode{t, size.name})
		measuring.Go(func() error {
			bytes, err := s.idleRSS(ctx, t.system)
			if err != nil {
				return err
			}
			s.samples.Add(size.name, rss, float64(bytes)/mebibyte)
			if err := s.profileHeap(ctx, t.system, size.name); err != nil {
				return err
			}
			_, err = t.system.KillLeader(ctx)
			return err
		})
	}
	return nodes, measuring.Wait()
}

// timeSnapshot allocates and releases until the node has written a snapshot.
func (s *session) timeSnapshot(ctx context.Context, node grownNode) error {
	const callers = 4
	allocate, err := node.system.Connect(ctx, system.Leader, callers)
	if err != nil {
		return err
	}
	type span struct{ start, end time.Time }
	var mu sync.Mutex
	var writes []span
	note := func(start time.Time) {
		write := span{start, time.Now()}
		mu.Lock()
		defer mu.Unlock()
		writes = append(writes, write)
	}
	var snapshot span
	_, _, err = load.During(ctx, callers, 0, func(ctx context.Context) error {
		start := time.Now()
		h, err := node.borrow(ctx, allocate)
		if err != nil {
			return err
		}
		note(start)
		defer note(time.Now())
		return giveBack(ctx, node.target, h)
	}, func(ctx context.Context) (err error) {
		if snapshot.start, snapshot.end, err = node.system.AwaitSnapshot(ctx); err != nil {
			return err
		}
		return load.Sleep(ctx, aroundSnapshot)
	})
	if err != nil {
		return err
	}
	var slowest time.Duration
	for _, write := range writes {
		if write.end.After(snapshot.start.Add(-aroundSnapshot)) {
			slowest = max(slowest, write.end.Sub(write.start))
		}
	}
	s.samples.Add(node.name, snapshotted, snapshot.end.Sub(snapshot.start).Seconds())
	s.samples.Add(node.name, stall, milliseconds(slowest))
	return nil
}
