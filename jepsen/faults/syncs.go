package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// A vote takes three syncs, and with all disks slow they must still fit into an election.
const slowestSync, slowestSyncOfAll = 300 * time.Millisecond, 80 * time.Millisecond

// uneven is a disk whose syncs are mostly quick. The slowest come close to the
// nodes' heartbeat timeout.
func uneven() diskTiming {
	return diskTiming{Chance: 0.05, Least: 10 * time.Millisecond, Most: slowestSync}
}

func unevenDisk(ctx context.Context, r *round) (activeFault, error) {
	return r.setDiskTiming(ctx, "all disks", uneven(), r.cluster.Nodes()...)
}

func slowDisks(most time.Duration) nodeFault {
	return func(ctx context.Context, r *round, nodes ...*rig.Node) (activeFault, error) {
		delay := r.between(20*time.Millisecond, most)
		targets := fmt.Sprintf("%s by %v", namesOf(nodes...), delay)
		return r.setDiskTiming(ctx, targets, diskTiming{Chance: 1, Least: delay, Most: delay}, nodes...)
	}
}

// setDiskTiming returns once a sync has been held up, since the next fault of a mixed
// round may leave these disks nothing to write.
func (r *round) setDiskTiming(ctx context.Context, targets string, timing diskTiming, nodes ...*rig.Node) (activeFault, error) {
	stalled := r.switches.meter(func(s switchReport) int64 { return s.Stalled }, nodes...)
	r.switches.timings = map[*rig.Node]diskTiming{}
	for _, node := range nodes {
		r.switches.timings[node] = timing
	}
	if err := r.switches.publish(ctx); err != nil {
		return activeFault{}, err
	}
	eventually(ctx, func() bool { return stalled() > 0 })
	return activeFault{
		targets:  targets,
		lift:     clearing(r.switches, &r.switches.timings),
		evidence: counted("the switch held up %d syncs", stalled),
	}, nil
}
