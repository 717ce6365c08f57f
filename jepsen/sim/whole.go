package sim

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/model"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// voidMark is the hostname of what a refused transaction or a dry run allocates.
const voidMark = math.MaxUint64

// planOf returns what the planners' space has, subnets in address order; or nil if there is no such space.
func planOf(frozen *query.State) (plan []history.Piece) {
	view, err := frozen.In(planScope())
	if err != nil {
		return nil
	}
	records, err := view.Export([]string{planSpace})
	if err != nil {
		return nil
	}
	for exported := range records {
		switch r := exported.Record.(type) {
		case *record.Subnet:
			plan = append(plan, history.Piece{Prefix: r.Prefix, Name: r.Name})
		case *record.Allocation:
			piece := history.Piece{Address: r.Address, Name: r.Owner}
			piece.Request, _ = strconv.ParseUint(r.Hostname, 10, 64)
			if r.Leaving() {
				piece.ReplacedBy = r.Renumbering.Peer
			} else if r.Arriving() {
				piece.Replaces = r.Renumbering.Peer
			}
			plan = append(plan, piece)
		}
	}
	slices.SortStableFunc(plan, func(a, b history.Piece) int { return a.Prefix.Compare(b.Prefix) })
	return plan
}

// checkPlan looks at what a reader of the node would see now.
func (p *process) checkPlan() {
	plan, l := planOf(p.Freeze()), p.host.world.invariants
	l.whole(p.host.config.Name, plan)
	l.leftNothing(p.host.config.Name, plan)
}

func (l *invariants) whole(node string, plan []history.Piece) {
	if err := model.Whole(plan, history.SeesAll); plan != nil && err != nil {
		l.fail("%s has half of a write: %v", node, err)
	}
}

func (l *invariants) leftNothing(node string, plan []history.Piece) {
	if i := slices.IndexFunc(plan, func(p history.Piece) bool { return p.Request == voidMark }); i >= 0 {
		l.fail("%s has %s, of a refused transaction or a dry run", node, plan[i])
	}
}

// logged keeps the changes that the planners' requests have made, for their checks and undos. It reports whether there are any.
func (l *invariants) logged(changes []record.Change) (found bool) {
	byRequest := map[string][]*record.Change{}
	for _, c := range changes {
		if c.Space == planSpace || c.Space == annexSpace {
			byRequest[c.RequestID] = append(byRequest[c.RequestID], &c)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for request, own := range byRequest {
		if first := l.changes[request]; first != nil && (first[0].Revision != own[0].Revision || len(first) != len(own)) {
			l.fail("request %s made %d changes at revision %d, and %d at %d",
				request, len(first), first[0].Revision, len(own), own[0].Revision)
		}
		l.changes[request] = own
	}
	return len(byRequest) > 0
}

func (l *invariants) changesOf(request string) []*record.Change {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changes[request]
}

// lostRaces are the refusals of a planner who has looked at a plan that has changed since.
var lostRaces = []string{
	"", allotv1.ReasonSubnetNotFound, allotv1.ReasonAddressNotHeld, allotv1.ReasonRenumbering, allotv1.ReasonChangedSince,
	allotv1.ReasonHoldsOther,
}

// checkOutcome compares a planner's answer with the changes that its request has made.
func checkOutcome(c *call, operation command.Operation, changes []*record.Change) error {
	switch {
	case !slices.Contains(lostRaces, c.refusal) || c.kind == refused && c.refusal == "":
		return fmt.Errorf("%s cannot end so", c.kind)
	case c.refusal != "" && len(changes) > 0:
		return fmt.Errorf("it was refused, and made %d changes", len(changes))
	case slices.ContainsFunc(changes, func(made *record.Change) bool { return made.Revision != c.revision }):
		return fmt.Errorf("not all of its changes are of revision %d", c.revision)
	}
	if edit, ok := operation.(*command.UpdateAllocation); ok && len(changes) > 0 {
		before, after := changes[0].Before.(*record.Allocation).Labels, changes[0].After.(*record.Allocation).Labels
		want := map[string]string{}
		for _, label := range slices.Concat(before, edit.AddLabels) {
			want[label.Key] = label.Value
		}
		if delete(want, edit.RemoveLabels[0]); !slices.Equal(after, record.NewLabels(want)) {
			return fmt.Errorf("the edit %v made %v of the labels %v", edit.LabelEdit, after, before)
		}
	}
	return nil
}
