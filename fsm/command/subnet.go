package command

import (
	"cmp"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// CreateSubnet adds a subnet by its prefix, or with none carves one from Block.
// It sets Result.Subnet, Result.SubnetBlock and Result.Created.
type CreateSubnet struct {
	Subnet record.Subnet `cbor:"1,keyasint"`
	Block  string        `cbor:"2,keyasint,omitzero"`
	Bits   uint8         `cbor:"3,keyasint,omitzero"`
	// DefaultGateway puts the gateway where it belongs in the prefix, once that is known.
	DefaultGateway bool `cbor:"4,keyasint,omitzero"`
	// MaySetDriver says that the caller is a cluster admin, whichever tenant it acts as.
	MaySetDriver bool `cbor:"5,keyasint,omitzero"`
	// Last, if it lies in the subnet, is where its strategy goes on from.
	Last netip.Addr `cbor:"6,keyasint,omitzero" since:"2"`
	// within, if set, is the part of Block to carve from.
	within netip.Prefix
	// since, if set, is the place that it has had among the subnets of its network.
	since uint64
	// carved says that the subnet's prefix has just been carved from Block.
	carved bool
}

// at returns the subnet as it would be with a prefix.
func (op *CreateSubnet) at(spec record.Subnet, prefix netip.Prefix) record.Subnet {
	if spec.Prefix = prefix; op.DefaultGateway && prefix.IsValid() {
		spec.Gateway, _ = alloc.DefaultGateway(prefix)
	}
	return spec
}

func (op *CreateSubnet) apply(t *txn) *record.Error {
	spec, prefix := op.Subnet, op.Subnet.Prefix
	spec.Space = t.SpaceID
	err := cmp.Or(t.assignAccess(&spec.Meta, nil), t.checkDriver(spec.Driver, "", op.MaySetDriver))
	if err != nil {
		return err
	}
	if err := checkNameFree(t, t.Subnets, spec.Name); err != nil {
		if old := t.Subnets.Named(t.SpaceID, spec.Name); op.repeats(t, spec, old) {
			return t.reportSubnet(old)
		}
		return err
	}
	policy, err := t.checkReferences(&spec, new(record.Subnet))
	if err == nil {
		err = t.tagSubnet(&spec, record.Tags{})
	}
	if err == nil && !prefix.IsValid() {
		prefix, err = t.carve(op.Block, op.within, op.Bits, spec.Name)
	}
	if err != nil {
		return err
	}
	n, err := t.NewSubnet(op.at(spec, prefix), policy, nil)
	if err != nil {
		return err
	}
	t.work += layoutWork(&n.Subnet, policy)
	b := t.BlockContaining(t.SpaceID, prefix)
	if err := cmp.Or(t.checkNamedBlock(op.Block, b, []netip.Prefix{prefix}), t.checkPlace(n, b, nil), t.checkDelegable(n),
		t.checkGateway(n, nil), checkGrowth(t, n, nil)); err != nil {
		return err
	}
	if spec.Prefix.IsValid() && !op.carved {
		if err := t.confirmCarve(b, []netip.Prefix{prefix}, spec.Name); err != nil {
			return err
		}
	}

	t.stamp(&n.Meta)
	n.Space, n.Since = t.SpaceID, cmp.Or(op.since, n.Revision)
	if t.imported && op.since == 0 {
		n.Step = uint32(t.part)
	}
	if prefix.Contains(op.Last) {
		n.Last = op.Last
	}
	t.work += t.MarkOccupied(n)
	if t.rebuilding() {
		n.Doubts = n.Doubt(false)
	}
	t.Subnets.Put(n)
	t.ChangeFree(b, nil, []netip.Prefix{prefix})
	t.result.Created = true
	return t.reportSubnet(n)
}

// repeats reports whether old is what this very request makes.
func (op *CreateSubnet) repeats(t *txn, spec record.Subnet, old *state.Subnet) bool {
	b := t.BlockContaining(t.SpaceID, old.Prefix)
	if op.Block == "" && !t.HasFormat(2) || op.Block != "" && op.Block != b.NameOrRoot() || !t.MayEdit(old) {
		return false
	}
	prefix := spec.Prefix
	if !prefix.IsValid() && op.Block != "" && old.Prefix.Bits() == int(cmp.Or(op.Bits, b.DefaultBits)) {
		prefix = old.Prefix
	}
	spec = op.at(spec, prefix)
	t.dropShownTags(&spec)
	keepTags(&spec.Tags, old.Tags)
	spec.Revision, spec.Created, spec.Since, spec.By, spec.Doubts = old.Revision, old.Created, old.Since, old.By, old.Doubts
	spec.GatewayAssumed, spec.Step = old.GatewayAssumed, old.Step
	return codec.Same(&spec, &old.Subnet)
}

func (t *txn) reportSubnet(n *state.Subnet) *record.Error {
	t.result.Subnet, t.result.SubnetBlock = t.AsShown(&n.Subnet), t.BlockContaining(n.Space, n.Prefix).NameOrRoot()
	return nil
}

// checkReferences checks the network and the policy that spec newly names, and
// returns its policy, if any.
func (t *txn) checkReferences(spec, before *record.Subnet) (*record.Policy, *record.Error) {
	if spec.Network != "" && spec.Network != before.Network {
		if _, err := query.Find(t.View, t.Networks, spec.Network); err != nil {
			return nil, err
		}
	}
	if spec.Policy == "" || spec.Policy == before.Policy {
		return t.Policies.Named(t.SpaceID, spec.Policy), nil
	}
	return query.Find(t.View, t.Policies, spec.Policy)
}

// checkPlace says whether n may lie where it does, directly in b, in place of old (or nil).
func (t *txn) checkPlace(n *state.Subnet, b *state.Block, old *state.Subnet) *record.Error {
	if err := t.checkRoom(b, []netip.Prefix{n.Prefix}); err != nil {
		return err
	}
	for other := range t.SubnetsOverlapping(t.SpaceID, n.Prefix) {
		if old == nil || other.Prefix != old.Prefix {
			return t.overlapError(n.Prefix, other)
		}
	}
	if p := seq.First(t.BlockPrefixesOverlapping(t.SpaceID, b.NameOrRoot(), n.Prefix)); p != nil {
		return t.overlapError(n.Prefix, t.Blocks.Named(t.SpaceID, p.Block))
	}
	return nil
}

func (t *txn) subnetToChange(ref record.Ref, ifRevision uint64) (*state.Subnet, *record.Error) {
	n, err := t.FindSubnet(ref)
	if err != nil {
		return nil, err
	}
	return n, t.mayChange(n, ifRevision)
}

// DeleteSubnet removes a subnet that has no holders. It sets Result.Subnet and
// Result.SubnetBlock.
type DeleteSubnet struct {
	Subnet     record.Ref `cbor:"1,keyasint"`
	IfRevision uint64     `cbor:"2,keyasint,omitzero"`
	// Revoke lets it be one that is delegated.
	Revoke bool `cbor:"3,keyasint,omitzero"`
}

func (op *DeleteSubnet) apply(t *txn) *record.Error {
	n, err := t.subnetToChange(op.Subnet, op.IfRevision)
	if err != nil {
		return t.ignoreNotFound(err)
	}
	b := t.BlockContaining(n.Space, n.Prefix)
	if err := t.checkMayDelete(n, b); err != nil {
		return err
	}
	if holders := t.nameHolders(t.AllocationsIn(n.Space, n.Prefix, n.Prefix.Addr())); holders != "" {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has holders: %s; release them first", n, holders)
	}
	if reservations := t.nameReservations(t.ReservationsIn(n.Space, n.Prefix, n.Prefix.Addr())); reservations != "" {
		return record.Precondition.Errorf(record.ReasonInUse, "%s still has reservations: %s; delete them first", n, reservations)
	}
	if err := checkNotDelegated(n, "delete it there, or set revoke if that client is gone for good"); err != nil && !op.Revoke {
		return err
	}
	if err := t.checkCooledDown(n, n.Prefix, b.NameOrRoot()); err != nil {
		return err
	}
	t.change()
	t.releaseGrants(n.Space, record.PrefixRange(n.Prefix), b.NameOrRoot())
	t.Subnets.Delete(n)
	t.ChangeFree(b, []netip.Prefix{n.Prefix}, nil)
	return t.reportSubnet(n)
}
