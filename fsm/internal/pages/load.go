package pages

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// Loader gathers what [Tree.Pages] has yielded.
type Loader struct{ slots []slot }

// Add takes a page of an empty tree, and keeps it. It refuses one that is malformed or out of order.
func (l *Loader) Add(t *Tree, data []byte) error {
	p := page(data)
	if err := p.check(t.pageSize); err != nil {
		return err
	}
	first := p.entry(0).Key
	if n := len(l.slots); n > 0 {
		if last := l.slots[n-1].page; bytes.Compare(last.entry(last.count()-1).Key, first) >= 0 {
			return errors.New("a page is out of order")
		}
	}
	l.slots = append(l.slots, slot{bound: string(first), page: p, owned: true})
	return nil
}

// Fill gives the tree the pages, and reports whether there were any.
func (l *Loader) Fill(t *Tree) bool {
	slots := l.slots
	l.slots = nil
	t.adopt(slots)
	return len(slots) > 0
}

// Sorter gathers the entries of an empty tree in any order, far faster than the tree would take them one by one.
// Each has a value of one byte, and the values of equal keys are joined by a bitwise or.
type Sorter struct {
	// chunks have each entry as its value, the length of its key, and the key.
	chunks [][]byte
	count  int
	// last is the value and the key of the latest entry.
	last struct{ value, key []byte }
}

const chunkSize = 1 << 20

// Add copies the key.
func (s *Sorter) Add(key []byte, value byte) {
	if s.count > 0 && bytes.Equal(s.last.key, key) {
		s.last.value[0] |= value
		return
	}
	if n := len(s.chunks); n == 0 || len(s.chunks[n-1])+len(key)+1+binary.MaxVarintLen32 > cap(s.chunks[n-1]) {
		s.chunks = append(s.chunks, make([]byte, 0, min(chunkSize, 1024<<min(n, 10))+len(key)))
	}
	chunk := &s.chunks[len(s.chunks)-1]
	start := len(*chunk)
	*chunk = append(binary.AppendUvarint(append(*chunk, value), uint64(len(key))), key...)
	s.last.value, s.last.key = (*chunk)[start:], (*chunk)[len(*chunk)-len(key):]
	s.count++
}

type ranked struct {
	rank          uint64
	chunk, offset uint32
}

func (s *Sorter) at(r ranked) (key []byte, value byte) {
	data := s.chunks[r.chunk][r.offset:]
	length, rest := cutNumber(data[1:])
	return rest[:length], data[0]
}

// Fill gives the tree the entries.
func (s *Sorter) Fill(t *Tree) {
	all := make([]ranked, 0, s.count)
	for i, chunk := range s.chunks {
		for rest := chunk; len(rest) > 0; {
			length, key := cutNumber(rest[1:])
			all = append(all, ranked{rank: rankOf(key[:length]), chunk: uint32(i), offset: uint32(len(chunk) - len(rest))})
			rest = key[length:]
		}
	}
	s.sort(all, 56)
	l, item := layout{limit: t.pageSize, pageSize: t.pageSize}, Item{Value: []byte{0}}
	for i, r := range all {
		key, value := s.at(r)
		if i > 0 && !bytes.Equal(key, item.Key) {
			l.add(&item)
			item.Value[0] = 0
		}
		item.Key, item.Value[0] = key, item.Value[0]|value
	}
	if len(all) > 0 {
		l.add(&item)
	}
	*s = Sorter{}
	t.adopt(l.finish())
}

// sort is a radix sort in place, of entries whose ranks agree above the byte at a shift.
func (s *Sorter) sort(all []ranked, shift int) {
	if len(all) < 48 || shift < 0 {
		slices.SortFunc(all, func(a, b ranked) int {
			switch {
			case a.rank < b.rank:
				return -1
			case a.rank > b.rank:
				return 1
			}
			first, _ := s.at(a)
			second, _ := s.at(b)
			return bytes.Compare(first, second)
		})
		return
	}
	var next, ends [256]int
	for _, r := range all {
		ends[byte(r.rank>>shift)]++
	}
	for digit := 1; digit < len(ends); digit++ {
		next[digit], ends[digit] = ends[digit-1], ends[digit-1]+ends[digit]
	}
	start := 0
	for digit, end := range ends {
		for next[digit] < end {
			r := all[next[digit]]
			for home := byte(r.rank >> shift); int(home) != digit; home = byte(r.rank >> shift) {
				r, all[next[home]] = all[next[home]], r
				next[home]++
			}
			all[next[digit]] = r
			next[digit]++
		}
		if end-start > 1 {
			s.sort(all[start:end], shift-8)
		}
		start = end
	}
}
