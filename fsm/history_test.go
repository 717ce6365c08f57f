package fsm

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

func (h *harness) historyIs(at time.Duration, want string) {
	h.t.Helper()
	var wall int64
	if at != 0 {
		wall = time.Unix(1e9, int64(at)).UnixNano()
	}
	got := ""
	for before, more := uint64(0), true; more; {
		var page []*record.HistoryEntry
		if page, more = h.view().ListHistory(addr("10.0.0.1"), wall, before, 1, slices.Values([]*record.Change{})); len(page) > 0 {
			got, before = got+fmt.Sprint(page[0].Allocation.Owner, page[0].Cause, " "), page[0].Allocation.Since
		}
	}
	if got != want {
		h.t.Fatalf("history at %s: got %q, want %q", at, got, want)
	}
}

func TestTheHistoryOfFormat1OutlivesTheSubnetAndTheFormatWithinItsBounds(t *testing.T) {
	h := newHarness(t)
	h.format = record.FirstFormat
	h.subnet("web", "10.0.0.1/32")
	for i, end := range []command.Operation{&command.Release{Owner: "a"}, &command.Release{Address: addr("10.0.0.1"), Force: true},
		&command.Release{Owner: "nobody"}} {
		h.ok(&command.Allocate{Owner: string(rune('a' + i)), Subnet: web, TTL: 90 * time.Minute})
		h.advance(time.Hour)
		h.ok(end)
	}
	h.historyIs(0, "c0 b2 a1 ")
	h.advance(time.Hour)
	h.format = 0
	h.ok(&command.DeleteSubnet{Subnet: web})
	h.restart()
	h.historyIs(0, "c3 b2 a1 ")
	h.historyIs(90*time.Minute, "b2 ")
	h.historyIs(5*time.Hour, "")

	h.ok(&command.UpdateSettings{Spec: record.Settings{HistoryCount: 2}, Fields: []string{"history_max_count"}})
	h.advance(2 * retry.Window)
	h.historyIs(0, "c3 b2 ")
	at, _ := h.NextTick()
	if at < 2*time.Hour+state.New().Settings().HistoryAge {
		t.Fatalf("the history asks for a tick at %s", at)
	}
	h.advance(2*time.Hour + state.New().Settings().HistoryAge - h.now)
	h.historyIs(0, "c3 ")
}
