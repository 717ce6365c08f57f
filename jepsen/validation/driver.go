package validation

import (
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkDriver compares the cluster's answers with the driver's own record. A holder has
// a grant of its own from before anyone sees it until its release, and in the end the
// driver holds nothing else. Only a call that came after its key was done with may leave
// a grant for the repair to find.
func checkDriver(c *Check, r *run) {
	p := r.pools[history.Driven]
	c.Summary = "the run had no driver"
	if r.Pools == nil {
		return
	}
	p.checkLifetimes(c)
	grants := map[history.Assignment][]history.DriverGrant{}
	for _, g := range r.Pools.Grants {
		assignment := history.Assignment{Address: g.Address, Owner: g.Owner}
		grants[assignment] = append(grants[assignment], g)
	}
	kept, seen := map[history.Assignment]bool{}, map[history.Assignment]bool{}
	for _, s := range p.lifetimes {
		// The driver may hear of a release once it was sent, and after any answer that
		// had to be current and still shows the holder.
		needed := s.safeUntil()
		for _, l := range s.shown {
			if l.End == never {
				needed, kept[s.Assignment] = max(needed, r.Pools.Quiet), true
			} else if l.Ordered() {
				needed = max(needed, l.Start)
			}
		}
		if seen[s.Assignment] = true; !slices.ContainsFunc(grants[s.Assignment], func(g history.DriverGrant) bool {
			return g.From <= s.first.End && (g.To == 0 || g.To >= needed)
		}) {
			c.violate("%s was held without a live grant; the driver has %v: %s", s.Entry, grants[s.Assignment], s.first)
		}
	}
	var released, unseen, repaired int
	judged := r.Pools.Failure == "" && slices.ContainsFunc(p.holds, func(l poolCall) bool { return l.End == never })
	for _, g := range r.Pools.Grants {
		switch assignment := (history.Assignment{Address: g.Address, Owner: g.Owner}); {
		case g.To != 0 && g.To <= r.Pools.Finished:
			if released++; !seen[assignment] {
				unseen++
			}
		case !judged || kept[assignment] || g.From >= r.Pools.Quiet:
		case g.Late && g.To != 0:
			repaired++
		default:
			c.violate("the driver was left with a leak: %s", g)
		}
	}
	if r.Pools.Failure != "" {
		c.cannotTell("the pools did not become idle: %s", r.Pools.Failure)
	}
	p.least.need(c, len(p.lifetimes), "holders had an address from the driver")
	p.least.need(c, released, "grants were given back")
	c.summarize("%d grants for %d holders; %d given back, %d of them never seen held; %d late ones repaired",
		len(r.Pools.Grants), len(p.lifetimes), released, unseen, repaired)
}
