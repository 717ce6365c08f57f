package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// The subjects of the logSize trial.
const (
	shortLog = "100,000 changes"
	longLog  = "10,000,000 changes"
)

const (
	// namesInLog subnets are made at even intervals, to be asked for by name.
	namesInLog = 50
	// logBudget, in MiB, lets the long log keep all.
	logBudget = 16 << 10
)

// withoutLog makes a trial run the build that keeps no change log.
func withoutLog(t *trial) *trial {
	t.withoutLog = true
	return t
}

// A loggedNode has little state and a long past.
type loggedNode struct {
	*system.Allot
	name string
	// addresses are a sample from all over its log. Each was given and released once.
	addresses []netip.Addr
	heap      int
}

// logSize compares two lone nodes with the same state, whose change logs differ a hundredfold.
func logSize(ctx context.Context, s *session) error {
	short, err := s.fillLog(ctx, shortLog, scaled(&s.options, 100_000))
	if err != nil {
		return err
	}
	long, err := s.fillLog(ctx, longLog, scaled(&s.options, 10_000_000))
	if err != nil {
		return err
	}
	syscall.Sync()
	// Until then the heap has the outcomes that are remembered for retries.
	if err := load.Sleep(ctx, scaled(&s.options, s.memoryDelay)); err != nil {
		return err
	}
	nodes := []*loggedNode{short, long}
	for range s.rounds {
		for _, node := range nodes {
			if err := s.queryLog(ctx, node); err != nil {
				return err
			}
		}
		s.samples.Add(longLog, moreHeap, float64(long.heap-short.heap)/mebibyte)
	}
	return nil
}

// fillLog allocates and releases, up to a thousand addresses to a call.
func (s *session) fillLog(ctx context.Context, name string, changes int) (*loggedNode, error) {
	t, err := launch(ctx, s, func(ctx context.Context, dir string) (*system.Allot, error) {
		return system.StartAllot(ctx, s.allot, dir, 1, roomySubnet, true)
	})
	if err != nil {
		return nil, err
	}
	node := &loggedNode{Allot: t.system, name: name}
	if err := node.LimitChangeLog(ctx, logBudget); err != nil {
		return nil, err
	}
	each := min(1000, max(1, changes/2/namesInLog))
	calls := max(1, changes/2/each/namesInLog)
	var mu sync.Mutex
	err = load.Each(ctx, 4, calls*namesInLog, func(ctx context.Context, i int) error {
		if i%calls == 0 {
			if err := node.AddSubnet(ctx, fmt.Sprint("named-", i/calls), fmt.Sprintf("172.16.%d.0/24", i/calls)); err != nil {
				return err
			}
		}
		owner := t.NewOwner().Bare()
		addresses, err := node.AllocateMany(ctx, owner, each)
		if err != nil {
			return err
		}
		mu.Lock()
		node.addresses = append(node.addresses, addresses[rand.N(each)])
		mu.Unlock()
		return node.ReleaseAll(ctx, owner.Owner, each)
	})
	return node, err
}

// queryLog records the median times of one caller, and then the heap.
func (s *session) queryLog(ctx context.Context, node *loggedNode) error {
	const queries = 200
	var byAddress, byName load.Latencies
	ask := func(times *load.Latencies, request *allotv1.ListChangesRequest, want int) error {
		start := time.Now()
		err := node.ExpectChanges(ctx, request, want)
		*times = append(*times, time.Since(start))
		return err
	}
	for range queries {
		address, name := node.addresses[rand.N(len(node.addresses))], fmt.Sprint("named-", rand.N(namesInLog))
		if err := ask(&byAddress, &allotv1.ListChangesRequest{Address: address.String()}, 2); err != nil {
			return err
		}
		if err := ask(&byName, &allotv1.ListChangesRequest{Kind: "subnet", Name: name}, 1); err != nil {
			return err
		}
	}
	slices.Sort(byAddress)
	slices.Sort(byName)
	s.samples.Add(node.name, addressQuery, milliseconds(byAddress.Quantile(0.5)))
	s.samples.Add(node.name, nameQuery, milliseconds(byName.Quantile(0.5)))
	stored, err := node.Disk()
	if err != nil {
		return err
	}
	s.samples.Add(node.name, disk, float64(stored)/mebibyte)
	node.heap, err = node.LiveHeap(ctx)
	s.samples.Add(node.name, heap, float64(node.heap)/mebibyte)
	return err
}
