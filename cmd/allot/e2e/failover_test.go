package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestKillsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	// Frequent snapshots, so that a slow run restarts from them as well.
	f := newFixture(t, 3, "--snapshot-threshold", "64", "--trailing-logs", "64")
	f.createSubnet("10.0.0.0/8", "")
	load := f.startLoad()
	load.awaitAllNodes()
	load.awaitProgress()

	leader := f.leader()
	leader.Kill()
	load.awaitProgress()
	f.start(leader)
	f.awaitHealthy()
	load.awaitProgress()

	kill(f.Nodes()...)
	f.start(f.Nodes()...)
	f.awaitHealthy()
	load.awaitProgress()

	f.wantEverywhere(load.finish())
}

func TestSIGTERMHandsOverWithNoFailedCall(t *testing.T) {
	f := newFixture(t, 3)
	f.createSubnet("10.0.0.0/8", "")
	load := f.startLoad()
	load.awaitAllNodes()

	for range 2 {
		leader := f.leader()
		term := f.status(leader).Term
		f.must(leader.Stop(f.ctx))
		// No waiting here: without a handover, the others would not have missed it yet.
		if !slices.ContainsFunc(f.Others(leader), func(n *rig.Node) bool { return f.status(n).Term > term }) {
			t.Errorf("%s exited while the others were still in its term", leader.Name)
		}
		load.awaitProgress()
		f.start(leader)
		f.awaitHealthy()
	}

	f.wantEverywhere(load.finish())
}

func TestSurvivorOfThreeReadsStaleAndRefusesTheRest(t *testing.T) {
	t.Parallel()
	for role, choose := range map[string]func(*fixture) *rig.Node{
		"leader":   (*fixture).leader,
		"follower": func(f *fixture) *rig.Node { return f.Others(f.leader())[0] },
	} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 3)
			f.createSubnet("192.0.2.0/24", "")
			survivor := choose(f)
			address := f.allocate(f.client(survivor), ask("a"))
			// A follower may acknowledge a write before it has applied it.
			f.wantEverywhere(holders{address: "a"})
			kill(f.Others(survivor)...)

			// The promised bound. It is no deadline, which the node would be told of.
			ctx, cancel := context.WithCancel(f.ctx)
			defer cancel()
			defer time.AfterFunc(5*time.Second, cancel).Stop()
			var calls sync.WaitGroup
			calls.Go(func() {
				_, err := survivor.IPAM.Allocate(ctx, ask("b"))
				f.wantRefusal(err, connect.CodeUnavailable)
			})
			calls.Go(func() {
				_, err := survivor.IPAM.Lookup(ctx, &allotv1.LookupRequest{Address: address, Consistency: linearizable})
				f.wantRefusal(err, connect.CodeUnavailable)
			})
			calls.Wait()

			list, err := survivor.IPAM.ListAllocations(f.ctx, &allotv1.ListAllocationsRequest{})
			f.must(err)
			if got := list.Allocations; !list.Header.Stale || len(got) != 1 || got[0].Address != address {
				t.Errorf("a local read gave %v, want only %s, marked stale", list, address)
			}

			f.start(f.Others(survivor)[0])
			f.must(rig.Await(f.ctx, func(ctx context.Context) error {
				found, err := survivor.IPAM.Lookup(ctx, &allotv1.LookupRequest{Address: address})
				if err == nil && found.Header.Stale {
					return fmt.Errorf("%s is stale though it has a quorum again", survivor.Name)
				}
				return err
			}))
		})
	}
}
