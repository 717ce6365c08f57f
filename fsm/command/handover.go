package command

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// handover gives records other holders, or another space. Several may need to change together, so it checks them only at the end.
type handover struct {
	*txn
	// begun are the new holdings, and left the holders that have lost something.
	begun []*record.Allocation
	left  []record.Holder
	// before has the usage of the tenants that gain something.
	before []tenantUsage
}

type tenantUsage struct {
	tenant string
	record.QuotaUsage
}

func (t *txn) beginHandover() *handover { return &handover{txn: t} }

func (h *handover) noteUsage(tenant string) {
	if !slices.ContainsFunc(h.before, func(u tenantUsage) bool { return u.tenant == tenant }) {
		h.before = append(h.before, tenantUsage{tenant, h.QuotaUsageOf(tenant)})
	}
}

// begin records a new holding. Its revision is new, so that the last holder's fencing token is old.
func (h *handover) begin(a *record.Allocation) {
	a.Revision, a.Since, a.Touched, a.By = h.change(), h.change(), h.Now, h.origin.Actor
	h.PutAllocation(a)
	h.begun = append(h.begun, a)
}

// allocation puts next in the place of a. Between tenants those are two changes, so that each sees only its own record.
func (h *handover) allocation(a, next *record.Allocation) *record.Error {
	if a.IsDelegated() || next.IsDelegated() {
		return record.Precondition.Errorf(record.ReasonDelegated,
			"%s would go to or from a driver client, which would not know of that; transfer it there", a)
	}
	if next.Tenant != a.Tenant && len(a.Members()) > 0 {
		return record.Precondition.Errorf(record.ReasonInUse, "%s has members, which stay with their tenant; remove them first", a.Address)
	}
	if err := h.checkGain(a.Tenant, next.Tenant, a.Address, next.Bytes()-a.Bytes()); err != nil {
		return err
	}
	if h.change(); next.Tenant != a.Tenant {
		h.DeleteAllocation(a)
	}
	h.addHistory(a, nil, record.CauseTransferred)
	h.trackHandover(a, next)
	h.begin(next)
	h.left = append(h.left, a.Holder)
	return nil
}

// reservation is allocation for a reservation.
func (h *handover) reservation(r *record.Reservation, next record.Reservation) *record.Error {
	if err := h.checkGain(r.Tenant, next.Tenant, r.Address, next.Bytes()-r.Bytes()); err != nil {
		return err
	}
	if next.Revision, next.By = h.change(), h.origin.Actor; next.Tenant != r.Tenant {
		h.Reservations.Delete(r)
	}
	h.Reservations.Put(&next)
	return nil
}

func (h *handover) checkGain(from, to string, addr netip.Addr, growth int64) *record.Error {
	if n := h.SubnetContaining(h.SpaceID, addr); from != to && !n.Shared && n.Tenant != "" && n.Tenant != to {
		return record.Precondition.Errorf(record.ReasonAssignedElsewhere, "tenant %q may not use %s; share that subnet first", to, n)
	}
	h.noteUsage(to)
	return h.checkBudget(growth)
}

func (h *handover) putClaim(c record.Claim) *record.Error {
	if other := h.ClaimOf(c.Space, c.Holder); other != nil || c.Pending() && seq.First(h.HeldBy(c.Space, c.Holder)) != nil {
		return record.Exists.Errorf(record.ReasonHoldsOther,
			"%s cannot take a claim beside what it has in space %q; delete one of the two first", c.Holder, h.Space)
	}
	c.Revision, c.By = h.change(), h.origin.Actor
	h.Claims.Put(&c)
	return nil
}

// finish drops the claims that are left without addresses, and says whether all may stay as it is now.
func (h *handover) finish() *record.Error {
	for _, holder := range h.left {
		if c := h.ClaimOf(h.SpaceID, holder); c != nil && !c.Pending() && seq.First(h.HeldBy(h.SpaceID, holder)) == nil {
			h.dropClaim(c)
		}
	}
	type macUse struct {
		record.Holder
		record.MAC
		query.Segment
	}
	holders, macs := map[record.Holder]bool{}, map[macUse]bool{}
	for _, a := range h.begun {
		use := macUse{a.Holder, a.MAC, query.SegmentOf(h.SubnetContaining(a.Space, a.Address))}
		err := h.checkTies(h.AllocationAt(a.Space, a.Address))
		if err == nil && !holders[a.Holder] {
			err = h.checkHolder(a)
		}
		if err == nil && !macs[use] {
			err = h.checkMAC(use.Segment, a.Holder, a.MAC)
		}
		if holders[a.Holder], macs[use] = true, true; err != nil {
			return err
		}
	}
	for _, u := range h.before {
		if err := h.checkQuotas(h.Tenants.Named(0, u.tenant), u.QuotaUsage, h.QuotaUsageOf(u.tenant)); err != nil {
			return err
		}
	}
	return nil
}

func (h *handover) checkHolder(a *record.Allocation) *record.Error {
	if c := h.ClaimOf(a.Space, a.Holder); c != nil && c.Pending() {
		return record.Precondition.Errorf(record.ReasonClaimPending, "%s waits for a host; bind it or delete it", c)
	}
	held := h.CollectHeld(a.Space, a.Holder)
	h.work += len(held)
	return checkBeside(held, 0, a.Floating)
}

// checkTies looks at the records that a shares its holder or its tenant with.
func (h *handover) checkTies(a *record.Allocation) *record.Error {
	if r := h.ReservationAt(a.Space, a.Address); r != nil && !r.IsFor(a.Holder, a.MAC) {
		return record.Precondition.Errorf(record.ReasonAddressReserved,
			"%s is reserved for another; delete that reservation first", a.Address)
	}
	if peer := h.peerOf(a); a.Renumbering != nil && (peer == nil || peer.Holder != a.Holder) {
		return renumberingError(a)
	}
	foreign := func(other *record.Allocation) bool { return other != nil && other.Tenant != a.Tenant }
	if seq.Find(countWork(h.txn, h.AttachedTo(a.Space, a.Address)), foreign) != nil ||
		slices.ContainsFunc(a.Targets(), func(to record.Target) bool { return foreign(h.AllocationAt(to.Space, to.Address)) }) {
		return record.Precondition.Errorf(record.ReasonInUse,
			"%s is attached to an address that stays with its tenant; detach the floating one first", a.Address)
	}
	return nil
}
