package main

import (
	"context"
	"errors"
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
				flags = frequentSnapshots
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
				_, err = s.timeSnapshot(ctx, node.target, node.name)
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
