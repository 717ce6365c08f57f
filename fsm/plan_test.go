package fsm

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestPlanEditsAndAllocationsAgreeWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, h := drawer{t}, newHarness(t)
		spaces := map[string]*modelSpace{record.Public: newModelSpace()}
		for _, tenant := range []string{"red", "blue"} {
			h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: tenant}}})
			spaces[tenant] = newModelSpace()
		}
		frozen := map[*query.State]string{}
		var op command.Operation
		for step := range uint64(400) {
			if step == 0 || d.oneIn(25) {
				h.scope, op = d.scope(), nil
			}
			if op == nil || !d.oneIn(10) {
				op = d.modelled(h.scope)
			}
			m := &model{modelSpace: spaces[h.scope.Tenant], Scope: h.scope, step: step}
			assignIf(h.scope.Space == record.Public, &m.modelSpace, spaces[record.Public])
			if !m.outgrows(op) {
				h.predicted(m, op)
			}
			switch d.below(100) {
			case 1:
				h.restart()
			case 2:
				frozen[h.Freeze()] = describeState(h.Freeze())
			}
		}
		for name, space := range spaces {
			h.scope = query.Scope{Tenant: name, Space: record.Default}
			assignIf(name == record.Public, &h.scope, query.Scope{Tenant: record.Default, Space: record.Public})
			h.matches(space)
		}
		frozen[h.Freeze()] = describeState(h.Freeze())
		for st, was := range frozen {
			if describeState(st) != was {
				t.Fatalf("the state frozen at revision %d changed", st.Revision())
			}
			checkDerived(t, st)
		}
	})
}

// outgrows reports whether op would give an IPv6 subnet a length meant for IPv4,
// which is valid but far too large to list.
func (m *model) outgrows(op command.Operation) bool {
	update, ok := op.(*command.UpdateSubnet)
	return ok && slices.Contains(update.Fields, "prefix_length") && update.Bits <= 32 &&
		m.anySubnet(func(n *record.Subnet) bool { return n.Name == update.Subnet.Name && n.Prefix.Addr().Is6() })
}

// predicted sends op to both the machine and the model, and compares what they make of it.
func (h *harness) predicted(m *model, op command.Operation) {
	h.t.Helper()
	accepted, result := m.apply(op), h.send("", op)
	if accepted != (result.Err == nil) {
		h.t.Fatalf("%+v, %T %+v: got error %v, but the model accepts: %t\n%s", h.scope, op, op, result.Err, accepted,
			describeState(h.Freeze()))
	}
	if !accepted {
		return
	}
	got, want := fmt.Sprintf("[%s] %t", addressesOf(result.Holdings), result.Created), fmt.Sprintf("%v %t", m.addresses, m.created)
	if got != want {
		h.t.Fatalf("%+v, %T %+v: got %s, want %s", h.scope, op, op, got, want)
	}
	h.matches(m.modelSpace)
}

// matches compares the whole of the harness's space with the model's. It does
// not freeze the state, so that changes in place are tested too.
func (h *harness) matches(m *modelSpace) {
	h.t.Helper()
	var got, want []string
	h.View(func(s *query.State) {
		v, err := s.In(query.Scope{Tenant: h.scope.Tenant, Space: h.scope.Space, Admin: true})
		if err != nil {
			h.t.Fatalf("%v", err)
		}
		for b := range v.Blocks.After(v.SpaceID, "") {
			status := granted(v.GetBlock(b.Name))
			free, _ := v.ListFree(b.Name, 0, netip.Addr{}, len(universe))
			got = append(got, fmt.Sprintln(b.Name, b.Access, b.Prefixes, b.Parent, status.Total, status.Free, free.Prefixes))
		}
		for n := range v.Subnets.After(v.SpaceID, "") {
			status := granted(v.GetSubnet(record.Ref{Name: n.Name}))
			u := status.Usage
			got = append(got, fmt.Sprintln(n.Name, n.Access, n.Prefix, n.Gateway, status.Block, u.Total, u.Used, u.Reserved, u.Free))
		}
		for a := range v.AllocationsOfSpace(v.SpaceID) {
			got = append(got, fmt.Sprintln(a.Address, a.Tenant, a.Owner))
		}
	})
	for _, b := range m.blocks {
		free := m.free(b)
		want = append(want, fmt.Sprintln(b.Name, b.Access, b.Prefixes, b.Parent, len(setOf(b.Prefixes...)), len(free), free.pieces()))
	}
	for _, n := range m.subnets {
		all, free := usable(n), m.available(n)
		used := all.where(m.isHeld)
		want = append(want, fmt.Sprintln(n.Name, n.Access, n.Prefix, n.Gateway, nameOf(m.innermost(setOf(n.Prefix))),
			len(all), len(used), len(all.minus(used).minus(free)), len(free)))
	}
	for address, a := range m.held {
		want = append(want, fmt.Sprintln(address, a.Tenant, a.Owner))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		h.t.Fatalf("%+v has\n%s\nbut the model has\n%s", h.scope, strings.Join(got, ""), strings.Join(want, ""))
	}
}
