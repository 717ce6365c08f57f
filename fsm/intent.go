package fsm

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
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
	// maxAsks bounds the questions of one command, over all its runs.
	maxAsks = 8 * MaxCount
)

// errAsking ends a run that has questions. It never reaches a caller.
var errAsking = &Error{Code: Unavailable, Reason: "DRIVER_PENDING", Message: "a driver has yet to answer"}

// Want is what a command needs from a driver.
type Want struct {
	Driver string  `cbor:"1,keyasint"`
	Space  SpaceID `cbor:"2,keyasint"`
	// Block is the block to carve from, and empty if an address is wanted.
	Block string `cbor:"3,keyasint,omitzero"`
	// Within has the block's prefixes, or the address's subnet.
	Within []netip.Prefix `cbor:"4,keyasint"`
	// Exact is zero if any prefix of Bits will do.
	Exact netip.Prefix `cbor:"5,keyasint,omitzero"`
	Bits  uint8        `cbor:"6,keyasint"`
	// EUI64 says that Exact is derived from MAC, and Gateway that it is the subnet's gateway.
	EUI64   bool `cbor:"7,keyasint,omitzero"`
	Gateway bool `cbor:"8,keyasint,omitzero"`
	// Name is an address's owner, or a subnet's name.
	Name     string `cbor:"9,keyasint,omitzero"`
	Hostname string `cbor:"10,keyasint,omitzero"`
	MAC      MAC    `cbor:"11,keyasint,omitzero"`
}

func (w *Want) equals(other *Want) bool {
	return w.Exact == other.Exact && w.Bits == other.Bits && w.Driver == other.Driver && w.Space == other.Space &&
		w.Block == other.Block && slices.Equal(w.Within, other.Within)
}

// Reply is what became of one question: a prefix or a refusal.
type Reply struct {
	Prefix  netip.Prefix `cbor:"1,keyasint,omitzero"`
	Refusal *Error       `cbor:"2,keyasint,omitzero"`
	// Doubt says that the key may hold something in spite of the refusal.
	Doubt bool `cbor:"3,keyasint,omitzero"`
}

func (r *Reply) wellFormed() bool {
	return r.Prefix.IsValid() != (r.Refusal != nil) && r.Prefix == r.Prefix.Masked()
}

// Ask is one question to a driver.
type Ask struct {
	Want Want `cbor:"1,keyasint"`
	// Key is the idempotency key. It is never used for another question.
	Key string `cbor:"2,keyasint"`
	// Reply is nil until there is one.
	Reply *Reply `cbor:"3,keyasint,omitzero"`
	// Rejected says why the reply's prefix cannot be used.
	Rejected string `cbor:"4,keyasint,omitzero"`
	// used marks the replies that the current run has taken.
	used bool
}

// Intent is a command that waits for drivers.
type Intent struct {
	// ID is the revision that recorded it.
	ID      uint64 `cbor:"1,keyasint"`
	Command []byte `cbor:"2,keyasint"`
	Asks    []Ask  `cbor:"3,keyasint"`
	// Awaits names the drivers that have yet to reply, in order.
	Awaits string `cbor:"4,keyasint,omitzero"`
	// For is set for an [Allocate]. Withdrawn says that its holder has released everything meanwhile.
	For       *intentHolder `cbor:"5,keyasint,omitzero" since:"2"`
	Withdrawn bool          `cbor:"6,keyasint,omitzero" since:"2"`
}

type intentHolder struct {
	Space SpaceID `cbor:"1,keyasint"`
	Holder
}

// withdrawIntents keeps an owner's requests that wait for a driver from being granted after its release.
func (t *txn) withdrawIntents(owner string, iface *string) {
	if t.intents.empty() {
		return
	}
	for _, in := range slices.Collect(filter(visiting(t, t.intents.all()), func(in *Intent) bool {
		return in.For != nil && !in.Withdrawn && in.For.Space == t.space && in.For.Tenant == t.Tenant && in.For.is(owner, iface)
	})) {
		t.change()
		withdrawn := *in
		withdrawn.Withdrawn = true
		t.intents.put(&withdrawn)
	}
}

func (in *Intent) needs(driver string) bool {
	return slices.ContainsFunc(in.Asks, func(a Ask) bool { return a.Want.Driver == driver })
}

func (s *State) waitingFor(driver string) (intents int) {
	for in := range s.intents.all() {
		if in.needs(driver) {
			intents++
		}
	}
	return intents
}

// Errands returns the open intents, the drivers that are owed a release, and a number that
// changes whenever either gains one.
func (s *State) Errands() (open []*Intent, owed []string, version uint64) {
	for d := range s.drivers.all() {
		if len(s.Releases(d.Name, "", 1)) > 0 {
			owed = append(owed, d.Name)
		}
	}
	return slices.Collect(s.intents.all()), owed, s.errands
}

// ErrandsSince reports whether the version of [State.Errands] has changed.
func (s *State) ErrandsSince(version uint64) bool { return s.errands != version }

// consult takes up to count of a driver's replies to w. Each must pass check, which says
// what is wrong with it, and takes it if nothing is. If there are too few, it returns why:
// the driver's refusal, or errAsking.
func (t *txn) consult(w Want, count int, check func(netip.Prefix) string) (refusal *Error) {
	if w.Space = t.space; t.skipDrivers && w.Exact.IsValid() {
		return nil
	}
	for i := 0; i < len(t.asks) && count > 0; i++ {
		a := &t.asks[i]
		if a.used || a.Reply == nil || !a.Want.equals(&w) {
			continue
		}
		if a.Reply.Refusal != nil {
			refusal = a.Reply.Refusal
			continue
		}
		switch p := a.Reply.Prefix; {
		case a.Rejected != "":
		case p.Bits() != int(w.Bits) || w.Exact.IsValid() && p != w.Exact:
			a.Rejected = "is not what was asked for"
		case !covers(w.Within, []netip.Prefix{p}):
			a.Rejected = "lies outside " + prefixList(w.Within)
		default:
			a.Rejected = check(p)
		}
		if a.used = a.Rejected == ""; a.used {
			count--
		} else {
			refusal = refuse(Precondition, "DRIVER_DRIFT", "driver %q granted something that %s; a cluster admin can run `allot driver sync`", w.Driver, a.Rejected)
		}
	}
	switch {
	case count == 0:
		return nil
	case refusal != nil:
		return refusal
	case len(t.asks)+count > maxAsks:
		return refuse(Invalid, "TOO_MANY", "this request needs more than %d answers from drivers; ask for fewer addresses", maxAsks)
	}
	for range count {
		t.asks = append(t.asks, Ask{Want: w})
	}
	return errAsking
}

// openIntent records a command whose run has left questions. It sets Result.Intent.
func (t *txn) openIntent(c *received) *Error {
	var drivers []string
	for _, a := range t.asks {
		if a.Reply == nil && !slices.Contains(drivers, a.Want.Driver) {
			drivers = append(drivers, a.Want.Driver)
		}
	}
	slices.Sort(drivers)
	awaits := strings.Join(drivers, " and ")
	if _, full := take(filter(t.intents.all(), func(in *Intent) bool { return in.Awaits == awaits }), maxWaiting-1); full {
		return refuse(Unavailable, "DRIVER_UNAVAILABLE", "%d requests wait for driver %s already; try again later", maxWaiting, awaits)
	}
	in := &Intent{ID: t.change(), Command: InFormat(c.Encode(), t.format), Asks: t.asks, Awaits: awaits}
	if op, ok := c.Operation.(*Allocate); ok && t.format > firstFormat {
		in.For = &intentHolder{Space: t.space, Holder: t.holder(op.Owner, op.Interface)}
	}
	for i := range in.Asks {
		if in.Asks[i].used = false; in.Asks[i].Key == "" {
			// The seed sets it apart from the keys of another cluster that had the same client name.
			in.Asks[i].Key = fmt.Sprintf("%d-%d-%016x", in.ID, i, t.seed)
		}
	}
	t.intents.put(in)
	t.errands++
	t.result = Result{Intent: in.ID}
	return nil
}

// Answer closes an intent. Its result is that of the intent's command.
type Answer struct {
	Intent uint64 `cbor:"1,keyasint"`
	// Replies has one for each question that had none, in order.
	Replies []Reply `cbor:"2,keyasint"`
}

// identity lets the first of two leaders' answers stand.
func (*Answer) identity() []byte { return nil }

// Command returns the answer as [Machine.AwaitAnswer] expects it.
func (op *Answer) Command() Command { return Internal(answerID(op.Intent), op) }

func answerID(intent uint64) string { return "intent-" + strconv.FormatUint(intent, 10) }

// Internal returns a command of the cluster's own. No caller has its tenant.
func Internal(requestID string, op Operation) Command {
	return Command{Caller: Caller{Scope: Scope{Space: Default}, RequestID: requestID}, Operation: op}
}

// AwaitAnswer returns the outcome of an intent's command, which may name another intent.
// It is there for as long as any outcome is remembered.
func (m *Machine) AwaitAnswer(ctx context.Context, intent uint64) (*Result, error) {
	key := newRequestKey("", answerID(intent))
	var outcome []byte
	if err := m.Await(ctx, func(s *State) bool {
		at, known := m.memory.byKey[key]
		if known {
			outcome = s.recall(s.outcomes.at(at))
		}
		return known
	}); err != nil {
		return nil, err
	}
	return DecodeResult(outcome)
}

func (op *Answer) apply(t *txn) *Error {
	in := t.intents.get(&Intent{ID: op.Intent})
	if in == nil {
		return refuse(NotFound, "INTENT_NOT_FOUND", "intent %d is closed", op.Intent)
	}
	c, err := decodeCommand(in.Command, CommandFormat)
	if err != nil {
		panic("fsm: an intent's command was read once, but now: " + err.Error())
	}
	asks, replies := slices.Clone(in.Asks), op.Replies
	for i := range asks {
		if asks[i].Reply != nil {
			continue
		}
		asks[i].Reply = &Reply{Refusal: refuse(Unavailable, "DRIVER_UNAVAILABLE", "driver %q gave no answer", asks[i].Want.Driver), Doubt: true}
		if len(replies) > 0 && replies[0].wellFormed() {
			asks[i].Reply = &replies[0]
		}
		replies = replies[min(1, len(replies)):]
	}
	t.intents.remove(in)

	// The rules are those of the answer's entry, which is when the state changes.
	again := new(txn)
	again.begin(t.State, c, t.wall)
	again.asks = asks
	if refusal := t.CheckToken(c.Token); refusal != nil {
		t.result = Result{Err: refusal}
	} else if in.Withdrawn {
		t.result = Result{Err: refuse(Precondition, "WITHDRAWN", "%s was released while this request waited for a driver; allocate afresh", in.For.Holder)}
	} else {
		t.result = *again.carryOut(c)
	}
	t.changed = again.changed
	if t.change(); t.result.Intent == 0 {
		t.settle(again.asks, t.result.Err == nil)
	}
	return nil
}

// settle turns the questions of a finished command into grants.
func (t *txn) settle(asks []Ask, succeeded bool) {
	grant := func(a *Ask) *Grant {
		return &Grant{Lot: Lot{Prefix: a.Reply.Prefix, Subnet: a.Want.Block != ""}, Driver: a.Want.Driver, Key: a.Key, Space: a.Want.Space, Block: a.Want.Block}
	}
	for i := range asks {
		a := &asks[i]
		if a.Reply == nil {
			continue
		}
		g := grant(a)
		if a.used && succeeded {
			t.adopt(g)
			continue
		}
		// A driver that granted something twice might free it for both keys.
		held := g.Prefix.IsValid() && t.inUse(g)
		if why := a.Rejected; why != "" || held {
			if why == "" {
				why = "is in use here"
			}
			t.noteRejection(g.Driver, Rejection{Key: g.Key, Lot: g.Lot, Why: why})
		}
		if !held && (g.Prefix.IsValid() || a.Reply.Doubt) {
			g.Releasing = true
			t.putGrant(g)
		}
	}
}

// inUse reports whether anything in g's space has some of its lot.
func (s *State) inUse(g *Grant) bool {
	if !g.Subnet {
		return s.occupied(g.Space, g.Prefix.Addr())
	}
	return first(s.subnetsOverlapping(g.Space, g.Prefix)) != nil || first(s.piecesOverlapping(g.Space, g.Block, g.Prefix)) != nil
}
