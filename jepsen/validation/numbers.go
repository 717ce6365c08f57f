package validation

import (
	"cmp"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkNumbers lets a VLAN or a MAC be given again only after a call that may have ended its last holder.
func checkNumbers(c *Check, r *run) {
	var grants []*history.Op
	ends := map[string][]*history.Op{}
	callOf := func(op *history.Op) *history.NumberCall {
		call, _ := op.Detail.(*history.NumberCall)
		return call
	}
	for i := range r.Ops {
		switch op, call := &r.Ops[i], callOf(&r.Ops[i]); {
		case call == nil:
		case call.Frees:
			ends[call.Holder] = append(ends[call.Holder], op)
		case op.Outcome == history.OK:
			grants = append(grants, op)
		}
	}
	slices.SortFunc(grants, func(a, b *history.Op) int { return cmp.Compare(a.Revision, b.Revision) })
	latest, reused := map[[2]string]*history.Op{}, 0
	for _, op := range grants {
		number := [2]string{callOf(op).Pool, callOf(op).Number}
		if before := latest[number]; before != nil {
			if reused++; !slices.ContainsFunc(ends[callOf(before).Holder], func(end *history.Op) bool {
				return end.Outcome == history.Unknown && end.Start < op.End ||
					end.Changed && before.Revision < end.Revision && end.Revision < op.Revision
			}) {
				c.violate("a number has two holders: %s; and %s", before, op)
			}
		}
		latest[number] = op
	}
	if len(grants) > 0 {
		minimum(r.minPerKind()).need(c, reused, "VLANs and MACs were given again")
	}
	c.summarize("%d VLANs and MACs given, %d of them again", len(grants), reused)
}
