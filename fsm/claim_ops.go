package fsm

import (
	"cmp"
	"slices"
	"time"
)

// CreateClaim ensures that an owner's interface has a claim. It sets Result.Claim
// and Result.Created.
type CreateClaim struct {
	Spec Claim `cbor:"1,keyasint"`
	// BindWithin is how long it may stay pending. It must be positive.
	BindWithin time.Duration `cbor:"2,keyasint"`
}

func (op *CreateClaim) apply(t *txn) *Error {
	c := op.Spec
	c.Space, c.Tenant, c.Count = t.space, t.Tenant, max(c.Count, 1)
	if _, err := t.networks.find(t.View, t.space, c.Network); err != nil {
		return err
	}
	if old := t.claimBy(c.Space, c.Holder); old != nil {
		if old.Network != c.Network || old.Family != c.Family || old.Count != c.Count {
			return refuse(Exists, "HOLDS_OTHER", "%s differs from this request in network, family or count; delete it first, or name another interface", old)
		}
		t.result.Claim = t.statusOfClaim(old)
		return nil
	}
	if held := t.nameHolders(t.heldBy(c.Space, c.Holder)); held != "" {
		return refuse(Exists, "HOLDS_OTHER", "this owner and interface hold %s without a claim; release that first, or name another interface", held)
	}
	err := t.checkRoomFor(&c)
	if err := cmp.Or(err, checkCopiedLabels(int(c.Count), c.Labels, maxCopiedLabelBytes),
		t.excuse(t.checkMAC(segment{network: c.Network}, c.Holder, c.MAC)), t.checkAddressQuota(c.wanted()), t.checkBudget(c.bytes())); err != nil {
		return err
	}

	c.Revision, c.Created, c.Host, c.Lease = t.change(), t.wall, "", t.lease(max(op.BindWithin, 1))
	c.By = t.actor
	t.putClaim(&c)
	t.emit(Change{Type: Created, Subject: &c})
	t.result.Claim, t.result.Created = ClaimStatus{Claim: &c}, true
	return nil
}

// checkRoomFor sets c.Wants and c.Apart, and says whether the network as a whole has
// that many addresses beyond what other claims wait for.
func (t *txn) checkRoomFor(c *Claim) *Error {
	var byFamily [2][]*subnet
	c.Wants, c.Apart = [2]uint16{}, false
	for n := range visiting(t, t.subnetsOn(c.Space, c.Network)) {
		if addr := n.Prefix.Addr(); t.uses(&n.Meta) && c.Family.admits(addr) {
			byFamily[familyOf(addr)/6] = append(byFamily[familyOf(addr)/6], n)
			c.Apart = c.Apart || !n.Shared
		}
	}
	if byFamily[0] == nil && byFamily[1] == nil {
		return t.emptyNetwork(c.Network)
	}
	common, own := t.demandOn(c.Space, c.Network, ""), t.demandOn(c.Space, c.Network, c.Tenant)
	for i, subnets := range byFamily {
		if subnets == nil {
			continue
		}
		kept, _ := t.keptFor(c.Holder, c.MAC, subnets, int(c.Count))
		c.Wants[i] = c.Count - uint16(t.countPinned(kept))
		shared, apart := countFree(subnets)
		if need := int(c.Count) - len(kept); need > max(0, max(0, shared-common.wants[i])+apart-own.wants[i]) {
			return refuse(Exhausted, "SUBNET_FULL",
				"the IPv%d side of network %q has %d free addresses, and lacks room for %d more beside its pending claims; release some or add a subnet",
				4+2*i, c.Network, shared+apart, need)
		}
	}
	return nil
}

// countFree counts what the shared subnets can give, and the others, as far as it matters.
func countFree(subnets []*subnet) (shared, apart int) {
	const plenty = 1 << 29
	for _, n := range subnets {
		free := plenty
		if !n.pool.HasAvailable(plenty) {
			free = int(n.pool.Available().Int64())
		}
		switch {
		case n.Draining:
		case n.Shared:
			shared = min(shared+free, plenty)
		default:
			apart = min(apart+free, plenty)
		}
	}
	return shared, apart
}

// BindClaim names a claim's host. It sets Result.Claim.
type BindClaim struct {
	Owner     string `cbor:"1,keyasint"`
	Interface string `cbor:"2,keyasint,omitzero"`
	Host      string `cbor:"3,keyasint"`
}

func (op *BindClaim) apply(t *txn) *Error {
	status, err := t.Claim(op.Owner, op.Interface)
	if err != nil {
		return err
	}
	old := status.Claim
	switch {
	case old.Pending():
		_, err = old.request(op.Host).grant(t, nil, old.wanted())
	case old.Host == op.Host:
		t.result.Claim = status
		return nil
	default:
		err = op.move(t, status.Holdings.Allocations)
	}
	if err != nil {
		return err
	}
	c := *old
	c.Revision, c.Host, c.Lease, c.Wants = t.change(), op.Host, nil, [2]uint16{}
	t.removeClaim(old)
	c.By = t.actor
	t.putClaim(&c)
	t.emit(Change{Type: Updated, Subject: &c, Before: old})
	t.result.Claim = t.statusOfClaim(&c)
	return nil
}

func (op *BindClaim) move(t *txn, held []*Allocation) *Error {
	host, err := t.hostLabels(op.Host)
	if err != nil {
		return err
	}
	if lost := t.nameHolders(filter(slices.Values(held), func(a *Allocation) bool {
		return !host.match(t.subnetContaining(a.Space, a.Address).HostSelector)
	})); lost != "" {
		return refuse(Precondition, "NO_SUBNET_FOR_HOST", "host %q cannot reach %s; choose a host that its subnet serves, or delete the claim and make a new one",
			op.Host, lost)
	}
	for _, a := range held {
		t.revise(a, Updated, func(next *Allocation) { next.Host = op.Host })
	}
	return nil
}

// DeleteClaim withdraws a claim and releases what it holds. It sets Result.Claim.
type DeleteClaim struct {
	Owner      string `cbor:"1,keyasint"`
	Interface  string `cbor:"2,keyasint,omitzero"`
	IfRevision uint64 `cbor:"3,keyasint,omitzero"`
}

func (op *DeleteClaim) apply(t *txn) *Error {
	status, err := t.Claim(op.Owner, op.Interface)
	if err != nil {
		return t.unlessGone(err)
	}
	c := status.Claim
	if err := checkRevision(c, c.Revision, op.IfRevision); err != nil {
		return err
	}
	if c.Pending() {
		t.dropClaim(c, Deleted)
	}
	t.endAll(status.Holdings.Allocations, CauseReleased, 0)
	t.result.Claim = status
	return nil
}
