package validation

import (
	"cmp"
	"net/netip"
	"slices"
	"sort"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// A poolCall is an operation on a pool.
type poolCall struct {
	*history.Op
	*history.PoolCall
}

func (c poolCall) String() string { return c.Op.String() }

// A lifetime is all that a history says of one entry.
type lifetime struct {
	history.Entry
	// shown has the answers that have it, and first is the one that arrived first.
	shown []poolCall
	first poolCall
	// ends are the successes that say that they ended it. There should be one at most.
	ends []poolCall
	// openEnds are the open writes that may have ended it.
	openEnds []poolCall
}

// enders returns the writes of which one ended it, if any did.
func (s *lifetime) enders() []poolCall {
	if len(s.ends) > 0 {
		return s.ends
	}
	return s.openEnds
}

// surelyAt reports whether it must be in the state of a revision that existed by a time.
func (s *lifetime) surelyAt(revision uint64, by time.Duration) bool {
	if len(s.ends) > 0 {
		return s.Revision <= revision && revision < s.ends[0].Revision
	}
	return s.Revision <= revision && by <= s.safeUntil()
}

// safeUntil returns when the first write began that may have ended it.
func (s *lifetime) safeUntil() time.Duration {
	until := never
	for _, c := range s.enders() {
		until = min(until, c.Start)
	}
	return until
}

// pool indexes the operations on one pool.
type pool struct {
	// writes have every outcome, in the order of their starts.
	writes []poolCall
	// holds and reservations are the listings of each, by revision. The final ones begin and end never.
	holds, reservations []poolCall
	// lifetimes are by revision, here and in the maps.
	lifetimes []*lifetime
	byAddress map[netip.Addr][]*lifetime
	byOwner   map[string][]*lifetime
	least     minimum
}

func indexPools(r *run) map[history.Pool]*pool {
	calls := map[history.Pool][]poolCall{}
	for i := range r.Ops {
		if detail, ok := r.Ops[i].Detail.(*history.PoolCall); ok {
			calls[detail.Pool] = append(calls[detail.Pool], poolCall{&r.Ops[i], detail})
		}
	}
	for _, replica := range r.Final {
		for _, detail := range replica.Pools {
			op := finalOp(replica, "listing", detail)
			op.Start, op.End, op.Linearizable = never, never, true
			calls[detail.Pool] = append(calls[detail.Pool], poolCall{op, detail})
		}
	}
	pools := map[history.Pool]*pool{}
	for _, name := range history.AllPools() {
		if pools[name] = indexPool(calls[name]); r.Pools != nil {
			pools[name].least = minimum(r.minPerKind())
		}
	}
	return pools
}

func indexPool(calls []poolCall) *pool {
	p := &pool{byAddress: map[netip.Addr][]*lifetime{}, byOwner: map[string][]*lifetime{}}
	known := map[history.Entry]*lifetime{}
	for _, c := range calls {
		switch {
		case c.Write:
			p.writes = append(p.writes, c)
		case c.Outcome == history.OK && c.Verb == history.ListReservations:
			p.reservations = append(p.reservations, c)
		case c.Outcome == history.OK:
			p.holds = append(p.holds, c)
		}
		for _, e := range c.Entries {
			s := known[e]
			if s == nil {
				s = &lifetime{Entry: e, first: c}
				known[e], p.lifetimes = s, append(p.lifetimes, s)
			}
			if c.End < s.first.End {
				s.first = c
			}
			if c.Verb == history.Free || c.Verb == history.Unreserve || c.Verb == history.Reconcile {
				s.ends = append(s.ends, c)
			} else {
				s.shown = append(s.shown, c)
			}
		}
	}
	for _, listings := range [][]poolCall{p.holds, p.reservations} {
		slices.SortStableFunc(listings, func(a, b poolCall) int { return cmp.Compare(a.Revision, b.Revision) })
	}
	slices.SortStableFunc(p.lifetimes, func(a, b *lifetime) int { return cmp.Compare(a.Revision, b.Revision) })
	open := slices.DeleteFunc(slices.Clone(p.writes), func(c poolCall) bool { return c.Outcome != history.Unknown })
	for _, s := range p.lifetimes {
		p.byAddress[s.Address], p.byOwner[s.Owner] = append(p.byAddress[s.Address], s), append(p.byOwner[s.Owner], s)
		for _, c := range open {
			if c.mayEnd(s.Entry) {
				s.openEnds = append(s.openEnds, c)
			}
		}
	}
	return p
}

// mayEnd reports whether the request covers an entry, a Reconcile's grace aside.
func (c poolCall) mayEnd(e history.Entry) bool {
	switch c.Verb {
	case history.Free:
		return !e.Reserved && c.Owner == e.Owner && c.IfRevision == e.Revision
	case history.Unreserve:
		return e.Reserved && c.Address == e.Address && c.IfRevision == e.Revision
	default:
		return c.Verb == history.Reconcile && !e.Reserved && c.Scope == e.Scope && !slices.Contains(c.Live, e.Owner)
	}
}

// listings returns those that would show an assignment, from a revision on.
func (p *pool) listings(s history.Assignment, from uint64) []poolCall {
	all := p.holds
	if s.Reserved {
		all = p.reservations
	}
	return all[sort.Search(len(all), func(i int) bool { return all[i].Revision >= from }):]
}

// goneBy returns the first listing that lacks s. It is zero if there is none.
func (p *pool) goneBy(s *lifetime) poolCall {
	for _, l := range p.listings(s.Assignment, s.Revision) {
		if !slices.Contains(l.Entries, s.Entry) {
			return l
		}
	}
	return poolCall{}
}
