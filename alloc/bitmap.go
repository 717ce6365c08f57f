package alloc

import (
	"iter"
	"math/bits"
	"sync"

	"github.com/bits-and-blooms/bitset"
	"github.com/tidwall/btree"
)

const (
	// A chunk spans one value of every address byte but the last. It is small
	// so that a lone address is cheap.
	chunkShift = 8
	chunkBits  = 1 << chunkShift
	// The top bits of a chunk's index are always zero; its key holds the level there.
	levelShift = 64 - chunkShift
	// Nodes are narrow because the first write after a clone copies a path of them.
	treeDegree = 16
)

// bitmap is a sparse set of 128-bit offsets. The zero value is empty.
//
// Level 0 has a bit for each offset. Level n+1 has a bit for each chunk of
// level n, set exactly when that chunk is full, so a search crosses any run of
// set bits in two lookups per level. All levels share one tree, which holds no
// empty chunk: a level exists only once a chunk below it has filled.
//
// Chunks are stored by value, so the tree's copy-on-write covers their bits too.
type bitmap struct {
	chunks *btree.BTreeG[chunk] // nil when empty
	// mask is bits that a search takes for set in every chunk of level 0.
	mask *octetMask
	// Copying a tree restamps the original. Lookups ignore the stamp, so
	// ordering the copies is enough to make clone a read.
	cloning sync.Mutex
}

type chunk struct {
	key   uint128
	words [chunkBits / 64]uint64
}

func (c *chunk) bits() *bitset.BitSet { return bitset.From(c.words[:]) }

// searchable returns a chunk as a search sees it.
func (b *bitmap) searchable(c chunk) chunk {
	if b.mask != nil && c.key.hi>>levelShift == 0 {
		for i := range c.words {
			c.words[i] |= b.mask[i]
		}
	}
	return c
}

// full is never true of an empty chunk, even if the mask covers all of it: that
// chunk is not stored, so nothing would clear its summary bit.
func (b *bitmap) full(c chunk) bool {
	seen := b.searchable(c)
	return seen.bits().Count() == chunkBits && c.bits().Any()
}

// split gives the index of the chunk that holds a position, and the bit within it.
func split(position uint128) (index uint128, bit uint) {
	index = uint128{position.hi >> chunkShift, position.hi<<levelShift | position.lo>>chunkShift}
	return index, uint(position.lo % chunkBits)
}

// join undoes split. It reports false for an index past the last chunk.
func join(index uint128, bit uint) (uint128, bool) {
	position := uint128{index.hi<<chunkShift | index.lo>>levelShift, index.lo<<chunkShift | uint64(bit)}
	return position, index.hi>>levelShift == 0
}

// load returns a copy of a chunk, blank if it is not stored.
func (b *bitmap) load(level uint64, index uint128) chunk {
	blank := chunk{key: uint128{level<<levelShift | index.hi, index.lo}}
	if b.chunks != nil {
		if stored, ok := b.chunks.Get(blank); ok {
			return stored
		}
	}
	return blank
}

func (b *bitmap) store(c chunk) {
	if c.bits().None() {
		b.chunks.Delete(c)
		if b.chunks.Len() == 0 {
			b.chunks = nil
		}
		return
	}
	if b.chunks == nil {
		b.chunks = btree.NewBTreeGOptions(
			func(x, y chunk) bool { return x.key.less(y.key) },
			btree.Options{Degree: treeDegree, NoLocks: true})
	}
	b.chunks.Set(c)
}

func (b *bitmap) has(offset uint128) bool {
	index, bit := split(offset)
	c := b.load(0, index)
	return c.bits().Test(bit)
}

// put sets or clears a bit, and reports whether that changed it.
func (b *bitmap) put(level uint64, position uint128, value bool) bool {
	index, bit := split(position)
	c := b.load(level, index)
	if c.bits().Test(bit) == value {
		return false
	}
	wasFull := b.full(c)
	c.bits().SetTo(bit, value)
	b.store(c)
	if b.full(c) != wasFull {
		b.put(level+1, index, value)
	}
	return true
}

// nextClear finds the first clear bit of a level at or after a position.
// The mask must leave some bit clear.
func (b *bitmap) nextClear(level uint64, position uint128) (uint128, bool) {
	index, from := split(position)
	c := b.searchable(b.load(level, index))
	bit, found := c.bits().NextClear(from)
	if !found {
		// Positions above level 0 are too short to overflow, so this search succeeds.
		index, _ = b.nextClear(level+1, index.next())
		if _, ok := join(index, 0); !ok {
			return uint128{}, false
		}
		c = b.searchable(b.load(level, index))
		bit, _ = c.bits().NextClear(0)
	}
	return join(index, bit)
}

// within yields the stored chunks of level 0 that overlap an interval, each without its bits outside that.
func (b *bitmap) within(span interval) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		if b.chunks == nil {
			return
		}
		firstIndex, firstBit := split(span.first)
		lastIndex, lastBit := split(span.last)
		b.chunks.Ascend(chunk{key: firstIndex}, func(c chunk) bool {
			if c.key == firstIndex {
				c.clear(0, firstBit)
			}
			if c.key == lastIndex {
				c.clear(lastBit+1, chunkBits)
			}
			return !lastIndex.less(c.key) && yield(c)
		})
	}
}

// clear unsets the bits from one on, up to but without another.
func (c *chunk) clear(from, to uint) {
	for i := range c.words {
		start := uint(i) * 64
		below := func(bit uint) uint64 { return 1<<(max(bit, start)-start) - 1 }
		c.words[i] &^= below(to) &^ below(from)
	}
}

// add sets the bits of a chunk of level 0.
func (b *bitmap) add(more chunk) {
	c := b.load(0, more.key)
	wasFull := b.full(c)
	if c.bits().InPlaceUnion(more.bits()); c.bits().Any() {
		b.store(c)
	}
	if b.full(c) != wasFull {
		b.put(1, c.key, true)
	}
}

// count is the number of unmasked members within an interval. It visits only stored chunks.
func (b *bitmap) count(span interval) (total uint64) {
	for c := range b.within(span) {
		for i, word := range c.words {
			if b.mask != nil {
				word &^= b.mask[i]
			}
			total += uint64(bits.OnesCount64(word))
		}
	}
	return total
}

// clone shares the chunks until either copy writes to them.
func (b *bitmap) clone() bitmap {
	if b.chunks == nil {
		return bitmap{mask: b.mask}
	}
	b.cloning.Lock()
	defer b.cloning.Unlock()
	return bitmap{chunks: b.chunks.Copy(), mask: b.mask}
}
