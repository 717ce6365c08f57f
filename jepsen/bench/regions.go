package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/bench/load"
	"github.com/allot-ipam/allot/jepsen/bench/report"
	"github.com/allot-ipam/allot/jepsen/bench/system"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	noRegions   = "no regions"
	idleRegions = "200 idle regions"
	busyRegions = "200 busy regions"

	leaderShare  = "% of a core on the leader"
	raftPerDay   = "MiB of Raft log a day"
	changePerDay = "MiB of change log a day"
	listTime     = "ms for ListRegions"

	regionCount = 200
	phaseLength = 2 * heartbeat
	listings    = 51
	// shortestPhase still has a call of each kind.
	shortestPhase = 2 * time.Second
	// startRest keeps the work of starting and of joining out of the phases.
	startRest = 2 * time.Second
)

// The kinds of call that a region makes.
const (
	heartbeats = "heartbeats"
	lists      = "reports with a list"
	takes      = "AllocateSubnet"
	returns    = "ReleaseSubnet"
)

func regionsRow() row {
	fleet := &trial{name: "simulated regions", subjects: []string{noRegions, idleRegions, busyRegions}, system: allot, once: true}
	fleet.run = manyRegions
	figure := func(label, metric, subject string) report.Check {
		return report.Check{Label: label, Of: report.Series{Subject: subject, Metric: metric}}
	}
	checks := []report.Check{figure("The leader with no regions", leaderShare, noRegions)}
	for _, phase := range []string{idleRegions, busyRegions} {
		checks = append(checks, figure("The leader with "+phase, leaderShare, phase), figure("The log with "+phase, raftPerDay, phase))
	}
	for _, kind := range []string{heartbeats, lists, takes, returns} {
		fleet.subjects = append(fleet.subjects, kind)
		checks = append(checks, figure("Busy regions: "+kind, p50, kind))
	}
	return row{
		name: "regions", title: "200 simulated regions on one global cluster",
		trials: []*trial{fleet}, checks: append(checks, ceiling("Elections under 200 regions", elections, fleet.name, 0)),
	}
}

// A phase is one stretch of the simulation.
type phase struct {
	subject  string
	from, to system.Reading
}

// manyRegions measures a global cluster with no regions, with idle ones and with busy ones.
func manyRegions(ctx context.Context, s *session) error {
	global, err := s.startGlobal(ctx)
	if err != nil {
		return err
	}
	length := max(shortestPhase, scaled(&s.options, phaseLength))
	if err := load.Sleep(ctx, startRest); err != nil {
		return err
	}
	if _, err := s.observe(ctx, global, noRegions, func() error { return load.Sleep(ctx, length/5) }); err != nil {
		return err
	}
	fleet := make([]*simulatedRegion, regionCount)
	if err := load.Each(ctx, 8, len(fleet), func(ctx context.Context, i int) (err error) {
		fleet[i], err = newSimulatedRegion(ctx, global, i)
		return err
	}); err != nil {
		return err
	}
	if err := load.Sleep(ctx, startRest); err != nil {
		return err
	}
	var phases []phase
	for _, subject := range []string{idleRegions, busyRegions} {
		p, err := s.observe(ctx, global, subject, func() error {
			start := time.Now()
			return load.Each(ctx, len(fleet), len(fleet), func(ctx context.Context, i int) error {
				return fleet[i].run(ctx, start, length, subject == busyRegions)
			})
		})
		if err != nil {
			return err
		}
		if err := errors.Join(s.recordCalls(p, fleet), s.timeListing(ctx, global, subject)); err != nil {
			return err
		}
		phases = append(phases, p)
	}
	if err := errors.Join(checkDelegations(ctx, global, fleet), s.recordElections(ctx, global)); err != nil {
		return err
	}
	for _, p := range phases {
		bytes, err := global.RaftBytes(p.from, p.to)
		if err != nil {
			return err
		}
		s.samples.Add(p.subject, raftPerDay, p.perDay(float64(bytes)))
		s.samples.Add(p.subject, changePerDay, p.perDay(float64(p.to.ChangeLog)-float64(p.from.ChangeLog)))
	}
	return nil
}

func (p phase) seconds() float64 { return p.to.At.Sub(p.from.At).Seconds() }

func (p phase) perDay(bytes float64) float64 {
	return bytes / mebibyte / p.seconds() * (24 * time.Hour).Seconds()
}

// observe records the leader's processor time during work, and the memory after it.
func (s *session) observe(ctx context.Context, global *system.Allot, subject string, work func() error) (p phase, err error) {
	p.subject = subject
	if p.from, err = global.Read(ctx); err != nil {
		return p, err
	}
	if err := work(); err != nil {
		return p, fmt.Errorf("%s: %w", subject, err)
	}
	if p.to, err = global.Read(ctx); err != nil {
		return p, err
	}
	resident, err := system.RSS(global)
	s.samples.Add(subject, leaderShare, 100*(p.to.CPU-p.from.CPU).Seconds()/p.seconds())
	s.samples.Add(subject, rss, float64(resident)/mebibyte)
	return p, err
}

// recordCalls records all calls of a phase together, and those of the busy one by kind too.
func (s *session) recordCalls(p phase, fleet []*simulatedRegion) error {
	times := map[string]load.Latencies{}
	for _, r := range fleet {
		for kind, own := range r.times {
			times[kind], times[p.subject] = append(times[kind], own...), append(times[p.subject], own...)
		}
	}
	subjects := []string{p.subject}
	if p.subject == busyRegions {
		subjects = append(subjects, heartbeats, lists, takes, returns)
	}
	for _, subject := range subjects {
		own := times[subject]
		if slices.Sort(own); own == nil {
			return fmt.Errorf("%s: no call fell within the phase", subject)
		}
		s.samples.Add(subject, rate, float64(len(own))/p.seconds())
		s.samples.Add(subject, p50, milliseconds(own.Quantile(0.5)))
		s.samples.Add(subject, p99, milliseconds(own.Quantile(0.99)))
	}
	return nil
}

// timeListing records the median time of one page with every region.
func (s *session) timeListing(ctx context.Context, global *system.Allot, subject string) error {
	var times load.Latencies
	for range listings {
		start := time.Now()
		page, err := global.Client().ListRegions(ctx, &allotv1.ListRegionsRequest{PageSize: 1000})
		if times = append(times, time.Since(start)); err != nil {
			return err
		}
		whole := slices.DeleteFunc(page.GetRegions(), func(r *allotv1.Region) bool { return r.Cidrs == nil || r.Rooms == nil })
		if len(whole) != regionCount {
			return fmt.Errorf("%w: only %d regions are listed with their prefixes and their room", load.ErrLost, len(whole))
		}
	}
	slices.Sort(times)
	s.samples.Add(subject, listTime, milliseconds(times.Quantile(0.5)))
	return nil
}

// checkDelegations fails unless the global cluster has delegated exactly what the regions hold, each prefix once.
func checkDelegations(ctx context.Context, global *system.Allot, fleet []*simulatedRegion) error {
	delegated, err := global.Subnets(ctx)
	if err != nil {
		return err
	}
	var held []string
	for _, r := range fleet {
		for _, g := range r.grants {
			held = append(held, g.prefix.String())
		}
	}
	slices.Sort(held)
	if slices.Sort(delegated); !slices.Equal(held, delegated) {
		return fmt.Errorf("the regions hold %d prefixes, which are not the %d that are delegated", len(held), len(delegated))
	}
	return nil
}
