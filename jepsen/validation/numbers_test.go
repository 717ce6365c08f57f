package validation

import (
	"testing"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

func TestANumberIsGivenAgainOnlyAfterItsHolderEnds(t *testing.T) {
	at := func(revision uint64, outcome history.Outcome, call history.NumberCall) history.Op {
		start := time.Duration(revision) * time.Second
		return history.Op{Start: start, End: start + 1, Revision: revision, Outcome: outcome, Changed: outcome == history.OK, Detail: &call}
	}
	end := history.NumberCall{Pool: "vlans", Holder: "a", Frees: true}
	for name, test := range map[string]struct {
		between history.Op
		unsafe  bool
	}{
		"it was freed":               {at(2, history.OK, end), false},
		"it may have been freed":     {at(2, history.Unknown, end), false},
		"the release failed":         {at(2, history.Failed, end), true},
		"it was freed later":         {at(4, history.OK, end), true},
		"an open release came later": {at(4, history.Unknown, end), true},
		"another holder was ended":   {at(2, history.OK, history.NumberCall{Pool: "vlans", Holder: "c", Frees: true}), true},
	} {
		c := Check{Safety: true}
		checkNumbers(&c, &run{History: &history.History{Ops: []history.Op{
			at(1, history.OK, history.NumberCall{Pool: "vlans", Holder: "a", Number: "100"}), test.between,
			at(3, history.OK, history.NumberCall{Pool: "vlans", Holder: "b", Number: "100"}),
		}}})
		if c.Unsafe() != test.unsafe {
			t.Errorf("%s: the violations are %q", name, c.Violations)
		}
	}
}
