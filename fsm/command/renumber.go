package command

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Stage is what a [Renumber] does.
type Stage uint8

// The stages are stored, so their numbers are fixed.
const (
	Begin  Stage = 0
	Finish Stage = 1
	Abort  Stage = 2
)

// Renumber gives holders an address in another subnet beside their own, or ends one of the two. It sets Result.Progress and Result.More.
type Renumber struct {
	// Owner is empty for all of the tenant's holders in From.
	Owner string `cbor:"1,keyasint,omitzero"`
	// Interface is nil for all of the owner's interfaces.
	Interface *string `cbor:"2,keyasint,omitzero"`
	// From may be zero with an owner, and To unless it begins.
	From       record.Ref `cbor:"3,keyasint,omitzero"`
	To         record.Ref `cbor:"4,keyasint,omitzero"`
	KeepOffset bool       `cbor:"5,keyasint,omitzero"`
	Stage      Stage      `cbor:"6,keyasint,omitzero"`
	IfRevision uint64     `cbor:"7,keyasint,omitzero"`
	// After is where the step before has ended.
	After netip.Addr `cbor:"8,keyasint,omitzero"`
}

// peerOf returns the other address of a's renumbering, or nil.
func (t *txn) peerOf(a *record.Allocation) *record.Allocation {
	if a.Renumbering == nil {
		return nil
	}
	// The caller's a may be from before the two were parted.
	if peer := t.AllocationAt(a.Space, a.Renumbering.Peer); peer != nil && peer.Renumbering != nil && peer.Renumbering.Peer == a.Address {
		return peer
	}
	return nil
}

// targetsAfter returns those of a floating address once one of them has ended. That one's peer takes its place, if it has one with room.
func (t *txn) targetsAfter(floating, ended, peer *record.Allocation) []record.Target {
	targets := floating.Targets()
	i := slices.IndexFunc(targets, record.Target{Space: ended.Space, Address: ended.Address}.SameAddress)
	if peer != nil {
		next := targets[i]
		if next.Address = peer.Address; !slices.ContainsFunc(targets, next.SameAddress) && !t.isFullyAttached(next) {
			targets[i] = next
			return targets
		}
	}
	return slices.Delete(targets, i, i+1)
}

func renumberingError(a *record.Allocation) *record.Error {
	return record.Precondition.Errorf(record.ReasonRenumbering,
		"%s is in a renumbering with %s; finish or abort that first", a.Address, a.Renumbering.Peer)
}

// renumbering is one step of a Renumber. Either subnet may be nil.
type renumbering struct {
	bulk
	op       *Renumber
	from, to *state.Subnet
	// counts has how much each holder so far has.
	counts map[record.Holder]int
}

func (op *Renumber) apply(t *txn) *record.Error {
	r := &renumbering{bulk: bulk{txn: t}, op: op, counts: map[record.Holder]int{}}
	if err := r.findSubnets(); err != nil {
		return err
	}
	page, err := r.selected()
	if err != nil {
		return err
	}
	t.beginPart(record.Renumber)
	switch op.Stage {
	case Begin:
		err = r.each(page, "renumber", r.begin)
	case Finish:
		if err = r.each(page, "finish renumbering", r.leaveOld); err == nil && !r.more {
			err = r.moveIdleReservations()
		}
	default:
		err = r.each(page, "abort renumbering", r.leaveNew)
	}
	if err != nil {
		return err
	}
	return r.finish(nil)
}

func (r *renumbering) findSubnets() (err *record.Error) {
	op, none := r.op, record.Ref{}
	if op.From != none || op.Owner == "" {
		if r.from, err = r.FindSubnet(op.From); err != nil {
			return err
		}
	}
	if op.To != none || op.Stage == Begin {
		if r.to, err = r.FindSubnet(op.To); err != nil {
			return err
		}
	}
	switch {
	case r.from == nil || r.to == nil:
	case r.from.Prefix.Addr().Is4() != r.to.Prefix.Addr().Is4():
		return record.Invalid.Errorf(record.ReasonInvalidField, "to: %s is not of the family of %s; add that family instead", r.to, r.from)
	case r.from.Prefix == r.to.Prefix && op.Stage == Begin && (op.Owner == "" || op.KeepOffset):
		return record.Invalid.Errorf(record.ReasonInvalidField,
			"to: is the subnet to leave; only a single owner can get another address there, and without keepOffset")
	}
	return nil
}

// wanted reports whether the request speaks of an address as the old one.
func (r *renumbering) wanted(a *record.Allocation) bool {
	switch {
	case r.from != nil && !r.from.Prefix.Contains(a.Address):
		return false
	case r.op.Stage == Finish && r.op.Owner == "" && a.Renumbering == nil:
		return r.to == nil || r.to.Prefix != r.from.Prefix // It is named as one that stays.
	case r.op.Stage != Begin:
		return a.Leaving() && r.peerOf(a) != nil && (r.to == nil || r.to.Prefix.Contains(a.Renumbering.Peer))
	case r.to.Prefix.Contains(a.Address):
		return r.from != nil && !a.Arriving()
	}
	return a.Address.Is4() == r.to.Prefix.Addr().Is4()
}

func (r *renumbering) selected() ([]*record.Allocation, *record.Error) {
	op := r.op
	if op.Owner == "" {
		return r.page([]netip.Prefix{r.from.Prefix}, op.After, stepLimit(r.to), r.wanted), nil
	}
	held, err := r.requireHeld(op.Owner, op.Interface, netip.Addr{})
	if err != nil {
		return nil, err
	}
	old := without(held, func(a *record.Allocation) bool { return !r.wanted(a) })
	if op.Stage == Begin {
		err = r.checkUnambiguous(held, old)
	} else if op.Stage == Finish && len(old) == 0 && !op.After.IsValid() && r.to != nil && !r.hasArrived(held) {
		err = record.NotFound.Errorf(record.ReasonAddressNotHeld,
			"owner %q holds %s, and nothing in %s; begin the renumbering first", op.Owner, r.nameHolders(slices.Values(held)), r.to)
	}
	old = without(old, func(a *record.Allocation) bool { return !op.After.Less(a.Address) })
	if limit := stepLimit(r.to); len(old) > limit {
		old, r.more, r.Last = old[:limit], true, old[limit-1].Address
	}
	return old, cmp.Or(err, checkRevisions(old, op.IfRevision))
}

func (r *renumbering) hasArrived(held []*record.Allocation) bool {
	return slices.ContainsFunc(held, func(a *record.Allocation) bool { return r.to.Prefix.Contains(a.Address) })
}

// checkUnambiguous refuses an owner that has nothing to move and has not arrived, or that has something in several subnets.
func (r *renumbering) checkUnambiguous(held, old []*record.Allocation) *record.Error {
	if len(old) == 0 && !r.hasArrived(held) {
		return record.NotFound.Errorf(record.ReasonAddressNotHeld,
			"owner %q holds %s, of which none is in the subnet to leave and of the family of %s",
			r.op.Owner, r.nameHolders(slices.Values(held)), r.to)
	}
	if subnets := r.HoldingsOf(without(old, (*record.Allocation).Arriving)...).Subnets; len(subnets) > 1 {
		return record.Invalid.Errorf(record.ReasonInvalidField,
			"from: is required, or else interface, since owner %q has addresses in both %q and %q",
			r.op.Owner, subnets[0].Name, subnets[1].Name)
	}
	return nil
}

func (r *renumbering) report(from, to netip.Addr, holder record.Holder) {
	r.Replacements = append(r.Replacements, Replacement{From: from, To: to, Owner: holder.Owner, Interface: holder.Interface})
}

func (r *renumbering) begin(a *record.Allocation) *record.Error {
	var unfit *record.Error
	switch {
	case a.Leaving() && r.to.Prefix.Contains(a.Renumbering.Peer):
		r.report(a.Address, a.Renumbering.Peer, a.Holder)
		return nil
	case a.Renumbering != nil:
		unfit = renumberingError(a)
	case a.IsDelegated():
		unfit = record.Precondition.Errorf(record.ReasonDelegated, "it was handed to a driver client; renumber it there")
	case r.op.Owner == "" && r.IsGateway(r.SubnetContaining(a.Space, a.Address), a.Address):
		unfit = r.gatewayError(a.Address, r.from)
	default:
		return r.pair(a)
	}
	if r.op.Owner != "" {
		return unfit
	}
	r.skip(a.Address, a.Holder, unfit.Reason)
	return nil
}

// exactAddress returns the address that takes the place of one, or zero if any will do.
func (r *renumbering) exactAddress(old netip.Addr) (netip.Addr, *record.Error) {
	if !r.op.KeepOffset {
		return netip.Addr{}, nil
	}
	addr, fits := alloc.AtSameOffset(old, r.SubnetContaining(r.SpaceID, old).Prefix, r.to.Prefix)
	if !fits {
		return addr, record.Invalid.Errorf(record.ReasonAddressOutsideSubnet,
			"%s is too small to keep its offset; leave out keepOffset", r.to)
	}
	return addr, nil
}

func (r *renumbering) pair(a *record.Allocation) *record.Error {
	if r.counts[a.Holder] == 0 {
		r.counts[a.Holder] = seq.Count(countWork(r.txn, r.HeldBy(a.Space, a.Holder)))
	}
	if r.counts[a.Holder]++; r.counts[a.Holder] > 2*record.MaxCount || slices.ContainsFunc(a.Targets(), r.isFullyAttached) {
		return record.Invalid.Errorf(record.ReasonTooMany,
			"its interface would hold more than %d addresses, or its fixed address have more than %d floating ones; release some",
			2*record.MaxCount, maxAttached)
	}
	exact, err := r.exactAddress(a.Address)
	if err = cmp.Or(err, r.checkBudget(a.Sharing.Bytes())); err != nil {
		return err
	}
	to := r.SubnetContaining(a.Space, r.to.Prefix.Addr()) // An earlier pick may have replaced it with a mutable copy.
	granted, err := r.grantBeside(a, Allocate{Address: exact}, to, func(next *record.Allocation) {
		next.SoleFamily, next.Target, next.Sharing = a.SoleFamily, a.Target, a.Sharing
		next.Renumbering = &record.Renumbering{Peer: a.Address}
	})
	if err != nil {
		return err
	}
	r.revise(a, func(next *record.Allocation) {
		next.Renumbering = &record.Renumbering{Peer: granted[0].Address, Leaving: true}
	})
	r.report(a.Address, granted[0].Address, a.Holder)
	return nil
}

// leaveOld takes the old address's reservation along.
func (r *renumbering) leaveOld(found *record.Allocation) *record.Error {
	old := r.AllocationAt(found.Space, found.Address) // A floating one may have followed its target since.
	arriving := r.peerOf(old)
	if arriving == nil {
		r.skip(old.Address, old.Holder, record.ReasonInUse)
		return nil
	}
	if reserved := r.ReservationAt(old.Space, old.Address); reserved != nil {
		moved := *reserved
		moved.Address, moved.CoolUntil, moved.Revision, moved.By = arriving.Address, 0, r.change(), r.origin.Actor
		if !moved.IsFor(arriving.Holder, arriving.MAC) {
			moved.Holder, moved.MAC = arriving.Holder, record.MAC{}
		}
		if r.Reservations.Delete(reserved); r.ReservationAt(old.Space, arriving.Address) == nil {
			r.Reservations.Put(&moved)
		}
	}
	r.report(old.Address, arriving.Address, old.Holder)
	return r.leave(old, arriving)
}

func (r *renumbering) leaveNew(old *record.Allocation) *record.Error {
	r.report(old.Address, old.Renumbering.Peer, old.Holder)
	return r.leave(r.peerOf(old), old)
}

func (r *renumbering) leave(a, peer *record.Allocation) *record.Error {
	if seq.Count(r.AttachedTo(a.Space, a.Address))+seq.Count(r.AttachedTo(a.Space, peer.Address)) > maxAttached {
		return record.Exhausted.Errorf(record.ReasonTooMany,
			"%s would have more than %d floating addresses; detach some", peer.Address, maxAttached)
	}
	r.end(a, record.CauseRenumbered, 0)
	return nil
}

// moveIdleReservations moves those that nobody holds. They have no machine to wait for, so they go only at the end, and in one step.
func (r *renumbering) moveIdleReservations() *record.Error {
	if r.from == nil || r.to == nil || r.from.Prefix == r.to.Prefix {
		return nil
	}
	limit := stepLimit(r.to)
	idle, more := seq.Take(seq.Filter(countWork(r.txn, r.ReservationsIn(r.SpaceID, r.from.Prefix, r.from.Prefix.Addr())),
		func(old *record.Reservation) bool {
			return !old.IsRange() && old.Tenant == r.Tenant && (r.op.Owner == "" || old.Is(r.op.Owner, r.op.Interface)) &&
				!strings.HasPrefix(old.Owner, formerGatewayMark) && !r.IsGateway(r.from, old.Address) &&
				r.AllocationAt(old.Space, old.Address) == nil && r.ReachesRecord(old)
		}), limit)
	r.more, r.Last = more, alloc.RangeOf(r.from.Prefix).Last
	for i, old := range idle {
		if i > 0 && r.full() {
			r.more = true
			break
		}
		r.advanceSeed()
		if err := r.note(r.moveReservation(old), "renumber", old); err != nil {
			return err
		}
	}
	return nil
}

func (r *renumbering) moveReservation(old *record.Reservation) (err *record.Error) {
	create := &CreateReservation{Spec: *old, Subnet: record.Ref{Prefix: r.to.Prefix}}
	if create.Spec.Address, err = r.exactAddress(old.Address); err != nil {
		return err
	}
	create.Spec.CoolUntil, create.another = 0, true
	if err := (&DeleteReservation{Address: old.Address}).apply(r.txn); err != nil {
		return err
	}
	// The renumbering may have begun with keepOffset, so the same offset comes first in any case.
	n := r.SubnetContaining(r.SpaceID, r.to.Prefix.Addr())
	if addr, fits := alloc.AtSameOffset(old.Address, r.from.Prefix, n.Prefix); fits && !n.Pool.Taken(addr) && canKeep(n, addr, false) &&
		r.checkOutsideRanges(addr, old.Holder) == nil {
		create.Spec.Address = addr
	}
	if err := create.apply(r.txn); err != nil {
		return err
	}
	r.report(old.Address, r.result.Reservation.Reservation.Address, old.Holder)
	return nil
}
