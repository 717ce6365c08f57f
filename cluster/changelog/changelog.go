// Package changelog keeps a node's record of changes on disk, in checksummed segments with an index each.
//
// Every node derives the same items from the Raft log, so nothing here is synced for a commit. [Log.Sync] must come
// before a snapshot lets that log go; until then, a restart appends the same items again. Each segment says which
// stretch of the Raft log it covers. What none covers is a hole: readers are told of it, and a peer can fill it.
//
// Items are opaque. They have keys to be found by, and an account that their bytes are charged to.
package changelog

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"syscall"

	"github.com/allot-ipam/allot/cluster/internal/fsync"
	"github.com/allot-ipam/allot/cluster/internal/wait"
)

// Position orders items. The revision comes first, since the index starts anew in a restored cluster.
type Position struct {
	Revision uint64 `json:"revision" cbor:"1,keyasint"`
	// Index is that of the Raft entry, and Seq counts that entry's items.
	Index uint64 `json:"index" cbor:"2,keyasint"`
	Seq   uint32 `json:"seq" cbor:"3,keyasint"`
}

// EndOf returns the position after all items of a Raft entry, which has left the state at a revision.
func EndOf(revision, index uint64) Position {
	if index == 0 {
		return Position{}
	}
	return Position{Revision: revision, Index: index, Seq: math.MaxUint32}
}

// Less reports whether p comes before q.
func (p Position) Less(q Position) bool {
	return cmp.Or(cmp.Compare(p.Revision, q.Revision), cmp.Compare(p.Index, q.Index), cmp.Compare(p.Seq, q.Seq)) < 0
}

// Span is the positions after one and up to another.
type Span struct {
	After Position `json:"after" cbor:"1,keyasint"`
	UpTo  Position `json:"upTo" cbor:"2,keyasint"`
}

// Empty reports whether it has no position.
func (s Span) Empty() bool { return !s.After.Less(s.UpTo) }

func (s Span) Intersect(other Span) Span {
	if s.After.Less(other.After) {
		s.After = other.After
	}
	if other.UpTo.Less(s.UpTo) {
		s.UpTo = other.UpTo
	}
	return s
}

// Item is one change.
type Item struct {
	Position
	// Wall is in Unix nanoseconds.
	Wall    int64
	Account Account
	Keys    []uint64
	Data    []byte
}

// Account is whom items are charged to.
type Account struct {
	Name string `json:"name" cbor:"1,keyasint,omitzero"`
	// Brief items are many and soon of no interest, so they go first.
	Brief bool `json:"brief,omitempty" cbor:"2,keyasint,omitzero"`
}

// Log is safe for concurrent use, but Append and Skip need one goroutine, and Maintain one.
type Log struct {
	dir    string
	logger *slog.Logger
	// Due says that Maintain has work, and Skipped that there may be a new hole.
	Due, Skipped wait.Wakeup
	// reached is the revision of cursor.
	reached wait.Watermark

	mu sync.Mutex
	// segments are in order, and never overlap.
	segments []*segment
	// cursor is how far the state machine has got. After a restart, segments may go further.
	cursor Position
	// appending and importing take further items, if they are not nil. Maintain seals all others.
	appending, importing *segment
	segmentBytes         int64
	// held keeps new items in memory.
	held bool
}

// Open reads the segments in dir, which is made when it is first needed. The caller must have it to itself.
func Open(dir string, logger *slog.Logger) (*Log, error) {
	l := &Log{dir: dir, logger: logger, Due: wait.NewWakeup(), Skipped: wait.NewWakeup(), segmentBytes: maxSegmentBytes}
	entries, err := os.ReadDir(dir) // Their names sort as their positions do.
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for i := 0; err == nil && i < len(entries); i++ {
		switch path := filepath.Join(dir, entries[i].Name()); filepath.Ext(path) {
		case draftSuffix:
			err = os.Remove(path)
		case segmentSuffix:
			err = l.load(path)
		}
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	if n := len(l.segments); n > 0 && !l.segments[n-1].sealed {
		l.appending = l.segments[n-1]
	}
	return l, nil
}

func (l *Log) load(path string) error {
	s, err := openSegment(path)
	switch n := len(l.segments); {
	case errors.Is(err, errDamaged):
		return l.setAside(path, err)
	case err != nil:
		return err
	case s.Empty() || n > 0 && s.After.Less(l.segments[n-1].UpTo): // A crash came before its first mark, or just after a merge.
		return errors.Join(s.close(), os.Remove(path))
	}
	l.segments = append(l.segments, s)
	return nil
}

// setAside leaves a hole in the place of a damaged segment. The state does not depend on it, and peers have it too.
func (l *Log) setAside(path string, cause error) error {
	l.logger.Error("a part of the change log is damaged; it is set aside, and will be fetched if another node has it",
		"file", path, "error", cause)
	l.Skipped.Signal()
	return os.Rename(path, path+damagedSuffix)
}

// Append takes the items of the Raft entries up to a position, in order. It leaves out what the log has already.
func (l *Log) Append(upTo Position, items []Item) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.reached.Raise(upTo.Revision)
	span := Span{After: l.cursor, UpTo: upTo}
	l.cursor = upTo
	return l.add(&l.appending, span, items, nil)
}

// Hold keeps what is appended from now on off the disk until it is read or synced. It is for entries that may not stand:
// once written, their items would keep out those of the entries that take their place.
func (l *Log) Hold() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = true
}

// Skip moves on to the position of a snapshot. What the log lacks before that is a hole.
func (l *Log) Skip(to Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cursor = to
	l.reached.Raise(to.Revision)
	l.Skipped.Signal()
}

// add extends *head, or begins a segment in its place. It needs the lock.
func (l *Log) add(head **segment, span Span, items []Item, floors []floor) error {
	i := l.firstAfter(span.After)
	if span.Empty() || i < len(l.segments) && l.segments[i].After.Less(span.UpTo) {
		return nil
	}
	if *head == nil || (*head).UpTo != span.After {
		*head = newSegment(l.dir, span.After)
		l.segments = slices.Insert(l.segments, i, *head)
		l.Due.Signal()
	}
	s := *head
	for i := range items {
		s.add(&items[i])
	}
	s.UpTo = span.UpTo
	for _, f := range floors {
		s.raiseFloor(f)
	}
	if s.weight() >= l.segmentBytes {
		*head = nil
		l.Due.Signal()
	}
	if l.held || len(s.pending) < flushBytes {
		return nil
	}
	if err := s.flush(); !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil // It waits in memory. Little more comes, since a node with a full disk takes no entries.
}

// firstAfter returns the index of the first segment that ends after p. It needs the lock.
func (l *Log) firstAfter(p Position) int {
	return sort.Search(len(l.segments), func(i int) bool { return p.Less(l.segments[i].UpTo) })
}

// Sync makes all that was appended durable.
func (l *Log) Sync() error {
	var files []*os.File
	var err error
	l.mu.Lock()
	for _, s := range l.segments {
		if !s.sealed {
			err = errors.Join(err, s.flush())
			files = append(files, s.file)
		}
	}
	l.mu.Unlock()
	if err != nil || files == nil {
		return err
	}
	for _, file := range files {
		if err := fsync.InSteps(file); err != nil && !errors.Is(err, os.ErrClosed) { // One that is closed was sealed first.
			return err
		}
	}
	return errors.Join(fsync.Path(l.dir), fsync.Path(filepath.Dir(l.dir)))
}

// Close writes nothing: what was not synced is still in the Raft log.
func (l *Log) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		err = errors.Join(err, s.close())
	}
	return err
}
