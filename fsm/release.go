package fsm

import (
	"net/netip"
	"slices"
)

// What one Release frees is its outcome, which every node keeps for a minute and
// which must fit a snapshot's frame.
const (
	maxReleased      = 10_000
	maxReleasedBytes = 4 << 20
)

// Release frees what an owner holds, or with Force an address whoever in the
// tenant holds it. It sets Result.Holdings to what was freed.
type Release struct {
	Owner string `cbor:"1,keyasint,omitzero"`
	// Interface is nil for all of the owner's interfaces.
	Interface  *string    `cbor:"2,keyasint,omitzero"`
	Address    netip.Addr `cbor:"3,keyasint,omitzero"`
	Force      bool       `cbor:"4,keyasint,omitzero"`
	IfRevision uint64     `cbor:"5,keyasint,omitzero"`
}

func (op *Release) apply(t *txn) *Error {
	freed, err := op.selected(t, t.space)
	if err != nil {
		return err
	}
	for _, a := range freed {
		if err := checkRevision(a, a.Revision, op.IfRevision); err != nil {
			return err
		}
	}
	t.result.Holdings = t.holdings(freed...)
	for _, a := range freed {
		t.change()
		t.drop(a)
	}
	return nil
}

// selected returns what the request refers to, in address order.
func (op *Release) selected(t *txn, space SpaceID) ([]*Allocation, *Error) {
	if op.Address.IsValid() {
		return op.selectedByAddress(t, space)
	}
	held := t.ownedBy(space, t.Tenant, op.Owner)
	if op.Interface != nil {
		held = t.heldBy(space, Holder{Tenant: t.Tenant, Owner: op.Owner, Interface: *op.Interface})
	}
	selected, more := take(held, maxReleased)
	slices.SortFunc(selected, compareAddresses)
	if more || len(selected) > 64 && len(encode(t.holdings(selected...))) > maxReleasedBytes {
		return nil, refuse(Invalid, "TOO_MANY", "owner %q holds more than %d addresses or %d MiB of records; release them by interface or by address",
			op.Owner, maxReleased, maxReleasedBytes>>20)
	}
	return selected, nil
}

func (op *Release) selectedByAddress(t *txn, space SpaceID) ([]*Allocation, *Error) {
	switch a := t.allocationAt(space, op.Address); {
	case a == nil, a.Tenant != t.Tenant && !t.sees(&t.subnetContaining(space, a.Address).Meta):
		return nil, nil
	case a.Tenant != t.Tenant:
		return nil, refuse(Precondition, "WRONG_HOLDER", "%s is held by another tenant, which alone can release it", op.Address)
	case op.Force || a.Owner == op.Owner && (op.Interface == nil || *op.Interface == a.Interface):
		return []*Allocation{a}, nil
	default:
		return nil, refuse(Precondition, "WRONG_HOLDER", "%s is held by %s; name that holder, or set force", op.Address, a.Holder)
	}
}

func compareAddresses(a, b *Allocation) int { return a.Address.Compare(b.Address) }
