package fsm

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func routed(name, cidr, gateway string) *command.CreateSubnet {
	return &command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: name}, Prefix: prefix(cidr), Gateway: addr(gateway), Strategy: "lowest"},
	}
}

func moveGateway(name, gateway string) *command.UpdateSubnet {
	return &command.UpdateSubnet{Subnet: record.Ref{Name: name}, Spec: record.Subnet{Gateway: addr(gateway)}, Fields: []string{"gateway"}}
}

func mentions(t *testing.T, message string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("%q does not mention %q", message, part)
		}
	}
}

func TestAGatewayIsReservedInWhicheverSubnetContainsIt(t *testing.T) {
	a, b := routed("a", "10.0.0.0/24", "10.0.1.2"), routed("b", "10.0.1.0/24", "10.0.1.1")
	for _, order := range [][]command.Operation{{a, b}, {b, a}} {
		h, in := newHarness(t), record.Ref{Name: "b"}
		h.ok(order[0])
		h.ok(order[1])
		h.ok(routed("c", "10.0.2.0/24", "10.0.1.2"))
		h.restart()
		h.usage(in, "254 0 0 2 252")
		h.gives("10.0.1.3", &command.Allocate{Owner: "vm", Subnet: in})
		mentions(t, h.refused("ADDRESS_IS_GATEWAY", &command.Allocate{Owner: "x", Address: addr("10.0.1.2")}), `subnet "a"`)
		h.refused("ADDRESS_IS_GATEWAY", &command.Allocate{Owner: "x", Addresses: []netip.Addr{addr("10.0.1.2"), addr("10.0.1.9")}})
		h.refused("ADDRESS_IS_GATEWAY", &command.CreateReservation{
			Spec: record.Reservation{Holder: record.Holder{Owner: "x"}, Address: addr("10.0.1.2")},
		})

		h.gives("10.0.1.2", &command.Allocate{Owner: "router", Address: addr("10.0.1.2"), AllowGateway: true})
		h.refused("ADDRESS_IS_GATEWAY", &command.UpdateAllocation{Owner: "router", Fields: []string{"allow_gateway"}})
		h.ok(&command.Release{Owner: "router"})
		h.ok(&command.DeleteSubnet{Subnet: record.Ref{Name: "a"}})
		h.gives("10.0.1.4", &command.Allocate{Owner: "vm2", Subnet: in})
		h.ok(moveGateway("c", "10.0.2.1"))
		h.gives("10.0.1.2", &command.Allocate{Owner: "vm3", Subnet: in})
		checkDerived(t, h.Freeze())
	}
}

func TestOnlyARoutersAddressCanBecomeAGateway(t *testing.T) {
	h := newHarness(t)
	h.ok(routed("b", "10.0.1.0/24", "10.0.1.1"))
	h.ok(routed("c", "10.0.2.0/24", "10.0.2.1"))
	h.ok(&command.Allocate{Owner: "vm", Address: addr("10.0.1.2")})
	h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "db"}, Address: addr("10.0.1.3")}})
	h.ok(&command.Allocate{Owner: "laptop", Address: addr("10.0.1.4"), InUseFor: time.Hour})
	h.ok(&command.Release{Owner: "laptop"})

	mentions(t, h.refused("GATEWAY_HELD", routed("a", "10.0.0.0/24", "10.0.1.2")), `owner "vm"`)
	h.refused("GATEWAY_HELD", moveGateway("c", "10.0.1.2"))
	h.refused("GATEWAY_HELD", moveGateway("c", "10.0.1.3"))
	h.refused("ADDRESS_COOLING", moveGateway("c", "10.0.1.4"))
	h.refused("WOULD_STRAND", moveGateway("b", "10.0.1.2"))

	h.ok(&command.UpdateAllocation{Owner: "vm", AllowGateway: true, Fields: []string{"allow_gateway"}})
	h.restart()
	h.ok(routed("a", "10.0.0.0/24", "10.0.1.2"))
	h.ok(moveGateway("b", "10.0.1.2"))
}

func TestACooledAddressThatHasBecomeAGatewayDoesNotGoBackToItsHolder(t *testing.T) {
	h, b := newHarness(t), routed("b", "10.0.1.0/24", "10.0.1.1")
	b.Subnet.Cooldown = time.Minute
	h.ok(b)
	h.gives("10.0.1.2", &command.Allocate{Owner: "vm", Subnet: record.Ref{Name: "b"}})
	h.ok(&command.Release{Owner: "vm"})
	h.ok(routed("a", "10.0.0.0/24", "10.0.1.2"))
	h.gives("10.0.1.3", &command.Allocate{Owner: "vm", Subnet: record.Ref{Name: "b"}})
	h.advance(time.Hour)
	h.gives("10.0.1.4", &command.Allocate{Owner: "other", Subnet: record.Ref{Name: "b"}})
}

func TestAGatewayIsNeverDelegated(t *testing.T) {
	h, all := newHarness(t), []netip.Prefix{prefix("10.1.0.0/16")}
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "corp"}, Prefixes: all}})
	h.ok(routed("a", "10.0.0.0/24", "10.1.0.9"))
	h.refused("OVERLAP", &command.Delegate{To: record.Delegation{Client: "eu", Key: "1"}, Exact: prefix("10.1.0.0/24")})
	if got := h.ok(&command.Delegate{To: record.Delegation{Client: "eu", Key: "1"}, Within: all,
		Bits: 24}).Subnet.Prefix; got != prefix("10.1.1.0/24") {
		t.Errorf("delegated %s", got)
	}
	h.refused("DELEGATED", moveGateway("a", "10.1.1.9"))
}

func TestOnlyAnUpdateMakesALeasePermanent(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Owner: "job", Subnet: web, TTL: time.Minute})
	mentions(t, h.refused("IS_LEASE", &command.Allocate{Owner: "job", Subnet: web}), "renew", "clear its ttl")
	h.refused("IS_LEASE", &command.Allocate{Owner: "job", Addresses: []netip.Addr{addr("10.0.0.1")}, InUseFor: time.Hour})

	h.ok(&command.UpdateAllocation{Owner: "job", Fields: []string{"ttl"}})
	h.advance(time.Hour)
	h.gives("10.0.0.1", &command.Renew{Owner: "job"})

	h.ok(&command.UpdateAllocation{Owner: "job", TTL: time.Hour, Fields: []string{"ttl"}})
	h.ok(&command.UpdateAllocation{Owner: "job", TTL: time.Minute, Fields: []string{"ttl"}})
	h.advance(time.Minute - 1)
	h.refused("ADDRESS_TAKEN", &command.Allocate{Owner: "next", Address: addr("10.0.0.1")})
	h.advance(1)
	h.refused("ADDRESS_NOT_HELD", &command.Renew{Owner: "job"})
}

// racks has the network "prod", with a subnet of two addresses and a host for each of two racks.
func racks(t *testing.T, format uint64) *harness {
	h := newHarness(t)
	h.format = format
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "prod"}}})
	for _, rack := range []string{"1", "2"} {
		labels := record.Labels{{Key: "rack", Value: rack}}
		h.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "h" + rack, Labels: labels}}, OrCreate: true})
		h.ok(&command.CreateSubnet{Subnet: record.Subnet{
			Meta: record.Meta{Name: "rack" + rack}, Prefix: prefix("10." + rack + ".0.0/30"), Network: "prod", HostSelector: labels,
		}})
	}
	return h
}

func claimWith(owner string, mac record.MAC) *command.CreateClaim {
	return &command.CreateClaim{
		Spec:       record.Claim{Holder: record.Holder{Owner: owner}, Network: "prod", Details: record.Details{MAC: mac}},
		BindWithin: time.Minute,
	}
}

func TestAHostSelectorIsCheckedWhereverAHostIsNamed(t *testing.T) {
	h, both := racks(t, 0), []netip.Addr{addr("10.1.0.1"), addr("10.1.0.2")}
	requests := []*command.Allocate{{Subnet: record.Ref{Name: "rack1"}, Count: 2}, {Addresses: both}, {Address: both[0]}}
	for _, op := range requests {
		op.Owner, op.Host = "vm", "h2"
		h.refused("NO_SUBNET_FOR_HOST", op)
		op.Host = ""
		h.ok(op)
		op.Host = "h2"
		h.refused("NO_SUBNET_FOR_HOST", op)
		op.Host = "unregistered"
		h.refused("HOST_NOT_FOUND", op)
		op.Host = "h1"
		h.ok(op)
		h.refused("NO_SUBNET_FOR_HOST", &command.Allocate{Owner: "vm", Addresses: both[:1], Add: true, Host: "h2"})
		h.ok(&command.Release{Owner: "vm"})
	}
}

func TestAMACHasOneHolderOnANetworkAndInASubnetOnNone(t *testing.T) {
	h, mac := racks(t, 0), record.Details{MAC: record.MAC{2}}
	h.subnet("web", "10.0.0.0/24")
	h.subnet("db", "10.9.0.0/24")
	h.ok(claimWith("a", mac.MAC))
	mentions(t, h.refused("MAC_IN_USE", claimWith("b", mac.MAC)), `the claim of owner "a"`)
	h.refused("MAC_IN_USE", &command.Allocate{Owner: "b", Subnet: record.Ref{Name: "rack1"}, Details: mac})
	h.ok(&command.Allocate{Owner: "b", Subnet: record.Ref{Name: "rack1"}})
	h.refused("MAC_IN_USE", &command.UpdateAllocation{Owner: "b", Details: mac, Fields: []string{"mac"}})

	h.ok(&command.Allocate{Owner: "c", Subnet: web, Details: mac, Count: 2})
	h.ok(&command.Allocate{Owner: "d", Subnet: record.Ref{Name: "db"}, Details: mac})
	mentions(t, h.refused("MAC_IN_USE", &command.Allocate{Owner: "e", Subnet: web, Details: mac}), "in 10.0.0.0/24", `owner "c"`)
	h.refused("MAC_IN_USE", &command.Allocate{Owner: "e", Addresses: []netip.Addr{addr("10.9.0.9")}, Details: mac})
	h.ok(&command.Allocate{Owner: "e", Subnet: web})
	h.refused("MAC_IN_USE", &command.UpdateAllocation{Owner: "e", Details: mac, Fields: []string{"mac"}})
	h.refused("MAC_IN_USE", &command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Network: "prod"}, Fields: []string{"network"}})

	h.restart()
	h.ok(&command.BindClaim{Owner: "a", Host: "h2"})
	h.ok(&command.DeleteClaim{Owner: "a"})
	h.ok(claimWith("f", mac.MAC))
	h.advance(time.Minute)
	h.ok(&command.UpdateAllocation{Owner: "b", Details: mac, Fields: []string{"mac"}})
}

func TestAHostWithABoundClaimStays(t *testing.T) {
	h := racks(t, 0)
	h.ok(claimWith("vm", record.MAC{}))
	h.ok(&command.BindClaim{Owner: "vm", Host: "h1"})
	h.restart()
	mentions(t, h.refused("IN_USE", &command.Delete[record.Host]{Name: "h1"}), `the claim of owner "vm"`)
	h.ok(&command.Delete[record.Host]{Name: "h2"})
	h.ok(&command.Release{Owner: "vm"})
	h.ok(&command.Delete[record.Host]{Name: "h1"})
}

func TestAFullRackIsNamed(t *testing.T) {
	h := racks(t, 0)
	h.ok(&command.Allocate{Owner: "big", Network: "prod", Host: "h1", Count: 2})
	h.ok(claimWith("vm", record.MAC{}))
	mentions(t, h.refused("SUBNET_FULL", &command.BindClaim{Owner: "vm", Host: "h1"}), `host "h1"`, `subnet "rack1"`)
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "any"}, Prefix: prefix("10.3.0.0/32"), Network: "prod"}})
	mentions(t, h.refused("SUBNET_FULL", &command.Allocate{Owner: "x", Network: "prod", Count: 2}), "needs no host", `subnet "any"`)
}

func TestCreatingAndDeletingAgainChangesNothing(t *testing.T) {
	h := racks(t, 0)
	h.scope.Admin = true
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("172.16.0.0/12")}}})
	x, labelled := record.Meta{Name: "x"}, record.Meta{Name: "x", Labels: record.Labels{{Key: "a", Value: "b"}}}
	subnet := func(m record.Meta) command.Operation {
		return &command.CreateSubnet{Subnet: record.Subnet{Meta: m, Prefix: prefix("172.16.0.0/24")}, DefaultGateway: true}
	}
	block := func(m record.Meta) command.Operation {
		return &command.CreateBlock{Block: record.Block{Meta: m, Prefixes: []netip.Prefix{prefix("172.17.0.0/16")}}}
	}
	token := func(m record.Meta) command.Operation {
		return &command.CreateToken{
			Spec: record.Token{Name: "x", Role: record.Reader + record.Role(len(m.Labels)), Digest: [32]byte{1}}, Lifetime: 5,
		}
	}
	twice := func(op command.Operation) {
		t.Helper()
		before := h.Revision()
		h.ok(op)
		if again := h.ok(op); again.Created || again.Revision != before+1 {
			t.Errorf("%T twice: %+v, after revision %d", op, again, before)
		}
	}
	for remove, create := range map[command.Operation]func(record.Meta) command.Operation{
		&command.DeleteSubnet{Subnet: record.Ref{Name: "x"}}: subnet,
		&command.DeleteBlock{Name: "x"}:                      block,
		&command.RevokeToken{Name: "x"}:                      token,
		&command.Delete[record.Tenant]{Name: "x"}: func(m record.Meta) command.Operation {
			return &command.Create[record.Tenant]{Spec: record.Tenant{Meta: m}}
		},
		&command.Delete[record.Space]{Name: "x"}: func(m record.Meta) command.Operation {
			return &command.Create[record.Space]{Spec: record.Space{Meta: m}}
		},
		&command.Delete[record.Network]{Name: "x"}: func(m record.Meta) command.Operation {
			return &command.Create[record.Network]{Spec: record.Network{Meta: m}}
		},
		&command.Delete[record.Policy]{Name: "x"}: func(m record.Meta) command.Operation {
			return &command.Create[record.Policy]{Spec: record.Policy{Meta: m}}
		},
		&command.Delete[record.Driver]{Name: "x"}: func(m record.Meta) command.Operation {
			return &command.Create[record.Driver]{Spec: record.Driver{Meta: m, URLs: []string{"https://ipam.example"}}}
		},
	} {
		twice(create(x))
		h.refused("NAME_TAKEN", create(labelled))
		twice(remove)
	}
	for _, op := range []command.Operation{
		claimWith("vm", record.MAC{}), &command.DeleteClaim{Owner: "vm"},
		&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "vm"}}, Subnet: web},
		&command.DeleteReservation{Address: addr("10.0.0.1")},
		&command.Delete[record.Host]{Name: "h1"}, &command.RevokeToken{
			Name: record.SetupToken, Setup: &record.Token{Name: record.SetupToken, Role: record.ClusterAdmin},
		},
	} {
		twice(op)
	}
	h.scope = query.Scope{Tenant: "new", Space: record.Default}
	if result := h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: record.Default}}}); !result.Repeated {
		t.Errorf("the default space was made: %+v", result)
	}
}

func TestWhatFormat1LetInStaysAndIsListed(t *testing.T) {
	h, mac := racks(t, record.FirstFormat), record.Details{MAC: record.MAC{2}}
	h.ok(routed("a", "10.0.0.0/24", "10.0.1.2"))
	h.ok(routed("b", "10.0.1.0/24", "10.0.1.1"))
	h.ok(routed("c", "10.0.2.0/24", "10.0.1.4"))
	h.gives("10.0.1.2", &command.Allocate{Owner: "vm", Subnet: record.Ref{Name: "b"}, Details: mac})
	h.gives("10.0.1.3", &command.Allocate{Owner: "twin", Subnet: record.Ref{Name: "b"}, Details: mac})
	h.ok(claimWith("first", mac.MAC))
	h.ok(claimWith("second", mac.MAC))
	h.ok(claimWith("bound", record.MAC{}))
	h.ok(&command.BindClaim{Owner: "bound", Host: "h1"})
	h.ok(&command.Delete[record.Host]{Name: "h1"})
	h.restart()
	listed := func(want ...string) {
		t.Helper()
		found, _ := h.Freeze().Violations(10)
		if !slices.EqualFunc(found, want, func(v query.Violation, part string) bool { return strings.Contains(v.Message, part) }) {
			t.Fatalf("got %+v, want %q", found, want)
		}
	}
	hash := h.Freeze().Hash()
	h.format = record.CommandFormat
	if h.advance(0); h.Freeze().Hash() != hash {
		t.Error("the new format changed a record")
	}
	listed(`10.0.1.2 (owner "vm") is the gateway of subnet "a"`, `(owner "twin") and 10.0.1.2`, `"second" and the claim of owner "first"`,
		`host "h1"`)
	h.gives("10.0.1.5", &command.Allocate{Owner: "new", Subnet: record.Ref{Name: "b"}})

	h.ok(&command.BindClaim{Owner: "second", Host: "h2"})
	for _, owner := range []string{"vm", "first", "bound"} {
		h.ok(&command.Release{Owner: owner})
	}
	listed()
	h.usage(record.Ref{Name: "b"}, "254 2 0 3 249")
	checkDerived(t, h.Freeze())
}
