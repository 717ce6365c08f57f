package command

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// growBlock adds a prefix from a part of the block's parent. That is one step, or more if a prefix of length bits needs it.
func (t *txn) growBlock(rule *query.Rule, within netip.Prefix, bits uint8) *record.Error {
	return t.underRule(rule, func() *record.Error {
		if err := checkMayGrow(rule); err != nil {
			return err
		}
		piece, err := t.carve(rule.Block.Parent, within, min(bits, rule.Bits), rule.Block.Name)
		if err != nil {
			return err
		}
		return t.addToBlock(rule.Block, piece)
	})
}

// growOver adds what a block lacks of a prefix, if it could have grown that.
func (t *txn) growOver(name string, prefix netip.Prefix) *record.Error {
	g := record.Grower{Space: t.SpaceID, Block: name}
	if t.RuleOf(g) == nil {
		return nil
	}
	for _, piece := range alloc.Merge([]netip.Prefix{prefix}, t.RuleOf(g).Block.Prefixes) {
		rule := t.RuleOf(g)
		if err := t.underRule(rule, func() *record.Error { return t.growExactly(rule, piece) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) growExactly(rule *query.Rule, piece netip.Prefix) *record.Error {
	b := rule.Block
	if err := t.growOver(b.Parent, piece); err != nil {
		return err
	}
	parent := t.Blocks.Named(b.Space, b.Parent)
	if !parent.Free.Contains(piece) {
		return record.Exists.Errorf(record.ReasonOverlap, "%s is not free in the block that %s grows from", piece, b)
	}
	// After a restore, regions take back what they hold. The lost writes may have grown that in fewer steps.
	if err := checkMayGrow(rule); err != nil && !t.Paused {
		return cannotGrow(record.ReasonBlockFull, fmt.Sprintf("%s lacks %s", b, piece), err)
	}
	if err := t.confirmCarve(parent, []netip.Prefix{piece}, b.Name); err != nil {
		return err
	}
	return t.addToBlock(b, piece)
}

// addToBlock gives a block a prefix of its parent's in which no other block lies. A driver has granted it already.
func (t *txn) addToBlock(old *state.Block, piece netip.Prefix) *record.Error {
	spec, parent, pieces := old.Block, t.Blocks.Named(old.Space, old.Parent), []netip.Prefix{piece}
	spec.Prefixes, spec.Grown = slices.Concat(spec.Prefixes, pieces), slices.Concat(spec.Grown, pieces)
	if err := cmp.Or(t.checkRoom(parent, pieces), t.normalizeBlock(&spec, nil),
		t.checkBudget(spec.Bytes()-old.Block.Bytes()+cutBytes(piece))); err != nil {
		return err
	}
	free := old.Free.Clone()
	free.Add(piece)
	for n := range countWork(t, t.SubnetsOverlapping(old.Space, piece)) {
		free.Remove(n.Prefix)
	}
	if t.rebuilding() && len(spec.Doubts) < maxBlockPrefixes {
		spec.Doubts = slices.Concat(spec.Doubts, pieces)
	}
	t.putGrown(&state.Block{Block: spec, Free: free})
	t.ChangeFree(parent, nil, pieces)
	return nil
}

// takeFromBlock leaves a prefix, with the subnets in it, to a block's parent. The block must have another.
func (t *txn) takeFromBlock(old *state.Block, piece netip.Prefix) *record.Error {
	spec, free := old.Block, old.Free.Clone()
	if err := t.normalizeBlock(&spec, []netip.Prefix{piece}); err != nil {
		return err
	}
	free.Remove(piece)
	t.putGrown(&state.Block{Block: spec, Free: free})
	t.leaveToParent(old, piece)
	return nil
}

func (t *txn) leaveToParent(b *state.Block, piece netip.Prefix) {
	var taken []netip.Prefix
	for n := range countWork(t, t.SubnetsOverlapping(b.Space, piece)) {
		taken = append(taken, n.Prefix)
	}
	t.ChangeFree(t.Blocks.Named(b.Space, b.Parent), []netip.Prefix{piece}, taken)
}

func (t *txn) putGrown(b *state.Block) {
	t.work += len(b.Prefixes) + len(b.Grown)
	t.stamp(&b.Meta)
	t.markAutomatic(&b.Block)
	t.Blocks.Put(b)
}
