package command

import (
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// passOverDeparted leaves out of a write for many holders those that have since given up all that it left them with. On a live
// network some always have, and there is nothing to take from them, nor anybody to give an old address back to.
func (u *reversal) passOverDeparted(changes []*record.Change) []*record.Change {
	if operation := changes[0].Operation; operation != record.Renumber && operation != record.AddFamily {
		return changes
	}
	departed := map[record.Holder]bool{}
	for _, c := range u.order {
		if left := as[record.Allocation](c.After); left != nil {
			now := u.AllocationAt(left.Space, left.Address)
			soFar, seen := departed[left.Holder]
			// A renumbering that was transferred is still under way.
			gone := now == nil || now.Renumbering == nil && (now.Holder != left.Holder || now.Created != left.Created)
			departed[left.Holder] = gone && (soFar || !seen) && u.SeesChange(c)
		}
	}
	passed := func(c *record.Change) bool {
		switch r := c.Record().(type) {
		case *record.Allocation:
			return departed[r.Holder]
		case *record.Cooldown:
			return departed[r.Holder]
		}
		return false
	}
	if !u.op.Run && !slices.ContainsFunc(u.order, func(c *record.Change) bool { return !passed(c) }) {
		return changes // The refusal then names the later change.
	}
	for _, c := range u.order {
		if passed(c) {
			delete(u.net, keyOf(c.Record()))
		}
	}
	dropped := func(c *record.Change) bool { return u.net[keyOf(c.Record())] == nil }
	u.order = slices.DeleteFunc(u.order, dropped)
	return slices.DeleteFunc(changes, dropped)
}
