package table

import "iter"

// Table holds one kind of row. Its own index has them all, by their key.
type Table[T any] struct {
	*Index[T]
	Writer[T]
	indexes []*Index[T]
}

// Writer is the only way to write a table's rows, wherever those are kept. It logs each write, and calls the hooks.
type Writer[T any] struct {
	Options[T]
	db *DB
	// replace puts after in the place of the row that has the key of the first, and returns that row. Any may be nil.
	replace func(key, after *T) (before *T)
}

// NewWriter declares a table whose rows the caller keeps and forks by itself.
func NewWriter[T any](db *DB, options Options[T], replace func(key, after *T) (before *T)) *Writer[T] {
	return &Writer[T]{Options: options, db: db, replace: replace}
}

// Options are a table's ties to the world around it. All may be left out.
type Options[T any] struct {
	// Unreported keeps the table's writes out of what [DB.Report] tells.
	Unreported bool
	// Store and Load turn a row into the form in which it is kept and sorted, and back. They return their
	// argument or a changed copy.
	Store, Load func(*T) *T
	// Derive keeps up what follows from the rows. It is called after each write, with nil for no row. What
	// it writes is not logged: a rollback calls it again with the rows swapped, and that must undo it.
	Derive func(before, after *T)
	// Meter is a second Derive, told of each stored form that comes, with a sign of 1, and that goes, with -1.
	Meter func(stored *T, sign int64)
}

// New declares a table, whose key is what order looks at.
func New[T any](db *DB, order Order[T], options Options[T]) *Table[T] {
	t := new(Table[T])
	t.Writer = Writer[T]{Options: options, db: db, replace: t.replaceEverywhere}
	t.Index = t.AddIndex(order)
	return t
}

func (t *Table[T]) replaceEverywhere(key, after *T) (before *T) {
	before = t.swap(key, after)
	for _, x := range t.indexes[1:] {
		x.swap(before, after)
	}
	return before
}

// AddIndex declares another order of the rows. It must come before the first write.
func (t *Table[T]) AddIndex(order Order[T]) *Index[T] {
	if len(t.db.tables) == len(t.db.trees) {
		t.db.trees = append(t.db.trees, newTree(order.Less))
	}
	x := &Index[T]{tree: t.db.trees[len(t.db.tables)], order: order, table: t}
	t.db.tables = append(t.db.tables, t)
	t.indexes = append(t.indexes, x)
	return x
}

// Stored yields every row in its stored form.
func (t *Table[T]) Stored() iter.Seq[*T] {
	return func(yield func(*T) bool) { t.tree.Scan(func(i item) bool { return yield(rowOf[T](i)) }) }
}

// Put adds a row, in the place of any that has its key.
func (t *Writer[T]) Put(row *T) { t.PutStored(t.ToStored(row)) }

// PutStored is Put for a row in its stored form.
func (t *Writer[T]) PutStored(stored *T) { t.write(stored, stored, !t.Unreported) }

// Replace puts a row in the place of old, whose key may differ. The new key must be free then.
func (t *Writer[T]) Replace(old, row *T) { t.write(t.ToStored(old), t.ToStored(row), !t.Unreported) }

// Refresh is Put for a row that differs only in what is derived. A rollback undoes it, but it is not reported.
func (t *Writer[T]) Refresh(row *T) {
	stored := t.ToStored(row)
	t.write(stored, stored, false)
}

// Delete removes the row that has the key of this one, if there is any.
func (t *Writer[T]) Delete(row *T) { t.write(t.ToStored(row), nil, !t.Unreported) }

func (t *Writer[T]) write(key, after *T, reported bool) {
	before := t.replace(key, after)
	if before == nil && after == nil {
		return
	}
	t.db.record(write{to: t, before: before, after: after, reported: reported})
	t.db.deriving++
	if t.Meter != nil && before != nil {
		t.Meter(before, -1)
	}
	if t.Meter != nil && after != nil {
		t.Meter(after, 1)
	}
	if t.Derive != nil {
		t.Derive(t.FromStored(before), t.FromStored(after))
	}
	t.db.deriving--
}

func (t *Writer[T]) undo(before, after any) {
	was, _ := before.(*T)
	is, _ := after.(*T)
	t.write(is, was, false)
}

func (t *Writer[T]) read(stored any) any {
	if row, _ := stored.(*T); row != nil {
		return t.FromStored(row)
	}
	return nil
}

// ToStored returns a row in its stored form.
func (t *Writer[T]) ToStored(row *T) *T {
	if t.Store == nil {
		return row
	}
	return t.Store(row)
}

// FromStored reverses that, and takes nil too.
func (t *Writer[T]) FromStored(row *T) *T {
	if t.Load == nil || row == nil {
		return row
	}
	return t.Load(row)
}
