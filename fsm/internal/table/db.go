// Package table keeps rows in copy-on-write B-trees.
//
// A [Table] owns one kind of row and all its indexes, and is the only way to write them. The tables
// of a [DB] share a log of what each write found and left, so that writes can be rolled back to a
// savepoint, and reported once they stand. A DB is copied without copying a row.
//
// A row must not be changed once it is put. One goroutine writes a DB; any number may read it while none does.
package table

import (
	"iter"
	"slices"
)

// DB is a set of tables.
type DB struct {
	// trees has one for each index, in the order of declaration. tables has the table of each that has been declared.
	trees  []tree
	tables []target

	log []write
	// told is how much of the log has been reported.
	told int
	// open is set from the first savepoint until the commit. Outside of that, nothing is logged.
	open bool
	// deriving is positive while writes only follow from another, or undo one. Those are not logged.
	deriving int
}

// write is a row as it was and as it became, in stored form. Nil stands for none.
type write struct {
	to            target
	before, after any
	reported      bool
}

// target is what a write went to.
type target interface {
	undo(before, after any)
	read(stored any) any
}

// Fork returns an independent copy in constant time. The caller must declare the same tables and
// indexes on it, in the same order. It needs exclusive access to db, and no savepoint may be open.
func (db *DB) Fork() *DB {
	fork := &DB{trees: make([]tree, len(db.trees))}
	for i, t := range db.trees {
		fork.trees[i] = tree{BTreeG: t.Copy(), rowType: t.rowType}
	}
	return fork
}

// Savepoint is a moment to roll back to.
type Savepoint int

// Savepoint returns the present moment. It is good until the commit, or a rollback to an earlier one.
func (db *DB) Savepoint() Savepoint {
	db.open = true
	return Savepoint(len(db.log))
}

// Rollback undoes the writes since a savepoint, last first. The tables' hooks see that as writes.
func (db *DB) Rollback(to Savepoint) {
	db.deriving++
	for _, w := range slices.Backward(db.log[to:]) {
		w.to.undo(w.before, w.after)
	}
	db.deriving--
	db.log, db.told = slices.Delete(db.log, int(to), len(db.log)), min(db.told, int(to))
}

// Report tells of the writes since the last report, in order. They can still be rolled back. Before is
// nil for a new row, and after for a deleted one.
func (db *DB) Report(report func(before, after any)) {
	for _, w := range db.log[db.told:] {
		if w.reported {
			report(w.to.read(w.before), w.to.read(w.after))
		}
	}
	db.told = len(db.log)
}

// Commit lets the writes since the first savepoint stand.
func (db *DB) Commit() {
	clear(db.log)
	db.log, db.told, db.open = db.log[:0], 0, false
}

func (db *DB) record(w write) {
	if db.open && db.deriving == 0 {
		db.log = append(db.log, w)
	}
}

// Contents yields every row of every index as it is read, with the index's number, so that two DBs can be compared.
func (db *DB) Contents() iter.Seq2[int, any] {
	return func(yield func(int, any) bool) {
		going := true
		for i, t := range db.trees {
			t.Scan(func(it item) bool {
				going = going && yield(i, db.tables[i].read(t.typed(it)))
				return going
			})
		}
	}
}
