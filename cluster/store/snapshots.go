package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/allot-ipam/allot/cluster/internal/fsync"
	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// The files of one snapshot, as raft's file store names them.
const (
	snapshotMetaFile  = "meta.json"
	snapshotStateFile = "state.bin"
	unfinishedSuffix  = ".tmp"
)

// A snapshotRecord names the node's snapshot, in the values record. Writing it
// is what commits a snapshot. Raft's file store has no checksum for meta.json,
// and passes over a snapshot that is unreadable or gone.
type snapshotRecord struct {
	ID                string // empty if there is no snapshot
	Index, Term       uint64
	MetaSum, StateSum uint32
}

func sumFile(path string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	return sum.Sum32(), errors.Join(err, file.Close())
}

func verifySnapshot(dir string, record snapshotRecord) error {
	if record.ID == "" {
		return nil
	}
	return cmp.Or(verifySnapshotFile(dir, record.ID, snapshotMetaFile, record.MetaSum),
		verifySnapshotFile(dir, record.ID, snapshotStateFile, record.StateSum))
}

func verifySnapshotFile(dir, id, file string, want uint32) error {
	name := filepath.Join(snapshotsDir, id, file)
	sum, err := sumFile(filepath.Join(dir, name))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return err
	case err != nil:
		return damaged("%s cannot be read (%v)", name, err)
	case sum != want:
		return damaged("%s fails its checksum", name)
	}
	return nil
}

// snapshotStore is a raft.SnapshotStore with at most one current snapshot.
type snapshotStore struct {
	dir   string // the data directory
	db    *database
	files *raft.FileSnapshotStore

	// mu is held while the set of finished snapshots is listed or changed.
	mu wait.Mutex
	// verified is the snapshot that was checked as the directory was opened, until it is read.
	verified string
	// readers counts the snapshots that are open.
	readers atomic.Int32
}

func openSnapshots(dir string, db *database) (*snapshotStore, error) {
	s := &snapshotStore{dir: dir, db: db, mu: wait.NewMutex(), verified: db.snapshot().ID}
	return s, db.guard.write("a snapshot", func() (err error) {
		if err := makeDirectory(s.path()); err != nil {
			return err
		}
		// The file store retains everything: its own pruning trusts meta.json
		// and could remove the recorded snapshot. Its log repeats its errors.
		if s.files, err = raft.NewFileSnapshotStore(dir, math.MaxInt, io.Discard); err != nil {
			return err
		}
		// Any other is superseded, or was never reported to raft as saved.
		return s.prune(func(name string) bool { return name == s.db.snapshot().ID })
	})
}

func (s *snapshotStore) path(names ...string) string {
	return filepath.Join(s.dir, snapshotsDir, filepath.Join(names...))
}

func (s *snapshotStore) prune(keep func(name string) bool) error {
	entries, err := os.ReadDir(s.path())
	for _, entry := range entries {
		if entry.IsDir() && isSnapshotName(entry.Name()) && !keep(entry.Name()) {
			err = errors.Join(err, s.remove(entry.Name()))
		}
	}
	return err
}

// freeStepBytes is how much of a removed snapshot is freed at a time.
const freeStepBytes = 4 << 20

// remove frees a snapshot's blocks in steps, unless it may still be read. The log's syncs would wait for a file system
// that frees them all at once. It needs mu, once the store is open.
func (s *snapshotStore) remove(id string) error {
	state, err := os.OpenFile(s.path(id, snapshotStateFile), os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return os.RemoveAll(s.path(id))
	}
	defer func() { _ = state.Close() }() // It frees what is left.
	if err := os.RemoveAll(s.path(id)); err != nil {
		return err
	}
	// Somebody may have kept it under another name.
	if info, err := state.Stat(); err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0 && s.readers.Load() == 0 {
		for size := info.Size() - freeStepBytes; size > 0 && err == nil; size -= freeStepBytes {
			err = state.Truncate(size)
		}
	}
	return nil
}

func isSnapshotName(name string) bool {
	var term, index, created uint64
	_, err := fmt.Sscanf(name, "%d-%d-%d", &term, &index, &created)
	return err == nil
}

// List offers no older snapshot. If the newest fails to restore, raft tries
// the next, and panics when the log no longer reaches back to that one.
func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.db.snapshot()
	if record.ID == "" {
		return nil, nil
	}
	if err := verifySnapshotFile(s.dir, record.ID, snapshotMetaFile, record.MetaSum); err != nil {
		return nil, s.db.guard.fail(err)
	}
	all, err := s.files.List()
	return slices.DeleteFunc(all, func(meta *raft.SnapshotMeta) bool { return meta.ID != record.ID }), err
}

// Open verifies a snapshot and returns it. If the current one fails, the node
// can neither restart nor bring a follower up to date, so that is fatal.
func (s *snapshotStore) Open(id string) (meta *raft.SnapshotMeta, state io.ReadCloser, err error) {
	s.mu.Lock()
	record, verified := s.db.snapshot(), s.verified == id
	s.verified = ""
	s.readers.Add(1)
	s.mu.Unlock()
	done := sync.OnceFunc(func() { s.readers.Add(-1) })

	if id == record.ID {
		meta, state, err = s.openRecorded(record, verified)
	} else {
		meta, state, err = s.files.Open(id)
	}
	if err == nil {
		return meta, &snapshotReader{ReadCloser: state, done: done}, nil
	}
	if done(); id == s.db.snapshot().ID {
		err = s.db.guard.fail(damaged("snapshot %s cannot be read (%v)", id, err))
	}
	return nil, nil, err
}

type snapshotReader struct {
	io.ReadCloser
	done func()
}

func (r *snapshotReader) Close() error {
	defer r.done()
	return r.ReadCloser.Close()
}

// openRecorded goes by the record's checksums. The file store's own is several times slower, and at a start it would repeat
// the check that has just been made.
func (s *snapshotStore) openRecorded(record snapshotRecord, verified bool) (*raft.SnapshotMeta, io.ReadCloser, error) {
	var meta raft.SnapshotMeta
	text, err := os.ReadFile(s.path(record.ID, snapshotMetaFile))
	if err == nil && (crc32.ChecksumIEEE(text) != record.MetaSum || json.Unmarshal(text, &meta) != nil) {
		err = fmt.Errorf("%s fails its checksum", snapshotMetaFile)
	}
	if err == nil && !verified {
		err = verifySnapshotFile(s.dir, record.ID, snapshotStateFile, record.StateSum)
	}
	if err != nil {
		return nil, nil, err
	}
	state, err := os.Open(s.path(record.ID, snapshotStateFile))
	if err != nil {
		return nil, nil, err
	}
	return &meta, state, nil
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink := &snapshotSink{store: s, record: snapshotRecord{Index: index, Term: term}}
	err := s.write(func() (err error) {
		sink.file, err = s.files.Create(version, index, term, configuration, configurationIndex, transport)
		return err
	})
	if err != nil {
		return nil, err
	}
	sink.record.ID = sink.file.ID()
	return sink, nil
}

func (s *snapshotStore) write(write func() error) error {
	if s.db.closed.Load() {
		return ErrClosed
	}
	return s.db.guard.write("a snapshot", write)
}

// commit finishes a snapshot's files and makes it current.
func (s *snapshotStore) commit(file raft.SnapshotSink, record snapshotRecord) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.write(func() (err error) {
		if err := file.Close(); err != nil {
			return err
		}
		if record.MetaSum, err = sumFile(s.path(record.ID, snapshotMetaFile)); err != nil {
			return err
		}
		// The file store syncs the files and the parent, but not the
		// directory that names the files.
		return fsync.Path(s.path(record.ID))
	})
	if err != nil {
		return err
	}
	previous := s.db.snapshot()
	if record.Index < previous.Index {
		// An install has overtaken the node's own. Told of a success, Raft would forget the install.
		return fmt.Errorf("snapshot %s has been overtaken by %s", record.ID, previous.ID)
	}
	if err := s.db.updateValues(func(next *values) { next.Snapshot = record }); err != nil {
		return err
	}
	// The previous one stays for a caller who has listed but not opened it.
	return s.write(func() error {
		return s.prune(func(name string) bool {
			return name == record.ID || name == previous.ID || strings.HasSuffix(name, unfinishedSuffix)
		})
	})
}

// snapshotSink puts a snapshot's writes under the guard and sums them.
type snapshotSink struct {
	store    *snapshotStore
	file     raft.SnapshotSink
	record   snapshotRecord
	once     sync.Once // Raft closes a sink again after the FSM has.
	result   error
	unsynced int
}

func (s *snapshotSink) ID() string { return s.record.ID }

func (s *snapshotSink) Write(data []byte) (n int, err error) {
	err = s.store.write(func() (err error) {
		n, err = s.file.Write(data)
		if s.unsynced += n; err != nil || s.unsynced < fsync.StepBytes {
			return err
		}
		s.unsynced = 0
		return fsync.Path(s.store.path(s.record.ID+unfinishedSuffix, snapshotStateFile))
	})
	s.record.StateSum = crc32.Update(s.record.StateSum, crc32.IEEETable, data[:n])
	return n, err
}

func (s *snapshotSink) Close() error {
	s.once.Do(func() {
		if s.result = s.store.commit(s.file, s.record); s.result != nil {
			s.discard()
		}
	})
	return s.result
}

func (s *snapshotSink) Cancel() (err error) {
	s.once.Do(func() {
		s.result = errors.New("the snapshot was cancelled")
		if err = s.store.write(s.file.Cancel); err != nil {
			s.discard()
		}
	})
	return err
}

// discard gives back the space of an unfinished snapshot after a failure,
// which may well have been a full disk.
func (s *snapshotSink) discard() {
	_ = s.file.Cancel()
	_ = os.RemoveAll(s.store.path(s.record.ID + unfinishedSuffix))
}
