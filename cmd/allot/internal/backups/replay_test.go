package backups

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm/record"
)

// archived returns a store with the entries in pieces of ten, and a backup after each of some.
func (h *history) archived(t *testing.T, backups ...int) (*memory, []file) {
	store := newMemory()
	series := file{cluster: "c1", node: "n1", store: store}
	for run := range slices.Chunk(h.entries, 10) {
		must(t, writePiece(t.Context(), series, run))
	}
	var saved []file
	for _, i := range backups {
		saved = append(saved, h.putBackup(t, series, h.entries[i]))
	}
	return store, saved
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestReplay(t *testing.T) {
	h := recordHistory(t)
	end := h.last().Revision

	t.Run("until any revision gives the state that it had", func(t *testing.T) {
		store, _ := h.archived(t, 14, 33)
		for revision := uint64(1); revision <= end; revision++ {
			m := h.wantRestores(t, Until{Revision: revision}, revision, store)
			if revision < end && m.Options.End.Hash() != h.hashes[end] || len(m.RaftAddresses) > 1 || m.Warnings != nil {
				t.Fatalf("revision %d came with %+v", revision, m)
			}
		}
		_, err := replay(Until{Revision: end + 1}, store)
		wantError(t, err, fmt.Sprint("end at revision ", end))
	})

	t.Run("until any time gives the state that it had", func(t *testing.T) {
		store, _ := h.archived(t, 14, 33)
		var first time.Time
		for i, e := range h.entries {
			if e.Wall().IsZero() || i+1 < len(h.entries) && !h.entries[i+1].Wall().After(e.Wall()) {
				continue
			}
			if h.wantRestores(t, Until{Time: e.Wall()}, e.Revision, store); first.IsZero() {
				first = e.Wall()
			}
		}
		_, err := replay(Until{Time: first.Add(-time.Second)}, store)
		wantError(t, err, "does not reach back")
		if m := h.wantRestores(t, Until{Time: time.Now().Add(time.Hour)}, end, store); len(m.Warnings) != 1 {
			t.Errorf("a time past the end gave the warnings %q", m.Warnings)
		}
	})

	t.Run("whatever is lost or damaged", func(t *testing.T) { rapid.Check(t, h.checkAnyArchive) })

	t.Run("the change log reaches back to the oldest backup", func(t *testing.T) {
		store, saved := h.archived(t, 14, 33)
		must(t, store.Delete(t.Context(), file{cluster: "c1", node: "n1", piece: true, index: h.entries[9].Index}.name()))
		m, dir := h.wantRestores(t, Until{Revision: end - 1}, end-1, store), t.TempDir()
		must(t, m.LogChanges(t.Context(), dir))
		log, err := changelog.Open(filepath.Join(dir, "changes"), slog.New(slog.DiscardHandler))
		must(t, err)
		defer log.Close()
		log.Skip(changelog.EndOf(1000, 1))
		holes := log.Holes()
		if len(holes) != 2 || holes[0].UpTo.Revision != saved[0].revision || holes[1].After.Revision != end-1 {
			t.Errorf("the log lacks %+v, want all but the revisions after %d and up to %d", holes, saved[0].revision, end-1)
		}
	})

	t.Run("backups of 1.0", func(t *testing.T) {
		dir := Dir(t.TempDir())
		put := func(clusterID, node string, i int) string {
			f := file{cluster: clusterID, node: node, time: h.timeAfter(h.entries[i]).Add(time.Duration(i) * time.Second)}
			must(t, dir.PutBackup(t.Context(), f.name(), func(w io.Writer) error {
				return backup.Write(w, backup.Origin{ClusterID: clusterID, Time: f.time}, h.cuts[h.entries[i].Index].State)
			}))
			return dir.path(f.name())
		}
		put("c1", "n2", 10)
		put("c1", "n1", 20)
		newest := put("c1", "n2", 30)
		h.wantRestores(t, Until{}, h.entries[30].Revision, dir)
		_, err := replay(Until{Revision: h.entries[15].Revision}, dir)
		wantError(t, err, "release 1.0")

		// One node is upgraded, and then falls behind one that is not.
		h.putBackup(t, file{cluster: "c1", node: "n1", store: dir}, h.entries[25])
		h.wantRestores(t, Until{}, h.entries[30].Revision, dir)
		must(t, os.Truncate(newest, 100))
		_, err = replay(Until{}, dir)
		wantError(t, err, newest, "damaged")
		must(t, os.Remove(newest))

		put("c0", "n1", 40)
		_, err = replay(Until{}, dir)
		wantError(t, err, "c0 and c1", "--cluster-id")
		must(t, claim(t.Context(), dir, "c1"))
		h.wantRestores(t, Until{}, h.entries[25].Revision, dir)
	})

	t.Run("a replay that goes another way is refused", func(t *testing.T) {
		store, entries := newMemory(), slices.Clone(h.entries)
		entries[20].Revision++
		must(t, writePiece(t.Context(), file{cluster: "c1", node: "n1", store: store}, entries))
		_, err := replay(Until{}, store)
		wantError(t, err, "but led to", fmt.Sprint("--until ", entries[19].Revision))
		h.wantRestores(t, Until{Revision: entries[19].Revision}, entries[19].Revision, store)
	})

	t.Run("a reader follows a merge", func(t *testing.T) {
		store, _ := h.archived(t)
		a, err := OpenArchive(t.Context(), []Store{store}, "")
		must(t, err)
		clear(store.files)
		must(t, writePiece(t.Context(), file{cluster: "c1", node: "n1", store: store}, h.entries))
		if m, err := a.Replay(t.Context(), Until{}); err != nil || m.State.Hash() != h.hashes[end] {
			t.Errorf("got %+v, %v", m, err)
		}
	})
}

// checkAnyArchive has two nodes, each with an archive of its own. It compares with a model that goes entry by entry.
func (h *history) checkAnyArchive(t *rapid.T) {
	var stores []Store
	sound, saved, newest, damaged := map[uint64]bool{}, map[uint64]bool{}, uint64(0), 0
	for _, node := range []string{"n1", "n2"} {
		store := newMemory()
		series := file{cluster: "c1", node: node, store: store}
		// spoil reports whether it has left the file alone.
		spoil := func(f file) bool {
			switch rapid.IntRange(0, 4).Draw(t, "fate") {
			case 3:
				delete(store.files, f.name())
				return false
			case 4:
				store.damage(f.name(), rapid.IntRange(17, 1<<12).Draw(t, "byte")%(len(store.files[f.name()])-17)+17)
				newest, damaged = max(newest, f.index), damaged+1
				return false
			}
			newest = max(newest, f.index)
			return true
		}
		for rest := h.entries; len(rest) > 0; {
			run := rest[:min(len(rest), rapid.IntRange(5, 25).Draw(t, "entries"))]
			last := run[len(run)-1]
			must(t, writePiece(context.Background(), series, run))
			ok := spoil(file{cluster: "c1", node: node, piece: true, after: run[0].After, index: last.Index})
			for _, e := range run {
				sound[e.Index] = sound[e.Index] || ok
			}
			e := rapid.SampledFrom(run).Draw(t, "backup")
			if rapid.IntRange(0, 3).Draw(t, "saves") == 3 && spoil(h.putBackup(t, series, e)) {
				saved[e.Index] = true
			}
			rest = rest[len(run):]
		}
		if len(store.files) > 0 {
			stores = append(stores, store)
		}
	}
	if stores == nil {
		return
	}

	covered, known, furthest, before := map[uint64]bool{}, true, cluster.Applied{}, uint64(0)
	for _, e := range h.entries {
		replayed := known && sound[e.Index]
		for revision := before + 1; replayed && revision <= e.Revision; revision++ {
			covered[revision] = true
		}
		if known, before = replayed || saved[e.Index], e.Revision; known {
			covered[e.Revision], furthest = true, e
		}
	}
	report := inspect(t, stores...)
	if furthest.Index == newest {
		h.wantRestores(t, Until{}, furthest.Revision, stores...)
	} else if m, err := replay(Until{}, stores...); err == nil {
		t.Fatalf("it stopped at revision %d without a word, though it has entry %d", m.State.Revision(), newest)
	} else {
		damaged++
	}
	if len(report.Problems) != damaged {
		t.Fatalf("got the problems %q, want %d", report.Problems, damaged)
	}
	for revision := uint64(1); revision <= h.last().Revision; revision++ {
		if slices.ContainsFunc(report.Covers, func(s Stretch) bool {
			return s.FirstRevision <= revision && revision <= s.LastRevision
		}) != covered[revision] {
			t.Fatalf("revision %d is covered: %v; but the report says %+v", revision, covered[revision], report.Covers)
		}
	}
	if revision := rapid.Uint64Range(1, h.last().Revision).Draw(t, "until"); covered[revision] {
		h.wantRestores(t, Until{Revision: revision}, revision, stores...)
	} else if m, err := replay(Until{Revision: revision}, stores...); err == nil {
		t.Fatalf("revision %d is not covered, but gave revision %d", revision, m.State.Revision())
	}
}

func sealed(body []byte) []byte {
	sum := sha256.Sum256(body)
	return append(bytes.Clone(body), sum[:]...)
}

func TestAPieceOfALaterReleaseIsNoDamage(t *testing.T) {
	if _, err := decodePiece(file{}, sealed([]byte("allot changes 2\n"))); !errors.Is(err, record.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}

func FuzzPiece(f *testing.F) {
	data := encodePiece("c1", []cluster.Applied{{After: 3, Index: 5, Revision: 1, Data: []byte("a")}, {Index: 9, Data: []byte("bc")}})
	f.Add(data[:len(data)-sha256.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		entries, err := decodePiece(file{cluster: "c1", after: 3, index: 9}, sealed(body))
		last := uint64(3)
		for _, e := range entries {
			if e.After != last || e.Index <= last || len(e.Data) == 0 {
				t.Fatalf("after %d came %+v", last, e)
			}
			last = e.Index
		}
		if (err == nil) != (last == 9) {
			t.Fatalf("the entries end at %d, with %v", last, err)
		}
	})
}

func FuzzName(f *testing.F) {
	f.Add("n1", "allot-c1-n1-000000000003-000000000009.changes")
	f.Add("a-1-2/ü", "allot-c1-n1-20000101T000000Z-r1-i2-stale.backup")
	f.Fuzz(func(t *testing.T, node, name string) {
		if got, ok := parseName(name); ok && (got.name() != name || strings.Contains(got.name(), "/")) {
			t.Fatalf("%q is taken for %+v", name, got)
		}
		at := time.Unix(1e9, 0).UTC()
		for _, want := range []file{{piece: true, index: 2}, {time: at}, {time: at, index: 7, revision: 3, stale: true}} {
			want.cluster, want.node = "c1", "n"+node
			if got, ok := parseName(want.name()); !ok || got != want {
				t.Fatalf("%q is not taken for what it names", want.name())
			}
		}
	})
}
