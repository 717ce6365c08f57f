package command

import (
	"cmp"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has an undo put back allocations, reservations, claims and cooldowns.

func (u *reversal) restoreAllocation(c *record.Change, now, was *record.Allocation) (err *record.Error) {
	switch {
	case was == nil:
		return (&Release{Owner: now.Owner, Interface: &now.Interface, Address: now.Address}).apply(u.txn)
	case now == nil:
		err = u.holdAgain(was, c.Subnet)
	default:
		err = u.editBack(now, was, as[record.Allocation](c.After))
	}
	if err != nil {
		return err
	}
	a := u.AllocationAt(was.Space, was.Address)
	if a.Host != was.Host || was.InUseUntil > max(a.InUseUntil, u.Now) {
		a = u.revise(a, func(next *record.Allocation) {
			if next.Host = was.Host; was.InUseUntil > a.InUseUntil {
				next.InUseUntil = was.InUseUntil
			}
		})
	}
	if was.Handover != nil && was.Handover.Until > u.Now && a.Handover == nil && (now == nil || now.MAC == was.MAC) {
		a = u.revise(a, func(next *record.Allocation) { next.Handover = was.Handover })
	}
	if !codec.Same(a.Renumbering, was.Renumbering) {
		a = u.revise(a, func(next *record.Allocation) { next.Renumbering = was.Renumbering })
	}
	if slices.Equal(a.Targets(), was.Targets()) {
		return nil
	}
	var fixed []FixedRef
	for _, target := range was.Targets() {
		fixed = append(fixed, FixedRef{Address: target.Address, Space: target.SpaceName})
	}
	targets, err := u.findTargets(fixed)
	if err == nil {
		_, err = u.attach(a, targets)
	}
	return err
}

// holdAgain begins a new holding, with the age of the old one. A lease gets its full length, since its holder could not renew it.
func (u *reversal) holdAgain(was *record.Allocation, subnet *record.SubnetInfo) *record.Error {
	if err := u.checkGivenNothingSince(was); err != nil {
		return err
	}
	// An import takes whoever holds a subnet's own gateway for its router.
	n := u.SubnetContaining(was.Space, was.Address)
	if n != nil && n.Gateway == was.Address && subnet.Gateway != was.Address && !was.AllowGateway {
		return u.gatewayError(was.Address, n)
	}
	u.yieldCooldown(&record.Cooldown{Space: was.Space, Address: was.Address, Holder: was.Holder})
	op := &ImportAllocation{
		Address: was.Address, Holder: was.Holder, Details: was.Details, Host: was.Host, Floating: was.Floating,
		AllowGateway: was.AllowGateway, Members: was.Members(),
	}
	if err := op.apply(u.txn); err != nil {
		return err
	}
	u.revise(u.AllocationAt(was.Space, was.Address), func(a *record.Allocation) {
		if a.Created, a.Continues, a.SoleFamily = was.Created, was.FirstGranted(), was.SoleFamily; was.IsLease() {
			a.Lease = u.lease(was.Lease.TTL)
		}
	})
	return nil
}

// checkGivenNothingSince refuses to give an address back to a holder that has another in its place. Its own request would fit no more.
func (u *reversal) checkGivenNothingSince(was *record.Allocation) *record.Error {
	newer := seq.Filter(u.HeldBy(was.Space, was.Holder), func(a *record.Allocation) bool { return a.FirstGranted() > u.revision.Revision })
	if held := u.nameHolders(newer); held != "" {
		return record.Exists.Errorf(record.ReasonHoldsOther,
			"the holder of %s has been given %s since; undo the later change first", was.Address, held)
	}
	return nil
}

// yieldCooldown lets a holder have an address whose cooldown the revision started. The cooldown stays until it is
// taken, since a driver's grant lasts only while something occupies the address.
func (u *reversal) yieldCooldown(to *record.Cooldown) {
	c, now := u.net[keyOf(to)], u.CooldownAt(to.Space, to.Address)
	if c != nil && c.Before == nil && now != nil && codec.Same(now, as[record.Cooldown](c.After)) {
		to.Until, to.Ends = now.Until, now.Ends
		u.Cooldowns.Put(to)
	}
}

// editBack leaves the lease alone unless the change had set it.
func (u *reversal) editBack(now, was, left *record.Allocation) *record.Error {
	op := &UpdateAllocation{
		Address: was.Address, Details: was.Details, AllowGateway: was.AllowGateway, Members: was.Members(),
		Fields: append(codec.MaskNames[record.Details](), "allow_gateway", "members"),
	}
	if now.IsLease() != was.IsLease() || left != nil && !codec.Same(left.Lease, was.Lease) {
		if op.Fields = append(op.Fields, "ttl"); was.IsLease() {
			op.TTL = was.Lease.TTL
		}
	}
	return op.apply(u.txn)
}

func (u *reversal) restoreReservation(now, was *record.Reservation) *record.Error {
	if was == nil {
		return (&DeleteReservation{Address: now.Address, Last: now.Last}).apply(u.txn)
	}
	if was.IsRange() {
		return u.restoreRange(was)
	}
	// A cooldown gives a MAC no right to its address, so the reservation passes through the hands of an owner.
	spec := *was
	if c := u.CooldownAt(was.Space, was.Address); c != nil {
		spec.Owner = cmp.Or(spec.Owner, was.Client())
		u.yieldCooldown(&record.Cooldown{Space: c.Space, Address: c.Address, Holder: spec.Holder})
	}
	if err := (&CreateReservation{Spec: spec}).apply(u.txn); err != nil {
		return err
	}
	r := *u.ReservationAt(was.Space, was.Address)
	r.Holder, r.Created = was.Holder, was.Created
	u.Reservations.Put(&r)
	return nil
}

// withdrawClaim removes a claim that the revision made or bound, and leaves its addresses alone.
func (u *reversal) withdrawClaim(c *record.Change) *record.Error {
	left, was := as[record.Claim](c.After), as[record.Claim](c.Before)
	if left != nil && (was == nil || was.Pending() || left.Pending()) {
		u.dropClaim(left)
	}
	return nil
}

func (u *reversal) restoreClaim(c *record.Change) *record.Error {
	was := as[record.Claim](c.Before)
	if was == nil {
		return nil
	}
	if err := u.enter(c); err != nil {
		return err
	}
	if u.ClaimOf(was.Space, was.Holder) != nil {
		return (&BindClaim{Owner: was.Owner, Interface: was.Interface, Host: was.Host}).apply(u.txn)
	}
	var op Operation = &ImportClaim{Spec: *was}
	if was.Pending() {
		op = &CreateClaim{Spec: *was, BindWithin: was.Lease.TTL, admitted: true}
	}
	_, err := u.hostLabels(was.Host)
	if err == nil {
		err = op.apply(u.txn)
	}
	if err != nil {
		return err
	}
	restored := *u.ClaimOf(was.Space, was.Holder)
	restored.Created = was.Created
	u.Claims.Put(&restored)
	return nil
}

// touchesHolder reports whether the revision also changed who holds or reserves the address of a cooldown.
func (u *reversal) touchesHolder(c *record.Cooldown) bool {
	return u.net[keyOf(&record.Allocation{Space: c.Space, Address: c.Address})] != nil ||
		u.net[keyOf(&record.Reservation{Space: c.Space, Address: c.Address})] != nil
}

// restoreCooldown brings back what is left of a cooldown that the revision ended, and ends one that it began by itself.
// One that the undo has begun stays, since a machine may be using the address.
func (u *reversal) restoreCooldown(c *record.Change) *record.Error {
	was, left := as[record.Cooldown](c.Before), as[record.Cooldown](c.After)
	r := cmp.Or(was, left)
	if r == nil {
		return nil
	}
	now := u.CooldownAt(r.Space, r.Address)
	if was == nil {
		if u.touchesHolder(r) || !codec.Same(now, left) {
			return nil
		}
		if err := u.enter(c); err != nil {
			return err
		}
		return u.endCooldown(r.Address)
	}
	if left != nil || was.Until <= u.Now {
		return nil
	}
	if err := u.enter(c); err != nil {
		return err
	}
	n := u.SubnetContaining(r.Space, r.Address)
	switch held := u.AllocationAt(r.Space, r.Address); {
	case held != nil:
		return changedSince(held, held, nil)
	case now != nil && now.Tenant == was.Tenant:
		u.Cooldowns.Put(longerCooldown(now, was))
		return nil
	case now != nil:
		return changedSince(was, now, nil)
	case n != nil && n.Driver != "" && u.touchesHolder(was):
		return nil // The address is on its way back to the driver, which decides who gets it next.
	case n != nil && n.Driver != "":
		return record.Precondition.Errorf(record.ReasonDriverDecides,
			"%s has gone back to its driver, so it cannot cool down here", query.NameOf(was))
	}
	if u.ReservationAt(r.Space, r.Address) == nil {
		if err := u.checkAddressQuota(1); err != nil {
			return err
		}
	}
	if err := u.checkBudget(was.Bytes()); err != nil {
		return err
	}
	u.Cooldowns.Put(was)
	return nil
}

// longerCooldown keeps an address from all whom either of two cooldowns keeps it from, for as long as either does.
func longerCooldown(a, b *record.Cooldown) *record.Cooldown {
	if b.InUseUntil >= a.InUseUntil {
		a, b = b, a
	}
	c := *a
	if b.Until > a.Until {
		c.Ends = b.Ends
	}
	c.Until, c.QuarantineUntil = max(a.Until, b.Until), max(a.QuarantineUntil, b.QuarantineUntil)
	if b.InUseUntil > 0 && (a.MAC != b.MAC || a.Holder != b.Holder) {
		c.Holder, c.MAC = record.Holder{Tenant: a.Tenant}, record.MAC{} // Either of two machines may have it, so neither gets it.
	}
	return &c
}
