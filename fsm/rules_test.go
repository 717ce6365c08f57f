package fsm

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

func routed(name, cidr, gateway string) *CreateSubnet {
	return &CreateSubnet{Subnet: Subnet{Meta: Meta{Name: name}, Prefix: prefix(cidr), Gateway: addr(gateway), Strategy: "lowest"}}
}

func moveGateway(name, gateway string) *UpdateSubnet {
	return &UpdateSubnet{Subnet: Ref{Name: name}, Spec: Subnet{Gateway: addr(gateway)}, Fields: []string{"gateway"}}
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
	for _, order := range [][]Operation{{a, b}, {b, a}} {
		h, in := newHarness(t), Ref{Name: "b"}
		h.ok(order[0])
		h.ok(order[1])
		h.ok(routed("c", "10.0.2.0/24", "10.0.1.2"))
		h.restart()
		h.usage(in, "254 0 0 2 252")
		h.gives("10.0.1.3", &Allocate{Owner: "vm", Subnet: in})
		mentions(t, h.refused("ADDRESS_IS_GATEWAY", &Allocate{Owner: "x", Address: addr("10.0.1.2")}), `subnet "a"`)
		h.refused("ADDRESS_IS_GATEWAY", &Allocate{Owner: "x", Addresses: []netip.Addr{addr("10.0.1.2"), addr("10.0.1.9")}})
		h.refused("ADDRESS_IS_GATEWAY", &CreateReservation{Spec: Reservation{Holder: Holder{Owner: "x"}, Address: addr("10.0.1.2")}})

		h.gives("10.0.1.2", &Allocate{Owner: "router", Address: addr("10.0.1.2"), AllowGateway: true})
		h.refused("ADDRESS_IS_GATEWAY", &UpdateAllocation{Owner: "router", Fields: []string{"allow_gateway"}})
		h.ok(&Release{Owner: "router"})
		h.ok(&DeleteSubnet{Subnet: Ref{Name: "a"}})
		h.gives("10.0.1.4", &Allocate{Owner: "vm2", Subnet: in})
		h.ok(moveGateway("c", "10.0.2.1"))
		h.gives("10.0.1.2", &Allocate{Owner: "vm3", Subnet: in})
		checkDerived(t, h.Freeze())
	}
}

func TestOnlyARoutersAddressCanBecomeAGateway(t *testing.T) {
	h := newHarness(t)
	h.ok(routed("b", "10.0.1.0/24", "10.0.1.1"))
	h.ok(routed("c", "10.0.2.0/24", "10.0.2.1"))
	h.ok(&Allocate{Owner: "vm", Address: addr("10.0.1.2")})
	h.ok(&CreateReservation{Spec: Reservation{Holder: Holder{Owner: "db"}, Address: addr("10.0.1.3")}})
	h.ok(&Allocate{Owner: "laptop", Address: addr("10.0.1.4"), InUseFor: time.Hour})
	h.ok(&Release{Owner: "laptop"})

	mentions(t, h.refused("GATEWAY_HELD", routed("a", "10.0.0.0/24", "10.0.1.2")), `owner "vm"`)
	h.refused("GATEWAY_HELD", moveGateway("c", "10.0.1.2"))
	h.refused("GATEWAY_HELD", moveGateway("c", "10.0.1.3"))
	h.refused("ADDRESS_COOLING", moveGateway("c", "10.0.1.4"))
	h.refused("WOULD_STRAND", moveGateway("b", "10.0.1.2"))

	h.ok(&UpdateAllocation{Owner: "vm", AllowGateway: true, Fields: []string{"allow_gateway"}})
	h.restart()
	h.ok(routed("a", "10.0.0.0/24", "10.0.1.2"))
	h.ok(moveGateway("b", "10.0.1.2"))
}

func TestACooledAddressThatHasBecomeAGatewayDoesNotGoBackToItsHolder(t *testing.T) {
	h, b := newHarness(t), routed("b", "10.0.1.0/24", "10.0.1.1")
	b.Subnet.Cooldown = time.Minute
	h.ok(b)
	h.gives("10.0.1.2", &Allocate{Owner: "vm", Subnet: Ref{Name: "b"}})
	h.ok(&Release{Owner: "vm"})
	h.ok(routed("a", "10.0.0.0/24", "10.0.1.2"))
	h.gives("10.0.1.3", &Allocate{Owner: "vm", Subnet: Ref{Name: "b"}})
	h.advance(time.Hour)
	h.gives("10.0.1.4", &Allocate{Owner: "other", Subnet: Ref{Name: "b"}})
}

func TestAGatewayIsNeverDelegated(t *testing.T) {
	h, all := newHarness(t), []netip.Prefix{prefix("10.1.0.0/16")}
	h.ok(&CreateBlock{Block: Block{Meta: Meta{Name: "corp"}, Prefixes: all}})
	h.ok(routed("a", "10.0.0.0/24", "10.1.0.9"))
	h.refused("OVERLAP", &Delegate{To: Delegation{Client: "eu", Key: "1"}, Exact: prefix("10.1.0.0/24")})
	if got := h.ok(&Delegate{To: Delegation{Client: "eu", Key: "1"}, Within: all, Bits: 24}).Subnet.Prefix; got != prefix("10.1.1.0/24") {
		t.Errorf("delegated %s", got)
	}
	h.refused("DELEGATED", moveGateway("a", "10.1.1.9"))
}

func TestOnlyAnUpdateMakesALeasePermanent(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.ok(&Allocate{Owner: "job", Subnet: web, TTL: time.Minute})
	mentions(t, h.refused("IS_LEASE", &Allocate{Owner: "job", Subnet: web}), "renew", "clear its ttl")
	h.refused("IS_LEASE", &Allocate{Owner: "job", Addresses: []netip.Addr{addr("10.0.0.1")}, InUseFor: time.Hour})

	h.ok(&UpdateAllocation{Owner: "job", Fields: []string{"ttl"}})
	h.advance(time.Hour)
	h.gives("10.0.0.1", &Renew{Owner: "job"})

	h.ok(&UpdateAllocation{Owner: "job", TTL: time.Hour, Fields: []string{"ttl"}})
	h.ok(&UpdateAllocation{Owner: "job", TTL: time.Minute, Fields: []string{"ttl"}})
	h.advance(time.Minute - 1)
	h.refused("ADDRESS_TAKEN", &Allocate{Owner: "next", Address: addr("10.0.0.1")})
	h.advance(1)
	h.refused("ADDRESS_NOT_HELD", &Renew{Owner: "job"})
}

// racks has the network "prod", with a subnet of two addresses and a host for each of two racks.
func racks(t *testing.T, format uint64) *harness {
	h := newHarness(t)
	h.format = format
	h.ok(&Create[Network, *Network]{Spec: Network{Meta: Meta{Name: "prod"}}})
	for _, rack := range []string{"1", "2"} {
		labels := Labels{{Key: "rack", Value: rack}}
		h.ok(&Update[Host, *Host]{Spec: Host{Meta: Meta{Name: "h" + rack, Labels: labels}}, OrCreate: true})
		h.ok(&CreateSubnet{Subnet: Subnet{
			Meta: Meta{Name: "rack" + rack}, Prefix: prefix("10." + rack + ".0.0/30"), Network: "prod", HostSelector: labels,
		}})
	}
	return h
}

func claimWith(owner string, mac MAC) *CreateClaim {
	return &CreateClaim{Spec: Claim{Holder: Holder{Owner: owner}, Network: "prod", Details: Details{MAC: mac}}, BindWithin: time.Minute}
}

func TestAHostSelectorIsCheckedWhereverAHostIsNamed(t *testing.T) {
	h, both := racks(t, 0), []netip.Addr{addr("10.1.0.1"), addr("10.1.0.2")}
	requests := []*Allocate{{Subnet: Ref{Name: "rack1"}, Count: 2}, {Addresses: both}, {Address: both[0]}}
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
		h.refused("NO_SUBNET_FOR_HOST", &Allocate{Owner: "vm", Addresses: both[:1], Add: true, Host: "h2"})
		h.ok(&Release{Owner: "vm"})
	}
}

func TestAMACHasOneHolderOnANetworkAndInASubnetOnNone(t *testing.T) {
	h, mac := racks(t, 0), Details{MAC: MAC{2}}
	h.subnet("web", "10.0.0.0/24")
	h.subnet("db", "10.9.0.0/24")
	h.ok(claimWith("a", mac.MAC))
	mentions(t, h.refused("MAC_IN_USE", claimWith("b", mac.MAC)), `the claim of owner "a"`)
	h.refused("MAC_IN_USE", &Allocate{Owner: "b", Subnet: Ref{Name: "rack1"}, Details: mac})
	h.ok(&Allocate{Owner: "b", Subnet: Ref{Name: "rack1"}})
	h.refused("MAC_IN_USE", &UpdateAllocation{Owner: "b", Details: mac, Fields: []string{"mac"}})

	h.ok(&Allocate{Owner: "c", Subnet: web, Details: mac, Count: 2})
	h.ok(&Allocate{Owner: "d", Subnet: Ref{Name: "db"}, Details: mac})
	mentions(t, h.refused("MAC_IN_USE", &Allocate{Owner: "e", Subnet: web, Details: mac}), "in 10.0.0.0/24", `owner "c"`)
	h.refused("MAC_IN_USE", &Allocate{Owner: "e", Addresses: []netip.Addr{addr("10.9.0.9")}, Details: mac})
	h.ok(&Allocate{Owner: "e", Subnet: web})
	h.refused("MAC_IN_USE", &UpdateAllocation{Owner: "e", Details: mac, Fields: []string{"mac"}})
	h.refused("MAC_IN_USE", &UpdateSubnet{Subnet: web, Spec: Subnet{Network: "prod"}, Fields: []string{"network"}})

	h.restart()
	h.ok(&BindClaim{Owner: "a", Host: "h2"})
	h.ok(&DeleteClaim{Owner: "a"})
	h.ok(claimWith("f", mac.MAC))
	h.advance(time.Minute)
	h.ok(&UpdateAllocation{Owner: "b", Details: mac, Fields: []string{"mac"}})
}

func TestAHostWithABoundClaimStays(t *testing.T) {
	h := racks(t, 0)
	h.ok(claimWith("vm", MAC{}))
	h.ok(&BindClaim{Owner: "vm", Host: "h1"})
	h.restart()
	mentions(t, h.refused("IN_USE", &Delete[Host, *Host]{Name: "h1"}), `the claim of owner "vm"`)
	h.ok(&Delete[Host, *Host]{Name: "h2"})
	h.ok(&Release{Owner: "vm"})
	h.ok(&Delete[Host, *Host]{Name: "h1"})
}

func TestAFullRackIsNamed(t *testing.T) {
	h := racks(t, 0)
	h.ok(&Allocate{Owner: "big", Network: "prod", Host: "h1", Count: 2})
	h.ok(claimWith("vm", MAC{}))
	mentions(t, h.refused("SUBNET_FULL", &BindClaim{Owner: "vm", Host: "h1"}), `host "h1"`, `subnet "rack1"`)
	h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: "any"}, Prefix: prefix("10.3.0.0/32"), Network: "prod"}})
	mentions(t, h.refused("SUBNET_FULL", &Allocate{Owner: "x", Network: "prod", Count: 2}), "needs no host", `subnet "any"`)
}

func TestCreatingAndDeletingAgainChangesNothing(t *testing.T) {
	h := racks(t, 0)
	h.scope.Admin = true
	h.subnet("web", "10.0.0.0/24")
	h.ok(&CreateBlock{Block: Block{Meta: Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("172.16.0.0/12")}}})
	x, labelled := Meta{Name: "x"}, Meta{Name: "x", Labels: Labels{{Key: "a", Value: "b"}}}
	subnet := func(m Meta) Operation {
		return &CreateSubnet{Subnet: Subnet{Meta: m, Prefix: prefix("172.16.0.0/24")}, DefaultGateway: true}
	}
	block := func(m Meta) Operation {
		return &CreateBlock{Block: Block{Meta: m, Prefixes: []netip.Prefix{prefix("172.17.0.0/16")}}}
	}
	token := func(m Meta) Operation {
		return &CreateToken{Spec: Token{Name: "x", Role: Reader + Role(len(m.Labels)), Digest: [32]byte{1}}, Lifetime: 5}
	}
	twice := func(op Operation) {
		t.Helper()
		before := h.Revision()
		h.ok(op)
		if again := h.ok(op); again.Created || again.Revision != before+1 {
			t.Errorf("%T twice: %+v, after revision %d", op, again, before)
		}
	}
	for remove, create := range map[Operation]func(Meta) Operation{
		&DeleteSubnet{Subnet: Ref{Name: "x"}}: subnet,
		&DeleteBlock{Name: "x"}:               block,
		&RevokeToken{Name: "x"}:               token,
		&Delete[Tenant, *Tenant]{Name: "x"}:   func(m Meta) Operation { return &Create[Tenant, *Tenant]{Spec: Tenant{Meta: m}} },
		&Delete[Space, *Space]{Name: "x"}:     func(m Meta) Operation { return &Create[Space, *Space]{Spec: Space{Meta: m}} },
		&Delete[Network, *Network]{Name: "x"}: func(m Meta) Operation { return &Create[Network, *Network]{Spec: Network{Meta: m}} },
		&Delete[Policy, *Policy]{Name: "x"}:   func(m Meta) Operation { return &Create[Policy, *Policy]{Spec: Policy{Meta: m}} },
		&Delete[Driver, *Driver]{Name: "x"}: func(m Meta) Operation {
			return &Create[Driver, *Driver]{Spec: Driver{Meta: m, URLs: []string{"https://ipam.example"}}}
		},
	} {
		twice(create(x))
		h.refused("NAME_TAKEN", create(labelled))
		twice(remove)
	}
	for _, op := range []Operation{
		claimWith("vm", MAC{}), &DeleteClaim{Owner: "vm"},
		&CreateReservation{Spec: Reservation{Holder: Holder{Owner: "vm"}}, Subnet: web}, &DeleteReservation{Address: addr("10.0.0.1")},
		&Delete[Host, *Host]{Name: "h1"}, &RevokeToken{Name: SetupToken, Setup: &Token{Name: SetupToken, Role: ClusterAdmin}},
	} {
		twice(op)
	}
	h.scope = Scope{Tenant: "new", Space: Default}
	if result := h.ok(&Create[Space, *Space]{Spec: Space{Meta: Meta{Name: Default}}}); !result.Repeated {
		t.Errorf("the default space was made: %+v", result)
	}
}

func TestWhatFormat1LetInStaysAndIsListed(t *testing.T) {
	h, mac := racks(t, firstFormat), Details{MAC: MAC{2}}
	h.ok(routed("a", "10.0.0.0/24", "10.0.1.2"))
	h.ok(routed("b", "10.0.1.0/24", "10.0.1.1"))
	h.ok(routed("c", "10.0.2.0/24", "10.0.1.4"))
	h.gives("10.0.1.2", &Allocate{Owner: "vm", Subnet: Ref{Name: "b"}, Details: mac})
	h.gives("10.0.1.3", &Allocate{Owner: "twin", Subnet: Ref{Name: "b"}, Details: mac})
	h.ok(claimWith("first", mac.MAC))
	h.ok(claimWith("second", mac.MAC))
	h.ok(claimWith("bound", MAC{}))
	h.ok(&BindClaim{Owner: "bound", Host: "h1"})
	h.ok(&Delete[Host, *Host]{Name: "h1"})
	h.restart()
	listed := func(want ...string) {
		t.Helper()
		found, _ := h.Freeze().Violations(10)
		if !slices.EqualFunc(found, want, func(v Violation, part string) bool { return strings.Contains(v.Message, part) }) {
			t.Fatalf("got %+v, want %q", found, want)
		}
	}
	hash := h.Freeze().Hash()
	h.format = CommandFormat
	if h.advance(0); h.Freeze().Hash() != hash {
		t.Error("the new format changed a record")
	}
	listed(`10.0.1.2 (owner "vm") is the gateway of subnet "a"`, `(owner "twin") and 10.0.1.2`, `"second" and the claim of owner "first"`, `host "h1"`)
	h.gives("10.0.1.5", &Allocate{Owner: "new", Subnet: Ref{Name: "b"}})

	h.ok(&BindClaim{Owner: "second", Host: "h2"})
	for _, owner := range []string{"vm", "first", "bound"} {
		h.ok(&Release{Owner: owner})
	}
	listed()
	h.usage(Ref{Name: "b"}, "254 2 0 3 249")
	checkDerived(t, h.Freeze())
}
