package validation

import (
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkImports requires the rows of a written import to be there afterwards, a row that
// was there to be left unchanged, and one for another's address to be a problem. That no
// entry is displaced or made anew, whatever the reply says, is part of checkLifetimes.
func checkImports(c *Check, r *run) {
	p := r.pools[history.Imported]
	p.checkLifetimes(c)
	// An import meets at least the revision of any answer that came before it began.
	floors, latest := map[*history.Op]uint64{}, uint64(0)
	sweep(r.History, 0, func(op *history.Op) { latest = max(latest, op.Revision) }, func(op *history.Op) {
		if call, ok := op.Detail.(*history.PoolCall); ok && call.Verb == history.Import {
			floors[op] = latest
		}
	})
	var found, repeated, clashed int
	for _, w := range p.writes {
		if w.Verb != history.Import || w.Outcome != history.OK {
			continue
		}
		for _, row := range w.Rows {
			switch row.Outcome {
			case history.RowCreated, history.RowUnchanged:
				if w.Written && p.checkRowIsThere(c, w, row.Assignment) {
					found++
				}
			case history.RowProblem:
			default:
				c.violate("%s has an outcome that it cannot have: %s", row, w)
			}
			for _, s := range p.byAddress[row.Address] {
				if s.Revision > floors[w.Op] || w.End >= s.safeUntil() {
					continue
				}
				if s.Assignment == row.Assignment {
					if repeated++; row.Outcome != history.RowUnchanged {
						c.violate("%s was there already, and not left unchanged: %s", s.Entry, w)
					}
				} else if s.Owner != row.Owner {
					if clashed++; row.Outcome != history.RowProblem {
						c.violate("%s was in the way of %s: %s", s.Entry, row, w)
					}
				}
			}
		}
	}
	p.least.need(c, found, "imported rows were found in a listing")
	p.least.need(c, repeated, "rows were imported again")
	p.least.need(c, clashed, "rows asked for another's address")
	c.summarize("%d imported rows found in a listing; %d were there already, and %d asked for another's address",
		found, repeated, clashed)
}

// checkRowIsThere looks in the first listing that must show the row, and reports whether it does.
func (p *pool) checkRowIsThere(c *Check, w poolCall, row history.Assignment) bool {
	listings := p.listings(row, w.Revision)
	i := slices.IndexFunc(listings, func(l poolCall) bool { return l.Linearizable && l.Start > w.End })
	if i < 0 {
		return false
	}
	l := listings[i]
	if slices.ContainsFunc(l.Entries, func(e history.Entry) bool { return e.Assignment == row }) {
		return true
	}
	// A request to end an entry names its revision, so some answer has shown the entry.
	if !slices.ContainsFunc(p.byOwner[row.Owner], func(s *lifetime) bool {
		return s.Assignment == row && !s.surelyAt(l.Revision, l.End) && s.Revision <= l.Revision &&
			(len(s.ends) == 0 || s.ends[0].End >= w.Start)
	}) {
		c.violate("the imported row %s is missing: %s; then %s", row, w, l)
	}
	return false
}
