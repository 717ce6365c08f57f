package validation

import (
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestReservations(t *testing.T) {
	var reservation entry
	runPoolCases(t, history.Reserved, "reservations hold", 2, func(s *poolScript) {
		reservation = s.reservation("a", 2)
		s.refused("b", 2, allotv1.ReasonAddressReserved)
		s.end(s.hold("a", 2))
	}, []poolCase{
		{name: "it lasts", write: func(s *poolScript) { s.list(reservation); s.finish(reservation) }},
		{name: "it is deleted", write: func(s *poolScript) { s.end(reservation); s.finish(s.hold("b", 2), s.hold("a", 3)) }},
		{
			name:  "an open deletion lands",
			write: func(s *poolScript) { s.end(reservation); s.lose(history.Unknown); s.finish(s.hold("b", 2)) },
		},
		{name: "an open deletion lands late", write: func(s *poolScript) {
			s.end(reservation)
			s.lose(history.Unknown)
			s.list(reservation)
			s.revision++
			s.finish()
		}},
		{
			name:  "an open reservation lands",
			write: func(s *poolScript) { b := s.reservation("b", 3); s.lose(history.Unknown); s.finish(reservation, b) },
		},
		{name: "an old listing lacks it", write: func(s *poolScript) { s.list(); s.last().Revision = 0; s.finish(reservation) }},

		{name: "a stranger gets it", write: func(s *poolScript) { s.hold("b", 2) }, want: "began while"},
		{name: "it is reserved twice", write: func(s *poolScript) { s.reservation("b", 2) }, want: "began while"},
		{name: "another's address is reserved", write: func(s *poolScript) { s.hold("b", 3); s.reservation("c", 3) }, want: "began while"},
		{name: "the deletion comes too late", write: func(s *poolScript) { s.hold("b", 2); s.end(reservation) }, want: "began while"},
		{
			name:  "an open deletion begins too late",
			write: func(s *poolScript) { s.hold("b", 2); s.end(reservation); s.lose(history.Unknown) }, want: "began while",
		},
		{name: "its owner gets another", write: func(s *poolScript) { s.hold("a", 3) }, want: "another address"},
		{name: "it is missing at the end", write: func(s *poolScript) { s.finish() }, want: "is lost"},
		{name: "it is missing for a while", write: func(s *poolScript) { s.list(); s.finish(reservation) }, want: "is lost"},
		{
			name: "a failed deletion lands", write: func(s *poolScript) { s.end(reservation); s.lose(history.Failed); s.finish() },
			want: "is lost",
		},
		{
			name:  "it comes back",
			write: func(s *poolScript) { s.end(reservation); s.lose(history.Unknown); s.list(); s.finish(reservation) }, want: "came back",
		},
		{name: "a deletion is lost", write: func(s *poolScript) { s.end(reservation); s.finish(reservation) }, want: "outlived its end"},
		{name: "it is deleted twice", write: func(s *poolScript) { s.end(reservation); s.end(reservation) }, want: "ended twice"},
		{
			name:  "a failed reservation lands",
			write: func(s *poolScript) { b := s.reservation("b", 3); s.lose(history.Failed); s.finish(reservation, b) }, want: "no request",
		},
		{
			name:  "another address than the one named",
			write: func(s *poolScript) { s.reservation("b", 3); s.call().Address = address(4) }, want: "what was asked for",
		},
	})
}

func TestCooldowns(t *testing.T) {
	var b entry
	runPoolCases(t, history.Cooled, "no cooldown ends early", 2, func(s *poolScript) {
		s.end(s.hold("a", 2))
		s.refused("b", 2, allotv1.ReasonAddressCooling)
		s.now += 10 * time.Second
		b = s.hold("b", 2)
	}, []poolCase{
		{
			name:  "a grant arrives just in time",
			write: func(s *poolScript) { s.end(b); s.now += 8500 * time.Millisecond; s.finish(s.hold("c", 2)) },
		},
		{name: "the last holder takes it back", write: func(s *poolScript) { s.end(b); s.finish(s.hold("b", 2)) }},
		{name: "an open release lands", write: func(s *poolScript) {
			s.end(b)
			s.lose(history.Unknown)
			s.now += 10 * time.Second
			s.finish(s.hold("c", 2))
		}},
		{name: "an open release lands before an open quarantine", write: func(s *poolScript) {
			s.end(b)
			s.call().Quarantine = time.Hour
			s.lose(history.Unknown)
			s.end(b)
			s.lose(history.Unknown)
			s.finish(s.hold("b", 2))
		}},
		{name: "an open request waits it out", write: func(s *poolScript) {
			s.end(b)
			c := s.hold("c", 2)
			s.lose(history.Unknown)
			s.finish(c)
		}},

		{
			name:  "a grant arrives just too soon",
			write: func(s *poolScript) { s.end(b); s.now += 8499 * time.Millisecond; s.hold("c", 2) }, want: "1ms early",
		},
		{
			name: "too soon after an open release", write: func(s *poolScript) { s.end(b); s.lose(history.Unknown); s.hold("c", 2) },
			want: "early",
		},
		{name: "a listing shows it too soon", write: func(s *poolScript) {
			s.end(b)
			c := s.hold("c", 2)
			s.lose(history.Unknown)
			s.list(c)
		}, want: "early"},
		{
			name:  "taken back from quarantine",
			write: func(s *poolScript) { s.end(b); s.call().Quarantine = 5 * time.Second; s.hold("b", 2) }, want: "early",
		},
		{name: "the cooldown cuts a quarantine short", write: func(s *poolScript) {
			s.end(b)
			s.call().Quarantine = time.Minute
			s.now += 20 * time.Second
			s.hold("c", 2)
		}, want: "early"},
		{name: "no release at all", write: func(s *poolScript) { s.now += time.Hour; s.hold("c", 2) }, want: "began while"},
	})
}

func (s *poolScript) reconcile(grace time.Duration, live []string, freed ...entry) {
	s.revision++
	s.add(history.PoolCall{Verb: history.Reconcile, Scope: "s", Live: live, Grace: grace, Entries: freed})
}

func TestReconcile(t *testing.T) {
	var a entry
	alive := []string{"a"}
	runPoolCases(t, history.Reconciled, "reconcile frees only the dead", 3, func(s *poolScript) {
		a = s.holdIn("s", "a", 2)
		b := s.holdIn("s", "b", 3)
		s.reconcile(time.Minute, alive)
		s.reconcile(0, alive, b)
	}, []poolCase{
		{name: "the living stay", write: func(s *poolScript) { s.finish(a) }},
		{name: "the grace has passed", write: func(s *poolScript) { s.reconcile(4500*time.Millisecond, nil, a); s.finish() }},
		{name: "cluster time has stood still", write: func(s *poolScript) { s.reconcile(time.Second, nil); s.finish(a) }},
		{name: "an open one lands", write: func(s *poolScript) { s.reconcile(time.Second, nil, a); s.lose(history.Unknown); s.finish() }},
		{name: "a holder comes during the call", write: func(s *poolScript) {
			c := s.holdIn("s", "c", 4)
			s.last().End += time.Second
			s.reconcile(0, alive)
			s.finish(a, c)
		}},

		{name: "one who is alive is freed", write: func(s *poolScript) { s.reconcile(0, alive, a) }, want: "does not cover"},
		{name: "one who is alive is freed unsaid", write: func(s *poolScript) { s.reconcile(0, alive); s.finish() }, want: "is lost"},
		{
			name:  "an open one frees who is alive",
			write: func(s *poolScript) { s.reconcile(0, alive); s.lose(history.Unknown); s.finish() }, want: "is lost",
		},
		{
			name: "another scope is freed", write: func(s *poolScript) { s.reconcile(0, alive, s.holdIn("t", "c", 4)) },
			want: "does not cover",
		},
		{
			name: "one who is young is freed", write: func(s *poolScript) { s.reconcile(4501*time.Millisecond, nil, a) },
			want: "within the grace",
		},
		{
			name: "one who asked again is freed", write: func(s *poolScript) { s.askAgain(a); s.reconcile(2*time.Second, nil, a) },
			want: "within the grace",
		},
		{name: "an open one frees the young", write: func(s *poolScript) {
			s.reconcile(time.Hour, nil, a)
			s.lose(history.Unknown)
			s.list()
		}, want: "within the grace"},
		{
			name: "what was freed is still there", write: func(s *poolScript) { s.reconcile(0, nil, a); s.finish(a) },
			want: "outlived its end",
		},
		{name: "the dead stay", write: func(s *poolScript) { s.reconcile(0, nil) }, want: "was not freed"},
	})
}

// grant has the driver grant an address now, and returns the index of the grant.
func (s *poolScript) grant(owner string, last byte) int {
	s.pools.Grants = append(s.pools.Grants, history.DriverGrant{Owner: owner, Address: address(last), From: s.now + 3*time.Second/4})
	return len(s.pools.Grants) - 1
}

func (s *poolScript) giveBack(grant int) { s.pools.Grants[grant].To = s.now + 3*time.Second/4 }

func TestDriver(t *testing.T) {
	var b entry
	var ofB int
	stray := func(late, repaired bool) func(*poolScript) {
		return func(s *poolScript) {
			g := s.grant("c", 4)
			s.finish(b)
			if s.pools.Grants[g].Late = late; repaired {
				s.pools.Grants[g].To = s.pools.Finished + 1
			}
		}
	}
	runPoolCases(t, history.Driven, "driver agrees", 2, func(s *poolScript) {
		ofA := s.grant("a", 2)
		s.end(s.hold("a", 2))
		s.giveBack(ofA)
		ofB, b = s.grant("b", 2), s.hold("b", 2)
	}, []poolCase{
		{name: "a holder keeps its grant", write: func(s *poolScript) { s.finish(b) }},
		{name: "an open release lands", write: func(s *poolScript) { s.end(b); s.lose(history.Unknown); s.giveBack(ofB); s.finish() }},
		{name: "an unused grant is given back", write: func(s *poolScript) { s.giveBack(s.grant("c", 4)); s.finish(b) }},
		{name: "a late grant is repaired", write: stray(true, true)},
		{
			name:  "an open request lands after the final state",
			write: func(s *poolScript) { s.finish(b); s.now += time.Second; s.grant("c", 4) },
		},
		{name: "a stale listing shows what was given back", write: func(s *poolScript) {
			s.end(b)
			s.giveBack(ofB)
			s.add(history.PoolCall{Verb: history.ListHolds, Entries: []entry{b}})
			s.last().Linearizable, s.last().Revision = false, b.Revision
			s.finish()
		}},

		{name: "no grant", write: func(s *poolScript) { s.hold("c", 4) }, want: "without a live grant"},
		{name: "another's grant", write: func(s *poolScript) { s.grant("d", 4); s.hold("c", 4) }, want: "without a live grant"},
		{name: "a grant after the answer", write: func(s *poolScript) { s.hold("c", 4); s.grant("c", 4) }, want: "without a live grant"},
		{name: "given back while held", write: func(s *poolScript) { s.giveBack(ofB); s.end(b) }, want: "without a live grant"},
		{name: "given back for an open release that never lands", write: func(s *poolScript) {
			s.end(b)
			s.lose(history.Unknown)
			s.giveBack(ofB)
			s.finish(b)
		}, want: "without a live grant"},
		{name: "two holders", write: func(s *poolScript) { s.grant("c", 2); s.hold("c", 2) }, want: "began while"},
		{name: "a release never reaches the driver", write: func(s *poolScript) { s.end(b); s.finish() }, want: "leak"},
		{name: "only the repair finds a timely grant", write: stray(false, true), want: "leak"},
		{name: "the repair misses a late grant", write: stray(true, false), want: "leak"},
		{
			name: "releases never drain", write: func(s *poolScript) { s.finish(b); s.pools.Failure = "1 releases wait" },
			want: "did not become idle", unproven: true,
		},
	})
}

// load imports one row, and is written unless that is a problem.
func (s *poolScript) load(e entry, outcome history.RowOutcome) entry {
	s.add(history.PoolCall{
		Verb: history.Import, Rows: []history.Row{{Assignment: e.Assignment, Outcome: outcome}}, Written: outcome != history.RowProblem,
	})
	return e
}

func TestImports(t *testing.T) {
	const created, unchanged, problem = history.RowCreated, history.RowUnchanged, history.RowProblem
	var a entry
	rival := entry{Assignment: history.Assignment{Address: address(2), Owner: "b"}}
	runPoolCases(t, history.Imported, "imports hold", 3, func(s *poolScript) {
		a = s.load(s.made("a", 2, false), created)
		s.load(a, unchanged)
		s.load(rival, problem)
		s.list(a)
	}, []poolCase{
		{name: "rows stay", write: func(s *poolScript) { s.finish(a, s.load(s.made("c", 3, true), created)) }},
		{name: "a released row is made anew", write: func(s *poolScript) { s.end(a); s.finish(s.load(s.made("a", 2, false), created)) }},
		{name: "an open release makes room", write: func(s *poolScript) {
			s.end(a)
			s.lose(history.Unknown)
			s.finish(s.load(s.made("b", 2, false), created))
		}},
		{
			name:  "a row is released before a listing",
			write: func(s *poolScript) { s.end(s.load(s.made("c", 3, false), created)); s.finish(a) },
		},
		{name: "an open import lands", write: func(s *poolScript) {
			c := s.load(s.made("c", 3, false), created)
			s.lose(history.Unknown)
			s.finish(a, c)
		}},
		{name: "a problem elsewhere keeps a row out", write: func(s *poolScript) {
			s.load(s.made("c", 3, false), created)
			s.call().Written = false
			s.finish(a)
		}},

		{
			name: "an allocation is missing", write: func(s *poolScript) { s.load(s.made("c", 3, false), created); s.finish(a) },
			want: "is missing",
		},
		{
			name: "a reservation is missing", write: func(s *poolScript) { s.load(s.made("c", 3, true), created); s.finish(a) },
			want: "is missing",
		},
		{
			name: "a released row is called unchanged", write: func(s *poolScript) { s.end(a); s.load(a, unchanged); s.finish() },
			want: "is missing",
		},
		{name: "a row is lost later", write: func(s *poolScript) { s.finish() }, want: "is lost"},
		{name: "a repeat is created", write: func(s *poolScript) { s.load(a, created) }, want: "not left unchanged"},
		{
			name: "a repeat writes unsaid", write: func(s *poolScript) { s.finish(s.load(s.made("a", 2, false), unchanged)) },
			want: "began while",
		},
		{name: "a rival is accepted", write: func(s *poolScript) { s.load(rival, created) }, want: "in the way"},
		{
			name: "a rival displaces unsaid", write: func(s *poolScript) { s.finish(s.load(s.made("b", 2, false), problem)) },
			want: "began while",
		},
		{name: "a row is updated", write: func(s *poolScript) { s.load(s.made("c", 3, false), "updated") }, want: "cannot have"},
		{name: "a failed import lands", write: func(s *poolScript) {
			c := s.load(s.made("c", 3, false), created)
			s.lose(history.Failed)
			s.finish(a, c)
		}, want: "no request"},
	})
}

func TestReplicasMustListThePoolsAlike(t *testing.T) {
	s, a := begun()
	s.finish(1, a)
	s.final[1].Pools = []*history.PoolCall{{Pool: history.Reserved, Verb: history.ListReservations}}
	if !slices.ContainsFunc(s.validate(), func(c Check) bool { return c.Name == "replicas agree" && c.Unsafe() }) {
		t.Error("unequal pools passed")
	}
}
