package changelog

import (
	"bufio"
	"cmp"
	"encoding/binary"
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

// KeyRange is the keys from First to Last, both included.
type KeyRange struct{ First, Last uint64 }

// Key returns the range of one key.
func Key(key uint64) KeyRange { return KeyRange{First: key, Last: key} }

func (r KeyRange) contains(key uint64) bool { return key-r.First <= r.Last-r.First }

// writeIndex leaves errors to w's Flush.
func writeIndex(w *bufio.Writer, index []indexEntry) (fences []uint64, written int64) {
	sorted := slices.Clone(index) // Readers still use it.
	slices.SortFunc(sorted, func(a, b indexEntry) int { return cmp.Compare(a.key(), b.key()) })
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
		first := sort.Search(len(s.index), func(i int) bool { return int64(s.index[i].offset) >= from })
		for _, e := range s.index[first:] {
			if r.contains(e.key()) && int64(e.offset) < below {
				offsets = append(offsets, e.offset)
			}
		}
		first, _ = slices.BinarySearch(s.Fences, r.First)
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
