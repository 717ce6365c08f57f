package command

import (
	"cmp"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// CreateClaim ensures that an owner's interface has a claim. It sets Result.Claim
// and Result.Created.
type CreateClaim struct {
	Spec record.Claim `cbor:"1,keyasint"`
	// BindWithin is how long it may stay pending. It must be positive.
	BindWithin time.Duration `cbor:"2,keyasint"`
	// MACPool is as in [Allocate].
	MACPool string `cbor:"40,keyasint,omitzero" since:"2"`
	// admitted says that it was found to have room once, and has its Needs.
	admitted bool
}

func (op *CreateClaim) apply(t *txn) *record.Error {
	c := op.Spec
	c.Space, c.Tenant, c.Count = t.SpaceID, t.Tenant, max(c.Count, 1)
	if _, err := query.Find(t.View, t.Networks, c.Network); err != nil {
		return err
	}
	if err := op.takeMAC(t, &c); err != nil {
		return err
	}
	if old := t.ClaimOf(c.Space, c.Holder); old != nil {
		if old.Network != c.Network || old.Family != c.Family || old.Count != c.Count {
			return record.Exists.Errorf(record.ReasonHoldsOther,
				"%s differs from this request in network, family or count; delete it first, or name another interface", old)
		}
		t.result.Claim = t.ClaimStatus(old)
		return nil
	}
	if held := t.nameHolders(t.HeldBy(c.Space, c.Holder)); held != "" {
		return record.Exists.Errorf(record.ReasonHoldsOther,
			"this owner and interface hold %s without a claim; release that first, or name another interface", held)
	}
	var err *record.Error
	if !op.admitted {
		err = t.makeRoomFor(&c)
	}
	if err := cmp.Or(err, checkCopies(int(c.Count), &c.Details, maxCopiedBytes),
		t.allowImport(t.checkMAC(query.Segment{Network: c.Network}, c.Holder, c.MAC)), t.checkAddressQuota(c.Needed()),
		t.checkBudget(c.Bytes())); err != nil {
		return err
	}

	c.Revision, c.Created, c.Host, c.Lease = t.change(), t.wall, "", t.lease(max(op.BindWithin, 1))
	c.By = t.origin.Actor
	t.Claims.Put(&c)
	t.result.Claim, t.result.Created = record.ClaimStatus{Claim: &c}, true
	return nil
}

// checkRoomFor sets c.Needs and c.OwnSubnets, and says whether the network as a whole has
// that many addresses beyond what other claims wait for.
func (t *txn) checkRoomFor(c *record.Claim) *record.Error {
	c.Needs, c.OwnSubnets = [2]uint16{}, false
	var supplies [2]*supply
	for i, family := range bothFamilies {
		if s := t.wholeSupply(c.Network, family); cmp.Or(c.Family, family) == family && (!s.empty() || t.growsPerHost(c.Network, family)) {
			supplies[i] = s
		}
	}
	if supplies == [2]*supply{} {
		return t.emptyNetworkError(c.Network)
	}
	common, own := t.DemandOn(c.Space, c.Network, ""), t.DemandOn(c.Space, c.Network, c.Tenant)
	for i, from := range supplies {
		if from == nil {
			continue
		}
		kept, _ := t.keptFor(c.Holder, c.MAC, from, int(c.Count))
		shared, apart, hasApart := from.room()
		c.Needs[i], c.OwnSubnets = c.Count-uint16(t.countReserved(kept)), c.OwnSubnets || hasApart
		ranged := t.roomInRanges(c.Holder, from, int(c.Count)-len(kept))
		need := int(c.Count) - len(kept) - ranged
		if need > max(0, max(0, shared-common[i])+apart-own[i]) && !t.growsPerHost(c.Network, from.family) {
			t.short = from.family
			return record.Exhausted.Errorf(record.ReasonSubnetFull,
				"the IPv%d side of network %q has %d free addresses, and lacks room for %d more beside its pending claims; "+
					"release some or add a subnet",
				4+2*i, c.Network, shared+apart, need)
		}
	}
	return nil
}

// BindClaim names a claim's host. It sets Result.Claim.
type BindClaim struct {
	Owner      string `cbor:"1,keyasint"`
	Interface  string `cbor:"2,keyasint,omitzero"`
	Host       string `cbor:"3,keyasint"`
	IfRevision uint64 `cbor:"4,keyasint,omitzero" since:"2"`
}

func (op *BindClaim) apply(t *txn) *record.Error {
	status, err := t.GetClaim(op.Owner, op.Interface)
	if err != nil {
		return err
	}
	old := status.Claim
	if err := checkRevision(old, old.Revision, op.IfRevision); err != nil {
		return err
	}
	switch {
	case old.Pending():
		_, err = claimRequest(old, op.Host).grant(t, nil, old.Needed())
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
	c.Revision, c.Host, c.Lease, c.Needs = t.change(), op.Host, nil, [2]uint16{}
	c.By = t.origin.Actor
	t.Claims.Put(&c)
	t.result.Claim = t.ClaimStatus(&c)
	return nil
}

func (op *BindClaim) move(t *txn, held []*record.Allocation) *record.Error {
	host, err := t.hostLabels(op.Host)
	if err != nil {
		return err
	}
	if lost := t.nameHolders(seq.Filter(slices.Values(held), func(a *record.Allocation) bool {
		return !host.Match(t.SubnetContaining(a.Space, a.Address).HostSelector)
	})); lost != "" {
		return record.Precondition.Errorf(record.ReasonNoSubnetForHost,
			"host %q cannot reach %s; choose a host that its subnet serves, or delete the claim and make a new one",
			op.Host, lost)
	}
	for _, a := range held {
		t.revise(a, func(next *record.Allocation) { next.Host = op.Host })
	}
	return nil
}

// DeleteClaim withdraws a claim and releases what it holds. It sets Result.Claim.
type DeleteClaim struct {
	Owner      string `cbor:"1,keyasint"`
	Interface  string `cbor:"2,keyasint,omitzero"`
	IfRevision uint64 `cbor:"3,keyasint,omitzero"`
}

func (op *DeleteClaim) apply(t *txn) *record.Error {
	status, err := t.GetClaim(op.Owner, op.Interface)
	if err != nil {
		return t.ignoreNotFound(err)
	}
	c := status.Claim
	if err := checkRevision(c, c.Revision, op.IfRevision); err != nil {
		return err
	}
	if c.Pending() {
		t.dropClaim(c)
	}
	t.endAll(status.Holdings.Allocations, record.CauseReleased, 0)
	t.result.Claim = status
	return nil
}

func claimRequest(c *record.Claim, host string) *Allocate {
	return &Allocate{
		Owner: c.Owner, Interface: c.Interface, Network: c.Network, Family: c.Family, Count: c.Count,
		Details: c.Details, TTL: c.TTL, Host: host, binds: true,
	}
}

func (t *txn) dropClaim(c *record.Claim) {
	t.change()
	t.Claims.Delete(c)
}
