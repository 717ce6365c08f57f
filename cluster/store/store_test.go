package store

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string, o Options) *Store {
	t.Helper()
	s, err := Open(dir, o)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func reopen(t testing.TB, s *Store) *Store {
	t.Helper()
	check(t, s.Close())
	return open(t, s.snapshots.dir, Options{})
}

func members() raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}}}
}

func entries(from, to, term uint64, size int) (batch []*raft.Log) {
	for index := from; index <= to; index++ {
		batch = append(batch, &raft.Log{
			Index: index, Term: term, Data: bytes.Repeat([]byte{byte(index)}, size),
			Extensions: []byte("x")[:index%2], AppendedAt: time.Unix(int64(index), 7),
		})
	}
	return batch
}

func beginSnapshot(s *Store, index, term uint64) (raft.SnapshotSink, error) {
	_, transport := raft.NewInmemTransport("a")
	return s.Snapshots().Create(1, index, term, members(), 1, transport)
}

func snapshot(t testing.TB, s *Store, index, term uint64) string {
	t.Helper()
	sink, err := beginSnapshot(s, index, term)
	check(t, err)
	_, err = fmt.Fprintf(sink, "the state at %d", index)
	check(t, err)
	check(t, sink.Close())
	return sink.ID()
}

func wantRange(t testing.TB, s *Store, first, last uint64) {
	t.Helper()
	if got := s.db.extent.Load(); got.First != first || got.Last != last {
		t.Fatalf("the log is %d to %d, want %d to %d", got.First, got.Last, first, last)
	}
}

// dump renders everything that a Store can be asked for.
func dump(t testing.TB, s *Store) string {
	t.Helper()
	var out strings.Builder
	fmt.Fprintln(&out, s.NodeID(), s.db.values.Load().Keys)
	log := s.db.extent.Load()
	for index := log.First; log.holds(index); index++ {
		var e raft.Log
		check(t, s.Log().GetLog(index, &e))
		fmt.Fprintf(&out, "%d %d %d %x %x %v\n", e.Index, e.Term, e.Type, e.Data, e.Extensions, e.AppendedAt.UTC())
	}
	list, err := s.Snapshots().List()
	check(t, err)
	for _, listed := range list {
		meta, state, err := s.Snapshots().Open(listed.ID)
		check(t, err)
		data, err := io.ReadAll(state)
		check(t, err)
		check(t, state.Close())
		fmt.Fprintf(&out, "%+v %q\n", *meta, data)
	}
	return out.String()
}

// readTree maps each file under dir, by relative path, to its bytes.
func readTree(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func TestReopenHoldsTheSameData(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "new", "data"), Options{})
	populate(t, s)
	want := dump(t, s)
	if got := dump(t, reopen(t, s)); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

// populate leaves a history with compaction, an overwritten tail, a vote, and
// entries and values that outgrow a page.
func populate(t testing.TB, s *Store) {
	t.Helper()
	check(t, s.Bootstrap(members()))
	check(t, s.Put("big", bytes.Repeat([]byte("v"), 1500)))
	check(t, s.Log().StoreLogs(entries(2, 40, 1, 200)))
	snapshot(t, s, 10, 1)
	snapshot(t, s, 20, 1)
	check(t, s.Log().DeleteRange(1, 15))
	check(t, s.Log().DeleteRange(30, 40))
	check(t, s.Stable().SetUint64([]byte(keyCurrentTerm), 2))
	check(t, s.Log().StoreLogs(entries(30, 42, 2, 200)))
	check(t, s.Log().StoreLogs(entries(43, 43, 2, 5000)))
	check(t, s.Stable().SetUint64([]byte(keyVoteTerm), 2))
	check(t, s.Stable().Set([]byte(keyVoteCandidate), []byte("a")))
	for index := uint64(44); index <= 50; index++ {
		check(t, s.Log().StoreLogs(entries(index, index, 2, 20)))
	}
}
