package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

func TestOnlyASpareIdleFollowerIsSlowed(t *testing.T) {
	for name, test := range map[string]struct {
		last, entries int
		hasCallers    bool
		want          time.Duration
	}{
		"spare":       {last: 100, entries: 1, want: spareDelay},
		"needed":      {last: 101, entries: 2},
		"catching up": {last: 100, entries: backlogEntries},
		"has callers": {last: 100, entries: 1, hasCallers: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, began := &pacer{committed: func() uint64 { return 100 }}, time.Now()
			entries := make([]*raft.Log, test.entries)
			if entries[test.entries-1] = (&raft.Log{Index: uint64(test.last)}); test.hasCallers {
				p.hurry("f")
			}
			if p.pace(t.Context(), "f", entries); time.Since(began) != test.want {
				t.Errorf("%s: waited %s, want %s", name, time.Since(began), test.want)
			}
		})
	}
}
