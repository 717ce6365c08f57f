package fsm

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// maxBlockPrefixes bounds a block's record.
const maxBlockPrefixes = 1024

// CreateBlock adds a block by its prefixes, or with none carves one from its
// parent. It sets Result.Block and Result.Created.
type CreateBlock struct {
	Block Block `cbor:"1,keyasint"`
	Bits  uint8 `cbor:"2,keyasint,omitzero"`
	// MaySetDriver is as in [CreateSubnet].
	MaySetDriver bool `cbor:"3,keyasint,omitzero"`
}

func (op *CreateBlock) apply(t *txn) *Error {
	spec := op.Block
	spec.Space = t.space
	if err := cmp.Or(t.settleAccess(&spec.Meta, nil), t.checkDriver(spec.Driver, "", op.MaySetDriver)); err != nil {
		return err
	}
	if err := t.blocks.vacant(t.View, t.space, spec.Name); err != nil {
		if old := t.blocks.named(t.space, spec.Name); op.repeats(t, spec, old) {
			t.result.Block = &old.Block
			return nil
		}
		return err
	}
	if len(spec.Prefixes) == 0 {
		prefix, err := t.carve(spec.Parent, netip.Prefix{}, op.Bits, spec.Name)
		if err != nil {
			return err
		}
		spec.Prefixes = []netip.Prefix{prefix}
	}
	if err := t.tidyBlock(&spec, nil); err != nil {
		return err
	}
	parent := t.blockContaining(t.space, spec.Prefixes[0])
	for parent != nil && !covers(parent.Prefixes, spec.Prefixes) {
		parent = t.blocks.named(t.space, parent.Parent)
	}
	if spec.Parent == "" && parent != nil && slices.Equal(parent.Prefixes, spec.Prefixes) {
		return t.overlap(spec.Prefixes[0], parent)
	}
	if err := t.checkNamedBlock(spec.Parent, parent, spec.Prefixes); err != nil {
		return err
	}
	spec.Parent = parent.nameOrRoot()
	t.result.Created = true
	return t.placeBlock(spec, nil, len(op.Block.Prefixes) == 0)
}

// repeats reports whether old is what this very request makes.
func (op *CreateBlock) repeats(t *txn, spec Block, old *block) bool {
	parent := t.blocks.named(t.space, spec.Parent)
	switch {
	case !t.edits(&old.Meta):
		return false
	case spec.Parent == "" && t.format > firstFormat:
		spec.Parent = old.Parent
	case parent == nil:
		return false
	case len(spec.Prefixes) == 0 && len(old.Prefixes) == 1 && old.Prefixes[0].Bits() == int(cmp.Or(op.Bits, parent.DefaultBits)):
		spec.Prefixes = old.Prefixes
	}
	spec.Revision, spec.Created, spec.By = old.Revision, old.Created, old.By
	return t.tidyBlock(&spec, nil) == nil && same(&spec, &old.Block)
}

// tidyBlock validates a block, and leaves its prefixes merged and without those to remove.
func (t *txn) tidyBlock(b *Block, remove []netip.Prefix) *Error {
	err := b.validate()
	if err == nil {
		b.Prefixes = alloc.Merge(b.Prefixes, remove)
		err = b.validate()
	}
	switch {
	case err != nil:
		return refuse(Invalid, "INVALID_BLOCK", "%s: %v", b, err)
	case len(b.Prefixes) > maxBlockPrefixes:
		return refuse(Invalid, "TOO_MANY", "%s would have more than %d prefixes; make another block", b, maxBlockPrefixes)
	case b.TenantQuota != nil && t.space != publicSpace:
		return refuse(Invalid, "INVALID_FIELD", "tenantQuota means something only in the public space; leave it out")
	}
	return nil
}

// placeBlock stores spec in place of old, which is nil for a new block. Sibling
// blocks and subnets that it comes to cover become its own. If it was carved, its
// parent's driver has granted it already.
func (t *txn) placeBlock(spec Block, old *block, carved bool) *Error {
	t.work += recordWork * len(spec.Prefixes)
	var had []netip.Prefix
	if old != nil {
		had = old.Prefixes
	}
	parent := t.blocks.named(t.space, spec.Parent)
	added, removed := alloc.Merge(spec.Prefixes, had), alloc.Merge(had, spec.Prefixes)
	if parent != nil && !covers(parent.Prefixes, added) {
		return refuse(Invalid, "OUTSIDE_BLOCK", "%s is not inside the parent, %s", prefixList(added), t.describe(parent))
	}
	if old != nil && parent != nil && len(added)+len(removed) > 0 {
		if err := t.checkResizable(old, parent); err != nil {
			return err
		}
		for _, p := range spec.Prefixes {
			if err := parent.checkLength(p.Bits()); err != nil && !slices.Contains(had, p) {
				return err
			}
		}
	}
	for _, p := range removed {
		if err := t.mayGiveBack(old, parent); err != nil {
			return err
		}
		if !old.free.Contains(p) {
			return refuse(Precondition, "IN_USE", "%s of %s overlaps %s; delete that first", p, old, t.describe(t.occupant(old, p)))
		}
	}
	growth := spec.bytes()
	if old != nil {
		growth -= old.Block.bytes()
	}
	if parent != nil {
		growth += cutBytes(added...)
		t.work += int(cutBytes(added...)+cutBytes(removed...)) / 32
	}
	if err := t.checkBudget(growth); err != nil {
		return err
	}
	adopted, err := t.adoptions(&spec, parent, added)
	if err == nil && !carved {
		err = t.confirmCarve(parent, added, spec.Name)
	}
	if err != nil {
		return err
	}

	t.stamp(&spec.Meta)
	spec.Space = t.space
	b := &block{Block: spec}
	if old != nil {
		t.removeBlock(old)
		b.free = old.free
	}
	for _, child := range adopted {
		t.removeBlock(child)
		moved := *child
		moved.Parent = spec.Name
		t.putBlock(&moved)
	}
	if len(added)+len(removed) > 0 {
		b.free = t.surveyFree(&spec)
		for _, p := range spec.Prefixes {
			t.work += recordWork * (count(t.subnetsOverlapping(t.space, p)) + count(t.piecesOverlapping(t.space, spec.Name, p)))
		}
	}
	t.putBlock(b)
	if old != nil && old.Driver != spec.Driver {
		t.handOver(spec.Driver, had, spec.Name)
	}
	t.changeFree(parent, removed, added)
	t.result.Block = &b.Block
	return nil
}

// adoptions checks the prefixes that a block gains, and returns the blocks inside them.
func (t *txn) adoptions(spec *Block, parent *block, added []netip.Prefix) (adopted []*block, err *Error) {
	if len(added) == 0 {
		return nil, nil
	}
	if err := t.checkRoom(parent, added); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, p := range added {
		if (t.confined() || parent != nil && parent.Driver != "") && !parent.free.Contains(p) {
			return nil, t.overlap(p, t.occupant(parent, p))
		}
		if n := first(t.subnetsOverlapping(t.space, p)); n != nil && !contains(p, n.Prefix) {
			return nil, t.overlap(p, n)
		}
		for piece := range t.piecesOverlapping(t.space, spec.Parent, p) {
			sibling := t.blocks.named(t.space, piece.block)
			if seen[sibling.Name] {
				continue
			}
			if !covers(spec.Prefixes, sibling.Prefixes) {
				return nil, t.overlap(p, sibling)
			}
			seen[sibling.Name], adopted = true, append(adopted, sibling)
		}
	}
	return adopted, nil
}

// occupant returns a child of b that overlaps a prefix of b's which is not free.
func (s *State) occupant(b *block, prefix netip.Prefix) described {
	if p := first(s.piecesOverlapping(b.Space, b.Name, prefix)); p != nil {
		return s.blocks.named(b.Space, p.block)
	}
	return first(s.subnetsOverlapping(b.Space, prefix))
}

// UpdateBlock changes the listed fields of the block that Block names, then adds
// and removes prefixes. It sets Result.Block.
type UpdateBlock struct {
	Block      Block          `cbor:"1,keyasint"`
	Fields     []string       `cbor:"2,keyasint,omitempty"`
	IfRevision uint64         `cbor:"3,keyasint,omitzero"`
	Add        []netip.Prefix `cbor:"4,keyasint,omitempty"`
	Remove     []netip.Prefix `cbor:"5,keyasint,omitempty"`
	// MaySetDriver is as in [CreateSubnet].
	MaySetDriver bool `cbor:"6,keyasint,omitzero"`
}

func (op *UpdateBlock) apply(t *txn) *Error {
	old, err := t.blockToChange(op.Block.Name, op.IfRevision)
	if err != nil {
		return err
	}
	spec := old.Block
	for _, field := range op.Fields {
		if !spec.patchField(&op.Block, field) {
			return unknownField(field)
		}
	}
	if t.confined() && !same(spec.TenantQuota, old.TenantQuota) {
		return refuse(Denied, "ADMIN_ONLY", "only a cluster admin can change tenantQuota")
	}
	spec.Prefixes = slices.Concat(spec.Prefixes, op.Add)
	for _, p := range op.Remove {
		if !p.IsValid() || p.Addr().Is4() != old.Prefixes[0].Addr().Is4() {
			return refuse(Invalid, "INVALID_BLOCK", "%s has nothing of the family of %s to remove", old, p)
		}
	}
	if err := cmp.Or(t.tidyBlock(&spec, op.Remove), t.settleAccess(&spec.Meta, &old.Meta), t.checkDriver(spec.Driver, old.Driver, op.MaySetDriver)); err != nil {
		return err
	}
	if err := checkReach(old, spec.Driver, old.Prefixes, spec.Prefixes, op.MaySetDriver); err != nil {
		return err
	}
	if same(&spec, &old.Block) {
		t.result.Block = &old.Block
		return nil
	}
	return t.placeBlock(spec, old, false)
}

func (b *Block) patchField(from *Block, field string) bool {
	switch field {
	case "cidrs":
		b.Prefixes = from.Prefixes
	case "min_prefix_length":
		b.MinBits = from.MinBits
	case "default_prefix_length":
		b.DefaultBits = from.DefaultBits
	case "max_prefix_length":
		b.MaxBits = from.MaxBits
	case "driver":
		b.Driver = from.Driver
	case "tenant_quota":
		b.TenantQuota = from.TenantQuota
	default:
		return b.patch(&from.Meta, field)
	}
	return true
}

func (t *txn) blockToChange(name string, ifRevision uint64) (*block, *Error) {
	b, err := t.blocks.find(t.View, t.space, name)
	if err != nil {
		return nil, err
	}
	return b, t.mayChange(b, ifRevision)
}

// DeleteBlock removes a block that has nothing in it. It sets Result.Block.
type DeleteBlock struct {
	Name       string `cbor:"1,keyasint"`
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
}

func (op *DeleteBlock) apply(t *txn) *Error {
	b, err := t.blockToChange(op.Name, op.IfRevision)
	if err != nil {
		return t.unlessGone(err)
	}
	parent := t.blocks.named(t.space, b.Parent)
	if err := t.mayGiveBack(b, parent); err != nil {
		return err
	}
	for _, p := range b.Prefixes {
		if !b.free.Contains(p) {
			return refuse(Precondition, "IN_USE", "%s still has %s; delete what is in it first", b, t.describe(t.occupant(b, p)))
		}
		if err := t.checkRested(b, p, b.Parent); err != nil {
			return err
		}
	}
	t.change()
	for _, p := range b.Prefixes {
		t.giveBack(b.Space, Lot{Prefix: p, Subnet: true}, b.Parent)
	}
	t.removeBlock(b)
	t.work += int(cutBytes(b.Prefixes...)) / 32
	t.changeFree(parent, b.Prefixes, nil)
	t.result.Block = &b.Block
	return nil
}

// mayGiveBack stops a tenant from deleting what it could not carve again.
func (t *txn) mayGiveBack(r described, from *block) *Error {
	if t.confined() && (from == nil || !t.uses(&from.Meta)) {
		return refuse(Denied, "ADMIN_ONLY", "%s was handed to tenant %q by a cluster admin, who alone can take it back", r, t.Tenant)
	}
	return nil
}
