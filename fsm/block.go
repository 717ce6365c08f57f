package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// Block is prefixes of one family that subnets and child blocks are carved from.
// What belongs to it is a matter of where things lie, not of how they were made.
type Block struct {
	Meta
	// Prefixes are merged and sorted.
	Prefixes []netip.Prefix `cbor:"10,keyasint,omitempty"`
	Parent   string         `cbor:"11,keyasint,omitzero"`
	// The lengths of what is made in it; zero where there is no rule.
	MinBits     uint8 `cbor:"12,keyasint,omitzero"`
	DefaultBits uint8 `cbor:"13,keyasint,omitzero"`
	MaxBits     uint8 `cbor:"14,keyasint,omitzero"`
	// TenantQuota is nil for no limit.
	TenantQuota *big.Int `cbor:"15,keyasint,omitzero"`
	// Driver decides what is carved from it.
	Driver string `cbor:"16,keyasint,omitzero"`
}

func (b *Block) String() string { return fmt.Sprintf("block %q", b.Name) }

func (b *Block) validate() error {
	if len(b.Prefixes) == 0 || b.Name == "" {
		return errors.New("it needs a name and at least one prefix")
	}
	width := b.Prefixes[0].Addr().BitLen()
	for _, p := range b.Prefixes {
		if !p.IsValid() || p != p.Masked() || p.Addr().BitLen() != width {
			return errors.New("its prefixes must be of one family; make a block for each")
		}
	}
	most := cmp.Or(int(b.MaxBits), width)
	if most > width || int(b.MinBits) > most || b.DefaultBits != 0 && (b.DefaultBits < b.MinBits || int(b.DefaultBits) > most) {
		return fmt.Errorf("its prefix lengths must rise from min through default to max, and be at most %d", width)
	}
	return nil
}

// block is a Block with the part of it that nothing lies in. Change that only
// through [State.changeFree].
type block struct {
	Block
	free *alloc.FreeSpace
}

// piece is one prefix of a block. The pieces under one parent never overlap.
type piece struct {
	space  SpaceID
	parent string
	prefix netip.Prefix
	block  string
}

func pieceOrder(a, b *piece) bool {
	return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.parent, b.parent), a.prefix.Addr().Compare(b.prefix.Addr())) < 0
}

// covers reports whether all of inner lies in outer.
func covers(outer, inner []netip.Prefix) bool { return len(alloc.Merge(inner, outer)) == 0 }

func contains(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

func (b *block) nameOrRoot() string {
	if b == nil {
		return ""
	}
	return b.Name
}

func (s *State) putBlock(b *block) {
	s.blocks.put(b)
	for _, p := range b.Prefixes {
		s.pieces.put(&piece{space: b.Space, parent: b.Parent, prefix: p, block: b.Name})
	}
}

func (s *State) removeBlock(b *block) {
	s.blocks.remove(b)
	for _, p := range b.Prefixes {
		s.pieces.remove(&piece{space: b.Space, parent: b.Parent, prefix: p})
	}
}

// changeFree gives prefixes back to a block, which may be nil, and takes others from it.
func (s *State) changeFree(b *block, give, take []netip.Prefix) {
	if b == nil {
		return
	}
	own := &block{Block: b.Block, free: b.free.Clone()}
	for _, p := range give {
		own.free.Add(p)
	}
	for _, p := range take {
		own.free.Remove(p)
	}
	s.blocks.put(own)
}

// surveyFree works out a block's free space from what lies in it.
func (s *State) surveyFree(b *Block) *alloc.FreeSpace {
	free := alloc.NewFreeSpace(b.Prefixes)
	for _, p := range b.Prefixes {
		for child := range s.piecesOverlapping(b.Space, b.Name, p) {
			free.Remove(child.prefix)
		}
		for n := range s.subnetsOverlapping(b.Space, p) {
			free.Remove(n.Prefix)
		}
	}
	return free
}

func (s *State) piecesOverlapping(space SpaceID, parent string, prefix netip.Prefix) iter.Seq[*piece] {
	overlaps := func(p *piece) bool { return p.space == space && p.parent == parent && p.prefix.Overlaps(prefix) }
	start := &piece{space: space, parent: parent, prefix: prefix}
	if before := s.pieces.floor(start); before != nil && overlaps(before) {
		start = before
	}
	return s.pieces.span(start, overlaps)
}

// blockContaining returns the innermost block that all of prefix lies in, or nil.
func (s *State) blockContaining(space SpaceID, prefix netip.Prefix) *block {
	name := ""
	for {
		p := first(s.piecesOverlapping(space, name, prefix))
		if p == nil || !contains(p.prefix, prefix) {
			return s.blocks.named(space, name)
		}
		name = p.block
	}
}

// BlockStatus is a block and how many of its addresses nothing lies in.
type BlockStatus struct {
	*Block
	Total, Free *big.Int
}

func (b *block) status() BlockStatus {
	return BlockStatus{Block: &b.Block, Total: alloc.SizeOf(b.Prefixes), Free: b.free.Size()}
}

// Block returns one block.
func (v *View) Block(name string) (BlockStatus, *Error) {
	b, err := v.blocks.find(v, v.space, name)
	if err != nil {
		return BlockStatus{}, err
	}
	return b.status(), nil
}

// Blocks returns a page of blocks, and whether more follow. A parent, or a
// prefix that they must contain, narrows it.
func (v *View) Blocks(page Page, parent string, containing netip.Prefix) (found []BlockStatus, more bool, err *Error) {
	if parent != "" {
		if _, err := v.Block(parent); err != nil {
			return nil, false, err
		}
	}
	blocks, more := take(filter(v.blocks.after(v.space, page.After), func(b *block) bool {
		return page.admits(v, &b.Meta) && (parent == "" || b.Parent == parent) &&
			(!containing.IsValid() || slices.ContainsFunc(b.Prefixes, func(p netip.Prefix) bool { return contains(p, containing) }))
	}), page.Limit)
	for _, b := range blocks {
		found = append(found, b.status())
	}
	return found, more, nil
}

// FreePrefixes is a page of a block's free space.
type FreePrefixes struct {
	Prefixes []netip.Prefix
	More     bool
	// Count is the number of free prefixes of the length asked for, or else of addresses.
	Count *big.Int
}

// Free lists a block's free prefixes of one length, or with zero bits its largest free pieces.
func (v *View) Free(name string, bits int, after netip.Addr, limit int) (page FreePrefixes, err *Error) {
	b, err := v.blocks.find(v, v.space, name)
	switch {
	case err != nil:
		return page, err
	case bits > b.Prefixes[0].Addr().BitLen():
		return page, refuse(Invalid, "INVALID_FIELD", "prefixLength: /%d is too long for the IPv4 %s", bits, b)
	case bits == 0:
		page.Prefixes, page.More = take(b.free.Pieces(after), limit)
		page.Count = b.free.Size()
	default:
		page.Prefixes, page.More = take(b.free.Prefixes(bits, after), limit)
		page.Count = b.free.Count(bits)
	}
	return page, nil
}
