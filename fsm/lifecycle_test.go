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
)

// lifecycle returns an operation on the plan of TestLifecyclesKeepTheirPromises.
func (d drawer) lifecycle(Scope) Operation {
	address := func() netip.Addr { return addr(fmt.Sprintf("10.0.%d.%d", 1+d.below(2), 1+d.below(6))) }
	seconds := func() time.Duration { return time.Duration(oneOf(d, 0, 0, 5, 20, 60)) * time.Second }
	owner, rack, host := oneOf(d, "a", "b", "c", "d", "e"), Ref{Name: oneOf(d, "rack1", "rack2")}, oneOf(d, "h1", "g1", "h2", "h3")
	details, holder := Details{MAC: oneOf(d, MAC{}, MAC{}, MAC{2, 1}, MAC{2, 2})}, Holder{Owner: owner}
	return oneOf[Operation](d,
		&Allocate{Owner: owner, Subnet: rack, Count: oneOf[uint16](d, 1, 2, 4), Contiguous: d.oneIn(4), TTL: seconds(), Details: details},
		&Allocate{Owner: owner, Network: "net", Host: host, TTL: seconds(), Details: details},
		&Allocate{Owner: owner, Address: address(), TTL: seconds(), Details: details},
		&Allocate{Owner: owner, Interface: "vip", Subnet: rack, Floating: true, TTL: seconds()},
		&Allocate{Owner: owner, Addresses: slices.Compact(slices.SortedFunc(slices.Values([]netip.Addr{address(), address()}), netip.Addr.Compare))},
		&Release{Owner: owner, Quarantine: seconds()},
		&Release{Address: address(), Force: true},
		&Renew{Owner: owner, TTL: seconds()},
		&UpdateAllocation{Owner: owner, Details: details, Fields: []string{"mac"}},
		&Attach{Address: address(), Fixed: address(), FixedSpace: Default},
		&Attach{Address: address(), Fixed: address(), FixedSpace: Default},
		&CreateReservation{Spec: Reservation{Address: address(), Holder: holder}},
		&CreateReservation{Spec: Reservation{MAC: MAC{2, 1}}, Subnet: rack},
		&DeleteReservation{Address: address()},
		&DeleteReservation{Address: address()},
		&CreateClaim{Spec: Claim{Holder: holder, Network: "net", TTL: seconds(), Details: details}, BindWithin: 30 * time.Second},
		&BindClaim{Owner: owner, Host: host},
		&DeleteClaim{Owner: owner},
		&UpdateSubnet{
			Subnet: rack, Spec: Subnet{Cooldown: seconds(), Exclude: ranges(address().String())[:d.below(2)], Network: oneOf(d, "", "net", "net")},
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
			h.ok(&UpdateSubnet{Subnet: Ref{Name: rack}, Bits: 29, Fields: []string{"prefix_length"}})
		}
		seen := map[netip.Addr]*Allocation{}
		for range 80 {
			h.advance(0)
			before := h.Freeze()
			image := snapshotOf(before)
			if d.oneIn(4) {
				h.advance(time.Duration(d.below(20)) * time.Second)
			} else {
				h.send("", d.lifecycle(h.scope))
			}
			for _, c := range h.changesAfter(WatchFilter{Kinds: Allocations}, before.Revision()) {
				a, _ := c.Subject.(*Allocation)
				checkChange(t, before, h.now, c.Type, seen[a.Address], a)
				if seen[a.Address] = a; c.Type == Deleted || c.Type == Expired {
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

func checkChange(t failer, before *State, now time.Duration, kind ChangeType, old, a *Allocation) {
	pin, resting := before.reservationAt(a.Space, a.Address), before.restAt(a.Space, a.Address)
	switch {
	case (old == nil) != (kind == Created):
		t.Fatalf("change %d of %s, which was %v", kind, a, old)
	case kind == Created && pin != nil && pin.Holder != a.Holder && (pin.Owner != "" || pin.MAC != a.MAC):
		t.Fatalf("%s was granted despite %s", a, pin)
	case kind == Created && resting != nil && (resting.Barred > now || pin == nil && resting.Holder != a.Holder):
		t.Fatalf("%s was granted despite %+v", a, resting)
	case kind == Expired && (old.Lease == nil || old.Lease.Deadline > now):
		t.Fatalf("%s ended early", a)
	case old != nil && a.Lease != nil && (old.Lease == nil || a.Lease.Deadline < old.Lease.Deadline):
		t.Fatalf("the lease of %s was shortened", a)
	}
}

func checkHoldings(t failer, s *State, seen map[netip.Addr]*Allocation) {
	held, users := map[netip.Addr]*Allocation{}, map[MAC]Holder{}
	for a := range s.allocationsByAddr.all() {
		held[a.Address] = a
		if a.Lease != nil && a.Lease.Deadline <= s.now {
			t.Fatalf("%s outlasts its lease", a)
		}
		if a.Target != nil && s.allocationAt(a.Target.Space, a.Target.Address) == nil {
			t.Fatalf("%s is attached to what nobody holds", a)
		}
		if a.MAC != (MAC{}) && s.subnetContaining(a.Space, a.Address).Network != "" {
			if other, used := users[a.MAC]; used && other != a.Holder {
				t.Fatalf("%s shares a MAC with %s", a, other)
			}
			users[a.MAC] = a.Holder
		}
	}
	if !maps.EqualFunc(held, seen, same) {
		t.Fatalf("the watcher has %v, and the state %v", seen, held)
	}
	for c := range s.claims.all() {
		if c.Pending() != (first(s.heldBy(c.Space, c.Holder)) == nil) {
			t.Fatalf("%s disagrees with what is held", c)
		}
	}
}
