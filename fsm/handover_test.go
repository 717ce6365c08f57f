package fsm

import (
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

var oldMAC, newMAC, thirdMAC = record.MAC{2, 1}, record.MAC{2, 2}, record.MAC{2, 3}

// leasedHarness has one address, which the machine with oldMAC may use for an hour.
func leasedHarness(t *testing.T) *harness {
	h := newHarness(t)
	h.subnet("web", "10.0.0.1/32")
	h.ok(&command.Allocate{Owner: "vm", Subnet: web, Details: record.Details{MAC: oldMAC}, InUseFor: time.Hour})
	return h
}

func changeMAC(mac record.MAC) *command.UpdateAllocation {
	return &command.UpdateAllocation{Owner: "vm", Details: record.Details{MAC: mac}, Fields: []string{"mac"}}
}

// waitsFor checks whose use the address waits for, and until when. Zero is no wait.
func (h *harness) waitsFor(mac record.MAC, until time.Duration) {
	h.t.Helper()
	var got record.Handover
	if found := h.view().AllocationAt(h.view().SpaceID, addr("10.0.0.1")).Handover; found != nil {
		got = *found
	}
	if got.MAC != mac || got.Until != until {
		h.t.Fatalf("the handover is %+v, want %s until %s", got, mac, until)
	}
	checkDerived(h.t, h.Freeze())
}

func TestANewMACWaitsForTheOldLease(t *testing.T) {
	for name, path := range map[string][]record.MAC{"at once": {newMAC}, "by way of none": {{}, newMAC},
		"by way of a third": {thirdMAC, newMAC}} {
		t.Run(name, func(t *testing.T) {
			h := leasedHarness(t)
			for _, mac := range path {
				if got := h.ok(changeMAC(mac)).Holdings.Allocations[0].Handover; got == nil ||
					got.Ends != time.Unix(1e9, 0).Add(time.Hour).UnixNano() {
					t.Fatalf("the reply has the handover %+v", got)
				}
			}
			h.advance(time.Hour - 1)
			h.ok(&command.Renew{Owner: "vm", InUseFor: time.Hour}) // A server that is behind does not prolong the wait.
			h.restart()
			h.waitsFor(oldMAC, time.Hour)
			before := h.Freeze().Revision()
			h.advance(1)
			if h.waitsFor(record.MAC{}, 0); h.Freeze().Revision() != before+1 {
				t.Fatal("its end took no revision, so no watcher hears of it")
			}
		})
	}
}

func TestAHandoverAsksForItsTick(t *testing.T) {
	h := leasedHarness(t)
	h.ok(changeMAC(newMAC))
	h.advance(time.Hour - time.Second)
	if at, pending := h.NextTick(); !pending || at != time.Hour {
		t.Fatalf("the next tick is at %s, %t", at, pending)
	}
}

func TestWhenANewMACNeedNotWait(t *testing.T) {
	unused := &command.UpdateAllocation{Owner: "vm", Unused: true}
	for name, steps := range map[string]func(*harness){
		"the lease has ended":    func(h *harness) { h.advance(time.Hour); h.ok(changeMAC(newMAC)) },
		"it was released before": func(h *harness) { h.ok(unused); h.ok(changeMAC(newMAC)) },
		"it was released after":  func(h *harness) { h.ok(changeMAC(newMAC)); h.ok(unused) },
		"the change is undone":   func(h *harness) { h.ok(changeMAC(newMAC)); h.ok(changeMAC(oldMAC)) },
		"the change says so": func(h *harness) {
			op := changeMAC(newMAC)
			op.Unused = true
			h.ok(op)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := leasedHarness(t)
			steps(h)
			h.waitsFor(record.MAC{}, 0)
		})
	}
}

func TestTheFirstFormatHasNoHandover(t *testing.T) {
	h := newHarness(t)
	h.format = record.FirstFormat
	h.subnet("web", "10.0.0.1/32")
	h.ok(&command.Allocate{Owner: "vm", Subnet: web, Details: record.Details{MAC: oldMAC}, InUseFor: time.Hour})
	h.ok(changeMAC(newMAC))
	h.waitsFor(record.MAC{}, 0)
}

func TestAReleaseDoesNotCutAHandoverShort(t *testing.T) {
	take := func(mac record.MAC) *command.Allocate {
		return &command.Allocate{Owner: "vm", Address: addr("10.0.0.1"), Details: record.Details{MAC: mac}}
	}
	for name, renewed := range map[string]bool{"only the old MAC has used it": false, "either may have": true} {
		t.Run(name, func(t *testing.T) {
			h := leasedHarness(t)
			if h.ok(changeMAC(newMAC)); renewed {
				h.ok(&command.Renew{Owner: "vm", InUseFor: 2 * time.Hour})
			}
			h.ok(&command.Release{Owner: "vm"})
			h.restart()
			h.refused("ADDRESS_COOLING", take(newMAC))
			h.refused("ADDRESS_COOLING", take(record.MAC{}))
			if renewed {
				h.refused("ADDRESS_COOLING", take(oldMAC))
				return
			}
			h.ok(take(oldMAC))
			h.ok(changeMAC(newMAC))
			h.waitsFor(oldMAC, time.Hour)
		})
	}
}
