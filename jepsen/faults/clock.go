package faults

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

// jump moves each node's clock by an amount of its own, so that a change of
// leader is a jump too. So is the lift, in the other direction.
func jump(sign int64) injector {
	return func(ctx context.Context, r *round) (activeFault, error) {
		stamped := r.switches.meter(func(s switchReport) int64 { return s.Skewed }, r.cluster.Nodes()...)
		r.switches.skews = map[*rig.Node]time.Duration{}
		var targets []string
		for _, node := range r.cluster.Nodes() {
			skew := time.Duration(sign<<r.random.IntN(19)) * 2 * time.Minute
			r.switches.skews[node] = skew
			targets = append(targets, fmt.Sprintf("%s by %v", node.Name, skew))
		}
		return activeFault{
			targets:  strings.Join(targets, ", "),
			lift:     clearing(r.switches, &r.switches.skews),
			evidence: counted("%d log entries were stamped by a wrong clock", stamped),
		}, r.switches.publish(ctx)
	}
}
