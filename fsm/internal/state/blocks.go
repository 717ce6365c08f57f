package state

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// Block is a block's record with the part of it that nothing lies in.
type Block struct {
	record.Block
	// Free changes only through [State.ChangeFree].
	Free *alloc.FreeSpace `cbor:"-"`
}

// Bytes includes the free space.
func (b *Block) Bytes() int64 { return b.Block.Bytes() + record.FreePrefixBytes*int64(b.Free.Len()) }

// NameOrRoot returns "" for a nil block.
func (b *Block) NameOrRoot() string {
	if b == nil {
		return ""
	}
	return b.Name
}

type blockTables struct {
	Blocks        *Catalog[Block]
	blockPrefixes *table.Table[BlockPrefix]
}

func (s *State) declareBlocks() {
	list := counting(s.listPrefixes, func(a, b *Block) bool { return a.Parent == b.Parent && slices.Equal(a.Prefixes, b.Prefixes) })
	carve := counting(func(b *Block, step int) { s.countCarved(&b.Meta, step, b.Prefixes...) },
		func(a, b *Block) bool { return a.Tenant == b.Tenant && slices.Equal(a.Prefixes, b.Prefixes) })
	label := followLabels[Block](s, blockKind)
	s.Blocks = declareNamed(s, InSpace, record.ReasonBlockNotFound, kind[Block]{
		name: "block", number: blockKind,
		references: func(b *Block, r resolver) int {
			return r.resolve(blockKind, b.Space, &b.Parent) + r.resolve(driverKind, 0, &b.Driver)
		},
		derive: func(before, after *Block) {
			list(before, after)
			carve(before, after)
			label(before, after)
		},
		check: func(b *Block) error {
			if err := b.Validate(); err != nil {
				return fmt.Errorf("%s: %w", b, err)
			}
			return checkUnique(s.Blocks.Index, b)
		},
	})
	s.blockPrefixes = declare(s, kind[BlockPrefix]{less: blockPrefixOrder, references: func(p *BlockPrefix, r resolver) int {
		return r.resolve(blockKind, p.space, &p.parent) + r.resolve(blockKind, p.space, &p.Block)
	}})
}

func (s *State) listPrefixes(b *Block, step int) {
	for _, prefix := range b.Prefixes {
		if p := (&BlockPrefix{space: b.Space, parent: b.Parent, Prefix: prefix, Block: b.Name}); step > 0 {
			s.blockPrefixes.Put(p)
		} else {
			s.blockPrefixes.Delete(p)
		}
	}
}

// BlockPrefix is one prefix of a block. Those under one parent never overlap.
type BlockPrefix struct {
	space  record.SpaceID
	parent string
	Prefix netip.Prefix
	Block  string
}

func blockPrefixOrder(a, b *BlockPrefix) bool {
	return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.parent, b.parent), a.Prefix.Addr().Compare(b.Prefix.Addr())) < 0
}

// ChangeFree gives prefixes back to a block, which may be nil, and takes others from it.
func (s *State) ChangeFree(b *Block, give, take []netip.Prefix) {
	if b == nil {
		return
	}
	own := &Block{Block: b.Block, Free: b.Free.Clone()}
	for _, p := range give {
		own.Free.Add(p)
	}
	for _, p := range take {
		own.Free.Remove(p)
	}
	s.Blocks.Refresh(own)
}

// ComputeFree works out a block's free space from what lies in it.
func (s *State) ComputeFree(b *record.Block) *alloc.FreeSpace {
	free := alloc.NewFreeSpace(b.Prefixes)
	for _, p := range b.Prefixes {
		for child := range s.BlockPrefixesOverlapping(b.Space, b.Name, p) {
			free.Remove(child.Prefix)
		}
		for n := range s.SubnetsOverlapping(b.Space, p) {
			free.Remove(n.Prefix)
		}
	}
	return free
}

// BlockPrefixesOverlapping yields those of the children of a block, or with "" of the topmost blocks.
func (s *State) BlockPrefixesOverlapping(space record.SpaceID, parent string, prefix netip.Prefix) iter.Seq[*BlockPrefix] {
	overlaps := func(p *BlockPrefix) bool { return p.space == space && p.parent == parent && p.Prefix.Overlaps(prefix) }
	start := &BlockPrefix{space: space, parent: parent, Prefix: prefix}
	if before := s.blockPrefixes.Floor(start); before != nil && overlaps(before) {
		start = before
	}
	return s.blockPrefixes.Span(start, overlaps)
}

// BlockContaining returns the innermost block that all of prefix lies in, or nil.
func (s *State) BlockContaining(space record.SpaceID, prefix netip.Prefix) *Block {
	name := ""
	for {
		p := seq.First(s.BlockPrefixesOverlapping(space, name, prefix))
		if p == nil || !Contains(p.Prefix, prefix) {
			return s.Blocks.Named(space, name)
		}
		name = p.Block
	}
}

// Covers reports whether all of inner lies in outer.
func Covers(outer, inner []netip.Prefix) bool { return len(alloc.Merge(inner, outer)) == 0 }

// Contains is Covers for one prefix in one.
func Contains(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}
