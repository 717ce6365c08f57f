package fsm

import (
	"reflect"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
)

func TestADelayedReleaseDoesNotFreeALaterAllocation(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/32")
	h.ok(&command.Allocate{Subnet: web, Owner: "a"})
	retried := h.send("release", &command.Release{Owner: "a"})
	h.ok(&command.Allocate{Subnet: web, Owner: "a"})
	h.restart()
	h.advance(retry.Window - 1)
	if delayed := h.send("release", &command.Release{Owner: "a"}); !reflect.DeepEqual(delayed, retried) {
		t.Fatalf("got %+v, want the first outcome, %+v", delayed, retried)
	}
	h.usage(web, "1 1 0 0 0")
}

func TestRefusalsAreRememberedForTheWindow(t *testing.T) {
	h := newHarness(t)
	op := &command.Allocate{Subnet: web, Owner: "a"}
	h.send("id", op)
	h.subnet("web", "10.0.0.0/24")
	if err := h.send("id", op).Err; err == nil || err.Reason != "SUBNET_NOT_FOUND" {
		t.Fatalf("within the window: %v", err)
	}
	h.advance(retry.Window)
	if err := h.send("id", op).Err; err != nil {
		t.Fatalf("after the window: %v", err)
	}
}

func TestARequestIDBelongsToOneRequestOfOneTenant(t *testing.T) {
	h := newHarness(t)
	h.send("id", &command.Release{Owner: "a"})
	if err := h.send("id", &command.Release{Owner: "b"}).Err; err == nil || err.Reason != "REQUEST_ID_REUSED" {
		t.Fatalf("another body: %v", err)
	}
	h.scope.Tenant = "red"
	if err := h.send("id", &command.Release{Owner: "b"}).Err; err != nil {
		t.Fatalf("another tenant: %v", err)
	}
}

func TestAFullMemoryShedsLoadRatherThanForget(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	remembered := h.send("id", &command.Allocate{Subnet: web, Owner: "a"})
	h.executor.maxWeight = h.state.Outcomes.Weight
	h.refused("OVERLOADED", &command.Allocate{Subnet: web, Owner: "b"})
	if again := h.send("id", &command.Allocate{Subnet: web, Owner: "a"}); !reflect.DeepEqual(again, remembered) {
		t.Fatalf("got %+v, want %+v", again, remembered)
	}
	h.advance(retry.Window)
	h.ok(&command.Allocate{Subnet: web, Owner: "b"})
}

func TestTicksStopOnceNoTimerIsPending(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	for at, pending := h.NextTick(); pending; at, pending = h.NextTick() {
		if at <= h.now || at > retry.Window+time.Second {
			t.Fatalf("at %v, a tick is wanted at %v", h.now, at)
		}
		h.advance(at - h.now)
	}
	if h.now < retry.Window {
		t.Fatalf("ticks stopped at %v", h.now)
	}
}

func TestOneTenantCannotFillTheRetryMemory(t *testing.T) {
	h := newHarness(t)
	h.executor.maxWeight = 100_000
	for h.send("", &command.Release{Owner: "a"}).Err == nil {
	}
	h.restart()
	h.executor.maxWeight = 100_000
	h.refused("OVERLOADED", &command.Release{Owner: "a"})
	h.scope.Tenant = "other"
	h.ok(&command.Release{Owner: "a"})
}
