package state

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type reservationTables struct {
	Reservations *table.Table[record.Reservation]
	// reservationsByClient has no ranges, and rangesByOwner none without an owner.
	reservationsByClient, ranges, rangesByOwner *table.Index[record.Reservation]
}

func (s *State) declareReservations() {
	s.Reservations = declare(s, kind[record.Reservation]{
		name: "reservation", number: 13, less: reservationAddressOrder,
		charge: func(r *record.Reservation, sign int64) { s.charge(r.Tenant, sign*r.Bytes(), 0) },
		derive: counting(s.countReservation, func(a, b *record.Reservation) bool { return a.Tenant == b.Tenant }),
		check: func(r *record.Reservation) error {
			n := s.SubnetContaining(r.Space, r.Address)
			if n == nil {
				return fmt.Errorf("%s lies in no subnet", r)
			}
			if r.IsRange() {
				return s.checkRange(r, n)
			}
			return checkUnique(s.Reservations.Index, r)
		},
	})
	s.reservationsByClient = index(s.Reservations, reservationClientOrder, func(r *record.Reservation) bool { return !r.IsRange() })
	s.ranges = index(s.Reservations, reservationAddressOrder, (*record.Reservation).IsRange)
	s.rangesByOwner = index(s.Reservations, rangeOwnerOrder, func(r *record.Reservation) bool { return r.IsRange() && r.Owner != "" })
}

func reservationAddressOrder(a, b *record.Reservation) bool {
	return a.Space < b.Space || a.Space == b.Space && (a.Address.Less(b.Address) || a.Address == b.Address && a.Last.Less(b.Last))
}

func reservationClientOrder(a, b *record.Reservation) bool {
	return cmp.Or(a.Compare(b.Holder), bytes.Compare(a.MAC[:], b.MAC[:]), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

// ReservationAt returns that of any tenant, or nil. It is never a range.
func (s *State) ReservationAt(space record.SpaceID, addr netip.Addr) *record.Reservation {
	return s.Reservations.Get(&record.Reservation{Space: space, Address: addr})
}

// ReservationsIn yields those of prefix in address order, from an address in it. Ranges are among them.
func (s *State) ReservationsIn(space record.SpaceID, prefix netip.Prefix, from netip.Addr) iter.Seq[*record.Reservation] {
	return s.Reservations.Span(&record.Reservation{Space: space, Address: from}, func(r *record.Reservation) bool {
		return r.Space == space && prefix.Contains(r.Address)
	})
}

// ReservationsFor yields those that name exactly this holder and MAC, in address order, but no ranges.
func (s *State) ReservationsFor(space record.SpaceID, holder record.Holder, mac record.MAC) iter.Seq[*record.Reservation] {
	return s.reservationsByClient.Span(&record.Reservation{Space: space, Holder: holder, MAC: mac}, func(r *record.Reservation) bool {
		return r.Space == space && r.Holder == holder && r.MAC == mac
	})
}

// ReservationsOfOwner yields those for any interface of an owner, in all spaces, and then its ranges.
func (s *State) ReservationsOfOwner(tenant, owner string) iter.Seq[*record.Reservation] {
	pivot := &record.Reservation{Holder: record.Holder{Tenant: tenant, Owner: owner}}
	owned := func(r *record.Reservation) bool { return r.Tenant == tenant && r.Owner == owner }
	return func(yield func(*record.Reservation) bool) {
		for _, x := range []*table.Index[record.Reservation]{s.reservationsByClient, s.rangesByOwner} {
			for r := range x.Span(pivot, owned) {
				if !yield(r) {
					return
				}
			}
		}
	}
}
