package backups

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// maxHistoryBytes bounds the pieces that are replayed only so that the change log reaches further back.
const maxHistoryBytes = 256 << 20

// Until is the moment to restore: a revision or a time. The zero value is the archive's end.
type Until struct {
	Revision uint64
	Time     time.Time
}

func (u Until) isEnd() bool { return u.Revision == 0 && u.Time.IsZero() }

func (u Until) String() string {
	switch {
	case u.Revision > 0:
		return strconv.FormatUint(u.Revision, 10)
	case u.isEnd():
		return ""
	}
	return u.Time.UTC().Format(time.RFC3339Nano)
}

// Type and Set make it a flag.
func (*Until) Type() string { return "string" }

func (u *Until) Set(text string) error {
	if revision, err := strconv.ParseUint(text, 10, 64); err == nil && revision > 0 {
		*u = Until{Revision: revision}
	} else if at, err := time.Parse(time.RFC3339Nano, text); err == nil && at.Unix() > 0 {
		*u = Until{Time: at}
	} else {
		return errors.New("give a revision from 1 up, or a time with its zone, such as 2026-01-31T12:00:00Z")
	}
	return nil
}

// admits reports whether a state of that revision and time is not past the moment.
func (u Until) admits(revision uint64, at time.Time) bool {
	return (u.Revision == 0 || revision <= u.Revision) && (u.Time.IsZero() || !at.After(u.Time))
}

// stopper is a machine that applies no command once it has reached a revision.
type stopper struct {
	*fsm.Machine
	revision uint64
}

func (s stopper) Apply(entry fsm.Entry) ([][]byte, error) { return s.ApplyUntil(entry, s.revision) }

// A cursor is a state on its way from a backup to a moment.
type cursor struct {
	*cluster.Replay
	machine *fsm.Machine
	until   Until
	// base is the backup that it began at. Its zero value stands for the cluster's founding.
	base file
	// Backup has no State. Its Time is that of the last entry, once one with a time is applied.
	Backup
	// history is what the backup brought from the change log.
	history []*record.HistoryEntry
	// arrived says that it is known to stand at the moment. It never is at the archive's end.
	arrived bool
}

func (a *Archive) begin(ctx context.Context, base file, until Until) (c *cursor, err error) {
	c = &cursor{machine: fsm.NewMachine(), until: until, base: base}
	if c.ClusterID = a.ClusterID; base.store != nil {
		if c.Backup, err = readBackup(ctx, base, true); err != nil {
			return nil, err
		}
		if base.index > 0 {
			c.history = takeHistory(c.State, c.OwnHistory)
		}
		c.machine.Adopt(c.State)
		c.State = nil
	}
	limit := until.Revision
	if limit == 0 {
		limit = math.MaxUint64
	}
	c.arrived = c.machine.Revision() == limit
	c.Replay, err = cluster.NewReplay(stopper{c.machine, limit}, c.Position)
	return c, err
}

// state returns a copy of the state so far, with the backup's history.
func (c *cursor) state() *query.State {
	state := c.machine.Copy(c.machine.Freeze())
	for _, e := range c.history {
		state.History.Put(e)
	}
	return state
}

func (c *cursor) members() []string {
	return slices.Concat(c.Origin.RaftAddresses, c.RaftAddresses())
}

// advance applies entries until the cursor has arrived, or no sound piece leads on.
func (a *Archive) advance(ctx context.Context, c *cursor) error {
	for !c.arrived && ctx.Err() == nil {
		f, ok := nextPiece(a.sound(), c.Index())
		if !ok {
			return nil
		}
		entries, err := readPiece(ctx, f)
		if err != nil {
			err = a.overcome(ctx, f, err)
		} else if err = c.apply(entries); err != nil {
			err = fmt.Errorf("%v: %w", f, err)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *cursor) apply(entries []cluster.Applied) error {
	for _, e := range entries {
		if e.Index <= c.Index() {
			continue
		}
		wall, before, want := e.Wall(), c.machine.Revision(), e.Revision
		if c.arrived = !c.until.admits(0, wall); c.arrived {
			return nil
		}
		if c.until.Revision > 0 {
			want = min(want, c.until.Revision)
		}
		if e.After != c.Index() {
			return fmt.Errorf("log entry %d does not follow entry %d: restore with --until %d", e.Index, c.Index(), before)
		}
		if err := c.Apply(e); err != nil {
			return err
		}
		if got := c.machine.Revision(); got != want {
			return fmt.Errorf("log entry %d leads to revision %d, but led to %d on its node: restore with --until %d",
				e.Index, got, want, before)
		}
		if c.Stale = false; !wall.IsZero() {
			c.Time = wall
		}
		if c.arrived = c.until.Revision > 0 && want == c.until.Revision; c.arrived {
			return nil
		}
	}
	return nil
}

// bases returns the backups that entries may lead on from, oldest first, beginning with the cluster's founding if pieces do.
func (a *Archive) bases() (bases []file) {
	if _, ok := nextPiece(a.sound(), 0); ok {
		bases = append(bases, file{})
	}
	for _, f := range a.sound() {
		if !f.piece && f.index > 0 {
			bases = append(bases, f)
		}
	}
	return bases
}

// seek goes as near to a moment as it can, from the newest sound backup that is not past it. With none, it returns nil.
func (a *Archive) seek(ctx context.Context, until Until) (*cursor, error) {
	for tooLate := map[file]bool{}; ; {
		bases := slices.DeleteFunc(a.bases(), func(f file) bool { return tooLate[f] || !until.admits(f.revision, f.time) })
		if len(bases) == 0 {
			return nil, nil
		}
		base := bases[len(bases)-1]
		c, err := a.begin(ctx, base, until)
		if err == nil && until.admits(0, c.Time) {
			return c, a.advance(ctx, c)
		}
		if err == nil {
			tooLate[base] = true // Its name has only the second.
		} else if err := a.overcome(ctx, base, err); err != nil {
			return nil, err
		}
	}
}

// seekEnd goes as far as it can. If the archive has later data that cannot be reached, short says so.
func (a *Archive) seekEnd(ctx context.Context) (c *cursor, short, err error) {
	if c, err = a.seek(ctx, Until{}); err == nil && c != nil && a.shortOf(c) != nil {
		// A list that was taken during a merge may lack both the old pieces and the new.
		if err = a.list(ctx); err == nil {
			c, err = a.seek(ctx, Until{})
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if c != nil {
		short = a.shortOf(c)
	}
	// A node that still ran release 1.0 may have saved more. Only the last of each kind can have.
	type kind struct {
		node  string
		stale bool
	}
	seen := map[kind]bool{}
	for _, f := range slices.Backward(a.files) {
		if f.index > 0 || seen[kind{f.node, f.stale}] || c != nil && c.base.index > 0 && f.time.Before(c.base.time) {
			continue
		}
		old, err := a.begin(ctx, f, Until{})
		if err != nil {
			if err := a.overcome(ctx, f, err); err != nil {
				return nil, nil, err
			}
			if a.damage[f.String()] != nil && (c == nil || f.time.After(c.Time)) {
				short = fmt.Errorf("%w; move it away to restore what came before it", err)
			}
		} else if seen[kind{f.node, f.stale}] = true; c == nil || old.machine.Revision() > c.machine.Revision() {
			c = old
		}
	}
	if c == nil {
		return nil, nil, fmt.Errorf("%v has no sound backup to begin at%s", a, a.damageNote())
	}
	return c, short, nil
}

// shortOf returns an error if the cursor has stopped at a hole or at damage.
func (a *Archive) shortOf(c *cursor) error {
	if c.arrived || len(a.files) == 0 || a.files[len(a.files)-1].index <= c.Index() {
		return nil
	}
	if c.machine.Revision() == 0 {
		return fmt.Errorf("%v lacks its first changes, though it has later data: add another node's archive%s", a, a.damageNote())
	}
	return fmt.Errorf("%v lacks what came after revision %d, though it has later data: add another node's archive, "+
		"or take that state with --until %[2]d%s", a, c.machine.Revision(), a.damageNote())
}

func (a *Archive) damageNote() string {
	return strings.Join(append([]string{""}, a.Damage()...), "\n")
}

// A Moment is a state that an archive has given.
type Moment struct {
	Backup
	// Options have what the archive knows of later.
	Options Options
	// Warnings say what a restore from it cannot know.
	Warnings []string

	archive *Archive
	base    file
	index   uint64
}

// Replay returns the state of a moment. It fails if that is not covered.
func (a *Archive) Replay(ctx context.Context, until Until) (m Moment, err error) {
	end, short, err := a.seekEnd(ctx)
	c := end
	switch {
	case err != nil && (until.isEnd() || ctx.Err() != nil):
		return m, err
	case until.isEnd() && short != nil:
		return m, short
	case until.isEnd():
	default:
		if err != nil || short != nil {
			m.Warnings = append(m.Warnings, "the archive's end cannot be read, so some later tokens and addresses are not known")
		}
		if c, err = a.seekExactly(ctx, until, end); err != nil {
			return m, err
		}
		if !c.arrived {
			m.Warnings = append(m.Warnings, "the archive has nothing later than that time, so this is its end")
		}
	}
	m.Backup, m.archive, m.base, m.index = c.Backup, a, c.base, c.Index()
	m.State, m.RaftAddresses = c.state(), c.members()
	if end != nil && end != c {
		m.Options.End, m.RaftAddresses = end.machine.Freeze(), append(m.RaftAddresses, end.members()...)
	}
	slices.Sort(m.RaftAddresses)
	m.RaftAddresses = slices.Compact(m.RaftAddresses)
	for _, problem := range a.Damage() {
		m.Warnings = append(m.Warnings, "did without "+problem)
	}
	return m, nil
}

func (a *Archive) seekExactly(ctx context.Context, until Until, end *cursor) (*cursor, error) {
	if end != nil && until.Revision > 0 && until.Revision == end.machine.Revision() {
		end.arrived = true
		return end, nil
	}
	c, err := a.seek(ctx, until)
	switch {
	case err != nil:
		return nil, err
	case c == nil || c.base.store == nil && c.Time.IsZero() && !until.Time.IsZero():
		return nil, fmt.Errorf(`%v does not reach back to %v: "allot snapshot inspect" shows what it covers; `+
			"a backup of release 1.0 is restored by its own name%s", a, until, a.damageNote())
	case c.arrived:
		return c, nil
	case a.shortOf(c) != nil:
		return nil, a.shortOf(c)
	case until.Revision > 0 || end != nil && end.machine.Revision() > c.machine.Revision():
		return nil, fmt.Errorf("the changes in %v end at revision %d, before %v: leave --until out to restore its end",
			a, c.machine.Revision(), until)
	}
	return c, nil
}

// LogChanges gives a data directory that was restored from the moment the change log of what led to that.
// It begins at the oldest backup from which the way is whole and not too long.
func (m Moment) LogChanges(ctx context.Context, dir string) (err error) {
	if m.index == 0 || m.State.Revision() == 0 {
		return nil
	}
	a, bases := m.archive, []file{m.base}
	for _, f := range a.bases() {
		end, bytes := reach(a.sound(), f.index, m.base.index)
		if f.index < m.base.index && end >= m.base.index && bytes <= maxHistoryBytes {
			bases = []file{f, m.base}
			break
		}
	}
	for _, base := range bases {
		var c *cursor
		if c, err = a.begin(ctx, base, Until{Revision: m.State.Revision()}); err == nil {
			err = c.LogChanges(dir, func() error {
				if err := a.advance(ctx, c); err != nil || c.arrived {
					return err
				}
				return fmt.Errorf("%v lacks what came after revision %d", a, c.machine.Revision())
			})
		}
		if err == nil {
			break
		}
	}
	return err
}
