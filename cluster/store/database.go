package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/bits"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/allot-ipam/allot/cluster/internal/wait"
)

const (
	// trailerIndex is where the trailer is stored, as a log entry: that is the only
	// way to get it into raft-boltdb's transaction. It shares the last leaf
	// with the newest entries, so it dirties no page of its own.
	trailerIndex = math.MaxUint64
	valuesKey    = "values"
)

// A stamp dates the trailer or the values record in bolt transactions. Bolt's
// free pages hold intact older copies of both, and one wrong bit in a page
// number can bring one back; its stamp gives it away.
type stamp struct {
	Written uint64 // the transaction that wrote the record
	Covers  uint64 // the last transaction that it accounts for
	Other   uint64 // when the other record was last written
}

// An extent says which stored entries are the log. Any others were deleted
// and await sweeping or overwriting.
type extent struct {
	First, Last uint64 // both zero if the log is empty
	LastSum     uint32
}

func (e extent) empty() bool             { return e.Last == 0 }
func (e extent) holds(index uint64) bool { return !e.empty() && e.First <= index && index <= e.Last }

// The trailer is rewritten with every change to the log.
type trailer struct {
	Stamp  stamp
	Extent extent
}

// values is everything that is not the log, as one record, so that no key can
// vanish alone and several can change together. A published one is immutable.
type values struct {
	Stamp    stamp
	NodeID   string
	Snapshot snapshotRecord
	Keys     map[string][]byte
}

// contents is what a verified database holds.
type contents struct {
	trailer trailer
	values  values
}

// database is the bolt file, open for writing.
type database struct {
	bolt   *raftboltdb.BoltStore
	guard  *guard
	onSync func(time.Duration)
	mapped boltMap

	// Readers use these and never wait for a writer.
	extent atomic.Pointer[extent]
	values atomic.Pointer[values]
	closed atomic.Bool

	// mu is the writers' lock. It serves them in order, so an append
	// waits for at most one step of a long delete.
	mu             wait.Mutex
	transaction    uint64 // the last one committed
	trailerWritten uint64
	preallocator   preallocator
}

func boltOptions() *bbolt.Options {
	options := &bbolt.Options{
		// The default is to wait for the file lock forever.
		Timeout: time.Second,
		// The free list is rebuilt at open rather than written at each
		// commit, and kept in the form that stays fast when fragmented.
		NoFreelistSync: true,
		FreelistType:   bbolt.FreelistMapType,
	}
	if bits.UintSize == 64 {
		// Growing the map blocks readers; address space is free.
		options.InitialMmapSize = 1 << 30
	}
	return options
}

func openBolt(path string, options *bbolt.Options) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options, MsgpackUseNewTimeFormat: true})
}

func createDatabase(path, nodeID string, guard *guard) error {
	db, err := openDatabase(path, contents{values: values{NodeID: nodeID}}, guard, nil)
	if err != nil {
		return err
	}
	return errors.Join(db.updateValues(func(*values) {}), db.close())
}

// openDatabase opens a new or verified file that holds found.
func openDatabase(path string, found contents, guard *guard, onSync func(time.Duration)) (*database, error) {
	db := &database{guard: guard, onSync: onSync, mu: wait.NewMutex(), preallocator: preallocator{path: path}}
	db.values.Store(&found.values)
	err := guard.write(databaseFile, func() (err error) {
		db.bolt, err = openBolt(path, boltOptions())
		return err
	})
	if err == nil {
		db.mapped.bolt = boltOf(db.bolt)
		db.mapped.touch(residentBytes) // Bolt has looked at every page for its free list.
		db.transaction, err = lastTransaction(path)
	}
	if err == nil {
		// raft-boltdb has just committed an empty transaction; account for it.
		err = db.commitLog(nil, found.trailer.Extent, 0)
	}
	if err != nil && db.bolt != nil {
		err = errors.Join(err, db.bolt.Close())
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

func (db *database) snapshot() snapshotRecord { return db.values.Load().Snapshot }

// exclusively runs change as the only writer.
func (db *database) exclusively(change func() error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed.Load() {
		return ErrClosed
	}
	if err := db.guard.err(); err != nil {
		return db.guard.fail(err)
	}
	return change()
}

// commit runs exactly one bolt transaction. The caller holds mu.
func (db *database) commit(transaction func() error) error {
	start := time.Now()
	if err := db.guard.write(databaseFile, transaction); err != nil {
		return err
	}
	db.transaction++
	if db.onSync != nil {
		db.onSync(time.Since(start))
	}
	return nil
}

// commitLog stores linked entries and the log's new extent together. The trailer
// also vouches for the given number of sweeps to follow, which cannot carry a
// trailer of their own. The caller holds mu.
func (db *database) commitLog(entries []*raft.Log, next extent, sweeps uint64) error {
	now := db.transaction + 1
	data, err := binary.Append(nil, binary.BigEndian, trailer{
		Stamp:  stamp{Written: now, Covers: now + sweeps, Other: db.values.Load().Stamp.Written},
		Extent: next,
	})
	if err != nil {
		return err
	}
	entry, _ := linked(&raft.Log{Index: trailerIndex, Data: data}, 0)
	if err := db.commit(func() error { return db.bolt.StoreLogs(append(entries, entry)) }); err != nil {
		return err
	}
	db.trailerWritten = now
	db.extent.Store(&next)
	return db.preallocator.afterCommit(db.guard)
}

// updateValues durably applies change to a shallow copy of the values record.
func (db *database) updateValues(change func(*values)) error {
	return db.exclusively(func() error {
		next := *db.values.Load()
		change(&next)
		now := db.transaction + 1
		next.Stamp = stamp{Written: now, Covers: now, Other: db.trailerWritten}
		record, err := json.Marshal(next)
		if err != nil {
			return err
		}
		record = binary.BigEndian.AppendUint32(record, checksum(0, record))
		if err := db.commit(func() error { return db.bolt.Set([]byte(valuesKey), record) }); err != nil {
			return err
		}
		db.values.Store(&next)
		return nil
	})
}

func (db *database) close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.closed.Store(true)
	return db.bolt.Close()
}

const (
	preallocateBytes = 1 << 20
	// preallocateEvery is how many commits pass between looks at the file.
	preallocateEvery = 16
	// preallocatePiece is small, since Linux may cache what is written at once as one unit, and walk it all at each write to a part.
	preallocatePiece = 16 << 10
)

// preallocator keeps written zeros ahead of the pages that bolt has used. A sync of blocks that
// the file system has yet to allocate must commit its journal too, which takes as long again.
// This pays that once for many commits.
type preallocator struct {
	path    string
	commits int
	end     int64
}

// afterCommit needs the writers' lock: bolt must not take pages meanwhile. It fails only if the
// disk is stuck, or has failed before.
func (r *preallocator) afterCommit(g *guard) error {
	if r.commits++; r.commits%preallocateEvery != 0 {
		return nil
	}
	return g.write(databaseFile, func() error {
		r.extend()
		return nil
	})
}

// extend never touches a page that bolt has used, so a failure costs only speed.
func (r *preallocator) extend() {
	file, err := os.OpenFile(r.path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	meta, _, err := requireBothMetas(file)
	used := int64(meta.Pages) * int64(meta.PageSize)
	if err != nil || used+preallocateBytes/2 < r.end {
		return
	}
	zeros := make([]byte, preallocatePiece)
	for r.end = max(used, r.end); r.end < used+preallocateBytes; r.end += preallocatePiece {
		_, _ = file.WriteAt(zeros, r.end)
	}
}
