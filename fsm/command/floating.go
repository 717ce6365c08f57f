package command

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// maxAttached bounds the floating addresses of one fixed address, all of which a
// Lookup returns and a Release revises.
const maxAttached = 256

func (t *txn) setTarget(a *record.Allocation, target *record.Target) *record.Allocation {
	return t.revise(a, func(next *record.Allocation) { next.Target = target })
}

// Attach points a floating address at a fixed one or, if Fixed is zero, at
// nothing. It sets Result.Holdings.
type Attach struct {
	Address    netip.Addr `cbor:"1,keyasint"`
	Fixed      netip.Addr `cbor:"2,keyasint,omitzero"`
	FixedSpace string     `cbor:"3,keyasint,omitzero"`
	IfRevision uint64     `cbor:"4,keyasint,omitzero"`
}

func (op *Attach) apply(t *txn) *record.Error {
	held, err := t.requireHeld("", nil, op.Address)
	if err != nil {
		return err
	}
	a := held[0]
	if !a.Floating {
		return record.Precondition.Errorf(record.ReasonNotFloating, "%s is a fixed address; allocate one with floating set", a)
	}
	if err := checkRevision(a, a.Revision, op.IfRevision); err != nil {
		return err
	}
	target, err := op.target(t)
	switch {
	case err != nil:
		return err
	case codec.Same(target, a.Target):
	case target != nil && a.Target != nil && op.IfRevision == 0:
		return record.Precondition.Errorf(record.ReasonRevisionRequired,
			"%s is attached to %s; to move it, give its revision %d as ifRevision",
			a.Address, a.Target.Address, a.Revision)
	case target != nil && t.isFullyAttached(target):
		return record.Exhausted.Errorf(record.ReasonTooMany,
			"%s has %d floating addresses, which is the limit; detach one", target.Address, maxAttached)
	default:
		a = t.setTarget(a, target)
	}
	t.result.Holdings = t.HoldingsOf(a)
	return nil
}

func (t *txn) isFullyAttached(target *record.Target) bool {
	_, full := seq.Take(t.AttachedTo(target.Space, target.Address), maxAttached-1)
	return full
}

func (op *Attach) target(t *txn) (*record.Target, *record.Error) {
	if !op.Fixed.IsValid() {
		return nil, nil
	}
	there, err := t.In(query.Scope{Tenant: t.Tenant, Space: op.FixedSpace})
	if err != nil {
		return nil, err
	}
	switch fixed := t.AllocationAt(there.SpaceID, op.Fixed); {
	case fixed == nil || fixed.Tenant != t.Tenant:
		return nil, there.NotHeldError(op.Fixed)
	case fixed.Floating:
		return nil, record.Precondition.Errorf(record.ReasonNotFixed, "%s is a floating address itself; name a fixed one", fixed)
	}
	return &record.Target{Space: there.SpaceID, SpaceName: op.FixedSpace, Address: op.Fixed, From: t.Space}, nil
}
