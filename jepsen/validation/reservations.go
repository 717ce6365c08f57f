package validation

import (
	"fmt"

	"github.com/allot-ipam/allot/jepsen/history"
)

// checkReservations requires a reservation to last, to keep everyone else from its
// address, and to be what its owner gets.
func checkReservations(r *run) Check {
	c, p := Check{Name: "reservations hold", Safety: true}, r.pools[history.Reserved]
	p.checkLifetimes(&c)
	var reservations, honoured, refused int
	for _, reservation := range p.lifetimes {
		if !reservation.Reserved {
			continue
		}
		reservations++
		for _, held := range p.byOwner[reservation.Owner] {
			if held.Reserved || !reservation.surelyAt(held.Revision, held.first.End) {
				continue
			}
			if honoured++; held.Address != reservation.Address {
				c.violate("%s got another address than its reservation: %s; then %s", reservation.Owner, reservation.first, held.first)
			}
		}
	}
	for _, w := range p.writes {
		if w.Verb == history.Hold && w.Reason() == "ADDRESS_RESERVED" {
			refused++
		}
	}
	p.least.need(&c, honoured, "owners allocated under a reservation")
	p.least.need(&c, refused, "strangers were refused a reserved address")
	c.Summary = fmt.Sprintf("%d reservations; %d taken by their owners, and %d strangers refused", reservations, honoured, refused)
	return c
}
