package validation

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// begun returns a script that passes so far, in which a holds 10.0.0.2 at revision 1.
func begun() (*script, history.Holding) {
	s := newScript()
	a := s.allocate(1, "a", 2)
	s.repeat()
	s.localList(1, a)
	return s, a
}

func TestGoodHistoriesPass(t *testing.T) {
	for name, write := range map[string]func(*script, history.Holding){
		"an address is recycled": func(s *script, a history.Holding) {
			s.release(2, a)
			s.finish(3, s.allocate(3, "b", 2))
			s.config.Calm = []Span{{From: 3 * time.Second, To: 4 * time.Second}}
		},
		"an open write never lands": func(s *script, a history.Holding) {
			s.release(2, a)
			s.lose(history.Unknown)
			s.finish(1, a)
		},
		"an open write lands long after its caller gave up": func(s *script, a history.Holding) {
			b := s.allocate(2, "b", 3)
			s.lose(history.Unknown)
			s.list(1, a)
			s.finish(2, a, b)
		},
		"an open release makes room": func(s *script, a history.Holding) {
			s.release(2, a)
			s.lose(history.Unknown)
			s.finish(3, s.allocate(3, "b", 2))
		},
		"a holder that nobody saw comes and goes": func(s *script, a history.Holding) {
			b := s.allocate(2, "b", 3)
			s.lose(history.Unknown)
			c := s.allocate(3, "c", 4)
			s.release(4, b)
			s.lose(history.Unknown)
			s.finish(4, a, c)
		},
		"overlapping writes land in either order": func(s *script, a history.Holding) {
			c := s.allocate(3, "c", 4)
			s.last().End += 2 * time.Second
			s.finish(3, a, s.allocate(2, "b", 3), c)
		},
		"local reads lag elsewhere, or when stale": func(s *script, a history.Holding) {
			s.localList(0).Node = "n2"
			s.localList(0).Stale = true
			s.finish(1, a)
		},
		"many open writes": func(s *script, a history.Holding) {
			for range 40 {
				s.allocate(0, "x", 3)
				s.lose(history.Unknown)
			}
			for revision := uint64(2); revision < 1000; revision += 2 {
				s.release(revision+1, s.allocate(revision, "b", 3))
			}
			s.finish(999, a)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, a := begun()
			write(s, a)
			for _, check := range s.validate() {
				if len(check.Violations) > 0 {
					t.Errorf("%s: %q", check.Name, check.Violations)
				}
			}
		})
	}
}

func TestBadHistoriesFail(t *testing.T) {
	const (
		linear, order, holder, lost, leaked = "linearizable", "revisions in order", "one holder", "nothing lost", "nothing leaked"
		repeats, local, replicas            = "repeated requests", "local reads", "replicas agree"
		resume, errs, volume                = "writes resume", "expected errors", "enough traffic"
	)
	type holding = history.Holding
	usage := func(used, reserved, free string) func(*script, holding) {
		return func(s *script, a holding) {
			s.finish(1, a)
			s.final[1].Subnets["s"] = history.Contents{
				Holdings: []holding{a}, Total: "6", Used: used, Cooling: "0", Reserved: reserved, Free: free,
			}
		}
	}
	cases := []struct {
		name     string
		write    func(s *script, a holding)
		caughtBy []string
	}{
		{"two holders", func(s *script, _ holding) { s.allocate(2, "b", 2) }, []string{linear, holder}},
		{"a release that comes too late", func(s *script, a holding) { s.allocate(2, "b", 2); s.release(3, a) }, []string{linear, holder}},
		{"an open release that begins too late", func(s *script, a holding) {
			s.allocate(3, "b", 2)
			s.release(2, a)
			s.lose(history.Unknown)
		}, []string{linear, holder}},
		{"an open release of another owner", func(s *script, _ holding) {
			s.release(2, holding{Owner: "z"})
			s.lose(history.Unknown)
			s.finish(2)
		}, []string{linear, lost}},
		{"an open release with no revision left for it", func(s *script, a holding) {
			s.release(0, a)
			s.lose(history.Unknown)
			s.allocate(2, "b", 2)
		}, []string{linear}},
		{"a holder missing at the end", func(s *script, _ holding) { s.finish(1) }, []string{linear, lost}},
		{"a holder missing from a stale read", func(s *script, _ holding) { s.localList(1).Stale = true }, []string{lost}},
		{"a holder missing from a lookup", func(s *script, a holding) {
			s.add("lookup", 1, history.AddressCall{Verb: history.Lookup, Address: a.Address})
			s.refuse(allotv1.ReasonAddressNotHeld)
		}, []string{linear, lost}},
		{"a lost release", func(s *script, a holding) { s.release(2, a); s.finish(2, a) }, []string{linear, lost}},
		{"an old linearizable read", func(s *script, _ holding) { s.list(0).Node = "n2" }, []string{linear, order}},
		{"one revision for two changes", func(s *script, _ holding) { s.allocate(1, "b", 3); s.last().Start = 0 }, []string{linear, order}},
		{"a cluster that ends in the past", func(s *script, _ holding) { s.finish(0) }, []string{linear, order}},
		{"a false refusal", func(s *script, _ holding) { s.allocate(1, "b", 3); s.refuse(allotv1.ReasonSubnetFull) }, []string{linear}},
		{"a search that runs out of time", func(s *script, _ holding) { s.config.Timeout = -1 }, []string{linear}},
		{"a failed write that landed", func(s *script, a holding) {
			b := s.allocate(2, "b", 3)
			s.lose(history.Failed)
			s.finish(2, a, b)
		}, []string{linear, leaked}},
		{"a refused write that landed", func(s *script, a holding) {
			b := s.allocate(2, "b", 3)
			s.refuse(allotv1.ReasonSubnetFull)
			s.localList(2, a, b)
		}, []string{leaked}},
		{"an open write that landed twice", func(s *script, a holding) {
			b := s.allocate(2, "b", 3)
			s.lose(history.Unknown)
			s.release(3, b)
			b.Revision = 4
			s.finish(4, a, b)
		}, []string{linear, leaked}},
		{"a holder from the future", func(s *script, a holding) { s.localList(0, a).Stale = true }, []string{leaked}},
		{"a used address with no holder", usage("2", "1", "3"), []string{leaked, replicas}},
		{"an address in no count", usage("1", "1", "3"), []string{leaked}},
		{"an address that turned reserved", usage("1", "2", "3"), []string{leaked}},
		{"a repeat at another revision", func(s *script, _ holding) { s.repeat().Revision++ }, []string{repeats}},
		{"a repeat with another body", func(s *script, _ holding) { s.repeat().Digest++ }, []string{repeats}},
		{"no repeat", func(s *script, _ holding) { s.ops = slices.Delete(s.ops, 1, 2) }, []string{repeats}},
		{"a node that misses its own write", func(s *script, a holding) { s.release(2, a); s.localList(1, a) }, []string{local}},
		{
			"a node that goes back", func(s *script, a holding) { s.localList(1, a).Node = "n2"; s.localList(0).Node = "n2" },
			[]string{local},
		},
		{"a read below its minRevision", func(s *script, a holding) { s.localList(1, a).MinRevision = 2 }, []string{local}},
		{"a node that is always stale", func(s *script, _ holding) { s.last().Stale = true }, []string{local}},
		{"unequal hashes", func(s *script, a holding) { s.finish(1, a); s.final[1].Hash = "abd" }, []string{replicas}},
		{"unequal plans", func(s *script, a holding) {
			s.finish(1, a)
			s.final[1].Plan = []*history.PlanCall{{Verb: history.GetBlock}}
		}, []string{replicas}},
		{"a node that cannot be read", func(s *script, a holding) { s.finish(1, a); s.final[1].Failure = "down" }, []string{replicas}},
		{"no final state", func(*script, holding) {}, []string{replicas}},
		{
			"only reads after a heal", func(s *script, _ holding) { s.config.Calm = []Span{{From: time.Second, To: time.Hour}} },
			[]string{resume},
		},
		{"an undeclared refusal", func(s *script, _ holding) { s.allocate(1, "b", 3); s.refuse(allotv1.ReasonOverlap) }, []string{errs}},
		{"an internal error", func(s *script, _ holding) {
			s.allocate(2, "b", 3)
			s.lose(history.Unknown)
			s.last().Error.Code = "internal"
		}, []string{errs}},
		{"too few operations", func(s *script, _ holding) { s.config.MinAcknowledged = 4 }, []string{volume}},
		{"a kind that never succeeds", func(s *script, _ holding) { s.lose(history.Failed) }, []string{volume}},
	}
	for _, c := range cases {
		s, a := begun()
		c.write(s, a)
		checks := s.validate()
		for _, name := range c.caughtBy {
			if !slices.ContainsFunc(checks, func(check Check) bool { return check.Name == name && len(check.Violations) > 0 }) {
				t.Errorf("%q passed %s", name, c.name)
			}
		}
	}
}

func TestAFailedSearchCanBeDrawn(t *testing.T) {
	s, _ := begun()
	s.allocate(2, "intruder", 2)
	var page strings.Builder
	if err := s.validate()[0].Visualize(&page); err != nil || !strings.Contains(page.String(), "intruder") {
		t.Errorf("Visualize = %v, want a page that shows the operations", err)
	}
}

func TestViolationsAreCapped(t *testing.T) {
	s := newScript()
	s.config.Calm = make([]Span, maxViolations+5)
	checks := s.validate()
	got := checks[slices.IndexFunc(checks, func(c Check) bool { return c.Name == "writes resume" })].Violations
	if len(got) != maxViolations+1 || got[maxViolations] != "and 5 more" {
		t.Errorf("got %q, want %d and a count of the rest", got, maxViolations)
	}
}
