package fsm

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func membersNamed(owners ...string) (members record.Members) {
	for _, owner := range owners {
		members = append(members, record.Sharer{Owner: owner})
	}
	return members
}

func addMembers(address string, owners ...string) command.Operation {
	return &command.UpdateAllocation{Address: addr(address), MemberEdit: command.MemberEdit{AddMembers: membersNamed(owners...)}}
}

func addTarget(floating, fixed string) command.Operation {
	return &command.Attach{Address: addr(floating), Fixed: addr(fixed), FixedSpace: record.Default, Add: true}
}

func TestARenumberingCarriesMembersAndTargets(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.subnet("new", "10.1.0.0/24")
	h.gives("10.0.0.1 10.0.0.2", &command.Allocate{Owner: "vrrp", Subnet: web, Count: 2, Members: membersNamed("r1")})
	h.gives("10.0.0.3", &command.Allocate{Owner: "nat", Subnet: web, Floating: true})
	h.ok(addTarget("10.0.0.3", "10.0.0.2"))
	h.ok(addTarget("10.0.0.3", "10.0.0.1"))
	h.reversible(&command.Renumber{From: web, To: record.Ref{Name: "new"}, KeepOffset: true})
	h.reversible(addMembers("10.0.0.1", "r2"))
	h.ok(addTarget("10.0.0.3", "10.1.0.2")) // It must not end up with that one twice.
	h.reversible(&command.Renumber{From: web, Stage: command.Finish})
	printsAs(t, "{vrrp } [{r1 } {r2 }] []", describeShare(h.at("10.1.0.1")))
	printsAs(t, "{nat } [] [10.1.0.2 10.1.0.1]", describeShare(h.at("10.1.0.3")))
	checkDerived(t, h.Freeze())
}

func TestEachTargetFollowsAMoveAndARename(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.subnet("db", "10.1.0.0/24")
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	h.ok(&command.Allocate{Owner: "vm", Addresses: []netip.Addr{addr("10.0.0.1"), addr("10.1.0.1")}, Members: membersNamed("r1")})
	h.ok(&command.Allocate{Owner: "nat", Address: addr("10.0.0.9"), Floating: true})
	h.ok(addTarget("10.0.0.9", "10.0.0.1"))
	h.ok(addTarget("10.0.0.9", "10.1.0.1"))
	h.reversible(&command.MoveSubnet{Subnet: record.Ref{Name: "db"}, Destination: command.Destination{Space: "lab"}})
	h.ok(&command.Rename{Kind: "space", Record: record.Ref{Name: "lab"}, NewName: "test"})
	h.restart()
	printsAs(t, "test", h.at("10.0.0.9").MoreTargets()[0].SpaceName)
	h.scope.Space = "test"
	printsAs(t, "[10.1.0.1]", h.reversible(&command.Release{Owner: "r1"}).Left)
	h.reversible(&command.Release{Owner: "vm"})
	h.scope.Space = record.Default
	printsAs(t, "[10.0.0.1]", targetsOf(h.at("10.0.0.9")))
	checkDerived(t, h.Freeze())
}

func TestMembersStayWithTheirTenant(t *testing.T) {
	h, x := newHarness(t), addr("10.0.0.1")
	h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: "red"}}})
	h.scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
	shared := record.Meta{Name: "web", Access: record.Access{Shared: true}}
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: shared, Prefix: prefix("10.0.0.0/24")}})
	h.ok(&command.Allocate{Owner: "vrrp", Address: x, Members: membersNamed("r1")})
	h.refused(record.ReasonInUse, &command.TransferAddresses{Owner: "vrrp", ToTenant: "red"})
	h.refused(record.ReasonInUse, &command.TransferAddresses{Owner: "r1", ToTenant: "red"})

	h.scope = query.Scope{Tenant: "red", Space: record.Public}
	h.refused(record.ReasonWrongHolder, &command.Release{Owner: "r1", Address: x})
	page, _, _ := h.view().ListAllocations(query.Filter{Owner: "r1"}, netip.Addr{}, 10)
	printsAs(t, "0 0", fmt.Sprint(len(page.Allocations), len(h.ok(&command.Release{Owner: "r1"}).Left)))
	printsAs(t, "0", len(h.changesAfter(query.WatchFilter{Owner: "r1"}, 0)))
}

func TestALiveMemberKeepsASharedAddressFromAReconcile(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Owner: "vrrp", Subnet: web, Members: membersNamed("r1", "r2")})
	for alive, want := range map[string]int{"vrrp": 0, "r2": 0, "r3": 1} {
		found, _, _ := h.view().LeakCandidates(query.Filter{}, map[string]bool{alive: true})
		printsAs(t, fmt.Sprint(alive, want), fmt.Sprint(alive, len(found)))
	}
}

func TestMembersAndTargetsAreBoundedAndCharged(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	h.gives("10.0.0.1", &command.Allocate{Owner: "nat", Subnet: web, Floating: true})
	h.ok(&command.Allocate{Owner: "vm", Subnet: web, Count: record.MaxTargets + 1})
	charged := func() int64 { return h.state.FootprintOf(record.Default).Bytes }
	bare := charged()
	var owners []string
	for i := range record.MaxMembers {
		owners = append(owners, fmt.Sprint("r", i))
	}
	h.ok(addMembers("10.0.0.1", owners...))
	h.refused(record.ReasonTooMany, addMembers("10.0.0.1", "one more"))
	h.refused(record.ReasonTooMany, &command.Allocate{Owner: "wide", Subnet: web, Count: 100, Members: membersNamed(owners...)})
	withMembers := charged()
	for i := range record.MaxTargets {
		h.ok(addTarget("10.0.0.1", fmt.Sprint("10.0.0.", 2+i)))
	}
	h.refused(record.ReasonTooMany, addTarget("10.0.0.1", fmt.Sprint("10.0.0.", 2+record.MaxTargets)))
	if bare >= withMembers || withMembers >= charged() {
		t.Fatalf("the tenant was charged %d, %d and %d bytes", bare, withMembers, charged())
	}
	h.ok(&command.Attach{Address: addr("10.0.0.1")})
	h.ok(&command.UpdateAllocation{Address: addr("10.0.0.1"), Fields: []string{"members"}})
	printsAs(t, fmt.Sprint(bare), charged())
}

func TestAMemberOfManyAddressesLeavesThemInSteps(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	for _, group := range []string{"g1", "g2", "g3"} {
		h.ok(&command.Allocate{Owner: group, Subnet: web, Count: 700, Members: membersNamed("r1")})
	}
	h.refused(record.ReasonTooMany, &command.Release{Owner: "r1", IfRevision: 1})
	first, second := h.ok(&command.Release{Owner: "r1"}), h.ok(&command.Release{Owner: "r1"})
	printsAs(t, "true 2048 false 52", fmt.Sprint(first.More, len(first.Left), second.More, len(second.Left)))
	h.usage(web, "65534 2100 0 0 63434")
}
