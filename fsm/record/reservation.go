package record

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/alloc"
)

// Reservation keeps an address for a client of one tenant: an owner's interface
// or, if Owner is empty, a MAC. A range is kept for an owner, or with none from everybody.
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
	// Last makes it a range that begins at Address. One address that is kept from everybody is a range too.
	Last netip.Addr `cbor:"50,keyasint,omitzero" since:"2"`
	// Since is the revision at which a range was first reserved.
	Since uint64 `cbor:"51,keyasint,omitzero" since:"2"`
	// Hostname goes to the allocation that takes it, if that has none.
	Hostname string `cbor:"52,keyasint,omitzero" since:"2"`
}

// ReservationStatus is a reservation with the name of its subnet.
type ReservationStatus struct {
	Reservation *Reservation `cbor:"1,keyasint"`
	Subnet      string       `cbor:"2,keyasint"`
}

func (r *Reservation) String() string {
	if r.IsForNobody() {
		return "the reservation of " + r.Extent()
	}
	return fmt.Sprintf("the reservation of %s for %s", r.Extent(), r.Client())
}

func (r *Reservation) IsRange() bool { return r.Last.IsValid() }

func (r *Reservation) IsForNobody() bool { return r.IsRange() && r.Owner == "" }

// Range returns the addresses of a range.
func (r *Reservation) Range() alloc.Range { return alloc.Range{First: r.Address, Last: r.Last} }

// Extent is its address as the API has it. An owner's range of one address is spelled out, since it has other rules than a pin.
func (r *Reservation) Extent() string {
	switch {
	case !r.IsRange():
		return r.Address.String()
	case r.Address == r.Last && r.Owner != "":
		return r.Address.String() + "-" + r.Last.String()
	}
	return r.Range().String()
}

func (r *Reservation) Client() string {
	if r.IsForNobody() {
		return "no owner"
	}
	if r.Owner == "" {
		return "MAC " + r.MAC.String()
	}
	return r.Holder.String()
}

// IsFor reports whether a client may have it. A range that names no interface serves all of its owner's.
func (r *Reservation) IsFor(holder Holder, mac MAC) bool {
	if r.IsRange() {
		return r.Owner != "" && r.Tenant == holder.Tenant && r.Owner == holder.Owner &&
			(r.Interface == "" || r.Interface == holder.Interface)
	}
	if r.Owner == "" {
		return r.Tenant == holder.Tenant && r.MAC == mac
	}
	return r.Holder == holder
}
