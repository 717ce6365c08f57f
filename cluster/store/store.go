// Package store is a node's data directory: its identity, Raft log, Raft
// stable values, snapshots and a few values of its own.
//
//	node-id     format version and node id (dir.go)
//	raft.db     log and values, in raft-boltdb (log.go, values.go)
//	snapshots/  raft's file snapshot store (snapshots.go)
//
// Open either returns exactly what was written or refuses, and it changes
// nothing until all of it is verified. The libraries underneath check very
// little, so trust runs down a chain: bolt's checksummed meta page names the
// last transaction (boltfile.go); a stamp ties that transaction to the log's
// trailer and to the values record (database.go); the trailer names the last entry,
// each entry names the one before it (entry.go), and the values record names
// the node and its snapshot.
//
// Every write passes one guard (guard.go). The first that fails or hangs is
// the last.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

var (
	ErrDamaged     = errors.New("damaged")
	ErrLocked      = errors.New("locked by another process")
	ErrNewerFormat = errors.New("written by a newer version of allot")
	ErrWrongPlace  = errors.New("choose an empty or new --data-dir")
	ErrClosed      = errors.New("the data directory is closed")
)

// Options configure a Store. The zero value is usable.
type Options struct {
	// Logger defaults to discarding.
	Logger *slog.Logger
	// OnFatal is called once, when a write fails or hangs or a read meets
	// damage. No write succeeds afterwards, and the node must stop. It runs
	// before the failing call returns, so it must not write to or close the
	// Store, nor wait for raft to shut down.
	OnFatal func(error)
	// OnSync is told how long each durable database transaction took.
	OnSync func(time.Duration)
	// AroundWrite, if set, runs each write and its sync once Open has succeeded. It is there
	// to make a disk slow or faulty.
	AroundWrite func(write func() error) error
	// StuckAfter is how long one write may take before it is fatal.
	// The default is 30 seconds.
	StuckAfter time.Duration
}

// Store is an open, locked data directory. It is safe for concurrent use.
type Store struct {
	nodeID    string
	lock      *os.File
	db        *database
	log       *logStore
	cache     *logCache
	stable    *stableStore
	snapshots *snapshotStore

	bootstrapping sync.Mutex
	closeOnce     sync.Once
	closeErr      error
}

// Open locks and verifies dir, first creating it with a new node id if it is
// missing or empty. A directory that it refuses is left unchanged.
func Open(dir string, o Options) (*Store, error) {
	o.Logger, o.StuckAfter = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), cmp.Or(o.StuckAfter, 30*time.Second)
	if dir == "" {
		return nil, errors.New("no data directory was given: name one with --data-dir")
	}
	s := &Store{}
	if err := s.open(dir, o); err != nil {
		return nil, errors.Join(explain(dir, err), s.Close())
	}
	return s, nil
}

func (s *Store) open(dir string, o Options) (err error) {
	if s.lock, err = lockDirectory(dir); err != nil {
		return err
	}
	if s.nodeID, err = loadOrCreateIdentity(dir, o); err != nil {
		return err
	}
	found, err := verify(dir, s.nodeID)
	if err != nil {
		return err
	}

	// All is verified: from here on the directory may change.
	guard := &guard{stuckAfter: o.StuckAfter}
	if s.db, err = openDatabase(filepath.Join(dir, databaseFile), found, guard, o.OnSync); err != nil {
		return err
	}
	s.log = &logStore{db: s.db}
	s.stable = &stableStore{db: s.db}
	s.cache = &logCache{logStore: s.log}
	if s.snapshots, err = openSnapshots(dir, s.db); err != nil {
		return err
	}
	if err := s.log.finishInterruptedDeletes(); err != nil {
		return err
	}
	if err := s.finishBootstrap(); err != nil {
		return err
	}
	guard.arm(dir, o)
	return nil
}

// NodeID is the id generated when the directory was created. It lives and
// dies with the log, so a node that has forgotten its votes is a new node.
func (s *Store) NodeID() string { return s.nodeID }

// Log is a log that can have Raft discard it after a snapshot install.
type Log interface {
	raft.LogStore
	raft.MonotonicLogStore
}

// Log returns the Raft log, already behind a cache.
func (s *Store) Log() Log { return s.cache }

func (s *Store) Stable() raft.StableStore { return s.stable }

// Snapshots returns the snapshot store. It lists the newest snapshot only.
func (s *Store) Snapshots() raft.SnapshotStore { return s.snapshots }

// SnapshotIndex returns the last entry that the snapshot covers, or 0 if there is none.
func (s *Store) SnapshotIndex() uint64 { return s.db.snapshot().Index }

// HasState reports whether raft has stored a term, an entry or a snapshot.
func (s *Store) HasState() (bool, error) {
	return raft.HasExistingState(s.log, s.stable, s.snapshots)
}

// Get returns the node-local value put under key, or nil if there is none.
func (s *Store) Get(key string) []byte { return s.db.value(nodePrefix + key) }

// Put durably sets a node-local value; a nil value removes it. All values
// share one record that each Put rewrites, so keep them few and small.
func (s *Store) Put(key string, value []byte) error {
	return s.db.setValues(map[string][]byte{nodePrefix + key: value})
}

// Close waits for the write in progress and releases the directory. Shut raft
// down first. Closing again is harmless.
func (s *Store) Close() error {
	s.closeOnce.Do(func() {
		if s.db != nil {
			s.closeErr = s.db.close()
		}
		if s.lock != nil {
			s.closeErr = errors.Join(s.closeErr, s.lock.Close())
		}
	})
	return s.closeErr
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// explain names the directory and adds the way out.
func explain(dir string, err error) error {
	switch {
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("data directory %s is %w; if the rest of the cluster is healthy, "+
			"move the directory aside and start this node empty with --join, and it will copy their data", dir, err)
	case errors.Is(err, ErrLocked):
		return fmt.Errorf("data directory %s is %w; stop that node, or give this one its own --data-dir", dir, err)
	case errors.Is(err, ErrNewerFormat):
		return fmt.Errorf("data directory %s was %w; run that version or a later one", dir, err)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("data directory %s: %w; run allot as its owner, or choose another --data-dir", dir, err)
	default:
		return fmt.Errorf("data directory %s: %w", dir, err)
	}
}

// Space is the room on the data directory's file system, in bytes.
type Space struct {
	Total, Available int64
	// Reusable is what the log has freed inside its own file.
	Reusable int64
	// Snapshot is the size of the current one.
	Snapshot int64
}

func (s *Store) Space() (Space, error) {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(s.snapshots.dir, &fs); err != nil {
		return Space{}, err
	}
	block := uint64(fs.Bsize)
	space := Space{Total: int64(fs.Blocks * block), Available: int64(fs.Bavail * block), Reusable: int64(s.db.bolt.Stats().FreeAlloc)}
	if id := s.db.snapshot().ID; id != "" {
		state, err := os.Stat(s.snapshots.path(id, snapshotStateFile))
		if err != nil {
			return Space{}, err
		}
		space.Snapshot = state.Size()
	}
	return space, nil
}
