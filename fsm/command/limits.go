package command

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// A scoped credential is bound three times. What it asks for is checked first, so that a refusal does not depend on what lies
// outside. The view's predicates then keep that from the operation. Last, each change and the outcome are judged, so that an
// operation which forgets to ask is refused.

// applyWithinLimits applies an operation as far as the caller's limits allow.
func (t *txn) applyWithinLimits(op Operation) *record.Error {
	if t.Limits == nil {
		return op.apply(t)
	}
	switch op.(type) {
	case *Transact, *Undo: // These judge each step, against the state that it leaves.
		return op.apply(t)
	}
	if err := t.checkAsked(op); err != nil {
		return err
	}
	from := len(t.changes)
	if err := op.apply(t); err != nil {
		return err
	}
	t.collect()
	if !t.reachesResult(&t.result) {
		return t.OutOfScope("a part of what this request concerns")
	}
	return t.checkChanges(t.changes[from:])
}

// checkAsked refuses an operation that it does not list, unless the limits leave whole spaces.
func (t *txn) checkAsked(op Operation) *record.Error {
	switch op := op.(type) {
	case *CreateToken, *RevokeToken, *ResumeTokens:
		return t.OutOfScope("managing tokens")
	case *Update[record.Space], *Rename: // Their scope's space need not be the one that they change.
		return t.checkPlanner()
	case *Allocate:
		return t.checkTargets(op.Address, op.Owner)
	case *ImportAllocation, *PackedImport, *ImportClaim, *Reconcile, *AddFamily:
		return t.CheckSpace()
	case *Release:
		return t.checkTargets(op.Address, op.Owner)
	case *Renew:
		return t.checkTargets(op.Address, op.Owner)
	case *UpdateAllocation:
		return t.checkTargets(op.Address, op.Owner)
	case *TransferAddresses:
		return t.checkTargets(op.Address, op.Owner, op.ToOwner)
	case *Renumber:
		return t.checkTargets(netip.Addr{}, op.Owner)
	case *Attach:
		return t.checkTargets(op.Address)
	case *Lookup:
		return t.checkTargets(op.Address)
	case *CreateClaim:
		return t.checkTargets(netip.Addr{}, op.Spec.Owner)
	case *BindClaim:
		return t.checkTargets(netip.Addr{}, op.Owner)
	case *DeleteClaim:
		return t.checkTargets(netip.Addr{}, op.Owner)
	case *CreateReservation:
		if !t.Limits.AllowOwner(op.Spec.Owner) {
			return t.OutOfScope("a reservation for that client")
		}
		return t.checkTargets(op.Spec.Address)
	case *ImportCooldown:
		if !t.Limits.AllowOwner(op.Owner) {
			return t.OutOfScope("a cooldown of that holder")
		}
		return t.checkTargets(op.Address)
	case *DeleteReservation:
		return t.checkTargets(op.Address)
	case *ConfirmGrants:
		t.work += record.MaxCount
		return t.CheckClient(op.Client)
	case *CreateSubnet, *UpdateSubnet, *DeleteSubnet, *SplitSubnet, *MergeSubnets, *MoveSubnet, *Delegate, *Undelegate,
		*CreateBlock, *UpdateBlock, *DeleteBlock, *MoveBlock, *Update[record.Network]:
		if err := t.CheckSpace(); err != nil {
			return err
		}
		return t.checkPlanner()
	}
	if !t.Limits.WholeSpaces() {
		return t.OutOfScope("this call")
	}
	return t.CheckSpace()
}

// checkTargets passes over what is zero.
func (t *txn) checkTargets(addr netip.Addr, owners ...string) *record.Error {
	if err := t.CheckSpace(); err != nil {
		return err
	}
	for _, owner := range owners {
		if owner != "" && !t.Limits.AllowOwner(owner) {
			return t.OutOfScope("owner %q", owner)
		}
	}
	if addr.IsValid() && !t.ReachesAddress(t.SpaceID, addr) {
		return t.OutOfScope("%s", addr)
	}
	return nil
}

// checkPlanner keeps a credential for some owners from the plan, which serves the others too.
func (t *txn) checkPlanner() *record.Error {
	if len(t.Limits.OwnerPrefixes) > 0 {
		return t.OutOfScope("changing the plan")
	}
	return nil
}

// reachesResult catches a request that changes nothing, and would answer with what it has found.
func (t *txn) reachesResult(r *Result) bool {
	hidden := func(a *record.Allocation) bool { return !t.ReachesRecord(a) }
	return !slices.ContainsFunc(r.Holdings.Allocations, hidden) && !slices.ContainsFunc(r.Claim.Holdings.Allocations, hidden) &&
		reachesAny(t, r.Subnet) && reachesAny(t, r.Block) && reachesAny(t, r.Network) && reachesAny(t, r.Space) &&
		reachesAny(t, r.Reservation.Reservation) && (r.Claim.Claim == nil || !r.Claim.Claim.Pending() || t.ReachesClaim(r.Claim.Claim))
}

func reachesAny[T any](t *txn, r *T) bool { return r == nil || t.ReachesRecord(r) }

// checkChanges judges changes that have just been collected. The refusal names no record, since that may lie outside.
func (t *txn) checkChanges(changes []record.Change) *record.Error {
	if t.Limits == nil {
		return nil
	}
	t.work += len(changes)
	for _, c := range changes {
		if c.Revision = t.Revision(); query.IsLogged(&c) && c.Operation != record.Grow && !t.mayMake(&c) {
			return t.OutOfScope("the change that this request makes to a record of kind %s", query.KindOf(c.Record()))
		}
	}
	return nil
}

func (t *txn) mayMake(c *record.Change) bool {
	switch r := c.Record().(type) {
	case *record.Allocation:
		return t.mayMakeHolding(c)
	case *record.Reservation:
		return t.ReachesChange(c)
	case *record.Claim: // A bound one ends with its last address, which has been judged.
		return t.ReachesChange(c) || c.After == nil && !r.Pending() && t.Limits.AllowOwner(r.Owner)
	case *record.Cooldown: // It passes from one owner to the next.
		return t.ReachesAddress(r.Space, r.Address)
	case *record.Tenant: // Its first write gives it a record.
		return c.Before == nil && r.Name == t.Tenant
	case *record.Restore: // Only ConfirmGrants gets here.
		return true
	case record.Named:
		return len(t.Limits.OwnerPrefixes) == 0 && t.ReachesChange(c) && t.keepsBounds(c)
	}
	return false
}

func (t *txn) mayMakeHolding(c *record.Change) bool {
	was, is := as[record.Allocation](c.Before), as[record.Allocation](c.After)
	if is == nil {
		return t.ReachesChange(c)
	}
	var had []record.Target
	var members record.Members
	if was != nil {
		had, members = was.Targets(), was.Members()
	}
	has := is.Targets()
	for _, target := range has {
		if fixed := t.AllocationAt(target.Space, target.Address); !slices.ContainsFunc(had, target.SameAddress) &&
			(fixed == nil || !t.ReachesRecord(fixed)) {
			return false
		}
	}
	for _, m := range record.NewMembers(members, is.Members()) {
		if members.Contains(m) != is.Members().Contains(m) && !t.Limits.AllowOwner(m.Owner) {
			return false
		}
	}
	// A floating address follows its fixed one, or nobody could release that.
	follows := was != nil && was.Holder == is.Holder && slices.ContainsFunc(had, func(target record.Target) bool {
		return !slices.ContainsFunc(has, target.SameAddress) && t.ReachesAddress(target.Space, target.Address)
	})
	// A member may leave a group whose holder is another.
	leaves := was != nil && was.Holder == is.Holder && !slices.Equal(members, is.Members()) && t.ReachesAddress(is.Space, is.Address)
	return follows || leaves || t.ReachesChange(c)
}

// keepsBounds reports whether a change to the plan, which is within reach before and after, leaves the limits meaning no more than
// they did.
func (t *txn) keepsBounds(c *record.Change) bool {
	l := t.Limits
	inPlace := c.Before != nil && c.After != nil && query.RenameOf(c) == nil
	switch c.Record().(type) {
	case *record.Host, *record.Driver:
		return false
	case *record.Space:
		return inPlace && !l.WithinSpace()
	case *record.Network:
		return !l.WithinSpace() || inPlace && len(l.Subnets)+len(l.Blocks) == 0
	case *record.Subnet:
		was, is := as[record.Subnet](c.Before), as[record.Subnet](c.After)
		return !l.WithinSpace() || is == nil || was != nil && state.Contains(was.Prefix, is.Prefix) ||
			c.Operation == record.Split || c.Operation == record.Merge || len(l.Blocks) > 0 && len(l.Subnets) == 0
	case *record.Block:
		was, is := as[record.Block](c.Before), as[record.Block](c.After)
		beneath := func(b *record.Block) bool { return b == nil || t.InBlocks(t.Blocks.Named(b.Space, b.Parent)) }
		return !l.WithinSpace() || len(l.Subnets)+len(l.Networks) == 0 &&
			(beneath(was) && beneath(is) || inPlace && was.Parent == is.Parent && state.Covers(was.Prefixes, is.Prefixes))
	}
	return !l.WithinSpace()
}

// nameHolder names the holder of an address for a message, as far as the caller may know it.
func (t *txn) nameHolder(a *record.Allocation) string {
	if !t.ReachesRecord(a) {
		return outsider
	}
	return a.Holder.String()
}

const outsider = "someone outside this credential's scope"
