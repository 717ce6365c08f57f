package table

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

type row struct{ key, value int }

// sums is a table with an index of the odd values, and their total as derived state.
type sums struct {
	db    *DB
	rows  *Table[row]
	odd   *Index[row]
	total int
}

func declare(db *DB, total int) *sums {
	s := &sums{db: db, total: total}
	s.rows = New(db, Order[row]{Less: func(a, b *row) bool { return a.key < b.key }}, Options[row]{Derive: func(before, after *row) {
		s.total += cmp.Or(after, &row{}).value - cmp.Or(before, &row{}).value
	}})
	s.odd = s.rows.AddIndex(Order[row]{
		Less: func(a, b *row) bool { return a.value < b.value || a.value == b.value && a.key < b.key },
		Only: func(r *row) bool { return r.value%2 == 1 },
	})
	return s
}

func (s *sums) check(t *testing.T, model map[int]int) {
	t.Helper()
	var all, odd []*row
	total := 0
	for _, key := range slices.Sorted(maps.Keys(model)) {
		if all, total = append(all, &row{key, model[key]}), total+model[key]; model[key]%2 == 1 {
			odd = append(odd, all[len(all)-1])
		}
	}
	slices.SortStableFunc(odd, func(a, b *row) int { return a.value - b.value })
	if !reflect.DeepEqual(slices.Collect(s.rows.All()), all) || !reflect.DeepEqual(slices.Collect(s.odd.All()), odd) || s.total != total {
		t.Fatalf("the table, its index or its total of %d differs from %v", s.total, model)
	}
}

func TestATableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s, model := declare(new(DB), 0), map[int]int{}
	for range 500 {
		fork, committed := declare(s.db.Fork(), s.total), maps.Clone(model)
		savepoints, models := []Savepoint{s.db.Savepoint()}, []map[int]int{maps.Clone(model)}
		for range random.IntN(20) {
			r, other := &row{key: random.IntN(12), value: 1 + random.IntN(9)}, &row{key: random.IntN(12)}
			switch step := random.IntN(8); {
			case step == 0:
				savepoints, models = append(savepoints, s.db.Savepoint()), append(models, maps.Clone(model))
			case step == 1:
				i := random.IntN(len(savepoints))
				s.db.Rollback(savepoints[i])
				savepoints, models, model = savepoints[:i+1], models[:i+1], maps.Clone(models[i])
			case step == 2 && model[other.key] != 0 && model[r.key] == 0:
				s.rows.Replace(other, r)
				delete(model, other.key)
				model[r.key] = r.value
			case step <= 4:
				s.rows.Delete(other)
				delete(model, other.key)
			default:
				s.rows.Put(r)
				model[r.key] = r.value
			}
			s.check(t, model)
		}
		fork.check(t, committed)
		s.db.Report(func(before, after any) {
			if was, ok := before.(*row); ok {
				if committed[was.key] != was.value {
					t.Fatalf("%v was reported as replaced, where there is %v", was, committed)
				}
				delete(committed, was.key)
			}
			if is, ok := after.(*row); ok {
				committed[is.key] = is.value
			}
		})
		s.db.Commit()
		s.check(t, committed)
	}
}

func TestARefreshIsUndoneButNotReported(t *testing.T) {
	s := declare(new(DB), 0)
	s.rows.Put(&row{1, 1})
	start := s.db.Savepoint()
	s.rows.Refresh(&row{1, 2})
	s.db.Rollback(start)
	s.check(t, map[int]int{1: 1})
	s.rows.Refresh(&row{1, 3})
	s.db.Report(func(before, after any) { t.Errorf("%v became %v", before, after) })
	s.check(t, map[int]int{1: 3})
}
