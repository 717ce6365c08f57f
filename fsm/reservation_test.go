package fsm

import (
	"testing"
	"time"
)

func TestAReservationIsKeptForItsClient(t *testing.T) {
	for name, client := range map[string]Reservation{"owner": {Holder: Holder{Owner: "db"}}, "MAC": {MAC: MAC{2, 1}}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.coolingSubnet("10.0.0.0/29")
			client.Address = addr("10.0.0.1")
			if first, again := h.ok(&CreateReservation{Spec: client}), h.ok(&CreateReservation{Spec: client}); !first.Created || again.Created {
				t.Fatal("a repeat must find the first")
			}
			h.gives("10.0.0.2", &Allocate{Owner: "other", Subnet: web})
			h.refused("ADDRESS_RESERVED", &Allocate{Owner: "thief", Address: client.Address})
			h.refused("ADDRESS_RESERVED", &CreateReservation{Spec: Reservation{Address: client.Address, MAC: MAC{2, 2}}})
			h.refused("ADDRESS_TAKEN", &CreateReservation{Spec: Reservation{Address: addr("10.0.0.2"), MAC: MAC{2, 2}}})
			h.refused("WOULD_STRAND", &UpdateSubnet{Subnet: web, Spec: Subnet{Exclude: ranges("10.0.0.1")}, Fields: []string{"exclude"}})
			for range 2 {
				h.usage(web, "6 1 0 1 4")
				h.gives("10.0.0.1", &Allocate{Owner: "db", Subnet: web, Details: Details{MAC: MAC{2, 1}}})
				h.ok(&Release{Owner: "db"})
				h.restart()
			}
			h.ok(&Release{Owner: "other"})
			h.refused("IN_USE", &DeleteSubnet{Subnet: web})
			h.ok(&DeleteReservation{Address: client.Address})
			h.refused("ADDRESS_COOLING", &Allocate{Owner: "thief", Address: client.Address})
			h.advance(time.Minute)
			h.usage(web, "6 0 0 0 6")
		})
	}
}

func TestReservingASubnetPinsWhatTheClientHolds(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/29")
	h.ok(&Allocate{Owner: "a", Address: addr("10.0.0.5")})
	for owner, want := range map[string]string{"a": "10.0.0.5", "b": "10.0.0.1"} {
		got := h.ok(&CreateReservation{Subnet: web, Spec: Reservation{Holder: Holder{Owner: owner}}}).Pinned.Reservation.Address
		if got != addr(want) {
			t.Fatalf("%s has %s pinned, want %s", owner, got, want)
		}
	}
}

func TestReservationsAndClaimsCountOnceTowardTheQuota(t *testing.T) {
	h := newRacks(t)
	h.ok(&Update[Tenant, *Tenant]{Spec: Tenant{Meta: Meta{Name: Default}, MaxAddresses: new(uint64(2))}, Fields: []string{"max_addresses"}})
	h.ok(&CreateReservation{Spec: Reservation{Address: addr("10.0.2.2"), Holder: Holder{Owner: "a"}}})
	h.ok(claimFor("b"))
	h.refused("QUOTA_EXCEEDED", claimFor("c"))
	h.refused("QUOTA_EXCEEDED", &Allocate{Owner: "c", Network: "net", Host: "h1"})
	h.gives("10.0.2.2", &Allocate{Owner: "a", Network: "net", Host: "h2"})
	h.ok(&BindClaim{Owner: "b", Host: "h1"})
}
