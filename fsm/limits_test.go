package fsm

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// twoSites has a block, a network and a subnet of each of the names "in" and "out".
func twoSites(t *testing.T) *harness {
	h := newHarness(t)
	for name, start := range map[string]string{"in": "10.1.0.0", "out": "10.2.0.0"} {
		meta := record.Meta{Name: name}
		h.ok(&command.CreateBlock{Block: record.Block{Meta: meta, Prefixes: []netip.Prefix{prefix(start + "/16")}}})
		h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: meta}})
		h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: meta, Prefix: prefix(start + "/24"), Network: name}})
	}
	return h
}

// limited returns a harness on the same machine that acts with a new token. scope is such as "network=in owner=cni/".
func (h *harness) limited(scope string) *harness {
	of := map[string][]string{}
	for pair := range strings.FieldsSeq(scope) {
		kind, value, _ := strings.Cut(pair, "=")
		of[kind] = append(of[kind], value)
	}
	spec := record.Token{
		Name: scope, Role: record.TenantAdmin, Digest: [32]byte{byte(h.Revision())},
		Limits: record.NewLimits(of["space"], of["subnet"], of["network"], of["block"], of["owner"]),
	}
	scoped := *h
	scoped.scope.Limits, scoped.ids = h.ok(&command.CreateToken{Spec: spec}).Token.Limits, 1000*int(h.Revision())
	return &scoped
}

func renaming(kind, from, to string) *command.Rename {
	return &command.Rename{Kind: kind, Record: record.Ref{Name: from}, NewName: to}
}

var inside = record.Ref{Name: "in"}

func TestLimitsFollowRenamesAndSplits(t *testing.T) {
	for _, kind := range []string{"subnet", "network", "block"} {
		h := twoSites(t)
		s := h.limited(kind + "=in")
		h.ok(renaming(kind, "in", "was-in"))
		h.ok(renaming(kind, "out", "in"))
		h.ok(&command.SplitSubnet{Subnet: record.Ref{Prefix: prefix("10.1.0.0/24")}, Bits: 25})
		h.restart()
		s.Machine = h.Machine
		s.gives("10.1.0.200", &command.Allocate{Owner: "a", Address: addr("10.1.0.200")})
		s.refused(record.ReasonOutOfScope, &command.Allocate{Owner: "b", Address: addr("10.2.0.200")})
	}
}

func TestLimitsDoNotPassToARecordInTheSamePlace(t *testing.T) {
	h := twoSites(t)
	s := h.limited("subnet=in")
	h.ok(&command.DeleteSubnet{Subnet: inside})
	h.subnet("in", "10.1.0.0/24")
	s.refused(record.ReasonSubnetNotFound, &command.Allocate{Owner: "a", Subnet: inside})
	if shown := h.Freeze().CurrentLimits(s.scope.Limits); !shown.Subnets[0].Gone {
		t.Errorf("it is shown as %+v", shown)
	}
}

func TestLimitsLeaveAnOwnersOtherAddresses(t *testing.T) {
	h := twoSites(t)
	h.ok(&command.UpdateSubnet{Subnet: record.Ref{Name: "out"}, Spec: record.Subnet{Network: "in"}, Fields: []string{"network"}})
	h.ok(&command.Allocate{Owner: "vm", Interface: "out", Address: addr("10.2.0.9")})
	s := h.limited("subnet=in")
	s.gives("10.1.0.1", &command.Allocate{Owner: "vm", Network: "in"})
	s.refused(record.ReasonOutOfScope, &command.Allocate{Owner: "vm", Interface: "out", Network: "in"})
	s.refused(record.ReasonOutOfScope, &command.CreateClaim{Spec: record.Claim{Holder: record.Holder{Owner: "c"}, Network: "in"}})
	s.gives("10.1.0.1", &command.Renew{Owner: "vm"})
	s.gives("10.1.0.1", &command.Release{Owner: "vm"})
	h.gives("10.2.0.9", &command.Release{Owner: "vm"})
}

func TestRefusalsNameNoHolderOutsideTheLimits(t *testing.T) {
	h, details := twoSites(t), record.Details{MAC: record.MAC{2, 1}}
	h.ok(&command.Allocate{Owner: "secret", Address: addr("10.1.0.9"), Details: details})
	h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "secret"}, Address: addr("10.1.0.8")}})
	s := h.limited("owner=cni/")
	s.ok(&command.Allocate{Owner: "cni/a", Address: addr("10.1.0.7")})
	for reason, op := range map[string]command.Operation{
		record.ReasonAddressTaken:    &command.Allocate{Owner: "cni/b", Address: addr("10.1.0.9")},
		record.ReasonAddressReserved: &command.Allocate{Owner: "cni/b", Address: addr("10.1.0.8")},
		record.ReasonMACInUse:        &command.Allocate{Owner: "cni/b", Subnet: inside, Details: details},
		record.ReasonWrongHolder:     &command.Release{Owner: "cni/b", Address: addr("10.1.0.9")},
		record.ReasonOutOfScope:      transact(&command.Release{Owner: "cni/a"}, &command.Release{Force: true, Address: addr("10.1.0.9")}),
	} {
		if message := s.refused(reason, op); strings.Contains(message, "secret") {
			t.Error(message)
		}
	}
	s.refused(record.ReasonOutOfScope, &command.TransferAddresses{Owner: "cni/a", ToOwner: "other"})
}

func TestAnAdminCannotWidenItsLimits(t *testing.T) {
	h := twoSites(t)
	create := func(cidr, network string) command.Operation {
		return &command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "new"}, Prefix: prefix(cidr), Network: network}}
	}
	grow := &command.UpdateSubnet{Subnet: inside, Spec: record.Subnet{Prefix: prefix("10.1.0.0/23")}, Fields: []string{"cidr"}}
	subnet, network, block := h.limited("subnet=in"), h.limited("network=in"), h.limited("block=in")
	subnet.refused(record.ReasonOutOfScope, grow)
	subnet.refused(record.ReasonOutOfScope, &command.CreateToken{Spec: record.Token{Name: "wide", Role: record.Reader}})
	network.refused(record.ReasonOutOfScope, grow)
	network.refused(record.ReasonOutOfScope, create("10.9.0.0/24", "in"))
	network.refused(record.ReasonSubnetNotFound,
		&command.UpdateSubnet{Subnet: record.Ref{Name: "out"}, Spec: record.Subnet{Network: "in"}, Fields: []string{"network"}})
	block.refused(record.ReasonOutOfScope, create("10.9.0.0/24", ""))
	block.refused(record.ReasonOutOfScope, &command.UpdateBlock{
		Block: record.Block{Meta: record.Meta{Name: "in"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/15")}}, Fields: []string{"cidrs"},
	})
	block.ok(create("10.1.9.0/24", "in"))
	subnet.ok(&command.SplitSubnet{Subnet: inside, Bits: 25})

	mapped := *subnet
	mapped.ids, mapped.scope.Limits = 500, record.NewLimits(nil, []string{"free"}, nil, nil, nil)
	mapped.refused(record.ReasonSubnetNotFound, renaming("subnet", "out", "free"))
	mapped.refused(record.ReasonOutOfScope,
		&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "free"}, Prefix: prefix("10.9.0.0/24")}})
}

func TestLimitsAreNotLostInARetryOrAnOlderFormat(t *testing.T) {
	h := twoSites(t)
	s, op := h.limited("subnet=in"), &command.Allocate{Owner: "secret", Address: addr("10.2.0.9")}
	h.send("same", op)
	if result := s.send("same", op); result.Err == nil {
		t.Errorf("it got another's outcome: %+v", result)
	}
	if _, err := command.Decode(s.command("old", op), record.FirstFormat); err == nil {
		t.Error("format 1 carries limits")
	}
}

func TestLimitsBindAWatch(t *testing.T) {
	h := twoSites(t)
	s := h.limited("network=in")
	watch, start := h.Subscribe(s.scope, 0, new(query.WatchFilter)), h.Revision()
	defer watch.Close()
	h.ok(&command.Allocate{Owner: "secret", Address: addr("10.2.0.9")})
	h.ok(&command.Allocate{Owner: "seen", Address: addr("10.1.0.9")})
	events, upTo, err := watch.Changes(start)
	if err != nil || len(events) != 1 || query.AttributesOf(events[0].Subject).Holder.Owner != "seen" {
		t.Fatalf("got %+v, %v", events, err)
	}
	h.ok(&command.UpdateSubnet{Subnet: record.Ref{Name: "out"}, Spec: record.Subnet{Network: "in"}, Fields: []string{"network"}})
	if events, _, err = watch.Changes(upTo); err == nil {
		t.Fatalf("a holder came in unannounced, and the watch goes on with %+v", events)
	}
}

func TestLimitsLeavePoolsToTakeFromButNotToChange(t *testing.T) {
	for _, scope := range []string{"subnet=in", "network=in", "block=in", "owner=vm"} {
		h := twoSites(t)
		h.ok(newPool("vms", record.MACs, firstMAC, firstMAC+9))
		h.ok(&command.Allocate{Owner: "secret", Network: "out", MACPool: "vms"})
		s := h.limited(scope)
		held := s.ok(&command.Allocate{Owner: "vm", Network: "in", MACPool: "vms"}).Holdings.Allocations
		if got := held[0].MAC; got.Number() != firstMAC+1 {
			t.Errorf("%s: got %s", scope, got)
		}
		if u := granted(s.view().HolderOfNumber(granted(s.view().GetPool("vms")).Pool, firstMAC)); u == nil || u.Record != nil {
			t.Errorf("%s: is told %+v", scope, u)
		}
		h.ok(newPool("spare", record.VLANs, 100, 199))
		for _, op := range []command.Operation{
			h.undoOfLast(), newPool("more", record.VNIs, 1, 9), &command.Delete[record.Pool]{Name: "spare"},
			renaming("pool", "spare", "mine"),
			&command.Update[record.Pool]{Spec: newPool("spare", record.VLANs, 1, 9).Spec, Fields: []string{"ranges"}},
		} {
			s.refused(record.ReasonOutOfScope, op)
		}
	}
	h := twoSites(t)
	h.ok(newPool("ams", record.VLANs, 100, 199))
	h.limited("block=in").ok(taggedSubnet("new", "10.1.9.0/24", "", record.Tags{VLAN: 150}))
	h.poolUses("ams", 1)
}

func TestALookupDoesNotDenyWhatLiesOutsideTheLimits(t *testing.T) {
	s := twoSites(t).limited("subnet=in")
	for _, text := range []string{"10.2.0.9", "10.2.9.9", "10.9.9.9"} {
		err := s.view().ExplainedError(addr(text))
		if !strings.HasSuffix(err.Message, "in no subnet or block that this credential sees") {
			t.Error(err)
		}
	}
}
