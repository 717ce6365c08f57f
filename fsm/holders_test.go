package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// checkRenumberings checks that the two sides of each point at each other, and have one holder.
func checkRenumberings(t failer, s *query.State) {
	t.Helper()
	for _, row := range s.Contents() {
		if a, ok := row.(*record.Allocation); ok && a.Renumbering != nil {
			peer := s.AllocationAt(a.Space, a.Renumbering.Peer)
			if peer == nil || peer.Holder != a.Holder || peer.Renumbering == nil || peer.Address.Is4() != a.Address.Is4() ||
				*peer.Renumbering != (record.Renumbering{Peer: a.Address, Leaving: !a.Leaving()}) {
				t.Fatalf("%s is in the renumbering %+v with %+v", a, *a.Renumbering, peer)
			}
		}
	}
}

func (d drawer) renumbering(owner string, from, to record.Ref) *command.Renumber {
	op := &command.Renumber{
		Owner: oneOf(d, owner, owner, ""), From: from, To: to, KeepOffset: d.oneIn(4),
		Stage: oneOf(d, command.Begin, command.Begin, command.Begin, command.Finish, command.Finish, command.Abort),
	}
	assignIf(op.Owner != "" && d.oneIn(2), &op.From, record.Ref{})
	assignIf(op.Stage != command.Begin && d.oneIn(2), &op.To, record.Ref{})
	return op
}

// holderChange returns an operation that changes who holds what, and that the model can predict.
func (d drawer) holderChange(scope query.Scope) command.Operation {
	switch d.below(6) {
	case 0:
		return &command.AddFamily{Network: d.network(), Family: oneOf[record.Family](d, 0, 0, 4, 6)}
	case 1, 2:
		op := &command.TransferAddresses{
			Owner: d.owner(), ToOwner: d.owner(), Address: oneOf(d, netip.Addr{}, d.address()), Add: d.oneIn(2),
		}
		assignIf(scope.Admin, &op.ToTenant, oneOf(d, "", "red", "blue"))
		return op
	}
	return d.renumbering(d.owner(), d.subnet(), d.subnet())
}

// newPublicPlan has a network with both families, so that most holders can be moved. Only red may use s3.
func newPublicPlan(t failer) (*harness, *modelSpace) {
	h, space, shared := newHarness(t), newModelSpace(), record.Access{Shared: true}
	h.scope = query.Scope{Tenant: record.Default, Space: record.Public, Admin: true}
	for _, tenant := range []string{"red", "blue"} {
		h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: tenant}}})
	}
	h.predicted(&model{modelSpace: space, Scope: h.scope},
		&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "n1", Access: shared}}})
	for i, cidr := range []string{"10.0.0.0/27", "10.0.0.32/28", "10.0.0.48/28", "2001:db8::/124", "2001:db8::10/124"} {
		n := record.Subnet{
			Meta: record.Meta{Name: fmt.Sprint("s", i+1), Access: shared}, Prefix: prefix(cidr), Network: "n1", Strategy: "next",
		}
		assignIf(i == 2, &n.Access, record.Access{Tenant: "red"})
		h.predicted(&model{modelSpace: space, Scope: h.scope, step: uint64(i)}, &command.CreateSubnet{Subnet: n, DefaultGateway: true})
	}
	return h, space
}

func TestTransfersRenumberingsAndAddedFamiliesAgreeWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		h, space := newPublicPlan(t)
		for step := range uint64(100) {
			if d.oneIn(15) {
				h.scope.Tenant, h.scope.Admin = oneOf(d, "red", "red", "blue"), d.oneIn(2)
			}
			op := oneOf(d, d.holding, d.holderChange)(h.scope)
			if transfer, ok := op.(*command.TransferAddresses); ok && d.oneIn(2) {
				transfer.Owner = cmp.Or(space.held[transfer.Address].Owner, transfer.Owner)
			}
			trial, revision := *space, h.Revision()
			trial.held, trial.last = maps.Clone(space.held), maps.Clone(space.last)
			if h.predicted(&model{modelSpace: &trial, Scope: h.scope, step: 10 + step}, op); h.Revision() != revision {
				*space = trial
			}
			for address, want := range space.held {
				if a := h.state.AllocationAt(record.PublicSpace, address); fmt.Sprint(a.Renumbering, a.IsLease()) !=
					fmt.Sprint(want.Renumbering, want.IsLease()) {
					t.Fatalf("after %T %+v, the state has %+v, and the model %+v", op, op, *a, want)
				}
			}
		}
		checkDerived(t, h.Freeze())
	})
}

// lifecycleChange is holderChange on the plan of newSmallRacks, with what the model leaves out.
func (d drawer) lifecycleChange(query.Scope) command.Operation {
	owner := func() string { return oneOf(d, "a", "b", "c", "d", "e") }
	rack := func() record.Ref { return record.Ref{Name: oneOf(d, "rack1", "rack2", "open", "open")} }
	address := addr(fmt.Sprintf("10.0.%d.%d", 1+d.below(3), 1+d.below(6)))
	transfer := &command.TransferAddresses{
		Owner: owner(), ToOwner: owner(), Address: oneOf(d, netip.Addr{}, address), Interface: oneOf(d, nil, nil, new(""), new("vip")),
		ToInterface: oneOf(d, nil, nil, nil, new("vip")), MAC: oneOf(d, nil, nil, nil, &record.MAC{}, &record.MAC{2, 2}), Add: d.oneIn(2),
	}
	return oneOf[command.Operation](d, transfer, transfer, transfer,
		d.renumbering(owner(), rack(), rack()), d.renumbering(owner(), rack(), rack()), d.renumbering(owner(), rack(), rack()),
		&command.AddFamily{Network: "dual"},
		&command.Allocate{Owner: owner(), Subnet: record.Ref{Name: oneOf(d, "open", "open", "open6")}, TTL: oneOf(d, 0, 20*time.Second)},
		&command.Allocate{Owner: owner(), Interface: "vip", Subnet: record.Ref{Name: "open"}, Floating: true},
		&command.Renew{Owner: owner(), Address: oneOf(d, netip.Addr{}, address), InUseFor: oneOf(d, 0, 20*time.Second)},
		&command.UpdateAllocation{Owner: owner(), LabelEdit: command.LabelEdit{
			AddLabels: record.Labels{{Key: oneOf(d, "k", "l"), Value: owner()}}, RemoveLabels: []string{oneOf(d, "k", "l", "m")},
		}},
	)
}

// newSmallRacks has racks that any holder can use, and beside them a network with both families.
func newSmallRacks(t failer) *harness {
	h := newRacks(t)
	for _, rack := range []string{"rack1", "rack2"} {
		h.ok(&command.UpdateSubnet{Subnet: record.Ref{Name: rack}, Bits: 28, Fields: []string{"prefix_length", "host_selector"}})
	}
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "dual"}}})
	for name, cidr := range map[string]string{"open": "10.0.3.0/28", "open6": "fd00::/64"} {
		h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}, Prefix: prefix(cidr), Network: "dual"}})
	}
	return h
}

// checkUndoAndRedo works on a copy of the machine, whose last entry made one revision.
func checkUndoAndRedo(t failer, h harness, before []string, what string) {
	t.Helper()
	undo, after := h.undoOfLast(), lasting(h.state)
	if len(undo.Revisions) == 0 || len(undo.Revisions[0].Changes) == 0 {
		return
	}
	h.restart()
	for _, want := range [][]string{before, after} {
		if result := h.send("", undo); result.Err != nil {
			t.Fatalf("%s: %v", what, result.Err)
		}
		checkLogged(t, &h)
		checkLasting(t, &h, want, what)
		checkRenumberings(t, h.state)
		undo, what = h.undoOfLast(), "the undo of "+what
	}
}

func TestAChangeOfHoldersKeepsThePromisesAndCanBeUndoneAndRedone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, h := drawer{t}, newSmallRacks(t)
		seen := map[netip.Addr]*record.Allocation{}
		for range 50 {
			before := h.Freeze()
			if d.oneIn(10) {
				h.advance(time.Duration(d.below(20)) * time.Second)
			} else if op := oneOf(d, d.lifecycle, d.lifecycleChange)(h.scope); h.send("", op).Err == nil && concernsHolders(op) {
				checkUndoAndRedo(t, *h, lasting(before), fmt.Sprintf("%T %+v", op, op))
			}
			for _, c := range h.changesAfter(query.WatchFilter{Kinds: query.Allocations}, before.Revision()) {
				a, _ := c.Subject.(*record.Allocation)
				if seen[a.Address] = a; c.Type == record.Deleted || c.Type == record.Expired {
					delete(seen, a.Address)
				}
			}
			checkHoldings(t, h.Freeze(), seen)
			checkRenumberings(t, h.state)
			for r := range h.state.Reservations.All() {
				if a := h.state.AllocationAt(r.Space, r.Address); a != nil && !r.IsFor(a.Holder, a.MAC) {
					t.Fatalf("%s is held despite %s", a, r)
				}
			}
		}
		checkDerived(t, h.Freeze())
	})
}

// concernsHolders picks the operations that can meet a renumbering.
func concernsHolders(op command.Operation) bool {
	switch op.(type) {
	case *command.TransferAddresses, *command.Renumber, *command.AddFamily, *command.Release, *command.UpdateAllocation:
		return true
	}
	return false
}
