package capacity

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

const (
	week  = 7 * 24 * time.Hour
	month = 30 * 24 * time.Hour
	// horizon is how far ahead a date still means something.
	horizon = 100 * 365 * 24 * time.Hour
)

// These say why a forecast lacks a trend. They are part of the API.
const (
	young     = "young"
	gap       = "gap"
	retention = "retention"
	reading   = "reading"
)

// Trend is the growth of some days.
type Trend struct {
	Change float64
	// Fills is zero if it does not fill at that rate.
	Fills time.Time
}

// Forecast is a capacity and where it is going.
type Forecast struct {
	*query.Capacity
	// Week and Month are nil if there is too little history, and ShortHistory then says why. A region has none of the three.
	Week, Month  *Trend
	ShortHistory string
	// rank is the fullness, or below zero if that is no news.
	rank float64
}

// Fills returns the sooner of the trends' times, or the time at which a region needs another prefix, or zero.
func (f *Forecast) Fills() (soonest time.Time) {
	if f.RunsOut != 0 {
		return time.Unix(0, f.RunsOut).Truncate(time.Second)
	}
	for _, t := range []*Trend{f.Week, f.Month} {
		if t != nil && !t.Fills.IsZero() && (soonest.IsZero() || t.Fills.Before(soonest)) {
			soonest = t.Fills
		}
	}
	return soonest
}

// Forecasts returns those of some capacities of a frozen state, the fullest first.
func (t *Tracker) Forecasts(ctx context.Context, s *query.State, capacities []*query.Capacity, now time.Time) []*Forecast {
	forecasts := make([]*Forecast, len(capacities))
	var local []*Forecast
	for i, c := range capacities {
		forecasts[i] = &Forecast{Capacity: c, rank: c.Fullness()}
		if c.Reported == 0 {
			forecasts[i].ShortHistory, local = reading, append(local, forecasts[i])
		}
		if c.Routine {
			forecasts[i].rank -= 2
		}
	}
	if len(local) > 0 && t.catchUp(ctx, s, now) {
		t.addTrends(s, local, now)
	}
	slices.SortFunc(forecasts, func(a, b *Forecast) int {
		if a.rank != b.rank {
			return cmp.Compare(b.rank, a.rank)
		}
		return cmp.Or(cmp.Compare(a.SpaceID, b.SpaceID), cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Family, b.Family), cmp.Compare(a.Unit, b.Unit))
	})
	return forecasts
}

// addTrends needs the turn, and ends it.
func (t *Tracker) addTrends(s *query.State, forecasts []*Forecast, now time.Time) {
	defer func() { <-t.turn }()
	wholeSince := map[record.SpaceID]int64{}
	for _, f := range forecasts {
		if _, known := wholeSince[f.SpaceID]; !known {
			// The public space belongs to no tenant, and any may hold its addresses.
			wholeSince[f.SpaceID] = t.wholeSince(s, s.OwnerOf(&record.Meta{Space: f.SpaceID}), now)
		}
		trend := func(window time.Duration) (*Trend, string) {
			start := now.Add(-window).UnixNano()
			switch change, known := f.GrowthSince(&t.growth, start); {
			case s.Settings().HistoryAge < window:
				return nil, retention
			case !known:
				return nil, young
			case start < wholeSince[f.SpaceID]:
				return nil, gap
			default:
				return project(f.Capacity, math.Round(change*100)/100, window, now), ""
			}
		}
		if f.Week, f.ShortHistory = trend(week); f.Week != nil {
			f.Month, f.ShortHistory = trend(month)
		}
	}
}

func project(c *query.Capacity, change float64, window time.Duration, now time.Time) *Trend {
	free, _ := c.Free.Float64()
	if left := (free + c.Headroom) / change * float64(window); change > 0 && left < float64(horizon) {
		return &Trend{Change: change, Fills: now.Add(time.Duration(left)).Truncate(time.Second)}
	}
	return &Trend{Change: change}
}
