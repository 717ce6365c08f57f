package fsm

import (
	"iter"
	"net/netip"

	"go4.org/netipx"
)

// UpdateAllocation changes the listed details of one address, or without one of
// all that an interface holds. It sets Result.Holdings.
type UpdateAllocation struct {
	Owner   string     `cbor:"1,keyasint,omitzero"`
	Address netip.Addr `cbor:"2,keyasint,omitzero"`
	// Interface narrows an Address only if it is not empty.
	Interface string `cbor:"3,keyasint,omitzero"`
	Details
	Fields     []string `cbor:"9,keyasint,omitempty"`
	IfRevision uint64   `cbor:"10,keyasint,omitzero"`
}

func (op *UpdateAllocation) apply(t *txn) *Error {
	iface := &op.Interface
	if op.Address.IsValid() && op.Interface == "" {
		iface = nil
	}
	held, err := t.requireHeld(op.Owner, iface, op.Address)
	if err != nil {
		return err
	}
	if err := checkRevisions(held, op.IfRevision); err != nil {
		return err
	}
	if err := checkCopiedLabels(len(held), op.Labels, 2*maxCopiedLabelBytes); err != nil {
		return err
	}
	patched, checked := make([]Details, len(held)), map[string]bool{}
	for i, a := range held {
		if patched[i], err = op.patched(a.Details); err != nil {
			return err
		}
		if mac := patched[i].MAC; mac != a.MAC {
			if err := t.checkNewMAC(a, mac, checked); err != nil {
				return err
			}
		}
	}
	for i, a := range held {
		if !same(&patched[i], &a.Details) {
			held[i] = t.revise(a, Updated, func(next *Allocation) { next.Details = patched[i] })
		}
	}
	t.result.Holdings = t.holdings(held...)
	return nil
}

func (op *UpdateAllocation) patched(d Details) (Details, *Error) {
	for _, field := range op.Fields {
		switch field {
		case "labels":
			d.Labels = op.Labels
		case "hostname":
			d.Hostname = op.Hostname
		case "mac":
			d.MAC = op.MAC
		default:
			return d, unknownField(field)
		}
	}
	return d, nil
}

// checkNewMAC skips the networks in checked, and adds a's.
func (t *txn) checkNewMAC(a *Allocation, mac MAC, checked map[string]bool) *Error {
	if pin := t.reservationAt(a.Space, a.Address); pin != nil && !pin.isFor(a.Holder, mac) {
		return refuse(Precondition, "ADDRESS_RESERVED", "%s ties the address to that MAC; delete it first", pin)
	}
	network := t.subnetContaining(a.Space, a.Address).Network
	if checked[network] {
		return nil
	}
	checked[network] = true
	return t.checkMAC(network, a.Holder, mac, nil)
}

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
