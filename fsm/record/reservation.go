package record

import (
	"fmt"
	"net/netip"
	"time"
)

// Reservation keeps an address for a client of one tenant: an owner's interface
// or, if Owner is empty, a MAC.
type Reservation struct {
	Space   SpaceID    `cbor:"1,keyasint,omitzero"`
	Address netip.Addr `cbor:"2,keyasint,omitzero"`
	Holder
	Notes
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

// ReservationStatus is a reservation with the name of its subnet.
type ReservationStatus struct {
	Reservation *Reservation `cbor:"1,keyasint"`
	Subnet      string       `cbor:"2,keyasint"`
}

func (r *Reservation) String() string {
	return fmt.Sprintf("the reservation of %s for %s", r.Address, r.Client())
}

func (r *Reservation) Client() string {
	if r.Owner == "" {
		return "MAC " + r.MAC.String()
	}
	return r.Holder.String()
}

func (r *Reservation) IsFor(holder Holder, mac MAC) bool {
	if r.Owner == "" {
		return r.Tenant == holder.Tenant && r.MAC == mac
	}
	return r.Holder == holder
}
