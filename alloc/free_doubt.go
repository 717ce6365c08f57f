package alloc

import (
	"math/big"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// This file does for prefixes what doubt.go does for addresses. Best fit takes the small pieces first, and each from
// its start, so the farthest from any lost carving is the top of the largest piece. Doubts are prefixes in the order in
// which they are carved from, each from its top. Where two overlap, the earlier holds.

// maxListedPieces bounds the pieces that get a place of their own among the doubts.
const maxListedPieces = 16

// FitLate is [FreeSpace.BestFit] for the free part of whole, with what is in doubt given last.
func (f *FreeSpace) FitLate(bits int, whole, doubts []netip.Prefix) (netip.Prefix, bool) {
	var best netip.Prefix
	for _, area := range Merge(whole, doubts) {
		if piece := f.smallestIn(area, bits); piece.Bits() > best.Bits() {
			best = piece
		}
	}
	if best.IsValid() {
		return netip.PrefixFrom(best.Addr(), bits), true
	}
	for _, area := range doubts {
		if fit := f.highestUpTo(netipx.PrefixLastIP(area), bits); fit.Overlaps(area) {
			return fit, true
		}
	}
	return netip.Prefix{}, false
}

// smallestIn returns the smallest, then lowest, free part of area that a /bits fits in, or zero.
func (f *FreeSpace) smallestIn(area netip.Prefix, bits int) (found netip.Prefix) {
	if area.Bits() <= bits && f.Contains(area) {
		return area
	}
	for length := bits; length > area.Bits() && !found.IsValid(); length-- {
		f.bySize.Ascend(netip.PrefixFrom(area.Addr(), length), func(piece netip.Prefix) bool {
			if piece.Bits() == length && area.Contains(piece.Addr()) {
				found = piece
			}
			return false
		})
	}
	return found
}

// highestUpTo returns the highest free /bits that begins at an address or before it, or zero.
func (f *FreeSpace) highestUpTo(last netip.Addr, bits int) (fit netip.Prefix) {
	for length := range bits + 1 {
		f.bySize.Descend(netip.PrefixFrom(last, length), func(piece netip.Prefix) bool {
			if piece.Bits() == length && fit.Addr().Less(piece.Addr()) {
				top := slices.MinFunc([]netip.Addr{last, netipx.PrefixLastIP(piece)}, netip.Addr.Compare)
				fit = netip.PrefixFrom(top, bits).Masked()
			}
			return false
		})
	}
	return fit
}

// Doubt returns the doubts of the free part of whole, whose later carvings were lost, given those that it had already.
func (f *FreeSpace) Doubt(whole, old []netip.Prefix) []netip.Prefix {
	unlisted, sure := Merge(whole, old), f.Clone()
	for _, p := range old {
		sure.Remove(p)
	}
	switch {
	case f.Len() == 0:
		return old
	case new(big.Int).Lsh(sure.Size(), 1).Cmp(f.Size()) < 0:
		// So little was clear that the lost carvings may have gone on into the old doubts.
		passed, rest := f.cut(old, new(big.Int).Div(f.Size(), big.NewInt(4)))
		return slices.Concat(rest, passed, unlisted)
	}
	var pieces []netip.Prefix
	sure.bySize.Reverse(func(piece netip.Prefix) bool {
		pieces = append(pieces, piece)
		return len(pieces) < maxListedPieces
	})
	if hostBits(pieces[0]) < 2 {
		return slices.Concat(pieces, old, unlisted)
	}
	low, high := halves(pieces[0])
	third, fourth := halves(high)
	return slices.Concat([]netip.Prefix{third, low}, pieces[1:], old, Merge(unlisted, []netip.Prefix{fourth}))
}

func halves(p netip.Prefix) (low, high netip.Prefix) {
	low = netip.PrefixFrom(p.Addr(), p.Bits()+1)
	high, _ = buddy(low)
	return low, high
}

// cut splits doubts where about so many free addresses would have been carved from them.
func (f *FreeSpace) cut(doubts []netip.Prefix, count *big.Int) (head, tail []netip.Prefix) {
	const maxSplits = 4
	left := f.Clone()
	goal := count.Sub(left.Size(), count)
	tail = doubts
	for splits := 0; len(tail) > 0 && left.Size().Cmp(goal) > 0; {
		without := left.Clone()
		if without.Remove(tail[0]); without.Size().Cmp(goal) < 0 && splits < maxSplits && hostBits(tail[0]) > 0 {
			low, high := halves(tail[0])
			tail, splits = append([]netip.Prefix{high, low}, tail[1:]...), splits+1
		} else {
			head, tail, left = append(head, tail[0]), tail[1:], without
		}
	}
	return head, tail
}
