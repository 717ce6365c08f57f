package command

import (
	"iter"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// validatePolicy lays out afresh every subnet that names the policy.
func (t *txn) validatePolicy(p *record.Policy, old *record.Policy) *record.Error {
	if old == nil || codec.Same(old.Offsets, p.Offsets) && codec.Same(old.LastOctets, p.LastOctets) {
		return nil
	}
	work := 0
	for n := range t.subnetsWithPolicy(p) {
		if work += layoutWork(&n.Subnet, p); work > maxPolicyWork && t.HasFormat(2) {
			return record.Invalid.Errorf(record.ReasonTooMany,
				"%s would exclude too many runs of addresses in too many subnets for one change; use fewer offsets, or several policies", p)
		}
	}
	var changed []*state.Subnet
	var growth int64
	shapes := new(alloc.Shapes)
	for n := range t.subnetsWithPolicy(p) {
		if !t.MayEdit(n) {
			return record.Denied.Errorf(record.ReasonAdminOnly,
				"%s also governs a subnet that is not tenant %q's; a cluster admin can change it", p, t.Tenant)
		}
		next, err := t.layOut(n, n.Subnet, p, shapes)
		if err == nil {
			growth += next.Bytes() - n.Bytes()
			err = t.checkBudget(growth)
		}
		if err != nil {
			return err
		}
		changed = append(changed, next)
	}
	for _, n := range changed {
		t.Subnets.Refresh(n)
	}
	return nil
}

func (t *txn) validateDeletePolicy(p *record.Policy) *record.Error {
	if err := t.checkNotInTemplate(p); err != nil {
		return err
	}
	if n := seq.First(t.subnetsWithPolicy(p)); n != nil {
		return record.Precondition.Errorf(record.ReasonInUse, "%s is named by %s; change that first", p, t.describe(n))
	}
	return nil
}

func (t *txn) subnetsWithPolicy(p *record.Policy) iter.Seq[*state.Subnet] {
	return seq.Filter(countWork(t, t.Subnets.After(p.Space, "")), func(n *state.Subnet) bool { return n.Policy == p.Name })
}
