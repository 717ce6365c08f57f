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
	inRegion = "a region that grows"
	inLone   = "a lone cluster"

	timedCalls    = "calls timed"
	networkGrowth = "subnets grown"
	blockGrowth   = "prefixes from the parent"

	worldBlock     = "world"
	growingNetwork = "pods"

	regionalCallers = 4
	regionalSlices  = 16
	sliceLength     = time.Second
	// sliceRest lets a growth that is under way end before the other cluster is timed.
	sliceRest    = 3 * roundTrip
	leastGrowths = 5
)

func regionalRow() row {
	both := &trial{name: "regional", subjects: []string{inRegion, inLone}, system: allot, once: true, run: regional}
	grew := func(label, metric string) report.Check {
		return report.Check{Label: label, Of: report.Series{Subject: inRegion, Metric: metric}, Bound: report.AtLeast, Limit: leastGrowths}
	}
	return row{
		name: "regional", title: "A region that grows from a parent 80 ms away",
		trials: []*trial{both},
		checks: []report.Check{
			ratio("A region's median, against a lone cluster", p50, inRegion, inLone, report.AtMost, 1.2),
			ratio("A region's p99, against a lone cluster", p99, inRegion, inLone, report.AtMost, 1.2),
			grew("The region's network grew while it was timed", networkGrowth),
			grew("The region's block grew while it was timed", blockGrowth),
		},
	}
}

// startGlobal starts three nodes with a block for regions to take from.
func (s *session) startGlobal(ctx context.Context) (*system.Allot, error) {
	global, err := s.startAllot(ctx, 3, asideSubnet)
	if err != nil {
		return nil, err
	}
	_, err = global.system.Client().CreateBlock(ctx, &allotv1.CreateBlockRequest{
		Block: &allotv1.Block{Name: worldBlock, Cidrs: []string{roomySubnet}},
	})
	return global.system, err
}

// startRegion starts three nodes that join global, with a network whose steps are so small that the load outgrows several a second.
func (s *session) startRegion(ctx context.Context, global *system.Allot) (*target[*system.Allot], error) {
	token, err := global.AddRegion(ctx, "ams", worldBlock)
	if err != nil {
		return nil, err
	}
	region, err := s.startAllot(ctx, 3, asideSubnet)
	if err != nil {
		return nil, err
	}
	request := &allotv1.JoinRegionRequest{Token: token, GrowBy: 21, KeepFree: "/20"}
	if err := region.system.Join(ctx, global, roundTrip, request); err != nil {
		return nil, fmt.Errorf("join: %w", err)
	}
	_, err = region.system.Client().CreateNetwork(ctx, &allotv1.CreateNetworkRequest{Network: &allotv1.Network{
		Name: growingNetwork, Ipv4Growth: &allotv1.NetworkGrowth{GrowFrom: worldBlock, GrowBy: 23, KeepFree: "/22"},
	}})
	return region, err
}

// A side is one of the two clusters, with what has been measured of it.
type side struct {
	*target[*system.Allot]
	subject, network string
	times            load.Latencies
	elapsed          time.Duration
}

func (c *side) slice(ctx context.Context) (load.Latencies, time.Duration, error) {
	allocate := c.system.Writer(c.network)
	return load.During(ctx, regionalCallers, 0, func(ctx context.Context) error {
		_, err := c.keep(ctx, allocate)
		return err
	}, func(ctx context.Context) error { return load.Sleep(ctx, sliceLength) })
}

func (c *side) measure(ctx context.Context) error {
	times, elapsed, err := c.slice(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", c.subject, err)
	}
	c.times, c.elapsed = append(c.times, times...), c.elapsed+elapsed
	return nil
}

// grown counts a region's subnets, and the prefixes that its block has from the parent.
func grown(ctx context.Context, region *system.Allot) (subnets, prefixes int, err error) {
	block, blockErr := region.API().GetBlock(ctx, &allotv1.GetBlockRequest{Name: worldBlock})
	cidrs, err := region.Subnets(ctx)
	return len(cidrs), len(block.GetBlock().GetGrownCidrs()), errors.Join(blockErr, err)
}

// regional loads a region and a lone cluster in turn, and counts only the growth that falls within the region's slices.
func regional(ctx context.Context, s *session) error {
	global, err := s.startGlobal(ctx)
	if err != nil {
		return err
	}
	region, lone := &side{subject: inRegion, network: growingNetwork}, &side{subject: inLone}
	if region.target, err = s.startRegion(ctx, global); err != nil {
		return err
	}
	if lone.target, err = s.startAllot(ctx, 3, roomySubnet); err != nil {
		return err
	}
	sides := []*side{region, lone}
	for _, c := range sides {
		if _, _, err := c.slice(ctx); err != nil {
			return fmt.Errorf("warm up %s: %w", c.subject, err)
		}
	}
	var subnets, prefixes int
	turns := []func() error{func() error { return lone.measure(ctx) }, func() error {
		subnetsBefore, prefixesBefore, err := grown(ctx, region.system)
		if err = errors.Join(err, region.measure(ctx)); err != nil {
			return err
		}
		subnetsAfter, prefixesAfter, err := grown(ctx, region.system)
		subnets, prefixes = subnets+subnetsAfter-subnetsBefore, prefixes+prefixesAfter-prefixesBefore
		return err
	}}
	for range max(1, scaled(&s.options, regionalSlices)) {
		for _, turn := range turns {
			if err := errors.Join(load.Sleep(ctx, sliceRest), turn()); err != nil {
				return err
			}
		}
		slices.Reverse(turns)
	}
	for _, c := range sides {
		slices.Sort(c.times)
		s.samples.Add(c.subject, timedCalls, float64(len(c.times)))
		s.samples.Add(c.subject, rate, float64(len(c.times))/c.elapsed.Seconds())
		s.samples.Add(c.subject, p50, milliseconds(c.times.Quantile(0.5)))
		s.samples.Add(c.subject, p99, milliseconds(c.times.Quantile(0.99)))
		s.samples.Add(c.subject, stall, milliseconds(c.times.Quantile(1)))
	}
	s.samples.Add(inRegion, networkGrowth, float64(subnets))
	s.samples.Add(inRegion, blockGrowth, float64(prefixes))
	return errors.Join(region.check(ctx), lone.check(ctx))
}
