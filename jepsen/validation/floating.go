package validation

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A floatingVersion is a floating address from one change to the next.
type floatingVersion struct {
	address  netip.Addr
	revision uint64
}

// checkFloating requires a floating address to have one target at each revision,
// whichever side it is seen from, and a move to replace just what it names.
func checkFloating(c *Check, r *run) {
	// Releasing a fixed address changes floating ones without naming them. With
	// no revision taken and every key open, the timeline holds only what was seen.
	targets, versions := newTimeline[history.Record](nil), map[floatingVersion]history.Record{}
	for _, v := range r.life.views {
		for _, f := range v.shown {
			if !f.Floating {
				continue
			}
			if other, seen := versions[floatingVersion{f.Address, f.Revision}]; seen && other != f {
				c.violate("one address is both %s and %s: %s", other, f, v)
				continue
			}
			versions[floatingVersion{f.Address, f.Revision}] = f
			targets.saw(f.Address.String(), f, f.Revision, v.revision, v)
			targets.key(f.Address.String()).open = true
			if fixed, known := v.of(slot{address: f.Fixed}); f.Fixed.IsValid() && known && fixed == (history.Record{}) {
				c.violate("%s points at an address that nobody holds: %s", f, v)
			}
		}
	}

	losers := countOf(r.life.calls, func(move lifeCall) bool {
		return move.Verb == history.Move && move.Reason() == allotv1.ReasonRevisionMismatch
	})
	winners := map[floatingVersion]lifeCall{}
	for _, move := range r.life.calls {
		if move.Verb != history.Move || move.Outcome != history.OK {
			continue
		}
		from := floatingVersion{move.Address, move.IfRevision}
		if other, won := winners[from]; won {
			c.violate("two moves won one revision: %s; and %s", other, move)
		}
		winners[from] = move
		if len(move.Records) != 1 || move.Records[0].Address != move.Address || move.Records[0].Fixed != move.Fixed {
			c.violate("a move did not move: %s", move)
		}
		if was, seen := versions[from]; seen {
			targets.saw(move.Address.String(), was, was.Revision, move.Revision-1, move)
		}
	}
	for _, f := range targets.seal() {
		c.violate("%s was seen when another target stood: %s", f.value, f.witness)
	}

	lookups := checkFixedSide(c, r.life, targets)
	r.life.least.need(c, len(winners), "moves won")
	r.life.least.need(c, losers, "moves lost")
	r.life.least.need(c, lookups, "lookups of a fixed address could be compared")
	c.summarize("%d moves won and %d lost; %d lookups of a fixed address compared with its floating ones",
		len(winners), losers, lookups)
}

// checkFixedSide requires a lookup to show just the floating addresses that point
// at its address. It returns how many lookups had some to show.
func checkFixedSide(c *Check, l *life, targets *timeline[history.Record]) (compared int) {
	for _, v := range l.views {
		if !v.is(history.Find) {
			continue
		}
		attached := v.shown[min(1, len(v.shown)):]
		if slices.ContainsFunc(attached, func(f history.Record) bool { return f.Fixed != v.call.Address }) {
			c.violate("a lookup shows a floating address that points elsewhere: %s", v)
		}
		wanted := slices.DeleteFunc(targets.at(v.revision), func(f history.Record) bool { return f.Fixed != v.call.Address })
		if len(wanted) > 0 {
			compared++
		}
		for _, f := range missing(wanted, attached) {
			c.violate("%s is missing from its fixed address: %s", f, v)
		}
	}
	return compared
}
