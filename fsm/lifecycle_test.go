package fsm

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// lifecycle returns an operation on the plan of TestLifecyclesKeepTheirPromises.
func (d drawer) lifecycle(query.Scope) command.Operation {
	address := func() netip.Addr { return addr(fmt.Sprintf("10.0.%d.%d", 1+d.below(2), 1+d.below(6))) }
	seconds := func() time.Duration { return time.Duration(oneOf(d, 0, 0, 5, 20, 60)) * time.Second }
	owner, rack, host := oneOf(d, "a", "b", "c", "d", "e"), record.Ref{Name: oneOf(d, "rack1", "rack2")}, oneOf(d, "h1", "g1", "h2", "h3")
	details, holder := record.Details{MAC: oneOf(d, record.MAC{}, record.MAC{}, record.MAC{2, 1}, record.MAC{2, 2})},
		record.Holder{Owner: owner}
	return oneOf[command.Operation](d,
		&command.Allocate{
			Owner: owner, Subnet: rack, Count: oneOf[uint16](d, 1, 2, 4), Contiguous: d.oneIn(4), TTL: seconds(), Details: details,
		},
		&command.Allocate{Owner: owner, Network: "net", Host: host, TTL: seconds(), Details: details},
		&command.Allocate{Owner: owner, Address: address(), TTL: seconds(), Details: details},
		&command.Allocate{Owner: owner, Interface: "vip", Subnet: rack, Floating: true, TTL: seconds()},
		&command.Allocate{
			Owner: owner, Addresses: slices.Compact(slices.SortedFunc(slices.Values([]netip.Addr{address(), address()}),
				netip.Addr.Compare)),
		},
		&command.Release{Owner: owner, Quarantine: seconds()},
		&command.Release{Address: address(), Force: true},
		&command.Renew{Owner: owner, TTL: seconds()},
		&command.UpdateAllocation{Owner: owner, Details: details, Fields: []string{"mac"}},
		&command.Attach{Address: address(), Fixed: address(), FixedSpace: record.Default},
		&command.Attach{Address: address(), Fixed: address(), FixedSpace: record.Default, Add: true},
		&command.CreateReservation{Spec: record.Reservation{Address: address(), Holder: holder}},
		&command.CreateReservation{Spec: record.Reservation{MAC: record.MAC{2, 1}}, Subnet: rack},
		&command.DeleteReservation{Address: address()},
		&command.DeleteReservation{Address: address()},
		&command.CreateClaim{
			Spec: record.Claim{Holder: holder, Network: "net", TTL: seconds(), Details: details}, BindWithin: 30 * time.Second,
		},
		&command.BindClaim{Owner: owner, Host: host},
		&command.DeleteClaim{Owner: owner},
		&command.UpdateSubnet{
			Subnet: rack, Spec: record.Subnet{
				Cooldown: seconds(), Exclude: ranges(address().String())[:d.below(2)], Network: oneOf(d, "", "net", "net"),
			},
			Fields: []string{oneOf(d, "cooldown", "cooldown", "exclude", "network")},
		},
	)
}

// A watcher rebuilds the allocations from events alone, and checks each event against
// the state before it.
func TestLifecyclesKeepTheirPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, h := drawer{t}, newRacks(t)
		for _, rack := range []string{"rack1", "rack2"} {
			h.ok(&command.UpdateSubnet{Subnet: record.Ref{Name: rack}, Bits: 29, Fields: []string{"prefix_length"}})
		}
		seen := map[netip.Addr]*record.Allocation{}
		for range 80 {
			h.advance(0)
			before := h.Freeze()
			image := snapshotOf(before)
			if d.oneIn(4) {
				h.advance(time.Duration(d.below(20)) * time.Second)
			} else {
				h.send("", d.lifecycle(h.scope))
			}
			for _, c := range h.changesAfter(query.WatchFilter{Kinds: query.Allocations}, before.Revision()) {
				a, _ := c.Subject.(*record.Allocation)
				checkChange(t, before, h.now, c.Type, seen[a.Address], a)
				if seen[a.Address] = a; c.Type == record.Deleted || c.Type == record.Expired {
					delete(seen, a.Address)
				}
			}
			if !bytes.Equal(snapshotOf(before), image) {
				t.Fatalf("a frozen state changed")
			}
			checkHoldings(t, h.Freeze(), seen)
			if checkDerived(t, h.Freeze()); d.oneIn(20) {
				h.restart()
			}
		}
	})
}

func checkChange(t failer, before *query.State, now time.Duration, kind record.ChangeType, old, a *record.Allocation) {
	reserved, cooling := before.ReservationAt(a.Space, a.Address), before.CooldownAt(a.Space, a.Address)
	switch {
	case (old == nil) != (kind == record.Created):
		t.Fatalf("change %d of %s, which was %v", kind, a, old)
	case kind == record.Created && reserved != nil && reserved.Holder != a.Holder && (reserved.Owner != "" || reserved.MAC != a.MAC):
		t.Fatalf("%s was granted despite %s", a, reserved)
	case kind == record.Created && cooling != nil && (cooling.QuarantineUntil > now || reserved == nil && cooling.Holder != a.Holder):
		t.Fatalf("%s was granted despite %+v", a, cooling)
	case kind == record.Expired && (old.Lease == nil || old.Lease.Deadline > now):
		t.Fatalf("%s ended early", a)
	case old != nil && a.Lease != nil && (old.Lease == nil || a.Lease.Deadline < old.Lease.Deadline):
		t.Fatalf("the lease of %s was shortened", a)
	}
}

func checkHoldings(t failer, s *query.State, seen map[netip.Addr]*record.Allocation) {
	held, users := map[netip.Addr]*record.Allocation{}, map[string]record.Holder{}
	for a := range s.AllocationsOfSpace(granted(s.In(query.Scope{Tenant: record.Default, Space: record.Default})).SpaceID) {
		held[a.Address] = a
		if a.Lease != nil && a.Lease.Deadline <= s.Now {
			t.Fatalf("%s outlasts its lease", a)
		}
		if slices.ContainsFunc(a.Targets(), func(to record.Target) bool { return s.AllocationAt(to.Space, to.Address) == nil }) {
			t.Fatalf("%s is attached to what nobody holds", a)
		}
		if network := s.SubnetContaining(a.Space, a.Address).Network; a.MAC != (record.MAC{}) && network != "" {
			if other, used := users[network+a.MAC.String()]; used && other != a.Holder {
				t.Fatalf("%s shares a MAC with %s", a, other)
			}
			users[network+a.MAC.String()] = a.Holder
		}
	}
	if !maps.EqualFunc(held, seen, codec.Same) {
		t.Fatalf("the watcher has %v, and the state %v", seen, held)
	}
	for c := range s.Claims.All() {
		if c.Pending() != (seq.First(s.HeldBy(c.Space, c.Holder)) == nil) {
			t.Fatalf("%s disagrees with what is held", c)
		}
	}
}
