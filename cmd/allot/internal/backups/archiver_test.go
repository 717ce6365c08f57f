package backups

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/changelog"
	"github.com/allot-ipam/allot/fsm"
)

// bed is a node that plays a history back. It backs up hourly and keeps two. Its clock starts at midnight on 1 January 2000.
type bed struct {
	*Archiver
	t       *testing.T
	h       *history
	changes *changelog.Log
	store   *memory

	applied        atomic.Int64 // how many entries
	cutOff, behind atomic.Bool
}

func (*bed) Name() string              { return "n1" }
func (*bed) Version() string           { return "test" }
func (*bed) RaftAddresses() []string   { return nil }
func (*bed) ClusterID() string         { return "c1" }
func (b *bed) Changes() *changelog.Log { return b.changes }
func (b *bed) HasCaughtUp() bool       { return !b.behind.Load() }
func (b *bed) Cut() cluster.Cut        { return b.h.cuts[b.last().Index] }
func (b *bed) last() cluster.Applied   { return b.h.entries[b.applied.Load()-1] }

func (b *bed) ReadLinearizable(context.Context) error {
	if b.cutOff.Load() {
		return errors.New("no quorum")
	}
	return nil
}

// start runs the node from a snapshot of some entries, or else from its founding, and applies more.
func (b *bed) start(snapshot int64, more int) {
	b.Archiver = NewArchiver(Config{Store: b.store, Interval: time.Hour, Keep: 2}, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	if b.applied.Store(snapshot); snapshot > 0 {
		b.Add(cluster.Applied{Index: b.last().Index})
	}
	b.apply(more)
	b.Start(b, fsm.NewMachine())
	synctest.Wait()
}

func (b *bed) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	b.Close(ctx)
}

func (b *bed) apply(count int) {
	for range count {
		b.applied.Add(1)
		b.Add(b.last())
	}
}

func (*bed) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// wantWhole checks that the archive gives the present state.
func (b *bed) wantWhole() {
	b.t.Helper()
	if b.h.wantRestores(b.t, Until{}, b.last().Revision, b.store); b.lag() != 0 {
		b.t.Fatalf("the lag is %v", b.lag())
	}
}

// wantBackups takes names such as "0100" or "0100-stale".
func (b *bed) wantBackups(want ...string) {
	b.t.Helper()
	var got []string
	for _, name := range b.store.names() {
		if f, ours := b.parse(name); ours && !f.piece && f.time.Year() == 2000 {
			got = append(got, f.time.Format("1504")+map[bool]string{true: "-stale"}[f.stale])
		}
	}
	if !slices.Equal(got, want) {
		b.t.Fatalf("the archive has the backups %q, want %q", got, want)
	}
}

func (b *bed) wantStretches(count int) {
	b.t.Helper()
	if r := inspect(b.t, b.store); len(r.Covers) != count || len(r.Problems) > 0 {
		b.t.Fatalf("got %+v, want %d stretches", r, count)
	}
}

func (b *bed) writes() (writes int) {
	b.store.with(func() { writes = b.store.writes })
	return writes
}

func TestArchiver(t *testing.T) {
	h := recordHistory(t)
	for name, test := range map[string]func(*bed){
		"it is at most half a second behind, and its files are few": func(b *bed) {
			b.start(0, 3)
			for range len(h.entries) - 3 {
				b.apply(1)
				b.pass(flushInterval)
				if b.wantWhole(); len(b.store.names()) > mergePieces+4 {
					b.t.Fatalf("the archive has the files %q", b.store.names())
				}
			}
			b.wantStretches(1)
			h.wantRestores(b.t, Until{Revision: 7}, 7, b.store)
		},
		"an idle cluster writes nothing, also when it restarts": func(b *bed) {
			b.start(0, 10)
			before := b.writes()
			b.pass(3 * time.Hour)
			b.stop()
			b.start(5, 5)
			b.pass(3 * time.Hour)
			if age := time.Now().Unix() - int64(testutil.ToFloat64(b.lastSuccess)); b.writes() != before || age > 3600 {
				b.t.Errorf("it wrote %d files, and its last success is %d s old", b.writes()-before, age)
			}
			b.wantWhole()
		},
		"the newest backups stay, with their pieces": func(b *bed) {
			b.start(0, 10)
			for range 3 {
				b.apply(1)
				synctest.Wait() // The writer takes the first of a burst at once, and the rest together.
				b.apply(9)
				b.pass(time.Hour)
			}
			b.wantBackups("0200", "0300")
			if r := inspect(b.t, b.store); r.Pieces != 2 || len(r.Covers) != 1 || r.Covers[0].FirstRevision != h.entries[29].Revision {
				b.t.Errorf("got %+v", r)
			}
			b.wantWhole()
		},
		"restarts neither postpone nor hasten a backup": func(b *bed) {
			b.start(0, 10)
			for range 2 {
				b.pass(25 * time.Minute)
				b.apply(5) // The stop writes them.
				b.stop()
				b.start(b.applied.Load(), 0)
				b.wantBackups("0000")
			}
			b.pass(25 * time.Minute)
			b.wantBackups("0000", "0100")
			b.wantStretches(1)
		},
		"a snapshot that skips entries brings a backup": func(b *bed) {
			b.start(0, 10)
			b.pass(time.Minute)
			b.applied.Store(20)
			b.Add(cluster.Applied{Index: b.last().Index})
			b.pass(time.Minute)
			b.wantWhole()
			b.stop()
			b.start(30, 5)
			b.wantWhole()
			b.wantBackups("0001", "0002")
			b.wantStretches(2)
		},
		"a dead archive catches up": func(b *bed) {
			b.start(0, 10)
			b.store.with(func() { b.store.failure = errors.New("dead") })
			b.apply(20)
			if b.pass(10 * time.Minute); b.lag() != 10*time.Minute || testutil.ToFloat64(b.failures) == 0 {
				b.t.Errorf("the lag is %v, with %v failures", b.lag(), testutil.ToFloat64(b.failures))
			}
			b.store.with(func() { b.store.failure = nil })
			b.pass(flushInterval)
			b.wantWhole()
			b.wantStretches(1)
		},
		"one that hangs fills a bounded queue, and catches up with a backup": func(b *bed) {
			b.start(0, 10)
			hanging := make(chan struct{})
			b.store.with(func() { b.store.hanging = hanging })
			b.queue.limit = 2000
			b.apply(1)
			b.pass(time.Minute)
			b.apply(30)
			if b.pass(time.Minute); b.lag() != 2*time.Minute || b.queue.bytes > b.queue.limit {
				b.t.Errorf("the lag is %v, with %d bytes", b.lag(), b.queue.bytes)
			}
			close(hanging)
			b.pass(flushInterval)
			b.wantWhole()
			b.wantStretches(2)
		},
		"one that hangs does not hold up a stop": func(b *bed) {
			b.store.hanging = make(chan struct{})
			b.start(0, 10)
			b.stop()
			close(b.store.hanging)
			b.start(10, 0)
		},
		"a second cluster is refused until the archive is moved aside": func(b *bed) {
			must(b.t, claim(b.t.Context(), b.store, "c0"))
			b.start(0, 10)
			if b.pass(time.Minute); !b.refused.Load() || len(b.store.names()) != 1 || b.lag() != time.Minute {
				b.t.Errorf("the archive has %q, and the lag is %v", b.store.names(), b.lag())
			}
			b.store.with(func() { clear(b.store.files) })
			b.pass(flushInterval)
			if b.wantWhole(); b.refused.Load() {
				b.t.Error("it still counts as refused")
			}
		},
		"lost files bring a backup": func(b *bed) {
			b.start(0, 10)
			b.store.with(func() { clear(b.store.files) })
			b.apply(5)
			b.pass(tendInterval)
			b.wantWhole()
		},
		"a damaged piece brings a backup once it is to be merged": func(b *bed) {
			b.start(0, 3)
			for i := range mergePieces + 2 {
				b.apply(1)
				if b.pass(flushInterval); i == 5 {
					b.store.damage(b.store.names()[3], 30)
				}
			}
			b.pass(time.Second)
			b.wantWhole()
		},
		"stale backups displace only each other": func(b *bed) {
			b.start(0, 10)
			b.cutOff.Store(true)
			for range 3 {
				b.apply(5)
				b.pass(time.Hour + 2*time.Minute)
			}
			if names := strings.Join(b.store.names(), " "); strings.Count(names, "-stale.backup") != 2 ||
				!strings.Contains(names, "T000000Z") || testutil.ToFloat64(b.lastSuccess) != 946684800 {
				b.t.Fatalf("the archive has %s, and the last success is %v", names, testutil.ToFloat64(b.lastSuccess))
			}
			b.cutOff.Store(false)
			b.pass(time.Minute)
			if r := inspect(b.t, b.store); r.Backups != 2 || strings.Contains(fmt.Sprint(b.store.names()), "stale") {
				b.t.Errorf("the archive has %q", b.store.names())
			}
		},
		"a node that has not caught up saves nothing, and says that it lags": func(b *bed) {
			b.cutOff.Store(true)
			b.behind.Store(true)
			b.start(10, 0)
			b.pass(2 * time.Hour)
			if b.wantBackups(); b.lag() != 2*time.Hour {
				b.t.Errorf("the lag is %v", b.lag())
			}
			b.cutOff.Store(false)
			b.pass(time.Minute)
			b.wantWhole()
		},
		"only its own files are deleted, those of 1.0 included": func(b *bed) {
			others := []string{
				"allot-c0-n1-19990101T000000Z.backup", "allot-c1-n1-b-19990101T000000Z.backup", "allot-c1-n2-19990101T000000Z.backup",
				"allot-c1-n1-19990101T000000Z.backup.gz", "19990101T000000Z.backup", ".allot-c1-n2-19990101T000000Z.backup123",
				"allot-c1-n1-20990101T000000Z.backup", "allot-c1-n2-000000000000-000000000001.changes",
			}
			own := []string{"allot-c1-n1-19990101T000000Z.backup", ".allot-c1-n1-19990101T000000Z.backup123"}
			for _, name := range slices.Concat(others, own) {
				b.store.files[name] = []byte("x")
			}
			b.start(0, 10)
			b.apply(5)
			b.pass(time.Hour)
			b.wantBackups("0000", "0100")
			for _, name := range slices.Concat(others, own) {
				if slices.Contains(b.store.names(), name) != slices.Contains(others, name) {
					b.t.Errorf("%s had the wrong fate", name)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				changes, err := changelog.Open(t.TempDir(), slog.New(slog.DiscardHandler))
				must(t, err)
				b := &bed{t: t, h: h, store: newMemory(), changes: changes}
				defer func() { b.stop() }()
				test(b)
			})
		})
	}
}
