package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/system"
)

const (
	probeInterval = 5 * time.Millisecond
	longestGap    = 30 * time.Second
)

// failover times from SIGKILL of the leader to the first answer to a write that
// began after its death. Writes start at a steady pace whether or not earlier
// ones have ended. Callers that waited would measure their own timeouts: etcd
// leaves a write that it had passed to the dead leader unanswered for seconds.
func failover(ctx context.Context, s *session) error {
	t, err := s.start(ctx)
	if err != nil {
		return err
	}
	allocate, err := t.system.Connect(ctx, system.Anywhere, 1)
	if err != nil {
		return err
	}
	if _, err := t.keep(ctx, allocate); err != nil {
		return err
	}

	var dead atomic.Bool
	resumed := make(chan time.Time, 1)
	var probes sync.WaitGroup
	probing, cancel := context.WithTimeout(ctx, s.warmUp+longestGap)
	stop := func() { cancel(); probes.Wait() }
	defer stop()
	probes.Go(func() {
		for load.Sleep(probing, probeInterval) == nil {
			probes.Go(func() {
				after := dead.Load()
				if _, err := t.keep(probing, allocate); err == nil && after {
					select {
					case resumed <- time.Now():
					default:
					}
				}
			})
		}
	})

	// The random part keeps the kill from falling at one phase of the heartbeats.
	if err := load.Sleep(ctx, s.warmUp+rand.N(200*time.Millisecond)); err != nil {
		return err
	}
	killed, err := t.system.(system.Cluster).KillLeader(ctx)
	if err != nil {
		return err
	}
	dead.Store(true)
	select {
	case at := <-resumed:
		s.record(gap, milliseconds(at.Sub(killed)))
	case <-probing.Done():
		return errors.Join(ctx.Err(), fmt.Errorf("no write succeeded within %s of the leader's death", longestGap))
	}
	stop()
	return t.check(ctx)
}
