package fsm

import (
	"cmp"
	"net/netip"
	"time"
)

// An import is mostly ordinary commands with Caller.Importing set. The two below make what
// no single request could.

// Scratch is a copy of a state on which commands are tried, one after another.
type Scratch struct{ *State }

// Scratch returns a copy of the current state, under the rules of a format. It copies no records.
func (m *Machine) Scratch(format uint64) Scratch {
	m.mu.Lock()
	s := m.state.fork()
	m.mu.Unlock()
	s.takeUp(format)
	return Scratch{s}
}

// Try applies a command. One that needs a driver is refused.
func (s Scratch) Try(c Command, wall time.Time) *Result {
	result := new(txn).run(s.State, &received{Command: c, key: newRequestKey(c.Tenant, c.RequestID)}, wall.UnixNano())
	if result.Intent == 0 {
		return result
	}
	s.intents.remove(&Intent{ID: result.Intent})
	return &Result{Err: refuse(Precondition, "DRIVER_NOT_ASKED", "nothing here stands in the way, but a driver decides this, and a dry run does not ask it")}
}

// admitsImport reports whether the command may put a holder in n although it is draining.
func (t *txn) admitsImport(n *subnet) bool { return t.importing && t.edits(&n.Meta) }

// excuse lets an import break a rule that format 1 lacks, so that what was stored under that
// comes back whole. It sets Result.Excused.
func (t *txn) excuse(err *Error) *Error {
	if err == nil || !t.importing || t.format == firstFormat {
		return err
	}
	t.result.Excused = err
	return nil
}

// leaseUntil returns a term that ends at a wall time in Unix nanoseconds, or nil for zero.
func (t *txn) leaseUntil(ends int64, ttl time.Duration) *Lease {
	if ends == 0 {
		return nil
	}
	left := max(time.Duration(ends-t.wall), time.Second)
	if ttl == 0 {
		ttl = left.Round(time.Second)
	}
	return &Lease{TTL: ttl, Deadline: t.now + left, Ends: ends}
}

// ImportAllocation adds an address to what an interface holds.
type ImportAllocation struct {
	Address netip.Addr `cbor:"2,keyasint"`
	Holder
	Details
	// Host need not exist any more.
	Host     string `cbor:"9,keyasint,omitzero"`
	Floating bool   `cbor:"10,keyasint,omitzero"`
	// Ends is wall time in Unix nanoseconds, and zero if it is permanent.
	Ends int64         `cbor:"11,keyasint,omitzero"`
	TTL  time.Duration `cbor:"12,keyasint,omitzero"`

	AllowGateway bool `cbor:"13,keyasint,omitzero" since:"2"`
	// Handover has no Until.
	Handover *Handover `cbor:"14,keyasint,omitzero" since:"2"`
}

func (op *ImportAllocation) apply(t *txn) *Error {
	holder := t.holder(op.Owner, op.Interface)
	held := t.collectHeld(t.space, holder)
	t.work += len(held)
	switch claim := t.claimBy(t.space, holder); {
	case claim != nil && claim.Pending():
		return refuse(Precondition, "CLAIM_PENDING", "%s waits for a host; bind it or delete it", claim)
	case len(held) >= 2*MaxCount:
		return refuse(Invalid, "TOO_MANY", "%s would hold more than %d addresses; give each its own interface", holder, 2*MaxCount)
	case len(held) > 0 && held[0].Floating != op.Floating:
		return refuse(Exists, "HOLDS_OTHER", "%s would hold both floating and fixed addresses; name another interface", holder)
	}
	if err := checkCopiedLabels(len(held)+1, op.Labels, 2*maxCopiedLabelBytes); err != nil {
		return err
	}
	request := &Allocate{
		Owner: op.Owner, Interface: op.Interface, Addresses: []netip.Addr{op.Address}, Details: op.Details, AllowGateway: true, Floating: op.Floating,
	}
	_, err := request.grant(t, nil, 0, func(a *Allocation) {
		a.Host, a.Lease, a.SoleFamily, a.AllowGateway = op.Host, t.leaseUntil(op.Ends, op.TTL), true, op.AllowGateway
		if h := op.Handover; h != nil {
			a.Handover = &Handover{MAC: h.MAC, Until: t.now + max(time.Duration(h.Ends-t.wall), time.Second), Ends: h.Ends}
			a.InUseUntil = max(a.InUseUntil, a.Handover.Until)
		}
	})
	if t.result.Created = true; err == nil && t.format > firstFormat {
		t.result.Excused = cmp.Or(t.result.Excused, t.misplaced(t.allocationAt(t.space, op.Address)))
	}
	return err
}

// misplaced says why no request could have had what an import has brought, or returns nil.
func (t *txn) misplaced(a *Allocation) *Error {
	if other := t.routedBy(a.Space, a.Address); other != nil && !t.isRouter(a) {
		return t.gatewayRefusal(a.Address, other)
	}
	if host := t.hosts.named(0, a.Host); host != nil {
		return t.subnetContaining(a.Space, a.Address).checkServes(host.Name, host.Labels)
	}
	return nil
}

// ImportClaim adds a claim: a pending one, or with Spec.Host one whose addresses are held already.
type ImportClaim struct {
	Spec Claim `cbor:"1,keyasint"`
	// Ends is when a pending one lapses, as wall time in Unix nanoseconds.
	Ends int64 `cbor:"2,keyasint,omitzero"`
}

func (op *ImportClaim) apply(t *txn) *Error {
	c := op.Spec
	if c.Host == "" {
		return (&CreateClaim{Spec: c, BindWithin: max(time.Duration(op.Ends-t.wall), time.Second)}).apply(t)
	}
	c.Space, c.Tenant, c.Count, c.Lease, c.Wants = t.space, t.Tenant, max(c.Count, 1), nil, [2]uint16{}
	switch {
	case t.claimBy(c.Space, c.Holder) != nil:
		return refuse(Exists, "HOLDS_OTHER", "%s exists already", &c)
	case first(t.heldBy(c.Space, c.Holder)) == nil:
		return refuse(Precondition, "ADDRESS_NOT_HELD", "%s is bound, but its holder has no address; import those first", &c)
	}
	if err := t.checkBudget(c.bytes()); err != nil {
		return err
	}
	c.Revision, c.Created, c.By = t.change(), t.wall, t.actor
	t.putClaim(&c)
	t.emit(Change{Type: Created, Subject: &c})
	t.result.Created = true
	return nil
}
