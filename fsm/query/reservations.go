package query

import (
	"net/netip"

	"github.com/allot-ipam/allot/fsm/record"
)

// ReservationStatus adds the name of its subnet.
func (s *State) ReservationStatus(r *record.Reservation) record.ReservationStatus {
	return record.ReservationStatus{Reservation: r, Subnet: s.SubnetContaining(r.Space, r.Address).Name}
}

// GetReservation returns the tenant's reservation of addr.
func (v *View) GetReservation(addr netip.Addr) (record.ReservationStatus, *record.Error) {
	r := v.ReservationAt(v.SpaceID, addr)
	if r == nil || r.Tenant != v.Tenant {
		return record.ReservationStatus{}, record.NotFound.Errorf(record.ReasonReservationNotFound,
			"tenant %q has no reservation of %s in space %q", v.Tenant, addr, v.Space)
	}
	return v.ReservationStatus(r), nil
}

// ListReservations is [View.ListAllocations] for reservations. Of f it heeds the subnet,
// network, owner, MAC and labels.
func (v *View) ListReservations(f Filter, after netip.Addr, limit int) (page []record.ReservationStatus, more bool, err *record.Error) {
	areas, err := f.areas(v)
	if err != nil {
		return nil, false, err
	}
	for _, area := range areas {
		candidates := v.ReservationsIn(v.SpaceID, area, later(after, area.Addr()))
		if f.MAC != (record.MAC{}) {
			candidates = v.ReservationsFor(v.SpaceID, record.Holder{Tenant: v.Tenant}, f.MAC)
		}
		for r := range candidates {
			if r.Tenant != v.Tenant || !after.Less(r.Address) || !area.Contains(r.Address) ||
				f.Owner != "" && r.Owner != f.Owner || !r.Labels.Match(f.Labels) {
				continue
			}
			if len(page) == limit {
				return page, true, nil
			}
			page = append(page, v.ReservationStatus(r))
		}
	}
	return page, false, nil
}
