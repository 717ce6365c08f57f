package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
)

// effectTimeout bounds the wait for a fault's effect. Past it, the fault has not
// taken hold.
const effectTimeout = 15 * time.Second

// round is what a fault works with. It begins on a healthy cluster.
type round struct {
	*Testbed
	random     *rand.Rand
	leader     *rig.Node
	term       uint64 // when the round began
	latestTerm uint64 // that of leader
	alone      bool   // no other fault shares the round
}

// activeFault is a fault in force.
type activeFault struct {
	targets string
	// lift ends the fault and restarts the nodes that it stopped.
	lift func(context.Context) error
	// evidence is called once the cluster has recovered.
	evidence func(context.Context) (text string, tookHold bool)
}

// An injector puts a fault in force.
type injector func(context.Context, *round) (activeFault, error)

// A nodeFault is an injector that is told its victims.
type nodeFault func(ctx context.Context, r *round, nodes ...*rig.Node) (activeFault, error)

func on(victims func(*round) []*rig.Node, inject nodeFault) injector {
	return func(ctx context.Context, r *round) (activeFault, error) { return inject(ctx, r, victims(r)...) }
}

func theLeader(r *round) []*rig.Node { return []*rig.Node{r.leader} }
func aFollower(r *round) []*rig.Node { return r.followers()[:1] }
func oneNode(r *round) []*rig.Node   { return []*rig.Node{r.anyNode()} }
func everyNode(r *round) []*rig.Node { return r.cluster.Nodes() }

// measured is the evidence of a fault that was measured as it was injected.
func measured(text string, tookHold bool) func(context.Context) (string, bool) {
	return func(context.Context) (string, bool) { return text, tookHold }
}

// restart is the lift of a fault that only has nodes to start.
func restart(nodes ...*rig.Node) func(context.Context) error {
	return func(ctx context.Context) error { return start(ctx, nodes...) }
}

func (r *round) between(least, most time.Duration) time.Duration {
	return (least + time.Duration(r.random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

func (r *round) anyNode() *rig.Node { return shuffled(r.random, r.cluster.Nodes())[0] }

// followers puts last a node that has been removed and has stopped.
func (r *round) followers() []*rig.Node {
	var up, down []*rig.Node
	for _, node := range shuffled(r.random, r.cluster.Others(r.leader)) {
		if node.Up() {
			up = append(up, node)
		} else {
			down = append(down, node)
		}
	}
	return append(up, down...)
}

func (r *round) highestTerm(ctx context.Context) (term uint64) {
	for _, node := range r.cluster.Nodes() {
		status, _ := node.Status(ctx)
		term = max(term, status.GetTerm())
	}
	return term
}

// mustElect also demands an election of a fault. In a mixed round it only reports
// the term, since another fault may have left no quorum to elect anyone.
func mustElect(inject injector) injector {
	return func(ctx context.Context, r *round) (activeFault, error) {
		in, err := inject(ctx, r)
		own := in.evidence
		in.evidence = func(ctx context.Context) (string, bool) {
			text, tookHold := own(ctx)
			term := r.highestTerm(ctx)
			return fmt.Sprintf("%s, term %d to %d", text, r.term, term), tookHold && (term > r.term || !r.alone)
		}
		return in, err
	}
}

// eventually reports whether a condition came true within effectTimeout.
func eventually(ctx context.Context, condition func() bool) bool {
	return wait.Until(ctx, effectTimeout, 20*time.Millisecond, condition)
}

func namesOf(nodes ...*rig.Node) string {
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
