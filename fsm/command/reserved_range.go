package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// reserveRange is [CreateReservation] for a range that begins in n.
func (t *txn) reserveRange(r record.Reservation, n *state.Subnet) *record.Error {
	if old := t.Reservations.Get(&r); old != nil && old.Holder == r.Holder {
		t.result.Reservation = t.ReservationStatus(old)
		return nil
	}
	if err := cmp.Or(t.checkRangeFits(&r, n), t.checkMayReserve(&r, n)); err != nil {
		return err
	}
	other := t.RangeOverlapping(r.Space, r.Range())
	if other == nil && r.Address == r.Last && !t.importing {
		other = t.ReservationAt(r.Space, r.Address)
	}
	if other != nil {
		return record.Exists.Errorf(record.ReasonAddressReserved,
			"%s overlaps the reservation of %s; delete that, or reserve other addresses", r.Extent(), t.nameReservations(seq.Of(other)))
	}
	if err := cmp.Or(t.checkRangeCount(n, 1), t.checkAddressQuota(1), t.checkBudget(r.Bytes())); err != nil {
		return err
	}
	t.work += rangeWork(n)
	r.Revision, r.Since, r.Created, r.By = t.change(), t.change(), t.wall, t.origin.Actor
	t.Reservations.Put(&r)
	t.result.Reservation, t.result.Created = t.ReservationStatus(&r), true
	return nil
}

// rangeWork is the most that it takes to lay a pool out around one range more, or one less.
func rangeWork(n *state.Subnet) int { return n.Pool.Spans() + int(n.Used+n.Cooling)/16 }

func (t *txn) checkRangeFits(r *record.Reservation, n *state.Subnet) *record.Error {
	switch {
	case r.MAC != record.MAC{}:
		return record.Invalid.Errorf(record.ReasonInvalidField, "reservation.mac: pins one address, not a range; give an owner, or none")
	case r.Hostname != "":
		return record.Invalid.Errorf(record.ReasonInvalidField,
			"reservation.hostname: is for one address that is kept for an owner or a mac; give one of those, or leave it out")
	case !n.Prefix.Contains(r.Last) || r.Last.Less(r.Address):
		return record.Invalid.Errorf(record.ReasonAddressOutsideSubnet,
			"%s reaches outside %s; reserve the part in each subnet by itself", r.Extent(), n)
	case !t.MayUse(n):
		return record.Precondition.Errorf(record.ReasonAssignedElsewhere, "%s is assigned to tenant %q; act as that tenant", n, n.Tenant)
	case n.Driver != "":
		return record.Precondition.Errorf(record.ReasonDriverDecides,
			"driver %q decides each address of %s; reserve the range there, or pin single addresses to an owner", n.Driver, n)
	}
	return checkNotDelegated(n, "reserve it there")
}

// checkMayReserve keeps a tenant from taking more of a shared subnet than its quota counts, or what is another's.
func (t *txn) checkMayReserve(r *record.Reservation, n *state.Subnet) *record.Error {
	if !t.Restricted() || !n.Shared {
		return nil
	}
	if r.Address != r.Last {
		return record.Denied.Errorf(record.ReasonAdminOnly,
			"%s is shared, so only a cluster admin can reserve a range of it; reserve single addresses", n)
	}
	if a := t.AllocationAt(r.Space, r.Address); a != nil && a.Tenant == t.Tenant && t.RangeAt(r.Space, r.Address) == nil {
		return nil
	}
	if !canKeep(n, r.Address, false) || t.IsGateway(n, r.Address) {
		return record.Precondition.Errorf(record.ReasonAddressUnusable, "%s goes to no host in %s; reserve another address", r.Address, n)
	}
	if c := t.CooldownAt(r.Space, r.Address); c != nil && c.Tenant == t.Tenant && t.ReservationCovering(r.Space, r.Address) == nil {
		return nil
	}
	return t.checkVacant(r.Address, r.Holder, record.MAC{})
}

func (t *txn) checkRangeCount(n *state.Subnet, more int) *record.Error {
	if seq.Count(countWork(t, t.RangesIn(t.SpaceID, n.Prefix)))+more > record.MaxRanges {
		return record.Invalid.Errorf(record.ReasonTooMany,
			"%s would have more than %d reserved ranges; join or delete some", n, record.MaxRanges)
	}
	return nil
}

// checkOutsideRanges says whether a range keeps a holder from addr.
func (t *txn) checkOutsideRanges(addr netip.Addr, holder record.Holder) *record.Error {
	switch r := t.RangeAt(t.SpaceID, addr); {
	case r == nil || r.IsFor(holder, record.MAC{}) || r.Since <= t.undoing:
		return nil
	case r.Tenant != t.Tenant:
		return record.Precondition.Errorf(record.ReasonAddressReserved, "%s is reserved by another tenant; ask for another address", addr)
	case !t.ReachesHolding(r.Space, addr, r.Owner):
		return record.Precondition.Errorf(record.ReasonAddressReserved, "%s is reserved for another; ask for another address", addr)
	case t.imported: // A range may contain what is held, and files may list the two in either order.
		return nil
	default:
		return t.allowImport(record.Precondition.Errorf(record.ReasonAddressReserved,
			"%s lies in %s; ask for another address, or delete the reservation", addr, r))
	}
}

// isOfferedTo reports whether a request of the holder that names no address could get addr, were that free.
func (t *txn) isOfferedTo(holder record.Holder, n *state.Subnet, addr netip.Addr) bool {
	if r := t.RangeAt(n.Space, addr); r != nil {
		return r.IsFor(holder, record.MAC{}) && canKeep(n, addr, false)
	}
	return n.Pool.Classify(addr) == alloc.Automatic
}

// eachRangeFor visits the ranges of some subnets that a holder takes from.
func (t *txn) eachRangeFor(holder record.Holder, from *supply, visit func(netip.Prefix, alloc.Range) bool) {
	if !t.HasOwnedRanges() {
		return
	}
	for _, n := range from.withRangesOf(holder) {
		if n.Draining || n.Strategy == record.StrategyEUI64 {
			continue
		}
		for r := range countWork(t, t.RangesFor(n, holder)) {
			if t.work += n.Pool.Spans() / 16; !visit(n.Prefix, r.Range()) {
				return
			}
		}
	}
}

// fromRanges adds what the holder's own ranges can give, until there are goal picks. It reports whether there are.
func (p *picker) fromRanges(from *supply, goal int) bool {
	length := 1
	if p.op.Contiguous {
		length = p.op.count()
	}
	p.eachRangeFor(p.HolderOf(p.op.Owner, p.op.Interface), from, func(prefix netip.Prefix, r alloc.Range) bool {
		for len(p.picks) < goal {
			n := p.SubnetContaining(p.SpaceID, prefix.Addr()) // A pick replaces it with a mutable copy.
			if p.op.Contiguous {
				p.work += rangeWork(n)
			}
			addr, found := n.Pool.PickIn(r, n.Doubts, length)
			if !found {
				return true
			}
			for range length {
				p.add(p.Mutable(n), addr, false)
				addr = addr.Next()
			}
		}
		return false
	})
	return len(p.picks) == goal
}

// roomInRanges counts what a holder's own ranges can give, up to a limit.
func (t *txn) roomInRanges(holder record.Holder, from *supply, limit int) (room int) {
	t.eachRangeFor(holder, from, func(prefix netip.Prefix, r alloc.Range) bool {
		for pool := t.SubnetContaining(t.SpaceID, prefix.Addr()).Pool; room < limit; {
			addr, found := pool.PickIn(r, nil, 1)
			if t.work += 4 + pool.Spans()/4; !found {
				return true
			}
			if room++; addr == r.Last {
				return true
			}
			r.First = addr.Next()
		}
		return false
	})
	return room
}

// cutRanges replaces each range of old that reaches into several parts by one for each of them.
func (t *txn) cutRanges(old *state.Subnet, parts []netip.Prefix) *record.Error {
	for _, r := range slices.Collect(countWork(t, t.RangesIn(old.Space, old.Prefix))) {
		if home, _ := r.Address.Prefix(parts[0].Bits()); home.Contains(r.Last) {
			continue
		}
		t.change()
		t.Reservations.Delete(r)
		for _, part := range parts {
			if span, ok := r.Range().Within(part); ok {
				piece := *r
				piece.Address, piece.Last, piece.Revision, piece.By = span.First, span.Last, t.change(), t.origin.Actor
				if err := t.checkBudget(piece.Bytes()); err != nil {
					return err
				}
				t.work += old.Pool.Spans() / 16
				t.Reservations.Put(&piece)
			}
		}
	}
	return nil
}

// checkRangesKept refuses a subnet that would have only a part of a range, or too many.
func (t *txn) checkRangesKept(n *state.Subnet) *record.Error {
	if r := t.RangeAt(t.SpaceID, alloc.RangeOf(n.Prefix).Last); r != nil && !n.Prefix.Contains(r.Last) {
		return record.Precondition.Errorf(record.ReasonWouldStrand,
			"the reservation of %s would reach outside %s; delete it first", t.nameReservations(seq.Of(r)), n.Prefix)
	}
	return t.checkRangeCount(n, 0)
}

// checkNoRanges refuses to put a subnet under a driver, which would not know of its ranges.
func (t *txn) checkNoRanges(old *state.Subnet, driver string) *record.Error {
	if names := t.nameReservations(t.RangesIn(old.Space, old.Prefix)); driver != "" && names != "" {
		return record.Precondition.Errorf(record.ReasonDriverDecides,
			"driver %q would not know of the reserved ranges of %s: %s; delete them first", driver, old, names)
	}
	return nil
}

// recutRangesBack reverses cutRanges, or its own reversal. The same addresses are reserved before and after.
func (u *reversal) recutRangesBack() *record.Error {
	had, left := sides[record.Reservation](u)
	for _, r := range left {
		u.change()
		u.Reservations.Delete(&r)
	}
	for _, r := range had {
		n := u.SubnetContaining(r.Space, r.Address)
		if n == nil || !r.IsRange() || !n.Prefix.Contains(r.Last) || u.RangeOverlapping(r.Space, r.Range()) != nil {
			return record.Precondition.Errorf(record.ReasonChangedSince,
				"%s can no longer be reserved; undo the later change first", r.Extent())
		}
		u.work += n.Pool.Spans() / 16
		r.Revision, r.By = u.change(), u.origin.Actor
		u.Reservations.Put(&r)
	}
	return nil
}

// restoreRange is restoreReservation for a range that is gone.
func (u *reversal) restoreRange(was *record.Reservation) *record.Error {
	if err := (&CreateReservation{Spec: *was}).apply(u.txn); err != nil {
		return err
	}
	r := *u.result.Reservation.Reservation
	r.Created, r.Since = was.Created, was.Since
	u.Reservations.Put(&r)
	return nil
}
