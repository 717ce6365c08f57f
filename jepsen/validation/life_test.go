package validation

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	early, endless, bindOnce = "no lease ends early", "leases end", "claims bind once"
	oneTarget, watched       = "one floating target", "watches are whole"
)

func TestGoodLifecyclesPass(t *testing.T) {
	for name, write := range map[string]func(*lifeScript){
		"a lease is renewed": func(s *lifeScript) { s.lease = s.renew(s.lease); s.finish() },
		"a renewal with no answer promises nothing": func(s *lifeScript) {
			s.now += 900 * time.Millisecond
			s.call(history.LifeCall{Verb: history.Renew, Owner: s.lease.Owner, TTL: time.Second})
			s.lose(history.Unknown)
			s.now += 100 * time.Millisecond
			s.expire(s.lease)
			s.end()
		},
		"an open release ends a lease": func(s *lifeScript) {
			s.drop(s.lease)
			s.lose(history.Unknown)
			s.lease = s.take("next", 2, time.Second)
			s.finish()
		},
		"a stale read has yet to show a lease": func(s *lifeScript) { s.list(s.standing()...); s.last().Revision--; s.finish() },
		"an open move wins": func(s *lifeScript) {
			s.floating = s.move(s.floating, s.spare.Address)
			s.lose(history.Unknown)
			s.find(s.fixed)
			s.find(s.spare, s.floating)
			s.finish()
		},
		"a watcher lists again": func(s *lifeScript) {
			s.watches[1].Last = false
			lapsed := s.watches[1]
			s.watches = s.watches[:1]
			s.lease = s.renew(s.lease)
			s.watches = append(s.watches, &history.Watch{Watcher: 1, After: s.revision, Last: true})
			s.finish()
			s.watches = append(s.watches, lapsed)
		},
		"a watcher has a filter": func(s *lifeScript) {
			s.finish()
			w := s.watches[1]
			w.Subnet = netip.PrefixFrom(address(0), 29)
			for i, m := range w.Messages {
				w.Messages[i].Events = slices.DeleteFunc(m.Events, func(e history.Event) bool {
					return !w.Subnet.Contains(e.Record.Address)
				})
			}
		},
	} {
		s := newLifeScript()
		write(s)
		for _, check := range s.failures() {
			t.Errorf("%s failed %q: %q", name, check.Name, check.Violations)
		}
	}
}

func TestBadLifecyclesFail(t *testing.T) {
	for _, c := range []struct {
		name, caughtBy, saying string
		write                  func(s *lifeScript)
	}{
		{"an expiry just too soon", early, "early", func(s *lifeScript) { s.now += 985 * time.Millisecond; s.expire(s.lease) }},
		{"an expiry that ignores a renewal", early, "early", func(s *lifeScript) {
			s.now += 600 * time.Millisecond
			renewed := s.renew(s.lease)
			s.now += 600 * time.Millisecond
			s.expire(renewed)
		}},
		{"a leased address given to another", early, "early", func(s *lifeScript) { s.take("thief", 2, 0) }},
		{"a lease missing from a listing", early, "early", func(s *lifeScript) { s.list(s.standing()...) }},
		{"a renewal refused in time", early, "early", func(s *lifeScript) {
			s.refused(history.LifeCall{Verb: history.Renew, Owner: s.lease.Owner}, allotv1.ReasonAddressNotHeld)
		}},
		{"an end before its release", early, "early", func(s *lifeScript) { s.list(s.standing()...); s.drop(s.lease) }},
		{"a failed release that landed", early, "early", func(s *lifeScript) { s.drop(s.lease); s.lose(history.Failed) }},
		{"a pending claim dropped too soon", early, "early", func(s *lifeScript) { s.expire(s.claim("c")) }},
		{
			"a bound claim's lease cut short", early, "early",
			func(s *lifeScript) { _, held := s.bind(s.claim("c"), "a", 17); s.expire(held) },
		},
		{"a renewal of nothing", early, "does not show", func(s *lifeScript) { s.renew(s.lease); s.last().Records = nil }},

		{"a lease that stays", endless, "never ended", func(s *lifeScript) { s.end(s.lease) }},
		{"a lease that turned permanent", endless, "never ended", func(s *lifeScript) { s.lease.Timed = false; s.end(s.lease) }},
		{"a pending claim that stays", endless, "never ended", func(s *lifeScript) { s.finish(s.claim("c")) }},
		{"no final listing", endless, "no final listing", func(*lifeScript) {}},

		{"another rack's address", bindOnce, "outside its host's subnet", func(s *lifeScript) { s.bind(s.claim("c"), "a", 33) }},
		{"a second address", bindOnce, "got both", func(s *lifeScript) { c := s.claim("c"); s.bind(c, "a", 17); s.bind(c, "b", 33) }},
		{"the same address anew", bindOnce, "and again", func(s *lifeScript) { c := s.claim("c"); s.bind(c, "a", 17); s.bind(c, "a", 17) }},
		{
			"a failed binding that landed", bindOnce, "no binding explains",
			func(s *lifeScript) { s.bind(s.claim("c"), "a", 17); s.lose(history.Failed) },
		},
		{"a binding with no address", bindOnce, "has 0 addresses", func(s *lifeScript) {
			s.bind(s.claim("c"), "a", 17)
			s.last().Records = s.last().Records[:1]
		}},
		{"a binding to another host", bindOnce, "did not bind", func(s *lifeScript) { s.bind(s.claim("c"), "a", 17); s.last().Host = "b" }},
		{
			"a claim that is pending again", bindOnce, "pending after",
			func(s *lifeScript) { c := s.claim("c"); s.bind(c, "a", 17); s.getClaim(c) },
		},
		{"a move to another rack", bindOnce, "cannot reach", func(s *lifeScript) {
			claim, held := s.bind(s.claim("c"), "a", 17)
			claim.Host = "b"
			s.call(history.LifeCall{Verb: history.BindClaim, Owner: "c", Host: "b", Records: []record{claim, held}})
		}},

		{
			"two winners", oneTarget, "two moves won",
			func(s *lifeScript) { s.move(s.floating, s.spare.Address); s.move(s.floating, netip.Addr{}) },
		},
		{"a win over an open move", oneTarget, "another target stood", func(s *lifeScript) {
			s.move(s.floating, s.spare.Address)
			s.lose(history.Unknown)
			s.move(s.floating, netip.Addr{})
		}},
		{
			"two targets at one revision", oneTarget, "is both",
			func(s *lifeScript) { s.floating.Fixed = s.spare.Address; s.find(s.floating) },
		},
		{
			"a move that goes elsewhere", oneTarget, "did not move",
			func(s *lifeScript) { s.move(s.floating, s.spare.Address); s.last().Fixed = address(7) },
		},
		{"an old target that still has it", oneTarget, "another target stood", func(s *lifeScript) {
			s.move(s.floating, s.spare.Address)
			s.find(s.fixed, s.floating)
		}},
		{"a second fixed address that has it", oneTarget, "points elsewhere", func(s *lifeScript) { s.find(s.spare, s.floating) }},
		{"a target that lacks it", oneTarget, "missing from its fixed", func(s *lifeScript) { s.find(s.fixed); s.find(s.floating) }},
		{"a released target", oneTarget, "nobody holds", func(s *lifeScript) { s.drop(s.fixed); s.list(s.lease, s.spare, s.floating) }},

		{"a repeat", watched, "was past", func(s *lifeScript) { s.watches[0].Messages = append(s.watches[0].Messages, *s.sent(0)) }},
		{"a reordering", watched, "was past", func(s *lifeScript) { slices.Reverse(s.watches[0].Messages[1:3]) }},
		{"a change from before the listing", watched, "was past", func(s *lifeScript) { s.watches[0].After = 1 }},
		{"a write that no watcher got", watched, "missed", func(s *lifeScript) { s.renew(s.lease); s.unsend(0, 1) }},
		{"an expiry that one watcher missed", watched, "but watcher 1", func(s *lifeScript) { s.expire(s.lease); s.unsend(0) }},
		{"an expiry that all missed", watched, "in place of nothing", func(s *lifeScript) { s.finish(); s.unsend(0, 1) }},
		{"an open grant that all missed", watched, "has nothing in place of", func(s *lifeScript) {
			unseen := s.take("unseen", 3, 0)
			s.lose(history.Unknown)
			s.unsend(0, 1)
			s.finish(unseen)
		}},
		{
			"a gap before a regrant", watched, "cannot follow",
			func(s *lifeScript) { s.expire(s.lease); s.unsend(0, 1); s.take("next", 2, 0) },
		},
		{"one event at two revisions", watched, "cannot follow", func(s *lifeScript) { s.expire(s.lease); s.expire(s.lease) }},
		{
			"events in two orders", watched, "but watcher",
			func(s *lifeScript) { s.bind(s.claim("c"), "a", 17); slices.Reverse(s.sent(0).Events) },
		},
		{"a filter that lets all through", watched, "filter bars", func(s *lifeScript) {
			s.watches[1].Subnet = netip.PrefixFrom(address(0), 29)
		}},
		{
			"a watcher that stalls", watched, "short of the final",
			func(s *lifeScript) { s.finish(); s.watches[0].Messages = s.watches[0].Messages[:3] },
		},
		{"a stream that is refused", watched, "unexpected error", func(s *lifeScript) { s.watches[0].Errors = []string{"internal"} }},
	} {
		s := newLifeScript()
		c.write(s)
		if failed := s.failures(); !said(failed, c.caughtBy, c.saying) {
			t.Errorf("%q did not say %q of %s: %+v", c.caughtBy, c.saying, c.name, failed)
		}
	}
}

func TestTooLittleLifecycleTrafficFails(t *testing.T) {
	s := newLifeScript()
	s.finish()
	s.least = 100
	failed := s.failures()
	for name, shortOf := range map[string][]string{
		early:     {"seen to expire"},
		bindOnce:  {"claims were bound"},
		oneTarget: {"moves won", "moves lost", "lookups of a fixed address"},
		watched:   {"resumed on another node", "writes fell within a watch", "compared between watchers"},
	} {
		for _, what := range shortOf {
			if !said(failed, name, what) {
				t.Errorf("%q passed with too few %s", name, what)
			}
		}
	}
	for _, check := range failed {
		if check.Unsafe() {
			t.Errorf("%q blames the product: %q", check.Name, check.Violations)
		}
	}
}

func said(checks []Check, name, text string) bool {
	return slices.ContainsFunc(checks, func(c Check) bool {
		return c.Name == name && strings.Contains(strings.Join(c.Violations, "\n"), text)
	})
}
