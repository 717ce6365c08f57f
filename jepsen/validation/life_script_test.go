package validation

import (
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

type record = history.Record

// A lifeScript writes a history of leases, claims and floating addresses by hand.
// Each step takes 10 ms, and each change takes the next revision and goes to two
// watchers. Host a has 10.0.0.16/28, and host b 10.0.0.32/28.
type lifeScript struct {
	ops      []*history.Op
	final    []*history.LifeCall
	watches  []*history.Watch
	now      time.Duration
	revision uint64
	least    int

	// What stands after the opening.
	lease, fixed, spare, floating record
}

// newLifeScript opens with one of everything that a run must show.
func newLifeScript() *lifeScript {
	s := &lifeScript{watches: []*history.Watch{{Last: true}, {Watcher: 1, Last: true}}}
	s.list()
	old := s.take("old", 2, time.Second)
	pending := s.claim("c0")
	claim, held := s.bind(pending, "a", 17)
	s.now += time.Second
	s.expire(old, held, claim)
	s.fixed, s.spare = s.take("fixed", 8, 0), s.take("spare", 9, 0)
	free := record{Address: address(12), Owner: "floating", Floating: true, Revision: s.revision + 1}
	s.write(history.LifeCall{Owner: free.Owner}, history.Created, free)
	s.floating = s.move(free, s.fixed.Address)
	s.refused(history.LifeCall{Verb: history.Move, Address: free.Address, IfRevision: free.Revision}, allotv1.ReasonRevisionMismatch)
	s.find(s.fixed, s.floating)
	s.lease = s.take("lease", 2, time.Second)
	return s
}

func (s *lifeScript) call(call history.LifeCall) *history.Op {
	op := &history.Op{Write: call.Verb < history.Find, Start: s.now, End: s.now + 5*time.Millisecond, Revision: s.revision, Detail: &call}
	s.ops, s.now = append(s.ops, op), s.now+10*time.Millisecond
	return op
}

func (s *lifeScript) last() lifeCall {
	op := s.ops[len(s.ops)-1]
	return lifeCall{op, op.Detail.(*history.LifeCall)}
}

// send takes a revision. Watchers are on another node for each.
func (s *lifeScript) send(change history.Change, records ...record) {
	s.revision++
	for _, w := range s.watches {
		m := history.Message{Node: []string{"n1", "n2"}[s.revision%2], At: s.now + time.Millisecond, Revision: s.revision}
		for _, r := range records {
			e := history.Event{Change: change, Record: r}
			if change == history.Updated && !r.IsClaim() && !r.Floating {
				e.Change = history.Created // by a binding
			}
			m.Events = append(m.Events, e)
		}
		w.Messages = append(w.Messages, m)
	}
}

// unsend takes the events of the last revision from some watchers.
func (s *lifeScript) unsend(watchers ...int) {
	for _, i := range watchers {
		s.sent(i).Events = nil
	}
}

func (s *lifeScript) sent(watcher int) *history.Message {
	messages := s.watches[watcher].Messages
	return &messages[len(messages)-1]
}

func (s *lifeScript) write(call history.LifeCall, change history.Change, records ...record) {
	s.send(change, records...)
	call.Records = records
	s.call(call).Changed = true
}

func (s *lifeScript) refused(call history.LifeCall, reason string) {
	op := s.call(call)
	op.Outcome, op.Error = history.Refused, &history.Error{Reason: reason}
}

// lose takes the answer away from the last operation.
func (s *lifeScript) lose(outcome history.Outcome) {
	c := s.last()
	c.Outcome, c.Changed, c.Records = outcome, false, nil
}

func (s *lifeScript) take(owner string, last byte, ttl time.Duration) record {
	r := record{Address: address(last), Owner: owner, Timed: ttl > 0, Revision: s.revision + 1}
	s.write(history.LifeCall{Owner: owner, TTL: ttl}, history.Created, r)
	return r
}

func (s *lifeScript) renew(r record) record {
	r.Revision = s.revision + 1
	s.write(history.LifeCall{Verb: history.Renew, Owner: r.Owner, TTL: time.Second}, history.Renewed, r)
	return r
}

func (s *lifeScript) drop(r record) {
	s.write(history.LifeCall{Verb: history.Drop, Owner: r.Owner}, history.Deleted, r)
}

func (s *lifeScript) expire(records ...record) { s.send(history.Expired, records...) }

func (s *lifeScript) move(f record, to netip.Addr) record {
	call := history.LifeCall{Verb: history.Move, Address: f.Address, Fixed: to, IfRevision: f.Revision}
	f.Fixed, f.Revision = to, s.revision+1
	s.write(call, history.Updated, f)
	return f
}

func (s *lifeScript) claim(owner string) record {
	r := record{Owner: owner, Timed: true, Revision: s.revision + 1}
	s.write(history.LifeCall{Verb: history.CreateClaim, Owner: owner, TTL: time.Second}, history.Created, r)
	return r
}

func (s *lifeScript) bind(pending record, host string, last byte) (claim, held record) {
	claim = record{Owner: pending.Owner, Host: host, Revision: s.revision + 1}
	held = record{Address: address(last), Owner: claim.Owner, Host: host, Timed: true, Revision: claim.Revision}
	s.write(history.LifeCall{Verb: history.BindClaim, Owner: claim.Owner, Host: host, TTL: time.Second}, history.Updated, claim, held)
	return claim, held
}

func (s *lifeScript) getClaim(records ...record) {
	s.call(history.LifeCall{Verb: history.GetClaim, Owner: records[0].Owner, Records: records})
}

func (s *lifeScript) find(records ...record) {
	s.call(history.LifeCall{Verb: history.Find, Address: records[0].Address, Records: records})
}

func (s *lifeScript) list(records ...record) {
	s.call(history.LifeCall{Verb: history.ListHeld, Records: records})
}

// standing returns the permanent records, and some more.
func (s *lifeScript) standing(more ...record) []record {
	return append([]record{s.fixed, s.spare, s.floating}, more...)
}

// finish lets the opening's lease run out, and lists what is left.
func (s *lifeScript) finish(left ...record) {
	s.now += time.Second
	s.expire(s.lease)
	s.end(left...)
}

func (s *lifeScript) end(left ...record) {
	s.final = []*history.LifeCall{{Verb: history.ListHeld, Records: s.standing(left...)}}
}

// failures returns the lifecycle's checks that have a violation.
func (s *lifeScript) failures() []Check {
	h := &history.History{
		Final: []history.Replica{{Node: "n1", Revision: s.revision, Life: s.final}},
		Lifecycle: &history.Lifecycle{Watches: s.watches, Racks: map[string]netip.Prefix{
			"a": netip.PrefixFrom(address(16), 28), "b": netip.PrefixFrom(address(32), 28),
		}},
	}
	for _, op := range s.ops {
		h.Ops = append(h.Ops, *op)
	}
	return slices.DeleteFunc(Validate(h, Config{MinAcknowledged: 1000 * s.least}), func(c Check) bool {
		return len(c.Violations) == 0 || !slices.Contains([]string{early, endless, bindOnce, oneTarget, watched}, c.Name)
	})
}
