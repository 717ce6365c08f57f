package changelog

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
)

// A sealed segment's index is sorted by key, in pages that each take one read.
const (
	indexEntryBytes = 8 + 4
	pageEntries     = 340
	pageBytes       = frameOverhead + pageEntries*indexEntryBytes
)

// indexEntry has its key in halves, which spares it the padding.
type indexEntry struct{ high, low, offset uint32 }

func (e indexEntry) key() uint64 { return uint64(e.high)<<32 | uint64(e.low) }

// chunkEntries is how many entries a chunk of an open index has. It grows by chunks, so that nothing is copied.
const chunkEntries = 4096

// openIndex is that of a segment which is not sealed, in the order of the items. A copy does not see what is added later.
type openIndex struct {
	full [][]indexEntry
	last []indexEntry
}

func (x *openIndex) len() int { return len(x.full)*chunkEntries + len(x.last) }

func (x *openIndex) add(e indexEntry) {
	if len(x.last) == chunkEntries {
		x.full, x.last = append(x.full, x.last), make([]indexEntry, 0, chunkEntries)
	}
	x.last = append(x.last, e)
}

// chunks returns those that may have entries from an offset on.
func (x *openIndex) chunks(from int64) [][]indexEntry {
	first := sort.Search(len(x.full), func(i int) bool { return int64(x.full[i][chunkEntries-1].offset) >= from })
	return append(slices.Clip(x.full[first:]), x.last)
}

// sorted returns the entries by key. Most keys are hashes, so dealing them out by their first bits leaves little to compare.
func (x *openIndex) sorted() []indexEntry {
	shift := 32 - min(16, bits.Len(uint(x.len())))
	chunks, next := x.chunks(0), make([]uint32, 1<<(32-shift))
	for _, chunk := range chunks {
		for _, e := range chunk {
			next[e.high>>shift]++
		}
	}
	var start uint32
	for i, count := range next {
		next[i], start = start, start+count
	}
	sorted := make([]indexEntry, x.len())
	for _, chunk := range chunks {
		for _, e := range chunk {
			sorted[next[e.high>>shift]] = e
			next[e.high>>shift]++
		}
	}
	start = 0
	for _, end := range next {
		slices.SortFunc(sorted[start:end], func(a, b indexEntry) int { return cmp.Compare(a.key(), b.key()) })
		start = end
	}
	return sorted
}

// KeyRange is the keys from First to Last, both included.
type KeyRange struct{ First, Last uint64 }

// Key returns the range of one key.
func Key(key uint64) KeyRange { return KeyRange{First: key, Last: key} }

func (r KeyRange) contains(key uint64) bool { return key-r.First <= r.Last-r.First }

// writeIndex leaves errors to w's Flush.
func writeIndex(w *bufio.Writer, sorted []indexEntry) (fences []uint64, written int64) {
	var frame []byte
	for page := range slices.Chunk(sorted, pageEntries) {
		frame = appendFrame(frame[:0], kindPage, func(dst []byte) []byte {
			for _, e := range page {
				dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, e.key()), e.offset)
			}
			return dst
		})
		_, _ = w.Write(frame)
		fences, written = append(fences, page[0].key()), written+int64(len(frame))
	}
	return fences, written
}

// lookUp returns the offsets, from one and below another, of the items that have a key in any of the ranges, in order.
func (s *segment) lookUp(ranges []KeyRange, from, below int64) (offsets []uint32, err error) {
	for _, r := range ranges {
		for _, chunk := range s.index.chunks(from) {
			for _, e := range chunk {
				if r.contains(e.key()) && from <= int64(e.offset) && int64(e.offset) < below {
					offsets = append(offsets, e.offset)
				}
			}
		}
		first, _ := slices.BinarySearch(s.Fences, r.First)
		for page := max(0, first-1); page < len(s.Fences) && s.Fences[page] <= r.Last; page++ {
			body, err := frameAt(s.file, s.End+int64(page)*pageBytes, kindPage, pageBytes)
			if err != nil {
				return nil, err
			}
			for ; len(body) >= indexEntryBytes; body = body[indexEntryBytes:] {
				if at := int64(binary.BigEndian.Uint32(body[8:])); r.contains(binary.BigEndian.Uint64(body)) && from <= at && at < below {
					offsets = append(offsets, uint32(at))
				}
			}
		}
	}
	slices.Sort(offsets)
	return slices.Compact(offsets), nil
}
