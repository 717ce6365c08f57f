package fsm

import (
	"cmp"
	"slices"
)

// addTo gives an interface those of op.Addresses that it lacks, and extends the others. What
// else it holds stays as it is. It returns op.Addresses as they are held, in order.
func (op *Allocate) addTo(t *txn, held []*Allocation) (listed []*Allocation, err *Error) {
	holder, lacking := held[0].Holder, *op
	lacking.Addresses = nil
	for _, addr := range op.Addresses {
		if a := t.allocationAt(t.space, addr); a != nil && a.Holder == holder {
			if listed = append(listed, a); !op.reaches(t, a) {
				return nil, refuse(Precondition, "NO_SUBNET_FOR_HOST", "host %q cannot reach %s; see its subnet's hostSelector", op.Host, a)
			}
		} else {
			lacking.Addresses = append(lacking.Addresses, addr)
		}
	}
	total := len(held) + len(lacking.Addresses)
	switch {
	case total > 2*MaxCount:
		return nil, refuse(Invalid, "TOO_MANY", "%s would hold more than %d addresses; name another interface", holder, 2*MaxCount)
	case held[0].Floating != op.Floating:
		return nil, refuse(Exists, "HOLDS_OTHER", "%s would hold both floating and fixed addresses; name another interface", holder)
	}
	if err := cmp.Or(checkCopiedLabels(total, op.Labels, maxCopiedLabelBytes), op.checkKeepsLeases(t, listed)); err != nil {
		return nil, err
	}
	var granted []*Allocation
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
	slices.SortFunc(listed, compareAddresses)
	return listed, nil
}
