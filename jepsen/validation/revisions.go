package validation

import (
	"cmp"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// staleAfter is how far behind a read may be without saying so. It is about twice
// the 1.2 s after which a node that hears from no leader must say stale.
const staleAfter = 2500 * time.Millisecond

// sweep visits each acknowledged operation that is not a duplicate, in the order
// of their starts. Before that it passes to ended all that ended over lag earlier.
func sweep(h *history.History, lag time.Duration, ended, started func(*history.Op)) {
	var byStart []*history.Op
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Acknowledged() && !op.Duplicate {
			byStart = append(byStart, op)
		}
	}
	byEnd := slices.Clone(byStart)
	slices.SortFunc(byStart, func(a, b *history.Op) int { return cmp.Compare(a.Start, b.Start) })
	slices.SortFunc(byEnd, func(a, b *history.Op) int { return cmp.Compare(a.End, b.End) })
	for _, op := range byStart {
		for ; len(byEnd) > 0 && byEnd[0].End+lag < op.Start; byEnd = byEnd[1:] {
			ended(byEnd[0])
		}
		started(op)
	}
	for _, op := range byEnd {
		ended(op)
	}
}

// later returns the operation with the higher revision. The first may be nil.
func later(a, b *history.Op) *history.Op {
	if a == nil || b.Revision > a.Revision {
		return b
	}
	return a
}

// checkOrder holds the revisions of all workloads to real time. Any answer shows
// a committed revision, so no write or linearizable read that begins after it
// may show less, and no two changes share one.
func checkOrder(c *Check, r *run) {
	var latest *history.Op
	changes := map[uint64]*history.Op{}
	sweep(r.History, 0, func(op *history.Op) { latest = later(latest, op) }, func(op *history.Op) {
		if op.Ordered() && latest != nil && (op.Revision < latest.Revision || op.Changed && op.Revision == latest.Revision) {
			c.violate("the cluster went back: %s; then %s", latest, op)
		}
		if op.Changed {
			if other := changes[op.Revision]; other != nil {
				c.violate("two changes took one revision: %s; and %s", other, op)
			}
			changes[op.Revision] = op
		}
	})
	for _, replica := range r.Final {
		if replica.Failure == "" && latest != nil && replica.Revision < latest.Revision {
			c.violate("%s ended at revision %d, after %s", replica.Node, replica.Revision, latest)
		}
	}
	c.summarize("%d acknowledged changes", len(changes))
}

// checkLocalReads requires a read that is not marked stale to show as much as
// any earlier answer of its node and any write older than staleAfter, and every
// read to reach its minRevision.
func checkLocalReads(c *Check, r *run) {
	latest := map[string]*history.Op{}
	reads, stale := 0, 0
	sweep(r.History, 0, func(op *history.Op) { latest[op.Node] = later(latest[op.Node], op) }, func(op *history.Op) {
		if op.Revision < op.MinRevision {
			c.violate("a read did not reach its minRevision of %d: %s", op.MinRevision, op)
		}
		if op.Ordered() {
			return
		}
		reads++
		if op.Stale {
			stale++
		} else if before := latest[op.Node]; before != nil && op.Revision < before.Revision {
			c.violate("%s went back without saying stale: %s; then %s", op.Node, before, op)
		}
	})
	var write *history.Op
	behind := 0
	sweep(r.History, staleAfter, func(op *history.Op) {
		if op.Changed {
			write = later(write, op)
		}
	}, func(op *history.Op) {
		if op.Ordered() || write == nil || op.Revision >= write.Revision {
			return
		}
		behind++
		if !op.Stale {
			c.violate("%s was over %v behind without saying stale: %s; then %s", op.Node, staleAfter, write, op)
		}
	})
	if reads > 0 && stale == reads {
		c.cannotTell("every local read was marked stale, which promises nothing")
	}
	c.summarize("%d local reads, %d of them marked stale, %d over %v behind", reads, stale, behind, staleAfter)
}
