package fsm

import (
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestAReservationIsKeptForItsClient(t *testing.T) {
	for name, client := range map[string]record.Reservation{"owner": {Holder: record.Holder{Owner: "db"}}, "MAC": {MAC: record.MAC{2, 1}}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.coolingSubnet("10.0.0.0/29")
			client.Address = addr("10.0.0.1")
			if first, again := h.ok(&command.CreateReservation{Spec: client}),
				h.ok(&command.CreateReservation{Spec: client}); !first.Created || again.Created {
				t.Fatal("a repeat must find the first")
			}
			h.gives("10.0.0.2", &command.Allocate{Owner: "other", Subnet: web})
			h.refused("ADDRESS_RESERVED", &command.Allocate{Owner: "thief", Address: client.Address})
			h.refused("ADDRESS_RESERVED", &command.CreateReservation{
				Spec: record.Reservation{Address: client.Address, MAC: record.MAC{2, 2}},
			})
			h.refused("ADDRESS_TAKEN", &command.CreateReservation{
				Spec: record.Reservation{Address: addr("10.0.0.2"), MAC: record.MAC{2, 2}},
			})
			h.refused("WOULD_STRAND", &command.UpdateSubnet{
				Subnet: web, Spec: record.Subnet{Exclude: ranges("10.0.0.1")}, Fields: []string{"exclude"},
			})
			for range 2 {
				h.usage(web, "6 1 0 1 4")
				h.gives("10.0.0.1", &command.Allocate{Owner: "db", Subnet: web, Details: record.Details{MAC: record.MAC{2, 1}}})
				h.ok(&command.Release{Owner: "db"})
				h.restart()
			}
			h.ok(&command.Release{Owner: "other"})
			h.refused("IN_USE", &command.DeleteSubnet{Subnet: web})
			h.ok(&command.DeleteReservation{Address: client.Address})
			h.refused("ADDRESS_COOLING", &command.Allocate{Owner: "thief", Address: client.Address})
			h.advance(time.Minute)
			h.usage(web, "6 0 0 0 6")
		})
	}
}

func TestReservingASubnetPinsWhatTheClientHolds(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/29")
	h.ok(&command.Allocate{Owner: "a", Address: addr("10.0.0.5")})
	for owner, want := range map[string]string{"a": "10.0.0.5", "b": "10.0.0.1"} {
		got := h.ok(&command.CreateReservation{Subnet: web,
			Spec: record.Reservation{Holder: record.Holder{Owner: owner}}}).Reservation.Reservation.Address
		if got != addr(want) {
			t.Fatalf("%s has %s pinned, want %s", owner, got, want)
		}
	}
}

func TestReservationsAndClaimsCountOnceTowardTheQuota(t *testing.T) {
	h := newRacks(t)
	h.ok(&command.Update[record.Tenant]{
		Spec: record.Tenant{Meta: record.Meta{Name: record.Default}, MaxAddresses: new(uint64(2))}, Fields: []string{"max_addresses"},
	})
	h.ok(&command.CreateReservation{Spec: record.Reservation{Address: addr("10.0.2.2"), Holder: record.Holder{Owner: "a"}}})
	h.ok(claimFor("b"))
	h.refused("QUOTA_EXCEEDED", claimFor("c"))
	h.refused("QUOTA_EXCEEDED", &command.Allocate{Owner: "c", Network: "net", Host: "h1"})
	h.gives("10.0.2.2", &command.Allocate{Owner: "a", Network: "net", Host: "h2"})
	h.ok(&command.BindClaim{Owner: "b", Host: "h1"})
}
