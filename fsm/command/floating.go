package command

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// maxAttached bounds the floating addresses of one fixed address, all of which a
// Lookup returns and a Release revises.
const maxAttached = 256

func (t *txn) setTargets(a *record.Allocation, targets []record.Target) *record.Allocation {
	t.work += len(a.MoreTargets())
	return t.revise(a, func(next *record.Allocation) { next.SetTargets(targets) })
}

// Attach points a floating address at a fixed one or, if Fixed is zero, at
// nothing. It sets Result.Holdings.
type Attach struct {
	Address    netip.Addr `cbor:"1,keyasint"`
	Fixed      netip.Addr `cbor:"2,keyasint,omitzero"`
	FixedSpace string     `cbor:"3,keyasint,omitzero"`
	IfRevision uint64     `cbor:"4,keyasint,omitzero"`
	// Add and Remove make Fixed one more target, or one less, and leave the others.
	Add    bool `cbor:"45,keyasint,omitzero" since:"2"`
	Remove bool `cbor:"46,keyasint,omitzero" since:"2"`
	// More, as an import gives them, are all the targets after Fixed.
	More []FixedRef `cbor:"47,keyasint,omitzero" since:"2"`
}

// FixedRef names a fixed address.
type FixedRef struct {
	Address netip.Addr `cbor:"1,keyasint"`
	Space   string     `cbor:"2,keyasint"`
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
	targets, err := op.targets(t, a)
	if err == nil {
		a, err = t.attach(a, targets)
	}
	if err == nil {
		t.result.Holdings = t.HoldingsOf(a)
	}
	return err
}

// targets returns those that a is to have.
func (op *Attach) targets(t *txn, a *record.Allocation) ([]record.Target, *record.Error) {
	if !op.Fixed.IsValid() {
		return nil, nil
	}
	if op.Remove {
		there, err := t.In(query.Scope{Tenant: t.Tenant, Space: op.FixedSpace, Limits: t.Limits})
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(a.Targets(), record.Target{Space: there.SpaceID, Address: op.Fixed}.SameAddress), nil
	}
	named, err := t.findTargets(append([]FixedRef{{Address: op.Fixed, Space: op.FixedSpace}}, op.More...))
	switch {
	case err != nil:
		return nil, err
	case op.Add:
		return append(a.Targets(), named...), nil
	case a.Target == nil:
	case *a.Target == named[0] && op.More == nil:
		return a.Targets(), nil
	case *a.Target != named[0] && op.IfRevision == 0:
		return nil, record.Precondition.Errorf(record.ReasonRevisionRequired,
			"%s is attached to %s; to move it, give its revision %d as ifRevision",
			a.Address, a.Target.Address, a.Revision)
	}
	return named, nil
}

// attach gives a floating address just these targets, each once.
func (t *txn) attach(a *record.Allocation, listed []record.Target) (*record.Allocation, *record.Error) {
	var targets []record.Target
	had := a.Targets()
	for _, target := range listed {
		switch {
		case slices.ContainsFunc(targets, target.SameAddress):
		case len(targets) == record.MaxTargets:
			return nil, record.Exhausted.Errorf(record.ReasonTooMany,
				"%s would have more than %d fixed addresses, which is the limit; detach one", a.Address, record.MaxTargets)
		case !slices.ContainsFunc(had, target.SameAddress) && t.isFullyAttached(target):
			return nil, record.Exhausted.Errorf(record.ReasonTooMany,
				"%s has %d floating addresses, which is the limit; detach one", target.Address, maxAttached)
		default:
			targets = append(targets, target)
		}
	}
	if slices.Equal(targets, had) {
		return a, nil
	}
	next := *a
	next.SetTargets(targets)
	if err := t.checkBudget(next.Bytes() - a.Bytes()); err != nil {
		return nil, err
	}
	return t.setTargets(a, targets), nil
}

func (t *txn) isFullyAttached(target record.Target) bool {
	_, full := seq.Take(t.AttachedTo(target.Space, target.Address), maxAttached-1)
	return full
}

func (t *txn) findTargets(refs []FixedRef) (targets []record.Target, err *record.Error) {
	for _, ref := range refs {
		there, err := t.In(query.Scope{Tenant: t.Tenant, Space: ref.Space, Limits: t.Limits})
		if err != nil {
			return nil, err
		}
		switch fixed := t.AllocationAt(there.SpaceID, ref.Address); {
		case fixed == nil || fixed.Tenant != t.Tenant || !t.ReachesRecord(fixed):
			return nil, there.NotHeldError(ref.Address)
		case fixed.Floating:
			return nil, record.Precondition.Errorf(record.ReasonNotFixed, "%s is a floating address itself; name a fixed one", fixed)
		}
		targets = append(targets, record.Target{Space: there.SpaceID, SpaceName: ref.Space, Address: ref.Address, From: t.Space})
	}
	return targets, nil
}
