package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestLogMatchesASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	s := open(t, t.TempDir(), Options{})
	var model []*raft.Log
	first, covered := uint64(1), uint64(0)
	for term := uint64(1); term <= 200; term++ {
		next := first + uint64(len(model))
		switch step := random.IntN(6); {
		case step == 0 && len(model) > 1:
			drop := 1 + random.IntN(len(model)-1)
			covered = first + uint64(drop) - 1
			snapshot(t, s, covered, model[drop-1].Term)
			check(t, s.Log().DeleteRange(first, covered))
			first, model = covered+1, model[drop:]
		case step == 1 && len(model) > 0:
			model = model[:random.IntN(len(model))]
			check(t, s.Log().DeleteRange(first+uint64(len(model)), next-1))
		case step == 2:
			s = reopen(t, s)
		default:
			batch := entries(next, next+random.Uint64N(60), term, 1+random.IntN(3000))
			check(t, s.Log().StoreLogs(batch))
			model = append(model, batch...)
		}
		var got raft.Log
		for _, want := range model {
			check(t, s.log.GetLog(want.Index, &got))
			if got.Term != want.Term || string(got.Data) != string(want.Data) ||
				string(got.Extensions) != string(want.Extensions) || !got.AppendedAt.Equal(want.AppendedAt) {
				t.Fatalf("step %d: entry %d differs", term, want.Index)
			}
		}
		for _, index := range []uint64{covered, first + uint64(len(model)), trailerIndex} {
			if err := s.log.GetLog(index, &got); !errors.Is(err, raft.ErrLogNotFound) {
				t.Fatalf("step %d: entry %d: %v", term, index, err)
			}
		}
	}
}

func TestAppendIsOneTransactionAndLeavesEntriesAlone(t *testing.T) {
	syncs := 0
	s := open(t, t.TempDir(), Options{OnSync: func(time.Duration) { syncs++ }})
	syncs = 0
	before, batch := s.db.transaction, entries(1, 100, 1, 100)
	check(t, s.Log().StoreLogs(batch))
	after, err := lastTransaction(s.snapshots.dir + "/" + databaseFile)
	check(t, err)
	if after != before+1 || syncs != 1 || !reflect.DeepEqual(batch, entries(1, 100, 1, 100)) {
		t.Fatalf("%d transactions, %d reported, or the entries changed", after-before, syncs)
	}
}

// The first step of the delete is held until an append is waiting, and that
// append must get in while there is still something to sweep.
func TestPrefixDeleteLetsAppendsIn(t *testing.T) {
	const last = 5 * sweepStep
	s := open(t, t.TempDir(), Options{})
	check(t, s.Log().StoreLogs(entries(1, last, 1, 1)))
	snapshot(t, s, last-1, 1)
	var oldestAtAppend atomic.Uint64
	appended, started := make(chan error, 1), false
	s.db.onSync = func(time.Duration) {
		if !started {
			started = true
			go func() { appended <- s.Log().StoreLogs(entries(last+1, last+1, 1, 1)) }()
			for !goroutineWaits("(*database).exclusively") {
				runtime.Gosched()
			}
		}
		if _, _, err := readEntry(s.db.bolt, last+1); err == nil {
			oldest, _ := s.db.bolt.FirstIndex()
			oldestAtAppend.CompareAndSwap(0, oldest)
		}
	}
	before := s.db.transaction
	check(t, s.Log().DeleteRange(1, last-1))
	check(t, <-appended)
	oldest, err := s.db.bolt.FirstIndex()
	check(t, err)
	if oldestAtAppend.Load() != 1 || oldest != last || s.db.transaction-before < 2*last/sweepStep {
		t.Fatalf("appended at %d, swept to %d in %d transactions", oldestAtAppend.Load(), oldest, s.db.transaction-before)
	}
	wantRange(t, reopen(t, s), last, last+1)
}

func TestInstalledSnapshotDiscardsOnlyASupersededLog(t *testing.T) {
	for name, c := range map[string]struct {
		index, term uint64
		discard     bool
		refused     bool
	}{
		"beyond the log":      {index: 20, term: 2, discard: true},
		"contradicts the log": {index: 8, term: 2, discard: true},
		"within the log":      {index: 8, term: 1},
		"delivered twice":     {index: 5, term: 1},
		"delivered late":      {index: 3, term: 1, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, t.TempDir(), Options{})
			check(t, s.Log().StoreLogs(entries(1, 10, 1, 1)))
			snapshot(t, s, 5, 1)
			check(t, s.Log().DeleteRange(1, 5))
			sink, err := beginSnapshot(s, c.index, c.term)
			check(t, err)
			if err := sink.Close(); (err != nil) != c.refused {
				t.Fatalf("closing the snapshot gave %v", err)
			}
			if got := s.Log().(raft.MonotonicLogStore).IsMonotonic(); got != c.discard {
				t.Fatalf("IsMonotonic is %v", got)
			}
			// A crash comes before raft acts on the answer.
			if s = reopen(t, s); c.discard {
				wantRange(t, s, 0, 0)
				check(t, s.Log().StoreLogs(entries(c.index+1, c.index+1, 2, 1)))
			} else {
				wantRange(t, s, 6, 10)
			}
		})
	}
}

func TestGapsAreRefused(t *testing.T) {
	for name, change := range map[string]func(raft.LogStore) error{
		"skipping":            func(l raft.LogStore) error { return l.StoreLogs(entries(12, 12, 1, 1)) },
		"overwriting":         func(l raft.LogStore) error { return l.StoreLogs(entries(10, 11, 2, 1)) },
		"deleting the middle": func(l raft.LogStore) error { return l.DeleteRange(3, 4) },
		"an uncovered prefix": func(l raft.LogStore) error { return l.DeleteRange(1, 4) },
		"skipping in a batch": func(l raft.LogStore) error {
			return l.StoreLogs(append(entries(11, 11, 1, 1), entries(13, 13, 1, 1)...))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, fatal := openWatched(t)
			check(t, s.Log().StoreLogs(entries(1, 10, 1, 1)))
			if change(s.Log()) == nil || len(fatal) != 1 {
				t.Fatal("it was accepted")
			}
			wantRange(t, reopen(t, s), 1, 10)
		})
	}
}

func TestALargeEntryIsWrittenAtMostTwice(t *testing.T) {
	const count, entryBytes = 40, 128 << 10
	s := open(t, t.TempDir(), Options{})
	for _, entry := range entries(1, count, 1, entryBytes) {
		check(t, s.Log().StoreLog(entry))
	}
	stats := s.db.bolt.Stats()
	if written := stats.TxStats.GetPageAlloc(); written > 2*count*entryBytes {
		t.Errorf("each was written %.1f times", float64(written)/(count*entryBytes))
	}
	s = reopen(t, s)
	wantRange(t, s, 1, count)
	if err := s.Log().GetLog(count+1, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("reading a spacer gave %v", err)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{200, 12 << 10, 200 << 10} {
		b.Run(fmt.Sprint("bytes=", size), func(b *testing.B) {
			s, entry := open(b, b.TempDir(), Options{}), *entries(1, 1, 1, size)[0]
			for b.ReportAllocs(); b.Loop(); entry.Index++ {
				check(b, s.Log().StoreLog(&entry))
			}
		})
	}
}

func TestLargeEntriesAreSweptInSmallerSteps(t *testing.T) {
	const steps, entryBytes = 3, sweepBytes / 8
	s := open(t, t.TempDir(), Options{})
	check(t, s.Log().StoreLogs(entries(1, 8*steps+1, 1, entryBytes)))
	snapshot(t, s, 8*steps, 1)
	before := s.db.transaction
	check(t, s.Log().DeleteRange(1, 8*steps))
	if got := s.db.transaction - before; got != 1+2*steps { // A trailer comes before each step.
		t.Errorf("it took %d transactions", got)
	}
	wantRange(t, reopen(t, s), 8*steps+1, 8*steps+1)
}
