package command

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// UpdateAllocation changes the listed details of one address, or without one of
// all that an interface holds. It sets Result.Holdings.
type UpdateAllocation struct {
	Owner   string     `cbor:"1,keyasint,omitzero"`
	Address netip.Addr `cbor:"2,keyasint,omitzero"`
	// Interface narrows an Address only if it is not empty.
	Interface string `cbor:"3,keyasint,omitzero"`
	record.Details
	Fields     []string `cbor:"9,keyasint,omitempty"`
	IfRevision uint64   `cbor:"10,keyasint,omitzero"`
	// TTL is the length of a lease that begins now, or zero for none.
	TTL          time.Duration `cbor:"11,keyasint,omitzero" since:"2" mask:"ttl"`
	AllowGateway bool          `cbor:"12,keyasint,omitzero" since:"2" mask:"allow_gateway"`
	// Unused is as in [Release].
	Unused bool `cbor:"20,keyasint,omitzero" since:"2"`
	LabelEdit
	Members record.Members `cbor:"45,keyasint,omitzero" since:"2" mask:"members"`
	MemberEdit
}

func (op *UpdateAllocation) apply(t *txn) *record.Error {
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
	if err := checkCopies(len(held), &op.Details, 2*maxCopiedBytes); err != nil {
		return err
	}
	patched, checked := make([]*record.Allocation, len(held)), map[query.Segment]bool{}
	var growth int64
	for i, a := range held {
		if patched[i], err = op.patched(t, *a); err != nil {
			return err
		}
		if err := checkCopies(len(held), &patched[i].Details, 2*maxCopiedBytes); err != nil && op.AddLabels != nil {
			return err
		}
		if members := patched[i].Members(); members.Size() > a.Members().Size() {
			if err := checkMembers(len(held), members); err != nil {
				return err
			}
		}
		t.work += len(patched[i].Members())
		growth += patched[i].Bytes() - a.Bytes()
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
		if !codec.Same(patched[i], a) {
			held[i] = t.revise(a, func(next *record.Allocation) { *next = *patched[i] })
		}
		if op.Unused {
			held[i] = t.markUnused(held[i])
		}
	}
	t.result.Holdings = t.HoldingsOf(held...)
	return op.editPeers(t, held)
}

func (op *UpdateAllocation) patched(t *txn, a record.Allocation) (*record.Allocation, *record.Error) {
	for _, field := range op.Fields {
		switch field {
		case "ttl":
			a.Lease = t.lease(op.TTL)
		case "members":
			a.SetMembers(record.NewMembers(op.Members))
		case "allow_gateway":
			if a.AllowGateway && !op.AllowGateway && t.IsGateway(t.SubnetContaining(a.Space, a.Address), a.Address) {
				return nil, record.Precondition.Errorf(record.ReasonAddressIsGateway,
					"%s is a gateway, which only a router may hold; release it", a.Address)
			}
			a.AllowGateway = op.AllowGateway
		default:
			if err := patch(&a.Details, &op.Details, field); err != nil {
				return nil, err
			}
		}
	}
	return &a, cmp.Or(op.edit(&a.Labels), op.editMembers(&a))
}

// checkNewMAC skips the segments in checked, and adds a's.
func (t *txn) checkNewMAC(a *record.Allocation, mac record.MAC, checked map[query.Segment]bool) *record.Error {
	if reserved := t.ReservationAt(a.Space, a.Address); reserved != nil && !reserved.IsFor(a.Holder, mac) {
		return record.Precondition.Errorf(record.ReasonAddressReserved, "%s ties the address to that MAC; delete it first", reserved)
	}
	on := query.SegmentOf(t.SubnetContaining(a.Space, a.Address))
	if checked[on] {
		return nil
	}
	checked[on] = true
	return t.checkMAC(on, a.Holder, mac)
}

// revise replaces a with an edited copy, which keeps its address and holder.
func (t *txn) revise(a *record.Allocation, edit func(next *record.Allocation)) *record.Allocation {
	next := *a
	edit(&next)
	t.trackHandover(a, &next)
	next.Revision, next.Touched, next.By = t.change(), t.Now, t.origin.Actor
	t.PutAllocation(&next)
	return &next
}
