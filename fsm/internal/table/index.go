package table

import (
	"fmt"
	"iter"
	"sync"
	"unsafe"

	"github.com/tidwall/btree"
)

// Order says which rows an index has, and how they are sorted. No two of them may be equal in it.
type Order[T any] struct {
	Less func(a, b *T) bool
	// Only, if set, says which rows belong in the index.
	Only func(*T) bool
}

// Index reads a table's rows in one order. A pivot is a row with just the fields filled in that the order looks at.
type Index[T any] struct {
	tree  tree
	order Order[T]
	table *Table[T]
}

// tree and item have no type parameter, since every package that imports this one would compile the
// whole B-tree again for each kind of row.
type tree struct {
	*btree.BTreeG[item]
	*rowType
}

type item struct{ row unsafe.Pointer }

type rowType struct {
	typed func(item) any
	// pivots spares each search an allocation the size of a row.
	pivots sync.Pool
}

// rowOf needs an item of an Index[T], or the zero item.
func rowOf[T any](i item) *T { return (*T)(i.row) }

func newTree[T any](less func(a, b *T) bool) tree {
	return tree{
		BTreeG:  btree.NewBTreeGOptions(func(a, b item) bool { return less(rowOf[T](a), rowOf[T](b)) }, btree.Options{NoLocks: true}),
		rowType: &rowType{typed: func(i item) any { return rowOf[T](i) }, pivots: sync.Pool{New: func() any { return new(T) }}},
	}
}

func itemOf[T any](row *T) item {
	return item{row: unsafe.Pointer(row)} //nolint:gosec // rowOf only turns it back into a *T
}

func (x *Index[T]) has(row *T) bool { return row != nil && (x.order.Only == nil || x.order.Only(row)) }

func (x *Index[T]) equal(a, b *T) bool { return !x.order.Less(a, b) && !x.order.Less(b, a) }

// swap puts after in the place of the row that equals before, and returns that row. Either may be nil.
func (x *Index[T]) swap(before, after *T) *T {
	var old item
	leaves, enters := x.has(before), x.has(after)
	if leaves && enters && (before == after || x.equal(before, after)) {
		old, _ = x.tree.Set(itemOf(after))
		return rowOf[T](old)
	}
	if leaves {
		old, _ = x.tree.Delete(itemOf(before))
	}
	if enters {
		if _, taken := x.tree.Set(itemOf(after)); taken {
			panic(fmt.Sprintf("table: two rows of %T are equal in an index", after))
		}
	}
	return rowOf[T](old)
}

// search calls visit with a pivot that fill has filled in. Its other fields have any content.
func (x *Index[T]) search(fill func(pivot *T), visit func(pivot item)) {
	pivot, _ := x.tree.pivots.Get().(*T)
	fill(pivot)
	visit(itemOf(x.table.ToStored(pivot)))
	x.tree.pivots.Put(pivot)
}

func (x *Index[T]) load(i item) *T { return x.table.FromStored(rowOf[T](i)) }

// Get returns the row that equals pivot, or nil.
func (x *Index[T]) Get(pivot *T) *T { return x.GetBy(func(p *T) { *p = *pivot }) }

// GetBy is Get for a pivot that fill makes, by setting the fields that the order looks at.
func (x *Index[T]) GetBy(fill func(pivot *T)) *T {
	var found item
	if !x.Empty() {
		x.search(fill, func(pivot item) { found, _ = x.tree.Get(pivot) })
	}
	return x.load(found)
}

// Floor returns the last row that is not after pivot, or nil.
func (x *Index[T]) Floor(pivot *T) *T {
	var found item
	x.search(func(p *T) { *p = *pivot }, func(pivot item) {
		x.tree.Descend(pivot, func(i item) bool {
			found = i
			return false
		})
	})
	return x.load(found)
}

// Min returns the first row, or nil.
func (x *Index[T]) Min() *T {
	found, _ := x.tree.Min()
	return x.load(found)
}

func (x *Index[T]) Len() int { return x.tree.Len() }

func (x *Index[T]) Empty() bool { return x.Len() == 0 }

// All yields every row. The table must not be written meanwhile.
func (x *Index[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) { x.tree.Scan(func(i item) bool { return yield(x.load(i)) }) }
}

// Span yields the rows from pivot on, for as long as they are within. The table must not be written meanwhile.
func (x *Index[T]) Span(pivot *T, within func(*T) bool) iter.Seq[*T] {
	return func(yield func(*T) bool) { x.Walk(pivot, func(row *T) bool { return within(row) && yield(row) }) }
}

// Walk visits the rows from pivot on, until visit returns false. Unlike Span, it never leaves garbage.
func (x *Index[T]) Walk(pivot *T, visit func(*T) bool) {
	if x.Empty() {
		return
	}
	x.search(func(p *T) { *p = *pivot }, func(pivot item) {
		x.tree.Ascend(pivot, func(i item) bool { return visit(x.load(i)) })
	})
}
