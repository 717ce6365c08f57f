package fsm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestALeaseEndsOnTimeAndALateRenewIsRefused(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "198.51.100.1/32")
	h.gives("198.51.100.1", &command.Allocate{Owner: "a", Subnet: web, TTL: time.Minute})
	h.advance(59 * time.Second)
	h.refused("SUBNET_FULL", &command.Allocate{Owner: "b", Subnet: web})
	h.restart()
	h.now += 2 * time.Second
	h.gives("198.51.100.1", &command.Allocate{Owner: "b", Subnet: web})
	h.refused("ADDRESS_NOT_HELD", &command.Renew{Owner: "a"})
	h.refused("ADDRESS_NOT_HELD", &command.Renew{Owner: "a", Address: addr("198.51.100.1")})
}

func TestRepeatsAndRenewalsOnlyExtend(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	ends := func(want time.Duration, op command.Operation) {
		t.Helper()
		got := never
		if lease := h.ok(op).Holdings.Allocations[0].Lease; lease != nil {
			got = lease.Deadline
		}
		if got != want {
			t.Fatalf("%+v: the lease ends at %s, want %s", op, got, want)
		}
	}
	ends(time.Minute, &command.Allocate{Owner: "a", Subnet: web, TTL: time.Minute})
	h.ok(&command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Draining: true}, Fields: []string{"draining"}})
	h.advance(10 * time.Second)
	ends(time.Minute, &command.Renew{Owner: "a", TTL: time.Second})
	ends(time.Minute, &command.Allocate{Owner: "a", Subnet: web, TTL: time.Second})
	ends(70*time.Second, &command.Renew{Owner: "a"})
	ends(130*time.Second, &command.Allocate{Owner: "a", Subnet: web, TTL: 2 * time.Minute})
	ends(never, &command.UpdateAllocation{Owner: "a", Fields: []string{"ttl"}})
	ends(never, &command.Renew{Owner: "a", TTL: time.Second})
	ends(never, &command.Allocate{Owner: "a", Subnet: web, TTL: time.Second})
}

func TestExpiryIsBoundedAndThenAllIsQuiet(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	h.ok(&command.UpdateSettings{Fields: []string{"history_max_count"}})
	h.ok(&command.Allocate{Owner: "a", Subnet: web, Count: 3*sweepLimit + 1, TTL: time.Hour})
	h.advance(2 * retry.Window)
	if at, pending := h.NextTick(); !pending || at != h.now+tickInterval {
		t.Fatalf("next tick at %s, %t", at, pending)
	}
	h.now += time.Hour
	for left := 3*sweepLimit + 1; left > 0; left -= sweepLimit {
		if at, pending := h.NextTick(); !pending || at > h.now || h.view().RecordCounts()["allocation"] != left {
			t.Fatalf("next tick at %s, %t; want %d leases left", at, pending, left)
		}
		h.advance(0)
	}
	if _, pending := h.NextTick(); pending {
		t.Fatal("a tick is pending without a timer")
	}
}

func (h *harness) coolingSubnet(cidr string) {
	h.t.Helper()
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix(cidr), Cooldown: time.Minute}})
}

func TestAReleasedAddressCoolsDownAcrossARestart(t *testing.T) {
	h := newHarness(t)
	h.coolingSubnet("198.51.100.0/29")
	h.gives("198.51.100.1", &command.Allocate{Owner: "a", Subnet: web})
	h.ok(&command.Release{Owner: "a"})
	h.restart()
	h.advance(10 * time.Second)
	for i := 2; i <= 6; i++ {
		h.gives(fmt.Sprint("198.51.100.", i), &command.Allocate{Owner: fmt.Sprint(i), Subnet: web})
	}
	if message := h.refused("SUBNET_FULL", &command.Allocate{Owner: "b", Subnet: web}); !strings.Contains(message, "1 address is cooling") {
		t.Fatal(message)
	}
	h.refused("ADDRESS_COOLING", &command.Allocate{Owner: "b", Address: addr("198.51.100.1")})
	h.usage(web, "6 5 1 0 0")
	h.advance(51 * time.Second)
	h.gives("198.51.100.1", &command.Allocate{Owner: "b", Subnet: web})
}

func TestTheLastHolderTakesItBackUnlessQuarantined(t *testing.T) {
	h := newHarness(t)
	h.coolingSubnet("10.0.0.0/29")
	h.gives("10.0.0.1", &command.Allocate{Owner: "a", Subnet: web, TTL: time.Second})
	h.advance(time.Second)
	h.gives("10.0.0.1", &command.Allocate{Owner: "a", Subnet: web})
	h.ok(&command.Release{Owner: "a", Quarantine: 30 * time.Second})
	h.refused("ADDRESS_COOLING", &command.Allocate{Owner: "a", Address: addr("10.0.0.1")})
	h.advance(30 * time.Second)
	h.refused("ADDRESS_COOLING", &command.Allocate{Owner: "b", Address: addr("10.0.0.1")})
	h.gives("10.0.0.1", &command.Allocate{Owner: "a", Address: addr("10.0.0.1")})
}

func TestARestOutlivesItsSubnet(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/29")
	h.ok(&command.Allocate{Owner: "a", Subnet: web})
	h.ok(&command.Release{Owner: "a", Quarantine: time.Hour})
	h.ok(&command.DeleteSubnet{Subnet: web})
	h.restart()
	h.subnet("web", "10.0.0.0/28")
	h.gives("10.0.0.2", &command.Allocate{Owner: "a", Subnet: web})
	h.advance(time.Hour)
	h.usage(web, "14 1 0 0 13")
}

func TestAPublicQuarantineCountsTowardTheQuotaUntilAnAdminEndsIt(t *testing.T) {
	h := newHarness(t)
	admin, red := query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}, query.Scope{Tenant: "red", Space: record.Public}
	h.scope = admin
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "web", Access: record.Access{Shared: true}}, Prefix: prefix("10.0.0.0/29")},
	})
	h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: "red"}, MaxAddresses: new(uint64(1))}})
	h.scope = red
	h.ok(&command.Allocate{Owner: "a", Subnet: web})
	h.ok(&command.Release{Owner: "a", Quarantine: time.Hour})
	h.refused("QUOTA_EXCEEDED", &command.Allocate{Owner: "b", Subnet: web})
	end := &command.Release{Address: addr("10.0.0.1"), EndCooling: true}
	h.refused("ADMIN_ONLY", end)
	h.scope = admin
	h.ok(end)
	h.scope = red
	h.ok(&command.Allocate{Owner: "b", Address: end.Address})
}

func TestAnAddressInUseOutlastsItsRelease(t *testing.T) {
	h, machine, other := newHarness(t), record.Details{MAC: record.MAC{2, 1}}, record.Details{MAC: record.MAC{2, 2}}
	h.subnet("web", "10.0.0.1/32")
	h.ok(&command.Allocate{Owner: "a", Subnet: web, Details: machine, TTL: time.Minute})
	h.advance(30 * time.Second)
	h.ok(&command.Renew{Owner: "a", InUseFor: time.Hour})
	h.advance(30 * time.Second)
	h.usage(web, "1 0 1 0 0")
	h.restart()
	for range 2 {
		h.refused("SUBNET_FULL", &command.Allocate{Owner: "a", Subnet: web, Details: other})
		h.ok(&command.Allocate{Owner: "a", Subnet: web, Details: machine})
		h.ok(&command.Release{Owner: "a"})
	}
	h.advance(time.Hour)
	h.ok(&command.Allocate{Owner: "b", Subnet: web, Details: other, InUseFor: time.Hour})
	h.ok(&command.Release{Owner: "b", Unused: true})
	h.usage(web, "1 0 0 0 1")
}
