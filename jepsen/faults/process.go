package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// pauseProbe is over twice the nodes' heartbeat timeout.
const pauseProbe = time.Second

func kill(ctx context.Context, _ *round, nodes ...*rig.Node) (activeFault, error) {
	if err := killAtOnce(nodes...); err != nil {
		return activeFault{}, err
	}
	silent := 0
	for _, node := range nodes {
		if !answers(ctx, node) {
			silent++
		}
	}
	text := fmt.Sprintf("%d of %d killed stopped answering", silent, len(nodes))
	return activeFault{targets: namesOf(nodes...), lift: restart(nodes...), evidence: measured(text, silent == len(nodes))}, nil
}

// killAtOnce freezes all first, so that none works on while another is reaped.
func killAtOnce(nodes ...*rig.Node) error {
	for _, node := range nodes {
		if err := unlessGone(node, node.Pause()); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		node.Kill()
	}
	return nil
}

// pause takes one node.
func pause(ctx context.Context, _ *round, nodes ...*rig.Node) (activeFault, error) {
	node := nodes[0]
	if err := unlessGone(node, node.Pause()); err != nil {
		return activeFault{}, err
	}
	// A signal takes a moment to reach every thread.
	silent := eventually(ctx, func() bool { return !answers(ctx, node) })
	return activeFault{
		targets:  node.Name,
		lift:     func(context.Context) error { return unlessGone(node, node.Resume()) },
		evidence: measured(fmt.Sprintf("left a call unanswered for %v: %t", pauseProbe, silent), silent),
	}, nil
}

// unlessGone forgives a signal that missed a node because it was removed meanwhile.
func unlessGone(node *rig.Node, err error) error {
	if node.ExitAllowed() {
		return nil
	}
	return err
}

func answers(ctx context.Context, node *rig.Node) bool {
	ctx, cancel := context.WithTimeout(ctx, pauseProbe)
	defer cancel()
	_, err := node.Status(ctx)
	return err == nil
}
