package fsm

import "net/netip"

// CreateReservation pins Spec.Address, or with none the next free one of Subnet.
// It sets Result.Pinned and Result.Created.
type CreateReservation struct {
	Spec   Reservation `cbor:"1,keyasint"`
	Subnet Ref         `cbor:"2,keyasint,omitzero"`
}

func (op *CreateReservation) apply(t *txn) *Error {
	r := op.Spec
	r.Space, r.Tenant = t.space, t.Tenant
	request := &Allocate{Owner: r.Owner, Interface: r.Interface, Subnet: op.Subnet, Address: r.Address, Details: Details{MAC: r.MAC}, AllowGateway: t.importing}
	n, err := request.namedSubnet(t)
	if err != nil {
		return err
	}
	for old := range visiting(t, t.reservationsFor(r.Space, r.Holder, r.MAC)) {
		if old.Address == r.Address || !r.Address.IsValid() && n.Prefix.Contains(old.Address) {
			t.result.Pinned = t.pinned(old)
			return nil
		}
	}
	if err := t.checkBudget(r.bytes()); err != nil {
		return err
	}
	if r.Address, err = op.address(t, &r, request, n); err != nil {
		return err
	}

	if other := t.routedBy(r.Space, r.Address); other != nil && t.importing && t.allocationAt(r.Space, r.Address) == nil {
		t.result.Excused = t.gatewayRefusal(r.Address, other)
	}
	r.Revision, r.Created, r.By = t.change(), t.wall, t.actor
	n = t.mutableAt(r.Space, r.Address)
	if resting := t.restAt(r.Space, r.Address); resting != nil && resting.InUseUntil <= t.now {
		t.removeRest(n, resting)
		r.CoolUntil = resting.Until
	}
	t.pin(n, &r)
	t.emit(Change{Type: Created, Subject: &r, Link: n.link})
	t.result.Pinned, t.result.Created = t.pinned(&r), true
	return nil
}

// address returns what to pin in n: what the client holds there, or else what its
// request would get.
func (op *CreateReservation) address(t *txn, r *Reservation, request *Allocate, n *subnet) (netip.Addr, *Error) {
	if other := t.reservationAt(r.Space, r.Address); other != nil {
		return netip.Addr{}, refuse(Exists, "ADDRESS_RESERVED", "%s is reserved already; delete that reservation, or pin another address",
			t.namePins(only(other)))
	}
	held := t.heldBy(r.Space, r.Holder)
	if r.Owner == "" {
		held = t.withMAC(r.Space, r.MAC, n.Prefix.Addr())
	}
	for a := range visiting(t, held) {
		if r.isFor(a.Holder, a.MAC) && t.reservationAt(a.Space, a.Address) == nil &&
			(a.Address == r.Address || !r.Address.IsValid() && n.Prefix.Contains(a.Address)) {
			return a.Address, nil
		}
	}
	families, err := request.sources(t, n)
	if err != nil {
		return netip.Addr{}, err
	}
	picks, err := request.pick(t, families, 0)
	if err != nil {
		return netip.Addr{}, err
	}
	if picks[0].chosen {
		picks[0].subnet.last = picks[0].addr
	}
	return picks[0].addr, nil
}

// DeleteReservation unpins an address. It sets Result.Pinned.
type DeleteReservation struct {
	Address    netip.Addr `cbor:"1,keyasint"`
	IfRevision uint64     `cbor:"2,keyasint,omitzero"`
}

func (op *DeleteReservation) apply(t *txn) *Error {
	pinned, err := t.Reservation(op.Address)
	if err != nil {
		return t.unlessGone(err)
	}
	r := pinned.Reservation
	if err := checkRevision(r, r.Revision, op.IfRevision); err != nil {
		return err
	}
	t.change()
	n := t.mutableAt(r.Space, r.Address)
	t.unpin(r)
	if r.CoolUntil > t.now && t.allocationAt(r.Space, r.Address) == nil {
		resting := rest{Space: r.Space, Address: r.Address, Holder: r.Holder}
		if old := t.restAt(r.Space, r.Address); old != nil {
			t.removeRest(n, old)
			resting = *old
		}
		resting.Until = max(resting.Until, r.CoolUntil)
		t.putRest(n, &resting)
	}
	t.vacate(n, r.Space, r.Address)
	t.emit(Change{Type: Deleted, Subject: r, Link: n.link})
	t.result.Pinned = pinned
	return nil
}
