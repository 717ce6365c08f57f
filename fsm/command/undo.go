package command

import (
	"cmp"
	"slices"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// The change log is not replicated state, so an Undo carries the changes that it reverses. It checks that their
// records are as those left them, and then runs the ordinary operations that put them back (undo_records.go).

const (
	// maxUndoWork ends a step after the revision that reaches it.
	maxUndoWork = 8192 * recordWork
	// maxWaitingUndoBytes bounds what an intent keeps of an Undo.
	maxWaitingUndoBytes = 256 << 10
)

// Undo reverses revisions, newest first. It may stop after any of them, but a refusal is for all. It sets Result.Undone.
type Undo struct {
	// Request digests what the caller asked for. A retry finds other revisions, and is known by this alone.
	Request   []byte           `cbor:"1,keyasint"`
	Revisions []LoggedRevision `cbor:"2,keyasint,omitempty"`
	// Role is the caller's.
	Role record.Role `cbor:"3,keyasint,omitzero"`
	// Run says that there may be nothing to do. Next is as in [Undone], once all of Revisions are reversed.
	Run  bool   `cbor:"4,keyasint,omitzero"`
	Next uint64 `cbor:"5,keyasint,omitzero"`
	// Refusal is one that the node has found beforehand. It goes through the log since the request may be
	// the retry of one that succeeded, which only the retry memory knows.
	Refusal *record.Error `cbor:"6,keyasint,omitzero"`

	blocked *record.Change
}

// LoggedRevision is the changes of one revision, in order.
type LoggedRevision struct {
	Revision uint64 `cbor:"1,keyasint"`
	// Wall is in Unix nanoseconds.
	Wall    int64    `cbor:"2,keyasint,omitzero"`
	Changes [][]byte `cbor:"3,keyasint,omitempty"`
}

// NewLoggedRevision keeps what an [Undo] needs of the changes of one revision.
func NewLoggedRevision(changes []*record.Change) LoggedRevision {
	r := LoggedRevision{Revision: changes[0].Revision, Wall: changes[0].Wall}
	for _, c := range changes {
		// A lease is never shortened, since its holder relies on it. What a rule has grown, it gives back by itself.
		if c.Type != record.Renewed && c.Operation != record.Grow {
			r.Changes = append(r.Changes, appendForUndo(nil, c))
		}
	}
	return r
}

func appendForUndo(dst []byte, c *record.Change) []byte {
	bare := record.Change{
		Type: c.Type, Before: c.Before, After: c.After, Tenant: c.Tenant, TenantID: c.TenantID, Part: c.Part, Operation: c.Operation,
	}
	if c.Subnet != nil {
		bare.Subnet = &record.SubnetInfo{Name: c.Subnet.Name, Gateway: c.Subnet.Gateway}
	}
	return query.AppendChange(dst, &bare)
}

// loggedChangeOverhead is what a change takes in a command beyond its own bytes.
const loggedChangeOverhead = 3

// Bytes is about what it takes in a command.
func (r *LoggedRevision) Bytes() int {
	bytes := 32
	for _, data := range r.Changes {
		bytes += loggedChangeOverhead + len(data)
	}
	return bytes
}

func (r *LoggedRevision) decode() (changes []*record.Change, refusal *record.Error) {
	for _, data := range r.Changes {
		c, err := query.DecodeChange(data, r.Revision, r.Wall)
		if err != nil || c.Before != nil && c.After != nil && keyOf(c.Before) != keyOf(c.After) && c.Operation != record.Rename {
			return nil, cannotUndo("one of its changes is of a sort that this release cannot reverse")
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// Undone is how far an [Undo] got.
type Undone struct {
	// Revisions counts those that it reversed, and Changes what that took.
	Revisions uint32 `cbor:"1,keyasint,omitzero"`
	Changes   uint32 `cbor:"2,keyasint,omitzero"`
	// Next is the revision before which the rest of the run lies, and zero if there is none.
	Next uint64 `cbor:"3,keyasint,omitzero"`
}

// Blocked returns the change at which the operation was refused when it last ran, or nil.
func (op *Undo) Blocked() *record.Change { return op.blocked }

func (op *Undo) identity() []byte { return op.Request }

func cannotUndo(format string, args ...any) *record.Error {
	return record.Precondition.Errorf(record.ReasonCannotUndo, format, args...)
}

// UndoRefusal returns err as the reason why a revision cannot be undone.
func UndoRefusal(revision uint64, err *record.Error) *record.Error {
	return err.Code.Errorf(err.Reason, "revision %d cannot be undone: %s", revision, err.Message)
}

func (op *Undo) apply(t *txn) *record.Error {
	if op.Refusal != nil {
		return op.Refusal
	}
	done, first := Undone{Next: op.Next}, len(t.changes)
	for i := range op.Revisions {
		r := &op.Revisions[i]
		t.change()
		t.collect()
		start, changes := t.Savepoint(), len(t.changes)
		err := op.reverse(t, r)
		// A revision that concerns a token or a driver is a step of its own: see [TokenChange], and recordGrants,
		// which takes all that a driver has granted to be in use at the end.
		alone := len(t.calls) > 0 || r.revocation() != nil
		switch {
		case alone && i > 0:
			t.Rollback(start)
			t.changes, t.calls, err = t.changes[:changes], nil, nil
		case err == errDriverPending && r.Bytes() > maxWaitingUndoBytes:
			err = record.Invalid.Errorf(record.ReasonTooMany, "it is too large to wait for a driver; allocate its addresses afresh")
		case err == errDriverPending:
			return err
		default:
			done.Revisions++
		}
		if err != nil {
			return UndoRefusal(r.Revision, err)
		}
		if int(done.Revisions) < len(op.Revisions) && (alone || t.work >= maxUndoWork) {
			done.Next = op.Revisions[done.Revisions-1].Revision
			break
		}
	}
	for i := first; i < len(t.changes); i++ {
		if t.changes[i].Revision = t.Revision(); query.IsLogged(&t.changes[i]) {
			done.Changes++
		}
	}
	if done.Changes == 0 && !op.Run && len(op.Revisions) > 0 {
		return UndoRefusal(op.Revisions[0].Revision,
			cannotUndo("nothing of it is left to reverse; a lease is never shortened, a cooldown that has run out stays over, "+
				"and growth follows its rule"))
	}
	t.result = Result{Undone: done}
	return nil
}

// revocation returns the token that reversing r would revoke, or nil.
func (r *LoggedRevision) revocation() *record.Revocation {
	const most = 2 // A token's revision may also give its tenant a record.
	if len(r.Changes) > most {
		return nil
	}
	changes, _ := r.decode()
	for _, c := range changes {
		if k, ok := c.After.(*record.Token); ok {
			return &record.Revocation{Tenant: k.Tenant, Name: k.Name}
		}
	}
	return nil
}

// reversal is the undoing of one part of a revision. What is said here of the revision is about that part.
type reversal struct {
	*txn
	op       *Undo
	revision *LoggedRevision
	// caller is the command's own scope. The txn's follows the record at hand.
	caller query.Scope
	// net has, for each record, the change from before the revision to after it. order has the same, oldest first.
	net   map[recordKey]*record.Change
	order []*record.Change
	// pending says that a driver has yet to answer. The run goes on, to gather all questions.
	pending bool
}

// reverse undoes the parts of a revision, last first.
func (op *Undo) reverse(t *txn, r *LoggedRevision) *record.Error {
	changes, err := r.decode()
	op.blocked = nil
	for end := len(changes); end > 0 && err == nil; {
		start := end - 1
		for start > 0 && changes[start-1].Part == changes[start].Part {
			start--
		}
		u := &reversal{txn: t, op: op, revision: r, caller: t.Scope, net: map[recordKey]*record.Change{}}
		err, end = u.run(changes[start:end]), start
	}
	return err
}

func (u *reversal) run(changes []*record.Change) *record.Error {
	space := u.SpaceID
	defer func() { u.Scope, u.SpaceID, u.importing, u.undoing = u.caller, space, false, 0 }()
	u.undoing = u.revision.Revision
	// What was there may be older than its block's rules, or than the draining of its subnet.
	u.importing = u.op.Role >= record.TenantAdmin
	u.work += recordWork * len(changes)
	u.beginPart(opposite(changes[0].Operation))

	// A tenant's first write also gives it a record, with which its change log would go.
	var tenant *record.Change
	if len(changes) > 1 && changes[0].Before == nil && query.KindOf(changes[0].After) == "tenant" {
		tenant, changes = changes[0], changes[1:]
	}
	for _, c := range changes {
		if known := u.net[keyOf(c.Record())]; known != nil {
			known.After = c.After
		} else {
			u.order = append(u.order, new(*c))
			u.net[keyOf(c.Record())] = u.order[len(u.order)-1]
		}
	}
	if changes = u.passOverDeparted(changes); len(changes) == 0 {
		return nil
	}
	for _, c := range changes {
		if err := u.check(c); err != nil {
			u.op.blocked = c
			return err
		}
	}
	if err := u.putBack(changes); err != nil {
		return err
	}
	if tenant != nil && u.caller.Admin && sameContent(u.current(tenant.After), tenant.After) {
		u.removeUnusedTenant(tenant)
	}
	return nil
}

func (u *reversal) putBack(changes []*record.Change) *record.Error {
	type phase struct {
		changes []*record.Change
		do      func(*record.Change) *record.Error
	}
	// A claim rules what its holder may get, and a cooldown gives way to a holder, so those come before and after the rest.
	phases := []phase{{u.order, u.withdrawClaim}, {changes, u.restore}, {u.order, u.restoreClaim}, {u.order, u.restoreCooldown}}
	if whole := u.reverseWhole(changes[0]); whole != nil {
		phases = []phase{{u.order[:1], whole}}
	}
	slices.Reverse(changes)
	for _, phase := range phases {
		for _, c := range phase.changes {
			if err := u.step(c, phase.do); err != nil && !u.pending {
				u.op.blocked = cmp.Or(u.op.blocked, c)
				return err
			}
		}
	}
	if u.pending {
		return errDriverPending
	}
	return nil
}

// check says whether the caller may reverse a change, and whether its record is as the revision left it.
func (u *reversal) check(c *record.Change) *record.Error {
	r := c.Record()
	switch role := u.roleFor(c); {
	case !u.ReachesChange(c):
		return u.OutOfScope("a part of it")
	case !u.SeesChange(c):
		return record.Denied.Errorf(record.ReasonAdminOnly, "it is not tenant %q's; a cluster admin can undo it", u.Tenant)
	case role == 0:
		return cannotUndo("a change to a %s has no reverse", query.KindOf(r))
	case u.op.Role < role:
		return record.Denied.Errorf(record.ReasonRoleRequired,
			"reversing the change to %s needs the role %s, and yours is %s; use another credential", nameOf(r), role, u.op.Role)
	case Stands(c):
		return cannotUndo("an undo never revives or suspends a token; create a new one, or revoke this one")
	}
	now, left := u.current(r), u.net[keyOf(r)].After
	if _, timer := r.(*record.Cooldown); timer || sameContent(now, left) {
		return nil
	}
	if _, token := r.(*record.Token); token && now == nil && u.op.Run {
		return nil
	}
	return changedSince(r, now, left)
}

// Stands reports whether a change is one to a token that no undo reverses.
func Stands(c *record.Change) bool {
	k, ok := c.Record().(*record.Token)
	return ok && (c.Before != nil || k.Revoked)
}

func changedSince(r, now, left any) *record.Error {
	what := "has changed since"
	switch _, address := r.(*record.Allocation); {
	case now == nil && address:
		what = "has been released since"
	case now == nil:
		what = "has been deleted since"
	case left == nil && address:
		what = "has a holder again"
	case left == nil:
		what = "exists again"
	}
	return record.Precondition.Errorf(record.ReasonChangedSince, "%s %s; undo the later change first", nameOf(r), what)
}

// step runs a part of the reversal, and takes its changes. It refuses if that has changed a record that the revision did not.
func (u *reversal) step(c *record.Change, do func(*record.Change) *record.Error) *record.Error {
	u.result = Result{}
	from := len(u.changes)
	err := do(c)
	if excused := u.result.Excused; err == nil && excused != nil && excused.Reason != record.ReasonNoSubnetForHost {
		err = excused // An import is spared these rules, but an undo is not. A host's labels may change under its addresses.
	}
	if u.pending = u.pending || err == errDriverPending; err != nil {
		return err
	}
	u.collect()
	u.changes = u.changes[:from+len(joinChanges(u.changes[from:]))]
	if err := u.checkChanges(u.changes[from:]); err != nil {
		return err
	}
	for i := from; i < len(u.changes); i++ {
		made := &u.changes[i]
		made.Undoes, made.Revision = u.revision.Revision, u.Revision()
		if _, timer := made.Record().(*record.Cooldown); !timer && made.Operation != record.Grow && query.IsLogged(made) &&
			u.net[keyOf(made.Record())] == nil {
			u.op.blocked = &record.Change{Revision: c.Revision, After: made.Record()}
			return record.Precondition.Errorf(record.ReasonChangedSince,
				"reversing the change to %s would also change %s, which came to depend on it; undo the later change first",
				nameOf(c.Record()), nameOf(made.Record()))
		}
	}
	return nil
}

// joinChanges makes one of the successive writes to a record, such as an operation's and the one that gives it back its age.
func joinChanges(changes []record.Change) []record.Change {
	joined := changes[:0]
	for _, c := range changes {
		last := len(joined) - 1
		if last < 0 || joined[last].After == nil || c.Before == nil || query.KindOf(c.Before) == "" ||
			keyOf(joined[last].After) != keyOf(c.Before) || joined[last].Part != c.Part {
			joined = append(joined, c)
			continue
		}
		if c.Before = joined[last].Before; c.Before == nil {
			c.Type = record.Created
		}
		if joined[last] = c; c.Before == nil && c.After == nil {
			joined = joined[:last]
		}
	}
	return joined
}

// enter acts in the tenant and the space of a change. Only a cluster admin sees another tenant's.
func (u *reversal) enter(c *record.Change) *record.Error {
	u.Scope = u.caller
	if _, own := c.Record().(*record.Tenant); c.Tenant != "" && !own {
		if n := u.Tenants.Named(0, c.Tenant); n == nil || n.DefaultSpace != c.TenantID {
			return record.Precondition.Errorf(record.ReasonChangedSince, "tenant %q has been deleted since; undo that first", c.Tenant)
		}
		u.Tenant = c.Tenant
	}
	key := keyOf(c.Record())
	if u.Admin { // A cluster admin's token lies among some tenant's, though it is the cluster's.
		u.Tenant = cmp.Or(key.holder.Tenant, u.Tenant)
	}
	id := key.space
	if id == 0 {
		u.Space = record.Default
		return u.Enter()
	}
	space := u.SpaceWithID(id)
	if space == nil {
		return record.Precondition.Errorf(record.ReasonChangedSince,
			"the space of %s has been deleted since; undo that first", nameOf(c.Record()))
	}
	u.Space, u.SpaceID = space.Name, id
	return nil
}

// removeUnusedTenant takes back the record that a first write gave its tenant, unless something needs it by now.
func (u *reversal) removeUnusedTenant(c *record.Change) {
	u.net[keyOf(c.After)] = c
	start, changes := u.Savepoint(), len(u.changes)
	if u.step(c, u.restore) != nil {
		u.Rollback(start)
		u.changes = u.changes[:changes]
	}
}
