package query

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/record"
)

// ReservationStatus adds the name of its subnet.
func (s *State) ReservationStatus(r *record.Reservation) record.ReservationStatus {
	return record.ReservationStatus{Reservation: r, Subnet: s.SubnetContaining(r.Space, r.Address).Name}
}

// GetReservation returns the tenant's reservation of addr.
func (v *View) GetReservation(addr netip.Addr) (record.ReservationStatus, *record.Error) {
	r := v.ReservationAt(v.SpaceID, addr)
	if r == nil || r.Tenant != v.Tenant || !v.ReachesRecord(r) {
		return record.ReservationStatus{}, record.NotFound.Errorf(record.ReasonReservationNotFound,
			"tenant %q has no reservation of %s in space %q", v.Tenant, addr, v.Space)
	}
	return v.ReservationStatus(r), nil
}

// FindReservation returns the tenant's range from first to last. With no last it returns what reserves first, be that a range.
func (v *View) FindReservation(first, last netip.Addr) (record.ReservationStatus, *record.Error) {
	key := &record.Reservation{Space: v.SpaceID, Address: first, Last: last}
	r := v.Reservations.Get(key)
	if r == nil && !key.IsRange() {
		r = v.RangeAt(v.SpaceID, first)
	}
	if r == nil || r.Tenant != v.Tenant || !v.ReachesHolding(r.Space, r.Address, r.Owner) {
		return record.ReservationStatus{}, record.NotFound.Errorf(record.ReasonReservationNotFound,
			"tenant %q has no reservation of %s in space %q", v.Tenant, key.Extent(), v.Space)
	}
	return v.ReservationStatus(r), nil
}

// ListReservations is [View.ListAllocations] for reservations. Of f it heeds the subnet,
// network, block, owner, MAC and labels.
func (v *View) ListReservations(f Filter, after netip.Addr, limit int) (page []record.ReservationStatus, more bool, err *record.Error) {
	areas, err := f.areas(v)
	if err != nil {
		return nil, false, err
	}
	parts := slices.Values(areas)
	if f.MAC == (record.MAC{}) {
		parts = v.partsOn(f.Network, areas, after)
	}
	for area := range parts {
		candidates := v.ReservationsIn(v.SpaceID, area, later(after, area.Addr()))
		if f.MAC != (record.MAC{}) {
			candidates = v.ReservationsFor(v.SpaceID, record.Holder{Tenant: v.Tenant}, f.MAC)
		}
		for r := range candidates {
			if r.Tenant != v.Tenant || !after.Less(r.Address) || !area.Contains(r.Address) || !v.isOn(f.Network, r.Address) ||
				f.Owner != "" && r.Owner != f.Owner || !f.matchesLabels(v, r.Address, r.Labels) || !v.ReachesRecord(r) {
				continue
			}
			// The next page begins after an address, so a pin and the range that begins with it stay together.
			switch paired := len(page) > 0 && page[len(page)-1].Reservation.Address == r.Address; {
			case len(page) < limit, paired && limit == 1:
			case paired:
				return page[:limit-1], true, nil
			default:
				return page, true, nil
			}
			page = append(page, v.ReservationStatus(r))
		}
	}
	return page, false, nil
}
