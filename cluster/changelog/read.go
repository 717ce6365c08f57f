package changelog

import (
	"context"
	"errors"
	"iter"
	"math"
	"os"
	"slices"
	"sort"
)

// Query selects items.
type Query struct {
	// Keys lets those pass that have a key in any of the ranges.
	Keys []KeyRange
	Span Span
	// Since and Until bound their wall times, and are included. Zero is no bound.
	Since, Until int64
	OldestFirst  bool
}

// Revisions returns the span of the revisions after one and up to another.
func Revisions(after, upTo uint64) Span {
	return Span{After: EndOf(after, math.MaxUint64), UpTo: EndOf(upTo, math.MaxUint64)}
}

// Previous returns the position just before p, which must be an item's.
func (p Position) Previous() Position {
	if p.Seq > 0 {
		return Position{Revision: p.Revision, Index: p.Index, Seq: p.Seq - 1}
	}
	return Position{Revision: p.Revision, Index: p.Index - 1, Seq: math.MaxUint32}
}

func (q *Query) admits(oldest, newest int64) bool {
	return (q.Since == 0 || q.Since <= newest) && (q.Until == 0 || oldest <= q.Until)
}

// Await reports whether the log has got as far as a revision before ctx ended. It trails the state by a moment.
func (l *Log) Await(ctx context.Context, revision uint64) bool {
	return l.reached.Await(ctx, revision, nil)
}

// End returns the position that the log has got to.
func (l *Log) End() Position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cursor
}

// Read yields the items that it has, newest first by default. Ask for [Log.Gaps] afterwards, since items may go meanwhile.
func (l *Log) Read(q Query) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for going := true; going; {
			s, view := l.view(q.Span, q.OldestFirst)
			if s == nil {
				return
			}
			var err error
			going, err = view.search(&q, yield)
			if err = l.explain(s, err); err != nil {
				yield(Item{}, err)
				return
			}
		}
	}
}

// view returns the first or the last segment in a span, or nil, and a copy of it that needs no lock.
func (l *Log) view(span Span, first bool) (s, view *segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.firstAfter(span.After)
	if !first {
		i = sort.Search(len(l.segments), func(i int) bool { return !l.segments[i].After.Less(span.UpTo) }) - 1
	}
	if i < 0 || i == len(l.segments) || span.Intersect(l.segments[i].Span).Empty() {
		return nil, nil
	}
	if s = l.segments[i]; s.sealed {
		return s, s
	}
	if len(s.pending) > 0 {
		_ = s.flush() // What the disk does not take is read from memory. The next write or sync tells.
	}
	view = new(*s)
	view.Blocks, view.Floors, view.pending = slices.Clone(s.Blocks), slices.Clone(s.Floors), slices.Clone(s.pending)
	return s, view
}

// explain returns nil for an error after which a reader can look again: the segment was replaced, or is now set aside.
func (l *Log) explain(s *segment, err error) error {
	if !errors.Is(err, os.ErrClosed) && !errors.Is(err, errDamaged) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.segments, s)
	switch {
	case i < 0:
		return nil
	case errors.Is(err, os.ErrClosed):
		return err
	case s == l.appending:
		l.appending = nil
	case s == l.importing:
		l.importing = nil
	}
	l.segments = slices.Delete(l.segments, i, i+1)
	return errors.Join(s.close(), l.setAside(s.path, err))
}

// search yields the segment's part of a query, and narrows the query's span to what is left. It reports whether to go on.
func (s *segment) search(q *Query, yield func(Item, error) bool) (bool, error) {
	if q.admits(s.times()) && len(s.Blocks) > 0 {
		below := s.End
		if last := s.blockAround(q.Span.UpTo); last+1 < len(s.Blocks) {
			below = s.Blocks[last+1].Offset
		}
		offsets, err := s.lookUp(q.Keys, s.Blocks[s.blockAround(q.Span.After)].Offset, below)
		if err != nil {
			return true, err
		}
		if !q.OldestFirst {
			slices.Reverse(offsets)
		}
		for _, offset := range offsets {
			if going, err := s.visit(q, int64(offset), yield); !going || err != nil {
				return going, err
			}
		}
	}
	if q.OldestFirst {
		q.Span.After = s.UpTo
	} else {
		q.Span.UpTo = s.After
	}
	return true, nil
}

func (s *segment) visit(q *Query, offset int64, yield func(Item, error) bool) (bool, error) {
	b := &s.Blocks[sort.Search(len(s.Blocks), func(i int) bool { return s.Blocks[i].Offset > offset })-1]
	if !q.admits(b.Oldest, b.Newest) {
		return true, nil
	}
	body, err := frameAt(s, offset, kindItem, 512)
	if err != nil {
		return true, err
	}
	it, err := decodeItem(body)
	if err != nil || !q.Span.After.Less(it.Position) || q.Span.UpTo.Less(it.Position) || !q.admits(it.Wall, it.Wall) {
		return true, err
	}
	if q.OldestFirst {
		q.Span.After = it.Position
	} else {
		q.Span.UpTo = it.Previous()
	}
	return yield(it, nil), nil
}

// GapCause says why a log lacks items.
type GapCause uint8

const (
	// Missing items never reached this node, or were damaged here.
	Missing GapCause = iota + 1
	// Expired items were too old.
	Expired
	// Displaced items made room for newer ones of their account.
	Displaced
	// Restored is where the revision jumps, since the cluster was restored or recovered. What was lost then lies there.
	Restored
)

// Gap says that items of the revisions after one and up to another may be lacking.
type Gap struct {
	After, UpTo uint64
	Cause       GapCause
}

// Gaps returns those that concern some accounts: first what was dropped, and then the holes, in order.
func (l *Log) Gaps(concerns func(Account) bool) (gaps []Gap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var expired, displaced uint64
	for _, s := range l.segments {
		for _, f := range s.Floors {
			if f.All {
				expired = max(expired, f.Revision)
			} else if concerns(f.Account) {
				displaced = max(displaced, f.Revision)
			}
		}
	}
	if expired > 0 {
		gaps = append(gaps, Gap{UpTo: expired, Cause: Expired})
	}
	if displaced > expired {
		gaps = append(gaps, Gap{After: expired, UpTo: displaced, Cause: Displaced})
	}
	for _, hole := range l.holes() {
		gap := Gap{After: hole.After.Revision, UpTo: hole.UpTo.Revision, Cause: Missing}
		if hole.After.Seq != math.MaxUint32 && gap.After > 0 { // It begins within that revision.
			gap.After--
		}
		// A restore starts the index anew, and a recovery moves it on a little. No run of entries so short takes so many revisions.
		if hole.UpTo.Index == 1 || hole.UpTo.Index-hole.After.Index <= 8 && gap.UpTo-gap.After > 1_000_000 {
			gap.Cause = Restored
		}
		if gap.After < gap.UpTo {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// holes needs the lock.
func (l *Log) holes() (holes []Span) {
	var covered Position
	add := func(upTo Position) {
		if hole := (Span{After: covered, UpTo: upTo}).Intersect(Span{UpTo: l.cursor}); !hole.Empty() {
			holes = append(holes, hole)
		}
	}
	for _, s := range l.segments {
		add(s.After)
		covered = s.UpTo
	}
	add(l.cursor)
	return holes
}

// Bytes is about what the log takes on disk.
func (l *Log) Bytes() (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		bytes += s.weight()
	}
	return bytes
}
