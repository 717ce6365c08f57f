package query

import (
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/record"
)

// isOn reports whether an address lies on a network. For no network, all do.
func (v *View) isOn(network string, addr netip.Addr) bool {
	if network == "" {
		return true
	}
	n := v.SubnetContaining(v.SpaceID, addr)
	return n != nil && n.Network == network
}

// partsOn yields the parts of areas that lie on a network, in address order. It may leave out those that end before an address.
// For no network, it yields the areas.
func (v *View) partsOn(network string, areas []netip.Prefix, from netip.Addr) iter.Seq[netip.Prefix] {
	return v.partsAmong(v.PrefixesOn, network, areas, from)
}

// heldPartsOn is partsOn for a list of allocations: it passes over empty subnets.
func (v *View) heldPartsOn(network string, areas []netip.Prefix, from netip.Addr) iter.Seq[netip.Prefix] {
	return v.partsAmong(v.TakenPrefixesOn, network, areas, from)
}

func (v *View) partsAmong(
	prefixesOn func(record.SpaceID, string, netip.Addr) iter.Seq[netip.Prefix], network string, areas []netip.Prefix, from netip.Addr,
) iter.Seq[netip.Prefix] {
	return func(yield func(netip.Prefix) bool) {
		for _, area := range areas {
			if network == "" {
				if !yield(area) {
					return
				}
				continue
			}
			start := later(from, area.Addr())
			if n := v.SubnetContaining(v.SpaceID, start); n != nil {
				start = n.Prefix.Addr()
			}
			for part := range prefixesOn(v.SpaceID, network, start) {
				if !part.Overlaps(area) {
					break
				}
				if part.Bits() < area.Bits() {
					part = area
				}
				if !yield(part) {
					return
				}
			}
		}
	}
}
