package fsm

import (
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestAnUndoForManyHoldersPassesOverThoseThatHaveLeft(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}})
	for name, cidr := range map[string]string{"old": "10.0.0.0/24", "new": "10.0.1.0/24", "v6": "fd00::/64"} {
		h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}, Prefix: prefix(cidr), Network: "lan"}})
	}
	h.ok(&command.Allocate{Address: addr("10.0.0.1"), Owner: "stays"})
	first := lasting(h.state)
	h.ok(&command.Allocate{Address: addr("10.0.0.2"), Owner: "leaves"})
	h.ok(&command.Allocate{Address: addr("10.0.0.3"), Owner: "replaced"})
	from, to := record.Ref{Name: "old"}, record.Ref{Name: "new"}
	added := h.undoOf(&command.AddFamily{Network: "lan"})
	begun := h.undoOf(&command.Renumber{From: from, To: to, KeepOffset: true})
	finished := h.undoOf(&command.Renumber{From: from, Stage: command.Finish})
	h.ok(&command.Release{Owner: "leaves"})
	h.ok(&command.Release{Owner: "replaced"})
	newcomer := h.undoOf(&command.Allocate{Address: addr("10.0.1.3"), Owner: "newcomer"})

	// A holder that is there, and has changed, still stands in the way.
	edited := h.undoOf(&command.UpdateAllocation{
		Address: addr("10.0.1.1"), Details: record.Details{Hostname: "x"}, Fields: []string{"hostname"},
	})
	h.refused(record.ReasonChangedSince, finished)
	for _, undo := range []*command.Undo{edited, finished, begun, added, newcomer} {
		h.ok(undo)
	}
	checkLasting(t, h, first, "the undos")

	added = h.undoOf(&command.AddFamily{Network: "lan"})
	h.ok(&command.Release{Owner: "stays"})
	h.refused(record.ReasonChangedSince, added)
}

// The wall clock stands still here, as it does within one entry. It may also go back.
func TestAnUndoGivesNoAddressBackToAHolderThatHasGotAnother(t *testing.T) {
	for _, loss := range []command.Operation{&command.Release{Owner: "vm"}, &command.TransferAddresses{Owner: "vm", ToOwner: "heir"}} {
		h := newHarness(t)
		h.subnet("web", "10.0.0.0/24")
		h.ok(&command.Allocate{Address: addr("10.0.0.5"), Owner: "vm"})
		lost := h.undoOf(loss)
		h.ok(&command.Allocate{Address: addr("10.0.0.6"), Owner: "vm"})
		h.refused(record.ReasonHoldsOther, lost)
		// The other one is no older for having been brought back.
		h.ok(h.undoOf(&command.Release{Owner: "vm"}))
		h.refused(record.ReasonHoldsOther, lost)
		h.ok(&command.Release{Owner: "vm"})
		h.ok(lost)
	}
}
