package fsm

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestATransactionIsAllOrNothing(t *testing.T) {
	h, x := newHarness(t), addr("10.0.0.1")
	h.subnet("web", "10.0.0.0/30")
	held := h.ok(&command.Allocate{Subnet: web, Owner: "a", Count: 2})
	steps := []command.Operation{
		&command.Release{Owner: "a", Address: x, IfRevision: held.Revision}, &command.Allocate{Subnet: web, Owner: "b"},
		&command.Rename{Kind: "subnet", Record: web, NewName: "db"}, &command.Lookup{Address: x},
	}
	for reason, last := range map[string]command.Operation{
		record.ReasonSubnetNotFound:   &command.Allocate{Subnet: web, Owner: "c"},
		record.ReasonSubnetFull:       &command.Allocate{Subnet: record.Ref{Name: "db"}, Owner: "c"},
		record.ReasonRevisionMismatch: &command.Lookup{Address: x, IfRevision: held.Revision},
	} {
		mentions(t, h.refused(reason, transact(append(steps, last)...)), record.StepMessage(4, 5, ""))
		h.usage(web, "2 2 0 0 0")
		checkDerived(t, h.Freeze())
	}
	found := must(command.DecodeResult(h.reversibly(transact(steps...)).Steps[3])).Holdings
	printsAs(t, "b db", found.Allocations[0].Owner, found.Subnets[0].Name)
}

func TestATransactionRefusesWhatADriverHasASayIn(t *testing.T) {
	h := fullHarness(t)
	driven := blockOf("far", "172.16.0.0/16")
	driven.Block.Driver, driven.MaySetDriver = "far", true
	h.ok(driven)
	for _, op := range []command.Operation{
		&command.Allocate{Subnet: far, Owner: "new"},
		&command.Allocate{Address: addr("198.51.100.20"), Owner: "new"},
		&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "new"}}, Subnet: far},
		&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "new"}}, Block: "far", Bits: 24},
		blockOf("new", "172.16.1.0/24"),
		&command.SplitSubnet{Subnet: far, Bits: 25},
		&command.MoveSubnet{Subnet: far, Destination: toSpace("lab")},
		&command.MoveSubnet{Subnet: web, Destination: command.Destination{Block: new("far"), Extend: true}},
		&command.MoveBlock{Name: "far", Destination: toSpace("lab")},
	} {
		mentions(t, h.refused(record.ReasonDriverDecides, transact(&command.Release{Owner: "a"}, op)),
			`"far"`, record.StepMessage(1, 2, ""))
	}
}

func TestATransactionStaysSmallEnoughToUndo(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/8")
	var steps []command.Operation
	for i := range 10 {
		steps = append(steps, &command.Allocate{Subnet: web, Owner: fmt.Sprint(i), Count: 50, Details: record.Details{Labels: heavy(i)}})
	}
	h.refused(record.ReasonTooMany, transact(steps...))
	h.usage(web, "16777214 0 0 0 16777214")
}

func TestHistoryHasTheHoldersThatCouldBeSeen(t *testing.T) {
	h, x := labHarness(t), addr("10.0.0.1")
	h.subnet("web", "10.0.0.0/24")
	var logged []*record.Change
	write := func(op command.Operation) {
		h.advance(time.Second)
		h.ok(op)
		for _, c := range h.LastChanges() {
			logged = slices.Insert(logged, 0, &c)
		}
	}
	check := func(want string) {
		t.Helper()
		backup := *h
		s := h.Copy(h.Freeze())
		s.AddHistory(slices.Values(logged), h.entry().Wall)
		backup.Machine = restored(snapshotOf(s))
		for source, changes := range map[*harness][]*record.Change{h: logged, &backup: nil} {
			var got []string
			for before, more := uint64(0), true; more; {
				var page []*record.HistoryEntry
				page, more = source.view().ListHistory(x, 0, before, 1, slices.Values(changes))
				got, before = append(got, fmt.Sprint(page[0].Allocation.Owner, page[0].Cause)), page[0].Allocation.Since
			}
			printsAs(t, want, got)
		}
	}
	allocate := func(owner string) command.Operation { return &command.Allocate{Address: x, Owner: owner} }
	write(allocate("a"))
	write(transact(&command.Release{Owner: "a"}, allocate("unseen"), &command.Release{Address: x, Force: true}, allocate("b")))
	check("[b0 a1]")
	write(&command.MoveSubnet{Subnet: web, Destination: toSpace("lab")})
	check("[b6 a1]")
	h.scope.Space = "lab"
	check("[b0]")
	write(&command.MoveSubnet{Subnet: web, Destination: toSpace(record.Default)})
	h.scope.Space = record.Default
	check("[b0 b6 a1]")
}
