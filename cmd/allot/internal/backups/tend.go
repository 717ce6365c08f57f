package backups

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/backup"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

const (
	// tendInterval is the longest time between two looks at the series.
	tendInterval = time.Minute
	// mergePieces is how many pieces may gather before they are merged, and maxPieceBytes how large they get by that.
	mergePieces   = 32
	maxPieceBytes = 16 << 20
)

// A tender makes a series' backups, prunes it and merges its pieces. It goes by what the store lists, so
// that it also notices files that were lost, and an archive that was moved aside.
//
// A backup is confirmed if a quorum vouched that the node was up to date, and stale otherwise. A stale one never
// displaces a confirmed one nor resets the schedule. A node that has not caught up since it started saves neither.
type tender struct {
	*Archiver
	// confirmed is when a quorum last vouched for the newest backup.
	confirmed time.Time
	// damaged are the pieces that could not be merged, by name.
	damaged map[string]bool
}

func (t *tender) run(ctx context.Context) {
	t.damaged = map[string]bool{}
	for retry := flushInterval; ; {
		settled, err := t.tend(ctx)
		pause := t.untilDue(t.confirmed)
		if t.failed(ctx, "back up and prune", err) || !settled {
			pause, retry = min(retry, t.config.Interval), min(2*retry, tendInterval)
		} else {
			retry = flushInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-t.untidy:
		case <-time.After(min(pause, tendInterval)):
		}
	}
}

func (t *tender) untilDue(last time.Time) time.Duration {
	return max(0, t.config.Interval-time.Since(last))
}

// list returns the series: the backups oldest first, and the pieces in order. A backup from the future shows
// that the clock is or was wrong, so it is neither relied on nor deleted.
func (t *tender) list(ctx context.Context) (backups, pieces []file, err error) {
	sizes, err := t.config.Store.List(ctx)
	for name, size := range sizes {
		f, ours := t.parse(name)
		if f.bytes = size; ours && f.piece {
			pieces = append(pieces, f)
		} else if ours && !f.time.After(time.Now()) {
			backups = append(backups, f)
		}
	}
	slices.SortFunc(backups, func(a, b file) int { return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.index, b.index)) })
	slices.SortFunc(pieces, func(a, b file) int { return cmp.Or(cmp.Compare(a.after, b.after), cmp.Compare(b.index, a.index)) })
	return backups, pieces, err
}

func (t *tender) sound(pieces []file) []file {
	return slices.DeleteFunc(slices.Clone(pieces), func(f file) bool { return t.damaged[f.name()] })
}

// tend reports whether the series is whole and has the backup that was due.
func (t *tender) tend(ctx context.Context) (settled bool, err error) {
	if err := t.claim(ctx); err != nil {
		return false, err
	}
	handled := t.handled.Load() // before the list, so that the list has all that was written up to it
	backups, pieces, err := t.list(ctx)
	if err != nil {
		return false, err
	}
	var newest uint64
	for _, f := range backups {
		if newest = max(newest, f.index); !f.stale && f.time.After(t.confirmed) {
			t.confirm(f.time)
		}
	}
	end, _ := reach(t.sound(pieces), newest, math.MaxUint64)
	whole := end >= handled
	if whole {
		t.noteWhole(end)
	} else {
		t.noteHole(time.Now(), handled)
	}
	if !whole || t.untilDue(t.confirmed) == 0 {
		var saved *file
		if saved, err = t.save(ctx, backups, whole); saved != nil {
			backups, whole = append(backups, *saved), true
			t.noteWhole(saved.index)
		}
	}
	// These go on after a backup has failed, or the pieces would pile up.
	backups, pieces, pruning := t.prune(ctx, backups, pieces)
	return whole && t.untilDue(t.confirmed) > 0, errors.Join(err, pruning, t.merge(ctx, backups, t.sound(pieces)))
}

func (t *tender) confirm(at time.Time) {
	t.confirmed = at
	t.lastSuccess.Set(float64(at.Unix()))
}

// save returns the backup that it has made, if any. It makes none that would repeat another.
func (t *tender) save(ctx context.Context, backups []file, whole bool) (*file, error) {
	unconfirmed := t.node.ReadLinearizable(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if unconfirmed != nil && !t.node.HasCaughtUp() {
		t.log.Warn("no backup was saved, since this node has not caught up since it started", "cause", unconfirmed)
		return nil, nil
	}
	cut, f := t.node.Cut(), t.series
	f.time, f.index, f.revision, f.stale = time.Now(), cut.Index, cut.Revision, unconfirmed != nil
	if f.index == 0 || slices.ContainsFunc(backups, func(old file) bool {
		return old.index == f.index && (f.stale || !old.stale) || whole && f.stale && old.stale && t.untilDue(old.time) > 0
	}) {
		if !f.stale && f.index > 0 {
			t.confirm(f.time)
		}
		return nil, nil
	}
	origin := backup.NewOrigin(t.node, f.time, f.stale)
	state := t.machine.Copy(cut.State.(*query.State))
	own, err := addHistory(state, t.node.Changes())
	if origin.Position, origin.OwnHistory = cut.Position, own; err != nil {
		t.log.Warn("a backup lacks some of the history, since the change log cannot be read", "error", err)
	}
	if err := f.store.PutBackup(ctx, f.name(), func(w io.Writer) error {
		out := bufio.NewWriterSize(interruptible{ctx, w}, 256<<10)
		if err := backup.Write(out, origin, state); err != nil {
			return err
		}
		return out.Flush()
	}); err != nil {
		return nil, err
	}
	if f.stale {
		t.log.Warn("saved a backup that may be stale", "file", f.String(), "revision", f.revision, "cause", unconfirmed)
	} else {
		t.confirm(f.time)
		t.log.Info("saved a backup", "file", f.String(), "revision", f.revision)
	}
	return &f, nil
}

// prune returns what it leaves: Keep confirmed backups, as many stale ones that are newer, and the pieces that lead on from those.
// Until there are that many it leaves all pieces, which may lead on from the cluster's founding.
func (t *tender) prune(ctx context.Context, backups, pieces []file) (keptBackups, keptPieces []file, err error) {
	remove := func(f file) {
		if err == nil {
			err = f.store.Delete(ctx, f.name())
		}
	}
	counts, oldest := map[bool]int{}, uint64(math.MaxUint64)
	for _, f := range slices.Backward(backups) {
		if counts[f.stale]++; counts[f.stale] > t.config.Keep || f.stale && counts[false] > 0 {
			remove(f)
		} else if keptBackups = append(keptBackups, f); f.index > 0 {
			oldest = min(oldest, f.index)
		}
	}
	if counts[false] < t.config.Keep || oldest == math.MaxUint64 {
		oldest = 0
	}
	covered := oldest
	for _, f := range pieces {
		if f.index <= covered { // or a crash has come between a merge and its deletions
			remove(f)
		} else if keptPieces = append(keptPieces, f); !t.damaged[f.name()] {
			covered = f.index
		}
	}
	if err != nil {
		err = fmt.Errorf("delete old files: %w", err)
	}
	return keptBackups, keptPieces, err
}

// merge joins pieces that follow each other. A run ends at a backup, so that it can be pruned with the one before.
func (t *tender) merge(ctx context.Context, backups, pieces []file) error {
	for len(pieces) > 0 {
		count, bytes := 1, pieces[0].bytes
		for count < len(pieces) && pieces[count].after <= pieces[count-1].index && bytes+pieces[count].bytes <= maxPieceBytes &&
			!slices.ContainsFunc(backups, func(b file) bool { return pieces[0].after < b.index && b.index <= pieces[count-1].index }) {
			count, bytes = count+1, bytes+pieces[count].bytes
		}
		run := pieces[:count]
		if pieces = pieces[count:]; len(pieces) == 0 {
			if len(run) < mergePieces/2 {
				return nil
			}
			// The last run still grows. A piece waits until those after it weigh as much, so each byte is rewritten only a few times.
			for len(run) > 2 && 2*run[0].bytes > bytes {
				run, bytes = run[1:], bytes-run[0].bytes
			}
		}
		if len(run) > 1 {
			if err := t.join(ctx, run); err != nil {
				return fmt.Errorf("merge pieces: %w", err)
			}
		}
	}
	return nil
}

func (t *tender) join(ctx context.Context, run []file) error {
	var all []cluster.Applied
	for _, f := range run {
		entries, err := readPiece(ctx, f)
		if errors.Is(err, record.ErrDamaged) {
			t.damaged[f.name()] = true // The next look finds a hole, and makes a backup.
		}
		if err != nil {
			return err
		}
		// A write that seemed to fail may have left a piece that overlaps the next.
		for _, e := range entries {
			if all == nil || e.Index > all[len(all)-1].Index {
				all = append(all, e)
			}
		}
	}
	err := writePiece(ctx, t.series, all)
	for _, f := range run {
		if err == nil {
			err = f.store.Delete(ctx, f.name())
		}
	}
	return err
}

// interruptible keeps a large backup from holding up a shutdown.
type interruptible struct {
	ctx context.Context
	io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(data)
}
