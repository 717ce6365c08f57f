package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/report"
)

const (
	// maxWaiting bounds the trials that are alive at once, and so the memory that they need.
	maxWaiting = 4
	// trialTimeout ends a trial that hangs. It is on top of the waits that the options ask for.
	trialTimeout = 20 * time.Minute
)

// A bench is one run of the program.
type bench struct {
	options
	samples report.Samples
	// machine is held by the one trial that may use the processors and the disk.
	machine sync.Mutex
	done    map[*trial]bool
}

func run(ctx context.Context, o options, rows []row) error {
	heading, err := o.describe(ctx)
	if err != nil {
		return err
	}
	fmt.Println(heading)
	b, start := &bench{options: o, done: map[*trial]bool{}}, time.Now()
	var outcomes []report.Outcome
	var failures []error
	for i, row := range rows {
		failures = append(failures, b.interleave(ctx, trialsWith(row, rows[i:])))
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		fmt.Printf("### %s\n\n", row.title)
		b.samples.WriteSamples(os.Stdout, row.checks)
		first := len(outcomes)
		for _, check := range row.checks {
			outcomes = append(outcomes, b.samples.Judge(check))
		}
		report.WriteOutcomes(os.Stdout, outcomes[first:])
	}
	fmt.Printf("### All targets, after %s\n\n", time.Since(start).Round(time.Second))
	report.WriteOutcomes(os.Stdout, outcomes)
	return conclude(outcomes, errors.Join(failures...))
}

// conclude fails if a trial did, or a target was missed.
func conclude(outcomes []report.Outcome, failure error) error {
	var bad []string
	for _, outcome := range outcomes {
		if outcome.Verdict.Bad() {
			bad = append(bad, outcome.Label)
		}
	}
	if bad != nil {
		return errors.Join(failure, fmt.Errorf("not met:\n  %s", strings.Join(bad, "\n  ")))
	}
	return failure
}

// trialsWith returns first's trials, and those of the rows that share one with
// it, so that both sides of every ratio are measured in the same rounds.
func trialsWith(first row, rows []row) []*trial {
	trials := slices.Clone(first.trials)
	for _, other := range rows {
		if slices.ContainsFunc(other.trials, func(t *trial) bool { return slices.Contains(first.trials, t) }) {
			for _, t := range other.trials {
				if !slices.Contains(trials, t) {
					trials = append(trials, t)
				}
			}
		}
	}
	return trials
}

// interleave runs those of the trials that have not run yet, each once in a round.
// The order turns round each time, so that no trial always follows the same one.
func (b *bench) interleave(ctx context.Context, trials []*trial) error {
	var due []*trial
	for _, t := range trials {
		if !slices.Contains(b.systems, t.system) {
			b.mark(t, report.Skipped)
		} else if !b.done[t] {
			due = append(due, t)
		}
		b.done[t] = true
	}
	var running sync.WaitGroup
	var failures []error // guarded by b.machine
	alive := make(chan struct{}, maxWaiting)
	for round := 1; len(due) > 0 && ctx.Err() == nil; round++ {
		for _, t := range due {
			alive <- struct{}{}
			b.machine.Lock()
			running.Go(func() {
				defer func() { b.machine.Unlock(); <-alive }()
				if err := b.attempt(ctx, t, round); err != nil {
					b.mark(t, report.Failed)
					failures = append(failures, err)
					fmt.Fprintln(os.Stderr, err)
				}
			})
		}
		due = slices.DeleteFunc(due, func(t *trial) bool { return round >= t.rounds(b.rounds) })
		slices.Reverse(due)
	}
	running.Wait()
	return errors.Join(failures...)
}

func (b *bench) mark(t *trial, verdict report.Verdict) {
	for _, subject := range append([]string{t.name}, t.subjects...) {
		b.samples.Mark(subject, verdict)
	}
}

// attempt runs one round of a trial. If it fails, its files are left as evidence.
func (b *bench) attempt(ctx context.Context, t *trial, round int) error {
	if ctx.Err() != nil {
		return nil
	}
	dir, err := os.MkdirTemp(b.directory, "allot-bench-")
	if err != nil {
		return err
	}
	debug.FreeOSMemory() // Every trial's load generator starts with a small heap.
	limited, cancel := context.WithTimeout(ctx, trialTimeout+b.warmUp+3*b.duration+b.memoryDelay+b.soak)
	defer cancel()
	s, start := &session{bench: b, trial: t, round: round, dir: dir}, time.Now()
	err = t.run(limited, s)
	if err = errors.Join(err, s.close()); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s, round %d (files in %s): %w", t.name, round, dir, err)
	}
	fmt.Fprintf(os.Stderr, "%s, round %d, took %.1fs: %s\n", t.name, round, time.Since(start).Seconds(), strings.Join(s.notes, ", "))
	return os.RemoveAll(dir)
}
