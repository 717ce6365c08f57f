package faults

import (
	"context"
	"errors"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// collision is how long before or after the next fault a change may be asked for.
const collision = 100 * time.Millisecond

// adminCall asks one node for a change. It must be harmless to repeat.
type adminCall func(ctx context.Context, via *rig.Node) error

// requestChange makes a change, and returns a function that waits for its outcome. Alone, it
// is made at once. In a mixed round it is timed to collide with the next fault, and
// may well not get through before that one is lifted.
func (r *round) requestChange(ctx context.Context, call adminCall) (outcome func() (tries int, err error)) {
	first, delay := r.random.IntN(len(r.cluster.Nodes())), r.between(stagger-collision, stagger+collision)
	var tries int
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		if !r.alone {
			wait.Sleep(ctx, delay)
		}
		tries, err = r.retryOnAnyNode(ctx, first, call)
	}()
	if r.alone {
		<-done
	}
	return func() (int, error) { <-done; return tries, err }
}

// retryOnAnyNode goes from node to node until one has made the change. Refusals are tried
// again too, since a fault gives good reasons for them.
func (b *Testbed) retryOnAnyNode(ctx context.Context, first int, call adminCall) (tries int, err error) {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	err = rig.Await(ctx, func(ctx context.Context) error {
		nodes := b.cluster.Running()
		if len(nodes) == 0 {
			return errors.New("no node is up")
		}
		tries++
		return call(ctx, nodes[(first+tries)%len(nodes)])
	})
	return tries, err
}

// countShowing counts the nodes whose status comes to show a member as wanted. A member
// that is not listed is nil.
func countShowing(ctx context.Context, nodes []*rig.Node, id string, wanted func(*allotv1.Member) bool) (count int) {
	for _, node := range nodes {
		if eventually(ctx, func() bool {
			status, err := node.Status(ctx)
			var member *allotv1.Member
			for _, m := range status.GetMembers() {
				if m.Id == id {
					member = m
				}
			}
			return err == nil && status.Ready && wanted(member)
		}) {
			count++
		}
	}
	return count
}
