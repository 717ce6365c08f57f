package alloc

import (
	"iter"
	"maps"
	"math/big"
	"net/netip"
	"sync"

	"github.com/tidwall/btree"
	"go4.org/netipx"
)

// FreeSpace is a set of one family's addresses, kept as its largest aligned
// prefixes, its pieces. Add and Remove need exclusive access; the rest, Clone
// included, may run together. A prefix's host bits are ignored, and an invalid
// prefix changes nothing.
type FreeSpace struct {
	byAddr *btree.BTreeG[netip.Prefix]
	// bySize has the smallest pieces first, each size in address order.
	bySize *btree.BTreeG[netip.Prefix]
	// counts is the number of pieces by their host bits.
	counts  map[int]int64
	cloning sync.Mutex // as in bitmap
}

// NewFreeSpace returns the union of prefixes.
func NewFreeSpace(prefixes []netip.Prefix) *FreeSpace {
	options := btree.Options{Degree: treeDegree, NoLocks: true}
	f := &FreeSpace{
		byAddr: btree.NewBTreeGOptions(func(a, b netip.Prefix) bool { return a.Addr().Less(b.Addr()) }, options),
		bySize: btree.NewBTreeGOptions(func(a, b netip.Prefix) bool {
			return a.Bits() > b.Bits() || a.Bits() == b.Bits() && a.Addr().Less(b.Addr())
		}, options),
		counts: map[int]int64{},
	}
	for _, p := range prefixes {
		f.Add(p)
	}
	return f
}

// Clone returns an independent copy that shares the pieces until either changes.
func (f *FreeSpace) Clone() *FreeSpace {
	f.cloning.Lock()
	defer f.cloning.Unlock()
	return &FreeSpace{byAddr: f.byAddr.Copy(), bySize: f.bySize.Copy(), counts: maps.Clone(f.counts)}
}

func (f *FreeSpace) Len() int { return f.byAddr.Len() }

func (f *FreeSpace) insert(p netip.Prefix) {
	f.byAddr.Set(p)
	f.bySize.Set(p)
	f.counts[hostBits(p)]++
}

func (f *FreeSpace) delete(p netip.Prefix) {
	f.byAddr.Delete(p)
	f.bySize.Delete(p)
	if f.counts[hostBits(p)]--; f.counts[hostBits(p)] == 0 {
		delete(f.counts, hostBits(p))
	}
}

// containing returns the piece that all of p lies in.
func (f *FreeSpace) containing(p netip.Prefix) (piece netip.Prefix, ok bool) {
	f.byAddr.Descend(p, func(found netip.Prefix) bool {
		piece = found
		return false
	})
	return piece, piece.Contains(p.Addr()) && piece.Bits() <= p.Bits()
}

// buddy returns the other half of p's parent, and that parent.
func buddy(p netip.Prefix) (other, parent netip.Prefix) {
	parent = netip.PrefixFrom(p.Addr(), p.Bits()-1).Masked()
	if parent.Addr() != p.Addr() {
		return netip.PrefixFrom(parent.Addr(), p.Bits()), parent
	}
	return netip.PrefixFrom(netipx.PrefixLastIP(p).Next(), p.Bits()), parent
}

// Contains reports whether all of p is free.
func (f *FreeSpace) Contains(p netip.Prefix) bool {
	_, ok := f.containing(p)
	return ok
}

// Add makes all of p free.
func (f *FreeSpace) Add(p netip.Prefix) {
	if p = p.Masked(); !p.IsValid() {
		return
	}
	f.Remove(p)
	for p.Bits() > 0 {
		other, parent := buddy(p)
		if found, _ := f.byAddr.Get(other); found != other {
			break
		}
		f.delete(other)
		p = parent
	}
	f.insert(p)
}

// Remove makes none of p free.
func (f *FreeSpace) Remove(p netip.Prefix) {
	p = p.Masked()
	if piece, ok := f.containing(p); ok {
		f.delete(piece)
		for p != piece {
			var other netip.Prefix
			other, p = buddy(p)
			f.insert(other)
		}
		return
	}
	var inside []netip.Prefix
	f.byAddr.Ascend(p, func(piece netip.Prefix) bool {
		if !p.Contains(piece.Addr()) {
			return false
		}
		inside = append(inside, piece)
		return true
	})
	for _, piece := range inside {
		f.delete(piece)
	}
}

// BestFit returns the start of the smallest, then lowest, piece that a /bits fits in.
func (f *FreeSpace) BestFit(bits int) (fit netip.Prefix, ok bool) {
	f.bySize.Ascend(netip.PrefixFrom(f.origin(), bits), func(piece netip.Prefix) bool {
		fit = netip.PrefixFrom(piece.Addr(), bits)
		return false
	})
	return fit, fit.IsValid()
}

// Largest returns the largest, then lowest, piece, or zero if the set is empty.
func (f *FreeSpace) Largest() (largest netip.Prefix) {
	if last, ok := f.bySize.Max(); ok {
		largest, _ = f.BestFit(last.Bits())
	}
	return largest
}

func (f *FreeSpace) Size() *big.Int { return f.units(0) }

func (f *FreeSpace) Count(bits int) *big.Int {
	width := f.origin().BitLen()
	if bits < 0 || bits > width {
		return new(big.Int)
	}
	return f.units(width - bits)
}

func (f *FreeSpace) units(unitBits int) *big.Int {
	total := new(big.Int)
	for size, count := range f.counts {
		if size >= unitBits {
			total.Add(total, new(big.Int).Lsh(big.NewInt(count), uint(size-unitBits)))
		}
	}
	return total
}

// Pieces yields, in address order, the pieces that begin after an address (zero: all).
func (f *FreeSpace) Pieces(after netip.Addr) iter.Seq[netip.Prefix] {
	return func(yield func(netip.Prefix) bool) {
		f.byAddr.Ascend(netip.PrefixFrom(after, after.BitLen()), func(p netip.Prefix) bool { return p.Addr() == after || yield(p) })
	}
}

// Prefixes yields, in address order, every free /bits that begins after an address (zero: all).
func (f *FreeSpace) Prefixes(bits int, after netip.Addr) iter.Seq[netip.Prefix] {
	following := func(addr netip.Addr) netip.Addr {
		return netipx.PrefixLastIP(netip.PrefixFrom(addr, bits).Masked()).Next()
	}
	return func(yield func(netip.Prefix) bool) {
		walk := func(piece netip.Prefix, from netip.Addr) bool {
			for ; piece.Bits() <= bits && bits <= from.BitLen() && piece.Contains(from); from = following(from) {
				if !yield(netip.PrefixFrom(from, bits)) {
					return false
				}
			}
			return true
		}
		if piece, ok := f.containing(netip.PrefixFrom(after, after.BitLen())); ok && !walk(piece, following(after)) {
			return
		}
		piece := f.nextFitting(bits, after)
		for piece.IsValid() && walk(piece, piece.Addr()) {
			piece = f.nextFitting(bits, piece.Addr())
		}
	}
}

// nextFitting returns the first piece that begins after an address and holds a
// /bits, or zero. It seeks once for each size, so smaller pieces cost nothing.
func (f *FreeSpace) nextFitting(bits int, after netip.Addr) (first netip.Prefix) {
	origin := f.origin()
	from := origin
	if origin.Less(after) {
		from = after
	}
	for size := range f.counts {
		length := origin.BitLen() - size
		if length > bits {
			continue
		}
		f.bySize.Ascend(netip.PrefixFrom(from, length), func(piece netip.Prefix) bool {
			if piece.Bits() == length && after.Less(piece.Addr()) && (!first.IsValid() || piece.Addr().Less(first.Addr())) {
				first = piece
			}
			return piece.Addr() == after
		})
	}
	return first
}

// origin is the lowest address of the set's family, or zero if the set is empty.
func (f *FreeSpace) origin() netip.Addr {
	some, _ := f.byAddr.Min()
	return netip.PrefixFrom(some.Addr(), 0).Masked().Addr()
}

// Merge returns the fewest prefixes, in order, that cover add but none of remove.
// It ignores invalid ones.
func Merge(add, remove []netip.Prefix) []netip.Prefix {
	var builder netipx.IPSetBuilder
	for _, p := range add {
		builder.AddPrefix(p)
	}
	for _, p := range remove {
		builder.RemovePrefix(p)
	}
	set, _ := builder.IPSet() // The set is sound even if some input was not.
	return set.Prefixes()
}

// SizeOf counts the addresses of prefixes that do not overlap.
func SizeOf(prefixes []netip.Prefix) *big.Int {
	total := new(big.Int)
	for _, p := range prefixes {
		total.Add(total, Size(p))
	}
	return total
}
