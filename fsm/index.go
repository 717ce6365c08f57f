package fsm

import (
	"iter"
	"sync"
	"unsafe"

	"github.com/tidwall/btree"
)

// index keeps records in one order. A pivot is a record with just the fields
// filled in that the order looks at.
type index[T any] struct {
	tree *btree.BTreeG[item]
	*ordering[T]
	// state is what it is a part of.
	state *State
}

type ordering[T any] struct {
	// wants is nil if the index keeps every record.
	wants func(*T) bool
	// rank, if set, orders records before the index's own comparison does.
	rank func(*T) uint64
	// meter, if set, is told of each record that comes, with a sign of 1, and that goes, with -1.
	meter func(s *State, record *T, sign int64)
	// pivots spares each search an allocation the size of a record.
	pivots sync.Pool
}

// item has its record's rank at hand, so that a search seldom waits for a record to
// come from memory. It has no type parameter, since every package that imports this one would
// compile the whole tree again for each kind of record.
type item struct {
	rank   uint64
	record unsafe.Pointer
}

// recordOf needs an item of an index[T], or the zero item.
func recordOf[T any](i item) *T { return (*T)(i.record) }

func newIndex[T any](less func(a, b *T) bool) index[T] {
	return index[T]{
		tree: btree.NewBTreeGOptions(func(a, b item) bool {
			if a.rank != b.rank {
				return a.rank < b.rank
			}
			return less(recordOf[T](a), recordOf[T](b))
		}, btree.Options{NoLocks: true}),
		ordering: &ordering[T]{pivots: sync.Pool{New: func() any { return new(T) }}},
	}
}

// part is an index of any kind of record.
type part interface {
	moveTo(*State)
	meterAll()
}

// moveTo makes this copy of the index a part of s, with a tree of its own, in constant time.
func (x *index[T]) moveTo(s *State) { x.tree, x.state = x.tree.Copy(), s }

func (x *index[T]) meterAll() {
	if x.meter != nil {
		for record := range x.all() {
			x.meter(x.state, record, 1)
		}
	}
}

// count tells the meter of a record, which may be nil. Format 1 counts nothing.
func (x index[T]) count(record *T, sign int64) {
	if x.meter != nil && record != nil && x.state.format > firstFormat {
		x.meter(x.state, record, sign)
	}
}

// only makes a new index ignore the records which it does not want.
func (x index[T]) only(wants func(*T) bool) index[T] {
	x.wants = wants
	return x
}

// ranked gives a new index a rank.
func (x index[T]) ranked(rank func(*T) uint64) index[T] {
	x.rank = rank
	return x
}

func (x index[T]) itemOf(record *T) item {
	i := item{record: unsafe.Pointer(record)} //nolint:gosec // recordOf only turns it back into a *T
	if x.rank != nil {
		i.rank = x.rank(record)
	}
	return i
}

// borrow returns a pivot with any content, which goes back into x.pivots.
func (x index[T]) borrow() *T {
	pivot, _ := x.pivots.Get().(*T)
	return pivot
}

func (x index[T]) put(record *T) {
	if x.wants == nil || x.wants(record) {
		old, _ := x.tree.Set(x.itemOf(record))
		x.count(recordOf[T](old), -1)
		x.count(record, 1)
	}
}

func (x index[T]) remove(record *T) {
	if x.wants == nil || x.wants(record) {
		old, _ := x.tree.Delete(x.itemOf(record))
		x.count(recordOf[T](old), -1)
	}
}

// get returns the record equal to pivot, or nil.
func (x index[T]) get(pivot *T) *T {
	if x.empty() {
		return nil
	}
	borrowed := x.borrow()
	*borrowed = *pivot
	return x.getBorrowed(borrowed)
}

func (x index[T]) getBorrowed(pivot *T) *T {
	found, _ := x.tree.Get(x.itemOf(pivot))
	x.pivots.Put(pivot)
	return recordOf[T](found)
}

// floor returns the last record that is not after pivot, or nil.
func (x index[T]) floor(pivot *T) (found *T) {
	borrowed := x.borrow()
	*borrowed = *pivot
	x.tree.Descend(x.itemOf(borrowed), func(i item) bool {
		found = recordOf[T](i)
		return false
	})
	x.pivots.Put(borrowed)
	return found
}

// min returns the first record, or nil.
func (x index[T]) min() *T {
	found, _ := x.tree.Min()
	return recordOf[T](found)
}

func (x index[T]) len() int    { return x.tree.Len() }
func (x index[T]) empty() bool { return x.len() == 0 }

func (x index[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		x.tree.Scan(func(i item) bool { return yield(recordOf[T](i)) })
	}
}

// span yields the records from pivot on, for as long as they are within.
func (x index[T]) span(pivot *T, within func(*T) bool) iter.Seq[*T] {
	return func(yield func(*T) bool) { x.walk(pivot, within, yield) }
}

func (x index[T]) walk(pivot *T, within, yield func(*T) bool) {
	borrowed := x.borrow()
	*borrowed = *pivot
	x.tree.Ascend(x.itemOf(borrowed), func(i item) bool { return within(recordOf[T](i)) && yield(recordOf[T](i)) })
	x.pivots.Put(borrowed)
}

func filter[T any](items iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		items(func(item T) bool { return !keep(item) || yield(item) })
	}
}

// first returns the first of records, or nil.
func first[T any](records iter.Seq[*T]) *T {
	for record := range records {
		return record
	}
	return nil
}

// take returns up to limit items, and whether more follow.
func take[T any](items iter.Seq[T], limit int) (taken []T, more bool) {
	for item := range items {
		if len(taken) == limit {
			return taken, true
		}
		taken = append(taken, item)
	}
	return taken, false
}

// only yields one item.
func only[T any](item T) iter.Seq[T] { return func(yield func(T) bool) { yield(item) } }

func count[T any](items iter.Seq[T]) (n int) {
	for range items {
		n++
	}
	return n
}
