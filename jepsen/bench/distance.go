package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/report"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const roundTrip = 80 * time.Millisecond

// The subjects of the distance trial.
const (
	echo          = "an echo through a link"
	leaderWrite   = "a write on the leader"
	replicaWrite  = "a write on a replica"
	leaderBeside  = "a write on the leader, with two writers"
	replicaBeside = "a write on a replica, with two writers"
	replicaRead   = "a local read on a replica"
	replicaEvent  = "from the leader's answer to a replica's watcher"
)

func distanceRow() row {
	apart := &trial{
		name: "regions", system: allot, run: distance,
		subjects: []string{echo, leaderWrite, replicaWrite, leaderBeside, replicaBeside, replicaRead, replicaEvent},
	}
	return row{
		name: "distance", title: "Nodes 80 ms apart",
		trials: []*trial{apart},
		checks: []report.Check{
			ratio("A write on the leader, against a round trip", p50, leaderWrite, echo, report.AtMost, 1.1),
			ratio("A write on a replica, against a round trip", p50, replicaWrite, echo, report.AtMost, 2.15),
			ratio("A write on the leader while a replica writes too", p50, leaderBeside, echo, "", 0),
			ratio("A write on a replica while the leader writes too", p50, replicaBeside, echo, "", 0),
			ratio("Delay of a replica's watch, against a round trip", p50, replicaEvent, echo, "", 0),
			ceiling("A local read on a replica", p50, replicaRead, 2),
			ceiling("Elections at a distance", elections, apart.name, 0),
		},
	}
}

// A loop is one call that is repeated with pauses.
type loop struct {
	subject string
	// pause is the mean. Each is random, so that calls fall at every phase of Raft's timers.
	pause time.Duration
	// floor is the least that the call can take if its traffic passes the links.
	floor time.Duration
	// before is off the clock, and may be nil.
	before, call load.Call
}

// distance times a lone writer on the leader, one on the replica, both at once, and a watch.
func distance(ctx context.Context, s *session) error {
	t, err := launch(ctx, s, func(ctx context.Context, dir string) (*system.Regions, error) {
		return system.StartRegions(ctx, s.allot, dir, roomySubnet, roundTrip)
	})
	if err != nil {
		return err
	}
	bounce, err := t.system.Echo(ctx)
	if err != nil {
		return err
	}
	leader, replica := t.system.Writers()
	first, err := t.keep(ctx, replica)
	if err != nil {
		return err
	}
	writer := func(subject string, allocate system.Allocate, trips int) loop {
		return loop{subject: subject, pause: roundTrip, floor: time.Duration(trips) * roundTrip, call: func(ctx context.Context) error {
			_, err := t.keep(ctx, allocate)
			return err
		}}
	}
	echoes := loop{subject: echo, pause: roundTrip, floor: roundTrip, call: func(context.Context) error { return bounce() }}
	reads := loop{subject: replicaRead, pause: 10 * time.Millisecond, call: func(ctx context.Context) error {
		answer, err := t.system.Replica().Lookup(ctx, &allotv1.LookupRequest{Address: first.address.String()})
		if err == nil && answer.GetAllocation().GetOwner() != first.owner.String() {
			return fmt.Errorf("%w: %s was given to %s, but the replica says %v", load.ErrLost, first.address, first.owner, answer)
		}
		return err
	}}
	for _, phase := range [][]loop{
		{writer(leaderWrite, leader, 1), echoes},
		{writer(replicaWrite, replica, 2), reads},
		{writer(leaderBeside, leader, 1), writer(replicaBeside, replica, 2)},
	} {
		if err := errors.Join(s.repeat(ctx, 3*s.duration, phase...), t.system.CheckMembers(ctx)); err != nil {
			return err
		}
	}
	if err := s.timeWatch(ctx, t); err != nil {
		return err
	}
	return errors.Join(s.recordElections(ctx, t.system.Allot), t.check(ctx))
}

func (s *session) timeWatch(ctx context.Context, t *target[*system.Regions]) error {
	var written uint64
	write := func(ctx context.Context) error {
		leader, _ := t.system.Writers()
		h, err := t.keep(ctx, leader)
		if err != nil {
			return err
		}
		answer, err := t.system.API().Lookup(ctx, &allotv1.LookupRequest{Address: h.address.String()})
		written = answer.GetAllocation().GetRevision()
		return err
	}
	if err := write(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watch, err := t.system.Replica().Watch(ctx, &allotv1.WatchRequest{AfterRevision: new(written)})
	if err != nil {
		return err
	}
	defer func() {
		cancel() // or Close would wait for the stream's end
		_ = watch.Close()
	}()
	return s.repeat(ctx, s.duration, loop{subject: replicaEvent, pause: roundTrip, before: write, call: func(context.Context) error {
		for watch.Receive() {
			if watch.Msg().GetHeader().GetRevision() >= written {
				return nil
			}
		}
		return cmp.Or(watch.Err(), errors.New("the watch ended"))
	}})
}

// repeat runs the loops side by side, each at least once, and records their latencies.
func (s *session) repeat(ctx context.Context, length time.Duration, loops ...loop) error {
	group, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(length)
	for _, l := range loops {
		group.Go(func() error {
			var times load.Latencies
			for times == nil || time.Now().Before(end) {
				err := load.Sleep(ctx, rand.N(2*l.pause))
				if err == nil && l.before != nil {
					err = l.before(ctx)
				}
				start := time.Now()
				if err == nil {
					err = l.call(ctx)
				}
				if err != nil {
					return fmt.Errorf("%s: %w", l.subject, err)
				}
				times = append(times, time.Since(start))
			}
			if slices.Sort(times); times[0] < l.floor {
				return fmt.Errorf("%s took only %s, so traffic bypassed the links", l.subject, times[0])
			}
			s.samples.Add(l.subject, p50, milliseconds(times.Quantile(0.5)))
			s.samples.Add(l.subject, p99, milliseconds(times.Quantile(0.99)))
			return nil
		})
	}
	return group.Wait()
}
