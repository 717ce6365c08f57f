package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// TransferAddresses hands an address, or all that an owner has, to another holder. It sets Result.Holdings, Result.Count and
// Result.Repeated. Only a cluster admin may send one that names another tenant.
type TransferAddresses struct {
	Address netip.Addr `cbor:"1,keyasint,omitzero"`
	Owner   string     `cbor:"2,keyasint"`
	// Interface is nil for all of the owner's interfaces.
	Interface *string `cbor:"6,keyasint,omitzero"`
	// These stay as they are where they are not set.
	ToTenant    string      `cbor:"7,keyasint,omitzero"`
	ToOwner     string      `cbor:"8,keyasint,omitzero"`
	ToInterface *string     `cbor:"9,keyasint,omitzero"`
	MAC         *record.MAC `cbor:"10,keyasint,omitzero"`
	Hostname    *string     `cbor:"11,keyasint,omitzero"`
	IfRevision  uint64      `cbor:"12,keyasint,omitzero"`
	// Add lets the new holder have others of their family.
	Add bool `cbor:"13,keyasint,omitzero"`
}

// belongings are what changes hands.
type belongings struct {
	allocations  []*record.Allocation
	reservations []*record.Reservation
	claims       []*record.Claim
	// shared are the addresses of others that the owner is a member of.
	shared []*record.Allocation
}

func (op *TransferAddresses) successor(h record.Holder) record.Holder {
	return record.Holder{
		Tenant: cmp.Or(op.ToTenant, h.Tenant), Owner: cmp.Or(op.ToOwner, h.Owner),
		Interface: *cmp.Or(op.ToInterface, &h.Interface),
	}
}

func (op *TransferAddresses) apply(t *txn) *record.Error {
	if op.ToTenant != "" && op.ToTenant != t.Tenant {
		if t.SpaceID != record.PublicSpace {
			return record.Invalid.Errorf(record.ReasonInvalidField, "toTenant: only the public space has several tenants")
		}
		if _, err := query.Find(t.View, t.Tenants, op.ToTenant); err != nil {
			return err
		}
	}
	if a := t.AllocationAt(t.SpaceID, op.Address); a != nil && op.isDone(t, a) {
		t.result.Holdings, t.result.Repeated = t.HoldingsOf(a), true
		return nil
	}
	all, err := op.selected(t)
	if err = cmp.Or(err, checkRevisions(all.allocations, op.IfRevision), op.checkReceivers(t, all.allocations)); err != nil {
		return err
	}
	t.beginPart(record.Transfer)
	h := t.beginHandover()
	if err := op.handOver(h, all); err != nil {
		return err
	}
	if !op.Address.IsValid() {
		t.withdrawIntents(op.Owner, op.Interface)
	}
	t.result.Holdings = t.HoldingsOf(h.begun...)
	return cmp.Or(h.finish(), t.checkUndoable("name an interface or an address"))
}

// checkReceivers keeps two machines from becoming one interface by mistake. The receiver's own request would fit no more.
func (op *TransferAddresses) checkReceivers(t *txn, allocations []*record.Allocation) *record.Error {
	held := map[record.Holder][]*record.Allocation{}
	for _, a := range allocations {
		to := op.successor(a.Holder)
		if _, known := held[to]; !known {
			held[to] = t.CollectHeld(a.Space, to)
			t.work += len(held[to])
		}
		if !op.Add && holdsFamilyOf(held[to], a.Address) {
			return record.Exists.Errorf(record.ReasonHoldsOther,
				"the new holder has %s already; name another toInterface, or set add to give it both",
				t.nameHolders(slices.Values(held[to])))
		}
	}
	return nil
}

// isDone reports whether a has the holder that the request would give it.
func (op *TransferAddresses) isDone(t *txn, a *record.Allocation) bool {
	from := record.Holder{Tenant: t.Tenant, Owner: op.Owner, Interface: *cmp.Or(op.Interface, &a.Interface)}
	if t.Admin { // As in a lookup, a cluster admin need not name the tenant of an address.
		from.Tenant = a.Tenant
	}
	return op.successor(from) == a.Holder
}

func (op *TransferAddresses) selected(t *txn) (all belongings, err *record.Error) {
	if op.Address.IsValid() {
		return op.selectAddress(t)
	}
	if all.allocations, err = t.selectOwned(op.Owner, op.Interface); err != nil {
		return all, err
	}
	var moreReserved, moreClaimed bool
	all.reservations, moreReserved = seq.Take(seq.Filter(countWork(t, t.ReservationsOfOwner(t.Tenant, op.Owner)),
		func(r *record.Reservation) bool {
			return r.Space == t.SpaceID && r.Is(op.Owner, op.Interface) && t.ReachesRecord(r)
		}),
		query.MaxSelected)
	all.claims, moreClaimed = seq.Take(countWork(t, t.ClaimsOf(op.Owner, op.Interface)), query.MaxSelected)
	var moreShared bool
	all.shared, moreShared = t.selectUpTo(t.sharedWith(op.Owner, op.Interface), query.MaxSelected, maxSelectedBytes)
	switch holders := op.holders(all); {
	case moreReserved || moreClaimed || moreShared:
		return all, record.Invalid.Errorf(record.ReasonTooMany,
			"owner %q has more than %d reservations, claims or memberships; name an interface", op.Owner, query.MaxSelected)
	case len(holders) == 0:
		_, err = t.requireHeld(op.Owner, op.Interface, op.Address)
	case len(holders) > 1 && (op.ToInterface != nil || op.MAC != nil && *op.MAC != record.MAC{}):
		err = record.Invalid.Errorf(record.ReasonInvalidField,
			"interface: is required with toInterface or mac, since owner %q has several", op.Owner)
	case op.successor(holders[0]) == holders[0]:
		err = record.Invalid.Errorf(record.ReasonInvalidField, "toOwner: names the holder that it has; name another owner or interface")
	}
	return all, err
}

func (op *TransferAddresses) holders(all belongings) (holders []record.Holder) {
	for _, a := range all.shared {
		for _, m := range a.Members() {
			if m.Is(op.Owner, op.Interface) {
				holders = append(holders, record.Holder{Tenant: a.Tenant, Owner: m.Owner, Interface: m.Interface})
			}
		}
	}
	for _, a := range all.allocations {
		holders = append(holders, a.Holder)
	}
	for _, r := range all.reservations {
		holders = append(holders, r.Holder)
	}
	for _, c := range all.claims {
		holders = append(holders, c.Holder)
	}
	slices.SortFunc(holders, record.Holder.Compare)
	return slices.Compact(holders)
}

// selectAddress takes the other address of a renumbering along, and the claim of an interface that is left with nothing.
func (op *TransferAddresses) selectAddress(t *txn) (all belongings, err *record.Error) {
	found, err := t.Lookup(op.Address)
	if err != nil {
		return all, err
	}
	a := found.Allocations[0]
	if !a.Is(op.Owner, op.Interface) {
		return all, record.Precondition.Errorf(record.ReasonWrongHolder, "%s is held by %s; name that holder", a.Address, a.Holder)
	}
	all.allocations = found.Allocations
	if peer := t.peerOf(a); peer != nil {
		all.allocations = append(all.allocations, peer)
		slices.SortFunc(all.allocations, record.CompareAddresses)
	}
	if c := t.ClaimOf(a.Space, a.Holder); c != nil && seq.Count(countWork(t, t.HeldBy(a.Space, a.Holder))) == len(all.allocations) {
		all.claims = []*record.Claim{c}
	}
	return all, nil
}

func (op *TransferAddresses) handOver(h *handover, all belongings) *record.Error {
	for _, a := range all.allocations {
		next := *a
		next.Holder, next.Created, next.Continues = op.successor(a.Holder), h.wall, 0
		if op.describe(&next.Details); op.MAC == nil && op.Address.IsValid() && h.keepsMAC(a, all.allocations) {
			next.MAC = record.MAC{}
		}
		next.SetMembers(op.renamed(a.Members()))
		if err := cmp.Or(checkMembers(1, next.Members()), h.allocation(a, &next)); err != nil {
			return err
		}
		if r := h.ReservationAt(a.Space, a.Address); r != nil && (op.Address.IsValid() || r.Owner == "") &&
			!r.IsFor(next.Holder, next.MAC) {
			all.reservations = append(all.reservations, r)
		}
	}
	for _, r := range all.reservations {
		next := *r
		if a := h.AllocationAt(r.Space, r.Address); a == nil || r.IsRange() {
			next.Holder = op.successor(r.Holder)
		} else if next.Tenant = a.Tenant; !next.IsFor(a.Holder, a.MAC) {
			next.Holder, next.MAC = a.Holder, record.MAC{}
		}
		if err := h.reservation(r, next); err != nil {
			return err
		}
	}
	for _, c := range all.claims {
		if err := op.handOverClaim(h, c); err != nil {
			return err
		}
	}
	for _, a := range all.shared {
		if err := op.handOverMembership(h.txn, a); err != nil {
			return err
		}
	}
	h.result.Count = uint32(len(all.reservations) + len(all.claims) + len(all.shared))
	return nil
}

func (op *TransferAddresses) describe(d *record.Details) {
	d.MAC, d.Hostname = *cmp.Or(op.MAC, &d.MAC), *cmp.Or(op.Hostname, &d.Hostname)
}

// keepsMAC reports whether a's holder goes on using a's MAC with an address that is not among those that leave: on that link
// or, if the MAC lies in a pool, on any.
func (t *txn) keepsMAC(a *record.Allocation, leaving []*record.Allocation) bool {
	link, pooled := query.SegmentOf(t.SubnetContaining(a.Space, a.Address)), t.PoolOfMAC(a.Space, a.MAC) != nil
	return seq.Find(countWork(t, t.HeldBy(a.Space, a.Holder)), func(other *record.Allocation) bool {
		return other.MAC == a.MAC && (pooled || query.SegmentOf(t.SubnetContaining(a.Space, other.Address)) == link) &&
			!slices.ContainsFunc(leaving, func(b *record.Allocation) bool { return b.Address == other.Address })
	}) != nil
}

func (op *TransferAddresses) handOverClaim(h *handover, c *record.Claim) *record.Error {
	next := *c
	if next.Holder = op.successor(c.Holder); c.Pending() && next.Tenant != c.Tenant {
		return record.Precondition.Errorf(record.ReasonClaimPending,
			"%s waits for a host, and so cannot change tenant; bind it or delete it", c)
	}
	op.describe(&next.Details)
	h.dropClaim(c)
	if c.Pending() {
		return cmp.Or(h.putClaim(next), h.checkMAC(query.Segment{Network: c.Network}, next.Holder, next.MAC))
	}
	if h.ClaimOf(c.Space, next.Holder) != nil {
		return nil // The new holder's own claim has the addresses now.
	}
	return h.putClaim(next)
}
