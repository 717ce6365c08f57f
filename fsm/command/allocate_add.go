package command

import (
	"cmp"
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// addTo gives an interface those of op.Addresses that it lacks, and extends the others. What
// else it holds stays as it is. It returns op.Addresses as they are held, in order.
func (op *Allocate) addTo(t *txn, held []*record.Allocation) (listed []*record.Allocation, err *record.Error) {
	holder, lacking := held[0].Holder, *op
	lacking.Addresses = nil
	for _, addr := range op.Addresses {
		if a := t.AllocationAt(t.SpaceID, addr); a != nil && a.Holder == holder {
			if listed = append(listed, a); !op.reaches(t, a) {
				return nil, record.Precondition.Errorf(record.ReasonNoSubnetForHost,
					"host %q cannot reach %s; see its subnet's hostSelector", op.Host, a)
			}
		} else {
			lacking.Addresses = append(lacking.Addresses, addr)
		}
	}
	total := len(held) + len(lacking.Addresses)
	switch {
	case total > 2*record.MaxCount:
		return nil, record.Invalid.Errorf(record.ReasonTooMany,
			"%s would hold more than %d addresses; name another interface", holder, 2*record.MaxCount)
	case held[0].Floating != op.Floating:
		return nil, record.Exists.Errorf(record.ReasonHoldsOther,
			"%s would hold both floating and fixed addresses; name another interface", holder)
	}
	if err := cmp.Or(checkCopies(total, &op.Details, maxCopiedBytes), op.checkKeepsLeases(t, listed)); err != nil {
		return nil, err
	}
	var granted []*record.Allocation
	if len(lacking.Addresses) > 0 {
		if granted, err = lacking.grant(t, nil, 0); err != nil {
			return nil, err
		}
		t.result.Created = true
	}
	term := t.lease(op.TTL)
	for i, a := range listed {
		listed[i] = t.extend(a, term, op.InUseFor)
	}
	listed = append(listed, granted...)
	slices.SortFunc(listed, record.CompareAddresses)
	return listed, nil
}
