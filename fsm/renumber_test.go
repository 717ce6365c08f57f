package fsm

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

var oldSubnet, newSubnet = record.Ref{Name: "old"}, record.Ref{Name: "new"}

// newMove has the owner "vm" at 10.0.0.9 in the subnet "old", under a lease of a minute. That and "new" are on the network "lan".
func newMove(t *testing.T) *harness {
	h := newHarness(t)
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}})
	h.subnetOnLAN("old", "10.0.0.0/24", "next")
	h.subnetOnLAN("new", "10.1.0.0/24", "next")
	h.ok(&command.Allocate{Owner: "vm", Address: addr("10.0.0.9"), TTL: time.Minute, Details: record.Details{MAC: record.MAC{2}}})
	return h
}

func (h *harness) subnetOnLAN(name, cidr, strategy string) {
	h.t.Helper()
	h.ok(&command.CreateSubnet{
		Subnet:         record.Subnet{Meta: record.Meta{Name: name}, Prefix: prefix(cidr), Network: "lan", Strategy: strategy},
		DefaultGateway: true,
	})
}

// progressed checks what a step reports: "old>new" for a replacement, and "address:REASON" for one that it has passed over.
func (h *harness) progressed(want string, result *command.Result) {
	h.t.Helper()
	var got []string
	for _, r := range result.Progress.Replacements {
		got = append(got, fmt.Sprint(r.From, ">", r.To))
	}
	for _, s := range result.Progress.Skipped {
		got = append(got, fmt.Sprint(s.Address, ":", s.Reason))
	}
	if strings.Join(got, " ") != want {
		h.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestARenumberingHoldsBothUntilOneOfThemEnds(t *testing.T) {
	for _, c := range []struct {
		end  command.Operation
		left string
	}{
		{&command.Renumber{Owner: "vm", Stage: command.Finish}, "10.1.0.9"},
		{&command.Renumber{From: oldSubnet, Stage: command.Finish}, "10.1.0.9"},
		{&command.Renumber{Owner: "vm", Stage: command.Abort}, "10.0.0.9"},
		{&command.Release{Owner: "vm", Address: addr("10.0.0.9")}, "10.1.0.9"},
		{&command.Release{Owner: "vm", Address: addr("10.1.0.9")}, "10.0.0.9"},
		{&command.UpdateAllocation{Address: addr("10.0.0.9"), TTL: time.Second, Fields: []string{"ttl"}}, "10.1.0.9"},
		{&command.UpdateAllocation{Address: addr("10.1.0.9"), TTL: time.Second, Fields: []string{"ttl"}}, "10.0.0.9"},
	} {
		h, begin := newMove(t), &command.Renumber{Owner: "vm", To: newSubnet, KeepOffset: true}
		h.ok(&command.Allocate{Owner: "vip", Address: addr("10.1.0.200"), Floating: true})
		h.ok(&command.Attach{Address: addr("10.1.0.200"), Fixed: addr("10.0.0.9"), FixedSpace: record.Default})
		first := h.reversible(begin)
		again := h.ok(begin)
		if h.progressed("10.0.0.9>10.1.0.9", again); again.Revision != first.Revision || !h.at("10.0.0.9").Leaving() {
			t.Fatalf("a repeat gave %+v", again)
		}
		h.reversible(c.end)
		h.advance(time.Second)
		a := h.gives(c.left, &command.Renew{Owner: "vm"}).Holdings.Allocations[0]
		if target := h.at("10.1.0.200").Target; a.Renumbering != nil || a.MAC != (record.MAC{2}) || target.Address != a.Address {
			t.Errorf("%+v left %+v, and the floating address at %+v", c.end, *a, target)
		}
		h.progressed("", h.ok(&command.Renumber{Owner: "vm", Stage: command.Finish}))
	}
}

func TestAHolderThatKnowsOneAddressOfARenumberingKeepsBoth(t *testing.T) {
	h := newMove(t)
	h.ok(&command.Renumber{Owner: "vm", To: newSubnet})
	for _, c := range []struct {
		want string
		op   command.Operation
	}{
		{"10.0.0.9", &command.Allocate{Owner: "vm", Subnet: oldSubnet, TTL: time.Minute}},
		{"10.0.0.9", &command.Allocate{Owner: "vm", Address: addr("10.0.0.9"), TTL: time.Minute}},
		{"10.1.0.2", &command.Allocate{Owner: "vm", Subnet: newSubnet, TTL: time.Minute}},
		{"10.1.0.2", &command.Allocate{Owner: "vm", Network: "lan", TTL: time.Minute}},
		{"10.0.0.9", &command.Renew{Owner: "vm", Address: addr("10.0.0.9")}},
		{"10.1.0.2", &command.Renew{Owner: "vm", Address: addr("10.1.0.2")}},
		{"10.0.0.9 10.1.0.2", &command.Renew{Owner: "vm"}},
	} {
		h.advance(59 * time.Second)
		if h.gives(c.want, c.op); len(h.LastChanges()) != 2 {
			t.Errorf("%+v made %d changes", c.op, len(h.LastChanges()))
		}
	}
	h.ok(&command.UpdateAllocation{Address: addr("10.1.0.2"), TTL: time.Hour, Fields: []string{"ttl"}})
	for a := range h.ok(&command.Renew{Owner: "vm"}).Holdings.All() {
		if stored := h.at(a.Address.String()); a.Revision != stored.Revision || *a.Lease != *stored.Lease {
			t.Errorf("the reply has %+v, and the state %+v", *a, *stored)
		}
	}
	h.advance(time.Hour)
	h.usage(oldSubnet, "254 0 0 1 253")
	h.usage(newSubnet, "254 0 0 1 253")
}

func TestASubnetIsRenumberedWithItsReservations(t *testing.T) {
	h := newMove(t)
	h.subnet("small", "10.2.0.0/29")
	h.ok(reserve("vm", "10.0.0.9"))
	h.ok(reserve("asleep", "10.0.0.20"))
	h.ok(&command.Allocate{Owner: "router", Address: addr("10.0.0.1"), AllowGateway: true})
	h.ok(&command.Allocate{Owner: "elsewhere", Address: addr("10.0.0.30")})
	h.ok(&command.Renumber{Owner: "elsewhere", To: record.Ref{Name: "small"}})
	h.refused(record.ReasonRenumbering, &command.Renumber{Owner: "elsewhere", To: newSubnet})
	h.refused(record.ReasonAddressOutsideSubnet, &command.Renumber{Owner: "vm", To: record.Ref{Name: "small"}, KeepOffset: true})

	op := &command.Renumber{From: oldSubnet, To: newSubnet, KeepOffset: true}
	h.ok(&command.Allocate{Owner: "squatter", Address: addr("10.1.0.9")})
	mentions(t, h.refused(record.ReasonAddressTaken, op), `10.0.0.9 (owner "vm")`, "squatter")
	h.ok(&command.Release{Owner: "squatter"})
	h.progressed("10.0.0.9>10.1.0.9 10.0.0.1:ADDRESS_IS_GATEWAY 10.0.0.30:RENUMBERING", h.reversible(op))
	op.Stage = command.Finish
	h.progressed("10.0.0.9>10.1.0.9 10.0.0.20>10.1.0.20 10.0.0.1:IN_USE", h.reversible(op))
	if h.reservedAt("10.1.0.9").Owner != "vm" || h.reservedAt("10.1.0.20").Owner != "asleep" || !h.at("10.0.0.30").Leaving() {
		t.Error("a reservation has not followed, or another renumbering was finished")
	}
	h.usage(oldSubnet, "254 2 0 0 252")
	checkDerived(t, h.Freeze())
}

func TestARenumberingAsksTheDriverOnceForAll(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	h.subnet("old", "10.5.0.0/24")
	h.ok(&command.Allocate{Owner: "a", Subnet: oldSubnet, Count: 2})
	h.ok(&command.Allocate{Owner: "b", Subnet: oldSubnet})
	op, before := &command.Renumber{From: oldSubnet, To: far}, lasting(h.state)
	h.fails(record.ReasonSubnetFull, grants(h.ok(op), "10.0.0.4/32", "10.0.0.5/32", "full"))
	h.owes("10.0.0.4 10.0.0.5")
	checkLasting(t, h, before, "a refusal")

	pending := h.ok(op)
	h.restart()
	h.progressed("10.5.0.1>10.0.0.7 10.5.0.2>10.0.0.8 10.5.0.3>10.0.0.9",
		h.ok(grants(pending, "10.0.0.7/32", "10.0.0.8/32", "10.0.0.9/32")))
	h.ok(&command.Renumber{Owner: "b", Stage: command.Abort})
	h.ok(&command.Renumber{From: oldSubnet, Stage: command.Finish})
	h.owes("10.0.0.4 10.0.0.5 10.0.0.9")
	checkDerived(t, h.Freeze())
}

func TestAHolderThatIsPassedOverKeepsNothingOfADriver(t *testing.T) {
	h := drivenHarness(t, record.Subnet{Network: "lan"})
	h.subnetOnLAN("six", "fd00::/64", "next")
	h.ok(&command.Allocate{Owner: "a", Subnet: record.Ref{Name: "six"}, Count: 2})
	answer := grants(h.ok(&command.AddFamily{Network: "lan"}), "10.0.0.4/32", "full")
	answer.Replies[1].Refusal = record.Exists.Errorf(record.ReasonMACInUse, "not that one")
	h.progressed("fd00::2:MAC_IN_USE", h.gives("", answer))
	h.owes("10.0.0.4")
}

func TestAddingAFamilyPassesOverWhoCannotHaveItAndCanBeRunAgain(t *testing.T) {
	h, op := newMove(t), &command.AddFamily{Network: "lan"}
	h.refused(record.ReasonNetworkEmpty, op)
	h.subnetOnLAN("six", "fd00::/64", record.StrategyEUI64)
	h.ok(&command.Allocate{Owner: "bare", Subnet: oldSubnet})
	h.ok(&command.Allocate{Owner: "vip", Subnet: oldSubnet, Floating: true})
	first := h.reversible(op)
	if h.progressed("10.0.0.2:MAC_REQUIRED", first); *h.at("fd00::ff:fe00:0").Lease != *h.at("10.0.0.9").Lease {
		t.Error("the two families have different leases")
	}
	if again := h.gives("", op); again.Revision != first.Revision {
		t.Errorf("a repeat gave %+v", again)
	}
	h.gives("10.0.0.9 fd00::ff:fe00:0", &command.Allocate{Owner: "vm", Network: "lan", TTL: time.Minute})
	h.ok(&command.UpdateAllocation{Owner: "bare", Details: record.Details{MAC: record.MAC{2, 0, 0, 0, 0, 1}}, Fields: []string{"mac"}})
	h.progressed("", h.gives("fd00::ff:fe00:1", op))
}

func TestARequestForALackingFamilyAddsItAndCanBeGuarded(t *testing.T) {
	six := addr("fd00::2")
	for _, op := range []*command.Allocate{
		{Network: "lan", Family: 6}, {Subnet: record.Ref{Name: "six"}}, {Address: six}, {Network: "lan", Address: six},
		{Addresses: []netip.Addr{six}},
	} {
		h := newMove(t)
		h.subnetOnLAN("six", "fd00::/64", "next")
		op.Owner, op.TTL, op.IfRevision = "nobody", time.Minute, h.at("10.0.0.9").Revision
		h.refused(record.ReasonRevisionMismatch, op)
		op.Owner = "vm"
		if added := h.reversible(op); !added.Created || addressesOf(added.Holdings) != "fd00::2" || h.at("fd00::2").MAC != (record.MAC{2}) {
			t.Fatalf("%+v gave %+v", op, added)
		}
		h.refused(record.ReasonHoldsOther, &command.Allocate{Owner: "vm", Address: six.Next(), TTL: time.Minute})
		h.gives("10.0.0.9", &command.Allocate{Owner: "vm", Subnet: oldSubnet, TTL: time.Minute, IfRevision: op.IfRevision})
		h.refused(record.ReasonRevisionMismatch, &command.Allocate{Owner: "vm", Address: six, TTL: time.Minute, IfRevision: op.IfRevision})
		h.refused(record.ReasonRevisionMismatch, &command.Renew{Owner: "vm", Address: six, IfRevision: op.IfRevision})
		h.ok(&command.Renew{Owner: "vm", Address: six, IfRevision: h.Revision()})
		if op.IfRevision = 0; h.ok(op).Created {
			t.Errorf("%+v added twice", op)
		}
	}
}

func TestBindingCanBeGuarded(t *testing.T) {
	h := racks(t, 0)
	revision := h.ok(claimWith("vm", record.MAC{})).Revision
	h.refused(record.ReasonRevisionMismatch, &command.BindClaim{Owner: "vm", Host: "h1", IfRevision: revision + 1})
	h.ok(&command.BindClaim{Owner: "vm", Host: "h1", IfRevision: revision})
}

func TestALargeJobGoesInStepsThatCanEachBeUndone(t *testing.T) {
	const holders = 5 * 1000
	h := newHarness(t)
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}})
	for name, cidr := range map[string]string{"old": "10.0.0.0/19", "new": "10.1.0.0/19", "six": "fd00::/64"} {
		h.subnetOnLAN(name, cidr, "next")
	}
	labels := record.Labels{{Key: "k", Value: strings.Repeat("v", 200)}} // They fill a step before its count does.
	for i := range holders / 1000 {
		h.ok(&command.Allocate{Owner: fmt.Sprint(i), Subnet: oldSubnet, Count: 1000, Details: record.Details{Labels: labels}})
	}
	for _, stage := range []command.Stage{command.Begin, command.Finish} {
		op, steps, done := &command.Renumber{From: oldSubnet, To: newSubnet, Stage: stage}, 0, 0
		for more := true; more; steps++ {
			result := h.ok(op)
			more, op.After, done = result.More, result.Progress.Last, done+len(result.Progress.Replacements)
			if bytes := h.undoOfLast().Revisions[0].Bytes(); bytes > 4<<20-256<<10 {
				t.Errorf("an undo would take %d bytes", bytes)
			}
		}
		if steps < 2 || done != holders {
			t.Errorf("stage %d did %d in %d steps", stage, done, steps)
		}
	}
	h.usage(oldSubnet, "8190 0 0 1 8189")
	h.usage(newSubnet, "8190 5000 0 1 3189")
}
