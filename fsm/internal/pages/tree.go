// Package pages is a sorted map of byte strings. Its entries lie in pages without pointers, which the garbage collector need not
// read, and which a copy of the map shares until either writes them.
//
// Where pages begin and end follows from the order of the writes, so nothing may depend on it.
package pages

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"sort"
)

// fanout is the most slots that a node has.
const fanout = 64

// Tree is a B+ tree of pages. One goroutine writes it; any number may read it while none does.
type Tree struct {
	root     *node
	pageSize int
	count    int
	// epoch differs between a tree and every fork of it. A node of another epoch is shared, and so are its pages.
	epoch *byte
	// writes lets a walk notice that its page may have changed.
	writes  uint64
	scratch *scratch
}

// scratch serves one write after another.
type scratch struct {
	// path leads from the root to the page that is being written.
	path   []step
	draft  draft
	layout layout
}

type step struct {
	node *node
	at   int
}

// node has either nodes or pages in its slots, and is never empty.
type node struct {
	epoch *byte
	// ranks has the rank of each slot's bound.
	ranks []uint64
	slots []slot
}

type slot struct {
	// bound parts its keys from those of the slot before. That of a node's first slot means nothing.
	bound string
	node  *node
	page  page
	// owned says that the page is its node's alone.
	owned bool
}

// rankOf is the start of a key as a number, which spares a search most comparisons of bytes.
func rankOf(key []byte) (rank uint64) {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	for i, b := range key {
		rank |= uint64(b) << (56 - 8*i)
	}
	return rank
}

// find returns the slot that a key belongs in.
func (n *node) find(rank uint64, key []byte) int {
	// The search by rank has no branch that the processor could guess wrong.
	at, ranks := 0, n.ranks
	for size := len(ranks); size > 1; size -= size / 2 {
		_, less := bits.Sub64(ranks[at+size/2], rank, 0)
		at += size / 2 & -int(less)
	}
	if at+1 == len(ranks) || ranks[at+1] != rank {
		return at
	}
	return at + sort.Search(len(ranks)-at-1, func(i int) bool { return ranks[at+1+i] != rank || n.slots[at+1+i].bound > string(key) })
}

func (n *node) replace(from, to int, slots ...slot) {
	n.slots = slices.Replace(n.slots, from, to, slots...)
	n.ranks = slices.Replace(n.ranks, from, to, make([]uint64, len(slots))...)
	for i := range slots {
		n.ranks[from+i] = rankOf([]byte(slots[i].bound))
	}
}

// New returns an empty tree whose pages take up to so many bytes, at most 32 KiB.
func New(pageSize int) Tree { return Tree{pageSize: pageSize, epoch: new(byte)} }

// Fork returns an independent copy in constant time. It needs exclusive access to t.
func (t *Tree) Fork() Tree {
	t.epoch = new(byte)
	return Tree{root: t.root, pageSize: t.pageSize, count: t.count, epoch: new(byte)}
}

// Len counts the entries.
func (t *Tree) Len() int { return t.count }

// pageOf returns the page that a key belongs in, and the bound of the one that follows, if any does. The tree must not be empty.
func (t *Tree) pageOf(key []byte) (p page, next *string) {
	for n, rank := t.root, rankOf(key); ; {
		at := n.find(rank, key)
		if at+1 < len(n.slots) {
			next = &n.slots[at+1].bound
		}
		if n.slots[at].node == nil {
			return n.slots[at].page, next
		}
		n = n.slots[at].node
	}
}

// Get returns the entry of a key.
func (t *Tree) Get(key []byte) (e Entry, found bool) {
	if t.root == nil {
		return e, false
	}
	p, _ := t.pageOf(key)
	if at, found := p.search(key); found {
		return p.entry(at), true
	}
	return e, false
}

// Walk visits the entries from a key on, until visit returns false. That may write the tree.
func (t *Tree) Walk(from []byte, visit func(Entry) bool) {
	var buffer [96]byte
	for t.root != nil {
		p, next := t.pageOf(from)
		writes := t.writes
		at, _ := p.search(from)
		for count := p.count(); at < count && t.writes == writes; at++ {
			e := p.entry(at)
			if from = append(append(buffer[:0], e.Key...), 0); !visit(e) {
				return
			}
		}
		switch {
		case t.writes != writes:
		case next == nil:
			return
		default:
			from = append(buffer[:0], *next...)
		}
	}
}

// Pages yields the pages in order, as a [Loader] takes them. The tree must not be written meanwhile.
func (t *Tree) Pages() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { _ = t.root == nil || t.root.eachPage(yield) }
}

func (n *node) eachPage(yield func([]byte) bool) bool {
	for i := range n.slots {
		if s := &n.slots[i]; s.node == nil && !yield(s.page) || s.node != nil && !s.node.eachPage(yield) {
			return false
		}
	}
	return true
}

func (t *Tree) newNode(slots ...slot) *node {
	n := &node{epoch: t.epoch}
	n.replace(0, 0, slots...)
	return n
}

// own returns a node that the tree may write: this one, or a copy.
func (t *Tree) own(n *node) *node {
	if n.epoch == t.epoch {
		return n
	}
	n = &node{epoch: t.epoch, ranks: slices.Clone(n.ranks), slots: slices.Clone(n.slots)}
	for i := range n.slots {
		n.slots[i].owned = false
	}
	return n
}

// Cursor is the place of a key in a tree. It serves one write, which must be the tree's next.
type Cursor struct {
	tree *Tree
	// slot is nil if the tree is empty.
	slot  *slot
	at    int
	Found bool
}

// Seek prepares a write of a key.
func (t *Tree) Seek(key []byte) Cursor {
	if t.writes++; t.scratch == nil {
		t.scratch = &scratch{layout: layout{pageSize: t.pageSize}}
	}
	c, path := Cursor{tree: t}, t.scratch.path[:0]
	for link, rank := &t.root, rankOf(key); *link != nil; link = &c.slot.node {
		n := *link
		if n.epoch != t.epoch {
			n = t.own(n)
			*link = n
		}
		at := n.find(rank, key)
		c.slot, path = &n.slots[at], append(path, step{n, at})
	}
	if t.scratch.path = path; c.slot != nil {
		c.at, c.Found = c.slot.page.search(key)
	}
	return c
}

// Entry returns the one that was found.
func (c *Cursor) Entry() Entry { return c.slot.page.entry(c.at) }

// Value returns that of the entry that was found, for changing in place.
func (c *Cursor) Value() []byte {
	c.makeRoom(0)
	return c.Entry().Value
}

// makeRoom gives the cursor a page of its own, with room for more bytes.
func (c *Cursor) makeRoom(more int) {
	switch s, size := c.slot, len(c.slot.page)+more; {
	case size > cap(s.page):
		s.page, s.owned = s.page.resized(roomFor(size, c.tree.pageSize)), true
	case !s.owned:
		s.page, s.owned = s.page.resized(cap(s.page)), true
	}
}

// Put adds an item with the cursor's key, in the place of any entry that has it.
func (c *Cursor) Put(item *Item) {
	t, s := c.tree, c.slot
	d, l := &t.scratch.draft, &t.scratch.layout
	if s == nil {
		l.add(item)
		t.root, t.count = t.newNode(l.finish()...), 1
		return
	}
	if c.Found {
		c.makeRoom(0)
		s.page = s.page.remove(c.at)
	} else {
		t.count++
	}
	p := s.page
	switch d.write(item, p[p.textsAt():p.entriesAt()]); {
	case len(p)+d.size() <= t.pageSize:
		c.makeRoom(d.size())
		if s.page = s.page.insert(c.at, d); c.Found {
			t.tidy()
		}
	case c.at == p.count() && !c.Found:
		// Keys that rise leave full pages behind them. The new page takes all that is greater, should they fall next.
		l.add(item)
		added := l.finish()[0]
		added.bound, added.page = l.bound(append(slices.Clip(p.entry(c.at-1).Key), 0)), added.page.resized(t.pageSize)
		t.replacePages(0, 1, *s, added)
	default:
		l.limit = min(t.pageSize, (len(p)+d.size()+p.entriesAt()-p.textsAt())*9/16)
		l.addFrom(p, 0, c.at)
		l.add(item)
		l.addFrom(p, c.at, p.count())
		t.replacePages(0, 1, l.finish()...)
	}
}

// Delete removes the entry that was found.
func (c *Cursor) Delete() {
	c.makeRoom(0)
	c.slot.page = c.slot.page.remove(c.at)
	c.tree.count--
	c.tree.tidy()
}

// tidy follows a write that may have left much of a page unused. It bounds the memory by a small multiple of the entries'.
func (t *Tree) tidy() {
	last, l := t.scratch.path[len(t.scratch.path)-1], &t.scratch.layout
	slots := last.node.slots
	p := slots[last.at].page
	if l.limit = t.pageSize; p.count() == 0 {
		t.replacePages(0, 1)
		return
	}
	for at := max(0, last.at-1); len(p) <= t.pageSize/2 && at <= last.at && at+1 < len(slots); at++ {
		if left, right := slots[at].page, slots[at+1].page; len(left)+len(right) <= t.pageSize*3/4 {
			l.addFrom(left, 0, left.count())
			l.addFrom(right, 0, right.count())
			t.replacePages(at-last.at, 2, l.finish()...)
			return
		}
	}
	const slack = 128
	if entries := len(p) - p.entriesAt(); cap(p) > 4*len(p)+slack || p.entriesAt()-p.textsAt() > 2*entries+slack {
		l.addFrom(p, 0, p.count())
		t.replacePages(0, 1, l.finish()...)
	}
}

// replacePages puts slots in the place of so many pages, of which the first lies at an offset from the one being written.
func (t *Tree) replacePages(offset, count int, slots ...slot) {
	depth := len(t.scratch.path) - 1
	t.splice(depth, t.scratch.path[depth].at+offset, count, slots...)
}

// splice puts slots in the place of so many of a node on the path, and then splits, joins or removes that node.
func (t *Tree) splice(depth, from, count int, slots ...slot) {
	n := t.scratch.path[depth].node
	if len(slots) > 0 {
		slots[0].bound = n.slots[from].bound
	}
	n.replace(from, from+count, slots...)
	switch {
	case len(n.slots) > fanout:
		half := len(n.slots) / 2
		halves := []slot{{node: t.newNode(n.slots[:half]...)}, {bound: n.slots[half].bound, node: t.newNode(n.slots[half:]...)}}
		if depth == 0 {
			t.root = t.newNode(halves...)
		} else {
			t.splice(depth-1, t.scratch.path[depth-1].at, 1, halves...)
		}
	case len(slots) >= count:
	case depth > 0:
		t.join(depth)
	case len(n.slots) == 0:
		t.root = nil
	default:
		for len(t.root.slots) == 1 && t.root.slots[0].node != nil {
			t.root = t.root.slots[0].node
		}
	}
}

// join follows the shrinking of a node on the path, other than the root.
func (t *Tree) join(depth int) {
	parent := t.scratch.path[depth-1]
	siblings := parent.node.slots
	if len(siblings[parent.at].node.slots) == 0 {
		t.splice(depth-1, parent.at, 1)
		return
	}
	for at := max(0, parent.at-1); at <= parent.at && at+1 < len(siblings); at++ {
		if left, right := siblings[at].node, siblings[at+1].node; len(left.slots)+len(right.slots) <= fanout*3/4 {
			slots := slices.Concat(t.own(left).slots, t.own(right).slots)
			slots[len(left.slots)].bound = siblings[at+1].bound
			t.splice(depth-1, at, 2, slot{node: t.newNode(slots...)})
			return
		}
	}
}

// adopt gives an empty tree its pages, which are in order.
func (t *Tree) adopt(slots []slot) {
	for i := range slots {
		t.count += slots[i].page.count()
	}
	for len(slots) > 0 {
		var parents []slot
		for group := range slices.Chunk(slots, fanout*3/4) {
			parents = append(parents, slot{bound: group[0].bound, node: t.newNode(group...)})
		}
		if slots = parents; len(slots) == 1 {
			t.root = slots[0].node
			return
		}
	}
}
