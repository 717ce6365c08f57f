package fsm

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// sharingModel has the rules for members and targets. The addresses from firstFloating on are floating, and held on "vip".
type sharingModel map[netip.Addr]*modelShare

type modelShare struct {
	holder  record.Sharer
	members map[record.Sharer]bool
	targets []netip.Addr
}

var (
	firstFloating = addr("10.0.0.5")
	sharingOwners = []string{"a", "b", "c", "d"}
)

func (d drawer) sharing() command.Operation {
	address := func(first, n int) netip.Addr { return addr(fmt.Sprint("10.0.0.", first+d.below(n))) }
	members := func() (some record.Members) {
		for range d.below(3) {
			some = append(some, record.Sharer{Owner: oneOf(d, sharingOwners...), Interface: oneOf(d, "", "eth0")})
		}
		return some
	}
	owner, fixed, floating := oneOf(d, sharingOwners...), address(1, 4), address(5, 2)
	iface, either := oneOf(d, nil, nil, new(""), new("eth0")), oneOf(d, fixed, fixed, floating)
	hold := &command.Allocate{Owner: owner, Addresses: []netip.Addr{fixed}, Add: true, Members: members()}
	add := &command.Attach{Address: floating, Fixed: fixed, FixedSpace: record.Default, Add: true}
	return oneOf[command.Operation](d, hold, hold, hold, add, add, add, add,
		&command.Allocate{Owner: owner, Interface: "vip", Addresses: []netip.Addr{floating}, Add: true, Floating: true, Members: members()},
		&command.Allocate{Owner: "nat", Interface: "vip", Addresses: []netip.Addr{floating}, Add: true, Floating: true},
		&command.UpdateAllocation{Address: either, MemberEdit: command.MemberEdit{AddMembers: members(), RemoveMembers: members()}},
		&command.UpdateAllocation{Address: either, Members: members(), Fields: []string{"members"}},
		&command.Release{Owner: owner, Interface: iface},
		&command.Release{Owner: owner, Interface: iface, Address: either},
		&command.Attach{Address: floating, Fixed: oneOf(d, fixed, fixed, netip.Addr{}), FixedSpace: record.Default, Remove: true},
		&command.TransferAddresses{Owner: owner, Interface: iface, ToOwner: oneOf(d, sharingOwners...), Add: true},
	)
}

func (s *modelShare) join(members record.Members) {
	for _, m := range members {
		s.members[m] = true
	}
}

// drop returns the members that it has taken away.
func (s *modelShare) drop(owner string, iface *string) (gone []record.Sharer) {
	for m := range s.members {
		if m.Owner == owner && (iface == nil || *iface == m.Interface) {
			delete(s.members, m)
			gone = append(gone, m)
		}
	}
	return gone
}

func (s *modelShare) detach(fixed netip.Addr) {
	s.targets = slices.DeleteFunc(s.targets, func(a netip.Addr) bool { return a == fixed || !fixed.IsValid() })
}

// apply reports whether op is accepted, and returns the addresses that a member has left.
func (m sharingModel) apply(op command.Operation) (accepted bool, left []netip.Addr) {
	switch op := op.(type) {
	case *command.Allocate:
		holder := record.Sharer{Owner: op.Owner, Interface: op.Interface}
		if m[op.Addresses[0]] == nil {
			m[op.Addresses[0]] = &modelShare{holder: holder, members: map[record.Sharer]bool{}}
			m[op.Addresses[0]].join(op.Members)
		}
		return m[op.Addresses[0]].holder == holder, nil
	case *command.UpdateAllocation:
		return m.update(op), nil
	case *command.Release:
		return m.release(op)
	case *command.TransferAddresses:
		return m.transfer(op), nil
	case *command.Attach:
		s := m[op.Address]
		switch {
		case s == nil || op.Add && m[op.Fixed] == nil:
			return false, nil
		case op.Remove:
			s.detach(op.Fixed)
		case !slices.Contains(s.targets, op.Fixed):
			s.targets = append(s.targets, op.Fixed)
		}
	}
	return true, nil
}

func (m sharingModel) update(op *command.UpdateAllocation) bool {
	s := m[op.Address]
	if s == nil {
		return false
	}
	if op.Fields != nil {
		clear(s.members)
	}
	for _, gone := range op.RemoveMembers {
		s.drop(gone.Owner, map[bool]*string{true: &gone.Interface}[gone.Interface != ""])
	}
	s.join(slices.Concat(op.Members, op.AddMembers))
	return true
}

func (m sharingModel) release(op *command.Release) (accepted bool, left []netip.Addr) {
	for _, a := range slices.SortedFunc(maps.Keys(m), netip.Addr.Compare) {
		switch s := m[a]; {
		case op.Address.IsValid() && a != op.Address:
		case s.holder.Is(op.Owner, op.Interface):
			delete(m, a)
			for _, other := range m {
				other.detach(a)
			}
		case s.drop(op.Owner, op.Interface) != nil:
			left = append(left, a)
		case op.Address.IsValid():
			return false, nil
		}
	}
	return true, left
}

func (m sharingModel) transfer(op *command.TransferAddresses) (found bool) {
	if op.Owner == op.ToOwner {
		return false
	}
	for _, s := range m {
		if s.holder.Is(op.Owner, op.Interface) {
			s.holder.Owner, found = op.ToOwner, true
		}
		for _, gone := range s.drop(op.Owner, op.Interface) {
			s.members[record.Sharer{Owner: op.ToOwner, Interface: gone.Interface}], found = true, true
		}
	}
	return found
}

// of describes each address that an owner holds or shares.
func (m sharingModel) of(owner string) map[netip.Addr]string {
	all := map[netip.Addr]string{}
	for a, s := range m {
		members := slices.SortedFunc(maps.Keys(s.members), record.Sharer.Compare)
		if s.holder.Owner == owner || slices.ContainsFunc(members, func(m record.Sharer) bool { return m.Owner == owner }) {
			all[a] = fmt.Sprint(s.holder, members, s.targets)
		}
	}
	return all
}

func describeShare(a *record.Allocation) string {
	return fmt.Sprint(record.Sharer{Owner: a.Owner, Interface: a.Interface}, a.Members(), targetsOf(a))
}

func targetsOf(a *record.Allocation) (fixed []netip.Addr) {
	for _, target := range a.Targets() {
		fixed = append(fixed, target.Address)
	}
	return fixed
}

// Each owner's list, watch and change log must tell what the model does, and each write must be reversible.
func TestMembersAndTargetsAgreeWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, h, m := drawer{t}, newHarness(t), sharingModel{}
		h.subnet("web", "10.0.0.0/28")
		for range 30 {
			op, revision, records := d.sharing(), h.Revision(), lasting(h.state)
			had := map[string]map[netip.Addr]string{}
			for _, owner := range append(sharingOwners, "nat") {
				had[owner] = m.of(owner)
			}
			accepted, left := m.apply(op)
			result := h.send("", op)
			if accepted != (result.Err == nil) || !slices.Equal(left, result.Left) {
				t.Fatalf("%T %+v: got %v and left %v, but the model accepts: %t, and leaves %v", op, op, result.Err, result.Left, accepted,
					left)
			}
			for owner, was := range had {
				h.checkSharesOf(owner, revision, was, m.of(owner))
			}
			h.checkAttached(m)
			if h.Revision() > revision && d.oneIn(6) {
				checkUndoAndRedo(t, *h, records, fmt.Sprintf("%T %+v", op, op))
			}
		}
		checkDerived(t, h.Freeze())
	})
}

func (h *harness) checkSharesOf(owner string, after uint64, was, want map[netip.Addr]string) {
	listed, watched := map[netip.Addr]string{}, maps.Clone(was)
	page, _, _ := h.view().ListAllocations(query.Filter{Owner: owner}, netip.Addr{}, 100)
	for a := range page.All() {
		listed[a.Address] += describeShare(a)
	}
	for _, e := range h.changesAfter(query.WatchFilter{Owner: owner}, after) {
		a, _ := e.Subject.(*record.Allocation)
		if watched[a.Address] = describeShare(a); e.Type == record.Deleted {
			delete(watched, a.Address)
		}
	}
	if !maps.Equal(listed, want) || !maps.Equal(watched, want) {
		h.t.Fatalf("%s lists %v and watches %v, but the model has %v", owner, listed, watched, want)
	}
	filter, logged := &query.ChangeFilter{Owner: owner}, ""
	for _, c := range h.LastChanges() {
		if filter.Matches(&c) && slices.Contains(query.AppendKeys(nil, &c), filter.Keys(h.scope)[0].First) {
			logged += query.NameOf(c.Record()) + " "
		}
	}
	for _, a := range setOf(prefix("10.0.0.0/29")) {
		if (was[a] != want[a]) != strings.Contains(logged, a.String()) {
			h.t.Fatalf("%s went from %q to %q, and the log of %s has %q", a, was[a], want[a], owner, logged)
		}
	}
}

func (h *harness) checkAttached(m sharingModel) {
	for fixed := addr("10.0.0.1"); fixed != firstFloating; fixed = fixed.Next() {
		var got set
		for a := range h.state.AttachedTo(h.view().SpaceID, fixed) {
			got = append(got, a.Address)
		}
		want := universe.where(func(a netip.Addr) bool { return m[a] != nil && slices.Contains(m[a].targets, fixed) })
		if !slices.Equal(got, want) {
			h.t.Fatalf("%s has the floating addresses %v, and in the model %v", fixed, got, want)
		}
	}
}
