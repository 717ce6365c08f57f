// Package capacity forecasts when subnets, networks, blocks and pools fill, from one node's change log.
//
// A [Tracker] does nothing until it is asked, and then reads only what the log has gained. It takes no lock that Apply needs.
package capacity

import (
	"context"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// patience is how long a caller waits for the log to be read. The reading goes on without it.
const patience = 2 * time.Second

// Tracker keeps the sums by day of one log. It is safe for concurrent use.
type Tracker struct {
	log      func() *changelog.Log
	patience time.Duration
	// turn is a lock, on all below, that a caller can give up waiting for.
	turn   chan struct{}
	growth query.Growth
	// read is how far growth has the log, and holes are what that lacked then.
	read  changelog.Position
	holes []changelog.Gap
	// decoded counts the changes that it has read.
	decoded int
	// resumed has the wall time of the first change after some revisions.
	resumed map[uint64]int64
	// undone is the revision that the last undo reversed, and undoneImport whether that was an import.
	undone       uint64
	undoneImport bool
	err          error
}

// NewTracker returns a tracker of the log that a function gives.
func NewTracker(log func() *changelog.Log) *Tracker {
	return &Tracker{log: log, patience: patience, turn: make(chan struct{}, 1), resumed: map[uint64]int64{}}
}

// catchUp reports whether the sums have reached a frozen state in time. If so, the caller has the turn.
func (t *Tracker) catchUp(ctx context.Context, s *query.State, now time.Time) bool {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	if !t.log().Await(ctx, s.Revision()) {
		return false
	}
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	done := make(chan struct{})
	go func() {
		t.advance(s, now)
		select {
		case done <- struct{}{}:
		case <-ctx.Done():
			<-t.turn
		}
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *Tracker) advance(s *query.State, now time.Time) {
	holes := slices.DeleteFunc(t.log().Gaps(func(changelog.Account) bool { return false }),
		func(gap changelog.Gap) bool { return gap.Cause != changelog.Missing })
	// What has filled a hole lies behind the place that was reached.
	if t.err != nil || slices.ContainsFunc(t.holes, func(hole changelog.Gap) bool { return !slices.Contains(holes, hole) }) {
		t.growth, t.read, t.err = query.Growth{}, changelog.Position{}, nil
	}
	t.holes = holes
	t.growth.Age(now)
	span := changelog.Span{After: t.read, UpTo: changelog.Revisions(0, s.Revision()).UpTo}
	if span.Empty() {
		return
	}
	since := now.Add(-query.GrowthSpan).UnixNano()
	for c := range t.demand(query.ChangeFilter{}, span, since) {
		t.growth.Add(s, c)
	}
	t.growth.Settle(s, func(p netip.Prefix) iter.Seq[*record.Change] {
		return t.demand(query.ChangeFilter{Within: p}, changelog.Span{UpTo: span.After}, since)
	})
	t.read = span.UpTo
}

// demand is changes, with the undo of an import marked as one.
func (t *Tracker) demand(f query.ChangeFilter, span changelog.Span, since int64) iter.Seq[*record.Change] {
	return func(yield func(*record.Change) bool) {
		for c := range t.changes(f, span, since) {
			if c.Undoes != 0 && c.Undoes != t.undone {
				undone := t.first(changelog.Revisions(c.Undoes-1, c.Undoes))
				t.undone, t.undoneImport = c.Undoes, undone != nil && undone.Imported
			}
			if c.Imported = c.Imported || c.Undoes != 0 && t.undoneImport; !yield(c) {
				return
			}
		}
	}
}

// first returns nil if a span has no change.
func (t *Tracker) first(span changelog.Span) *record.Change {
	for c := range t.changes(query.ChangeFilter{}, span, 0) {
		return c
	}
	return nil
}

// changes yields those of all tenants that have the keys of a filter, oldest first. It sets t.err if it ends early.
func (t *Tracker) changes(f query.ChangeFilter, span changelog.Span, since int64) iter.Seq[*record.Change] {
	q := changelog.Query{Span: span, Since: since, OldestFirst: true}
	for _, keys := range f.Keys(query.Scope{Admin: true}) {
		q.Keys = append(q.Keys, changelog.KeyRange(keys))
	}
	return func(yield func(*record.Change) bool) {
		for item, err := range t.log().Read(q) {
			var c *record.Change
			if t.decoded++; err == nil {
				c, err = query.DecodeChange(item.Data, item.Revision, item.Wall)
			}
			if err != nil {
				t.err = err
			}
			if err != nil || !yield(c) {
				return
			}
		}
	}
}

// wholeSince returns the wall time from which on the sums lack no change of a tenant, or with "" of any.
func (t *Tracker) wholeSince(s *query.State, tenant string, now time.Time) int64 {
	var last uint64
	gaps := t.log().Gaps(func(a changelog.Account) bool { return !a.Brief && (tenant == "" || a.Name == tenant) })
	for _, gap := range append(gaps, t.holes...) {
		// What has expired under the present settings is older than they allow a forecast to look.
		if gap.Cause != changelog.Expired || gap.UpTo < s.Settings().Revision {
			last = max(last, gap.UpTo)
		}
	}
	if _, known := t.resumed[last]; !known && last > 0 {
		c := t.first(changelog.Revisions(last, s.Revision()))
		if c == nil {
			return now.UnixNano()
		}
		if len(t.resumed) > 4096 {
			clear(t.resumed)
		}
		t.resumed[last] = c.Wall
	}
	if t.err != nil {
		return now.UnixNano()
	}
	return t.resumed[last]
}
