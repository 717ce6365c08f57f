package fsm

import (
	"iter"

	"github.com/tidwall/btree"
)

// index keeps records in one order. A pivot is a record with just the fields
// filled in that the order looks at.
type index[T any] struct {
	tree *btree.BTreeG[*T]
	// wants is nil if the index keeps every record.
	wants func(*T) bool
}

func newIndex[T any](less func(a, b *T) bool) index[T] {
	return index[T]{tree: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// detach gives this copy of the index a tree of its own, in constant time.
func (x *index[T]) detach() { x.tree = x.tree.Copy() }

// only returns an index that ignores the records which it does not want.
func (x index[T]) only(wants func(*T) bool) index[T] { return index[T]{tree: x.tree, wants: wants} }

func (x index[T]) put(record *T) {
	if x.wants == nil || x.wants(record) {
		x.tree.Set(record)
	}
}

func (x index[T]) remove(record *T) {
	if x.wants == nil || x.wants(record) {
		x.tree.Delete(record)
	}
}

// get returns the record equal to pivot, or nil.
func (x index[T]) get(pivot *T) *T {
	record, _ := x.tree.Get(pivot)
	return record
}

// floor returns the last record that is not after pivot, or nil.
func (x index[T]) floor(pivot *T) (found *T) {
	x.tree.Descend(pivot, func(record *T) bool {
		found = record
		return false
	})
	return found
}

// min returns the first record, or nil.
func (x index[T]) min() *T {
	record, _ := x.tree.Min()
	return record
}

func (x index[T]) len() int    { return x.tree.Len() }
func (x index[T]) empty() bool { return x.len() == 0 }

func (x index[T]) all() iter.Seq[*T] { return x.tree.Scan }

// span yields the records from pivot on, for as long as they are within.
func (x index[T]) span(pivot *T, within func(*T) bool) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		x.tree.Ascend(pivot, func(record *T) bool { return within(record) && yield(record) })
	}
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
