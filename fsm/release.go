package fsm

import (
	"net/netip"
	"slices"
	"time"
)

// Release frees what an owner holds, or with Force an address whoever in the
// tenant holds it. It sets Result.Holdings to what was freed. Without Address it
// also withdraws the owner's pending claims, and its requests that wait for a driver. If that is
// too much for one command, it does a part and sets Result.More.
type Release struct {
	Owner string
	// Interface is nil for all of the owner's interfaces.
	Interface  *string
	Address    netip.Addr
	Force      bool
	IfRevision uint64
	Quarantine time.Duration
	// EndCooling releases nothing, but ends the cooldown or quarantine of Address.
	EndCooling bool
	// Unused says that the holder has let go, whatever its InUseUntil.
	Unused bool
}

func (op *Release) apply(t *txn) *Error {
	if op.EndCooling {
		return t.endRest(op.Address)
	}
	freed, err := op.selected(t)
	inSteps := t.format > firstFormat && !op.Address.IsValid() && op.IfRevision == 0
	if err != nil && inSteps {
		freed, t.result.More = t.selectUpTo(t.owned(op.Owner, op.Interface), stepRecords, tenantAllowance.bytes)
		err = nil
	}
	if err != nil {
		return err
	}
	if err := checkRevisions(freed, op.IfRevision); err != nil {
		return err
	}
	if !op.Address.IsValid() && op.IfRevision == 0 {
		claims, more := take(filter(visiting(t, t.claimsOf(op.Owner, op.Interface)), (*Claim).Pending), maxSelected)
		if t.result.More = t.result.More || more; more && !inSteps {
			return refuse(Invalid, "TOO_MANY", "owner %q has more than %d pending claims; name an interface", op.Owner, maxSelected)
		}
		for _, c := range claims {
			t.dropClaim(c, Deleted)
		}
		t.withdrawIntents(op.Owner, op.Interface)
	}
	cause := CauseReleased
	if op.Force {
		cause = CauseForced
	}
	t.result.Holdings = t.holdings(freed...)
	if op.Unused {
		for i, a := range freed {
			freed[i] = new(*a)
			freed[i].InUseUntil = 0
		}
	}
	t.endAll(freed, cause, op.Quarantine)
	return nil
}

// selected returns what the request refers to, in address order.
func (op *Release) selected(t *txn) ([]*Allocation, *Error) {
	if !op.Address.IsValid() {
		return t.selectOwned(op.Owner, op.Interface)
	}
	switch a := t.allocationAt(t.space, op.Address); {
	case a == nil, a.Tenant != t.Tenant && !t.sees(&t.subnetContaining(t.space, a.Address).Meta):
		return nil, nil
	case a.Tenant != t.Tenant:
		return nil, refuse(Precondition, "WRONG_HOLDER", "%s is held by another tenant, which alone can release it", op.Address)
	case op.Force || a.is(op.Owner, op.Interface):
		return []*Allocation{a}, nil
	default:
		return nil, refuse(Precondition, "WRONG_HOLDER", "%s is held by %s; name that holder, or set force", op.Address, a.Holder)
	}
}

// endAll ends floating addresses first, since ending a fixed one revises them.
func (t *txn) endAll(held []*Allocation, cause Cause, quarantine time.Duration) {
	for _, floating := range []bool{true, false} {
		for _, a := range held {
			if a.Floating == floating {
				t.end(a, cause, quarantine)
			}
		}
	}
}

// end is the one way in which a holding ends.
func (t *txn) end(a *Allocation, cause Cause, quarantine time.Duration) {
	t.change()
	for _, floating := range slices.Collect(t.attachedTo(a.Space, a.Address)) {
		t.point(floating, nil)
	}
	n := t.mutable(t.subnetContaining(a.Space, a.Address))
	t.drop(n, a)
	t.sightings.remove(&sighting{Space: a.Space, Address: a.Address})
	t.coolDown(n, a, quarantine)
	t.vacate(n, a.Space, a.Address)
	t.remember(a, n.link, cause)

	kind := Deleted
	if cause == CauseExpired {
		kind = Expired
	}
	t.emit(Change{Type: kind, Subject: a, Link: n.link})
	if c := t.claimBy(a.Space, a.Holder); c != nil && first(t.heldBy(a.Space, a.Holder)) == nil {
		t.dropClaim(c, kind)
	}
}
