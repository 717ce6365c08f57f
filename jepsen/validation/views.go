package validation

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// A lifeCall is an operation in the space of leases, claims and floating addresses.
type lifeCall struct {
	*history.Op
	*history.LifeCall
}

func (c lifeCall) String() string { return c.Op.String() }

// mayHaveLanded is false only for a write that surely changed nothing.
func (c lifeCall) mayHaveLanded() bool {
	return c.Outcome == history.OK || c.Outcome == history.Unknown
}

// A slot holds one record or none: it is an address, or the owner of a claim.
type slot struct {
	address  netip.Addr
	claimant string
}

func slotOf(r history.Record) slot {
	if r.IsClaim() {
		return slot{claimant: r.Owner}
	}
	return slot{address: r.Address}
}

// A view is what an answer or a watch's message says of the state at one revision.
type view struct {
	witness  fmt.Stringer
	revision uint64
	// at is when it had arrived.
	at    time.Duration
	shown []history.Record
	empty []slot
	// These say that any address, or any claim, that is not shown is empty.
	allAddresses, allClaims bool
	// call is zero for a message.
	call lifeCall
}

func (v *view) String() string { return v.witness.String() }

// lists reports whether v would show s if it held anything.
func (v *view) lists(s slot) bool {
	if s.address.IsValid() {
		return v.allAddresses
	}
	return v.allClaims
}

// of returns what is in a slot, which is the zero record if it is empty.
func (v *view) of(s slot) (r history.Record, known bool) {
	if i := slices.IndexFunc(v.shown, func(r history.Record) bool { return slotOf(r) == s }); i >= 0 {
		return v.shown[i], true
	}
	return r, v.lists(s) || slices.Contains(v.empty, s)
}

// life indexes that space.
type life struct {
	// calls have every outcome, and byOwner has the writes among them.
	calls   []lifeCall
	byOwner map[string][]lifeCall
	// views are in the order of their arrival, and end with the final ones.
	views, final []*view
	watches      []*history.Watch
	least        minimum
}

func indexLife(r *run) *life {
	l := &life{byOwner: map[string][]lifeCall{}}
	if r.Lifecycle != nil {
		l.watches, l.least = r.Lifecycle.Watches, minimum(r.minPerKind())
	}
	for i := range r.Ops {
		detail, ok := r.Ops[i].Detail.(*history.LifeCall)
		if !ok {
			continue
		}
		c := lifeCall{&r.Ops[i], detail}
		if l.calls = append(l.calls, c); c.Write {
			l.byOwner[c.Owner] = append(l.byOwner[c.Owner], c)
		}
		if c.Acknowledged() {
			l.views = append(l.views, viewOfCall(c))
		}
	}
	for _, w := range l.watches {
		for i := range w.Messages {
			l.views = append(l.views, viewOfMessage(&w.Messages[i]))
		}
	}
	slices.SortStableFunc(l.views, func(a, b *view) int { return cmp.Compare(a.at, b.at) })
	for _, replica := range r.Final {
		for _, detail := range replica.Life {
			v := viewOfCall(lifeCall{finalOp(replica, "lifecycle", detail), detail})
			v.at = never
			l.final = append(l.final, v)
		}
	}
	l.views = append(l.views, l.final...)
	return l
}

// never is later than anything in a history.
const never = time.Duration(1<<63 - 1)

func viewOfCall(c lifeCall) *view {
	v := &view{witness: c, call: c, revision: c.Revision, at: c.End}
	switch {
	case c.Verb == history.Find && c.Reason() == allotv1.ReasonAddressNotHeld:
		v.empty = []slot{{address: c.Address}}
	case c.Reason() == allotv1.ReasonClaimNotFound, c.Verb == history.DeleteClaim && c.Outcome == history.OK && !c.Changed:
		v.empty = []slot{{claimant: c.Owner}}
	case c.Verb == history.Drop || c.Verb == history.DeleteClaim:
		for _, r := range c.Records {
			v.empty = append(v.empty, slotOf(r))
		}
	case c.Outcome == history.OK:
		v.shown, v.allAddresses, v.allClaims = c.Records, c.Verb == history.ListHeld, c.Verb == history.ListClaims
	}
	return v
}

func viewOfMessage(m *history.Message) *view {
	v := &view{witness: m, revision: m.Revision, at: m.At}
	for _, e := range m.Events {
		if e.Ends() {
			v.empty = append(v.empty, slotOf(e.Record))
		} else {
			v.shown = append(v.shown, e.Record)
		}
	}
	return v
}

// is reports whether v is the answer to a call with the given verb.
func (v *view) is(verb history.LifeVerb) bool { return v.call.Op != nil && v.call.Verb == verb }

// events returns those of a message.
func (v *view) events() []history.Event {
	if m, ok := v.witness.(*history.Message); ok {
		return m.Events
	}
	return nil
}
