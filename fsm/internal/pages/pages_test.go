package pages

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// model has what a tree should, each entry as describe gives it.
type model map[string]string

func describe(value []byte, common []string) string { return fmt.Sprintf("%q %q", value, common) }

func (m model) check(t *testing.T, tree *Tree) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(m))
	if tree.Len() != len(keys) {
		t.Fatalf("it counts %d entries; want %d", tree.Len(), len(keys))
	}
	tree.Walk(nil, func(e Entry) bool {
		if got := describe(e.Value, e.AppendCommon(nil)); len(keys) == 0 || string(e.Key) != keys[0] || got != m[keys[0]] {
			t.Fatalf("it has %q = %s; want one of %d more keys", e.Key, got, len(keys))
		}
		if _, found := tree.Get(e.Key); !found {
			t.Fatalf("Get does not find %q", e.Key)
		}
		keys = keys[1:]
		return true
	})
	if len(keys) > 0 {
		t.Fatalf("it lacks %q", keys[0])
	}
}

func put(tree *Tree, item Item) {
	c := tree.Seek(item.Key)
	c.Put(&item)
}

func remove(tree *Tree, key []byte) {
	if c := tree.Seek(key); c.Found {
		c.Delete()
	}
}

func numberKey(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func reload(t *testing.T, tree *Tree) *Tree {
	t.Helper()
	loaded, loader := New(tree.pageSize), Loader{}
	for p := range tree.Pages() {
		if err := loader.Add(&loaded, bytes.Clone(p)); err != nil {
			t.Fatal(err)
		}
	}
	loader.Fill(&loaded)
	return &loaded
}

func TestATreeAndItsForksAgreeWithMaps(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		tree, want := new(New(64<<(seed%3))), model{}
		forks := map[*Tree]model{}
		for round := range 8 {
			// It grows by three levels, and shrinks to nothing.
			deletes := []int{1, 2, 5, 9}[round%4]
			for i := range 8000 {
				key := numberKey([]int{random.IntN(12000), i, 12000 - i}[(int(seed)+round)%3])
				if seed%2 == 1 {
					key = append([]byte("a long start"), key...)
				}
				if random.IntN(10) < deletes {
					remove(tree, key)
					delete(want, string(key))
					continue
				}
				item := Item{Key: key, Value: bytes.Repeat([]byte{byte(i)}, random.IntN(12)+300*(random.IntN(200)/199))}
				for range random.IntN(4) {
					item.Common = append(item.Common, strings.Repeat("\x02", random.IntN(5)+200*(random.IntN(100)/99)))
				}
				put(tree, item)
				want[string(key)] = describe(item.Value, item.Common)
			}
			if forks[new(tree.Fork())] = maps.Clone(want); round%3 == 1 {
				forks[tree], tree = maps.Clone(want), reload(t, tree)
			}
		}
		want.check(t, tree)
		tree.Walk(nil, func(e Entry) bool {
			remove(tree, bytes.Clone(e.Key))
			return true
		})
		if tree.root != nil || tree.Len() != 0 {
			t.Fatalf("seed %d: a walk that deletes has left %d entries", seed, tree.Len())
		}
		for fork, had := range forks {
			had.check(t, fork)
		}
	}
}

func TestNoOrderOfWritesLeavesPagesMostlyUnused(t *testing.T) {
	const count = 20_000
	value, long := make([]byte, 50), []string{strings.Repeat("x", 3000)}
	for name, write := range map[string]func(tree *Tree, i int){
		"rising": func(tree *Tree, i int) { put(tree, Item{Key: numberKey(i), Value: value}) },
		"falling": func(tree *Tree, i int) {
			put(tree, Item{Key: numberKey(min(i, 100) + (count-i)*min(1, i/100)), Value: value})
		},
		"thinned": func(tree *Tree, i int) {
			if put(tree, Item{Key: numberKey(i), Value: value}); i%50 != 0 {
				remove(tree, numberKey(i-200))
			}
		},
		"long texts dropped": func(tree *Tree, i int) {
			put(tree, Item{Key: numberKey(i), Value: value, Common: []string{fmt.Sprint(i, long)}})
			put(tree, Item{Key: numberKey(i), Value: value})
		},
	} {
		tree, size := new(New(4096)), 0
		for i := range count {
			write(tree, i)
		}
		for p := range tree.Pages() {
			size += cap(p)
		}
		if each := size / tree.Len(); each > 3*len(value) {
			t.Errorf("%s: an entry takes %d bytes; want at most %d", name, each, 3*len(value))
		}
	}
}

func TestASorterJoinsTheValuesOfEqualKeys(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 0)), map[string]byte{}
	var sorter Sorter
	for range 50_000 {
		key := fmt.Sprint([]string{"", "the same start"}[random.IntN(2)], random.IntN(20_000))
		value := byte(1) << random.IntN(8)
		sorter.Add([]byte(key), value)
		values[key] |= value
	}
	tree, want := New(256), model{}
	for key, value := range values {
		want[key] = describe([]byte{value}, nil)
	}
	sorter.Fill(&tree)
	want.check(t, &tree)
}

func FuzzAPageThatIsTakenCanBeReadAndWritten(f *testing.F) {
	tree := new(New(256))
	for i := range 5 {
		put(tree, Item{Key: numberKey(i), Value: []byte("value"), Common: []string{"", "tenant", fmt.Sprint(i)}})
	}
	for p := range tree.Pages() {
		f.Add(p)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, want := new(New(256)), model{}
		var loader Loader
		if loader.Add(tree, bytes.Clone(data)) != nil {
			return
		}
		loader.Fill(tree)
		tree.Walk(nil, func(e Entry) bool {
			want[string(e.Key)] = describe(e.Value, e.AppendCommon(nil))
			return true
		})
		for i := range 40 {
			put(tree, Item{Key: numberKey(i), Common: []string{"tenant"}})
			want[string(numberKey(i))] = describe(nil, []string{"tenant"})
		}
		want.check(t, tree)
	})
}
