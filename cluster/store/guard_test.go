package store

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

func openWatched(t *testing.T) (*Store, chan error) {
	fatal := make(chan error, 10)
	return open(t, t.TempDir(), Options{OnFatal: func(err error) { fatal <- err }}), fatal
}

// goroutineWaits reports whether one is blocked on a channel send in function.
func goroutineWaits(function string) bool {
	stacks := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "[chan send") && strings.Contains(stack, function) {
			return true
		}
	}
	return false
}

// withFullDisk runs write while the process may not write past a file's first byte.
func withFullDisk(t *testing.T, write func() error) error {
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1, Max: limit.Max}))
	defer func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
	return write()
}

func TestFirstFailedWriteIsTheLast(t *testing.T) {
	// The limit would also break the log that go test has its child write.
	if os.Getenv("ALLOT_TEST_FULL_DISK") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "ALLOT_TEST_FULL_DISK=1")
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	type writeFunc func(*Store, raft.SnapshotSink) error
	writes := map[string]writeFunc{
		"append": func(s *Store, _ raft.SnapshotSink) error { return s.Log().StoreLogs(entries(51, 51, 2, 1)) },
		"delete": func(s *Store, _ raft.SnapshotSink) error { return s.Log().DeleteRange(45, 50) },
		"term":   func(s *Store, _ raft.SnapshotSink) error { return s.Stable().SetUint64([]byte(keyCurrentTerm), 3) },
		"put":    func(s *Store, _ raft.SnapshotSink) error { return s.Put("k", []byte("v")) },
		"create": func(s *Store, _ raft.SnapshotSink) error { _, err := beginSnapshot(s, 31, 2); return err },
		"write":  func(_ *Store, sink raft.SnapshotSink) error { _, err := sink.Write(make([]byte, 1<<16)); return err },
		"close":  func(_ *Store, sink raft.SnapshotSink) error { return sink.Close() },
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			s, fatal := openWatched(t)
			populate(t, s)
			want := dump(t, s)
			sink, err := beginSnapshot(s, 30, 2)
			check(t, err)
			err = withFullDisk(t, func() error { return write(s, sink) })
			if err == nil || len(fatal) != 1 {
				t.Fatalf("got %v and %d reports", err, len(fatal))
			}
			for later, write := range writes {
				if write(s, sink) == nil {
					t.Errorf("a later %s succeeded", later)
				}
			}
			if len(fatal) != 1 || !strings.Contains((<-fatal).Error(), "free some space") {
				t.Error("want one report, with the way out")
			}
			if dump(t, reopen(t, s)) != want {
				t.Error("the data changed")
			}
		})
	}
}

func TestStuckWriteIsFatalButNeverTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fatal, result, disk := make(chan error, 10), make(chan error, 1), make(chan struct{})
		g := &guard{stuckAfter: time.Minute}
		g.arm("dir", Options{OnFatal: func(err error) { fatal <- err }})
		check(t, g.write("slowly", func() error { <-time.After(59 * time.Second); return nil }))
		<-time.After(time.Hour)
		start := time.Now()
		go func() { result <- g.write("the log", func() error { <-disk; return nil }) }()
		if err := <-fatal; time.Since(start) != time.Minute || !strings.Contains(err.Error(), "the log has been stuck") {
			t.Fatalf("after %v: %v", time.Since(start), err)
		}
		<-time.After(time.Hour)
		if len(result) != 0 {
			t.Fatal("it returned while the write went on")
		}
		close(disk)
		if <-result == nil || len(fatal) != 0 {
			t.Fatal("the late write succeeded, or was reported again")
		}
	})
}

func TestDamageUnderARunningNodeIsFatal(t *testing.T) {
	for name, read := range map[string]func(t *testing.T, s *Store) error{
		"log": func(t *testing.T, s *Store) error {
			check(t, os.Truncate(filepath.Join(s.snapshots.dir, databaseFile), int64(2*os.Getpagesize())))
			return s.log.GetLog(20, &raft.Log{})
		},
		"snapshot state": func(t *testing.T, s *Store) error {
			put(t, s.snapshots.path(s.db.snapshot().ID), snapshotStateFile, "other")
			_, _, err := s.Snapshots().Open(s.db.snapshot().ID)
			return err
		},
		"snapshot meta": func(t *testing.T, s *Store) error {
			put(t, s.snapshots.path(s.db.snapshot().ID), snapshotMetaFile, "{}")
			_, err := s.Snapshots().List()
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, fatal := openWatched(t)
			populate(t, s)
			if err := read(t, s); !errors.Is(err, ErrDamaged) || len(fatal) != 1 {
				t.Fatalf("got %v and %d reports", err, len(fatal))
			}
		})
	}
}

func TestUseAfterCloseIsNotFatal(t *testing.T) {
	s, fatal := openWatched(t)
	populate(t, s)
	check(t, s.Close())
	_, err := beginSnapshot(s, 30, 2)
	for _, err := range []error{err, s.Put("k", nil), s.log.GetLog(20, &raft.Log{})} {
		if !errors.Is(err, ErrClosed) || len(fatal) != 0 {
			t.Fatalf("got %v and %d reports", err, len(fatal))
		}
	}
}
