package fsm

import (
	"cmp"
	"math/big"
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
	pinned, err := t.checkRoomFor(&c)
	if err := cmp.Or(err, checkCopiedLabels(int(c.Count), c.Labels, maxCopiedLabelBytes),
		t.checkMAC(c.Network, c.Holder, c.MAC, nil), t.checkAddressQuota(c.wanted()-pinned)); err != nil {
		return err
	}

	c.Revision, c.Created, c.Host, c.Lease = t.change(), t.wall, "", t.lease(max(op.BindWithin, 1))
	t.putClaim(&c)
	t.emit(Change{Type: Created, Subject: &c})
	t.result.Claim, t.result.Created = ClaimStatus{Claim: &c}, true
	return nil
}

// checkRoomFor sets c.Wants, and says whether the network as a whole has that many
// addresses beyond what other claims wait for. It returns how many are pinned for c.
func (t *txn) checkRoomFor(c *Claim) (pinned int, err *Error) {
	var byFamily [2][]*subnet
	for n := range t.subnetsOn(c.Space, c.Network) {
		if addr := n.Prefix.Addr(); t.uses(&n.Meta) && c.Family.admits(addr) {
			byFamily[familyOf(addr)/6] = append(byFamily[familyOf(addr)/6], n)
		}
	}
	c.Wants = [2]uint16{}
	for i, subnets := range byFamily {
		if subnets == nil {
			continue
		}
		c.Wants[i] = c.Count
		own, _ := t.keptFor(c.Holder, c.MAC, subnets, int(c.Count))
		pinned += t.countPinned(own)
		free := new(big.Int)
		for _, n := range subnets {
			if !n.Draining {
				free.Add(free, n.pool.Available())
			}
		}
		need, others := int(c.Count)-len(own), t.demandOn(c.Space, c.Network)[i]
		if need > 0 && free.Cmp(big.NewInt(int64(need+others))) < 0 {
			return 0, refuse(Exhausted, "SUBNET_FULL",
				"the IPv%d side of network %q has %s free addresses, pending claims wait for %d, and this one needs %d; release some or add a subnet",
				4+2*i, c.Network, free, others, need)
		}
	}
	if c.wanted() == 0 {
		return 0, t.emptyNetwork(c.Network)
	}
	return pinned, nil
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
		return err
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
