package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
)

const (
	// A round lasts from shortestHold to longestHold, unless its fault must wait
	// for something. It is several election timeouts.
	shortestHold = 1500 * time.Millisecond
	longestHold  = 2 * time.Second
	// stagger lets each fault of a mixed round act before the next one comes.
	stagger = 500 * time.Millisecond
	calm    = time.Second
	// roundTimeout ends a round in which a node hangs.
	roundTimeout = 3 * time.Minute
)

// Window is the record of one round. In a mixed round, Fault joins the names
// with "+", and TookHold speaks for all of them.
type Window struct {
	Fault, Targets, Evidence string
	// At Healed the fault had been lifted and the nodes restarted. By End the
	// cluster had recovered and been left alone for a second.
	Start, Healed, End time.Time
	TookHold           bool
}

// Run injects each listed fault once, in seeded order, and then the mixed
// rounds. Writes must flow meanwhile, or the rounds fail. It calls
// started, unless that is nil, as each round begins.
//
// An error means that the cluster did not recover, that a node misbehaved, or that
// a fault could not be made. It wraps [ErrDiverged] if replicas differed. The last
// window is then that of the failed round, and the testbed is good only for Close.
func (b *Testbed) Run(ctx context.Context, schedule Schedule, started func(name string)) ([]Window, error) {
	rounds, err := schedule.plan(b.hosts != nil)
	if err != nil {
		return nil, err
	}
	var windows []Window
	for i, kinds := range rounds {
		var names []string
		for _, k := range kinds {
			names = append(names, k.name)
		}
		window := Window{Fault: strings.Join(names, "+"), Start: time.Now()}
		if started != nil {
			started(window.Fault)
		}
		// A stream for each round, so that one's draws do not shift the next one's.
		r := &round{Testbed: b, random: rand.New(rand.NewPCG(schedule.Seed, uint64(i)+1)), alone: len(kinds) == 1}
		// A fork may be why the round failed, so the apply logs are compared even then.
		err := errors.Join(r.play(ctx, kinds, &window), b.compareApplyLogs())
		window.End = time.Now()
		if window.Healed.IsZero() {
			window.Healed = window.End
		}
		windows = append(windows, window)
		if err != nil {
			return windows, fmt.Errorf("fault %s (%s): %w", window.Fault, window.Targets, err)
		}
	}
	return windows, nil
}

func (r *round) play(ctx context.Context, kinds []kind, window *Window) (err error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	hold := r.between(shortestHold, longestHold)
	if slices.ContainsFunc(kinds, func(k kind) bool { return k.destroys || k.reconfigures }) {
		r.awaitTwoWholeLogs(ctx)
	}
	if r.leader, err = r.cluster.AwaitLeader(ctx); err != nil {
		return err
	}
	r.term = r.highestTerm(ctx)
	r.latestTerm = r.term

	window.Start = time.Now()
	var active []activeFault
	var targets []string
	for i, k := range kinds {
		var when string
		if i > 0 {
			when = r.awaitTurn(ctx, kinds[i-1])
		}
		in, err := k.inject(ctx, r)
		if err != nil {
			return err
		}
		active, targets = append(active, in), append(targets, in.targets+when)
		window.Targets = strings.Join(targets, "; ")
	}
	wait.Sleep(ctx, stagger) // What was in flight lands, and does not pass for progress.
	if r.alone && !kinds[0].takesQuorum {
		if err := r.awaitProgress(ctx, progressTimeout); err != nil {
			return err
		}
		wait.Sleep(ctx, kinds[0].holdFor)
	}
	wait.Sleep(ctx, time.Until(window.Start.Add(hold)))

	// In reverse, so that nodes come back to a network that is still bad.
	for i, in := range slices.Backward(active) {
		if err := in.lift(ctx); err != nil {
			return err
		}
		if i > 0 {
			wait.Sleep(ctx, stagger)
		}
	}
	window.Healed = time.Now()
	compared, err := r.awaitRecovery(ctx)
	if err != nil {
		return fmt.Errorf("the cluster did not recover after the heal: %w", err)
	}
	wait.Sleep(ctx, calm)

	var evidence []string
	window.TookHold = true
	for _, in := range active {
		text, tookHold := in.evidence(ctx)
		evidence, window.TookHold = append(evidence, text), window.TookHold && tookHold
	}
	evidence = append(evidence, fmt.Sprintf("hashes compared on %d of %d nodes", compared, len(r.cluster.Nodes())))
	window.Evidence = strings.Join(evidence, "; ")
	return ctx.Err()
}
