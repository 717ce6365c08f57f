package validation

import (
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
)

// A planCall is an operation in the space whose subnets change.
type planCall struct {
	*history.Op
	*history.PlanCall
}

func (c planCall) String() string { return c.Op.String() }

// plan indexes that space. Subnets are keyed by name, and holdings by owner.
type plan struct {
	// answered ends with the nodes' final readings.
	answered []planCall
	// grants are by ID, whatever their outcome.
	grants   map[uint64]planCall
	subnets  *timeline[history.Version]
	holdings *timeline[history.Placement]
	// These were seen at a revision at which they cannot have held.
	impossibleSubnets  []*fact[history.Version]
	impossibleHoldings []*fact[history.Placement]
}

func indexPlan(h *history.History) *plan {
	t := takenRevisions(h)
	p := &plan{grants: map[uint64]planCall{}, subnets: newTimeline[history.Version](t), holdings: newTimeline[history.Placement](t)}
	for i := range h.Ops {
		if detail, ok := h.Ops[i].Detail.(*history.PlanCall); ok {
			p.add(planCall{&h.Ops[i], detail})
		}
	}
	for _, replica := range h.Final {
		for _, detail := range replica.Plan {
			p.add(planCall{finalOp(replica, "plan", detail), detail})
		}
	}
	p.impossibleSubnets, p.impossibleHoldings = p.subnets.seal(), p.holdings.seal()
	return p
}

func (p *plan) add(c planCall) {
	switch {
	case c.Verb == history.Grant:
		p.grants[c.ID] = c
		p.holdings.wrote(c.Name, c.Op)
	case c.Verb == history.Revoke:
		p.holdings.wrote(c.Name, c.Op)
	case c.Write:
		p.subnets.wrote(c.Name, c.Op)
	case c.lists(history.ListSubnets):
		p.subnets.listed = append(p.subnets.listed, c.Revision)
	case c.lists(history.ListHoldings):
		p.holdings.listed = append(p.holdings.listed, c.Revision)
	}
	if !c.Acknowledged() {
		return
	}
	p.answered = append(p.answered, c)
	at := c.Revision
	if c.Verb == history.Delete || c.Verb == history.Revoke {
		at = c.before()
	}
	for _, v := range c.Subnets {
		p.subnets.saw(v.Name, v, v.Revision, at, c.Op)
	}
	for _, h := range c.Holdings {
		p.holdings.saw(h.Owner, h, h.Revision, at, c.Op)
	}
}

// lists reports whether c is a successful read with the given verb.
func (c planCall) lists(verb history.PlanVerb) bool { return c.Verb == verb && c.Outcome == history.OK }

// before is the revision of the state that c found.
func (c planCall) before() uint64 {
	if c.Changed {
		return max(c.Revision, 1) - 1
	}
	return c.Revision
}

// missing returns those of wanted that are not in shown.
func missing[T comparable](wanted, shown []T) []T {
	return slices.DeleteFunc(wanted, func(value T) bool { return slices.Contains(shown, value) })
}

// clash returns the first two values that conflict.
func clash[T any](values []T, conflict func(a, b T) bool) (a, b T, found bool) {
	for i, a := range values {
		for _, b := range values[:i] {
			if conflict(a, b) {
				return a, b, true
			}
		}
	}
	return a, b, false
}
