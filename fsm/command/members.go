package command

import (
	"iter"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// A shared address has one holder like any other. Its members hold nothing: they can only be listed, leave, and change their name.

// MemberEdit changes some members of an address and leaves the others, so that two editors need not know of each other.
type MemberEdit struct {
	AddMembers record.Members `cbor:"46,keyasint,omitzero" since:"2"`
	// RemoveMembers go first. One without an interface stands for all of its owner's.
	RemoveMembers record.Members `cbor:"47,keyasint,omitzero" since:"2"`
}

func (e *MemberEdit) editsMembers() bool { return len(e.AddMembers)+len(e.RemoveMembers) > 0 }

func (e *MemberEdit) editMembers(a *record.Allocation) *record.Error {
	if e.editsMembers() {
		gone := record.NewMembers(e.RemoveMembers)
		a.SetMembers(record.NewMembers(e.AddMembers, slices.DeleteFunc(slices.Clone(a.Members()), func(m record.Sharer) bool {
			return gone.Contains(m) || gone.Contains(record.Sharer{Owner: m.Owner})
		})))
	}
	return checkMembers(1, a.Members())
}

// editPeers repeats the edit on the other address of each renumbering, or finishing that would lose it.
func (e *MemberEdit) editPeers(t *txn, held []*record.Allocation) *record.Error {
	if !e.editsMembers() {
		return nil
	}
	for _, a := range held {
		if peer := t.peerOf(a); peer != nil {
			edited := *peer
			if err := e.editMembers(&edited); err != nil {
				return err
			}
			if err := t.setMembers(peer, edited.Members()); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkMembers says whether a number of addresses may each have these members.
func checkMembers(copies int, members record.Members) *record.Error {
	switch text := members.TextSize(); {
	case len(members) > record.MaxMembers || text > record.MaxMemberBytes:
		return record.Invalid.Errorf(record.ReasonTooMany,
			"that would make %d members of %d bytes, and the limits are %d and %d; remove some",
			len(members), text, record.MaxMembers, record.MaxMemberBytes)
	case copies*members.Size() > maxCopiedBytes:
		return record.Invalid.Errorf(record.ReasonTooMany,
			"%d addresses with these members are over %d KiB; name fewer addresses at a time", copies, maxCopiedBytes>>10)
	}
	return nil
}

func (t *txn) setMembers(a *record.Allocation, members record.Members) *record.Error {
	if slices.Equal(members, a.Members()) {
		return nil
	}
	t.work += len(members)
	err := t.checkBudget(members.Bytes() - a.Members().Bytes())
	if err == nil {
		t.revise(a, func(next *record.Allocation) { next.SetMembers(members) })
	}
	return err
}

// sharedWith yields the addresses that an owner's interface is a member of, and does not hold itself.
func (t *txn) sharedWith(owner string, iface *string) iter.Seq[*record.Allocation] {
	return seq.Filter(countWork(t, t.SharedWith(t.SpaceID, t.Tenant, owner, iface)), func(a *record.Allocation) bool {
		return !a.Is(owner, iface) && t.ReachesAddress(a.Space, a.Address)
	})
}

// selectShared returns the addresses that the owner leaves as a member, and whether there are more than one write takes.
func (op *Release) selectShared(t *txn) (shared []*record.Allocation, more bool) {
	if !op.Address.IsValid() {
		return t.selectUpTo(t.sharedWith(op.Owner, op.Interface), stepRecords, TenantAllowance.Bytes)
	}
	if a := t.AllocationAt(t.SpaceID, op.Address); a != nil && op.isByMember(t, a) {
		shared = append(shared, a)
	}
	return shared, false
}

func (op *Release) isByMember(t *txn, a *record.Allocation) bool {
	return a.Tenant == t.Tenant && !op.Force && !a.Is(op.Owner, op.Interface) && a.Members().Has(op.Owner, op.Interface)
}

// leaveShared takes the owner out of the members of what the request refers to.
func (op *Release) leaveShared(t *txn) *record.Error {
	shared, more := op.selectShared(t)
	if t.result.More = t.result.More || more; more && op.IfRevision != 0 {
		return record.Invalid.Errorf(record.ReasonTooMany,
			"owner %q shares more addresses than one write takes; name an address, or leave out ifRevision", op.Owner)
	}
	if err := checkRevisions(shared, op.IfRevision); err != nil {
		return err
	}
	for _, a := range shared {
		t.work += len(a.Members())
		t.revise(a, func(next *record.Allocation) { next.SetMembers(a.Members().Without(op.Owner, op.Interface)) })
		t.result.Left = append(t.result.Left, a.Address)
	}
	return nil
}

// renamed returns members as they are after a transfer of all that an owner has.
func (op *TransferAddresses) renamed(members record.Members) record.Members {
	members = slices.Clone(members)
	for i, m := range members {
		if !op.Address.IsValid() && m.Is(op.Owner, op.Interface) {
			to := op.successor(record.Holder{Owner: m.Owner, Interface: m.Interface})
			members[i] = record.Sharer{Owner: to.Owner, Interface: to.Interface}
		}
	}
	return record.NewMembers(members)
}

func (op *TransferAddresses) handOverMembership(t *txn, a *record.Allocation) *record.Error {
	if op.successor(a.Holder).Tenant != a.Tenant {
		return record.Precondition.Errorf(record.ReasonInUse,
			"owner %q is a member of %s, which stays with its tenant; release that address as the member first", op.Owner, a)
	}
	members := op.renamed(a.Members())
	if err := checkMembers(1, members); err != nil {
		return err
	}
	return t.setMembers(a, members)
}
