package validation

import (
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkLifetimes is the part that the checks of all pools share. An entry begins by a
// request, is in every listing until a request ends it and in none after, and shares
// its address with no entry of another owner.
func (p *pool) checkLifetimes(c *Check) {
	p.checkAskedFor(c)
	for _, s := range p.lifetimes {
		p.checkLasts(c, s)
		checkEnd(c, s)
	}
	for _, lifetimes := range p.byAddress {
		checkApart(c, lifetimes)
	}
	if p.least > 0 && !slices.ContainsFunc(p.holds, func(l poolCall) bool { return l.End == never }) {
		c.cannotTell("the history has no final listing of the pool")
	}
}

func (p *pool) checkAskedFor(c *Check) {
	// An assignment with no address stands for a request for any.
	asked := map[history.Assignment]time.Duration{}
	ask := func(w poolCall, s history.Assignment) {
		if _, before := asked[s]; !before {
			asked[s] = w.Start
		}
	}
	for _, w := range p.writes {
		if w.Outcome != history.OK && w.Outcome != history.Unknown {
			continue
		}
		// An import that reports a problem may have written rows in an earlier attempt.
		for _, row := range w.Rows {
			ask(w, row.Assignment)
		}
		if w.Verb != history.Hold && w.Verb != history.Reserve {
			continue
		}
		wanted := history.Assignment{Address: w.Address, Owner: w.Owner, Reserved: w.Verb == history.Reserve}
		if w.Outcome == history.Unknown {
			ask(w, wanted)
		} else if len(w.Entries) == 1 && w.Entries[0].Owner == w.Owner && (!w.Address.IsValid() || w.Entries[0].Address == w.Address) {
			ask(w, w.Entries[0].Assignment)
		} else {
			c.violate("a success does not show what was asked for: %s", w)
		}
	}
	for _, s := range p.lifetimes {
		inTime := func(a history.Assignment) bool { at, ok := asked[a]; return ok && at <= s.first.End }
		if !s.Address.IsValid() || !inTime(s.Assignment) && !inTime(history.Assignment{Owner: s.Owner, Reserved: s.Reserved}) {
			c.violate("%s has no request behind it: %s", s.Entry, s.first)
		}
	}
}

func (p *pool) checkLasts(c *Check, s *lifetime) {
	gone := p.goneBy(s)
	if gone.Op == nil {
		return
	}
	if s.surelyAt(gone.Revision, gone.End) {
		c.violate("%s is lost: %s; then %s", s.Entry, s.first, gone)
	} else if i := slices.IndexFunc(s.shown, func(back poolCall) bool { return back.Revision >= gone.Revision }); i >= 0 &&
		len(s.ends) == 0 {
		c.violate("%s came back: %s; then %s", s.Entry, gone, s.shown[i])
	}
}

func checkEnd(c *Check, s *lifetime) {
	if len(s.ends) == 0 {
		return
	}
	end := s.ends[0]
	if !end.mayEnd(s.Entry) {
		c.violate("%s was ended by a request that does not cover it: %s", s.Entry, end)
	}
	if len(s.ends) > 1 {
		c.violate("%s ended twice: %s; and %s", s.Entry, end, s.ends[1])
	}
	if i := slices.IndexFunc(s.shown, func(later poolCall) bool { return later.Revision >= end.Revision }); i >= 0 {
		c.violate("%s outlived its end: %s; then %s", s.Entry, end, s.shown[i])
	}
}

// checkApart takes the lifetimes of one address. Only an owner's own allocation and
// reservation may overlap.
func checkApart(c *Check, lifetimes []*lifetime) {
	latest := map[bool]*lifetime{}
	for _, s := range lifetimes {
		for _, before := range []*lifetime{latest[false], latest[true]} {
			if before != nil && (before.Reserved == s.Reserved || before.Owner != s.Owner) && before.surelyAt(s.Revision, s.first.End) {
				c.violate("%s began while %s lasted: %s; then %s", s.Entry, before.Entry, before.first, s.first)
			}
		}
		latest[s.Reserved] = s
	}
}
