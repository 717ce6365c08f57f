package command

import (
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// txn is one command being applied to a state, or with no scope a sweep of timers.
type txn struct {
	*query.View
	view query.View // what View points at
	// wall is the leader's wall clock in Unix nanoseconds, for display only.
	wall int64
	// seed is the command's only source of randomness.
	seed   uint64
	origin record.Origin
	// token is as in [Caller].
	token uint64
	// importing and skipDrivers are as in [Caller].
	importing, skipDrivers bool
	// imported is how importing began: an undo and a move borrow the rules of an import.
	imported bool
	// changed says that it has taken a revision.
	changed bool
	// enrolled says that the scope's tenant has a record.
	enrolled bool
	// part and operation go into its changes: see beginPart.
	part      uint64
	operation record.Operation
	// weighed is how much of changes loggedBytes has counted.
	weighed struct{ changes, bytes int }
	// updates and deletions are the types that its changes are reported as.
	updates, deletions record.ChangeType
	// cause is why the holdings end that it ends.
	cause record.Cause
	// changes are those that collect has taken so far.
	changes []record.Change
	result  Result
	// work is as in [Cost], less the records that it changes.
	work int
	// calls are the command's questions to drivers, with the replies so far.
	calls []record.DriverCall
	// undoing is the revision that is being reversed. A range that was there by then keeps nobody from what they had in it.
	undoing uint64
	// automatic has the records whose next changes are a growth rule's doing, and growing is the rule at work.
	automatic map[recordKey]bool
	growing   record.Grower
	// short is the family that the last pick found too few addresses of.
	short record.Family
}

// Runner applies one command after another.
type Runner struct {
	// Publish, if set, gets each change once its command has run.
	Publish func(*record.Change)
	// Keep, if set, sees each outcome before the command stands. If it returns false, the command is rolled back.
	Keep func(*Result) bool
	txn  txn
}

// Run applies a command, and returns its work and its outcome, which lasts until the next.
func (r *Runner) Run(s *query.State, c *Received, wall time.Time) (result *Result, work int) {
	t := &r.txn
	t.begin(s, c, wall.UnixNano())
	start := t.Savepoint()
	if t.execute(c); r.Keep != nil && !r.Keep(&t.result) {
		t.Rollback(start)
		t.changes = t.changes[:0]
	}
	returned := len(t.result.Holdings.Allocations) + len(t.result.Claim.Holdings.Allocations)
	return &t.result, baseWork(c.Operation) + t.work + recordWork*max(t.commit(r.Publish), returned)
}

func (t *txn) begin(s *query.State, c *Received, wall int64) {
	*t = txn{
		View: &t.view, view: query.View{State: s, Scope: c.Scope}, wall: wall, seed: c.Key.Seed() ^ s.Revision(), origin: c.origin(),
		importing: c.Importing, skipDrivers: c.SkipDrivers, updates: record.Updated, deletions: record.Deleted, changes: t.changes[:0],
		imported: c.Importing, token: c.Token,
	}
}

// execute sets t.result. If that is a refusal, the state is as it was.
func (t *txn) execute(c *Received) {
	if c.Client != "" {
		var looked int
		t.Space, looked = t.SpaceOfClient(t.Scope, c.Client)
		t.work += looked
	}
	start, err := t.Savepoint(), t.Enter()
	space := t.SpaceID
	if err == nil {
		err = t.applyWithinLimits(c.Operation)
	}
	if err != nil {
		t.Rollback(start)
		if t.changes = t.changes[:0]; t.changed {
			t.changed, t.enrolled, t.SpaceID = false, false, space
		}
	}
	if err == errDriverPending {
		err = t.openIntent(c)
	}
	if err != nil {
		t.result = Result{Err: err}
	}
	t.result.Revision = t.Revision()
}

// collect turns the writes since its last call into changes. Those take their type, and their subnet and
// space, from this moment, so an operation of several steps calls it after each.
func (t *txn) collect() {
	t.Report(func(before, after any) {
		t.changes = append(t.changes, record.Change{
			Wall: t.wall, Origin: t.origin, Type: t.updates, Before: before, After: after, Part: t.part, Operation: t.operation,
			Imported: t.imported,
		})
		c := &t.changes[len(t.changes)-1]
		switch {
		case before == nil:
			c.Type = record.Created
		case after == nil:
			c.Type = t.deletions
		}
		if t.Locate(c); t.automatic != nil && t.automatic[keyOf(c.Record())] {
			c.Operation = record.Grow
		}
		if was, is := as[record.Allocation](before), as[record.Allocation](after); was != nil && (is == nil || is.Since != was.Since) {
			if c.Cause = t.cause; t.entersHistory(was) {
				c.Ending = t.Endings(c.Tenant)
			}
		}
	})
	t.automatic = nil
}

// beginPart ends one step of the command, and begins the next. An undo reverses the parts one by one, last first, so each must leave
// the state sound.
func (t *txn) beginPart(operation record.Operation) {
	t.collect()
	t.part, t.operation, t.updates = t.part+1, operation, record.Updated
}

// attempt runs a part of an operation that may be refused by itself, and that collects nothing.
func (t *txn) attempt(run func() *record.Error) *record.Error {
	start, changed, enrolled := t.Savepoint(), t.changed, t.enrolled
	calls := slices.Clone(t.calls)
	err := run()
	if err != nil && err != errDriverPending {
		t.Rollback(start)
		t.changed, t.enrolled = changed, enrolled
		for i := range calls { // What a driver has granted to this part goes back to it.
			t.calls[i].Used = calls[i].Used
		}
	}
	return err
}

// commit publishes the changes, unless publish is nil, and counts them.
func (t *txn) commit(publish func(*record.Change)) (changes int) {
	t.collect()
	t.Commit()
	for i := range t.changes {
		if t.changes[i].Revision = t.Revision(); publish != nil {
			publish(&t.changes[i])
		}
	}
	clear(t.changes)
	return len(t.changes)
}

// change returns the command's revision, taking the next one on the first call. An operation calls it
// before it writes a record. A tenant's first change gives it a record, and its default space an id.
func (t *txn) change() uint64 {
	if !t.changed {
		t.changed = true
		t.NextRevision()
	}
	if !t.enrolled {
		t.enrolled = true
		if t.Tenant != "" && (t.SpaceID == 0 || t.SpaceID == record.PublicSpace) && t.Tenants.Named(0, t.Tenant) == nil {
			t.AddTenant(&record.Tenant{Meta: record.Meta{Name: t.Tenant, Revision: t.Revision(), Created: t.wall, By: t.origin.Actor}})
			t.SpaceID = t.SpaceNamed(t.Space).ID
		}
	}
	return t.Revision()
}

// stamp marks a record as changed by this command, and so calls change.
func (t *txn) stamp(m *record.Meta) {
	if m.Revision == 0 && m.Created == 0 {
		m.Created = t.wall
	}
	m.Revision, m.By = t.change(), t.origin.Actor
}
