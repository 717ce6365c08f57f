package validation

import (
	"slices"
	"sort"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkLeasesLast holds leases and pending claims to the harness's monotonic clock.
// The cluster stamps a request after it was sent, and its time never runs faster
// than real time. So nobody may learn that a lease has ended until its ttl has
// passed since the sending of any acknowledged request for it.
func checkLeasesLast(c *Check, r *run) {
	promises, expired := 0, map[string]bool{}
	for _, promise := range r.life.calls {
		if promise.Outcome != history.OK || promise.TTL == 0 {
			continue
		}
		promises++
		i := slices.IndexFunc(promise.Records, func(r history.Record) bool {
			return r.Owner == promise.Owner && r.IsClaim() == (promise.Verb == history.CreateClaim)
		})
		if i < 0 {
			c.violate("a success does not show what it promises: %s", promise)
		} else if v := r.life.endOf(promise, promise.Records[i]); v != nil {
			c.violate("%s was gone %v early: %s; then %s",
				promise.Records[i], (promise.Start + promise.TTL - v.at).Round(time.Microsecond), promise, v)
		}
	}
	for _, v := range r.life.views {
		for _, e := range v.events() {
			if e.Change == history.Expired && !e.Record.IsClaim() {
				expired[e.Record.Owner] = true
			}
		}
	}
	r.life.least.need(c, len(expired), "leases were seen to expire")
	c.summarize("%d grants and renewals of leases and pending claims; %d leases seen to expire", promises, len(expired))
}

// endOf returns the first view that arrived within a promise's time and shows the
// record gone, unless its owner had asked for that.
func (l *life) endOf(promise lifeCall, held history.Record) *view {
	until, givenUp := promise.Start+promise.TTL, never
	for _, c := range l.byOwner[held.Owner] {
		if (c.Verb == history.Drop || c.Verb == history.DeleteClaim) && c.mayHaveLanded() {
			givenUp = min(givenUp, c.Start)
		}
		// Once bound, a claim lasts only as long as its address.
		if held.IsClaim() && c.Verb == history.BindClaim && c.TTL > 0 {
			until = min(until, c.Start+c.TTL)
		}
	}
	first := sort.Search(len(l.views), func(i int) bool { return l.views[i].at >= promise.Start })
	for _, v := range l.views[first:] {
		if v.at >= until {
			break
		}
		if v.revision < promise.Revision {
			continue
		}
		now, known := v.of(slotOf(held))
		gone := known && now.Owner != held.Owner || v.is(history.Renew) && v.call.Outcome == history.Refused && v.call.Owner == held.Owner
		expired := slices.ContainsFunc(v.events(), func(e history.Event) bool {
			return e.Change == history.Expired && e.Record.Owner == held.Owner && slotOf(e.Record) == slotOf(held)
		})
		if expired || gone && v.at < givenUp {
			return v
		}
	}
	return nil
}

// checkLeasesEnd requires the final state, which is read after a long wait if need
// be, to hold nothing that was asked for with a ttl.
func checkLeasesEnd(c *Check, r *run) {
	c.summarize("%d final listings searched for leases and claims", len(r.life.final))
	for _, v := range r.life.final {
		for _, held := range v.shown {
			if slices.ContainsFunc(r.life.byOwner[held.Owner], func(c lifeCall) bool { return c.TTL > 0 }) {
				c.violate("%s never ended on %s", held, v.call.Node)
			}
		}
	}
	if r.life.least > 0 && len(r.life.final) == 0 {
		c.cannotTell("the history has no final listing of leases")
	}
}
