package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// The changes of some operations cannot be reversed one by one, since the state is sound only before and after all of them.

func opposite(operation record.Operation) record.Operation {
	switch operation {
	case record.Split:
		return record.Merge
	case record.Merge:
		return record.Split
	default:
		return operation
	}
}

// reverseWhole returns what reverses such a part, given its first change; or nil for any other part.
func (u *reversal) reverseWhole(first *record.Change) func(*record.Change) *record.Error {
	var do func() *record.Error
	switch operation, kind := first.Operation, query.KindOf(first.Record()); {
	case operation == record.Rename:
		do = u.renameBack
	case (operation == record.Split || operation == record.Merge) && kind == "subnet":
		do = u.reshapeBack
	case (operation == record.Split || operation == record.Merge) && kind == "reservation" &&
		as[record.Reservation](first.Record()).IsRange():
		do = u.recutRangesBack
	case (operation == record.Split || operation == record.Merge) && kind == "reservation" && first.After == nil:
		do = u.reserveGatewaysAgain
	case operation == record.Move && kind == "block":
		do = u.moveBlocksBack
	case operation == record.MoveToSpace:
		do = u.moveSpaceBack
	case operation == record.Transfer:
		do = u.handBack
	default:
		return nil
	}
	return func(c *record.Change) *record.Error {
		if err := u.enter(c); err != nil {
			return err
		}
		return do()
	}
}

// sides returns the records of one kind that the part found, and those that it left.
func sides[T any](u *reversal) (before, after []T) {
	for _, c := range u.order {
		if r := as[T](c.Before); r != nil {
			before = append(before, *r)
		}
		if r := as[T](c.After); r != nil {
			after = append(after, *r)
		}
	}
	return before, after
}

func errMalformedPart() *record.Error { return cannotUndo("its changes do not fit together") }

func (u *reversal) renameBack() *record.Error {
	c := u.order[0]
	was, named := c.Before.(record.Named)
	if !named || c.After == nil {
		return errMalformedPart()
	}
	u.net[keyOf(was)] = c
	return (&Rename{Kind: query.KindOf(was), Record: record.Ref{Name: query.NameOf(c.After)}, NewName: was.GetMeta().Name}).apply(u.txn)
}

func (u *reversal) reshapeBack() *record.Error {
	specs, left := sides[record.Subnet](u)
	r := &reshaping{txn: u.txn, routersBefore: u.revision.Revision}
	var had, has []netip.Prefix
	for _, n := range left {
		r.olds, has = append(r.olds, u.Subnets.Named(n.Space, n.Name)), append(has, n.Prefix)
	}
	for _, spec := range specs {
		had = append(had, spec.Prefix)
	}
	if len(had) == 0 || !slices.Equal(alloc.Merge(had, nil), alloc.Merge(has, nil)) {
		return errMalformedPart()
	}
	_, err := r.replaceBy(specs)
	return err
}

// reserveGatewaysAgain does as a merge does, which neither a cooldown nor a quota stops.
func (u *reversal) reserveGatewaysAgain() *record.Error {
	reservations, _ := sides[record.Reservation](u)
	for _, r := range reservations {
		if n := u.SubnetContaining(r.Space, r.Address); n == nil || !canKeep(n, r.Address, false) {
			return record.Precondition.Errorf(record.ReasonChangedSince,
				"%s can no longer be reserved; undo the later change first", r.Address)
		}
		if other := u.SubnetWithGateway(r.Space, r.Address); other != nil {
			return u.gatewayError(r.Address, other)
		}
		r.Revision, r.By = u.change(), u.origin.Actor
		u.Reservations.Put(&r)
	}
	return u.checkReservationsFit()
}

func (u *reversal) moveBlocksBack() *record.Error {
	specs, left := sides[record.Block](u)
	if len(specs) != len(u.order) || len(left) != len(u.order) {
		return errMalformedPart()
	}
	slices.Reverse(specs)
	return u.replaceBlocks(specs)
}

func (u *reversal) moveSpaceBack() *record.Error {
	home, owner := u.SpaceWithID(u.SpaceID), u.Tenant
	m := &relocation{txn: u.txn}
	var movedBlocks []record.Block
	var movedSubnets []record.Subnet
	m.blocks, movedBlocks = sides[record.Block](u)
	m.subnets, movedSubnets = sides[record.Subnet](u)
	slices.Reverse(m.blocks)
	arrived := slices.IndexFunc(u.order, func(c *record.Change) bool { return c.Before == nil })
	if arrived < 0 || len(m.blocks) != len(movedBlocks) || len(m.subnets) != len(movedSubnets) || len(m.blocks)+len(m.subnets) == 0 {
		return errMalformedPart()
	}
	if err := u.enter(u.order[arrived]); err != nil {
		return err
	}
	// It acts as the tenant of the space that is not public, whoever the records are for in the one that is.
	if u.SpaceID == record.PublicSpace {
		u.Tenant = owner
	}
	if home == nil || u.SpaceNamed(home.Name) == nil || u.SpaceNamed(home.Name).ID != home.ID {
		return errMalformedPart()
	}
	if len(m.blocks) > 0 {
		top := u.Blocks.Named(u.SpaceID, m.blocks[0].Name)
		if blocks, subnets := u.contentsOf(top); len(blocks) != len(m.blocks) || len(subnets) != len(m.subnets) {
			return record.Precondition.Errorf(record.ReasonInUse, "%s has gained subnets or blocks since; undo the later change first", top)
		}
	}
	return m.run(home)
}

func (u *reversal) handBack() *record.Error {
	h := u.beginHandover()
	for _, c := range u.order {
		var err *record.Error
		switch was := c.Before.(type) {
		case *record.Allocation:
			if c.After == nil {
				return errMalformedPart()
			}
			now := u.AllocationAt(was.Space, was.Address)
			if now.Holder == was.Holder { // Only a member was transferred.
				err = u.setMembers(now, was.Members())
				break
			}
			next := *now
			next.SetMembers(was.Members())
			next.Holder, next.Details, next.Created, next.Continues = was.Holder, was.Details, was.Created, was.FirstGranted()
			err = cmp.Or(u.checkGivenNothingSince(was), h.allocation(now, &next))
		case *record.Reservation:
			if c.After == nil {
				return errMalformedPart()
			}
			now, next := u.Reservations.Get(was), *was
			next.CoolUntil = now.CoolUntil
			err = h.reservation(now, next)
		}
		if left := as[record.Claim](c.After); left != nil {
			u.dropClaim(left)
		}
		if err != nil {
			return err
		}
	}
	claims, _ := sides[record.Claim](u)
	for _, c := range claims {
		if c.Pending() {
			c.Lease = u.lease(c.Lease.TTL)
			if err := u.checkRestoredClaim(&c); err != nil {
				return err
			}
		}
		if err := h.putClaim(c); err != nil {
			return err
		}
	}
	return cmp.Or(u.checkReservationsFit(), h.finish())
}

func (u *reversal) checkRestoredClaim(c *record.Claim) *record.Error {
	_, err := query.Find(u.View, u.Networks, c.Network)
	return cmp.Or(err, u.checkMAC(query.Segment{Network: c.Network}, c.Holder, c.MAC))
}

// checkReservationsFit refuses to hand back a reservation whose new client has taken the address since.
func (u *reversal) checkReservationsFit() *record.Error {
	reservations, _ := sides[record.Reservation](u)
	for _, r := range reservations {
		if a := u.AllocationAt(r.Space, r.Address); a != nil && !r.IsRange() && !r.IsFor(a.Holder, a.MAC) {
			return changedSince(a, a, nil)
		}
	}
	return nil
}
