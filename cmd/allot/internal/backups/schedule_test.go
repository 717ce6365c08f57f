package backups

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// bed is a node that backs up hourly and keeps two. Its clock starts at midnight on 1 January 2000.
type bed struct {
	*Schedule
	t                     *testing.T
	dir                   string
	blank, cutOff, behind atomic.Bool
}

func (*bed) Name() string    { return "n1" }
func (*bed) Version() string { return "test" }

func (b *bed) ClusterID() string {
	if b.blank.Load() {
		return ""
	}
	return "c1"
}

func (b *bed) HasCaughtUp() bool { return !b.behind.Load() }

func (b *bed) ReadLinearizable(context.Context) error {
	if b.cutOff.Load() {
		return errors.New("no quorum")
	}
	return nil
}

func inBed(t *testing.T, test func(*bed)) {
	synctest.Test(t, func(t *testing.T) { test(&bed{t: t, dir: t.TempDir()}) })
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bed) start() (stop func()) {
	machine := fsm.NewMachine()
	_, err := machine.Apply(fsm.Entry{Commands: [][]byte{command.Command{
		Caller: command.Caller{Scope: query.Scope{Tenant: record.Default, Space: record.Default}, RequestID: "1"},
		Operation: &command.CreateSubnet{
			Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: netip.MustParsePrefix("10.0.0.0/24")},
		},
	}.Encode()}})
	b.must(err)
	b.Schedule = NewSchedule(Config{Dir: b.dir, Interval: time.Hour, Keep: 2}, b, machine,
		slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	ctx, cancel := context.WithCancel(b.t.Context())
	go b.Run(ctx)
	synctest.Wait()
	return func() { cancel(); synctest.Wait() }
}

// after lets time pass, and checks the directory. It shortens the node's own names to "0100" or "0100-stale".
func (b *bed) after(d time.Duration, want ...string) {
	b.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	entries, err := os.ReadDir(b.dir)
	b.must(err)
	var got []string
	for _, found := range entries {
		name := found.Name()
		if short, ok := strings.CutPrefix(name, "allot-c1-n1-20000101T"); ok && strings.HasSuffix(name, ".backup") {
			name = short[:4] + strings.TrimSuffix(short[len("000000Z"):], ".backup")
		}
		got = append(got, name)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		b.t.Fatalf("the directory holds %q, want %q", got, want)
	}
}

func (b *bed) wantBackup(name string, stale bool) {
	b.t.Helper()
	path := filepath.Join(b.dir, name)
	data, err := os.ReadFile(path)
	b.must(err)
	info, err := os.Stat(path)
	b.must(err)
	origin, state, err := backup.Read(io.NewSectionReader(bytes.NewReader(data), 0, info.Size()))
	b.must(err)
	if origin.ClusterID != "c1" || origin.Stale != stale || state.RecordCounts()["subnet"] != 1 || info.Mode() != 0o600 {
		b.t.Errorf("%s has mode %v, and holds %+v with %+v", name, info.Mode(), origin, state.RecordCounts())
	}
}

func TestTheNewestBackupsStay(t *testing.T) {
	inBed(t, func(b *bed) {
		b.start()
		b.after(59*time.Minute, "0000")
		b.after(2*time.Hour, "0100", "0200")
		b.wantBackup("allot-c1-n1-20000101T020000Z.backup", false)
	})
}

func TestRestartsNeitherPostponeNorHastenABackup(t *testing.T) {
	inBed(t, func(b *bed) {
		midnight := float64(time.Now().Unix())
		for range 2 {
			stop := b.start()
			b.after(25*time.Minute, "0000")
			stop()
		}
		b.start()
		if got := testutil.ToFloat64(b.lastSuccess); got != midnight {
			b.t.Errorf("the last success is %v after a restart, want %v", got, midnight)
		}
		b.after(25*time.Minute, "0000", "0100")
	})
}

func TestStaleBackupsDisplaceOnlyEachOther(t *testing.T) {
	inBed(t, func(b *bed) {
		b.start()
		b.after(time.Hour, "0000", "0100")
		confirmed := testutil.ToFloat64(b.lastSuccess)
		b.cutOff.Store(true)
		b.after(3*time.Hour+10*time.Minute, "0000", "0100", "0300-stale", "0400-stale")
		b.wantBackup("allot-c1-n1-20000101T040000Z-stale.backup", true)
		if testutil.ToFloat64(b.lastSuccess) != confirmed {
			b.t.Error("a stale backup counted as a success")
		}
		b.cutOff.Store(false)
		b.after(time.Minute, "0100", "0411")
	})
}

func TestANodeThatHasNotCaughtUpSavesNothing(t *testing.T) {
	inBed(t, func(b *bed) {
		b.cutOff.Store(true)
		stop := b.start()
		b.after(time.Hour, "0000-stale", "0100-stale")
		stop()
		b.behind.Store(true)
		b.start()
		b.after(5*time.Hour, "0000-stale", "0100-stale")
		b.behind.Store(false)
		b.cutOff.Store(false)
		b.after(time.Minute, "0601")
	})
}

func TestOnlyOwnFilesAreDeleted(t *testing.T) {
	inBed(t, func(b *bed) {
		others := []string{
			"allot-c0-n1-19990101T000000Z.backup", "allot-c1-n1-b-19990101T000000Z.backup", "allot-c1-n2-19990101T000000Z.backup",
			"allot-c1-n1-19990101T000000Z.backup.gz", "19990101T000000Z.backup", ".allot-c1-n2-19990101T000000Z.backup123",
			"allot-c1-n1-20990101T000000Z.backup",
		}
		all := append([]string{"allot-c1-n1-19990101T000000Z.backup", ".allot-c1-n1-19990101T000000Z.backup123"}, others...)
		for _, name := range all {
			b.must(os.WriteFile(filepath.Join(b.dir, name), nil, 0o600))
		}
		b.blank.Store(true)
		b.start()
		b.after(time.Minute, all...)
		b.blank.Store(false)
		b.after(2*time.Hour+time.Minute, append(others, "0101", "0201")...)
	})
}

func TestAFailureDeletesNothingAndIsRetried(t *testing.T) {
	inBed(t, func(b *bed) {
		b.start()
		b.must(os.Mkdir(filepath.Join(b.dir, "allot-c1-n1-20000101T020000Z.backup"), 0o700)) // in the third one's way
		b.after(2*time.Hour, "0000", "0100", "0200")
		if got := testutil.ToFloat64(b.failures); got != 1 {
			b.t.Errorf("%v failures were counted, want 1", got)
		}
		b.after(time.Minute, "0100", "0200", "0201")
	})
}
