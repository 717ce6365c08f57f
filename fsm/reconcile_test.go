package fsm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func (h *harness) reconcile() *command.Result {
	suspects, more, _ := h.view().LeakCandidates(query.Filter{}, nil)
	return h.ok(&command.Reconcile{Request: []byte("all"), Candidates: suspects, More: more, Grace: time.Minute})
}

func TestReconcileSparesAHolderThatWasJustHeardFrom(t *testing.T) {
	for _, sign := range []command.Operation{
		&command.Allocate{Owner: "a", Subnet: web}, &command.Renew{Owner: "a"},
		&command.UpdateAllocation{Owner: "a", Details: record.Details{Hostname: "moved"}, Fields: []string{"hostname"}},
	} {
		h := newHarness(t)
		h.subnet("web", "10.0.0.0/24")
		h.ok(&command.Allocate{Owner: "a", Subnet: web})
		h.advance(time.Hour)
		h.ok(sign)
		h.restart()
		spared := h.reconcile().Spared
		h.advance(time.Minute)
		if freed := addressesOf(h.reconcile().Holdings); spared != 1 || freed != "10.0.0.1" {
			t.Fatalf("%T: spared %d, then freed %q", sign, spared, freed)
		}
	}
}

func TestReconcileBoundsItsOutcome(t *testing.T) {
	h := newHarness(t)
	for i := range 80 {
		name := fmt.Sprint("s", i)
		h.ok(&command.CreateSubnet{Subnet: record.Subnet{
			Meta: record.Meta{Name: name}, Prefix: prefix(fmt.Sprintf("10.0.%d.0/24", i)),
			Options: &record.Options{BootFile: strings.Repeat("x", 64<<10)},
		}})
		h.ok(&command.Allocate{Owner: name, Subnet: record.Ref{Name: name}})
	}
	h.advance(time.Hour)
	first, second := h.reconcile(), h.reconcile()
	if !first.More || second.More || len(first.Holdings.Allocations)+len(second.Holdings.Allocations) != 80 {
		t.Fatalf("released %d and %d", len(first.Holdings.Allocations), len(second.Holdings.Allocations))
	}
}
