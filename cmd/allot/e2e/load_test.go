package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/client"
)

const callsPerCaller = 20000

// pace slows a caller in a short run. The race detector needs calls that overlap, and gains nothing from their number.
func pace() {
	if testing.Short() {
		time.Sleep(rand.N(100 * time.Millisecond))
	}
}

// load is callers that allocate, each for ever new owners.
type load struct {
	f        *fixture
	size     int // how many callers
	callers  sync.WaitGroup
	stopping atomic.Bool

	mu       sync.Mutex
	acked    holders
	answered map[string]int // by node
	faults   []error
}

// startLoad spreads the callers' first choices over all nodes.
func (f *fixture) startLoad() *load {
	nodes := f.Nodes()
	return f.startLoadVia(func(caller int) *client.Client {
		first := caller % len(nodes)
		return f.client(slices.Concat(nodes[first:], nodes[:first])...)
	})
}

func (f *fixture) startLoadVia(clientOf func(caller int) *client.Client) *load {
	l := &load{f: f, size: 64, acked: holders{}, answered: map[string]int{}}
	f.t.Cleanup(l.stop)
	if testing.Short() {
		l.size = 9
	}
	for caller := range l.size {
		via := clientOf(caller)
		l.callers.Go(func() {
			for call := 0; call < callsPerCaller && !l.stopping.Load(); call++ {
				if err := l.allocate(via, fmt.Sprintf("c%d-%d", caller, call)); err != nil {
					l.mu.Lock()
					defer l.mu.Unlock()
					l.faults = append(l.faults, err)
					return
				}
				pace()
			}
		})
	}
	return l
}

func (l *load) allocate(via *client.Client, owner string) error {
	response, err := via.Allocate(l.f.ctx, ask(owner))
	if err != nil {
		return fmt.Errorf("%s: %w", owner, err)
	}
	if len(response.Allocations) != 1 || !response.Created {
		return fmt.Errorf("%s is new, but was told %v", owner, response)
	}
	address := response.Allocations[0].Address
	l.mu.Lock()
	defer l.mu.Unlock()
	if other, taken := l.acked[address]; taken {
		return fmt.Errorf("%s was given to both %s and %s", address, other, owner)
	}
	l.acked[address] = owner
	l.answered[response.Header.Node]++
	return nil
}

// awaitProgress waits for more new acknowledgements than there can be calls in
// flight, so the cluster has surely committed writes since it was called.
func (l *load) awaitProgress() {
	l.f.t.Helper()
	l.mu.Lock()
	goal := len(l.acked) + 4*l.size
	l.mu.Unlock()
	l.await(func() error {
		if len(l.acked) < goal {
			return fmt.Errorf("%d of %d writes were acknowledged", len(l.acked), goal)
		}
		return nil
	})
}

// awaitAllNodes waits until every node has acknowledged a write.
func (l *load) awaitAllNodes() {
	l.f.t.Helper()
	l.await(func() error {
		if len(l.answered) < len(l.f.Nodes()) {
			return fmt.Errorf("only these nodes answered: %v", l.answered)
		}
		return nil
	})
}

// await polls check under the lock, and ends the test at the first failed call.
func (l *load) await(check func() error) {
	l.f.t.Helper()
	var fault error
	err := rig.Await(l.f.ctx, func(context.Context) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if fault = errors.Join(l.faults...); fault != nil {
			return nil
		}
		return check()
	})
	l.f.must(errors.Join(fault, err))
}

func (l *load) stop() {
	l.stopping.Store(true)
	l.callers.Wait()
}

// finish lets the calls in flight end, checks that none failed, and returns
// all that was acknowledged.
func (l *load) finish() holders {
	l.f.t.Helper()
	l.stop()
	l.f.must(errors.Join(l.faults...))
	l.f.t.Logf("%d writes were acknowledged: %v", len(l.acked), l.answered)
	return l.acked
}
