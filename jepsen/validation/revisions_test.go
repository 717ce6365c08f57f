package validation

import (
	"slices"
	"testing"
	"time"
)

func TestAReadThatLagsLongMustSayStale(t *testing.T) {
	for name, c := range map[string]struct {
		after      time.Duration
		revision   uint64
		stale, bad bool
	}{
		"long behind, unmarked": {after: 3 * time.Second, bad: true},
		"long behind, marked":   {after: 3 * time.Second, stale: true},
		"briefly behind":        {after: 2 * time.Second},
		"up to date":            {after: 3 * time.Second, revision: 1},
	} {
		s := newScript()
		a := s.allocate(1, "a", 2)
		written := s.last().End
		s.localList(1, a)
		read := s.localList(c.revision)
		read.Node, read.Stale, read.Start, read.End = "n2", c.stale, written+c.after, written+time.Minute
		checks := s.validate()
		got := checks[slices.IndexFunc(checks, func(c Check) bool { return c.Name == "local reads" })].Violations
		if (len(got) > 0) != c.bad {
			t.Errorf("%s: violations %q", name, got)
		}
	}
}
