package changelog

import (
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	epoch = time.Unix(1_800_000_000, 0)
	roomy = Limits{MaxAge: 90 * 24 * time.Hour, MaxBriefAge: 24 * time.Hour, MaxBytes: 1 << 20}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// node is a log with all that was ever appended to it.
type node struct {
	*Log
	t       *testing.T
	entries [][]Item
	now     time.Time
}

func newNode(t *testing.T) *node {
	n := &node{t: t, now: epoch}
	n.Log = must(Open(filepath.Join(t.TempDir(), "changes"), slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func (n *node) end() Position { return EndOf(uint64(len(n.entries)), uint64(len(n.entries))) }

// write appends an entry of one revision, with an item for each key.
func (n *node) write(account Account, keys ...uint64) {
	var items []Item
	revision := uint64(len(n.entries) + 1)
	for i, key := range keys {
		items = append(items, Item{
			Position: Position{Revision: revision, Index: revision, Seq: uint32(i)}, Wall: n.now.UnixNano(), Account: account,
			Keys: []uint64{0, key}, Data: fmt.Appendf(nil, "%d %s", revision, strings.Repeat("x", 100)),
		})
	}
	n.entries, n.now = append(n.entries, items), n.now.Add(time.Second)
	must(0, n.Append(n.end(), items))
}

func (n *node) maintain(limits Limits) { must(0, n.Maintain(n.t.Context(), limits, n.now)) }

// restart opens the directory again, and replays the entries after a snapshot.
func (n *node) restart(snapshot int) {
	must(0, n.Close())
	n.Log = must(Open(n.dir, n.logger))
	n.Skip(EndOf(uint64(snapshot), uint64(snapshot)))
	for i := snapshot; i < len(n.entries); i++ {
		must(0, n.Append(EndOf(uint64(i+1), uint64(i+1)), n.entries[i]))
	}
}

func (n *node) read(q Query) (items []Item) {
	for it, err := range n.Read(q) {
		items = append(items, must(it, err))
	}
	return items
}

func everything() Query {
	return Query{Keys: []KeyRange{Key(0)}, Span: Revisions(0, math.MaxUint64), OldestFirst: true}
}

func anyone(Account) bool { return true }

func (n *node) isWhole() {
	n.t.Helper()
	if got, want := n.read(everything()), slices.Concat(n.entries...); !reflect.DeepEqual(got, want) || n.Gaps(anyone) != nil {
		n.t.Fatalf("it has %d of %d items, and the gaps %v", len(got), len(want), n.Gaps(anyone))
	}
}

func (n *node) fetch(from *node) {
	for _, hole := range n.Holes() {
		for c := must(from.Export(hole, 1000)); !c.Span.Empty(); c = must(from.Export(hole, 1000)) {
			must(0, n.Import(c))
			hole.After = c.Span.UpTo
		}
	}
}

func (n *node) files() []string { return must(filepath.Glob(filepath.Join(n.dir, "*"+segmentSuffix))) }

func TestQueriesAgreeWithAListThroughCrashes(t *testing.T) {
	random, n := rand.New(rand.NewPCG(1, 2)), newNode(t)
	n.maintain(Limits{MaxAge: roomy.MaxAge, MaxBytes: 4 << 20})
	for range 60 {
		for range random.IntN(120) {
			keys := make([]uint64, random.IntN(4))
			for i := range keys {
				keys[i] = 1 + random.Uint64N(50)
			}
			n.write(Account{Name: "red"}, keys...)
		}
		switch random.IntN(4) {
		case 0:
			must(0, n.Sync())
		case 1:
			n.maintain(Limits{MaxAge: roomy.MaxAge, MaxBytes: 4 << 20})
		case 2: // A power cut takes the end of what was written since the last sync.
			must(0, n.Sync())
			snapshot := len(n.entries)
			for range 20 {
				n.write(Account{Name: "red"}, 7)
			}
			if s := n.appending; s != nil && s.file != nil {
				synced := must(s.file.Stat()).Size()
				must(0, s.flush())
				must(0, s.file.Truncate(synced+random.Int64N(s.End-synced+1)))
			}
			n.restart(snapshot)
		}
		first, count := 1+random.Uint64N(50), uint64(len(n.entries)+1)
		q := Query{
			Keys: []KeyRange{{First: first, Last: first + random.Uint64N(3)}, Key(7)}, OldestFirst: random.IntN(2) == 0,
			Span:  Revisions(random.Uint64N(count)/2, count-random.Uint64N(count)/2),
			Since: epoch.Add(time.Duration(random.Uint64N(count)/2) * time.Second).UnixNano(),
		}
		want := slices.DeleteFunc(slices.Concat(n.entries...), func(it Item) bool {
			return it.Keys[1] != 7 && !q.Keys[0].contains(it.Keys[1]) || it.Wall < q.Since ||
				it.Revision <= q.Span.After.Revision || it.Revision > q.Span.UpTo.Revision
		})
		if !q.OldestFirst {
			slices.Reverse(want)
		}
		if got := n.read(q); len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v gives %d items, want %d", q, len(got), len(want))
		}
	}
	if n.isWhole(); len(n.files()) < 3 {
		t.Errorf("only %d segments were tried", len(n.files()))
	}
}

func TestAHoleIsReportedUntilItIsFilled(t *testing.T) {
	whole, late := newNode(t), newNode(t)
	for i := range 900 {
		if whole.write(Account{}, 1, 2, 3); i < 100 {
			late.write(Account{}, 1, 2, 3)
		}
	}
	late.entries, late.now = whole.entries, whole.now
	late.Skip(whole.end())
	late.write(Account{}, 1)
	if gaps := late.Gaps(anyone); !slices.Equal(gaps, []Gap{{After: 100, UpTo: 900, Cause: Missing}}) {
		t.Fatalf("the gaps are %v", gaps)
	}
	late.fetch(whole)
	late.isWhole()
	late.restart(901) // What was fetched needs no sync.
	late.isWhole()
}

func TestWhatTheDiskDoesNotTakeCanBeRead(t *testing.T) {
	n := newNode(t)
	must(0, os.WriteFile(n.dir, nil, 0o600))
	n.write(Account{}, 1, 2)
	n.isWhole()

	must(0, os.Remove(n.dir))
	must(0, n.Sync())
	must(0, n.appending.file.Close())
	n.appending.file = must(os.Open(n.appending.path)) // for reading only
	n.write(Account{}, 3, 4)
	if n.isWhole(); n.Sync() == nil {
		t.Error("a sync has not told of the failure")
	}
	other := newNode(t)
	other.entries = n.entries
	other.Skip(n.end())
	other.fetch(n)
	other.isWhole()
}

func TestDamageAnywhereGivesAGapAndNeverAWrongItem(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	whole := newNode(t)
	for range 500 {
		whole.write(Account{}, 1)
	}
	noticed := 0
	for range 30 {
		n := newNode(t)
		for i := range 500 {
			if n.write(Account{}, 1); i%100 == 0 {
				n.maintain(Limits{MaxAge: roomy.MaxAge, MaxBytes: 256 << 10})
			}
		}
		must(0, n.Sync())
		file := n.files()[random.IntN(len(n.files()))]
		data := must(os.ReadFile(file))
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		must(0, os.WriteFile(file, data, 0o600))
		n.restart(500)
		if got := n.read(everything()); len(got) < 500 && n.Gaps(anyone) == nil {
			t.Fatalf("it has %d items, and no gap", len(got))
		} else if len(got) < 500 {
			noticed++
		}
		n.fetch(whole)
		n.isWhole()
	}
	if noticed < 10 {
		t.Errorf("only %d of the flipped bits cost an item", noticed)
	}
}

func TestABusyAccountShortensOnlyItsOwnPast(t *testing.T) {
	n := newNode(t)
	quiet, busy, renewals := Account{Name: "quiet"}, Account{Name: "busy"}, Account{Name: "quiet", Brief: true}
	for i := range 12_000 {
		n.write(busy, 1)
		if n.write(renewals, 2); i%10 == 0 {
			n.write(quiet, 3)
		}
		if i%100 == 99 {
			if n.maintain(roomy); n.Bytes() > roomy.MaxBytes {
				t.Fatalf("it takes %d bytes", n.Bytes())
			}
		}
	}
	must(0, n.Sync())
	n.restart(len(n.entries))
	q := everything()
	q.Keys = []KeyRange{Key(3)}
	if kept, gaps := len(n.read(q)), n.Gaps(func(a Account) bool { return a == quiet }); kept != 1200 || gaps != nil {
		t.Errorf("the quiet account has %d of 1200 items, and the gaps %v", kept, gaps)
	}
	q.Keys = []KeyRange{Key(1)}
	kept, gaps := n.read(q), n.Gaps(func(a Account) bool { return a == busy })
	if len(gaps) != 1 || gaps[0].Cause != Displaced || kept[0].Revision-gaps[0].UpTo > 3 || len(kept) < 2500 {
		t.Errorf("the busy account has %d items from revision %d on, and the gaps %v", len(kept), kept[0].Revision, gaps)
	}
	if len(n.files()) > 64 {
		t.Errorf("there are %d segments", len(n.files()))
	}
}

func TestOldItemsExpire(t *testing.T) {
	n := newNode(t)
	for range 200 {
		n.write(Account{}, 1)
		n.now = n.now.Add(24 * time.Hour)
		n.maintain(roomy)
	}
	kept, gaps := n.read(everything()), n.Gaps(anyone)
	if len(kept) < 90 || len(kept) > 90+90/4+1 || !slices.Equal(gaps, []Gap{{UpTo: kept[0].Revision - 1, Cause: Expired}}) {
		t.Errorf("it keeps %d days, and has the gaps %v", len(kept), gaps)
	}
	n.now = n.now.AddDate(10, 0, 0)
	if n.maintain(roomy); len(n.read(everything())) != len(kept) {
		t.Error("a jump of this node's clock has dropped items")
	}
	n.write(Account{}, 1)
	if n.maintain(roomy); len(n.read(everything())) < 90-90/4 {
		t.Errorf("a jump of the leader's clock has left %d items", len(n.read(everything())))
	}
}

func FuzzImport(f *testing.F) {
	f.Add(appendItem(nil, &Item{Position: Position{Revision: 1, Index: 1}, Keys: []uint64{0}, Data: []byte("x")})[frameOverhead:])
	f.Fuzz(func(t *testing.T, body []byte) {
		n := newNode(t)
		frame := appendFrame(nil, kindItem, func(dst []byte) []byte { return append(dst, body...) })
		if n.Import(Chunk{Span: Revisions(0, 9), Frames: frame}) == nil && len(must(n.Export(Revisions(0, 9), 1)).Frames) == 0 {
			t.Error("an item that was taken does not come out again")
		}
	})
}

func TestTheJumpOfARestoreIsToldFromMissingItems(t *testing.T) {
	for index, want := range map[uint64]GapCause{1: Restored, 103: Restored, 5000: Missing} {
		n := newNode(t)
		for range 100 {
			n.write(Account{}, 1)
		}
		if n.Skip(EndOf(1<<50, index)); !slices.Equal(n.Gaps(anyone), []Gap{{After: 100, UpTo: 1 << 50, Cause: want}}) {
			t.Errorf("at index %d, the gaps are %v", index, n.Gaps(anyone))
		}
	}
}
