package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// maxBlockPrefixes bounds a block's record.
const maxBlockPrefixes = 1024

// CreateBlock adds a block by its prefixes, or with none carves one from its
// parent. It sets Result.Block and Result.Created.
type CreateBlock struct {
	Block record.Block `cbor:"1,keyasint"`
	Bits  uint8        `cbor:"2,keyasint,omitzero"`
	// MaySetDriver is as in [CreateSubnet].
	MaySetDriver bool `cbor:"3,keyasint,omitzero"`
}

func (op *CreateBlock) apply(t *txn) *record.Error {
	spec := op.Block
	spec.Space = t.SpaceID
	bits := op.Bits
	if g := spec.Growth; g != nil && len(spec.Prefixes) == 0 { // It begins with one step.
		spec.Parent, bits = cmp.Or(spec.Parent, g.From), cmp.Or(bits, g.Bits)
	}
	if err := cmp.Or(t.assignAccess(&spec.Meta, nil), t.checkDriver(spec.Driver, "", op.MaySetDriver)); err != nil {
		return err
	}
	if err := checkNameFree(t, t.Blocks, spec.Name); err != nil {
		if old := t.Blocks.Named(t.SpaceID, spec.Name); op.repeats(t, spec, bits, old) {
			t.result.Block = &old.Block
			return nil
		}
		return err
	}
	if len(spec.Prefixes) == 0 {
		prefix, err := t.carve(spec.Parent, netip.Prefix{}, bits, spec.Name)
		if err != nil {
			return err
		}
		spec.Prefixes = []netip.Prefix{prefix}
	}
	if err := t.normalizeBlock(&spec, nil); err != nil {
		return err
	}
	parent := t.BlockContaining(t.SpaceID, spec.Prefixes[0])
	for parent != nil && !state.Covers(parent.Prefixes, spec.Prefixes) {
		parent = t.Blocks.Named(t.SpaceID, parent.Parent)
	}
	if spec.Parent == "" && parent != nil && slices.Equal(parent.Prefixes, spec.Prefixes) {
		return t.overlapError(spec.Prefixes[0], parent)
	}
	if err := t.checkNamedBlock(spec.Parent, parent, spec.Prefixes); err != nil {
		return err
	}
	spec.Parent = parent.NameOrRoot()
	if err := t.settleBlockGrowth(&spec, nil); err != nil {
		return err
	}
	t.result.Created = true
	return t.placeBlock(spec, nil, len(op.Block.Prefixes) == 0)
}

// repeats reports whether old is what this very request makes.
func (op *CreateBlock) repeats(t *txn, spec record.Block, bits uint8, old *state.Block) bool {
	parent, first := t.Blocks.Named(t.SpaceID, spec.Parent), alloc.Merge(old.Prefixes, old.Grown)
	switch {
	case !t.MayEdit(old):
		return false
	case spec.Parent == "" && t.HasFormat(2):
		spec.Parent = old.Parent
	case parent == nil:
		return false
	case len(spec.Prefixes) == 0 && len(first) == 1 && first[0].Bits() == int(cmp.Or(bits, parent.DefaultBits)):
		spec.Prefixes = first
	}
	spec.Revision, spec.Created, spec.By, spec.Doubts = old.Revision, old.Created, old.By, old.Doubts
	spec.Prefixes, spec.Grown = slices.Concat(spec.Prefixes, old.Grown), old.Grown
	return t.normalizeBlock(&spec, nil) == nil && t.settleBlockGrowth(&spec, &old.Block) == nil && codec.Same(&spec, &old.Block)
}

// normalizeBlock validates a block, and leaves its prefixes merged and without those to remove.
func (t *txn) normalizeBlock(b *record.Block, remove []netip.Prefix) *record.Error {
	err := b.Validate()
	if err == nil {
		b.Prefixes = alloc.Merge(b.Prefixes, remove)
		err = b.Validate()
	}
	if err == nil && b.Grown != nil {
		err = keepGrownWithin(b)
	}
	switch {
	case err != nil:
		return record.Invalid.Errorf(record.ReasonInvalidBlock, "%s: %v", b, err)
	case len(b.Prefixes) > maxBlockPrefixes:
		return record.Invalid.Errorf(record.ReasonTooMany, "%s would have more than %d prefixes; make another block", b, maxBlockPrefixes)
	case b.TenantQuota != nil && t.SpaceID != record.PublicSpace:
		return record.Invalid.Errorf(record.ReasonInvalidField, "tenantQuota means something only in the public space; leave it out")
	}
	return nil
}

// placeBlock stores spec in place of old, which is nil for a new block. Sibling
// blocks and subnets that it comes to cover become its own. If it was carved, its
// parent's driver has granted it already.
func (t *txn) placeBlock(spec record.Block, old *state.Block, carved bool) *record.Error {
	t.work += recordWork * len(spec.Prefixes)
	var had []netip.Prefix
	if old != nil {
		had = old.Prefixes
	}
	parent := t.Blocks.Named(t.SpaceID, spec.Parent)
	added, removed := alloc.Merge(spec.Prefixes, had), alloc.Merge(had, spec.Prefixes)
	if parent != nil && !state.Covers(parent.Prefixes, added) {
		return record.Invalid.Errorf(record.ReasonOutsideBlock, "%s is not inside the parent, %s", prefixList(added), t.describe(parent))
	}
	if old != nil && parent != nil && len(added)+len(removed) > 0 {
		if err := t.checkResizable(old, parent); err != nil {
			return err
		}
		for _, p := range spec.Prefixes {
			if err := checkLength(parent, p.Bits()); err != nil && !slices.Contains(had, p) {
				return err
			}
		}
	}
	for _, p := range removed {
		if err := t.checkMayDelete(old, parent); err != nil {
			return err
		}
		if !old.Free.Contains(p) {
			return record.Precondition.Errorf(record.ReasonInUse,
				"%s of %s overlaps %s; delete that first", p, old, t.describe(t.overlappingChild(old, p)))
		}
	}
	growth := spec.Bytes()
	if old != nil {
		growth -= old.Block.Bytes()
	}
	if parent != nil {
		growth += cutBytes(added...)
		t.work += int(cutBytes(added...)+cutBytes(removed...)) / 32
	}
	if err := t.checkBudget(growth); err != nil {
		return err
	}
	adopted, err := t.adoptions(&spec, parent, added)
	if err == nil && !carved && old == nil {
		err = t.confirmCarve(parent, spec.Pieces(), spec.Name)
	} else if err == nil && !carved {
		err = t.confirmCarve(parent, added, spec.Name)
	}
	if err != nil {
		return err
	}

	t.stamp(&spec.Meta)
	spec.Space = t.SpaceID
	b := &state.Block{Block: spec}
	if old != nil {
		b.Free = old.Free
	}
	for _, child := range adopted {
		moved := *child
		moved.Parent = spec.Name
		t.Blocks.Put(&moved)
	}
	if len(added)+len(removed) > 0 {
		b.Free = t.computeFree(&spec)
	}
	// Each extension adds to them, so their number needs a bound of its own.
	if len(added) > 0 && t.rebuilding() && len(b.Doubts) < maxBlockPrefixes {
		b.Doubts = b.Doubt()
	}
	t.Blocks.Put(b)
	if old != nil && old.Driver != spec.Driver {
		t.changeDriver(spec.Driver, had, spec.Name)
	}
	t.ChangeFree(parent, removed, added)
	t.result.Block = &b.Block
	return nil
}

// computeFree counts its work.
func (t *txn) computeFree(b *record.Block) *alloc.FreeSpace {
	for _, p := range b.Prefixes {
		t.work += recordWork * (seq.Count(t.SubnetsOverlapping(b.Space, p)) + seq.Count(t.BlockPrefixesOverlapping(b.Space, b.Name, p)))
	}
	return t.ComputeFree(b)
}

// adoptions checks the prefixes that a block gains, and returns the blocks inside them.
func (t *txn) adoptions(spec *record.Block, parent *state.Block, added []netip.Prefix) (adopted []*state.Block, err *record.Error) {
	if len(added) == 0 {
		return nil, nil
	}
	if err := t.checkRoom(parent, added); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, p := range added {
		if (t.Restricted() || parent != nil && parent.Driver != "") && !parent.Free.Contains(p) {
			return nil, t.overlapError(p, t.overlappingChild(parent, p))
		}
		if n := seq.First(t.SubnetsOverlapping(t.SpaceID, p)); n != nil && !state.Contains(p, n.Prefix) {
			return nil, t.overlapError(p, n)
		}
		for part := range t.BlockPrefixesOverlapping(t.SpaceID, spec.Parent, p) {
			sibling := t.Blocks.Named(t.SpaceID, part.Block)
			if seen[sibling.Name] {
				continue
			}
			if !state.Covers(spec.Prefixes, sibling.Prefixes) {
				return nil, t.overlapError(p, sibling)
			}
			seen[sibling.Name], adopted = true, append(adopted, sibling)
		}
	}
	return adopted, nil
}

// overlappingChild returns a child of b that overlaps a prefix of b's which is not free.
func (t *txn) overlappingChild(b *state.Block, prefix netip.Prefix) record.Named {
	if p := seq.First(t.BlockPrefixesOverlapping(b.Space, b.Name, prefix)); p != nil {
		return t.Blocks.Named(b.Space, p.Block)
	}
	return seq.First(t.SubnetsOverlapping(b.Space, prefix))
}

// UpdateBlock changes the listed fields of the block that Block names, then adds
// and removes prefixes. It sets Result.Block.
type UpdateBlock struct {
	Block      record.Block   `cbor:"1,keyasint"`
	Fields     []string       `cbor:"2,keyasint,omitempty"`
	IfRevision uint64         `cbor:"3,keyasint,omitzero"`
	Add        []netip.Prefix `cbor:"4,keyasint,omitempty"`
	Remove     []netip.Prefix `cbor:"5,keyasint,omitempty"`
	// MaySetDriver is as in [CreateSubnet].
	MaySetDriver bool `cbor:"6,keyasint,omitzero"`
	LabelEdit
}

func (op *UpdateBlock) apply(t *txn) *record.Error {
	old, err := findToChange(t, t.Blocks, op.Block.Name, op.IfRevision)
	if err != nil {
		return err
	}
	spec := old.Block
	if err := cmp.Or(patch(&spec, &op.Block, op.Fields...), op.edit(&spec.Labels)); err != nil {
		return err
	}
	if t.Restricted() && !codec.Same(spec.TenantQuota, old.TenantQuota) {
		return record.Denied.Errorf(record.ReasonAdminOnly, "only a cluster admin can change tenantQuota")
	}
	spec.Prefixes = slices.Concat(spec.Prefixes, op.Add)
	for _, p := range op.Remove {
		if !p.IsValid() || p.Addr().Is4() != old.Prefixes[0].Addr().Is4() {
			return record.Invalid.Errorf(record.ReasonInvalidBlock, "%s has nothing of the family of %s to remove", old, p)
		}
	}
	if endsRule(spec.Growth, op.Fields, "growth") {
		spec.Growth = nil
	}
	if err := cmp.Or(t.normalizeBlock(&spec, op.Remove), t.assignAccess(&spec.Meta, &old.Meta), t.settleBlockGrowth(&spec, &old.Block),
		t.checkDriver(spec.Driver, old.Driver, op.MaySetDriver)); err != nil {
		return err
	}
	if err := checkDriverExtent(old, spec.Driver, old.Prefixes, spec.Prefixes, op.MaySetDriver); err != nil {
		return err
	}
	if codec.Same(&spec, &old.Block) {
		t.result.Block = &old.Block
		return nil
	}
	return t.placeBlock(spec, old, false)
}

// DeleteBlock removes a block. It sets Result.Block.
type DeleteBlock struct {
	Name       string `cbor:"1,keyasint"`
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
	// KeepContents leaves what is in it to its parent.
	KeepContents bool `cbor:"3,keyasint,omitzero" since:"2"`
}

func (op *DeleteBlock) apply(t *txn) *record.Error {
	b, err := findToChange(t, t.Blocks, op.Name, op.IfRevision)
	if err != nil {
		return t.ignoreNotFound(err)
	}
	parent := t.Blocks.Named(t.SpaceID, b.Parent)
	if err := cmp.Or(t.checkMayDelete(b, parent), t.checkNotDrawnOn(b)); err != nil {
		return err
	}
	keeps := op.KeepContents && !t.Restricted() && b.Driver == "" && (parent == nil || parent.Driver == "")
	var children []*state.Block
	var contents []netip.Prefix
	if keeps {
		if children, contents, err = t.directlyIn(b); err != nil {
			return err
		}
	}
	for _, p := range b.Pieces() {
		if !keeps && !b.Free.Contains(p) {
			return record.Precondition.Errorf(record.ReasonInUse,
				"%s still has %s; delete what is in it first", b, t.describe(t.overlappingChild(b, p)))
		}
		if err := t.checkCooledDown(b, p, b.Parent); err != nil {
			return err
		}
	}
	t.change()
	for _, p := range b.Pieces() {
		t.releaseGrants(b.Space, record.PrefixRange(p), b.Parent)
	}
	t.Blocks.Delete(b)
	for _, child := range children {
		moved := *child
		moved.Parent = b.Parent
		t.Blocks.Put(&moved)
	}
	t.work += int(cutBytes(b.Prefixes...)) / 32
	t.ChangeFree(parent, b.Prefixes, contents)
	t.result.Block = &b.Block
	return nil
}

// directlyIn returns the blocks directly in b, and what those and its subnets cover. It refuses a block that grows from b.
func (t *txn) directlyIn(b *state.Block) (children []*state.Block, contents []netip.Prefix, _ *record.Error) {
	seen := map[string]bool{}
	for _, p := range b.Prefixes {
		for part := range countWork(t, t.BlockPrefixesOverlapping(b.Space, b.Name, p)) {
			child := t.Blocks.Named(b.Space, part.Block)
			if child.Growth != nil {
				return nil, nil, record.Precondition.Errorf(record.ReasonInUse, "%s grows from %s; clear its growFrom first",
					t.describe(child), b)
			}
			if contents = append(contents, part.Prefix); !seen[child.Name] {
				seen[child.Name], children = true, append(children, child)
			}
		}
		for n := range countWork(t, t.SubnetsOverlapping(b.Space, p)) {
			contents = append(contents, n.Prefix)
		}
	}
	return children, alloc.Merge(contents, nil), nil
}

// checkMayDelete stops a tenant from deleting what it could not carve again.
func (t *txn) checkMayDelete(r record.Named, from *state.Block) *record.Error {
	if t.Restricted() && (from == nil || !t.MayUse(from)) {
		return record.Denied.Errorf(record.ReasonAdminOnly,
			"%s was handed to tenant %q by a cluster admin, who alone can take it back", r, t.Tenant)
	}
	return nil
}
