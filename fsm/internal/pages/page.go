package pages

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// page holds entries in the order of their keys:
//
//	count (2 bytes)  length of texts (4)  where each entry starts among the entries (2 each)  texts  entries
//
// The texts are those that its entries have in common, each behind its length. An entry is the length of its key, doubled, and one
// more if it has such texts; the key; then if so their number and where each starts, counted from 1 with 0 for the empty one;
// and the value. Only a page with a single entry can be longer than its tree's page size.
//
// Snapshots have pages, so this is part of the format.
type page []byte

const headerSize = 6

func (p page) count() int { return int(binary.LittleEndian.Uint16(p)) }

func (p page) textsAt() int { return headerSize + 2*p.count() }

func (p page) entriesAt() int { return p.textsAt() + int(binary.LittleEndian.Uint32(p[2:])) }

func (p page) start(i int) int { return int(binary.LittleEndian.Uint16(p[headerSize+2*i:])) }

// span returns where entry i lies in the page. One past the last is empty.
func (p page) span(i int) (from, to int) {
	base, count := p.entriesAt(), p.count()
	switch i {
	case count:
		return len(p), len(p)
	case count - 1:
		return base + p.start(i), len(p)
	}
	return base + p.start(i), base + p.start(i+1)
}

// cutNumber is [binary.Uvarint] for bytes that are known to be sound.
func cutNumber(data []byte) (number int, rest []byte) {
	if data[0] < 0x80 {
		return int(data[0]), data[1:]
	}
	long, width := binary.Uvarint(data)
	return int(long), data[width:]
}

// Entry is what a tree has under a key. Its bytes lie in a page, so they last only until the tree is written.
type Entry struct {
	Key, Value []byte
	// places are those of its common texts in texts.
	places, texts []byte
}

func (p page) entry(i int) (e Entry) {
	from, to := p.span(i)
	head, rest := cutNumber(p[from:to])
	if e.Key, rest = rest[:head>>1], rest[head>>1:]; head&1 == 1 {
		var length int
		length, rest = cutNumber(rest)
		e.places, rest, e.texts = rest[:length], rest[length:], p[p.textsAt():p.entriesAt()]
	}
	e.Value = rest
	return e
}

// AppendCommon appends its common texts, which last no longer than the entry.
func (e *Entry) AppendCommon(dst []string) []string {
	for rest := e.places; len(rest) > 0; {
		var place int
		if place, rest = cutNumber(rest); place == 0 {
			dst = append(dst, "")
			continue
		}
		length, text := cutNumber(e.texts[place-1:])
		dst = append(dst, unsafe.String(unsafe.SliceData(text), length)) //nolint:gosec // The page was checked, or written here.
	}
	return dst
}

// warm reads each cache line of a small page. The processor fetches those side by side, where a search would wait for one after another.
func (p page) warm() {
	const line, most = 64, 1024
	var sum byte
	for i := 0; i < len(p) && len(p) <= most; i += line {
		sum += p[i]
	}
	runtime.KeepAlive(sum)
}

// search returns the place of the first key that is not before this one.
func (p page) search(key []byte) (at int, found bool) {
	p.warm()
	starts, entries, rank := p[headerSize:p.textsAt()], p[p.entriesAt():], rankOf(key)
	for end := len(starts) / 2; at < end; {
		middle := int(uint(at+end) / 2)
		head, rest := cutNumber(entries[binary.LittleEndian.Uint16(starts[2*middle:]):])
		// Most keys differ in their first eight bytes.
		order := 0
		if head>>1 >= 8 {
			order = cmp.Compare(binary.BigEndian.Uint64(rest), rank)
		}
		if order == 0 {
			order = bytes.Compare(rest[:head>>1], key)
		}
		switch {
		case order == 0:
			return middle, true
		case order < 0:
			at = middle + 1
		default:
			end = middle
		}
	}
	return at, false
}

// Item is what is put under a key.
type Item struct {
	Key, Value []byte
	// Common are texts that the neighbours are likely to have too. A page has each once.
	Common []string
}

// draft is an item as an entry of one page, with the texts that this page lacks.
type draft struct{ entry, texts, places []byte }

func (d *draft) write(item *Item, texts []byte) {
	d.texts, d.places = d.texts[:0], d.places[:0]
	for _, text := range item.Common {
		place := -1
		if text != "" {
			known := len(d.texts)
			d.texts = append(binary.AppendUvarint(d.texts, uint64(len(text))), text...)
			if place = bytes.Index(texts, d.texts[known:]); place >= 0 {
				d.texts = d.texts[:known]
			} else {
				place = len(texts) + known
			}
		}
		d.places = binary.AppendUvarint(d.places, uint64(place+1))
	}
	d.entry = append(binary.AppendUvarint(d.entry[:0], uint64(len(item.Key)<<1|min(1, len(d.places)))), item.Key...)
	if len(d.places) > 0 {
		d.entry = append(binary.AppendUvarint(d.entry, uint64(len(d.places))), d.places...)
	}
	d.entry = append(d.entry, item.Value...)
}

// size is what adding it takes.
func (d *draft) size() int { return 2 + len(d.entry) + len(d.texts) }

// shift moves the starts of the entries from one on, four at a time. None leaves its two bytes, so none carries into the next.
func (p page) shift(from, by int) {
	starts := p[headerSize+2*from : p.textsAt()]
	for ; len(starts) >= 8; starts = starts[8:] {
		binary.LittleEndian.PutUint64(starts, binary.LittleEndian.Uint64(starts)+uint64(by)*0x0001_0001_0001_0001)
	}
	for ; len(starts) >= 2; starts = starts[2:] {
		binary.LittleEndian.PutUint16(starts, binary.LittleEndian.Uint16(starts)+uint16(by))
	}
}

// insert needs room for the draft.
func (p page) insert(at int, d *draft) page {
	from, _ := p.span(at)
	count, base, size, start := p.count(), p.entriesAt(), len(p), headerSize+2*at
	p = p[:size+d.size()]
	copy(p[from+d.size():], p[from:size])
	copy(p[from+2+len(d.texts):], d.entry)
	if len(d.texts) == 0 {
		copy(p[start+2:], p[start:from])
	} else {
		copy(p[base+2+len(d.texts):], p[base:from])
		copy(p[base+2:], d.texts)
		copy(p[start+2:], p[start:base])
	}
	binary.LittleEndian.PutUint16(p[start:], uint16(from-base))
	binary.LittleEndian.PutUint16(p, uint16(count+1))
	binary.LittleEndian.PutUint32(p[2:], binary.LittleEndian.Uint32(p[2:])+uint32(len(d.texts)))
	p.shift(at+1, len(d.entry))
	return p
}

// remove leaves the entry's texts.
func (p page) remove(at int) page {
	from, to := p.span(at)
	start := headerSize + 2*at
	p.shift(at+1, from-to)
	binary.LittleEndian.PutUint16(p, uint16(p.count()-1))
	copy(p[start:], p[start+2:from])
	return p[:from-2+copy(p[from-2:], p[to:])]
}

// roomFor is the memory that a page of a size gets. Nearly all get the same: pages of many sizes would leave the heap full of holes.
func roomFor(size, pageSize int) int {
	if size > pageSize/3 {
		return max(size, pageSize)
	}
	return 2 * size
}

// resized returns a copy with room for so many bytes in all, and whatever the allocator adds.
func (p page) resized(size int) page { return append(slices.Grow(page(nil), size), p...) }

var errMalformed = errors.New("a page is malformed")

// check says whether the other methods can read a page that came from outside, and its keys rise.
func (p page) check(pageSize int) error {
	if len(p) <= headerSize || p.count() == 0 || p.count() > 1 && len(p) > pageSize || p.entriesAt() >= len(p) || p.start(0) != 0 {
		return errMalformed
	}
	texts := p[p.textsAt():p.entriesAt()]
	var last []byte
	for i := range p.count() {
		from, to := p.span(i)
		if from >= to || to > len(p) {
			return errMalformed
		}
		head, width := binary.Uvarint(p[from:to])
		if width <= 0 || head>>1 > uint64(to-from-width) {
			return errMalformed
		}
		key, rest := p[from+width:][:head>>1], p[from+width+int(head>>1):to]
		if i > 0 && bytes.Compare(last, key) >= 0 || head&1 == 1 && !placesAreIn(texts, rest) {
			return errMalformed
		}
		last = key
	}
	return nil
}

func placesAreIn(texts, afterKey []byte) bool {
	places, ok := counted(afterKey)
	for ok && len(places) > 0 {
		place, width := binary.Uvarint(places)
		if width <= 0 || place > uint64(len(texts)) {
			return false
		}
		if places = places[width:]; place > 0 {
			_, ok = counted(texts[place-1:])
		}
	}
	return ok
}

// counted returns the bytes behind a length, if they are all there.
func counted(data []byte) ([]byte, bool) {
	length, width := binary.Uvarint(data)
	if width <= 0 || length > uint64(len(data)-width) {
		return nil, false
	}
	return data[width:][:length], true
}

// layout makes pages of items that come in order.
type layout struct {
	// limit is the size that only a page of one item may pass.
	limit, pageSize int
	// bounds has the latest pages' bounds.
	bounds                 strings.Builder
	starts, texts, entries []byte
	draft                  draft
	common                 []string
	done                   []slot
}

func (l *layout) size() int { return headerSize + len(l.starts) + len(l.texts) + len(l.entries) }

func (l *layout) add(item *Item) {
	if l.draft.write(item, l.texts); len(l.starts) > 0 && l.size()+l.draft.size() > l.limit {
		l.cut()
		l.draft.write(item, nil)
	}
	l.starts = binary.LittleEndian.AppendUint16(l.starts, uint16(len(l.entries)))
	l.texts, l.entries = append(l.texts, l.draft.texts...), append(l.entries, l.draft.entry...)
}

// addFrom adds the entries of a page from one place up to another.
func (l *layout) addFrom(p page, from, to int) {
	for i, plain := from, p.entriesAt() == p.textsAt(); i < to; i++ {
		if start, end := p.span(i); plain && l.size()+2+end-start <= l.limit {
			l.starts, l.entries = binary.LittleEndian.AppendUint16(l.starts, uint16(len(l.entries))), append(l.entries, p[start:end]...)
			continue
		}
		e := p.entry(i)
		l.common = e.AppendCommon(l.common[:0])
		l.add(&Item{Key: e.Key, Value: e.Value, Common: l.common})
	}
}

// bound copies a key to where others lie. By itself it would keep a stretch of the heap in use that has only garbage besides.
func (l *layout) bound(key []byte) string {
	const most = 1024
	if had := l.bounds.Cap(); l.bounds.Len()+len(key) > had {
		l.bounds.Reset()
		l.bounds.Grow(max(len(key), min(most, 4*had)))
	}
	l.bounds.Write(key)
	return l.bounds.String()[l.bounds.Len()-len(key):]
}

func (l *layout) cut() {
	p := binary.LittleEndian.AppendUint16(slices.Grow([]byte(nil), roomFor(l.size(), l.pageSize)), uint16(len(l.starts)/2))
	p = binary.LittleEndian.AppendUint32(p, uint32(len(l.texts)))
	p = append(append(append(p, l.starts...), l.texts...), l.entries...)
	l.done = append(l.done, slot{bound: l.bound(page(p).entry(0).Key), page: p, owned: true})
	l.starts, l.texts, l.entries = l.starts[:0], l.texts[:0], l.entries[:0]
}

// finish returns the pages, and leaves it ready for more.
func (l *layout) finish() (done []slot) {
	if len(l.starts) > 0 {
		l.cut()
	}
	clear(l.common[:cap(l.common)])
	done, l.done = l.done, nil
	return done
}
