package fsm

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// outcome is what became of one request.
type outcome struct {
	_           struct{} `cbor:",toarray"`
	Key         requestKey
	Fingerprint uint64
	Expiry      time.Duration
	Weight      int32
	Account     account
	Result      []byte
}

const (
	outcomeHeaderSize = 16 + 8 + 8 + 4 + 4 + 4
	outcomePageSize   = 64 << 10
)

// outcomeQueue holds outcomes oldest first. A busy cluster has millions, so they are packed
// into pages that the garbage collector need not read. It only appends at one end and drops
// at the other, so a frozen copy can share its pages.
type outcomeQueue struct {
	pages [][]byte
	// oldest is where the first outcome lies, in pages[0].
	oldest place
	weight int64
	// largeBytes is what the large outcomes really take.
	largeBytes int
}

// place is where an outcome lies. Page numbers wrap around.
type place struct{ page, offset uint32 }

func (q *outcomeQueue) detach() {
	q.pages = slices.Clone(q.pages)
	if last := len(q.pages) - 1; last >= 0 {
		q.pages[last] = slices.Clip(q.pages[last])
	}
}

// pageSizeFor gives a large outcome a page of its own, so that little of any page is left unused.
func pageSizeFor(size int) int {
	if size > largeOutcome {
		return size
	}
	return outcomePageSize
}

// push copies o.
func (q *outcomeQueue) push(o *outcome) place {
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
	if q.weight += int64(o.Weight); o.large() {
		q.largeBytes += len(o.Result)
	}
	return at
}

// at returns an outcome whose Result lies in the queue, and never changes.
func (q *outcomeQueue) at(p place) outcome {
	data := q.pages[p.page-q.oldest.page][p.offset:]
	end := outcomeHeaderSize + binary.LittleEndian.Uint32(data[40:])
	return outcome{
		Key: requestKey(data), Fingerprint: binary.LittleEndian.Uint64(data[16:]), Expiry: time.Duration(binary.LittleEndian.Uint64(data[24:])),
		Weight: int32(binary.LittleEndian.Uint32(data[32:])), Account: account(binary.LittleEndian.Uint32(data[36:])),
		Result: data[outcomeHeaderSize:end:end],
	}
}

// after returns the place that follows o, which lies at p.
func (q *outcomeQueue) after(p place, o *outcome) place {
	if p.offset += uint32(outcomeHeaderSize + len(o.Result)); int(p.offset) == len(q.pages[p.page-q.oldest.page]) {
		return place{page: p.page + 1}
	}
	return p
}

// popExpired removes and returns the oldest outcome if its time is up.
func (q *outcomeQueue) popExpired(now time.Duration) (oldest outcome, ok bool) {
	if len(q.pages) == 0 {
		return oldest, false
	}
	if oldest = q.at(q.oldest); oldest.Expiry > now {
		return oldest, false
	}
	if q.weight -= int64(oldest.Weight); oldest.large() {
		q.largeBytes -= len(oldest.Result)
	}
	if q.oldest = q.after(q.oldest, &oldest); q.oldest.offset == 0 {
		q.pages[0], q.pages = nil, q.pages[1:]
	}
	return oldest, true
}

// nextExpiry is a second late, so that one tick clears many outcomes.
func (q *outcomeQueue) nextExpiry() (time.Duration, bool) {
	if len(q.pages) == 0 {
		return 0, false
	}
	return q.at(q.oldest).Expiry + time.Second, true
}

// all yields each outcome, which is valid until the next, with its place.
func (q *outcomeQueue) all() iter.Seq2[*outcome, place] {
	return func(yield func(*outcome, place) bool) {
		var o outcome
		for p := q.oldest; int(p.page-q.oldest.page) < len(q.pages); p = q.after(p, &o) {
			if o = q.at(p); !yield(&o, p) {
				return
			}
		}
	}
}
