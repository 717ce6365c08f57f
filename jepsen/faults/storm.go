package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
)

const (
	// A storm goes on until it has both lasted stormTime and seen stormTerms terms.
	stormTime  = 12 * time.Second
	stormTerms = 4
	// firstSync is the most by which a leader's first sync is held up. Mostly it
	// outlasts earlyTerm, so that what lands then finds the term with no entry.
	firstSync = 3 * earlyTerm
)

// storm deposes leader after leader, on uneven disks. In the first moments of each
// new term it lets the old leader back, and sometimes takes out the new one too.
// Otherwise that one first gets to work, so that it falls with entries under way.
type storm struct {
	*round
	links map[*rig.Node]shape // of all of a node's links
	// terms counts the new terms, and early those in whose first moments something landed.
	terms, early int
}

// A healing undoes a fault of one node, without waiting for it to catch up.
type healing func(context.Context) error

func electionStorm(ctx context.Context, r *round) (activeFault, error) {
	timing := uneven()
	timing.FirstAsLeader = firstSync
	disks, err := r.setDiskTiming(ctx, "each new leader", timing, r.cluster.Nodes()...)
	if err != nil {
		return activeFault{}, err
	}
	s := &storm{round: r, links: map[*rig.Node]shape{}}
	r.switches.shaping = s.shape
	if err := s.run(ctx); err != nil {
		return activeFault{}, err
	}
	r.switches.shaping = nil
	return activeFault{
		targets: disks.targets,
		lift:    disks.lift, // which publishes the links too
		evidence: func(ctx context.Context) (string, bool) {
			text, tookHold := disks.evidence(ctx)
			return fmt.Sprintf("a heal or a new fault landed within %v in %d of %d new terms, and %s", firstSync, s.early, s.terms, text),
				tookHold && s.early > 0
		},
	}, nil
}

func (s *storm) shape(from, to *rig.Node) shape {
	a, b := s.links[from], s.links[to]
	return shape{Loss: max(a.Loss, b.Loss), Reset: max(a.Reset, b.Reset)}
}

// run ends early at a fork, which the round then reports.
func (s *storm) run(ctx context.Context) error {
	current := leadership{leader: s.leader, term: s.term}
	undo, err := s.takeOut(ctx, current.leader)
	for began := time.Now(); err == nil; {
		next, found := s.awaitLeadership(ctx, current.term, progressTimeout)
		if !found {
			return fmt.Errorf("a quorum was left, but it elected nobody after term %d within %v", current.term, progressTimeout)
		}
		if s.terms >= stormTerms && time.Since(began) > stormTime || s.compareApplyLogs() != nil {
			return undo(ctx)
		}
		current = next
		undo, err = s.disturb(ctx, current, undo)
	}
	return err
}

// disturb heals the last fault and injects the next, whose healing it returns.
func (s *storm) disturb(ctx context.Context, current leadership, undo healing) (next healing, err error) {
	moment, gap, order := s.between(0, earlyTerm), s.between(0, earlyTerm), s.random.IntN(8)
	wait.Sleep(ctx, time.Until(current.seen.Add(moment)))
	if s.terms++; time.Since(current.seen) < firstSync {
		s.early++
	}
	if order == 0 { // For a moment, two nodes are out.
		if next, err = s.takeOut(ctx, current.leader); err != nil {
			return nil, err
		}
		wait.Sleep(ctx, gap)
		return next, undo(ctx)
	}
	if err := undo(ctx); err != nil {
		return nil, err
	}
	if order > 1 {
		if err := s.awaitProgress(ctx, progressTimeout); err != nil {
			return nil, err
		}
	}
	wait.Sleep(ctx, gap)
	return s.takeOut(ctx, current.leader)
}

// takeOut takes a node out, mostly by refusing its connections: only then does a
// call to it fail within the first moments of a term.
func (s *storm) takeOut(ctx context.Context, node *rig.Node) (healing, error) {
	relink := func(ctx context.Context, links shape) error {
		s.links[node] = links
		return s.switches.publish(ctx)
	}
	heal := func(ctx context.Context) error { return relink(ctx, shape{}) }
	switch s.random.IntN(8) {
	case 0:
		node.Kill()
		return restart(node), nil
	case 1:
		return func(context.Context) error { return node.Resume() }, node.Pause()
	case 2:
		return heal, relink(ctx, shape{Loss: 1})
	case 3:
		return heal, relink(ctx, shape{Reset: 1})
	}
	// The links come back unsteady, for as long as the first sync can last.
	flapping := s.flapping()
	return func(ctx context.Context) error {
		if err := relink(ctx, flapping); err != nil {
			return err
		}
		wait.Sleep(ctx, firstSync)
		return heal(ctx)
	}, relink(ctx, shape{Reset: 1})
}
