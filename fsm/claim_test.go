package fsm

import (
	"fmt"
	"testing"
	"time"
)

// newRacks has a network with two addresses for each of the hosts h1 and h2, and none for h3.
func newRacks(t failer) *harness {
	h := newHarness(t)
	h.ok(&Create[Network, *Network]{Spec: Network{Meta: Meta{Name: "net"}}})
	for i := 1; i <= 3; i++ {
		rack := Labels{{Key: "rack", Value: fmt.Sprint(i)}}
		for _, host := range []string{"h", "g"} {
			h.ok(&Update[Host, *Host]{Spec: Host{Meta: Meta{Name: fmt.Sprint(host, i), Labels: rack}}, OrCreate: true})
		}
		if i < 3 {
			h.ok(&CreateSubnet{Subnet: Subnet{
				Meta: Meta{Name: fmt.Sprint("rack", i)}, Prefix: prefix(fmt.Sprintf("10.0.%d.0/30", i)), Network: "net", HostSelector: rack,
			}})
		}
	}
	return h
}

func claimFor(owner string) *CreateClaim {
	return &CreateClaim{Spec: Claim{Holder: Holder{Owner: owner}, Network: "net"}, BindWithin: time.Minute}
}

func (h *harness) claimIs(owner, want string) {
	h.t.Helper()
	got := "gone"
	if status, err := h.view().Claim(owner, ""); err == nil {
		got = fmt.Sprint(status.Claim.Pending(), " ", status.Claim.Host, " ", addressesOf(status.Holdings))
	}
	if got != want {
		h.t.Fatalf("the claim of %s is %q, want %q", owner, got, want)
	}
}

func TestAFailedBindLeavesTheClaimPending(t *testing.T) {
	h := newRacks(t)
	h.ok(claimFor("a"))
	h.ok(&Allocate{Owner: "filler", Network: "net", Host: "h1", Count: 2})
	h.refused("NO_SUBNET_FOR_HOST", &BindClaim{Owner: "a", Host: "h3"})
	h.refused("SUBNET_FULL", &BindClaim{Owner: "a", Host: "h1"})
	h.refused("CLAIM_PENDING", &Allocate{Owner: "a", Network: "net", Host: "h2"})
	h.claimIs("a", "true  ")
	h.ok(&BindClaim{Owner: "a", Host: "h2"})
	h.advance(time.Hour)
	h.claimIs("a", "false h2 10.0.2.1")
}

func TestRebindingKeepsTheAddressOrIsRefused(t *testing.T) {
	h := newRacks(t)
	h.ok(claimFor("a"))
	if first, again := h.ok(&BindClaim{Owner: "a", Host: "h1"}), h.ok(&BindClaim{Owner: "a", Host: "h1"}); first.Revision != again.Revision {
		t.Fatal("binding to the same host changed something")
	}
	if host := h.ok(&BindClaim{Owner: "a", Host: "g1"}).Claim.Holdings.Allocations[0].Host; host != "g1" {
		t.Fatalf("the allocation is for host %q", host)
	}
	h.refused("NO_SUBNET_FOR_HOST", &BindClaim{Owner: "a", Host: "h2"})
	h.claimIs("a", "false g1 10.0.1.1")
	h.ok(&Release{Owner: "a", Address: addr("10.0.1.1")})
	h.claimIs("a", "gone")
}

func TestPendingClaimsTakeRoomUntilTheyGo(t *testing.T) {
	h := newRacks(t)
	for _, owner := range []string{"a", "b", "c", "d", "d"} {
		h.ok(claimFor(owner))
	}
	h.restart()
	for i, end := range []func(){
		func() { h.ok(&Release{Owner: "a"}) },
		func() { h.ok(&DeleteClaim{Owner: "b"}) },
		func() { h.advance(time.Minute) },
	} {
		late := claimFor(fmt.Sprint("late", i))
		h.refused("SUBNET_FULL", late)
		end()
		h.ok(late)
	}
	h.refused("CLAIM_NOT_FOUND", &BindClaim{Owner: "c", Host: "h1"})
}

func TestClaimsCountOnlyAgainstSubnetsThatTheyCanUse(t *testing.T) {
	h := newHarness(t)
	h.scope = Scope{Tenant: Default, Space: Public, Admin: true}
	h.ok(&Create[Network, *Network]{Spec: Network{Meta: Meta{Name: "net", Access: Access{Shared: true}}}})
	for i, tenant := range []string{"red", "blue"} {
		h.scope = Scope{Tenant: Default, Space: Public, Admin: true}
		h.ok(&Create[Tenant, *Tenant]{Spec: Tenant{Meta: Meta{Name: tenant}}})
		h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: tenant, Access: Access{Tenant: tenant}}, Prefix: prefix(fmt.Sprintf("10.0.%d.0/30", i)), Network: "net"}})
		h.scope = Scope{Tenant: tenant, Space: Public}
		h.ok(&CreateReservation{Subnet: Ref{Name: tenant}, Spec: Reservation{Holder: Holder{Owner: "a"}}})
		h.ok(claimFor("a"))
		h.ok(claimFor("b"))
		h.refused("SUBNET_FULL", claimFor("c"))
	}
}
