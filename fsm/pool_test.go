package fsm

import (
	"net/netip"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

const firstMAC = 0x02005e000000

func newPool(name string, kind record.NumberKind, first, last uint64) *command.Create[record.Pool] {
	return &command.Create[record.Pool]{
		Spec: record.Pool{Meta: record.Meta{Name: name}, Kind: kind, Ranges: []record.NumberRange{{First: first, Last: last}}},
	}
}

func taggedNetwork(name string, tags record.Tags) *command.Create[record.Network] {
	return &command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: name}, Tags: tags}}
}

func taggedSubnet(name, cidr, network string, tags record.Tags) *command.CreateSubnet {
	return &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}, Prefix: prefix(cidr), Network: network, Tags: tags}}
}

func (h *harness) poolUses(name string, want uint64) {
	h.t.Helper()
	if got := granted(h.view().GetPool(name)).Usage.Used; got != want {
		h.t.Fatalf("pool %s has %d numbers in use, want %d", name, got, want)
	}
}

func TestWhatIsNoNumberIsRefused(t *testing.T) {
	h := newHarness(t)
	for _, op := range []command.Operation{
		newPool("p", record.VLANs, 0, 9), newPool("p", record.VLANs, 1, 4095), newPool("p", record.VNIs, 1, 1<<24),
		newPool("p", record.VLANs, 9, 1), newPool("p", "asn", 1, 9), newPool("p", record.MACs, 0, firstMAC),
		newPool("p", record.MACs, 0x01005e000000, 0x01005e0000ff), newPool("p", record.MACs, firstMAC, 0x040000000000),
		taggedNetwork("n", record.Tags{VLAN: 4095}), taggedSubnet("s", "10.0.0.0/24", "", record.Tags{VNI: 1 << 24}),
	} {
		h.refused("INVALID_FIELD", op)
	}
}

func TestAVLANSurvivesLiveChangesAndTheirUndoing(t *testing.T) {
	h := newHarness(t)
	h.ok(newPool("ams", record.VLANs, 100, 199))
	h.ok(taggedSubnet("web", "10.0.0.0/24", "", record.Tags{VLANPool: "ams", VNI: 7}))
	h.ok(taggedSubnet("db", "10.0.1.0/24", "", record.Tags{VLANPool: "ams"}))
	h.ok(taggedSubnet("web", "10.0.0.0/24", "", record.Tags{VLANPool: "ams", VNI: 7}))
	h.ok(taggedNetwork("lan", record.Tags{VLANPool: "ams"}))
	both := []record.Ref{{Name: "db"}, web}
	h.refused("SETTINGS_DIFFER", &command.MergeSubnets{Subnets: both})
	h.refused("INVALID_SUBNET", &command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Network: "lan"}, Fields: []string{"network"}})
	for _, step := range []struct {
		op   command.Operation
		used uint64
	}{
		{&command.SplitSubnet{Subnet: web, Bits: 26, Names: []string{"a", "b", "web", "d"}}, 3},
		{&command.MergeSubnets{Subnets: both, SettingsFrom: web}, 2},
		{&command.UpdateSubnet{Subnet: web, Fields: []string{"vlan"}}, 2},
		{&command.DeleteSubnet{Subnet: web}, 2},
		{&command.Delete[record.Network]{Name: "lan"}, 2},
		{&command.Rename{Kind: "subnet", Record: web, NewName: "www"}, 3},
		{&command.Rename{Kind: "pool", Record: record.Ref{Name: "ams"}, NewName: "nl"}, 0},
		{newPool("vxlan", record.VNIs, 10, 19), 3},
	} {
		before := lasting(h.state)
		h.ok(step.op)
		undo := h.undoOfLast()
		if checkDerived(t, h.Freeze()); step.used != 0 {
			h.poolUses("ams", step.used)
		}
		h.ok(undo)
		checkLasting(t, h, before, step.op)
		h.poolUses("ams", 3)
	}

	if n := h.ok(taggedSubnet("on", "10.0.2.0/24", "lan", record.Tags{})).Subnet; n.VLAN != 102 {
		t.Fatalf("a subnet shows VLAN %d, want its network's", n.VLAN)
	}
	h.ok(&command.UpdateSubnet{Subnet: record.Ref{Name: "on"}, Spec: record.Subnet{Tags: record.Tags{VLAN: 102}}, Fields: []string{"vlan"}})

	h.ok(&command.DeleteSubnet{Subnet: web})
	undo := h.undoOfLast()
	h.ok(taggedNetwork("next", record.Tags{VLAN: 100}))
	if h.send("", undo).Err == nil {
		t.Fatal("an undo gave a VLAN a second holder")
	}
}

func TestAnUndoGivesNoPoolToAVLANThatNamedNone(t *testing.T) {
	h := newHarness(t)
	h.ok(taggedSubnet("web", "10.0.0.0/24", "", record.Tags{VLAN: 100}))
	h.ok(taggedNetwork("lan", record.Tags{VLAN: 101}))
	h.ok(newPool("ams", record.VLANs, 100, 199))
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	pooled := record.Tags{VLANPool: "ams"}
	for _, op := range []command.Operation{
		&command.DeleteSubnet{Subnet: web}, &command.Delete[record.Network]{Name: "lan"},
		&command.MoveSubnet{Subnet: web, Destination: command.Destination{Space: "lab"}},
		&command.UpdateSubnet{Subnet: web, Fields: []string{"vlan"}},
		&command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Tags: pooled}, Fields: []string{"vlan_pool"}},
		&command.Update[record.Network]{Spec: taggedNetwork("lan", pooled).Spec, Fields: []string{"vlan_pool"}},
	} {
		before := lasting(h.state)
		h.ok(op)
		h.ok(h.undoOfLast())
		checkLasting(t, h, before, op)
	}
}

func TestAPooledMACHasOneInterfaceInItsSpace(t *testing.T) {
	h, mac := newHarness(t), record.MACOf(firstMAC+1)
	h.ok(newPool("vms", record.MACs, firstMAC, firstMAC+2))
	h.ok(taggedNetwork("lan", record.Tags{}))
	h.ok(taggedSubnet("web", "10.0.0.0/24", "lan", record.Tags{}))
	h.subnet("db", "10.0.1.0/24")
	h.refused("OVERLAP", newPool("more", record.MACs, firstMAC+2, firstMAC+9))
	h.ok(&command.CreateReservation{Spec: record.Reservation{MAC: record.MACOf(firstMAC)}, Subnet: web})
	claim := &command.CreateClaim{
		Spec: record.Claim{Holder: record.Holder{Owner: "vm"}, Network: "lan", Count: 2}, BindWithin: time.Minute, MACPool: "vms",
	}
	for range 2 {
		if got := h.ok(claim).Claim.Claim.MAC; got != mac {
			t.Fatalf("the claim has %s, want %s", got, mac)
		}
	}
	rival := &command.Allocate{Owner: "rival", Subnet: record.Ref{Name: "db"}, Details: record.Details{MAC: mac}}
	h.refused("MAC_IN_USE", rival)
	h.ok(&command.Update[record.Host]{Spec: record.Host{Meta: record.Meta{Name: "h"}}, OrCreate: true})
	held := h.ok(&command.BindClaim{Owner: "vm", Host: "h"}).Claim.Holdings.Allocations
	h.refused("MAC_IN_USE", rival)
	h.ok(&command.TransferAddresses{Owner: "vm", ToOwner: "heir"})
	h.ok(&command.Allocate{Owner: "lease", Subnet: web, MACPool: "vms", TTL: time.Minute})
	h.refused("POOL_FULL", &command.Allocate{Owner: "late", Subnet: web, MACPool: "vms"})
	h.advance(2 * time.Minute)
	h.ok(&command.Release{Owner: "heir", Address: held[0].Address})
	h.poolUses("vms", 2)
	h.ok(&command.Release{Owner: "heir"})
	h.ok(rival)
}

func TestAPublicPoolTellsNothingOfAnotherTenant(t *testing.T) {
	h, pool := newHarness(t), newPool("all", record.VLANs, 100, 199)
	h.scope, pool.Spec.Shared = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}, true
	h.ok(pool)
	h.scope = query.Scope{Tenant: "red", Space: record.Public}
	h.refused("ADMIN_ONLY", newPool("own", record.VLANs, 1, 4094))
	h.ok(taggedNetwork("secret", record.Tags{VLANPool: "all"}))
	h.scope.Tenant = "blue"
	const want = `VLAN 100 of pool "all" belongs to someone else; free it there, or take another`
	if got := h.refused("NUMBER_TAKEN", taggedNetwork("n", record.Tags{VLAN: 100})); got != want {
		t.Fatalf("got %q", got)
	}
	if u := granted(h.view().HolderOfNumber(granted(h.view().GetPool("all")).Pool, 100)); u == nil || u.Name != "" {
		t.Fatalf("blue is told %+v", u)
	}
}

func TestAPoolPassesOverAMACWhoseAddressCoolsDown(t *testing.T) {
	h := newHarness(t)
	h.ok(newPool("vms", record.MACs, firstMAC, firstMAC+2))
	h.ok(taggedNetwork("lan", record.Tags{}))
	slaac := taggedSubnet("web", "2001:db8::/64", "lan", record.Tags{})
	slaac.Subnet.Strategy, slaac.Subnet.Cooldown = record.StrategyEUI64, time.Hour
	h.ok(slaac)
	gets := func(want uint64, op *command.Allocate) {
		t.Helper()
		op.MACPool = "vms"
		if got := h.ok(op).Holdings.Allocations[0].MAC; got.Number() != want {
			t.Fatalf("%s got %s, want %s", op.Owner, got, record.MACOf(want))
		}
		h.ok(&command.Release{Owner: op.Owner})
	}
	gets(firstMAC, &command.Allocate{Owner: "a", Subnet: web})
	gets(firstMAC+1, &command.Allocate{Owner: "b", Network: "lan"})
	gets(firstMAC, &command.Allocate{Owner: "a", Subnet: web})
	claim := record.Claim{Holder: record.Holder{Owner: "c"}, Network: "lan"}
	if got := h.ok(&command.CreateClaim{Spec: claim, BindWithin: time.Minute, MACPool: "vms"}).Claim.Claim.MAC; got.Number() != firstMAC+2 {
		t.Fatalf("the claim has %s", got)
	}
	h.refused("ADDRESS_COOLING", &command.Allocate{Owner: "d", Subnet: web, MACPool: "vms"})
}

func TestAPooledMACStaysWithAHolderThatKeepsAnAddressElsewhere(t *testing.T) {
	h := newHarness(t)
	h.ok(newPool("vms", record.MACs, firstMAC, firstMAC+2))
	h.subnet("web", "10.0.0.0/24")
	h.subnet("six", "2001:db8::/64")
	h.ok(&command.Allocate{Owner: "vm", Addresses: []netip.Addr{addr("10.0.0.5"), addr("2001:db8::5")}, MACPool: "vms"})
	given := h.ok(&command.TransferAddresses{Address: addr("10.0.0.5"), Owner: "vm", ToOwner: "heir"}).Holdings.Allocations[0]
	if given.MAC != (record.MAC{}) {
		t.Fatalf("%s went along", given.MAC)
	}
	h.ok(h.undoOfLast())
	h.poolUses("vms", 1)
}

// numbering draws what has to do with pools. Their MACs are those that the other draws use.
func (a aimer) numbering(scope query.Scope) command.Operation {
	n, name := a.someSubnet(), oneOf(a.drawer, "v1", "v2")
	tags := record.Tags{VLAN: oneOf[uint32](a.drawer, 0, 1, 2, 3), VLANPool: oneOf(a.drawer, "", name)}
	vlans, macs := newPool(name, record.VLANs, 1, oneOf[uint64](a.drawer, 2, 3)), newPool("m", record.MACs, 2<<40, 2<<40|1<<32)
	vlans.Spec.Meta, macs.Spec.Meta = a.meta(scope, name), a.meta(scope, "m")
	fields := []string{"vlan", "vlan_pool"}
	edit := &command.UpdateSubnet{Subnet: record.Ref{Name: n.Name}, Spec: record.Subnet{Tags: tags}, Fields: fields}
	return oneOf[command.Operation](a.drawer, vlans, vlans, macs, edit, edit, edit,
		&command.Update[record.Network]{Spec: taggedNetwork(a.network(), tags).Spec, Fields: fields},
		&command.Allocate{Owner: a.owner(), Subnet: record.Ref{Name: n.Name}, MACPool: "m"},
		renaming("pool", name, oneOf(a.drawer, "v1", "v2")), &command.Delete[record.Pool]{Name: oneOf(a.drawer, name, "m")})
}

// checkNumbers fails for a number that has two holders in a pool.
func checkNumbers(t failer, s *query.State) {
	for p := range s.Pools.All() {
		holders := map[uint64]*query.NumberUse{}
		for u := range s.UsesIn(p, new(int), p.Ranges...) {
			if other := holders[u.Number]; other == nil {
				holders[u.Number] = u
			} else if u.By != "reservation" && !other.SameHolder(u) {
				t.Fatalf("%s has given %d to both %+v and %+v", p, u.Number, other, u)
			}
		}
		if used := s.UsageOfPool(p).Used; used != uint64(len(holders)) {
			t.Fatalf("%s counts %d numbers, and has %d in use", p, used, len(holders))
		}
	}
}
