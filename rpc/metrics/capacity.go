package metrics

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/rpc/capacity"
)

// capacityCollector reports on up to limit of the fullest, and as many of the rest that fill soonest: what is half
// empty may still be the next to run out.
func capacityCollector(node *cluster.Node, machine *fsm.Machine, growth *capacity.Tracker, limit int) collector {
	return func(s scrape) {
		if !node.HasCaughtUp() {
			return
		}
		state, now := machine.Freeze(), time.Now()
		all := slices.DeleteFunc(state.AllCapacities(), func(c *query.Capacity) bool { return c.Routine })
		forecasts := growth.Forecasts(context.Background(), state, all, now)
		fullest := forecasts[:min(limit, len(forecasts))]
		filling := slices.DeleteFunc(forecasts[len(fullest):], func(f *capacity.Forecast) bool { return f.Fills().IsZero() })
		slices.SortStableFunc(filling, func(a, b *capacity.Forecast) int { return a.Fills().Compare(b.Fills()) })
		for _, f := range slices.Concat(fullest, filling[:min(limit, len(filling))]) {
			collectForecast(s, f, now)
		}
	}
}

func collectForecast(s scrape, f *capacity.Forecast, now time.Time) {
	labels := prometheus.Labels{"tenant": f.Tenant, "space": f.Space, "kind": f.Kind, "name": f.Name, "family": f.Family}
	used, _ := f.Used.Float64()
	free, _ := f.Free.Float64()
	s.gauge("allot_capacity_usage_ratio", "The share of what is used or free that is used.", f.Fullness(), labels)
	s.gauge("allot_capacity_used", "Addresses, numbers or an IPv6 block's /64s that are held, cooling or carved.", used, labels)
	s.gauge("allot_capacity_free", "Addresses, numbers or an IPv6 block's /64s that can still be chosen.", free, labels)
	if f.LargestFree.IsValid() {
		s.gauge("allot_capacity_largest_free_prefix_length", "The length of a block's largest free prefix.",
			float64(f.LargestFree.Bits()), labels)
	}
	left := math.Inf(1)
	if f.Week == nil && f.Reported == 0 {
		left = math.NaN()
	} else if fills := f.Fills(); !fills.IsZero() {
		left = max(fills.Sub(now).Seconds(), 0)
	}
	s.gauge("allot_capacity_exhaustion_seconds",
		"Time until it is full; +Inf if it does not grow, NaN with too little history.", left, labels)
	if f.Reported != 0 {
		return
	}
	for window, trend := range map[string]*capacity.Trend{"7d": f.Week, "30d": f.Month} {
		change := math.NaN()
		if labels["window"] = window; trend != nil {
			change = trend.Change
		}
		s.gauge("allot_capacity_growth", "What it has gained in the window; NaN with too little history.", change, labels)
	}
}

// regionCollector reports on every region, however full.
func regionCollector(node *cluster.Node, machine *fsm.Machine) collector {
	return func(s scrape) {
		if !node.HasCaughtUp() {
			return
		}
		state := machine.Freeze()
		for r := range state.Regions.All() {
			var contact time.Duration
			if report := state.ReportOf(r); report != nil {
				contact = time.Duration(report.Contact)
			}
			s.gauge("allot_region_last_contact_timestamp_seconds", "When a region last reported, or 0 if it never has.", contact.Seconds(),
				prometheus.Labels{"tenant": state.OwnerOf(&r.Meta), "space": state.SpaceWithID(r.Space).Name, "name": r.Name})
		}
	}
}
