package command

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// CreateReservation reserves Spec.Address or a range, or with none the next free one of Subnet.
// It sets Result.Reservation and Result.Created.
type CreateReservation struct {
	Spec   record.Reservation `cbor:"1,keyasint"`
	Subnet record.Ref         `cbor:"2,keyasint,omitzero"`
	// another asks for one more, beside any that the client has in the subnet.
	another bool
}

func (op *CreateReservation) apply(t *txn) *record.Error {
	r := op.Spec
	r.Space, r.Tenant = t.SpaceID, t.Tenant
	request := &Allocate{
		Owner: r.Owner, Interface: r.Interface, Subnet: op.Subnet, Address: r.Address, Details: record.Details{MAC: r.MAC},
		AllowGateway: t.importing, fresh: op.another,
	}
	n, err := request.namedSubnet(t)
	if err != nil {
		return err
	}
	if r.IsRange() {
		return t.reserveRange(r, n)
	}
	for old := range countWork(t, t.ReservationsFor(r.Space, r.Holder, r.MAC)) {
		if old.Address == r.Address || !r.Address.IsValid() && !op.another && n.Prefix.Contains(old.Address) {
			t.result.Reservation = t.ReservationStatus(old)
			return nil
		}
	}
	if err := t.checkBudget(r.Bytes()); err != nil {
		return err
	}
	if r.Address, err = op.address(t, &r, request, n); err != nil {
		return err
	}

	if other := t.SubnetWithGateway(r.Space, r.Address); other != nil && t.importing && t.AllocationAt(r.Space, r.Address) == nil {
		t.result.Excused = t.gatewayError(r.Address, other)
	}
	r.Revision, r.Created, r.By = t.change(), t.wall, t.origin.Actor
	if cooling := t.CooldownAt(r.Space, r.Address); cooling != nil && cooling.InUseUntil <= t.Now {
		t.Cooldowns.Delete(cooling)
		r.CoolUntil = cooling.Until
	}
	t.Reservations.Put(&r)
	t.result.Reservation, t.result.Created = t.ReservationStatus(&r), true
	return nil
}

// address returns what to reserve in n: what the client holds there, or else what its
// request would get.
func (op *CreateReservation) address(t *txn, r *record.Reservation, request *Allocate, n *state.Subnet) (netip.Addr, *record.Error) {
	if other := t.ReservationAt(r.Space, r.Address); other != nil {
		return netip.Addr{}, record.Exists.Errorf(record.ReasonAddressReserved,
			"%s is reserved already; delete that reservation, or pin another address",
			t.nameReservations(seq.Of(other)))
	}
	held := t.HeldBy(r.Space, r.Holder)
	if r.Owner == "" {
		held = t.WithMAC(r.Space, r.MAC, n.Prefix.Addr())
	}
	for a := range countWork(t, held) {
		if r.IsFor(a.Holder, a.MAC) && t.ReservationAt(a.Space, a.Address) == nil &&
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
		t.SetLast(picks[0].subnet, picks[0].addr)
	}
	return picks[0].addr, nil
}

// DeleteReservation ends a reservation. It sets Result.Reservation.
type DeleteReservation struct {
	Address    netip.Addr `cbor:"1,keyasint"`
	IfRevision uint64     `cbor:"2,keyasint,omitzero"`
	// Last is that of a range.
	Last netip.Addr `cbor:"50,keyasint,omitzero" since:"2"`
}

func (op *DeleteReservation) apply(t *txn) *record.Error {
	reserved, err := t.FindReservation(op.Address, op.Last)
	if err != nil {
		return t.ignoreNotFound(err)
	}
	r := reserved.Reservation
	if r.IsRange() && r.Last != op.Last && r.Last != r.Address {
		return record.Precondition.Errorf(record.ReasonAddressReserved,
			"%s is only a part of %s; name the whole range to delete it", op.Address, r)
	}
	if err := checkRevision(r, r.Revision, op.IfRevision); err != nil {
		return err
	}
	t.change()
	t.Reservations.Delete(r)
	if t.result.Reservation = reserved; r.IsRange() {
		t.work += rangeWork(t.SubnetContaining(r.Space, r.Address))
		return nil
	}
	if r.CoolUntil > t.Now && t.AllocationAt(r.Space, r.Address) == nil {
		cooling := record.Cooldown{Space: r.Space, Address: r.Address, Holder: r.Holder}
		if old := t.CooldownAt(r.Space, r.Address); old != nil {
			cooling = *old
		}
		cooling.Until = max(cooling.Until, r.CoolUntil)
		t.putCooldown(&cooling)
	}
	t.releaseAddressGrants(r.Space, r.Address)
	return nil
}
