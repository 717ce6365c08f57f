package changelog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sort"

	"github.com/allot-ipam/allot/cluster/internal/fsync"
)

const (
	segmentSuffix = ".changes"
	draftSuffix   = ".draft"
	damagedSuffix = ".damaged"

	maxSegmentBytes = 32 << 20
	flushBytes      = 256 << 10
	blockBytes      = 64 << 10
)

// summary is what stays in memory of a sealed segment.
type summary struct {
	Span `cbor:"1,keyasint"`
	// End is the offset at which the items and marks end.
	End    int64   `cbor:"2,keyasint"`
	Blocks []block `cbor:"3,keyasint"`
	// Fences has the first key of each page of the index.
	Fences []uint64 `cbor:"4,keyasint"`
	Shares []share  `cbor:"5,keyasint"`
	Floors []floor  `cbor:"6,keyasint"`
}

// block describes the items from an offset up to the next block's.
type block struct {
	Offset int64    `cbor:"1,keyasint"`
	First  Position `cbor:"2,keyasint"`
	// Oldest and Newest bound their wall times, which need not rise.
	Oldest int64 `cbor:"3,keyasint"`
	Newest int64 `cbor:"4,keyasint"`
}

// share is what an account takes of a segment, with its index.
type share struct {
	Account Account `cbor:"1,keyasint"`
	Bytes   int64   `cbor:"2,keyasint"`
}

// floor says that items up to a revision were dropped: an account's, or with All everyone's.
type floor struct {
	Account  Account `json:"account" cbor:"1,keyasint"`
	All      bool    `json:"all,omitempty" cbor:"2,keyasint,omitzero"`
	Revision uint64  `json:"revision" cbor:"3,keyasint"`
}

// segment is one file. A sealed one never changes; any other is guarded by its log's lock.
type segment struct {
	summary
	path string
	// file is nil until the first flush.
	file   *os.File
	sealed bool
	// size is set once it is sealed, and the rest until then.
	size    int64
	index   openIndex
	shareOf map[Account]int
	// pending are the bytes before End that are not written yet, and marked how far the last mark reaches.
	pending []byte
	marked  Position
}

func newSegment(dir string, after Position) *segment {
	name := fmt.Sprintf("%016x-%016x-%08x%s", after.Revision, after.Index, after.Seq, segmentSuffix)
	s := &segment{path: filepath.Join(dir, name), shareOf: map[Account]int{}, marked: after}
	s.pending = appendCBOR(nil, kindHeader, header{Version: version, After: after})
	s.Span, s.End = Span{After: after, UpTo: after}, int64(len(s.pending))
	return s
}

func (s *segment) add(it *Item) {
	before := len(s.pending)
	s.pending = appendItem(s.pending, it)
	s.note(it, int64(len(s.pending)-before))
}

// note takes in an item whose frame begins at End.
func (s *segment) note(it *Item, frameBytes int64) {
	if n := len(s.Blocks); n == 0 || s.End-s.Blocks[n-1].Offset >= blockBytes {
		s.Blocks = append(s.Blocks, block{Offset: s.End, First: it.Position, Oldest: it.Wall, Newest: it.Wall})
	}
	b := &s.Blocks[len(s.Blocks)-1]
	b.Oldest, b.Newest = min(b.Oldest, it.Wall), max(b.Newest, it.Wall)
	for _, key := range it.Keys {
		s.index.add(indexEntry{high: uint32(key >> 32), low: uint32(key), offset: uint32(s.End)})
	}
	i, known := s.shareOf[it.Account]
	if !known {
		i, s.Shares = len(s.Shares), append(s.Shares, share{Account: it.Account})
		s.shareOf[it.Account] = i
	}
	s.Shares[i].Bytes += frameBytes + indexEntryBytes*int64(len(it.Keys))
	s.End += frameBytes
}

func (s *segment) raiseFloor(f floor) {
	if i := slices.IndexFunc(s.Floors, func(old floor) bool { return old.Account == f.Account && old.All == f.All }); i >= 0 {
		s.Floors[i].Revision = max(s.Floors[i].Revision, f.Revision)
	} else {
		s.Floors = append(s.Floors, f)
	}
}

// weight is about what it takes on disk once it is sealed.
func (s *segment) weight() int64 { return max(s.size, s.End+indexEntryBytes*int64(s.index.len())) }

// times bounds the wall times of its items. Without any, oldest is above newest.
func (s *segment) times() (oldest, newest int64) {
	oldest, newest = math.MaxInt64, math.MinInt64
	for _, b := range s.Blocks {
		oldest, newest = min(oldest, b.Oldest), max(newest, b.Newest)
	}
	return oldest, newest
}

// flush writes what is pending, and a mark. After an error it can be tried again.
func (s *segment) flush() (err error) {
	if s.sealed {
		return nil
	}
	if s.marked != s.UpTo {
		before := len(s.pending)
		s.pending, s.marked = appendCBOR(s.pending, kindMark, mark{UpTo: s.UpTo, Floors: s.Floors}), s.UpTo
		s.End += int64(len(s.pending) - before)
	}
	if s.file == nil {
		if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
			return err
		}
		if s.file, err = os.OpenFile(s.path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return err
		}
	}
	if _, err = s.file.WriteAt(s.pending, s.End-int64(len(s.pending))); err == nil {
		s.pending = s.pending[:0]
	}
	return err
}

// ReadAt reads the items and marks, of which the last may be pending.
func (s *segment) ReadAt(p []byte, offset int64) (n int, err error) {
	written := s.End - int64(len(s.pending))
	if offset < written {
		if n, err = s.file.ReadAt(p[:min(int64(len(p)), written-offset)], offset); err != nil {
			return n, err
		}
	}
	if n < len(p) && offset < s.End {
		n += copy(p[n:], s.pending[offset+int64(n)-written:])
	}
	if n < len(p) {
		err = io.EOF
	}
	return n, err
}

// seal returns a flushed segment's durable successor, which shares its file.
func (s *segment) seal() (*segment, error) {
	sealed := &segment{summary: s.summary, path: s.path, file: s.file, sealed: true}
	w := bufio.NewWriterSize(io.NewOffsetWriter(s.file, s.End), flushBytes)
	var pagesBytes int64
	sealed.Fences, pagesBytes = writeIndex(w, s.index.sorted())
	frame := appendCBOR(nil, kindSummary, &sealed.summary)
	_, _ = w.Write(frame) // Flush tells.
	if err := errors.Join(w.Flush(), fsync.InSteps(s.file)); err != nil {
		return nil, err
	}
	// The trailer vouches for all before it, so that is synced first.
	at := s.End + pagesBytes
	trailer := appendFrame(nil, kindTrailer, func(dst []byte) []byte { return binary.BigEndian.AppendUint64(dst, uint64(at)) })
	_, err := s.file.WriteAt(trailer, at+int64(len(frame)))
	sealed.size = at + int64(len(frame)) + trailerBytes
	return sealed, errors.Join(err, s.file.Sync(), fsync.Path(filepath.Dir(s.path)), fsync.Path(filepath.Dir(filepath.Dir(s.path))))
}

func (s *segment) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

func openSegment(path string) (*segment, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	s := &segment{path: path, file: file}
	if err := s.read(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func (s *segment) read() error {
	size, err := s.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	var h header
	first, err := frameAt(s.file, 0, kindHeader, 128)
	if err == nil {
		if err = decodeCBOR(first, &h); err == nil && h.Version != version {
			return fmt.Errorf("%s is of version %d, so a newer release wrote it: upgrade this node", s.path, h.Version)
		}
	}
	trailer, trailerErr := frameAt(s.file, max(0, size-trailerBytes), kindTrailer, trailerBytes)
	switch {
	case trailerErr == nil && len(trailer) == 8:
		s.sealed, s.size = true, size
		body, err := frameAt(s.file, int64(binary.BigEndian.Uint64(trailer)), kindSummary, flushBytes)
		if err != nil {
			return err
		}
		return decodeCBOR(body, &s.summary)
	case trailerErr != nil && !errors.Is(trailerErr, errDamaged):
		return trailerErr
	case errors.Is(err, errDamaged):
		return nil // It covers nothing, like one that a power cut has emptied.
	case err != nil:
		return err
	}
	s.Span, s.End, s.shareOf = Span{After: h.After, UpTo: h.After}, int64(frameOverhead+len(first)), map[Account]int{}
	return s.recover(size)
}

// recover takes in the items up to the last sound mark, and cuts off the rest. That is what a crash leaves, and the
// Raft log has it still. If it was damage instead, it shows as a hole.
func (s *segment) recover(size int64) error {
	r := bufio.NewReaderSize(io.NewSectionReader(s.file, s.End, size), flushBytes)
	var unmarked [][]byte
	for {
		kind, body, err := readFrame(r)
		var m mark
		switch {
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errDamaged):
			return err
		case kind == kindItem:
			unmarked = append(unmarked, body)
			continue
		case kind != kindMark || decodeCBOR(body, &m) != nil:
			if s.marked = s.UpTo; s.End == size {
				return nil
			}
			return s.file.Truncate(s.End)
		}
		for _, body := range unmarked {
			it, err := decodeItem(body)
			if err != nil {
				return err
			}
			s.note(&it, int64(frameOverhead+len(body)))
		}
		s.UpTo, s.Floors, s.End, unmarked = m.UpTo, m.Floors, s.End+int64(frameOverhead+len(body)), unmarked[:0]
	}
}

// blockAround returns the index of the block in which the items after p begin.
func (s *segment) blockAround(p Position) int {
	return max(0, sort.Search(len(s.Blocks), func(i int) bool { return p.Less(s.Blocks[i].First) })-1)
}

// items yields those of a span, in order.
func (s *segment) items(span Span) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		if len(s.Blocks) == 0 {
			return
		}
		at := s.Blocks[s.blockAround(span.After)].Offset
		for r := bufio.NewReaderSize(io.NewSectionReader(s, at, s.End-at), blockBytes); at < s.End; {
			var it Item
			kind, body, err := readFrame(r)
			if at += int64(frameOverhead + len(body)); errors.Is(err, io.EOF) {
				err = fmt.Errorf("%w: it is cut short", errDamaged)
			} else if kind == kindItem {
				it, err = decodeItem(body)
			}
			switch {
			case err != nil:
				yield(it, err)
				return
			case kind != kindItem || !span.After.Less(it.Position):
			case span.UpTo.Less(it.Position) || !yield(it, nil):
				return
			}
		}
	}
}
