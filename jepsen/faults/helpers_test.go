package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func build(t *testing.T, flags ...string) string {
	t.Helper()
	binary, err := rig.Build(t.Context(), t.TempDir(), flags...)
	check(t, err)
	return binary
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTestbed returns three nodes that have the subnet "net".
func newTestbed(t *testing.T, binary string, privileged bool) *Testbed {
	t.Helper()
	b, err := NewTestbed(t.Context(), Config{Binary: binary, Dir: t.TempDir(), Nodes: 3, Privileged: privileged})
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	check(t, await(t, func(ctx context.Context) error {
		_, err := b.Cluster().Nodes()[0].IPAM.CreateSubnet(ctx,
			&allotv1.CreateSubnetRequest{RequestId: "net", Subnet: &allotv1.Subnet{Name: "net", Cidr: "10.0.0.0/8"}})
		return err
	}))
	return b
}

func await(t *testing.T, condition func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return rig.Await(ctx, condition)
}

// write allocates through every node until stop, which returns the owner of
// each acknowledged address.
func write(t *testing.T, b *Testbed) (stop func() map[string]string) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	var writers sync.WaitGroup
	var mu sync.Mutex
	owners := map[string]string{}
	for _, node := range b.Cluster().Nodes() {
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				owner := fmt.Sprint(node.Name, "-", i)
				reply, err := node.IPAM.Allocate(ctx, &allotv1.AllocateRequest{Subnet: "net", Owner: owner})
				if err == nil {
					mu.Lock()
					owners[reply.Allocations[0].Address] = owner
					mu.Unlock()
				}
				wait.Sleep(ctx, 20*time.Millisecond) // paces the load
			}
		})
	}
	stop = func() map[string]string { cancel(); writers.Wait(); return owners }
	t.Cleanup(func() { stop() })
	return stop
}

// survive requires that each fault takes hold and that no write is lost.
func survive(t *testing.T, b *Testbed, schedule Schedule) {
	t.Helper()
	stop := write(t, b)
	windows, err := b.Run(t.Context(), schedule, nil)
	owners := stop()
	for _, w := range windows {
		t.Logf("%s (%s), %.1fs + %.1fs: %s", w.Fault, w.Targets, w.Healed.Sub(w.Start).Seconds(), w.End.Sub(w.Healed).Seconds(), w.Evidence)
		if !w.TookHold || !w.Start.Before(w.Healed) || w.End.Sub(w.Healed) < calm {
			t.Errorf("bad window: %+v", w)
		}
	}
	check(t, err)
	if len(windows) != len(schedule.Faults)+schedule.Mixed || len(owners) == 0 {
		t.Fatalf("%d windows and %d writes", len(windows), len(owners))
	}
	for address, owner := range owners {
		reply, err := b.Cluster().Nodes()[0].IPAM.Lookup(t.Context(),
			&allotv1.LookupRequest{Address: address, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE})
		if reply.GetAllocation().GetOwner() != owner {
			t.Fatalf("%s was given to %s, but now: %v, %v", address, owner, reply, err)
		}
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }
