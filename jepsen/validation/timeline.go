package validation

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/allot-ipam/allot/jepsen/history"
)

// taken is the revisions of all acknowledged changes, in order. Any other
// revision is a gap, at which an open write may have landed.
type taken []uint64

// gapAfter returns the first gap above revision.
func (t taken) gapAfter(revision uint64) uint64 {
	first, _ := slices.BinarySearch(t, revision+1)
	run := sort.Search(len(t)-first, func(i int) bool { return t[first+i] != revision+1+uint64(i) })
	return revision + 1 + uint64(run)
}

// A fact is a value that surely held at the revisions from to until.
type fact[T comparable] struct {
	value       T
	from, until uint64
	// witness is the reply that shows it at the highest revision.
	witness fmt.Stringer
}

// A timeline works out which values held at which revisions. Values are grouped
// by a key, and a change to a key replaces all of its values. It never guesses:
// where an open write may have ended a fact, the fact ends.
type timeline[T comparable] struct {
	taken taken
	facts map[T]*fact[T]
	keys  map[string]*keyHistory[T]
	// names are the keys in order, and listed the revisions at which a listing showed everything.
	names  []string
	listed []uint64
}

type keyHistory[T comparable] struct {
	facts   []*fact[T]
	changes []uint64
	open    bool
}

func newTimeline[T comparable](t taken) *timeline[T] {
	return &timeline[T]{taken: t, facts: map[T]*fact[T]{}, keys: map[string]*keyHistory[T]{}}
}

func (t *timeline[T]) key(name string) *keyHistory[T] {
	if t.keys[name] == nil {
		t.keys[name] = &keyHistory[T]{}
	}
	return t.keys[name]
}

// wrote notes a write to a key, whatever its outcome.
func (t *timeline[T]) wrote(name string, op *history.Op) {
	if k := t.key(name); op.Changed {
		k.changes = append(k.changes, op.Revision)
	} else if op.Outcome == history.Unknown {
		k.open = true
	}
}

// saw notes that op shows a value, made at revision from, to hold at revision at.
func (t *timeline[T]) saw(name string, value T, from, at uint64, op fmt.Stringer) {
	f := t.facts[value]
	if f == nil {
		f = &fact[T]{value: value, from: from, until: at, witness: op}
		t.facts[value], t.key(name).facts = f, append(t.key(name).facts, f)
	}
	if at > f.until {
		f.until, f.witness = at, op
	}
}

// seal extends each fact up to whatever may have ended it. It returns the facts
// that were seen when they cannot have held: before they began, or after they were replaced.
func (t *timeline[T]) seal() (impossible []*fact[T]) {
	slices.Sort(t.listed)
	t.names = slices.Sorted(maps.Keys(t.keys))
	for _, name := range t.names {
		k := t.keys[name]
		slices.SortStableFunc(k.facts, func(a, b *fact[T]) int { return cmp.Compare(a.from, b.from) })
		// A value that an open write made shows a change too.
		for _, f := range k.facts {
			k.changes = append(k.changes, f.from)
		}
		slices.Sort(k.changes)
		for _, f := range k.facts {
			end := uint64(math.MaxUint64)
			if i, _ := slices.BinarySearch(k.changes, f.from+1); i < len(k.changes) {
				end = k.changes[i]
			}
			if f.until < f.from || f.until >= end {
				impossible = append(impossible, f)
			}
			if k.open {
				end = min(end, t.taken.gapAfter(f.until))
			}
			f.until = max(f.until, end-1)
		}
	}
	return impossible
}

// of returns the values that a key surely had at a revision.
func (t *timeline[T]) of(name string, revision uint64) (values []T) {
	k := t.keys[name]
	if k == nil {
		return nil
	}
	after := sort.Search(len(k.facts), func(i int) bool { return k.facts[i].from > revision })
	for i := after - 1; i >= 0 && k.facts[i].from == k.facts[after-1].from; i-- {
		if k.facts[i].until >= revision {
			values = append(values, k.facts[i].value)
		}
	}
	return values
}

// at returns the values that surely held at a revision.
func (t *timeline[T]) at(revision uint64) (values []T) {
	for _, name := range t.names {
		values = append(values, t.of(name, revision)...)
	}
	return values
}

// complete reports whether at leaves nothing out: there has been no gap since a listing.
func (t *timeline[T]) complete(revision uint64) bool {
	after, _ := slices.BinarySearch(t.listed, revision+1)
	return after > 0 && t.taken.gapAfter(t.listed[after-1]) > revision
}
