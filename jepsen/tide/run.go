// Package tide runs a global cluster and two regions whose demand rises and falls in turn, so that the prefixes of one small block
// keep passing between them. Meanwhile it cuts, kills and restores them, and afterwards it judges what was seen.
//
// Where to look:
//
//	the clusters   world.go
//	the callers    traffic.go
//	the faults     faults.go, restore.go, operator.go
//	the verdict    history.go, books.go, check.go
package tide

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// Config describes a run.
type Config struct {
	// Binary is an allot program built with the tag of package faults. Dir is for data and logs, which outlive the run.
	Binary, Dir string
	// Seed fixes the faults and the callers' choices, but not their timing.
	Seed uint64
	// Progress is told of each step as it begins.
	Progress func(at time.Duration, step string)
}

// Run returns the history for [Judge]. Whatever has gone wrong is in it.
func Run(ctx context.Context, config Config) *History {
	w := newWorld(config.Dir)
	err := w.start(ctx, config.Binary)
	if err == nil {
		err = w.run(ctx, config)
	}
	if err = errors.Join(err, w.close()); err != nil {
		w.history.Trouble = err.Error()
	}
	return &w.history
}

func (w *world) run(ctx context.Context, config Config) error {
	var watchers, callers sync.WaitGroup
	defer watchers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	traffic, stopTraffic := context.WithCancel(ctx)
	random := rand.New(rand.NewPCG(config.Seed, 0))
	for _, r := range w.regions {
		watchers.Go(func() { r.watch(ctx) })
		for i, d := range demands {
			c := &caller{region: r, demand: d, id: fmt.Sprint(r.name, "-", i), random: rand.New(rand.NewPCG(random.Uint64(), 0))}
			callers.Go(func() { c.run(traffic) })
		}
	}
	w.turn()
	err := w.play(ctx, config, append([]round{{"the first flood", w.awaitTide}}, w.plan(random)...))
	stopTraffic()
	if callers.Wait(); err != nil {
		return err
	}
	config.Progress(w.now(), lastRelease)
	return w.finish(ctx)
}

func (w *world) play(ctx context.Context, config Config, rounds []round) error {
	for _, r := range rounds {
		config.Progress(w.now(), r.name)
		if err := r.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		// The sync after a later restore could hide a leak.
		if err := w.audit(ctx, r.name); err != nil {
			return err
		}
	}
	return nil
}

// finish releases everything, and waits for the regions to shrink.
func (w *world) finish(ctx context.Context) error {
	for _, r := range w.regions {
		lost, err := r.keepOnly(ctx, w.inventory(r.name))
		if err == nil && len(lost) > 0 {
			err = fmt.Errorf("holdings are lost: %v", lost)
		}
		if err != nil {
			return err
		}
	}
	w.edit(func(h *History) {
		for i := range h.Holdings {
			h.Holdings[i].Until = min(h.Holdings[i].Until, w.now())
		}
	})
	for _, r := range w.regions {
		if _, err := r.keepOnly(ctx, nil); err != nil {
			return err
		}
	}
	err := w.audit(ctx, lastRelease)
	for _, s := range w.sites() {
		err = errors.Join(err, s.bed.Cluster().Nodes()[0].Run(ctx, "cluster", "verify"))
	}
	return err
}
