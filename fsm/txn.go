package fsm

// txn is one command being applied to a state, or with no scope a sweep of timers.
type txn struct {
	*View
	view View // what View points at in run
	// wall is the leader's wall clock in Unix nanoseconds, for display only.
	wall int64
	// seed is the command's only source of randomness.
	seed  uint64
	actor string
	// importing and skipDrivers are as in [Caller].
	importing, skipDrivers bool
	changed                bool
	result                 Result
	// work is as in [cost], less the records that it changes, which are counted in changes.
	work, changes int
	// asks are the command's questions to drivers, with the replies so far.
	asks []Ask
}

// run applies one command, and returns its outcome, which lasts until t is used again.
func (t *txn) run(s *State, c *received, wall int64) *Result {
	t.begin(s, c, wall)
	return t.carryOut(c)
}

func (t *txn) begin(s *State, c *received, wall int64) {
	*t = txn{View: &t.view, view: View{State: s, Scope: c.Scope}, wall: wall, actor: c.Actor, seed: c.key.seed() ^ s.Revision()}
	t.importing, t.skipDrivers = c.Importing, c.SkipDrivers
}

func (t *txn) carryOut(c *received) *Result {
	err := t.enter()
	if err == nil {
		err = c.Operation.apply(t)
	}
	if err == errAsking && !t.changed {
		err = t.openIntent(c)
	}
	if err != nil {
		if t.changed {
			panic("fsm: an operation changed the state and then refused: " + err.Message)
		}
		t.result = Result{Err: err}
	}
	t.result.Revision = t.Revision()
	return &t.result
}

// spent is the work of a command that has run.
func (t *txn) spent(op Operation) int {
	returned := len(t.result.Holdings.Allocations) + len(t.result.Claim.Holdings.Allocations)
	return baseWork(op) + t.work + recordWork*max(t.changes, returned)
}

// change returns the command's revision, taking the next one on the first call.
// An operation calls it once it can no longer refuse. A tenant's first change
// gives it a record, and its default space an id.
func (t *txn) change() uint64 {
	if !t.changed {
		t.changed = true
		t.counters.Revision++
		if t.Tenant != "" && (t.space == 0 || t.space == publicSpace) && t.tenants.named(0, t.Tenant) == nil {
			tenant := &Tenant{Meta: Meta{Name: t.Tenant, Revision: t.Revision(), Created: t.wall, By: t.actor}}
			t.enlist(tenant)
			t.journal.touch(audience{tenant: t.Tenant}, t.Revision())
			t.space = t.spaceNamed(t.Space).ID
		}
	}
	return t.Revision()
}

// stamp marks a record as changed by this command, and so calls change.
func (t *txn) stamp(m *Meta) {
	if m.Revision == 0 && m.Created == 0 {
		m.Created = t.wall
	}
	m.Revision, m.By = t.change(), t.actor
}

// unlessGone passes on why a deletion cannot be made. That there is nothing to delete is no reason.
func (t *txn) unlessGone(err *Error) *Error {
	if err.Code != NotFound || t.format == firstFormat {
		return err
	}
	t.result.Repeated = true
	return nil
}

// mayChange checks the caller's right to edit a record that it sees, and ifRevision.
func (t *txn) mayChange(r described, ifRevision uint64) *Error {
	if !t.edits(r.meta()) {
		return refuse(Denied, "NOT_YOURS", "%s is only shared with tenant %q; a cluster admin can change it", r, t.Tenant)
	}
	return checkRevision(r, r.meta().Revision, ifRevision)
}

// settleAccess checks whom a record is for, given what it was before (nil if it
// is new). What a tenant makes in the public space is assigned to that tenant.
func (t *txn) settleAccess(m, before *Meta) *Error {
	var was Access
	switch {
	case before != nil:
		was = before.Access
	case m.Space == publicSpace && !t.Admin:
		if was.Tenant = t.Tenant; m.Tenant == "" {
			m.Tenant = t.Tenant
		}
	}
	switch {
	case m.Access == was:
	case m.Space != publicSpace:
		return refuse(Invalid, "INVALID_FIELD", "assignedTo and shared mean something only in the public space; leave them out")
	case !t.Admin:
		return refuse(Denied, "ADMIN_ONLY", "only a cluster admin can set assignedTo or shared")
	case m.Shared && m.Tenant != "":
		return refuse(Invalid, "INVALID_FIELD", "%q cannot be both shared and assigned to one tenant; clear one of the two", m.Name)
	case m.Tenant != "":
		_, err := t.tenants.find(t.View, 0, m.Tenant)
		return err
	}
	return nil
}
