package command

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// A command that needs a driver's word runs twice. The first run gathers its questions, changes
// nothing, and leaves an intent. The leader puts the questions to the drivers, and commits an
// Answer, which runs the command again, against the state as it is by then. That run may have
// further questions, as when a network falls back to its next subnet. Whatever the last run
// does not use is given back.

const (
	// maxWaiting bounds the intents that wait for the same drivers, so that a slow one ties up
	// little, and leaves room at another that some of its requests need too.
	maxWaiting = 1024
	// maxDriverCalls bounds the questions of one command, over all its runs.
	maxDriverCalls = 8 * record.MaxCount
)

// errDriverPending ends a run that has questions. It never reaches a caller.
var errDriverPending = &record.Error{Code: record.Unavailable, Reason: record.ReasonDriverPending, Message: "a driver has yet to answer"}

// withdrawIntents keeps an owner's requests that wait for a driver from being granted after its release.
func (t *txn) withdrawIntents(owner string, iface *string) {
	if t.Intents.Empty() {
		return
	}
	for _, in := range slices.Collect(seq.Filter(countWork(t, t.Intents.All()), func(in *record.Intent) bool {
		return in.For != nil && !in.Withdrawn && in.For.Space == t.SpaceID && in.For.Tenant == t.Tenant && in.For.Is(owner, iface) &&
			(!t.Limits.WithinSpace() || commandOf(in).Limits.Key() == t.Limits.Key()) // Another's may be for any subnet.
	})) {
		t.change()
		withdrawn := *in
		withdrawn.Withdrawn = true
		t.Intents.Put(&withdrawn)
	}
}

// awaited returns an intent's Awaits.
func awaited(calls []record.DriverCall) string {
	var drivers []string
	for _, a := range calls {
		if a.Reply == nil && !slices.Contains(drivers, a.Request.Driver) {
			drivers = append(drivers, a.Request.Driver)
		}
	}
	slices.Sort(drivers)
	return strings.Join(drivers, " and ")
}

func commandOf(in *record.Intent) *Received {
	c, err := Decode(in.Command, record.CommandFormat)
	if err != nil {
		panic("command: an intent's command was read once, but now: " + err.Error())
	}
	return c
}

// openIntent records a command whose run has left questions. It sets Result.Intent.
func (t *txn) openIntent(c *Received) *record.Error {
	awaits := awaited(t.calls)
	if _, full := seq.Take(seq.Filter(t.Intents.All(), func(in *record.Intent) bool { return in.Awaits == awaits }), maxWaiting-1); full {
		return record.Unavailable.Errorf(record.ReasonDriverUnavailable,
			"%d requests wait for driver %s already; try again later", maxWaiting, awaits)
	}
	in := &record.Intent{ID: t.change(), Command: InFormat(c.Encode(), t.Format()), Calls: t.calls, Awaits: awaits}
	if op, ok := c.Operation.(*Allocate); ok && t.HasFormat(2) {
		in.For = &record.IntentHolder{Space: t.SpaceID, Holder: t.HolderOf(op.Owner, op.Interface)}
	}
	for i := range in.Calls {
		if in.Calls[i].Used = false; in.Calls[i].Key == "" {
			// The seed sets it apart from the keys of another cluster that had the same client name.
			in.Calls[i].Key = fmt.Sprintf("%d-%d-%016x", in.ID, i, t.seed)
		}
	}
	t.Intents.Put(in)
	t.result = Result{Intent: in.ID}
	return nil
}

// Answer closes an intent. Its result is that of the intent's command.
type Answer struct {
	Intent uint64 `cbor:"1,keyasint"`
	// Replies has one for each question that had none, in order.
	Replies []record.DriverReply `cbor:"2,keyasint"`
}

// identity lets the first of two leaders' answers stand.
func (*Answer) identity() []byte { return nil }

// Command returns the answer under its [AnswerID].
func (op *Answer) Command() Command { return Internal(AnswerID(op.Intent), op) }

// AnswerID returns the request id under which the outcome of an intent's command is remembered.
func AnswerID(intent uint64) string { return "intent-" + strconv.FormatUint(intent, 10) }

func (op *Answer) apply(t *txn) *record.Error {
	in := t.Intents.Get(&record.Intent{ID: op.Intent})
	if in == nil {
		return record.NotFound.Errorf(record.ReasonIntentNotFound, "intent %d is closed", op.Intent)
	}
	c := commandOf(in)
	calls, replies := slices.Clone(in.Calls), op.Replies
	for i := range calls {
		if calls[i].Reply != nil {
			continue
		}
		silence := record.Unavailable.Errorf(record.ReasonDriverUnavailable, "driver %q gave no answer", calls[i].Request.Driver)
		calls[i].Reply = &record.DriverReply{Refusal: silence, InDoubt: true}
		if len(replies) > 0 && replies[0].WellFormed() {
			calls[i].Reply = &replies[0]
		}
		replies = replies[min(1, len(replies)):]
	}
	t.Intents.Delete(in)
	t.collect()

	// The rules are those of the answer's entry, which is when the state changes.
	again := new(txn)
	again.begin(t.State, c, t.wall)
	again.calls = calls
	if refusal := t.CheckToken(c.Token); refusal != nil {
		t.result = Result{Err: refusal}
	} else if in.Withdrawn {
		t.result = Result{Err: record.Precondition.Errorf(record.ReasonWithdrawn,
			"%s was released while this request waited for a driver; allocate afresh", in.For.Holder)}
	} else {
		again.execute(c)
		t.result = again.result
	}
	t.changed, t.updates, t.origin, t.cause = again.changed, again.updates, again.origin, again.cause
	t.part, t.operation, t.automatic = again.part, again.operation, again.automatic
	t.changes = append(t.changes, again.changes...)
	if t.change(); t.result.Intent == 0 {
		t.recordGrants(again.calls, t.result.Err == nil)
	}
	return nil
}

// recordGrants turns the questions of a finished command into grants.
func (t *txn) recordGrants(calls []record.DriverCall, succeeded bool) {
	for _, a := range calls {
		if a.Reply == nil {
			continue
		}
		g := &record.Grant{
			GrantedRange: record.GrantedRange{Prefix: a.Reply.Prefix, Subnet: a.Request.Block != ""},
			Driver:       a.Request.Driver, Key: a.Key, Space: a.Request.Space, Block: a.Request.Block,
		}
		if a.Used && succeeded {
			t.addGrant(g)
			continue
		}
		// A driver that granted something twice might free it for both keys.
		held := g.Prefix.IsValid() && t.RangeIsInUse(g)
		if a.Rejected != "" || held {
			t.noteRejection(g.Driver, record.Rejection{Key: g.Key, Range: g.GrantedRange, Why: cmp.Or(a.Rejected, "is in use here")})
		}
		if !held && (g.Prefix.IsValid() || a.Reply.InDoubt) {
			g.Releasing = true
			t.Grants.Put(g)
		}
	}
}
