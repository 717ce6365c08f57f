package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

// writes is the trial in which every call allocates one address for a new owner.
func writes(name, of string, route system.Route, callers int) *trial {
	return &trial{name: name, system: of, run: func(ctx context.Context, s *session) error {
		t, err := s.start(ctx)
		if err != nil {
			return err
		}
		allocate, err := t.system.Connect(ctx, route, callers)
		if err != nil {
			return err
		}
		err = s.measure(ctx, t.system, callers, func(ctx context.Context) error {
			_, err := t.keep(ctx, allocate)
			return err
		})
		if err != nil {
			return err
		}
		return t.check(ctx)
	}}
}

// bare makes a trial store nothing but an owner with each address.
func bare(t *trial) *trial {
	t.bare = true
	return t
}

// lookups is the trial that asks for the owners of random addresses, and checks each answer.
func lookups(name, of string, linearizable bool) *trial {
	return &trial{name: name, system: of, run: func(ctx context.Context, s *session) error {
		t, err := s.start(ctx)
		if err != nil {
			return err
		}
		held, err := populate(ctx, t, scaled(&s.options, 10_000))
		if err != nil {
			return err
		}
		lookup := t.system.(system.Cluster).Reader(linearizable)
		return s.measure(ctx, t.system, 64, func(ctx context.Context) error {
			h := held[rand.N(len(held))]
			owner, err := lookup(ctx, h.address)
			if err == nil && owner != h.owner.String() {
				return fmt.Errorf("%w: %s was given to %s, but a lookup says %q", load.ErrLost, h.address, h.owner, owner)
			}
			return err
		})
	}}
}

// populate makes count allocations, each with its own owner, as fast as the system can.
func populate(ctx context.Context, t *target[system.System], count int) ([]holding, error) {
	const callers = 1024
	allocate, err := t.system.Connect(ctx, system.Merged, callers)
	if err != nil {
		return nil, err
	}
	held := make([]holding, count)
	return held, load.Each(ctx, callers, count, func(ctx context.Context, i int) (err error) {
		held[i], err = t.keep(ctx, allocate)
		return err
	})
}

// measure records the rate, latency and cost of call.
func (s *session) measure(ctx context.Context, of system.System, callers int, call load.Call) error {
	var used cost
	latencies, elapsed, err := load.During(ctx, callers, s.warmUp, call, func(ctx context.Context) error {
		return s.profileCPU(ctx, of, func() error {
			return used.add(of, func() error { return load.Sleep(ctx, s.duration) })
		})
	})
	if err != nil {
		return err
	}
	s.record(rate, float64(len(latencies))/elapsed.Seconds())
	s.record(p50, milliseconds(latencies.Quantile(0.5)))
	s.record(p99, milliseconds(latencies.Quantile(0.99)))
	// The cost's own span is a little shorter than the window.
	s.recordCost(used, float64(len(latencies))*used.elapsed.Seconds()/elapsed.Seconds())
	return errors.Join(s.recordElections(ctx, of), s.profileHeap(ctx, of, s.trial.name))
}

func (s *session) recordElections(ctx context.Context, of system.System) error {
	ours, ok := of.(*system.Allot)
	if !ok {
		return nil
	}
	count, err := ours.Elections(ctx)
	s.record(elections, float64(count))
	return err
}

// A cost is the time that some work took: on the clock, of all of a system's
// servers together, and of this program.
type cost struct{ elapsed, servers, callers time.Duration }

func (c *cost) add(of system.System, work func() error) error {
	ids, err := of.Processes()
	if err != nil {
		return err
	}
	read := func() (cost, error) {
		servers, serversErr := system.CPU(ids...)
		callers, callersErr := system.CPU(os.Getpid())
		return cost{servers: servers, callers: callers}, errors.Join(serversErr, callersErr)
	}
	before, err := read()
	if err != nil {
		return err
	}
	start := time.Now()
	if err := work(); err != nil {
		return err
	}
	c.elapsed += time.Since(start)
	after, err := read()
	c.servers += after.servers - before.servers
	c.callers += after.callers - before.callers
	return err
}

func (s *session) recordCost(used cost, calls float64) {
	s.record(serverCPU, float64(used.servers.Microseconds())/calls)
	s.record(callerCPU, float64(used.callers.Microseconds())/calls)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
