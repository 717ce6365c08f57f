package validation

import (
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkReconcile requires Reconcile to free the dead of its scope and nobody else. That
// it frees none who are alive or out of scope, and that what it frees is gone, is part of
// checkLifetimes. The grace is held to the harness's monotonic clock, as a lease is.
func checkReconcile(c *Check, r *run) {
	p := r.pools[history.Reconciled]
	p.checkLifetimes(c)
	byScope := map[string][]poolCall{}
	for _, w := range p.writes {
		if w.Verb == history.Reconcile && w.Outcome == history.OK {
			byScope[w.Scope] = append(byScope[w.Scope], w)
		}
	}
	var freed, alive, young int
	for _, s := range p.lifetimes {
		asked := s.lastAsked()
		for _, w := range byScope[s.Scope] {
			switch isYoung := asked.Op != nil && w.End-asked.Start < w.Grace; {
			case slices.Contains(w.Entries, s.Entry):
				if freed++; isYoung {
					c.violate("%s was freed within the grace: %s; then %s", s.Entry, asked, w)
				}
			case s.first.End >= w.Start || !s.surelyAt(w.Revision, w.End):
			case slices.Contains(w.Live, s.Owner):
				alive++
			case isYoung:
				young++
			case w.Grace == 0:
				c.violate("%s is dead, and was not freed: %s; then %s", s.Entry, s.first, w)
			}
		}
		if gone := p.goneBy(s); asked.Op != nil && len(s.ends) == 0 && len(s.openEnds) > 0 && gone.Op != nil &&
			!slices.ContainsFunc(s.openEnds, func(w poolCall) bool { return gone.End-asked.Start >= w.Grace }) {
			c.violate("%s was gone within the grace of every open Reconcile: %s; then %s", s.Entry, asked, gone)
		}
	}
	p.least.need(c, freed, "holders were freed")
	p.least.need(c, alive, "holders were spared as alive")
	p.least.need(c, young, "holders were spared as young")
	c.summarize("%d holders freed; %d spared as alive, and %d as young", freed, alive, young)
}

// lastAsked returns the Hold that began last among those that were answered with s. It is
// zero if there is none.
func (s *lifetime) lastAsked() (last poolCall) {
	for _, c := range s.shown {
		if c.Verb == history.Hold && (last.Op == nil || c.Start > last.Start) {
			last = c
		}
	}
	return last
}
