package fsm

import (
	"cmp"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
)

// CreateSubnet adds a subnet by its prefix, or with none carves one from Block.
// It sets Result.Subnet, Result.SubnetBlock and Result.Created.
type CreateSubnet struct {
	Subnet Subnet `cbor:"1,keyasint"`
	Block  string `cbor:"2,keyasint,omitzero"`
	Bits   uint8  `cbor:"3,keyasint,omitzero"`
	// DefaultGateway puts the gateway where it belongs in the prefix, once that is known.
	DefaultGateway bool `cbor:"4,keyasint,omitzero"`
	// MaySetDriver says that the caller is a cluster admin, whichever tenant it acts as.
	MaySetDriver bool `cbor:"5,keyasint,omitzero"`
	// within, if set, is the part of Block to carve from.
	within netip.Prefix
}

// at returns the subnet as it would be with a prefix.
func (op *CreateSubnet) at(spec Subnet, prefix netip.Prefix) Subnet {
	if spec.Prefix = prefix; op.DefaultGateway && prefix.IsValid() {
		spec.Gateway, _ = alloc.DefaultGateway(prefix)
	}
	return spec
}

func (op *CreateSubnet) apply(t *txn) *Error {
	spec, prefix := op.Subnet, op.Subnet.Prefix
	spec.Space = t.space
	err := cmp.Or(t.settleAccess(&spec.Meta, nil), t.checkDriver(spec.Driver, "", op.MaySetDriver))
	if err != nil {
		return err
	}
	if err := t.subnetsByName.vacant(t.View, t.space, spec.Name); err != nil {
		if old := t.subnetsByName.named(t.space, spec.Name); op.repeats(t, spec, old) {
			return t.reportSubnet(old)
		}
		return err
	}
	policy, err := t.checkReferences(&spec, new(Subnet))
	if err == nil && !prefix.IsValid() {
		prefix, err = t.carve(op.Block, op.within, op.Bits, spec.Name)
	}
	if err != nil {
		return err
	}
	n, err := t.newSubnet(op.at(spec, prefix), policy, nil)
	if err != nil {
		return err
	}
	t.work += n.layoutWork(policy)
	b := t.blockContaining(t.space, prefix)
	if err := cmp.Or(t.checkNamedBlock(op.Block, b, []netip.Prefix{prefix}), t.checkPlace(n, b, nil), t.checkDelegable(n),
		t.checkGateway(n, nil), checkGrowth(t, n, nil)); err != nil {
		return err
	}
	if spec.Prefix.IsValid() {
		if err := t.confirmCarve(b, []netip.Prefix{prefix}, spec.Name); err != nil {
			return err
		}
	}

	t.stamp(&n.Meta)
	n.Space, n.Since = t.space, n.Revision
	t.work += t.occupy(n)
	t.putSubnet(n)
	t.markGateway(n)
	t.emitSubnet(Created, n, nil)
	t.changeFree(b, nil, []netip.Prefix{prefix})
	t.result.Created = true
	return t.reportSubnet(n)
}

// repeats reports whether old is what this very request makes.
func (op *CreateSubnet) repeats(t *txn, spec Subnet, old *subnet) bool {
	b := t.blockContaining(t.space, old.Prefix)
	if op.Block == "" && t.format == firstFormat || op.Block != "" && op.Block != b.nameOrRoot() || !t.edits(&old.Meta) {
		return false
	}
	prefix := spec.Prefix
	if !prefix.IsValid() && op.Block != "" && old.Prefix.Bits() == int(cmp.Or(op.Bits, b.DefaultBits)) {
		prefix = old.Prefix
	}
	spec = op.at(spec, prefix)
	spec.Revision, spec.Created, spec.Since, spec.By = old.Revision, old.Created, old.Since, old.By
	return same(&spec, &old.Subnet)
}

func (t *txn) reportSubnet(n *subnet) *Error {
	t.result.Subnet, t.result.SubnetBlock = &n.Subnet, t.blockContaining(n.Space, n.Prefix).nameOrRoot()
	return nil
}

// checkReferences checks the network and the policy that spec newly names, and
// returns its policy, if any.
func (t *txn) checkReferences(spec, before *Subnet) (*Policy, *Error) {
	if spec.Network != "" && spec.Network != before.Network {
		if _, err := t.networks.find(t.View, t.space, spec.Network); err != nil {
			return nil, err
		}
	}
	if spec.Policy == "" || spec.Policy == before.Policy {
		return t.policies.named(t.space, spec.Policy), nil
	}
	return t.policies.find(t.View, t.space, spec.Policy)
}

// checkPlace says whether n may lie where it does, directly in b, in place of old (or nil).
func (t *txn) checkPlace(n *subnet, b *block, old *subnet) *Error {
	if err := t.checkRoom(b, []netip.Prefix{n.Prefix}); err != nil {
		return err
	}
	for other := range t.subnetsOverlapping(t.space, n.Prefix) {
		if other != old {
			return t.overlap(n.Prefix, other)
		}
	}
	if p := first(t.piecesOverlapping(t.space, b.nameOrRoot(), n.Prefix)); p != nil {
		return t.overlap(n.Prefix, t.blocks.named(t.space, p.block))
	}
	return nil
}

func (t *txn) subnetToChange(ref Ref, ifRevision uint64) (*subnet, *Error) {
	n, err := t.findSubnet(ref)
	if err != nil {
		return nil, err
	}
	return n, t.mayChange(n, ifRevision)
}

// DeleteSubnet removes a subnet that has no holders. It sets Result.Subnet and
// Result.SubnetBlock.
type DeleteSubnet struct {
	Subnet     Ref    `cbor:"1,keyasint"`
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
	// Revoke lets it be one that is delegated.
	Revoke bool `cbor:"3,keyasint,omitzero"`
}

func (op *DeleteSubnet) apply(t *txn) *Error {
	n, err := t.subnetToChange(op.Subnet, op.IfRevision)
	if err != nil {
		return t.unlessGone(err)
	}
	b := t.blockContaining(n.Space, n.Prefix)
	if err := t.mayGiveBack(n, b); err != nil {
		return err
	}
	if holders := t.nameHolders(t.allocationsIn(n.Space, n.Prefix, n.Prefix.Addr())); holders != "" {
		return refuse(Precondition, "IN_USE", "%s still has holders: %s; release them first", n, holders)
	}
	if pins := t.namePins(t.reservationsIn(n.Space, n.Prefix, n.Prefix.Addr())); pins != "" {
		return refuse(Precondition, "IN_USE", "%s still has reservations: %s; delete them first", n, pins)
	}
	if err := n.checkNotDelegated("delete it there, or set revoke if that client is gone for good"); err != nil && !op.Revoke {
		return err
	}
	if err := t.checkRested(n, n.Prefix, b.nameOrRoot()); err != nil {
		return err
	}
	t.change()
	t.giveBack(n.Space, Lot{Prefix: n.Prefix, Subnet: true}, b.nameOrRoot())
	t.removeSubnet(n)
	t.unmarkGateway(n)
	t.emitSubnet(Deleted, n, nil)
	t.changeFree(b, []netip.Prefix{n.Prefix}, nil)
	return t.reportSubnet(n)
}
