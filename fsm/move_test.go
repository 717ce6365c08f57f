package fsm

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func blockOf(name, cidr string) *command.CreateBlock {
	return &command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: name}, Prefixes: []netip.Prefix{prefix(cidr)}}}
}

func toSpace(name string) command.Destination { return command.Destination{Space: name} }

func labHarness(t failer) *harness {
	h := newHarness(t)
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	return h
}

func TestABlockIsPutAroundSubnetsAndTheyMoveBetweenBlocks(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.hold("10.0.0.5", "a")
	h.ok(blockOf("west", "10.1.0.0/16"))
	h.reversibly(blockOf("east", "10.0.0.0/16"))
	printsAs(t, "east", granted(h.view().GetSubnet(web)).Block)

	move := &command.MoveSubnet{Subnet: web, Destination: command.Destination{Block: new("west")}}
	h.refused(record.ReasonOutsideBlock, move)
	move.Extend = true
	result, v := h.reversibly(move), h.view()
	printsAs(t, "west 65280 [10.0.0.0/24 10.1.0.0/16]",
		result.SubnetBlock, granted(v.GetBlock("east")).Total, granted(v.GetBlock("west")).Prefixes)

	into := func(name, parent string) command.Operation {
		return &command.MoveBlock{Name: name, Destination: command.Destination{Block: &parent, Extend: true}}
	}
	printsAs(t, "east", h.reversibly(into("west", "east")).Block.Parent)
	h.refused(record.ReasonInvalidField, into("east", "west"))
	h.usage(web, "254 1 0 0 253")
}

func TestAMoveToAnotherSpaceTakesAllAlong(t *testing.T) {
	h, fixed, floating := labHarness(t), addr("10.0.0.5"), addr("192.0.2.9")
	network := &command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}}
	h.ok(network)
	h.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "h"}}, OrCreate: true})
	h.ok(blockOf("site", "10.0.0.0/16"))
	h.ok(blockOf("rack", "10.0.0.0/20"))
	h.plan("web", "10.0.0.0/24", record.Subnet{Network: "lan", Cooldown: time.Hour})
	h.subnet("outside", "192.0.2.0/24")
	h.ok(&command.Allocate{Address: fixed, Owner: "vm", TTL: time.Hour})
	h.ok(&command.Allocate{Address: floating, Owner: "vip", Floating: true})
	h.ok(&command.Attach{Address: floating, Fixed: fixed, FixedSpace: record.Default})
	h.ok(&command.CreateClaim{Spec: record.Claim{Holder: record.Holder{Owner: "pod"}, Network: "lan"}, BindWithin: time.Hour})
	h.ok(&command.BindClaim{Owner: "pod", Host: "h"})
	h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "pinned"}, Address: addr("10.0.0.20")}})
	h.hold("10.0.0.30", "gone")
	h.ok(&command.Release{Owner: "gone"})
	h.ok(&command.Update[record.Tenant]{ // It is used up, and a move needs none.
		Spec: record.Tenant{Meta: record.Meta{Name: record.Default}, MaxAddresses: new(uint64(5))}, Fields: []string{"max_addresses"},
	})

	move, lab := &command.MoveBlock{Name: "site", Destination: toSpace("lab")}, query.Scope{Tenant: record.Default, Space: "lab"}
	h.refused(record.ReasonNetworkNotFound, move)
	h.ok(transactIn(lab, network, blockOf("in the way", "10.0.200.0/24")))
	h.refused(record.ReasonOverlap, move)
	h.ok(transactIn(lab, &command.DeleteBlock{Name: "in the way"}))
	h.reversibly(move)

	printsAs(t, "lab", granted(h.view().Lookup(floating)).Allocations[0].Target.SpaceName)
	h.refused(record.ReasonSubnetNotFound, &command.Allocate{Subnet: web, Owner: "late"})
	h.scope = lab
	h.usage(web, "254 2 1 2 249")
	v := h.view()
	printsAs(t, "rack site 10.0.0.2", granted(v.GetSubnet(web)).Block, granted(v.GetBlock("rack")).Parent,
		addressesOf(granted(v.GetClaim("pod", "")).Holdings))
	h.gives("10.0.0.5", &command.Renew{Owner: "vm"})
}

func TestAMoveMeetsTheRulesOfThePublicSpace(t *testing.T) {
	h := tenantsHarness(t)
	admin := query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
	red, redPublic := query.Scope{Tenant: "red", Space: record.Default}, query.Scope{Tenant: "red", Space: record.Public}
	quota := func(n uint64) command.Operation {
		spec := record.Tenant{Meta: record.Meta{Name: "red"}, MaxPublicAddresses: &n}
		return transact(&command.Update[record.Tenant]{Spec: spec, Fields: []string{"max_public_addresses"}})
	}
	h.scope = red
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Subnet: web, Owner: "a", Count: 2})
	in := &command.MoveSubnet{Subnet: web, Destination: toSpace(record.Public)}
	out := &command.MoveSubnet{Subnet: web, Destination: toSpace(record.Default)}
	h.refused(record.ReasonAdminOnly, in)
	pool := blockOf("pool", "10.0.0.0/8")
	pool.Block.Shared = true
	h.ok(transactIn(admin, pool))
	h.ok(quota(1))
	h.refused(record.ReasonQuotaExceeded, in)
	h.ok(quota(2))
	printsAs(t, "{red false}", h.reversibly(in).Subnet.Access)

	h.scope = query.Scope{Tenant: "blue", Space: record.Public}
	h.refused(record.ReasonSubnetNotFound, out)
	h.subnet("secret", "10.0.1.0/24")
	h.scope = admin
	h.refused(record.ReasonWouldStrand, out)
	h.scope = red
	h.subnet("db", "10.0.1.0/24")
	message := h.refused(record.ReasonOverlap, &command.MoveSubnet{Subnet: record.Ref{Name: "db"}, Destination: in.Destination})
	if strings.Contains(message, "secret") {
		t.Error(message)
	}
	h.scope = redPublic
	h.refused(record.ReasonAdminOnly, &command.MoveSubnet{Subnet: web, Destination: command.Destination{Block: new("")}})
	h.reversibly(out)
}

func TestARedoneMoveGoesToTheSpaceOfWhoeverMadeIt(t *testing.T) {
	for _, access := range []record.Access{{Tenant: "red"}, {Shared: true}} {
		h := tenantsHarness(t)
		h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
		h.scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
		h.plan("web", "10.0.0.0/24", record.Subnet{Meta: record.Meta{Access: access}})
		undo := h.undoOf(&command.MoveSubnet{Subnet: web, Destination: toSpace("lab")})
		moved := lasting(h.state)
		h.scope.Tenant = "blue"
		h.ok(h.undoOf(undo))
		checkLasting(t, h, moved, "an undone move")
	}
}

func TestAMoveIsNotUndoneUnderALaterHolder(t *testing.T) {
	h := labHarness(t)
	h.subnet("web", "10.0.0.0/24")
	undo := h.undoOf(&command.MoveSubnet{Subnet: web, Destination: toSpace("lab")})
	h.scope.Space = "lab"
	h.hold("10.0.0.5", "later")
	h.refused(record.ReasonChangedSince, undo)
}
