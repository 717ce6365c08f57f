package validation

import (
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// checkReservations requires a reservation to last, to keep everyone else from its
// address, and to be what its owner gets.
func checkReservations(c *Check, r *run) {
	p := r.pools[history.Reserved]
	p.checkLifetimes(c)
	var reservations, honoured int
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
	refused := countOf(p.writes, func(w poolCall) bool { return w.Verb == history.Hold && w.Reason() == allotv1.ReasonAddressReserved })
	p.least.need(c, honoured, "owners allocated under a reservation")
	p.least.need(c, refused, "strangers were refused a reserved address")
	c.summarize("%d reservations; %d taken by their owners, and %d strangers refused", reservations, honoured, refused)
}
