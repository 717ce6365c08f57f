package query

import (
	"math/big"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// BlockStatus is a block and how many of its addresses nothing lies in.
type BlockStatus struct {
	*record.Block
	Total, Free *big.Int
	Inherited   []InheritedLabel
}

func (v *View) blockStatus(b *state.Block) BlockStatus {
	return BlockStatus{
		Block: &b.Block, Total: alloc.SizeOf(b.Prefixes), Free: b.Free.Size(), Inherited: v.BlockLineage(&b.Block).Inherited(b.Labels),
	}
}

func (v *View) GetBlock(name string) (BlockStatus, *record.Error) {
	b, err := Find(v, v.Blocks, name)
	if err != nil {
		return BlockStatus{}, err
	}
	return v.blockStatus(b), nil
}

// BlockFilter narrows a list of blocks. A zero field lets everything pass.
type BlockFilter struct {
	Parent   string
	Contains netip.Prefix
	// OwnLabels leaves inherited labels out of account.
	OwnLabels bool
}

// ListBlocks returns a page of blocks, and whether more follow.
func (v *View) ListBlocks(page Page, f BlockFilter) (found []BlockStatus, more bool, err *record.Error) {
	if f.Parent != "" {
		if _, err := Find(v, v.Blocks, f.Parent); err != nil {
			return nil, false, err
		}
	}
	contains := func(p netip.Prefix) bool { return state.Contains(p, f.Contains) }
	blocks, more := seq.Take(seq.Filter(v.Blocks.After(v.SpaceID, page.After), func(b *state.Block) bool {
		return v.Sees(b) && (f.Parent == "" || b.Parent == f.Parent) &&
			(!f.Contains.IsValid() || slices.ContainsFunc(b.Prefixes, contains)) &&
			(b.Labels.Match(page.Labels) || !f.OwnLabels && v.BlockLineage(&b.Block).Match(b.Labels, page.Labels))
	}), page.Limit)
	for _, b := range blocks {
		found = append(found, v.blockStatus(b))
	}
	return found, more, nil
}

// withinBlock returns the parts of areas that lie in a block, or with "" all of them. Both are in address order.
func (v *View) withinBlock(name string, areas []netip.Prefix) (parts []netip.Prefix, err *record.Error) {
	if name == "" {
		return areas, nil
	}
	b, err := Find(v, v.Blocks, name)
	if err != nil {
		return nil, err
	}
	for _, area := range areas {
		for _, p := range b.Prefixes {
			if state.Contains(p, area) {
				parts = append(parts, area)
			} else if state.Contains(area, p) {
				parts = append(parts, p)
			}
		}
	}
	return parts, nil
}

// FreePrefixes is a page of a block's free space.
type FreePrefixes struct {
	Prefixes []netip.Prefix
	More     bool
	// Count is the number of free prefixes of the length asked for, or else of addresses.
	Count *big.Int
}

// ListFree lists a block's free prefixes of one length, or with zero bits its largest free pieces.
func (v *View) ListFree(name string, bits int, after netip.Addr, limit int) (page FreePrefixes, err *record.Error) {
	b, err := Find(v, v.Blocks, name)
	switch {
	case err != nil:
		return page, err
	case bits > b.Prefixes[0].Addr().BitLen():
		return page, record.Invalid.Errorf(record.ReasonInvalidField, "prefixLength: /%d is too long for the IPv4 %s", bits, b)
	case bits == 0:
		page.Prefixes, page.More = seq.Take(b.Free.Pieces(after), limit)
		page.Count = b.Free.Size()
	default:
		page.Prefixes, page.More = seq.Take(b.Free.Prefixes(bits, after), limit)
		page.Count = b.Free.Count(bits)
	}
	return page, nil
}
