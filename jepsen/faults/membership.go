package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// removalMessage is what a removed node must say as it stops.
const removalMessage = "refuses this node: it was removed"

// join grows the cluster by a blank node, which is removed again at the lift.
func join(ctx context.Context, r *round) (activeFault, error) {
	node, err := r.addSpare(ctx)
	if err != nil {
		return activeFault{}, err
	}
	size := len(r.cluster.Nodes())
	if err := start(ctx, node); err != nil {
		return activeFault{}, err
	}
	if r.alone {
		if _, err := r.awaitRecovery(ctx); err != nil {
			return activeFault{}, err
		}
	}
	var id string
	var seen int
	return activeFault{
		targets: node.Name,
		lift: func(ctx context.Context) error {
			if _, err := r.awaitRecovery(ctx); err != nil {
				return err
			}
			id = memberID(ctx, node)
			seen = countShowing(ctx, r.cluster.Nodes(), id, (*allotv1.Member).GetVoter)
			node.AllowExit(saysRemoved)
			if _, err := r.retryOnAnyNode(ctx, 0, removal(id)); err != nil {
				return err
			}
			if err := r.wipeRemoved(ctx, node); err != nil {
				return err
			}
			r.cluster.SetExcluded(node, true)
			return nil
		},
		evidence: func(context.Context) (string, bool) {
			return fmt.Sprintf("%d of %d nodes saw member %.8s join and vote", seen, size, id), seen == size
		},
	}, nil
}

// addSpare makes the spare node one of the cluster's, without starting it.
func (b *Testbed) addSpare(ctx context.Context) (_ *rig.Node, err error) {
	if b.spare == nil {
		if b.spare, err = b.addNode(ctx); err != nil {
			return nil, err
		}
	}
	b.cluster.SetExcluded(b.spare, false)
	return b.spare, b.switches.publish(ctx)
}

// remove takes one running member out. At the lift it joins again as a new one.
func remove(ctx context.Context, r *round, nodes ...*rig.Node) (activeFault, error) {
	node := nodes[0]
	id, others := memberID(ctx, node), r.cluster.Others(node)
	node.AllowExit(saysRemoved)
	removed := r.requestChange(ctx, removal(id))
	var tries, seen int
	return activeFault{
		targets: node.Name,
		lift: func(ctx context.Context) (err error) {
			if tries, err = removed(); err != nil {
				return err
			}
			seen = countShowing(ctx, others, id, func(m *allotv1.Member) bool { return m == nil })
			if err := r.wipeRemoved(ctx, node); err != nil {
				return err
			}
			return start(ctx, node)
		},
		evidence: func(ctx context.Context) (string, bool) {
			after := memberID(ctx, node)
			return fmt.Sprintf("%d of %d nodes saw member %.8s go (try %d), and it stayed out until wiped, then joined as %.8s",
				seen, len(others), id, tries, after), seen == len(others) && after != "" && after != id
		},
	}, nil
}

func removal(id string) adminCall {
	return func(ctx context.Context, via *rig.Node) error {
		_, err := via.Admin.RemoveMember(ctx, &allotv1.RemoveMemberRequest{Name: id})
		return err
	}
}

func saysRemoved(output string) bool {
	_, proper := exitMessage(output, removalMessage)
	return proper
}

// wipeRemoved wipes a removed node, once it has stopped by itself and has then refused
// to run again. On a secure testbed it admits the node's certificate too.
func (r *round) wipeRemoved(ctx context.Context, node *rig.Node) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	// Another fault may have reaped it, so its exit message counts and not its status.
	_ = node.Wait(ctx)
	if node.Up() || !node.ExitAllowed() {
		return fmt.Errorf("%s was removed, but has not stopped with %q; it printed:\n%s", node.Name, removalMessage, node.Output())
	}
	if err := node.Start(); err != nil {
		return err
	}
	if _, err := expectExit(ctx, node, rig.ExitUnfit, removalMessage); err != nil {
		return err
	}
	if r.cluster.Access().TLS != nil {
		if _, err := r.retryOnAnyNode(ctx, 0, func(ctx context.Context, via *rig.Node) error {
			_, err := via.Admin.AdmitMember(ctx, &allotv1.AdmitMemberRequest{Name: node.Name})
			return err
		}); err != nil {
			return err
		}
	}
	node.AllowExit(nil)
	return node.Wipe()
}

// demote takes any member's vote, the leader's included, and gives it back at the lift.
func demote(ctx context.Context, r *round) (activeFault, error) {
	node, nodes := r.anyNode(), r.cluster.Nodes()
	id := memberID(ctx, node)
	demoted := r.requestChange(ctx, func(ctx context.Context, via *rig.Node) error {
		_, err := via.Admin.DemoteMember(ctx, &allotv1.DemoteMemberRequest{Name: id})
		return err
	})
	var tries, lost int
	return activeFault{
		targets: node.Name,
		lift: func(ctx context.Context) (err error) {
			if tries, err = demoted(); err != nil {
				return err
			}
			lost = countShowing(ctx, nodes, id, func(m *allotv1.Member) bool { return m.GetDemoted() && !m.GetVoter() && !m.GetLeader() })
			_, err = r.retryOnAnyNode(ctx, r.random.IntN(len(nodes)), func(ctx context.Context, via *rig.Node) error {
				_, err := via.Admin.PromoteMember(ctx, &allotv1.PromoteMemberRequest{Name: id})
				return err
			})
			return err
		},
		evidence: func(ctx context.Context) (string, bool) {
			regained := countShowing(ctx, nodes, id, func(m *allotv1.Member) bool { return m.GetVoter() && !m.GetDemoted() })
			return fmt.Sprintf("of %d nodes, %d saw it lose its vote (try %d) and %d saw it promoted", len(nodes), lost, tries, regained),
				lost == len(nodes) && regained == len(nodes)
		},
	}, nil
}

// transferLeader keeps the lead moving until the lift, so that other faults catch
// a transfer half done.
func transferLeader(ctx context.Context, r *round) (activeFault, error) {
	random := rand.New(rand.NewPCG(r.random.Uint64(), 0)) // The round's is not for two goroutines.
	var asked, moved int
	transfer := func(ctx context.Context) bool {
		if asked++; r.transferOnce(ctx, random) {
			moved++
		}
		return moved > 0
	}
	moving, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for moving.Err() == nil {
			transfer(moving)
			wait.Sleep(moving, time.Duration(random.Int64N(int64(stagger/2))))
		}
	}()
	return activeFault{
		targets: "the leader",
		lift: func(ctx context.Context) error {
			stop()
			<-stopped
			eventually(ctx, func() bool { return moved > 0 || transfer(ctx) })
			return nil
		},
		evidence: func(context.Context) (string, bool) {
			return fmt.Sprintf("%d of %d transfers left the named node leading in a later term", moved, asked), moved > 0
		},
	}, nil
}

// transferOnce reports whether a follower was asked to lead, and then said that it did.
func (b *Testbed) transferOnce(ctx context.Context, random *rand.Rand) bool {
	ctx, cancel := context.WithTimeout(ctx, effectTimeout/3)
	defer cancel()
	leader, err := b.cluster.AwaitLeader(ctx)
	if err != nil {
		return false
	}
	successor, via := shuffled(random, b.cluster.Others(leader))[0], shuffled(random, b.cluster.Nodes())[0]
	before, err := successor.Status(ctx)
	if err != nil {
		return false
	}
	if _, err := via.Admin.TransferLeader(ctx, &allotv1.TransferLeaderRequest{Name: successor.Name}); err != nil {
		return false
	}
	after, _ := successor.Status(ctx)
	return after.GetLeader() == successor.Name && after.GetTerm() > before.Term
}
