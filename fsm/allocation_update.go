package fsm

import (
	"net/netip"
	"slices"
	"time"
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
	// TTL is the length of a lease that begins now, or zero for none.
	TTL          time.Duration `cbor:"11,keyasint,omitzero" since:"2"`
	AllowGateway bool          `cbor:"12,keyasint,omitzero" since:"2"`
	// Unused is as in [Release].
	Unused bool `cbor:"20,keyasint,omitzero" since:"2"`
}

func (op *UpdateAllocation) valueFormat() uint64 {
	if slices.Contains(op.Fields, "ttl") || slices.Contains(op.Fields, "allow_gateway") {
		return 2
	}
	return firstFormat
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
	patched, checked := make([]*Allocation, len(held)), map[segment]bool{}
	var growth int64
	for i, a := range held {
		if patched[i], err = op.patched(t, *a); err != nil {
			return err
		}
		growth += patched[i].bytes() - a.bytes()
		if mac := patched[i].MAC; mac != a.MAC {
			if err := t.checkNewMAC(a, mac, checked); err != nil {
				return err
			}
		}
	}
	if err := t.checkBudget(growth); err != nil {
		return err
	}
	for i, a := range held {
		if !same(patched[i], a) {
			held[i] = t.revise(a, Updated, func(next *Allocation) { *next = *patched[i] })
		}
		if op.Unused {
			held[i] = t.letGo(held[i])
		}
	}
	t.result.Holdings = t.holdings(held...)
	return nil
}

func (op *UpdateAllocation) patched(t *txn, a Allocation) (*Allocation, *Error) {
	for _, field := range op.Fields {
		switch field {
		case "labels":
			a.Labels = op.Labels
		case "hostname":
			a.Hostname = op.Hostname
		case "mac":
			a.MAC = op.MAC
		case "ttl":
			a.Lease = t.lease(op.TTL)
		case "allow_gateway":
			if a.AllowGateway && !op.AllowGateway && t.isGateway(t.subnetContaining(a.Space, a.Address), a.Address) {
				return nil, refuse(Precondition, "ADDRESS_IS_GATEWAY", "%s is a gateway, which only a router may hold; release it", a.Address)
			}
			a.AllowGateway = op.AllowGateway
		default:
			return nil, unknownField(field)
		}
	}
	return &a, nil
}

// checkNewMAC skips the segments in checked, and adds a's.
func (t *txn) checkNewMAC(a *Allocation, mac MAC, checked map[segment]bool) *Error {
	if pin := t.reservationAt(a.Space, a.Address); pin != nil && !pin.isFor(a.Holder, mac) {
		return refuse(Precondition, "ADDRESS_RESERVED", "%s ties the address to that MAC; delete it first", pin)
	}
	on := t.subnetContaining(a.Space, a.Address).segment()
	if checked[on] {
		return nil
	}
	checked[on] = true
	return t.checkMAC(on, a.Holder, mac)
}
