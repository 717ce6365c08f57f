package fsm

import (
	"fmt"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// newRacks has a network with two addresses for each of the hosts h1 and h2, and none for h3.
func newRacks(t failer) *harness {
	h := newHarness(t)
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "net"}}})
	for i := 1; i <= 3; i++ {
		rack := record.Labels{{Key: "rack", Value: fmt.Sprint(i)}}
		for _, host := range []string{"h", "g"} {
			h.ok(&command.Update[record.Host]{
				Spec: record.Host{Meta: record.Meta{Name: fmt.Sprint(host, i), Labels: rack}}, OrCreate: true,
			})
		}
		if i < 3 {
			h.ok(&command.CreateSubnet{Subnet: record.Subnet{
				Meta: record.Meta{Name: fmt.Sprint("rack", i)}, Prefix: prefix(fmt.Sprintf("10.0.%d.0/30", i)), Network: "net",
				HostSelector: rack,
			}})
		}
	}
	return h
}

func claimFor(owner string) *command.CreateClaim {
	return &command.CreateClaim{Spec: record.Claim{Holder: record.Holder{Owner: owner}, Network: "net"}, BindWithin: time.Minute}
}

func (h *harness) claimIs(owner, want string) {
	h.t.Helper()
	got := "gone"
	if status, err := h.view().GetClaim(owner, ""); err == nil {
		got = fmt.Sprint(status.Claim.Pending(), " ", status.Claim.Host, " ", addressesOf(status.Holdings))
	}
	if got != want {
		h.t.Fatalf("the claim of %s is %q, want %q", owner, got, want)
	}
}

func TestAFailedBindLeavesTheClaimPending(t *testing.T) {
	h := newRacks(t)
	h.ok(claimFor("a"))
	h.ok(&command.Allocate{Owner: "filler", Network: "net", Host: "h1", Count: 2})
	h.refused("NO_SUBNET_FOR_HOST", &command.BindClaim{Owner: "a", Host: "h3"})
	h.refused("SUBNET_FULL", &command.BindClaim{Owner: "a", Host: "h1"})
	h.refused("CLAIM_PENDING", &command.Allocate{Owner: "a", Network: "net", Host: "h2"})
	h.claimIs("a", "true  ")
	h.ok(&command.BindClaim{Owner: "a", Host: "h2"})
	h.advance(time.Hour)
	h.claimIs("a", "false h2 10.0.2.1")
}

func TestRebindingKeepsTheAddressOrIsRefused(t *testing.T) {
	h := newRacks(t)
	h.ok(claimFor("a"))
	if first, again := h.ok(&command.BindClaim{Owner: "a", Host: "h1"}),
		h.ok(&command.BindClaim{Owner: "a", Host: "h1"}); first.Revision != again.Revision {
		t.Fatal("binding to the same host changed something")
	}
	if host := h.ok(&command.BindClaim{Owner: "a", Host: "g1"}).Claim.Holdings.Allocations[0].Host; host != "g1" {
		t.Fatalf("the allocation is for host %q", host)
	}
	h.refused("NO_SUBNET_FOR_HOST", &command.BindClaim{Owner: "a", Host: "h2"})
	h.claimIs("a", "false g1 10.0.1.1")
	h.ok(&command.Release{Owner: "a", Address: addr("10.0.1.1")})
	h.claimIs("a", "gone")
}

func TestPendingClaimsTakeRoomUntilTheyGo(t *testing.T) {
	h := newRacks(t)
	for _, owner := range []string{"a", "b", "c", "d", "d"} {
		h.ok(claimFor(owner))
	}
	h.restart()
	for i, end := range []func(){
		func() { h.ok(&command.Release{Owner: "a"}) },
		func() { h.ok(&command.DeleteClaim{Owner: "b"}) },
		func() { h.advance(time.Minute) },
	} {
		late := claimFor(fmt.Sprint("late", i))
		h.refused("SUBNET_FULL", late)
		end()
		h.ok(late)
	}
	h.refused("CLAIM_NOT_FOUND", &command.BindClaim{Owner: "c", Host: "h1"})
}

func TestClaimsCountOnlyAgainstSubnetsThatTheyCanUse(t *testing.T) {
	h := newHarness(t)
	h.scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "net", Access: record.Access{Shared: true}}}})
	for i, tenant := range []string{"red", "blue"} {
		h.scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
		h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: tenant}}})
		h.ok(&command.CreateSubnet{
			Subnet: record.Subnet{
				Meta: record.Meta{Name: tenant, Access: record.Access{Tenant: tenant}}, Prefix: prefix(fmt.Sprintf("10.0.%d.0/30", i)),
				Network: "net",
			},
		})
		h.scope = query.Scope{Tenant: tenant, Space: record.Public}
		h.ok(&command.CreateReservation{Subnet: record.Ref{Name: tenant}, Spec: record.Reservation{Holder: record.Holder{Owner: "a"}}})
		h.ok(claimFor("a"))
		h.ok(claimFor("b"))
		h.refused("SUBNET_FULL", claimFor("c"))
	}
}
