package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"time"
)

// Reservation pins an address to a client of one tenant: an owner's interface
// or, if Owner is empty, a MAC.
type Reservation struct {
	Space   SpaceID    `cbor:"1,keyasint,omitzero"`
	Address netip.Addr `cbor:"2,keyasint,omitzero"`
	Holder
	MAC      MAC    `cbor:"6,keyasint,omitzero"`
	Labels   Labels `cbor:"8,keyasint,omitempty"`
	Revision uint64 `cbor:"9,keyasint,omitzero"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"10,keyasint,omitzero"`
	// CoolUntil is when the cooldown after its last release ends, in cluster time.
	CoolUntil time.Duration `cbor:"11,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"12,keyasint,omitzero"`
}

// Pinned is a reservation with the name of its subnet.
type Pinned struct {
	Reservation *Reservation `cbor:"1,keyasint"`
	Subnet      string       `cbor:"2,keyasint"`
}

func (r *Reservation) String() string {
	return fmt.Sprintf("the reservation of %s for %s", r.Address, r.client())
}

func (r *Reservation) client() string {
	if r.Owner == "" {
		return "MAC " + r.MAC.String()
	}
	return r.Holder.String()
}

func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

func (r *Reservation) isFor(holder Holder, mac MAC) bool {
	if r.Owner == "" {
		return r.Tenant == holder.Tenant && r.MAC == mac
	}
	return r.Holder == holder
}

func reservationAddressOrder(a, b *Reservation) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
}

func reservationClientOrder(a, b *Reservation) bool {
	return cmp.Or(a.compare(b.Holder), bytes.Compare(a.MAC[:], b.MAC[:]), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

func (s *State) reservationAt(space SpaceID, addr netip.Addr) *Reservation {
	return s.reservationsByAddr.get(&Reservation{Space: space, Address: addr})
}

func (s *State) reservationsIn(space SpaceID, prefix netip.Prefix, from netip.Addr) iter.Seq[*Reservation] {
	return s.reservationsByAddr.span(&Reservation{Space: space, Address: from}, func(r *Reservation) bool {
		return r.Space == space && prefix.Contains(r.Address)
	})
}

// reservationsFor yields those that name exactly this holder and MAC, in address order.
func (s *State) reservationsFor(space SpaceID, holder Holder, mac MAC) iter.Seq[*Reservation] {
	return s.reservationsByClient.span(&Reservation{Space: space, Holder: holder, MAC: mac}, func(r *Reservation) bool {
		return r.Space == space && r.Holder == holder && r.MAC == mac
	})
}

func (s *State) indexReservation(r *Reservation) {
	s.reservationsByAddr.put(r)
	s.reservationsByClient.put(r)
}

// pin records r, which lies in the mutable subnet n.
func (s *State) pin(n *subnet, r *Reservation) {
	n.pool.Take(r.Address)
	defer s.rechargeRest(r)()
	s.indexReservation(r)
	if s.allocationAt(r.Space, r.Address) == nil {
		s.pledge(r.Tenant, r.Space, 1)
	}
}

// unpin reverses pin, but leaves the address marked in the pool.
func (s *State) unpin(r *Reservation) {
	defer s.rechargeRest(r)()
	s.reservationsByAddr.remove(r)
	s.reservationsByClient.remove(r)
	if s.allocationAt(r.Space, r.Address) == nil {
		s.pledge(r.Tenant, r.Space, -1)
	}
}

// rechargeRest takes the rest at r's address, if any, off its quota. The result puts it back, once r has come or gone.
func (s *State) rechargeRest(r *Reservation) func() {
	resting := s.restAt(r.Space, r.Address)
	if resting == nil {
		return func() {}
	}
	s.chargeRest(resting, -1)
	return func() { s.chargeRest(resting, 1) }
}

// namePins names a few reservations for a message; "" if there are none.
func (v *View) namePins(pins iter.Seq[*Reservation]) string {
	return nameSome(pins, func(r *Reservation) string {
		if r.Tenant != v.Tenant && !v.Admin {
			return r.Address.String() + " (another tenant)"
		}
		return fmt.Sprintf("%s (%s)", r.Address, r.client())
	})
}

func (s *State) pinned(r *Reservation) Pinned {
	return Pinned{Reservation: r, Subnet: s.subnetContaining(r.Space, r.Address).Name}
}

// Reservation returns the tenant's reservation of addr.
func (v *View) Reservation(addr netip.Addr) (Pinned, *Error) {
	r := v.reservationAt(v.space, addr)
	if r == nil || r.Tenant != v.Tenant {
		return Pinned{}, refuse(NotFound, "RESERVATION_NOT_FOUND", "tenant %q has no reservation of %s in space %q", v.Tenant, addr, v.Space)
	}
	return v.pinned(r), nil
}

// Reservations is [View.Allocations] for reservations. Of f it heeds the subnet,
// network, owner, MAC and labels.
func (v *View) Reservations(f Filter, after netip.Addr, limit int) (page []Pinned, more bool, err *Error) {
	areas, err := f.areas(v)
	if err != nil {
		return nil, false, err
	}
	for _, area := range areas {
		candidates := v.reservationsIn(v.space, area, later(after, area.Addr()))
		if f.MAC != (MAC{}) {
			candidates = v.reservationsFor(v.space, Holder{Tenant: v.Tenant}, f.MAC)
		}
		for r := range candidates {
			if r.Tenant != v.Tenant || !after.Less(r.Address) || !area.Contains(r.Address) ||
				f.Owner != "" && r.Owner != f.Owner || !r.Labels.match(f.Labels) {
				continue
			}
			if len(page) == limit {
				return page, true, nil
			}
			page = append(page, v.pinned(r))
		}
	}
	return page, false, nil
}
