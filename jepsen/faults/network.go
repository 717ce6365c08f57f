package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
)

func isolateLeader(ctx context.Context, r *round) (activeFault, error) {
	return r.partition(ctx, []*rig.Node{r.leader}, r.followers())
}

func partitionHalves(ctx context.Context, r *round) (activeFault, error) {
	nodes := shuffled(r.random, r.cluster.Nodes())
	return r.partition(ctx, nodes[:len(nodes)/2], nodes[len(nodes)/2:])
}

// The bridge is a follower: were it the leader, Raft would notice nothing.
func partitionBridge(ctx context.Context, r *round) (activeFault, error) {
	followers := r.followers()
	bridge, rest := followers[0], append(followers[1:], r.leader)
	in, err := r.partition(ctx, rest[:len(rest)/2], rest[len(rest)/2:])
	in.targets += ", bridged by " + bridge.Name
	return in, err
}

func partitionOneWay(ctx context.Context, r *round) (activeFault, error) {
	senders, receivers := []*rig.Node{r.leader}, r.followers()
	if r.random.IntN(2) == 0 {
		senders, receivers = receivers, senders
	}
	return r.drop(ctx, namesOf(senders...)+" to "+namesOf(receivers...), cut(senders, receivers))
}

func loss(ctx context.Context, r *round) (activeFault, error) {
	percent := 10 + r.random.IntN(21)
	return r.drop(ctx, fmt.Sprintf("all links, %d%%", percent), func(_, _ *rig.Node) shape {
		return shape{Loss: float64(percent) / 100}
	})
}

// delay uses the switch even with root, because not every kernel has netem.
func delay(ctx context.Context, r *round) (activeFault, error) {
	delays := map[[2]*rig.Node]time.Duration{}
	for _, from := range r.cluster.Nodes() {
		for _, to := range r.cluster.Others(from) {
			delays[[2]*rig.Node{from, to}] = r.between(5*time.Millisecond, 60*time.Millisecond)
		}
	}
	delayed := r.switches.meter(func(s switchReport) int64 { return s.Delayed }, r.cluster.Nodes()...)
	return r.reshape(ctx, "all links", counted("the switch delayed %d messages", delayed),
		func(from, to *rig.Node) shape { return shape{Delay: delays[[2]*rig.Node{from, to}]} })
}

func slowLink(ctx context.Context, r *round) (activeFault, error) {
	kilobits := 250 << r.random.IntN(4)
	throttled := r.switches.meter(func(s switchReport) int64 { return s.Throttled }, r.cluster.Nodes()...)
	return r.reshape(ctx, fmt.Sprintf("all links, %d kbit/s", kilobits), counted("the switch slowed %d bytes", throttled),
		func(_, _ *rig.Node) shape { return shape{Rate: kilobits * 1000 / 8} })
}

func refuseLeader(ctx context.Context, r *round) (activeFault, error) {
	return r.reset(ctx, r.leader, shape{Reset: 1})
}

func flap(ctx context.Context, r *round) (activeFault, error) {
	return r.reset(ctx, r.anyNode(), r.flapping())
}

// flapping lets a connection live for one call or a few, so that heartbeats get
// through while appends fail and back off, or the other way round.
func (r *round) flapping() shape { return shape{Reset: 0.3 + 0.6*r.random.Float64()} }

// reset gives a shape that breaks connections to all the links of a node.
func (r *round) reset(ctx context.Context, node *rig.Node, links shape) (activeFault, error) {
	broken := r.switches.meter(func(s switchReport) int64 { return s.Reset }, r.cluster.Nodes()...)
	return r.reshape(ctx, node.Name, counted("the switch reset or refused %d connections", broken), func(from, to *rig.Node) shape {
		if from == node || to == node {
			return links
		}
		return shape{}
	})
}

func cut(senders, receivers []*rig.Node) shaping {
	return func(from, to *rig.Node) shape {
		if slices.Contains(senders, from) && slices.Contains(receivers, to) {
			return shape{Loss: 1}
		}
		return shape{}
	}
}

func (r *round) partition(ctx context.Context, left, right []*rig.Node) (activeFault, error) {
	oneWay := cut(left, right)
	return r.drop(ctx, namesOf(left...)+" | "+namesOf(right...), func(a, b *rig.Node) shape {
		return shape{Loss: max(oneWay(a, b).Loss, oneWay(b, a).Loss)}
	})
}

// drop loses traffic in the kernel if it can, and otherwise in the switch.
func (r *round) drop(ctx context.Context, targets string, losses shaping) (activeFault, error) {
	if r.hosts == nil {
		held := r.switches.meter(func(s switchReport) int64 { return s.Dropped }, r.cluster.Nodes()...)
		return r.reshape(ctx, targets, counted("the switch dropped or held %d messages", held), losses)
	}
	var dropped int64
	return activeFault{
		targets: targets,
		lift: func(ctx context.Context) (err error) {
			dropped, err = r.hosts.restore(ctx)
			return err
		},
		evidence: func(context.Context) (string, bool) {
			return fmt.Sprintf("nftables dropped %d packets", dropped), dropped > 0
		},
	}, r.hosts.drop(ctx, losses)
}

func (r *round) reshape(
	ctx context.Context, targets string, evidence func(context.Context) (string, bool), shapes shaping,
) (activeFault, error) {
	r.switches.shaping = shapes
	return activeFault{
		targets:  targets,
		lift:     clearing(r.switches, &r.switches.shaping),
		evidence: evidence,
	}, r.switches.publish(ctx)
}

// counted is the evidence of a fault that took hold if a meter moved.
func counted(format string, meter func() int64) func(context.Context) (string, bool) {
	return func(ctx context.Context) (string, bool) {
		eventually(ctx, func() bool { return meter() > 0 }) // A node reports only now and then.
		count := meter()
		return fmt.Sprintf(format, count), count > 0
	}
}
