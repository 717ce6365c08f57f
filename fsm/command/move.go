package command

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// What a block has is a matter of where things lie. So what moves to another block takes its prefixes along: the blocks
// that it leaves lose them, and those that it enters gain them.

// Destination is where a subnet or a block is to go. A field that is not set changes nothing.
type Destination struct {
	Space string `cbor:"11,keyasint,omitzero"`
	// Block is "" for none.
	Block *string `cbor:"12,keyasint,omitzero"`
	// Extend lets blocks gain prefixes.
	Extend bool `cbor:"13,keyasint,omitzero"`
}

func (d *Destination) leavesSpace(t *txn) bool { return d.Space != "" && d.Space != t.Space }

// MoveSubnet puts a subnet elsewhere in the plan. It sets Result.Subnet and Result.SubnetBlock.
type MoveSubnet struct {
	Subnet record.Ref `cbor:"1,keyasint"`
	Destination
	// Network is "" for none.
	Network    *string `cbor:"2,keyasint,omitzero"`
	IfRevision uint64  `cbor:"3,keyasint,omitzero"`
}

func (op *MoveSubnet) apply(t *txn) *record.Error {
	n, err := t.subnetToChange(op.Subnet, op.IfRevision)
	if err != nil {
		return err
	}
	spec := n.Subnet
	if op.Network != nil {
		spec.Network = *op.Network
	}
	if op.leavesSpace(t) {
		err = t.moveToSpace(op.Space, nil, []record.Subnet{spec})
	} else {
		t.beginPart(record.Move)
		err = (&UpdateSubnet{Subnet: record.Ref{Name: n.Name}, Spec: spec, Fields: []string{"network"}}).apply(t)
	}
	if err != nil {
		return err
	}
	if n = t.Subnets.Named(t.SpaceID, n.Name); op.Block != nil {
		if err := op.changeBlock(t, n, []netip.Prefix{n.Prefix}, t.BlockContaining(n.Space, n.Prefix)); err != nil {
			return err
		}
	}
	t.result = Result{}
	return t.reportSubnet(n)
}

// MoveBlock puts a block elsewhere in the plan, with all that lies in it. It sets Result.Block.
type MoveBlock struct {
	Name string `cbor:"1,keyasint"`
	Destination
	IfRevision uint64 `cbor:"2,keyasint,omitzero"`
}

func (op *MoveBlock) apply(t *txn) *record.Error {
	b, err := findToChange(t, t.Blocks, op.Name, op.IfRevision)
	if err == nil && op.leavesSpace(t) {
		blocks, subnets := t.contentsOf(b)
		err = t.moveToSpace(op.Space, blocks, subnets)
	}
	if b = t.Blocks.Named(t.SpaceID, op.Name); err == nil && op.Block != nil {
		err = op.changeBlock(t, b, b.Prefixes, t.Blocks.Named(b.Space, b.Parent))
	}
	if err == nil {
		t.result = Result{Block: &t.Blocks.Named(t.SpaceID, op.Name).Block}
	}
	return err
}

// contentsOf returns a block with those in it, each before its children, and their subnets. It stops once they are too many to move.
func (t *txn) contentsOf(top *state.Block) (blocks []record.Block, subnets []record.Subnet) {
	blocks = append(blocks, top.Block)
	seen := map[string]bool{}
	for i := 0; i < len(blocks) && len(blocks) <= maxMoved; i++ {
		for _, p := range blocks[i].Prefixes {
			for child := range countWork(t, t.BlockPrefixesOverlapping(top.Space, blocks[i].Name, p)) {
				if !seen[child.Block] {
					seen[child.Block], blocks = true, append(blocks, t.Blocks.Named(top.Space, child.Block).Block)
				}
			}
		}
	}
	for _, p := range top.Prefixes {
		for n := range countWork(t, t.SubnetsOverlapping(top.Space, p)) {
			if subnets = append(subnets, n.Subnet); len(subnets) > maxMoved {
				return blocks, subnets
			}
		}
	}
	return blocks, subnets
}

// ancestry returns b and the blocks around it, innermost first.
func (t *txn) ancestry(b *state.Block) (blocks []record.Block) {
	for ; b != nil; b = t.Blocks.Named(b.Space, b.Parent) {
		blocks = append(blocks, b.Block)
	}
	t.work += recordWork * len(blocks)
	return blocks
}

// changeBlock moves a subnet or a block that has these prefixes, and lies directly in from.
func (d *Destination) changeBlock(t *txn, moved record.Named, prefixes []netip.Prefix, from *state.Block) (err *record.Error) {
	if *d.Block == from.NameOrRoot() {
		return nil
	}
	var to *state.Block
	if *d.Block != "" {
		if to, err = query.Find(t.View, t.Blocks, *d.Block); err != nil {
			return err
		}
	}
	if err := cmp.Or(t.checkRoom(to, prefixes), t.checkResizable(moved, from)); err != nil {
		return err
	}
	if to != nil {
		if err := checkNoDriver(to, to.Driver); err != nil {
			return err
		}
	}
	left, entered := t.ancestry(from), t.ancestry(to)
	for len(left) > 0 && len(entered) > 0 && left[len(left)-1].Name == entered[len(entered)-1].Name {
		left, entered = left[:len(left)-1], entered[:len(entered)-1]
	}
	var child []record.Block
	if b, ok := moved.(*state.Block); ok {
		if slices.ContainsFunc(entered, func(other record.Block) bool { return other.Name == b.Name }) {
			return record.Invalid.Errorf(record.ReasonInvalidField, "toParent: %s cannot lie in itself", b)
		}
		child = []record.Block{b.Block}
		child[0].Parent = *d.Block
	}
	if len(entered) > 0 && !d.Extend {
		return record.Invalid.Errorf(record.ReasonOutsideBlock,
			"%s is not inside %s, which has %s; set extend to give it that too, or renumber into it",
			prefixList(prefixes), to, prefixList(to.Prefixes))
	}
	for i := range left {
		if left[i].Prefixes = alloc.Merge(left[i].Prefixes, prefixes); len(left[i].Prefixes) == 0 {
			return record.Precondition.Errorf(record.ReasonInUse,
				"%s has nothing but %s, and would be left without a prefix; move that block instead",
				t.describe(&left[i]), prefixList(prefixes))
		}
	}
	for i := range entered {
		entered[i].Prefixes = slices.Concat(entered[i].Prefixes, prefixes)
	}
	t.beginPart(record.Move)
	return t.replaceBlocks(slices.Concat(left, child, entered))
}

// replaceBlocks gives blocks other prefixes or parents. They come in an order in which no two siblings ever overlap.
func (t *txn) replaceBlocks(specs []record.Block) *record.Error {
	if t.Restricted() {
		return record.Denied.Errorf(record.ReasonAdminOnly, "only a cluster admin can move something between public blocks")
	}
	olds := make([]*state.Block, len(specs))
	for i := range specs {
		olds[i] = t.Blocks.Named(t.SpaceID, specs[i].Name)
		if err := t.putMovedBlock(specs[i], olds[i]); err != nil {
			return err
		}
	}
	for _, old := range olds {
		b := t.Blocks.Named(t.SpaceID, old.Name)
		if err := t.checkNesting(b, old); err != nil {
			return err
		}
		for _, name := range slices.Compact([]string{b.Name, b.Parent, old.Parent}) {
			if changed := t.Blocks.Named(t.SpaceID, name); changed != nil {
				t.Blocks.Refresh(&state.Block{Block: changed.Block, Free: t.computeFree(&changed.Block)})
			}
		}
	}
	return nil
}

func (t *txn) putMovedBlock(spec record.Block, old *state.Block) *record.Error {
	if err := cmp.Or(t.normalizeBlock(&spec, nil), t.checkBudget(spec.Bytes()-old.Block.Bytes())); err != nil {
		return err
	}
	if !slices.Equal(spec.Prefixes, old.Prefixes) {
		if err := checkNoDriver(old, old.Driver); err != nil {
			return err
		}
	}
	for _, parent := range []string{old.Parent, spec.Parent} {
		if err := t.checkResizable(old, t.Blocks.Named(t.SpaceID, parent)); err != nil {
			return err
		}
	}
	if spec.Parent != old.Parent && spec.Parent != "" {
		parent, err := query.Find(t.View, t.Blocks, spec.Parent)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(t.ancestry(parent), func(b record.Block) bool { return b.Name == spec.Name }) {
			return t.overlapError(spec.Prefixes[0], parent)
		}
	}
	for _, p := range spec.Prefixes {
		for sibling := range countWork(t, t.BlockPrefixesOverlapping(t.SpaceID, spec.Parent, p)) {
			if sibling.Block != spec.Name {
				return t.overlapError(p, t.Blocks.Named(t.SpaceID, sibling.Block))
			}
		}
	}
	spec.Doubts = old.Doubts
	t.stamp(&spec.Meta)
	t.Blocks.Put(&state.Block{Block: spec, Free: old.Free})
	return nil
}

// checkNesting says whether b lies in its parent, and whether all lies wholly in or outside it where it differs from old.
func (t *txn) checkNesting(b, old *state.Block) *record.Error {
	if parent := t.Blocks.Named(b.Space, b.Parent); parent != nil && !state.Covers(parent.Prefixes, b.Prefixes) {
		return record.Invalid.Errorf(record.ReasonOutsideBlock, "%s is not inside the parent, %s", prefixList(b.Prefixes), parent)
	}
	lost := alloc.Merge(old.Prefixes, b.Prefixes)
	for _, p := range lost {
		if child := seq.First(t.BlockPrefixesOverlapping(b.Space, b.Name, p)); child != nil {
			return record.Precondition.Errorf(record.ReasonInUse,
				"%s of %s overlaps block %q; move or delete that first", p, b, child.Block)
		}
	}
	for _, p := range slices.Concat(lost, alloc.Merge(b.Prefixes, old.Prefixes)) {
		n := t.SubnetContaining(b.Space, p.Addr())
		if n != nil && slices.ContainsFunc(b.Prefixes, n.Prefix.Overlaps) && !state.Covers(b.Prefixes, []netip.Prefix{n.Prefix}) {
			return t.overlapError(p, n)
		}
	}
	return nil
}
