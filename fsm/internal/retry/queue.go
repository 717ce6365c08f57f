package retry

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// Outcome is what became of one request.
type Outcome struct {
	_           struct{} `cbor:",toarray"`
	Key         Key
	Fingerprint uint64
	Expiry      time.Duration
	Weight      int32
	Account     Account
	Result      []byte
}

// Large reports whether it has at least [LargeWeight].
func (o *Outcome) Large() bool { return o.Weight >= LargeWeight }

const (
	// LargeWeight is the weight from which an outcome is worth shortening.
	LargeWeight       = 16 << 10
	outcomeHeaderSize = 16 + 8 + 8 + 4 + 4 + 4
	outcomePageSize   = 64 << 10
)

// Queue holds outcomes oldest first. A busy cluster has millions, so they are packed
// into pages that the garbage collector need not read. It only appends at one end and drops
// at the other, so a frozen copy can share its pages.
type Queue struct {
	pages [][]byte
	// oldest is where the first outcome lies, in pages[0].
	oldest place
	Weight int64
	// LargeBytes is what the large outcomes really take.
	LargeBytes int
}

// place is where an outcome lies. Page numbers wrap around.
type place struct{ page, offset uint32 }

// Detach makes a copy of a Queue independent of the original.
func (q *Queue) Detach() {
	q.pages = slices.Clone(q.pages)
	if last := len(q.pages) - 1; last >= 0 {
		q.pages[last] = slices.Clip(q.pages[last])
	}
}

// pageSizeFor gives a large outcome a page of its own, so that little of any page is left unused.
func pageSizeFor(size int) int {
	if size > LargeWeight {
		return size
	}
	return outcomePageSize
}

// push copies o.
func (q *Queue) push(o *Outcome) place {
	size := outcomeHeaderSize + len(o.Result)
	if n := len(q.pages); n == 0 || cap(q.pages[n-1])-len(q.pages[n-1]) < size {
		q.pages = append(q.pages, make([]byte, 0, pageSizeFor(size)))
	}
	last := len(q.pages) - 1
	page := q.pages[last]
	at := place{page: q.oldest.page + uint32(last), offset: uint32(len(page))}
	page = binary.LittleEndian.AppendUint64(append(page, o.Key[:]...), o.Fingerprint)
	page = binary.LittleEndian.AppendUint64(page, uint64(o.Expiry))
	page = binary.LittleEndian.AppendUint32(page, uint32(o.Weight))
	page = binary.LittleEndian.AppendUint32(page, uint32(o.Account))
	q.pages[last] = append(binary.LittleEndian.AppendUint32(page, uint32(len(o.Result))), o.Result...)
	if q.Weight += int64(o.Weight); o.Large() {
		q.LargeBytes += len(o.Result)
	}
	return at
}

// at returns an outcome whose Result lies in the queue, and never changes.
func (q *Queue) at(p place) Outcome {
	data := q.pages[p.page-q.oldest.page][p.offset:]
	end := outcomeHeaderSize + binary.LittleEndian.Uint32(data[40:])
	return Outcome{
		Key: Key(data), Fingerprint: binary.LittleEndian.Uint64(data[16:]), Expiry: time.Duration(binary.LittleEndian.Uint64(data[24:])),
		Weight: int32(binary.LittleEndian.Uint32(data[32:])), Account: Account(binary.LittleEndian.Uint32(data[36:])),
		Result: data[outcomeHeaderSize:end:end],
	}
}

// after returns the place that follows o, which lies at p.
func (q *Queue) after(p place, o *Outcome) place {
	if p.offset += uint32(outcomeHeaderSize + len(o.Result)); int(p.offset) == len(q.pages[p.page-q.oldest.page]) {
		return place{page: p.page + 1}
	}
	return p
}

// popExpired removes and returns the oldest outcome if its time is up.
func (q *Queue) popExpired(now time.Duration) (oldest Outcome, ok bool) {
	if len(q.pages) == 0 {
		return oldest, false
	}
	if oldest = q.at(q.oldest); oldest.Expiry > now {
		return oldest, false
	}
	if q.Weight -= int64(oldest.Weight); oldest.Large() {
		q.LargeBytes -= len(oldest.Result)
	}
	if q.oldest = q.after(q.oldest, &oldest); q.oldest.offset == 0 {
		q.pages[0], q.pages = nil, q.pages[1:]
	}
	return oldest, true
}

// NextExpiry is a second late, so that one tick clears many outcomes.
func (q *Queue) NextExpiry() (time.Duration, bool) {
	if len(q.pages) == 0 {
		return 0, false
	}
	return q.at(q.oldest).Expiry + time.Second, true
}

// Append adds a copy of o to a queue that has no index yet.
func (q *Queue) Append(o *Outcome) { q.push(o) }

// All yields each outcome, which is valid until the next.
func (q *Queue) All() iter.Seq[*Outcome] {
	return func(yield func(*Outcome) bool) { q.scan(func(o *Outcome, _ place) bool { return yield(o) }) }
}

func (q *Queue) scan(visit func(*Outcome, place) bool) {
	var o Outcome
	for p := q.oldest; int(p.page-q.oldest.page) < len(q.pages); p = q.after(p, &o) {
		if o = q.at(p); !visit(&o, p) {
			return
		}
	}
}
