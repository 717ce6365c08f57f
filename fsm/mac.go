package fsm

import (
	"iter"
	"net/netip"

	"go4.org/netipx"
)

// This file keeps a MAC to one holder on each network.

func (s *State) withMAC(space SpaceID, mac MAC, from netip.Addr) iter.Seq[*Allocation] {
	return s.allocationsByMAC.span(&Allocation{Space: space, Address: from, Details: Details{MAC: mac}}, func(a *Allocation) bool {
		return a.Space == space && a.MAC == mac
	})
}

// checkMAC says whether holder may use mac on a network, counting joining (or nil)
// among its subnets.
func (t *txn) checkMAC(network string, holder Holder, mac MAC, joining *subnet) *Error {
	if network == "" || mac == (MAC{}) {
		return nil
	}
	// One MAC may have any number of addresses elsewhere, so whole subnets are passed over.
	for other := first(t.withMAC(t.space, mac, netip.Addr{})); other != nil; {
		n := t.subnetContaining(other.Space, other.Address)
		switch {
		case n != joining && n.Network != network:
			last := netipx.PrefixLastIP(n.Prefix)
			other = first(filter(t.withMAC(t.space, mac, last), func(a *Allocation) bool { return a.Address != last }))
		case other.Holder == holder:
			other = first(filter(t.withMAC(t.space, mac, other.Address), func(a *Allocation) bool { return a.Holder != holder }))
		case other.Tenant != t.Tenant && !t.Admin:
			return refuse(Exists, "MAC_IN_USE", "on network %q, MAC %s belongs to another tenant; use another MAC", network, mac)
		default:
			return refuse(Exists, "MAC_IN_USE", "on network %q, MAC %s belongs to %s; release that, or use another MAC", network, mac, other)
		}
	}
	return nil
}

// checkJoin says whether the MACs of n's holders may appear on a network.
func (t *txn) checkJoin(n *subnet, network string) *Error {
	checked := map[MAC]bool{}
	for a := range t.allocationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		if !checked[a.MAC] {
			if err := t.checkMAC(network, a.Holder, a.MAC, n); err != nil {
				return err
			}
			checked[a.MAC] = true
		}
	}
	return nil
}
