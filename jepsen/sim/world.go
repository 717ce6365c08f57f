package sim

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/cluster"
)

const (
	raftPort, gossipPort = "7421", "7422"
	// recoveryLimit is how long a cluster may take to be whole once nothing affects it.
	recoveryLimit = time.Minute
)

// world is one cluster with its network, and all that watches it.
type world struct {
	// ctx ends at the first violation.
	ctx        context.Context
	end        context.CancelFunc
	trace      *trace
	invariants *invariants
	network    *network
	hosts      []*host
	faultMix   faultMix
	tasks      sync.WaitGroup

	leader          atomic.Pointer[host] // the latest to be elected
	terms, installs atomic.Int64

	mu        sync.Mutex
	nextTerm  chan struct{}
	violation string
	violated  int // how many events of the trace lead up to it
}

// newWorld makes a host for each configuration, and starts none.
func newWorld(dir string, configs ...cluster.Config) *world {
	w := &world{trace: &trace{began: time.Now()}, network: newNetwork(), nextTerm: make(chan struct{})}
	w.ctx, w.end = context.WithCancel(context.Background())
	w.invariants = newInvariants(w.trace, w.fail)
	var seeds []string
	for i, config := range configs {
		h := &host{world: w, address: fmt.Sprint("192.0.2.", i+1), config: config}
		h.config.Name = fmt.Sprint("n", i+1)
		h.config.DataDir = filepath.Join(dir, h.config.Name)
		w.hosts, seeds = append(w.hosts, h), append(seeds, h.address+":"+gossipPort)
	}
	for _, h := range w.hosts {
		h.config.Join = seeds
	}
	w.leader.Store(w.hosts[0])
	return w
}

// formCluster starts the hosts, and reports whether they have become a cluster.
func (w *world) formCluster() bool {
	for _, h := range w.hosts {
		w.tasks.Go(func() { h.supervise(w.ctx) })
	}
	await(w.ctx, recoveryLimit, func() bool {
		p := w.hosts[0].process.Load()
		return p != nil && (p.node.ClusterID() != "" || p.node.Init(w.ctx) == nil)
	})
	return w.awaitHealthy("after its founding")
}

// awaitHealthy waits until every node is a caught-up member. It is a violation if they never are.
func (w *world) awaitHealthy(when string) bool {
	var behind []string
	healthy := await(w.ctx, recoveryLimit, func() bool {
		behind = namesOf(slices.DeleteFunc(slices.Clone(w.hosts), (*host).ready))
		return len(behind) == 0
	})
	if !healthy {
		w.fail("the cluster is not whole %v %s: %v lag", recoveryLimit, when, behind)
	}
	return healthy
}

func (w *world) close() {
	w.end()
	w.tasks.Wait()
}

// fail ends the world. Only the first violation counts, as the rest may follow from it.
func (w *world) fail(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.violation == "" {
		w.violation = fmt.Sprintf(format, args...)
		w.violated = w.trace.note("FAIL", "%s", w.violation)
		w.end()
	}
}

func (w *world) elected(h *host) {
	w.leader.Store(h)
	w.terms.Add(1)
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.nextTerm)
	w.nextTerm = make(chan struct{})
}

// newTerm is closed when the next leader has been elected.
func (w *world) newTerm() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.nextTerm
}

func namesOf(hosts []*host) (names []string) {
	for _, h := range hosts {
		names = append(names, h.config.Name)
	}
	return names
}
