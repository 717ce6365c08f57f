package fsm

import (
	"cmp"
	"iter"
	"net/netip"
)

// maxAttached bounds the floating addresses of one fixed address, all of which a
// Lookup returns and a Release revises.
const maxAttached = 256

// Target is the fixed address that a floating one is attached to.
type Target struct {
	Space     SpaceID    `cbor:"1,keyasint"`
	SpaceName string     `cbor:"2,keyasint"`
	Address   netip.Addr `cbor:"3,keyasint"`
	// From names the floating address's own space.
	From string `cbor:"4,keyasint"`
}

func targetOrder(a, b *Allocation) bool {
	return cmp.Or(cmp.Compare(a.Target.Space, b.Target.Space), a.Target.Address.Compare(b.Target.Address),
		cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

// attachedTo yields the floating addresses of a fixed one.
func (s *State) attachedTo(space SpaceID, addr netip.Addr) iter.Seq[*Allocation] {
	return s.allocationsByTarget.span(&Allocation{Target: &Target{Space: space, Address: addr}}, func(a *Allocation) bool {
		return a.Target.Space == space && a.Target.Address == addr
	})
}

// Attached returns the floating addresses of a fixed one, each on its own since
// they may lie in different spaces.
func (s *State) Attached(fixed *Allocation) (floating []Holdings) {
	for a := range s.attachedTo(fixed.Space, fixed.Address) {
		floating = append(floating, s.holdings(a))
	}
	return floating
}

func (t *txn) point(a *Allocation, target *Target) *Allocation {
	return t.revise(a, Updated, func(next *Allocation) { next.Target = target })
}

// Attach points a floating address at a fixed one or, if Fixed is zero, at
// nothing. It sets Result.Holdings.
type Attach struct {
	Address    netip.Addr `cbor:"1,keyasint"`
	Fixed      netip.Addr `cbor:"2,keyasint,omitzero"`
	FixedSpace string     `cbor:"3,keyasint,omitzero"`
	IfRevision uint64     `cbor:"4,keyasint,omitzero"`
}

func (op *Attach) apply(t *txn) *Error {
	held, err := t.requireHeld("", nil, op.Address)
	if err != nil {
		return err
	}
	a := held[0]
	if !a.Floating {
		return refuse(Precondition, "NOT_FLOATING", "%s is a fixed address; allocate one with floating set", a)
	}
	if err := checkRevision(a, a.Revision, op.IfRevision); err != nil {
		return err
	}
	target, err := op.target(t)
	switch {
	case err != nil:
		return err
	case same(target, a.Target):
	case target != nil && a.Target != nil && op.IfRevision == 0:
		return refuse(Precondition, "REVISION_REQUIRED", "%s is attached to %s; to move it, give its revision %d as ifRevision",
			a.Address, a.Target.Address, a.Revision)
	case target != nil && t.crowded(target):
		return refuse(Exhausted, "TOO_MANY", "%s has %d floating addresses, which is the limit; detach one", target.Address, maxAttached)
	default:
		a = t.point(a, target)
	}
	t.result.Holdings = t.holdings(a)
	return nil
}

func (s *State) crowded(target *Target) bool {
	_, full := take(s.attachedTo(target.Space, target.Address), maxAttached-1)
	return full
}

func (op *Attach) target(t *txn) (*Target, *Error) {
	if !op.Fixed.IsValid() {
		return nil, nil
	}
	there, err := t.In(Scope{Tenant: t.Tenant, Space: op.FixedSpace})
	if err != nil {
		return nil, err
	}
	switch fixed := t.allocationAt(there.space, op.Fixed); {
	case fixed == nil || fixed.Tenant != t.Tenant:
		return nil, there.notHeld(op.Fixed)
	case fixed.Floating:
		return nil, refuse(Precondition, "NOT_FIXED", "%s is a floating address itself; name a fixed one", fixed)
	}
	return &Target{Space: there.space, SpaceName: op.FixedSpace, Address: op.Fixed, From: t.Space}, nil
}
