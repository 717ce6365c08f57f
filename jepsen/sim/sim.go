// Package sim runs whole nodes in one process, on a simulated network and disk, and breaks them
// at random. Under testing/synctest their clock jumps whenever all of them wait, so minutes of
// elections, crashes and repairs take seconds.
//
//	an episode     sim.go, world.go, host.go
//	the machines   network.go, sockets.go, stream.go, disk.go
//	the attack     faults.go, operator.go, traffic.go, reshaping.go
//	the checks     invariants.go and whole.go all the time, history.go at the end; trace.go explains a failure
package sim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/cluster"
)

// Forked opens the violation of two nodes that differ.
const Forked = "replicas diverge"

// Counts say how much an episode did.
type Counts struct {
	Simulated                        time.Duration
	Faults, Terms, Installs, Answers int64
	// Reshapes counts the planners' writes that have had their effect, by kind.
	Reshapes map[string]int
}

// Episode is the life of one cluster.
type Episode struct {
	Counts
	traffic *traffic
}

// Play founds a cluster in dir, keeps it under faults and traffic for the given time, heals it
// and stops it. Call it inside a synctest bubble, and Judge outside.
func Play(dir string, length time.Duration) *Episode {
	w := newWorld(dir, drawCluster()...)
	e := &Episode{Counts: Counts{Reshapes: map[string]int{}}}
	e.traffic = &traffic{world: w, reshapes: e.Reshapes}
	w.drawMachines()
	w.faultMix = drawFaultMix()
	planners := pick(0, 2)
	if w.formCluster() && e.traffic.createSubnets() && (planners == 0 || e.traffic.createPlan()) {
		e.attack(length, planners)
		e.traffic.readFinalState()
	}
	w.close()
	e.Simulated, e.Terms, e.Installs = w.trace.now(), w.terms.Load(), w.installs.Load()
	for _, c := range e.traffic.history {
		if c.answered {
			e.Answers++
		}
	}
	return e
}

// Judge returns the first violation and the trace that leads to it, or nothing.
func (e *Episode) Judge() (violation, trace string) {
	w := e.traffic.world
	if w.violation != "" {
		return w.violation, w.trace.text(w.violated)
	}
	if err := checkHistory(e.traffic.history, w.invariants.outcomeOf); err != nil {
		return err.Error(), w.trace.text(len(w.trace.events))
	}
	return "", ""
}

// Each episode draws its own cluster, machines and kinds of fault. A defect that needs a few
// things at once shows sooner in an episode that happens to have just those.

func drawCluster() []cluster.Config {
	config := cluster.Config{
		SnapshotThreshold: pick[uint64](8, 64, 16384), TrailingLogs: pick[uint64](1, 16, 256), SnapshotInterval: time.Second,
	}
	configs := slices.Repeat([]cluster.Config{config}, pick(3, 3, 3, 3, 3, 5))
	if config.Replica = chance(0.15); config.Replica {
		configs = append(configs, config)
	}
	return configs
}

// drawMachines sets how the network and the disks are when nothing affects them.
func (w *world) drawMachines() {
	normal := shape{delay: between(50*time.Microsecond, 20*time.Millisecond)}
	normal.jitter = upTo(normal.delay)
	w.network.impose(func(string, string) shape { return normal })
	config := w.hosts[0].config
	w.trace.note("world", "%d nodes, with a snapshot every %d entries and %d kept; links: %v", len(w.hosts), config.SnapshotThreshold,
		config.TrailingLogs, normal)
	for _, h := range w.hosts {
		sync := between(100*time.Microsecond, 3*time.Millisecond)
		hiccups := slowness{share: pick(0, 0.05, 0.3, 0.6), least: 20 * time.Millisecond, most: 200 * time.Millisecond}
		h.disk.slow(slowness{share: 1, least: sync, most: 2 * sync})
		h.disk.slow(hiccups)
		h.note("syncs take about %v, and %.0f%% up to %v", sync, 100*hiccups.share, hiccups.most)
	}
}

func drawFaultMix() faultMix {
	share := pick(0.1, 0.3, 1)
	return faultMix{
		// Every episode has a kind that can depose a leader.
		kinds: append(slices.DeleteFunc(faults(), func(fault) bool { return !chance(share) }),
			pick(partition(shape{cut: true}), partition(shape{refuse: true}), kill)),
		pause:    pick(500*time.Millisecond, time.Second, 5*time.Second),
		onLeader: pick(0.3, 0.9, 1), atNewTerm: pick(0.3, 0.9, 1),
	}
}

func (e *Episode) attack(length time.Duration, planners int) {
	w := e.traffic.world
	ctx, cancel := context.WithTimeout(w.ctx, length)
	defer cancel()
	var attackers sync.WaitGroup
	var injected atomic.Int64
	pause := pick(300*time.Millisecond, 2*time.Second, 5*time.Second)
	for range pick(1, 1, 2, 3) {
		attackers.Go(func() {
			w.injectFaults(ctx, func() {
				injected.Add(1)
				// So that a write is under way at the leader, however few the callers send.
				leader := w.leader.Load()
				attackers.Go(func() { e.traffic.call(leader, pick(allocate, release)) })
			})
		})
	}
	for range 4 {
		attackers.Go(func() { e.traffic.run(ctx, pause) })
	}
	for range planners {
		attackers.Go(func() { e.traffic.reshape(ctx, min(pause, 2*time.Second)) })
	}
	if chance(0.5) {
		attackers.Go(func() { w.operate(ctx) })
	}
	stuck := time.AfterFunc(length+2*recoveryLimit, func() {
		w.fail("a change of members has not ended %v after the faults", 2*recoveryLimit)
	})
	defer stuck.Stop()
	attackers.Wait()
	e.Faults = injected.Load()
}

// readFinalState has every node catch up with no more writes to help it, and reads all from each.
func (t *traffic) readFinalState() {
	if !t.awaitHealthy("after the faults") {
		return
	}
	for _, h := range t.hosts {
		for number := range addresses {
			c := &call{verb: lookup, address: address(number), first: h}
			if !await(t.ctx, recoveryLimit, func() bool { t.lookUp(c); return c.answered }) {
				t.fail("%s answers no read after the faults", h.config.Name)
			}
		}
		if p := h.process.Load(); p != nil {
			p.compareState()
		}
	}
}

// Add sums the counts of episodes.
func (c *Counts) Add(other Counts) {
	c.Simulated += other.Simulated
	c.Faults, c.Terms = c.Faults+other.Faults, c.Terms+other.Terms
	c.Installs, c.Answers = c.Installs+other.Installs, c.Answers+other.Answers
	if c.Reshapes == nil {
		c.Reshapes = map[string]int{}
	}
	for kind, count := range other.Reshapes {
		c.Reshapes[kind] += count
	}
}

func (c Counts) String() string {
	return fmt.Sprintf("%v simulated, %d faults, %d elections, %d snapshot installs, %d calls answered",
		c.Simulated.Round(time.Second), c.Faults, c.Terms, c.Installs, c.Answers)
}
