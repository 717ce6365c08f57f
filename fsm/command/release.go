package command

import (
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// Release frees what an owner holds, or with Force an address whoever in the
// tenant holds it. It sets Result.Holdings to what was freed. Without Address it
// also withdraws the owner's pending claims, and its requests that wait for a driver. If that is
// too much for one command, it does a part and sets Result.More. Where the owner is only a member, it leaves: see Result.Left.
type Release struct {
	Owner string
	// Interface is nil for all of the owner's interfaces.
	Interface  *string
	Address    netip.Addr
	Force      bool
	IfRevision uint64
	Quarantine time.Duration
	// EndCooling releases nothing, but ends the cooldown or quarantine of Address.
	EndCooling bool
	// Unused says that the holder has let go, whatever its InUseUntil.
	Unused bool
}

func (op *Release) apply(t *txn) *record.Error {
	if op.EndCooling {
		return t.endCooldown(op.Address)
	}
	freed, err := op.selected(t)
	inSteps := t.HasFormat(2) && !op.Address.IsValid() && op.IfRevision == 0
	if err != nil && inSteps {
		freed, t.result.More = t.selectUpTo(t.owned(op.Owner, op.Interface), stepRecords, TenantAllowance.Bytes)
		err = nil
	}
	if err != nil {
		return err
	}
	if err := checkRevisions(freed, op.IfRevision); err != nil {
		return err
	}
	if !op.Address.IsValid() && op.IfRevision == 0 {
		claims, more := seq.Take(seq.Filter(countWork(t, t.ClaimsOf(op.Owner, op.Interface)), (*record.Claim).Pending), query.MaxSelected)
		if t.result.More = t.result.More || more; more && !inSteps {
			return record.Invalid.Errorf(record.ReasonTooMany,
				"owner %q has more than %d pending claims; name an interface", op.Owner, query.MaxSelected)
		}
		for _, c := range claims {
			t.dropClaim(c)
		}
		t.withdrawIntents(op.Owner, op.Interface)
	}
	if err := op.leaveShared(t); err != nil {
		return err
	}
	cause := record.CauseReleased
	if op.Force {
		cause = record.CauseForced
	}
	t.result.Holdings = t.HoldingsOf(freed...)
	if op.Unused {
		for i, a := range freed {
			freed[i] = new(*a)
			freed[i].InUseUntil = 0
		}
	}
	t.endAll(freed, cause, op.Quarantine)
	return nil
}

// selected returns what the request refers to, in address order.
func (op *Release) selected(t *txn) ([]*record.Allocation, *record.Error) {
	if !op.Address.IsValid() {
		return t.selectOwned(op.Owner, op.Interface)
	}
	switch a := t.AllocationAt(t.SpaceID, op.Address); {
	case a == nil, a.Tenant != t.Tenant && !t.Sees(t.SubnetContaining(t.SpaceID, a.Address)):
		return nil, nil
	case a.Tenant != t.Tenant:
		return nil, record.Precondition.Errorf(record.ReasonWrongHolder,
			"%s is held by another tenant, which alone can release it", op.Address)
	case !t.ReachesRecord(a) && op.Force:
		return nil, t.OutOfScope("the holder of %s", op.Address)
	case !t.ReachesRecord(a) && !op.isByMember(t, a):
		return nil, record.Precondition.Errorf(record.ReasonWrongHolder, "%s is held by %s, and stays so", op.Address, outsider)
	case op.Force || a.Is(op.Owner, op.Interface):
		return []*record.Allocation{a}, nil
	case op.isByMember(t, a):
		return nil, nil
	default:
		return nil, record.Precondition.Errorf(record.ReasonWrongHolder,
			"%s is held by %s; name that holder, or set force", op.Address, a.Holder)
	}
}

// endAll ends floating addresses first, since ending a fixed one revises them.
func (t *txn) endAll(held []*record.Allocation, cause record.Cause, quarantine time.Duration) {
	for _, floating := range []bool{true, false} {
		for _, a := range held {
			if a.Floating == floating {
				t.end(a, cause, quarantine)
			}
		}
	}
}

// end gives an address up. In a renumbering, the other address is what is left, and takes its floating addresses.
func (t *txn) end(a *record.Allocation, cause record.Cause, quarantine time.Duration) {
	t.change()
	peer := t.peerOf(a)
	for _, floating := range slices.Collect(t.AttachedTo(a.Space, a.Address)) {
		t.setTargets(floating, t.targetsAfter(floating, a, peer))
	}
	if peer != nil {
		t.revise(peer, func(next *record.Allocation) { next.Renumbering = nil })
	}
	n := t.SubnetContaining(a.Space, a.Address)
	t.DeleteAllocation(a)
	t.startCooldown(n, a, quarantine)
	t.releaseAddressGrants(a.Space, a.Address)
	t.addHistory(a, n.Info, cause)
	if c := t.ClaimOf(a.Space, a.Holder); c != nil && seq.First(t.HeldBy(a.Space, a.Holder)) == nil {
		t.dropClaim(c)
	}
}

func (op *Release) Pack(p *codec.Packer) {
	named := op.Interface != nil
	if p.Flags(&op.Force, &op.EndCooling, &op.Unused, &named); named && p.Reading {
		op.Interface = new(string)
	}
	if p.Text(&op.Owner); named {
		p.Text(op.Interface)
	}
	p.Addr(&op.Address)
	codec.PackNumber(p, &op.IfRevision)
	codec.PackNumber(p, &op.Quarantine)
}

// entersHistory leaves out a holding that ends in the revision in which it began. Nobody has seen it, and the next may begin there too.
func (t *txn) entersHistory(a *record.Allocation) bool {
	return t.Settings().HistoryCount != 0 && t.Settings().HistoryAge != 0 && a.Since != t.Revision()
}

// addHistory adds a holding that has just ended to the history. It only counts under format 2, where the change log has the rest.
func (t *txn) addHistory(a *record.Allocation, subnet *record.SubnetInfo, cause record.Cause) {
	switch t.cause = cause; {
	case !t.entersHistory(a):
	case t.HasFormat(2):
		t.SetEndings(a.Tenant, t.Endings(a.Tenant)+1)
	default:
		t.History.Put(&record.HistoryEntry{
			Allocation: a, Subnet: subnet.WithoutOptions(), Cause: cause, Ended: t.wall, At: t.Now, Revision: t.Revision(),
			Actor: t.origin.Actor,
		})
		t.PruneHistory(1)
	}
}
