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
}

func blockStatus(b *state.Block) BlockStatus {
	return BlockStatus{Block: &b.Block, Total: alloc.SizeOf(b.Prefixes), Free: b.Free.Size()}
}

func (v *View) GetBlock(name string) (BlockStatus, *record.Error) {
	b, err := Find(v, v.Blocks, name)
	if err != nil {
		return BlockStatus{}, err
	}
	return blockStatus(b), nil
}

// ListBlocks returns a page of blocks, and whether more follow. A parent, or a
// prefix that they must contain, narrows it.
func (v *View) ListBlocks(page Page, parent string, containing netip.Prefix) (found []BlockStatus, more bool, err *record.Error) {
	if parent != "" {
		if _, err := v.GetBlock(parent); err != nil {
			return nil, false, err
		}
	}
	blocks, more := seq.Take(seq.Filter(v.Blocks.After(v.SpaceID, page.After), func(b *state.Block) bool {
		return page.matches(v, &b.Meta) && (parent == "" || b.Parent == parent) &&
			(!containing.IsValid() || slices.ContainsFunc(b.Prefixes, func(p netip.Prefix) bool { return state.Contains(p, containing) }))
	}), page.Limit)
	for _, b := range blocks {
		found = append(found, blockStatus(b))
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
