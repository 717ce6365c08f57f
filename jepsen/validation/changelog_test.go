package validation

import (
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/history"
)

func TestChangeLogsMustHaveEachWriteOnce(t *testing.T) {
	type log = history.ChangeLog
	without := func(i int) func(*log) { return func(l *log) { l.Entries = slices.Delete(l.Entries, i, i+1) } }
	gap := func(cause string) func(*log) {
		return func(l *log) {
			l.Entries, l.Gaps = l.Entries[1:], []history.Gap{{UpTo: 1, Cause: cause}}
			l.RenewalGaps = l.Gaps
		}
	}
	renewalsDropped := func(i int) func(*log) {
		return func(l *log) {
			without(i)(l)
			l.RenewalGaps = []history.Gap{{UpTo: 5, Cause: history.Displaced}}
		}
	}
	added := func(request uint64) func(*log) {
		return func(l *log) { l.Entries = append(l.Entries, history.Logged{Revision: 8, Request: request}) }
	}
	for name, c := range map[string]struct {
		spoil  func(*log)
		config Config
		want   string
	}{
		"whole":                        {spoil: func(*log) {}},
		"a write is lacking":           {spoil: without(1), want: "n2 lists [] at the revision of"},
		"a renewal is lacking":         {spoil: without(3), want: "n2 lists [] at the revision of"},
		"an expiry is lacking":         {spoil: without(4), want: "but n1 with [{10.0.0.3 expired"},
		"a change is there twice":      {spoil: func(l *log) { l.Entries = slices.Insert(l.Entries, 1, l.Entries[0]) }, want: "twice"},
		"a request took two revisions": {spoil: added(1), want: "also at revision 1"},
		"a refused write is there":     {spoil: added(5), want: "changed nothing"},
		"an import's row is lacking":   {spoil: without(5), want: "without the row"},
		"another address":              {spoil: func(l *log) { l.Entries[0].Name = "10.0.0.6" }, want: "at the revision of"},
		"another action":               {spoil: func(l *log) { l.Entries[2].Action = "created" }, want: "at the revision of"},
		"another request":              {spoil: func(l *log) { l.Entries[0].Request = 0 }, want: "at the revision of"},
		"another record":               {spoil: func(l *log) { l.Entries[0].Digest++ }, want: "n2 goes on with"},
		"a gap stays":                  {spoil: gap(history.Missing), config: Config{LogsFull: true}, want: "1 to 1 are missing"},
		"displaced with room to spare": {spoil: gap(history.Displaced), config: Config{ClocksJumped: true}, want: "1 to 1 are displaced"},
		"displaced from a full log":    {spoil: gap(history.Displaced), config: Config{LogsFull: true}},
		"renewals go without cause":    {spoil: renewalsDropped(3), want: "gap in its renewals"},
		"renewals age by a clock jump": {spoil: renewalsDropped(3), config: Config{ClocksJumped: true}},
		"more than renewals go":        {spoil: renewalsDropped(1), config: Config{ClocksJumped: true}, want: "at the revision of"},
		"unreadable":                   {spoil: func(l *log) { *l = log{Node: "n2", Failure: "down"} }, want: "could not be read"},
	} {
		s := newScript()
		first := s.allocate(1, "a", 2)
		s.allocate(2, "b", 3)
		s.release(3, first)
		renewal := s.add("renew", 4, history.AddressCall{})
		renewal.Changed, renewal.Detail = true, &history.LifeCall{Verb: history.Renew}
		s.allocate(5, "c", 4)
		s.refuse("SUBNET_FULL")
		imported := s.add("import", 7, history.AddressCall{})
		imported.Changed, imported.Detail = true, &history.PoolCall{Verb: history.Import, Written: true, Rows: []history.Row{
			{Assignment: history.Assignment{Address: address(5)}, Outcome: history.RowCreated},
			{Assignment: history.Assignment{Address: address(6)}, Outcome: history.RowCreated},
		}}
		h := &history.History{}
		for _, op := range s.ops {
			h.Ops = append(h.Ops, *op)
		}
		for _, node := range []string{"n1", "n2"} {
			h.ChangeLogs = append(h.ChangeLogs, log{Node: node, Entries: []history.Logged{
				{Revision: 1, Request: 1, Name: "10.0.0.2", Action: "created"},
				{Revision: 2, Request: 2, Name: "10.0.0.3", Action: "created"},
				{Revision: 3, Request: 3, Name: "10.0.0.2", Action: "deleted"},
				{Revision: 4, Request: 4, Name: "10.0.0.3", Action: "renewed"},
				{Revision: 5, Name: "10.0.0.3", Action: "expired"},
				{Revision: 6, Request: 6, Name: "10.0.0.5", Action: "created"},
				{Revision: 7, Request: 6, Name: "10.0.0.6", Action: "created"},
			}})
		}
		c.spoil(&h.ChangeLogs[1])
		var check Check
		checkChangeLogs(&check, &run{History: h, Config: c.config})
		if got := strings.Join(check.Violations, "\n"); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAWatcherListsAgainOnlyIfItsChangesWereDropped(t *testing.T) {
	for dropped, bad := range map[uint64]bool{7: true, 8: false} {
		h := &history.History{
			Lifecycle:  &history.Lifecycle{Watches: []*history.Watch{{After: 7}}},
			ChangeLogs: []history.ChangeLog{{RenewalGaps: []history.Gap{{UpTo: dropped, Cause: history.Displaced}}}},
		}
		r := &run{History: h}
		r.life = indexLife(r)
		var check Check
		if checkWatches(&check, r); strings.Contains(strings.Join(check.Violations, "\n"), "list again") != bad {
			t.Errorf("dropped up to %d: %q", dropped, check.Violations)
		}
	}
}
