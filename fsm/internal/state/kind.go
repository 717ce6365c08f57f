package state

import (
	"iter"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/table"
)

// kind declares a table. Only its order is required.
type kind[T any] struct {
	// name is set for what [State.RecordCounts] counts.
	name string
	// number marks its records in a snapshot, and is never reused. It is zero for a table that is derived.
	number uint8
	// since is the format that it came with, if that is not the first.
	since uint64
	// timed says that it changes without a revision. Such changes are neither hashed nor reported.
	timed bool

	less func(a, b *T) bool
	// references hands each of a record's references to the resolver, and sums what that returns.
	references func(*T, resolver) int
	// outlives says that a record may refer to one that is gone. Its check must then add nothing to it.
	outlives bool
	// charge adds a record to its tenant's footprint, or with a sign of -1 takes it off.
	charge func(r *T, sign int64)
	// derive keeps up what else follows from a record: see [table.Options].
	derive func(before, after *T)
	// check refuses a record of a snapshot that would break an invariant, and fills in what is not stored.
	check func(*T) error
}

func (k *kind[T]) options(s *State) table.Options[T] {
	options := table.Options[T]{Unreported: k.timed || k.number == 0, Derive: k.derive}
	if references := k.references; references != nil {
		options.Store = func(r *T) *T { return translate(r, references, resolver{state: s, toID: true}) }
		options.Load = func(r *T) *T { return translate(r, references, resolver{state: s}) }
	}
	if charge := k.charge; charge != nil {
		options.Meter = func(r *T, sign int64) {
			if s.HasFormat(2) {
				charge(r, sign)
			}
		}
	}
	return options
}

// declare makes the table of a kind, and has snapshots, hashes and counts include it.
func declare[T any](s *State, k kind[T]) *table.Table[T] {
	t := table.New(s.db, table.Order[T]{Less: k.less}, k.options(s))
	if k.number != 0 {
		s.stored = append(s.stored, &declared[T]{kind: k, writer: &t.Writer, rows: t})
	}
	return t
}

// index declares another order of a table's records: of all, or of those that only accepts.
func index[T any](t *table.Table[T], less func(a, b *T) bool, only func(*T) bool) *table.Index[T] {
	return t.AddIndex(table.Order[T]{Less: less, Only: only})
}

// counting returns a derive that takes the old record off, with a step of -1, and adds the new one.
// It does neither if they are alike in all that is counted.
func counting[T any](count func(r *T, step int), alike func(a, b *T) bool) func(before, after *T) {
	return func(before, after *T) {
		if before != nil && after != nil && alike(before, after) {
			return
		}
		if before != nil {
			count(before, -1)
		}
		if after != nil {
			count(after, 1)
		}
	}
}

// storedTable is a table of records of any kind.
type storedTable interface {
	section() section
	count() (name string, records int)
	chargeAll()
}

type declared[T any] struct {
	kind[T]
	writer *table.Writer[T]
	rows   interface {
		Len() int
		// Stored yields rows that may last only until the next.
		Stored() iter.Seq[*T]
	}
}

func (d *declared[T]) count() (string, int) { return d.name, d.rows.Len() }

func (d *declared[T]) chargeAll() {
	if d.charge != nil {
		for r := range d.rows.Stored() {
			d.charge(r, 1)
		}
	}
}

func (d *declared[T]) section() section {
	return newSection(d.number, d.since, d.timed, d.rows.Stored(), d.load)
}

func (d *declared[T]) load(stored *T) error {
	r := stored
	if d.writer.Load != nil {
		r = d.writer.Load(stored)
	}
	if d.check != nil {
		if err := d.check(r); err != nil {
			return err
		}
	}
	if d.writer.Store != nil {
		// The name of a deleted record may have another id by now. A reference keeps its own, as it does on the other nodes.
		if r = d.writer.Store(r); d.outlives && r != stored && !codec.Same(r, stored) {
			r = stored
		}
	}
	d.writer.PutStored(r)
	return nil
}

// RecordCounts counts the records by the name of their kind, such as "subnet".
func (s *State) RecordCounts() map[string]int {
	counts := map[string]int{}
	for _, t := range s.stored {
		if name, records := t.count(); name != "" {
			counts[name] = records
		}
	}
	return counts
}
