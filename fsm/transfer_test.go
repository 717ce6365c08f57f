package fsm

import (
	"net/netip"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

// at returns the allocation of an address in the harness's space, or nil.
func (h *harness) at(address string) *record.Allocation {
	return h.state.AllocationAt(h.view().SpaceID, addr(address))
}

func (h *harness) reservedAt(address string) *record.Reservation {
	return h.state.ReservationAt(h.view().SpaceID, addr(address))
}

// reversible carries out op, undoes it, and undoes that.
func (h *harness) reversible(op command.Operation) *command.Result {
	h.t.Helper()
	before, revision := lasting(h.state), h.Revision()
	result := h.ok(op)
	if result.Revision != revision+1 {
		h.t.Fatalf("%T took revision %d to %d", op, revision, result.Revision)
	}
	checkUndoAndRedo(h.t, *h, before, "the operation")
	return result
}

func reserve(owner, address string) command.Operation {
	return &command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: owner}, Address: addr(address)}}
}

func TestATransferPassesTheCooldownAndFencesTheOldHolder(t *testing.T) {
	h, x := newHarness(t), addr("10.0.0.9")
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/24"), Cooldown: time.Hour}})
	details := record.Details{MAC: record.MAC{2}, Labels: record.Labels{{Key: "k", Value: "v"}}}
	old := h.ok(&command.Allocate{Owner: "old", Address: x, TTL: time.Hour, Details: details}).Holdings.Allocations[0]
	h.ok(reserve("old", "10.0.0.9"))
	h.refused(record.ReasonWrongHolder, &command.TransferAddresses{Address: x, Owner: "other", ToOwner: "new"})
	h.refused(record.ReasonRevisionMismatch, &command.TransferAddresses{Address: x, Owner: "old", ToOwner: "new", IfRevision: 99})

	op := &command.TransferAddresses{Address: x, Owner: "old", ToOwner: "new", ToInterface: new("eth1"), IfRevision: old.Revision}
	result, a := h.reversible(op), h.at("10.0.0.9")
	if a.Owner != "new" || a.Interface != "eth1" || a.Since != result.Revision || *a.Lease != *old.Lease || a.MAC != old.MAC ||
		len(a.Labels) != 1 || h.reservedAt("10.0.0.9").Holder != a.Holder {
		t.Fatalf("%+v became %+v", *old, *a)
	}
	h.usage(web, "254 1 0 0 253")
	if again := h.ok(op); !again.Repeated || again.Revision != result.Revision {
		t.Errorf("a repeat gave %+v", again)
	}
	h.refused(record.ReasonAddressNotHeld, &command.Renew{Owner: "old", Address: x})
	h.refused(record.ReasonWrongHolder, &command.Release{Owner: "old", Address: x})
	h.refused(record.ReasonRevisionMismatch, &command.Release{Address: x, Force: true, IfRevision: old.Revision})
}

func TestATransferTakesAllThatAnOwnerHas(t *testing.T) {
	h := racks(t, 0)
	h.subnet("web", "10.0.0.0/24")
	h.ok(claimWith("old", record.MAC{2}))
	h.ok(&command.BindClaim{Owner: "old", Host: "h1"})
	h.ok(&command.CreateClaim{
		Spec: record.Claim{Holder: record.Holder{Owner: "old", Interface: "later"}, Network: "prod"}, BindWithin: time.Minute,
	})
	h.ok(&command.Allocate{Owner: "old", Interface: "vip", Subnet: web, Floating: true})
	h.ok(&command.Attach{Address: addr("10.0.0.1"), Fixed: addr("10.1.0.1"), FixedSpace: record.Default})
	h.ok(reserve("old", "10.0.0.50"))
	h.ok(&command.Allocate{Owner: "busy", Interface: "vip", Subnet: web})
	h.refused(record.ReasonHoldsOther, &command.TransferAddresses{Owner: "old", ToOwner: "busy"})
	h.refused(record.ReasonInvalidField, &command.TransferAddresses{Owner: "old", ToOwner: "new", ToInterface: new("one")})

	result := h.reversible(&command.TransferAddresses{Owner: "old", ToOwner: "new"})
	if addressesOf(result.Holdings) != "10.0.0.1 10.1.0.1" || result.Count != 3 || h.at("10.0.0.1").Target == nil {
		t.Errorf("got %+v", result)
	}
	h.gives("", &command.Release{Owner: "old"})
	h.refused(record.ReasonAddressNotHeld, &command.TransferAddresses{Owner: "old", ToOwner: "new"})
	h.ok(&command.BindClaim{Owner: "new", Interface: "later", Host: "h2"})
	h.gives("10.0.0.50", &command.Allocate{Owner: "new", Addresses: []netip.Addr{addr("10.0.0.50")}, Add: true})
	checkDerived(t, h.Freeze())
}

func TestAMACStaysWithTheInterfaceThatGoesOnUsingIt(t *testing.T) {
	h, x := newHarness(t), addr("10.0.0.1")
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Owner: "old", Subnet: web, Count: 2, Details: record.Details{MAC: record.MAC{2}}, InUseFor: time.Hour})
	h.refused(record.ReasonMACInUse, &command.TransferAddresses{Address: x, Owner: "old", ToOwner: "new", MAC: &record.MAC{2}})
	h.reversible(&command.TransferAddresses{Address: x, Owner: "old", ToOwner: "new"})
	if a := h.at("10.0.0.1"); a.MAC != (record.MAC{}) || a.Handover == nil || a.Handover.MAC != (record.MAC{2}) {
		t.Errorf("got %+v", *a)
	}
}

func TestATransferToAnotherTenantMeetsItsQuotaAndItsRights(t *testing.T) {
	h, _ := newPublicPlan(t)
	quota := func(most uint64) {
		h.ok(&command.Update[record.Tenant]{
			Spec: record.Tenant{Meta: record.Meta{Name: "blue"}, MaxPublicAddresses: &most}, Fields: []string{"max_public_addresses"},
		})
	}
	h.ok(&command.UpdateSubnet{Subnet: record.Ref{Name: "s2"}, Fields: []string{"shared"}})
	h.scope.Tenant = "red"
	for owner, subnet := range map[string]string{"shared": "s1", "admins": "s2", "reds": "s3"} {
		h.ok(&command.Allocate{Owner: owner, Subnet: record.Ref{Name: subnet}, Count: 2})
	}
	h.ok(reserve("shared", "10.0.0.20"))
	toBlue := func(owner string) command.Operation {
		return &command.TransferAddresses{Owner: owner, ToTenant: "blue"}
	}
	h.refused(record.ReasonAssignedElsewhere, toBlue("reds"))
	h.refused(record.ReasonTenantNotFound, &command.TransferAddresses{Owner: "shared", ToTenant: "green"})
	quota(2)
	h.refused(record.ReasonQuotaExceeded, toBlue("shared"))
	quota(5)
	h.reversible(toBlue("shared"))
	h.reversible(toBlue("admins"))
	if red, blue := h.state.QuotaUsageOf("red").Public, h.state.QuotaUsageOf("blue").Public; red != 2 || blue != 5 {
		t.Errorf("red has %d, and blue %d", red, blue)
	}
	checkDerived(t, h.Freeze())
}
