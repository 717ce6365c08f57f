package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sampleDir is a stopped node's directory, to be damaged again and again.
type sampleDir struct {
	t                *testing.T
	dir, want        string
	files            map[string][]byte
	meta             boltMeta
	pages            []page // those in use
	refused, matched int
}

func newSampleDir(t *testing.T) *sampleDir {
	s := open(t, t.TempDir(), Options{})
	populate(t, s)
	sp := &sampleDir{t: t, dir: s.snapshots.dir, want: dump(t, s)}
	check(t, s.Close())

	file, err := os.OpenFile(filepath.Join(sp.dir, databaseFile), os.O_RDWR, 0)
	check(t, err)
	sp.meta, _, err = requireBothMetas(file)
	check(t, err)
	// Bolt reserves megabytes past its last page; they would only dilute the damage.
	check(t, file.Truncate(int64(sp.offset(sp.meta.Pages+1))))
	walk := pageWalk{file: file, meta: sp.meta, seen: make([]bool, sp.meta.Pages)}
	check(t, walk.buckets())
	check(t, file.Close())
	sp.files = readTree(t, sp.dir)
	for id, used := range walk.seen {
		if p, err := parsePage(uint64(id), sp.files[databaseFile][sp.offset(uint64(id)):]); used && err == nil {
			sp.pages = append(sp.pages, p)
		}
	}
	return sp
}

func (sp *sampleDir) offset(page uint64) int { return int(page) * int(sp.meta.PageSize) }

// try replaces one file, and requires a clear refusal that changes nothing, or
// the same data in a store that still takes writes.
func (sp *sampleDir) try(what, name string, content []byte) (refused bool) {
	t := sp.t
	t.Helper()
	put(t, sp.dir, name, string(content))
	s, err := Open(sp.dir, Options{})
	if err != nil {
		if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "is damaged") {
			t.Fatalf("%s of %s: unclear refusal: %v", what, name, err)
		}
		before := maps.Clone(sp.files)
		before[name] = content
		if !maps.EqualFunc(before, readTree(t, sp.dir), bytes.Equal) {
			t.Fatalf("%s of %s: the refusal changed the directory", what, name)
		}
		sp.refused++
		put(t, sp.dir, name, string(sp.files[name]))
		return true
	}
	if dump(t, s) != sp.want {
		t.Fatalf("%s of %s: opened with different data", what, name)
	}
	check(t, s.Log().StoreLogs(entries(51, 51, 2, 20)))
	check(t, s.Close())
	sp.matched++
	for name, content := range sp.files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(sp.dir, name)), directoryMode))
		put(t, sp.dir, name, string(content))
	}
	return false
}

func (sp *sampleDir) flip(name string, at int, mask byte) (refused bool) {
	sp.t.Helper()
	content := bytes.Clone(sp.files[name])
	content[at] ^= mask
	return sp.try(fmt.Sprintf("xor %#x at byte %d", mask, at), name, content)
}

func TestDamageIsRefusedOrHarmless(t *testing.T) {
	sp := newSampleDir(t)
	random := rand.New(rand.NewPCG(1, 2))
	mask := func() byte { return [...]byte{1 << random.IntN(8), byte(1 + random.IntN(255))}[random.IntN(2)] }
	for _, name := range slices.Sorted(maps.Keys(sp.files)) {
		content := sp.files[name]
		for range 20 {
			sp.flip(name, random.IntN(len(content)), mask())
		}
		for _, size := range []int{0, 1, len(content) - 1, random.IntN(len(content)), random.IntN(len(content))} {
			sp.try(fmt.Sprintf("cut to %d bytes", size), name, content[:size])
		}
	}
	for id := range sp.meta.Pages {
		sp.try(fmt.Sprintf("cut at page %d", id), databaseFile, sp.files[databaseFile][:sp.offset(id)])
	}
	// Bytes that give a page its shape are few, so they get a share of their own.
	for _, p := range sp.pages {
		for range 30 {
			sp.flip(databaseFile, sp.offset(p.id)+random.IntN(pageHeaderSize+len(p.elements)*elementSize), mask())
			sp.flip(databaseFile, sp.offset(p.id)+random.IntN(int(p.size)), mask())
		}
	}
	t.Logf("%d refused, %d harmless", sp.refused, sp.matched)
	if sp.refused < 500 || sp.matched < 20 {
		t.Fatal("too few cases of one kind to mean anything")
	}
}

func TestBadMetaPageIsNotARollback(t *testing.T) {
	sp := newSampleDir(t)
	for id := range uint64(2) {
		for at := range binary.Size(boltMeta{}) {
			if !sp.flip(databaseFile, sp.offset(id)+pageHeaderSize+at, 1) {
				t.Fatalf("byte %d of meta page %d went unnoticed", at, id)
			}
		}
	}
}

// Free pages hold well-formed older copies of the tree. Every page number in
// the file is turned to every other page.
func TestStalePagesAreNotBelieved(t *testing.T) {
	sp := newSampleDir(t)
	original := sp.files[databaseFile]
	var pointers []int
	for _, p := range sp.pages {
		data := sp.offset(p.id) + pageHeaderSize + len(p.elements)*elementSize
		for i, e := range p.elements {
			if !p.leaf {
				pointers = append(pointers, sp.offset(p.id)+pageHeaderSize+i*elementSize+8)
			} else if e.flags == bucketElement {
				pointers = append(pointers, data+len(e.key))
			}
			data += len(e.key) + len(e.value)
		}
	}
	if len(pointers) < 5 {
		t.Fatalf("only %d page numbers were found", len(pointers))
	}
	for _, at := range pointers {
		for id := range sp.meta.Pages + 1 {
			content := bytes.Clone(original)
			binary.NativeEndian.PutUint64(content[at:], id)
			sp.try(fmt.Sprintf("page number %d at byte %d", id, at), databaseFile, content)
		}
	}
}

func TestStaleRecordsAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		head            boltHead
		trailer, values stamp
		refused         bool
	}{
		"current":         {head: boltHead{transaction: 9}, trailer: stamp{9, 9, 5}, values: stamp{5, 5, 4}},
		"after a sweep":   {head: boltHead{transaction: 10}, trailer: stamp{9, 10, 5}, values: stamp{5, 5, 4}},
		"lost last write": {head: boltHead{transaction: 10}, trailer: stamp{9, 9, 5}, values: stamp{5, 5, 4}, refused: true},
		"lost vote":       {head: boltHead{transaction: 9}, trailer: stamp{9, 9, 6}, values: stamp{5, 5, 4}, refused: true},
		"lost entry":      {head: boltHead{transaction: 9}, trailer: stamp{7, 7, 5}, values: stamp{9, 9, 8}, refused: true},
	} {
		if err := requireCurrent(c.head, c.trailer, c.values); (err != nil) != c.refused {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCrashesWhileOpeningAreNotDamage(t *testing.T) {
	sp := newSampleDir(t)
	for range 3 {
		bolt, err := openBolt(filepath.Join(sp.dir, databaseFile), boltOptions())
		check(t, err)
		check(t, bolt.Close())
	}
	if dump(t, open(t, sp.dir, Options{})) != sp.want {
		t.Fatal("the data changed")
	}
}

func TestOverwrittenEntryCannotReturn(t *testing.T) {
	s := open(t, t.TempDir(), Options{})
	check(t, s.Log().StoreLogs(entries(1, 3, 1, 10)))
	old, link, err := readEntry(s.db.bolt, 2)
	check(t, err)
	check(t, s.Log().DeleteRange(2, 3))
	check(t, s.Log().StoreLogs(entries(2, 3, 2, 10)))
	stale, _ := linked(&old, link.previous)
	check(t, s.db.bolt.StoreLog(stale))
	if err := verifyChain(s.db.bolt, *s.db.extent.Load()); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func FuzzParsePage(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x01\x00\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x10\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00kv"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if p, err := parsePage(0, raw); err == nil && p.size > uint64(len(raw)) {
			t.Fatalf("a page of %d bytes in %d", p.size, len(raw))
		}
	})
}
