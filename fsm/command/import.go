package command

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// An import is mostly ordinary commands with Caller.Importing set. Those below make what no single request could.

// importsInto reports whether the command may put a holder in n although it is draining.
func (t *txn) importsInto(n *state.Subnet) bool { return t.importing && t.MayEdit(n) }

// allowImport lets an import break a rule that format 1 lacks, so that what was stored under that
// comes back whole. It sets Result.Excused.
func (t *txn) allowImport(err *record.Error) *record.Error {
	if err == nil || !t.importing || !t.HasFormat(2) {
		return err
	}
	t.result.Excused = err
	return nil
}

// leaseUntil returns a term that ends at a wall time in Unix nanoseconds, or nil for zero.
func (t *txn) leaseUntil(ends int64, ttl time.Duration) *record.Lease {
	if ends == 0 {
		return nil
	}
	left := max(time.Duration(ends-t.wall), time.Second)
	if ttl == 0 {
		ttl = left.Round(time.Second)
	}
	return &record.Lease{TTL: ttl, Deadline: t.Now + left, Ends: ends}
}

// ImportAllocation adds an address to what an interface holds.
type ImportAllocation struct {
	Address netip.Addr `cbor:"2,keyasint"`
	record.Holder
	record.Details
	// Host need not exist any more.
	Host     string `cbor:"9,keyasint,omitzero"`
	Floating bool   `cbor:"10,keyasint,omitzero"`
	// Ends is wall time in Unix nanoseconds, and zero if it is permanent.
	Ends int64         `cbor:"11,keyasint,omitzero"`
	TTL  time.Duration `cbor:"12,keyasint,omitzero"`

	AllowGateway bool `cbor:"13,keyasint,omitzero" since:"2"`
	// Handover has no Until.
	Handover *record.Handover `cbor:"14,keyasint,omitzero" since:"2"`
	// Renumbering holds from the import of the second of its two addresses on.
	Renumbering *record.Renumbering `cbor:"15,keyasint,omitzero" since:"2"`
	Members     record.Members      `cbor:"45,keyasint,omitzero" since:"2"`
}

func (op *ImportAllocation) apply(t *txn) *record.Error {
	holder := t.HolderOf(op.Owner, op.Interface)
	held := t.CollectHeld(t.SpaceID, holder)
	t.work += len(held)
	switch claim := t.ClaimOf(t.SpaceID, holder); {
	case claim != nil && claim.Pending():
		return record.Precondition.Errorf(record.ReasonClaimPending, "%s waits for a host; bind it or delete it", claim)
	case len(held) >= 2*record.MaxCount:
		return record.Invalid.Errorf(record.ReasonTooMany,
			"%s would hold more than %d addresses; give each its own interface", holder, 2*record.MaxCount)
	}
	if err := cmp.Or(checkBeside(held, 1, op.Floating), checkCopies(len(held)+1, &op.Details, 2*maxCopiedBytes)); err != nil {
		return err
	}
	request := &Allocate{
		Owner: op.Owner, Interface: op.Interface, Addresses: []netip.Addr{op.Address}, Details: op.Details, AllowGateway: true,
		Floating: op.Floating, Members: op.Members,
	}
	granted, err := request.grant(t, nil, 0, func(a *record.Allocation) {
		a.Host, a.Lease, a.SoleFamily, a.AllowGateway = op.Host, t.leaseUntil(op.Ends, op.TTL), true, op.AllowGateway
		if h := op.Handover; h != nil {
			a.Handover = &record.Handover{MAC: h.MAC, Until: t.Now + max(time.Duration(h.Ends-t.wall), time.Second), Ends: h.Ends}
			a.InUseUntil = max(a.InUseUntil, a.Handover.Until)
		}
	})
	if t.result.Created = true; err == nil && t.HasFormat(2) {
		t.result.Excused = cmp.Or(t.result.Excused, t.checkPlacement(granted[0]))
	}
	if err == nil && op.Renumbering != nil {
		return t.importRenumbering(granted[0], op.Renumbering)
	}
	return err
}

// PackedImport is an [ImportAllocation] in an encoding that is quicker to write and to read, and that format 1 lacks.
type PackedImport ImportAllocation

func (op *PackedImport) apply(t *txn) *record.Error { return (*ImportAllocation)(op).apply(t) }

func (op *PackedImport) Pack(p *codec.Packer) {
	p.Addr(&op.Address)
	p.Text(&op.Tenant, &op.Owner, &op.Interface, &op.Host)
	noted, shared := op.Notes != record.Notes{}, op.Members != nil
	p.Flags(&op.Floating, &op.AllowGateway, &noted, &shared)
	codec.PackNumber(p, &op.Ends)
	codec.PackNumber(p, &op.TTL)
	op.PackDetails(p, noted)
	codec.PackRare(p, &op.Handover)
	if codec.PackRare(p, &op.Renumbering); shared {
		p.CBOR(&op.Members)
	}
}

func (t *txn) importRenumbering(a *record.Allocation, r *record.Renumbering) *record.Error {
	switch peer := t.AllocationAt(a.Space, r.Peer); {
	case peer == nil:
	case peer.Holder != a.Holder || peer.Renumbering != nil || peer.Address == a.Address || peer.Address.Is4() != a.Address.Is4():
		return record.Precondition.Errorf(record.ReasonRenumbering,
			"%s cannot be in a renumbering with %s; that needs another address of its family and its holder, which is in none", a, r.Peer)
	default:
		t.revise(a, func(next *record.Allocation) { next.Renumbering = r })
		t.revise(peer, func(next *record.Allocation) {
			next.Renumbering = &record.Renumbering{Peer: a.Address, Leaving: !r.Leaving}
		})
	}
	return nil
}

// checkPlacement says why no request could have had what an import has brought, or returns nil.
func (t *txn) checkPlacement(a *record.Allocation) *record.Error {
	if other := t.SubnetWithGateway(a.Space, a.Address); other != nil && !t.IsRouter(a) {
		return t.gatewayError(a.Address, other)
	}
	if host := t.Hosts.Named(0, a.Host); host != nil {
		return checkServes(t.SubnetContaining(a.Space, a.Address), host.Name, host.SelectorLabels())
	}
	return nil
}

// ImportClaim adds a claim: a pending one, or with Spec.Host one whose addresses are held already.
type ImportClaim struct {
	Spec record.Claim `cbor:"1,keyasint"`
	// Ends is when a pending one lapses, as wall time in Unix nanoseconds.
	Ends int64 `cbor:"2,keyasint,omitzero"`
}

func (op *ImportClaim) apply(t *txn) *record.Error {
	c := op.Spec
	if c.Host == "" {
		return (&CreateClaim{Spec: c, BindWithin: max(time.Duration(op.Ends-t.wall), time.Second)}).apply(t)
	}
	c.Space, c.Tenant, c.Count, c.Lease, c.Needs = t.SpaceID, t.Tenant, max(c.Count, 1), nil, [2]uint16{}
	switch {
	case t.ClaimOf(c.Space, c.Holder) != nil:
		return record.Exists.Errorf(record.ReasonHoldsOther, "%s exists already", &c)
	case seq.First(t.HeldBy(c.Space, c.Holder)) == nil:
		return record.Precondition.Errorf(record.ReasonAddressNotHeld, "%s is bound, but its holder has no address; import those first", &c)
	}
	if err := t.checkBudget(c.Bytes()); err != nil {
		return err
	}
	c.Revision, c.Created, c.By = t.change(), t.wall, t.origin.Actor
	t.Claims.Put(&c)
	t.result.Created = true
	return nil
}

// ImportCooldown lets an address rest that the tenant gave up elsewhere.
type ImportCooldown struct {
	Address netip.Addr `cbor:"2,keyasint"`
	record.Holder
	MAC record.MAC `cbor:"6,keyasint,omitzero"`
	// These are the three times of a [record.Cooldown], as wall time in Unix nanoseconds. The last two may be zero.
	Ends           int64 `cbor:"7,keyasint"`
	QuarantineEnds int64 `cbor:"8,keyasint,omitzero"`
	InUseEnds      int64 `cbor:"9,keyasint,omitzero"`
}

func (op *ImportCooldown) apply(t *txn) *record.Error {
	c := &record.Cooldown{
		Address: op.Address, Holder: t.HolderOf(op.Owner, op.Interface), MAC: op.MAC,
		Until: t.Now + max(time.Duration(op.Ends-t.wall), time.Second), Ends: op.Ends,
	}
	inClusterTime := func(ends int64) time.Duration {
		if ends == 0 {
			return 0
		}
		return c.Until - max(time.Duration(op.Ends-ends), 0)
	}
	c.QuarantineUntil, c.InUseUntil = inClusterTime(op.QuarantineEnds), inClusterTime(op.InUseEnds)
	if err := t.checkMayCool(c); err != nil {
		return err
	}
	t.change()
	c.Space, t.result.Created = t.SpaceID, true
	t.Cooldowns.Put(c)
	return nil
}

// checkMayCool lets a tenant rest only what it could have held. A cooldown in its own space needs no subnet.
func (t *txn) checkMayCool(c *record.Cooldown) *record.Error {
	n := t.SubnetContaining(t.SpaceID, c.Address)
	if n != nil || t.SpaceID == record.PublicSpace {
		request := &Allocate{Address: c.Address}
		_, err := request.namedSubnet(t)
		if err == nil && !t.MayUse(n) {
			_, err = request.sources(t, n)
		}
		if err == nil && !t.MayEdit(n) {
			err = checkNotDelegated(n, "leave the cooldown out")
		}
		if err != nil {
			return err
		}
	}
	switch reserved := t.ReservationCovering(t.SpaceID, c.Address); {
	case t.IsHeld(t.SpaceID, c.Address):
		return record.Exists.Errorf(record.ReasonAddressTaken, "%s has a holder", c.Address)
	case t.CooldownAt(t.SpaceID, c.Address) != nil:
		return record.Precondition.Errorf(record.ReasonAddressCooling, "%s is not available", c.Address)
	case reserved != nil && reserved.Tenant != t.Tenant:
		return record.Precondition.Errorf(record.ReasonAddressReserved, "%s is reserved by another tenant", c.Address)
	}
	if err := t.checkBudget(c.Bytes()); err != nil || t.ReservationAt(t.SpaceID, c.Address) != nil {
		return err
	}
	if err := t.checkAddressQuota(1); err != nil || n == nil {
		return err
	}
	return (&picker{txn: t, op: &Allocate{Owner: c.Owner, Interface: c.Interface, Address: c.Address}}).confirm(n, c.Address)
}
