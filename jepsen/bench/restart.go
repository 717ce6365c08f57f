package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/report"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

// The subjects of the restart trial.
const (
	firstRestart   = "release 1.0, 10,000,000 allocations"
	presentRestart = "allot, 10,000,000 allocations"
)

// shortTail is how many writes follow the snapshot that a timed restart loads.
const shortTail = 100

func restartRow() row {
	check := ratio("Restart with 10,000,000, against release 1.0", restarted, presentRestart, firstRestart, report.AtMost, 0.2)
	check.OverOnce = true
	return row{
		name: "restart", title: "Restart of one node with 10,000,000 allocations",
		trials: []*trial{{
			name: "restart", subjects: []string{firstRestart, presentRestart}, system: allot,
			once: true, needsFirstRelease: true, run: restart,
		}},
		checks: []report.Check{check},
	}
}

// restart loads release 1.0 and times it once. The present build then takes its files over, and is
// timed in each round. One check at the end covers both, since it lacks whatever either has lost.
func restart(ctx context.Context, s *session) error {
	t, err := launch(ctx, s, func(ctx context.Context, dir string) (*system.Allot, error) {
		return system.StartAllot(ctx, s.firstRelease, dir, 1, roomySubnet, false)
	})
	if err != nil {
		return err
	}
	count := scaled(&s.options, 10_000_000)
	lazy, err := lazyCollector()
	if err != nil {
		return err
	}
	// No snapshot is due while it loads.
	t.system.Use(s.firstRelease, lazy...)
	if err := t.system.Restart(ctx, snapshotAfter(count/batchSize+4*shortTail)...); err != nil {
		return err
	}
	if err := keepMany(ctx, t, count, nil); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "restart: release 1.0 is loaded")
	if err := snapshotWithTail(ctx, t); err != nil {
		return err
	}
	t.system.Use(s.firstRelease)
	if err := s.timeRestart(ctx, t, firstRestart); err != nil {
		return err
	}

	t.system.Use(s.allot)
	if err := t.system.Restart(ctx, snapshotAfter(4*shortTail)...); err != nil {
		return err
	}
	if err := snapshotWithTail(ctx, t); err != nil {
		return err
	}
	for range s.rounds {
		if err := s.timeRestart(ctx, t, presentRestart); err != nil {
			return err
		}
	}
	return t.check(ctx)
}

// lazyCollector returns an environment that lets a node fill half of the machine before it collects garbage.
func lazyCollector() ([]string, error) {
	var machine syscall.Sysinfo_t
	err := syscall.Sysinfo(&machine)
	return []string{"GOGC=off", fmt.Sprint("GOMEMLIMIT=", machine.Totalram*uint64(machine.Unit)/2)}, err
}

// snapshotAfter returns the flags for a snapshot after that many log entries, of which few are kept.
func snapshotAfter(entries int) []string {
	return []string{"--snapshot-threshold", strconv.Itoa(entries), "--trailing-logs", "64"}
}

// snapshotWithTail writes until a snapshot begins, waits for its end, and makes shortTail more writes.
func snapshotWithTail(ctx context.Context, t *target[*system.Allot]) error {
	allocate, err := t.system.Connect(ctx, system.Leader, 1)
	if err != nil {
		return err
	}
	since := time.Now()
	for begun := false; !begun; {
		if _, err := t.keep(ctx, allocate); err != nil {
			return err
		}
		if begun, err = t.system.SnapshotBegun(since); err != nil {
			return err
		}
	}
	if _, _, err := t.system.AwaitSnapshot(ctx, since); err != nil {
		return err
	}
	return load.Each(ctx, 1, shortTail, func(ctx context.Context, _ int) error {
		_, err := t.keep(ctx, allocate)
		return err
	})
}

// timeRestart kills the node, and times from its start to its first answer to a write.
func (s *session) timeRestart(ctx context.Context, t *target[*system.Allot], subject string) error {
	if _, err := t.system.KillLeader(ctx); err != nil {
		return err
	}
	allocate, err := t.system.Connect(ctx, system.Plain, 1)
	if err != nil {
		return err
	}
	syscall.Sync()
	start := time.Now()
	if err := t.system.Restart(ctx); err != nil {
		return err
	}
	if _, err := t.keep(ctx, allocate); err != nil {
		return err
	}
	took := time.Since(start)
	fmt.Fprintf(os.Stderr, "restart: %s took %.1fs\n", subject, took.Seconds())
	s.samples.Add(subject, restarted, took.Seconds())
	peak, err := t.system.PeakRSS()
	s.samples.Add(subject, nodePeak, float64(peak)/mebibyte)
	return err
}
