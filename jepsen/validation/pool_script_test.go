package validation

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

type entry = history.Entry

// A poolScript writes the history of one pool by hand. Its operations begin a second
// apart and take half a second, and the cooldown is ten seconds.
type poolScript struct {
	pool     history.Pool
	ops      []*history.Op
	now      time.Duration
	revision uint64
	final    []history.Replica
	pools    history.Pools
}

func (s *poolScript) add(call history.PoolCall) *history.Op {
	call.Pool = s.pool
	write := call.Verb < history.ListHolds
	s.now += time.Second
	s.ops = append(s.ops, &history.Op{
		Start: s.now, End: s.now + time.Second/2, Revision: s.revision, Write: write, Linearizable: !write, Detail: &call,
	})
	return s.last()
}

func (s *poolScript) last() *history.Op { return s.ops[len(s.ops)-1] }

func (s *poolScript) call() *history.PoolCall { return s.last().Detail.(*history.PoolCall) }

// made returns an entry of the next revision.
func (s *poolScript) made(owner string, last byte, reservation bool) entry {
	s.revision++
	return entry{Assignment: history.Assignment{Address: address(last), Owner: owner, Reserved: reservation}, Revision: s.revision}
}

func (s *poolScript) hold(owner string, last byte) entry { return s.holdIn("", owner, last) }

func (s *poolScript) holdIn(scope, owner string, last byte) entry {
	e := s.made(owner, last, false)
	e.Scope = scope
	s.askAgain(e)
	return e
}

func (s *poolScript) askAgain(e entry) {
	s.add(history.PoolCall{Verb: history.Hold, Owner: e.Owner, Scope: e.Scope, Entries: []entry{e}})
}

func (s *poolScript) reservation(owner string, last byte) entry {
	e := s.made(owner, last, true)
	s.add(history.PoolCall{Verb: history.Reserve, Owner: owner, Entries: []entry{e}})
	return e
}

func (s *poolScript) end(e entry) {
	s.revision++
	if e.Reserved {
		s.add(history.PoolCall{Verb: history.Unreserve, Address: e.Address, IfRevision: e.Revision, Entries: []entry{e}})
	} else {
		s.add(history.PoolCall{Verb: history.Free, Owner: e.Owner, IfRevision: e.Revision, Entries: []entry{e}})
	}
}

func (s *poolScript) refused(owner string, last byte, reason string) {
	op := s.add(history.PoolCall{Verb: history.Hold, Owner: owner, Address: address(last)})
	op.Outcome, op.Error = history.Refused, &history.Error{Reason: reason}
}

// lose takes the answer away from the last operation.
func (s *poolScript) lose(outcome history.Outcome) {
	op, call := s.last(), s.call()
	op.Outcome, op.Revision, op.Error, call.Entries, call.Written = outcome, 0, &history.Error{Code: "unavailable"}, nil, false
	for i := range call.Rows {
		call.Rows[i].Outcome = ""
	}
}

func (s *poolScript) listings(entries []entry) []*history.PoolCall {
	return []*history.PoolCall{
		{Pool: s.pool, Verb: history.ListHolds, Entries: slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
			return e.Reserved
		})},
		{Pool: s.pool, Verb: history.ListReservations, Entries: slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
			return !e.Reserved
		})},
	}
}

func (s *poolScript) list(entries ...entry) {
	for _, call := range s.listings(entries) {
		s.add(*call)
	}
}

func (s *poolScript) finish(entries ...entry) {
	s.final = []history.Replica{{Node: "n1", Revision: s.revision, Pools: s.listings(entries)}}
	s.pools.Quiet, s.pools.Finished = s.now+time.Second, s.now+2*time.Second
}

// A poolCase goes on from a sound beginning that has enough of everything.
type poolCase struct {
	name  string
	write func(*poolScript)
	// want is part of a violation, or empty if the history is sound.
	want string
	// unproven says that the violation blames the run, not the product.
	unproven bool
}

// runPoolCases also requires the check to blame the run, not the product, if the
// beginning is missing.
func runPoolCases(t *testing.T, pool history.Pool, name string, needs int, begin func(*poolScript), cases []poolCase) {
	t.Helper()
	judge := func(steps ...func(*poolScript)) Check {
		s := &poolScript{pool: pool, pools: history.Pools{Cooldown: 10 * time.Second}}
		for _, step := range steps {
			step(s)
		}
		h := &history.History{Final: s.final, Pools: &s.pools}
		for _, op := range s.ops {
			h.Ops = append(h.Ops, *op)
		}
		checks := Validate(h, Config{})
		return checks[slices.IndexFunc(checks, func(c Check) bool { return c.Name == name })]
	}
	for _, c := range cases {
		check := judge(begin, c.write)
		if c.want == "" && len(check.Violations) > 0 {
			t.Errorf("%s: got %q, want no violation", c.name, check.Violations)
		}
		if c.want != "" && (!strings.Contains(strings.Join(check.Violations, "\n"), c.want) || check.Unsafe() == c.unproven) {
			t.Errorf("%s: got %q, want %q", c.name, check.Violations, c.want)
		}
	}
	if check := judge(func(s *poolScript) { s.finish() }); len(check.Violations) != needs || check.Unsafe() {
		t.Errorf("no traffic: got %q, want %d complaints about the run", check.Violations, needs)
	}
	if check := judge(begin); !strings.Contains(strings.Join(check.Violations, "\n"), "no final listing") || check.Unsafe() {
		t.Errorf("no final state: got %q, want a complaint about the run", check.Violations)
	}
}
