package validation

import (
	"net/netip"
	"slices"
	"sort"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkChangeLogs requires every node to list each acknowledged change once, none of a write
// that was turned down, and the same as the other nodes.
func checkChangeLogs(c *Check, r *run) {
	c.Summary = "no log was read"
	var logs []*changeLog
	var writes, excused int
	for i := range r.ChangeLogs {
		log := &changeLog{ChangeLog: &r.ChangeLogs[i], check: c}
		if log.Failure != "" {
			c.cannotTell("the change log of %s could not be read: %s", log.Node, log.Failure)
			continue
		}
		log.gapsAreExplained(r.Config)
		log.hasNothingTwice(r.Ops)
		found, dropped := log.hasWrites(r.Ops)
		for _, other := range logs {
			log.agreesWith(other)
		}
		logs, writes, excused = append(logs, log), max(writes, found+dropped), max(excused, dropped)
		if found < dropped {
			c.cannotTell("the gaps of %s hide %d acknowledged writes, and it has only %d", log.Node, dropped, found)
		}
		c.summarize("%d acknowledged writes sought in %d logs of %d changes; up to %d fell in a gap",
			writes, len(logs), len(logs[0].Entries), excused)
	}
}

type changeLog struct {
	*history.ChangeLog
	check *Check
}

// gapsAreExplained allows a full log to displace changes, and a jump of the clock to age renewals by a day.
func (l *changeLog) gapsAreExplained(config Config) {
	for _, gap := range l.Gaps {
		if gap.Cause != history.Displaced || !config.LogsFull {
			l.check.violate("%s still has a gap: %s", l.Node, gap)
		}
	}
	for _, gap := range l.RenewalGaps {
		if !slices.Contains(l.Gaps, gap) && (gap.Cause != history.Displaced || !config.LogsFull && !config.ClocksJumped) {
			l.check.violate("%s still has a gap in its renewals: %s", l.Node, gap)
		}
	}
}

// mayLack reports whether the node has owned up to a gap there.
func (l *changeLog) mayLack(revision uint64, renewal bool) bool {
	covers := func(g history.Gap) bool { return g.After < revision && revision <= g.UpTo }
	return slices.ContainsFunc(l.Gaps, covers) || renewal && slices.ContainsFunc(l.RenewalGaps, covers)
}

func (l *changeLog) at(revision uint64) []history.Logged {
	from := func(revision uint64) int {
		return sort.Search(len(l.Entries), func(i int) bool { return l.Entries[i].Revision >= revision })
	}
	return l.Entries[from(revision):from(revision+1)]
}

// hasNothingTwice lets an import alone take several revisions.
func (l *changeLog) hasNothingTwice(ops []history.Op) {
	imports := map[uint64]bool{}
	for i := range ops {
		if call, ok := ops[i].Detail.(*history.PoolCall); ok && call.Verb == history.Import {
			imports[ops[i].ID] = true
		}
	}
	seen, revisions := map[history.Logged]bool{}, map[uint64]uint64{}
	for _, e := range l.Entries {
		if first, known := revisions[e.Request]; seen[e] {
			l.check.violate("%s lists %s twice", l.Node, e)
		} else if known && first != e.Revision && e.Request != 0 && !imports[e.Request] {
			l.check.violate("%s lists %s, but that request also at revision %d", l.Node, e, first)
		}
		seen[e], revisions[e.Request] = true, e.Revision
	}
}

// hasWrites counts the acknowledged changes that it has, and those that a gap accounts for.
func (l *changeLog) hasWrites(ops []history.Op) (found, dropped int) {
	byRequest := map[uint64][]history.Logged{}
	for _, e := range l.Entries {
		byRequest[e.Request] = append(byRequest[e.Request], e)
	}
	for i := range ops {
		op := &ops[i]
		own := byRequest[op.ID]
		if own != nil && !op.Duplicate && (op.Outcome == history.Refused || op.Outcome == history.Failed) {
			l.check.violate("%s lists %v, of a write that changed nothing: %s", l.Node, own, op)
		}
		l.hasRows(op, own)
		if !op.Changed || op.Duplicate {
			continue
		}
		entries := l.at(op.Revision)
		life, _ := op.Detail.(*history.LifeCall)
		switch {
		case describes(entries, op):
			found++
		case l.mayLack(op.Revision, life != nil && life.Verb == history.Renew):
			dropped++
		default:
			l.check.violate("%s lists %v at the revision of %s", l.Node, entries, op)
		}
	}
	return found, dropped
}

// hasRows requires each row that an import has created, unless a gap may hide it. Only the last one's revision is known.
func (l *changeLog) hasRows(op *history.Op, own []history.Logged) {
	call, ok := op.Detail.(*history.PoolCall)
	if !ok || !call.Written || len(l.Gaps) > 0 {
		return
	}
	for _, row := range call.Rows {
		if row.Outcome == history.RowCreated && !lists(own, row.Address, "created") {
			l.check.violate("%s lists %v, without the row %s of %s", l.Node, own, row, op)
		}
	}
}

func lists(entries []history.Logged, address netip.Addr, action string) bool {
	return slices.ContainsFunc(entries, func(e history.Logged) bool { return e.Name == address.String() && e.Action == action })
}

// describes reports whether the changes of a revision are an operation's, and name the addresses that it was told of.
func describes(entries []history.Logged, op *history.Op) bool {
	if len(entries) == 0 || slices.ContainsFunc(entries, func(e history.Logged) bool { return e.Request != op.ID && e.Kind != "member" }) {
		return false
	}
	if call, ok := op.Detail.(*history.AddressCall); ok {
		action := map[history.Verb]string{history.Allocate: "created", history.Release: "deleted"}[call.Verb]
		for _, h := range call.Holdings {
			held := call.Verb == history.Allocate && h.Revision != op.Revision
			if !held && !lists(entries, h.Address, action) {
				return false
			}
		}
	}
	return slices.ContainsFunc(entries, func(e history.Logged) bool { return e.Request == op.ID })
}

// agreesWith also covers the changes that no caller was told of, such as expiries.
func (l *changeLog) agreesWith(other *changeLog) {
	common := func(log *changeLog) []history.Logged {
		return slices.DeleteFunc(slices.Clone(log.Entries), func(e history.Logged) bool {
			// A member's change comes after the revision that it shows.
			next := e.Kind == "member" && (l.mayLack(e.Revision+1, false) || other.mayLack(e.Revision+1, false))
			return next || l.mayLack(e.Revision, e.IsRenewal()) || other.mayLack(e.Revision, e.IsRenewal())
		})
	}
	ours, theirs := common(l), common(other)
	for len(ours) > 0 && len(theirs) > 0 && ours[0] == theirs[0] {
		ours, theirs = ours[1:], theirs[1:]
	}
	if len(ours)+len(theirs) > 0 {
		l.check.violate("%s goes on with %v, but %s with %v", l.Node, ours[:min(1, len(ours))], other.Node, theirs[:min(1, len(theirs))])
	}
}

// droppedUpTo returns the last revision of which some node has dropped changes on purpose.
func droppedUpTo(logs []history.ChangeLog) (revision uint64) {
	for _, log := range logs {
		for _, gap := range log.RenewalGaps {
			if gap.Cause != history.Missing {
				revision = max(revision, gap.UpTo)
			}
		}
	}
	return revision
}
