package fsm

import "net/netip"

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
