package changelog

import (
	"context"
	"errors"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/cluster/internal/fsync"
)

// Limits say how much a log keeps.
type Limits struct {
	// MaxAge is for all items, and MaxBriefAge for those of brief accounts. They go a segment at a time, so up to a quarter later.
	MaxAge, MaxBriefAge time.Duration
	MaxBytes            int64
}

// Maintain seals the segments that are full, drops what the limits leave no room for, and merges small segments.
func (l *Log) Maintain(ctx context.Context, limits Limits, now time.Time) error {
	for _, step := range []func(Limits, int64) (bool, error){l.sealNext, l.expire, l.expireBrief, l.displace, l.merge} {
		for again := true; again && ctx.Err() == nil; {
			var err error
			if again, err = step(limits, min(now.UnixNano(), l.clock(limits.MaxAge/4))); err != nil {
				return err
			}
		}
	}
	return nil
}

// clock tells the time by the items, and takes no step between them as longer than most. So a clock that jumps ahead,
// this node's or the leader's, does not age the log by more than that.
func (l *Log) clock(most time.Duration) (now int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var last int64
	for _, s := range l.segments {
		for _, b := range s.Blocks {
			if last == 0 {
				now, last = b.Oldest, b.Oldest
			}
			now, last = now+max(-int64(most), min(b.Newest-last, int64(most))), b.Newest
		}
	}
	return now
}

func (l *Log) sealNext(limits Limits, _ int64) (bool, error) {
	l.mu.Lock()
	l.segmentBytes = min(maxSegmentBytes, limits.MaxBytes/16)
	for _, head := range []**segment{&l.appending, &l.importing} {
		if s := *head; s != nil {
			if oldest, newest := s.times(); len(s.Blocks) > 0 && newest-oldest > int64(limits.MaxAge/8) || s.weight() >= l.segmentBytes {
				*head = nil
			}
		}
	}
	i := slices.IndexFunc(l.segments, func(s *segment) bool { return !s.sealed && s != l.appending && s != l.importing })
	if i < 0 {
		l.mu.Unlock()
		return false, nil
	}
	s := l.segments[i]
	err := s.flush()
	l.mu.Unlock()
	if err != nil {
		return false, err
	}
	sealed, err := s.seal()
	l.mu.Lock()
	defer l.mu.Unlock()
	if i = slices.Index(l.segments, s); i < 0 {
		return true, nil // A reader has found it damaged.
	}
	if err == nil {
		l.segments[i] = sealed
	}
	return true, err
}

// sealedSegments returns all in order, with nil for each that is not sealed.
func (l *Log) sealedSegments() []*segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := slices.Clone(l.segments)
	for i, s := range all {
		if !s.sealed {
			all[i] = nil
		}
	}
	return all
}

// expire puts one empty segment in the place of the oldest ones.
func (l *Log) expire(limits Limits, now int64) (bool, error) {
	all, old := l.sealedSegments(), 0
	for i, s := range all {
		if s == nil {
			break
		}
		if _, newest := s.times(); newest >= now-int64(limits.MaxAge) {
			break
		}
		if len(s.Blocks) > 0 {
			old = i + 1
		}
	}
	if old == 0 {
		return false, nil
	}
	next := l.draft(all[0].After)
	next.UpTo = all[old-1].UpTo
	next.raiseFloor(floor{All: true, Revision: next.UpTo.Revision})
	return false, l.replace(all[:old], next)
}

func (l *Log) expireBrief(limits Limits, now int64) (bool, error) {
	brief := func(a Account) bool { return a.Brief }
	if s := l.oldestWith(brief); s != nil {
		if _, newest := s.times(); newest < now-int64(limits.MaxBriefAge) {
			return true, l.rewrite([]*segment{s}, brief)
		}
	}
	return false, nil
}

func (l *Log) oldestWith(wanted func(Account) bool) *segment {
	for _, s := range l.sealedSegments() {
		if s != nil && slices.ContainsFunc(s.Shares, func(x share) bool { return wanted(x.Account) }) {
			return s
		}
	}
	return nil
}

// displace drops the oldest items of the accounts that have more than a fair share. Brief accounts share an
// eighth of the room, once that is needed.
func (l *Log) displace(limits Limits, _ int64) (bool, error) {
	taken := map[Account]int64{}
	l.mu.Lock()
	for _, s := range l.segments {
		for _, x := range s.Shares {
			taken[x.Account] += x.Bytes
		}
	}
	l.mu.Unlock()
	if l.Bytes() <= limits.MaxBytes {
		return false, nil
	}
	room := limits.MaxBytes - limits.MaxBytes/16 // The rest is for marks and summaries.
	for _, part := range []struct {
		brief bool
		room  int64
	}{{true, room / 8}, {false, room - min(room/8, sumOf(taken, true))}} {
		level := fairShare(taken, part.brief, part.room)
		over := func(a Account) bool { return a.Brief == part.brief && taken[a] > level }
		if s := l.oldestWith(over); s != nil {
			return true, l.rewrite([]*segment{s}, over)
		}
	}
	return false, nil
}

func sumOf(taken map[Account]int64, brief bool) (sum int64) {
	for a, bytes := range taken {
		if a.Brief == brief {
			sum += bytes
		}
	}
	return sum
}

// fairShare returns the most that each account may keep, if those with less keep all and the others share the rest alike.
func fairShare(taken map[Account]int64, brief bool, room int64) int64 {
	taken = maps.Clone(taken)
	maps.DeleteFunc(taken, func(a Account, _ int64) bool { return a.Brief != brief })
	sizes := slices.Sorted(maps.Values(taken))
	for i, size := range sizes {
		if level := room / int64(len(sizes)-i); size > level {
			return level
		}
		room -= size
	}
	return math.MaxInt64
}

// merge joins a run of small neighbours, so that their number follows the log's size. The result spans little time,
// since it expires as a whole.
func (l *Log) merge(limits Limits, _ int64) (bool, error) {
	const leastRun = 4
	full := min(maxSegmentBytes, limits.MaxBytes/16)
	all := l.sealedSegments()
	for first := range all {
		var bytes, oldest, newest int64 = 0, math.MaxInt64, 0
		end := first
		for ; end < len(all) && all[end] != nil && (end == first || all[end-1].UpTo == all[end].After); end++ {
			from, to := all[end].times()
			bytes, oldest, newest = bytes+all[end].size, min(oldest, from), max(newest, to)
			if all[end].size > full/leastRun || bytes > full || newest-oldest > int64(limits.MaxAge/4) {
				break
			}
		}
		if end-first >= leastRun {
			return true, l.rewrite(all[first:end], func(Account) bool { return false })
		}
	}
	return false, nil
}

func (l *Log) draft(after Position) *segment {
	s := newSegment(l.dir, after)
	s.path += draftSuffix
	return s
}

// rewrite puts one segment in the place of some neighbours, without the items of some accounts.
func (l *Log) rewrite(old []*segment, drop func(Account) bool) error {
	next, dropped := l.draft(old[0].After), map[Account]uint64{}
	for _, s := range old {
		for _, f := range s.Floors {
			next.raiseFloor(f)
		}
		for it, err := range s.items(s.Span) {
			if err == nil && drop(it.Account) {
				dropped[it.Account] = it.Revision
			} else if err == nil {
				if next.add(&it); len(next.pending) >= flushBytes {
					err = next.flush()
				}
			}
			if err != nil {
				next.discard()
				return l.explain(s, err)
			}
		}
	}
	for account, revision := range dropped {
		next.raiseFloor(floor{Account: account, Revision: revision})
	}
	next.UpTo = old[len(old)-1].UpTo
	return l.replace(old, next)
}

func (s *segment) discard() {
	_, _ = s.close(), os.Remove(s.path) // The next Open removes a draft too.
}

// replace seals a draft, and gives it the name of the first of old. The others then lie within it, so that Open would remove them.
func (l *Log) replace(old []*segment, draft *segment) error {
	var next *segment
	err := draft.flush()
	if err == nil {
		next, err = draft.seal()
	}
	if err == nil {
		err = l.swap(old, next)
	}
	if err != nil || strings.HasSuffix(next.path, draftSuffix) {
		draft.discard()
		return err
	}
	err = fsync.Path(l.dir)
	for i, s := range old {
		if err = errors.Join(err, s.close()); i > 0 && err == nil {
			err = os.Remove(s.path)
		}
	}
	return err
}

// swap leaves next a draft if old are no longer neighbours: one was set aside, or a hole between them is being filled.
func (l *Log) swap(old []*segment, next *segment) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.segments, old[0])
	if i < 0 || len(l.segments)-i < len(old) || !slices.Equal(l.segments[i:i+len(old)], old) {
		return nil
	}
	if err := os.Rename(next.path, old[0].path); err != nil {
		return err
	}
	next.path, l.segments = old[0].path, slices.Replace(l.segments, i, i+len(old), next)
	return nil
}
