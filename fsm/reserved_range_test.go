package fsm

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func reserveRange(text, owner string) *command.CreateReservation {
	r := ranges(text)[0]
	return &command.CreateReservation{Spec: record.Reservation{Address: r.First, Last: r.Last, Holder: record.Holder{Owner: owner}}}
}

func (d drawer) reservedRange(x, y netip.Addr) *command.CreateReservation {
	if y.Less(x) {
		x, y = y, x
	}
	return &command.CreateReservation{Spec: record.Reservation{Address: x, Last: y, Holder: record.Holder{Owner: oneOf(d, "", d.owner())}}}
}

func (h *harness) reserves(want string) {
	h.t.Helper()
	var got []string
	for after, more := (netip.Addr{}), true; more; {
		var page []record.ReservationStatus
		page, more, _ = h.view().ListReservations(query.Filter{}, after, 2)
		for _, r := range page {
			got, after = append(got, r.Reservation.Extent()), r.Reservation.Address
		}
	}
	if strings.Join(got, " ") != want {
		h.t.Fatalf("the reservations are %s, want %s", got, want)
	}
}

// rangeModel is one subnet with ranges, by brute force.
type rangeModel struct {
	usable, open set
	held         map[netip.Addr]string
	ranges       []record.Reservation
}

func (m *rangeModel) rangeAt(a netip.Addr) int {
	return slices.IndexFunc(m.ranges, func(r record.Reservation) bool { return !a.Less(r.Address) && !r.Last.Less(a) })
}

// offers returns the vacant addresses of an owner's ranges, and those of no range.
func (m *rangeModel) offers(owner string) (own, common set) {
	vacant := m.open.where(func(a netip.Addr) bool { return m.held[a] == "" })
	return vacant.where(func(a netip.Addr) bool { return m.rangeAt(a) >= 0 && m.ranges[m.rangeAt(a)].Owner == owner }),
		vacant.where(func(a netip.Addr) bool { return m.rangeAt(a) < 0 })
}

func (m *rangeModel) step(d drawer, h *harness, all set) {
	x, owner := oneOf(d, all...), d.owner()
	own, common := m.offers(owner)
	switch choice := d.below(6); {
	case choice == 0:
		op := d.reservedRange(x, all[min(slices.Index(all, x)+d.below(9), len(all)-1)])
		clear := !slices.ContainsFunc(all, func(a netip.Addr) bool { return op.Spec.Range().Contains(a) && m.rangeAt(a) >= 0 })
		if result := h.send("", op); result.Created != clear {
			d.Fatalf("%s: created is %t (%v)", &op.Spec, result.Created, result.Err)
		}
		if clear {
			m.ranges = append(m.ranges, op.Spec)
		}
	case choice == 1 && m.rangeAt(x) >= 0:
		i := m.rangeAt(x)
		h.ok(&command.DeleteReservation{Address: m.ranges[i].Address, Last: m.ranges[i].Last})
		m.ranges = slices.Delete(m.ranges, i, i+1)
	case choice == 2:
		h.ok(&command.Release{Address: x, Force: true})
		delete(m.held, x)
	case choice == 3 && m.held[x] == "":
		err := h.send("", &command.Allocate{Owner: owner, Interface: h.newInterface(), Address: x}).Err
		if (err == nil) != (own.has(x) || common.has(x)) {
			d.Fatalf("%s asks for %s: %v", owner, x, err)
		}
		if err == nil {
			m.held[x] = owner
		}
	case len(own)+len(common) == 0:
		h.refused("SUBNET_FULL", &command.Allocate{Owner: owner, Interface: h.newInterface(), Subnet: web})
	default:
		want := slices.Concat(own, common)[0]
		h.gives(want.String(), &command.Allocate{Owner: owner, Interface: h.newInterface(), Subnet: web})
		m.held[want] = owner
	}
}

func (h *harness) newInterface() string { return strconv.Itoa(h.ids) }

func TestReservedRangesAgreeWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, h := drawer{t}, newHarness(t)
		p := oneOf(d, prefix("10.0.0.32/27"), prefix("255.255.255.224/27"), prefix("2001:db8::/123"))
		all := setOf(p)
		m := &rangeModel{usable: all.where(alloc.Usable(p).Contains), held: map[netip.Addr]string{}}
		h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "p"}}})
		h.ok(&command.CreateSubnet{Subnet: record.Subnet{
			Meta: record.Meta{Name: "web"}, Prefix: p, Gateway: all[1], Strategy: "lowest", Policy: "p",
			Exclude: []alloc.Range{{First: all[9], Last: all[10]}},
		}})
		m.open = m.usable.minus(set{all[1], all[9], all[10]})
		for range 40 {
			switch m.step(d, h, all); d.below(12) {
			case 0:
				h.restart()
			case 1: // It lays the subnet out afresh, and excludes nothing that is usable.
				offsets := []alloc.OffsetRange{{Offset: 0, Length: 1}}[:d.below(2)]
				h.ok(&command.Update[record.Policy]{
					Spec: record.Policy{Meta: record.Meta{Name: "p"}, Offsets: offsets}, Fields: []string{"offsets"},
				})
			}
			_, common := m.offers("")
			h.usage(web, fmt.Sprint(len(m.usable), len(m.held), 0, len(m.usable)-len(m.held)-len(common), len(common)))
			if x := oneOf(d, all...); (h.view().Explain(x).State == record.AddressFree) != common.has(x) {
				t.Fatalf("%s is %s, and the free ones are %s", x, h.view().Explain(x), common)
			}
		}
	})
}

func TestARangeCostsTheSameWhateverItsSize(t *testing.T) {
	var bytes []int64
	for _, text := range []string{"2001:db8:0:0:1::/127", "2001:db8:0:0:1::/80"} {
		h := newHarness(t)
		h.subnet("web", "2001:db8::/64")
		h.ok(reserveRange(text, "a"))
		h.gives("2001:db8:0:0:1:: 2001:db8::1:0:0:1", &command.Allocate{Owner: "a", Subnet: web, Count: 2, Contiguous: true})
		bytes = append(bytes, h.state.FootprintOf(record.Default).Bytes)
	}
	if bytes[0] != bytes[1] {
		t.Fatalf("they take %d bytes", bytes)
	}
}

func TestARangeFollowsItsSubnetAndItsOwner(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.CreateReservation{Spec: record.Reservation{Address: addr("10.0.0.20"), Holder: record.Holder{Owner: "db"}}})
	h.ok(reserveRange("10.0.0.5", ""))
	h.ok(reserveRange("10.0.0.20-10.0.0.128", "a"))
	h.refused("ADDRESS_OUTSIDE_SUBNET", reserveRange("10.0.0.250-10.0.1.5", ""))
	h.refused("WOULD_STRAND", &command.UpdateSubnet{Subnet: web, Bits: 25, Fields: []string{"prefix_length"}})
	h.refused("IN_USE", &command.DeleteSubnet{Subnet: web})
	h.gives("10.0.0.20", &command.Allocate{Owner: "db", Subnet: web})

	undo := h.undoOf(&command.SplitSubnet{Subnet: web, Bits: 25})
	h.reserves("10.0.0.5 10.0.0.20 10.0.0.20-10.0.0.127 10.0.0.128-10.0.0.128")
	h.ok(undo)
	h.reserves("10.0.0.5 10.0.0.20 10.0.0.20-10.0.0.128")

	h.ok(&command.SplitSubnet{Subnet: web, Bits: 25})
	undo = h.undoOf(&command.MergeSubnets{Subnets: []record.Ref{web, {Name: "web-2"}}})
	h.ok(&command.DeleteReservation{Address: addr("10.0.0.128")})
	h.ok(&command.DeleteReservation{Address: addr("10.0.0.20"), Last: addr("10.0.0.127")})
	h.ok(reserveRange("10.0.0.100-10.0.0.200", "a"))
	h.refused("WOULD_STRAND", undo)

	h.ok(&command.TransferAddresses{Owner: "a", ToOwner: "b"})
	h.gives("10.0.0.100", &command.Allocate{Owner: "b", Subnet: web})
	checkDerived(t, h.Freeze())
}

func TestAnUndoGivesBackWhatWasHeldInARangeButNothingThatItHasTakenSince(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.gives("10.0.0.1", &command.Allocate{Owner: "a", Subnet: web})
	h.gives("10.0.0.2", &command.Allocate{Owner: "b", Subnet: web})
	earlier := h.undoOf(&command.Release{Owner: "a"})
	h.ok(reserveRange("10.0.0.0/28", ""))
	h.ok(h.undoOf(&command.Release{Owner: "b"}))
	h.refused("ADDRESS_RESERVED", earlier)
}

func TestATenantLearnsAndTakesNothingOfAnothersInASharedSubnet(t *testing.T) {
	h := tenantsHarness(t)
	as := func(tenant string) {
		h.scope = query.Scope{Tenant: tenant, Space: record.Public, Admin: tenant == "ops"}
	}
	as("ops")
	for name, access := range map[string]record.Access{"10.0.0.0/24": {Shared: true}, "10.0.1.0/24": {Tenant: "red"}} {
		h.ok(&command.CreateSubnet{Subnet: record.Subnet{
			Meta: record.Meta{Name: name[:6], Access: access}, Prefix: prefix(name), Cooldown: time.Hour,
		}})
	}
	h.ok(reserveRange("10.0.0.16/28", "secret"))
	as("red")
	h.refused("ADMIN_ONLY", reserveRange("10.0.0.32/31", ""))
	h.ok(reserveRange("10.0.1.0/24", ""))
	h.ok(reserveRange("10.0.0.1", ""))
	h.ok(&command.Allocate{Owner: "held", Address: addr("10.0.0.2")})
	h.ok(&command.Allocate{Owner: "rests", Address: addr("10.0.0.3")})
	h.ok(&command.Release{Owner: "rests"})
	as("blue")
	want := record.Explanation{State: record.AddressUnavailable, Subnet: "10.0.0", Prefix: prefix("10.0.0.0/24")}
	for _, text := range []string{"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.17"} {
		if got := h.view().Explain(addr(text)); *got != want {
			t.Errorf("%s is %s", text, got)
		}
		if err := h.send("", reserveRange(text, "")).Err; err == nil || strings.Contains(err.Message, "secret") {
			t.Errorf("reserving %s: %v", text, err)
		}
	}
	if got := h.view().Explain(addr("10.0.1.9")); *got != *h.view().Explain(addr("10.0.2.9")) {
		t.Errorf("an address of a hidden subnet is %s", got)
	}
}

func TestALookupSaysWhatAnAddressIs(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/16")}}})
	h.ok(&command.Create[record.Policy]{
		Spec: record.Policy{Meta: record.Meta{Name: "p"}, Offsets: []alloc.OffsetRange{{Offset: 2, Length: 2}}, LastOctets: []byte{99}},
	})
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{
		Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/24"), Gateway: addr("10.0.0.1"), Policy: "p", Cooldown: time.Minute,
		Ranges: ranges("10.0.0.0/25"), Exclude: ranges("10.0.0.8/30"),
	}})
	h.ok(reserveRange("10.0.0.16/28", "lb"))
	h.ok(&command.Allocate{Owner: "a", Address: addr("10.0.0.5")})
	h.ok(&command.Release{Owner: "a"})
	h.advance(1500 * time.Millisecond)
	for text, want := range map[string]string{
		"10.0.0.0": "network address", "10.0.0.255": "broadcast address", "10.0.0.1": "the gateway of", "10.0.0.4": `free in subnet "web"`,
		"10.0.0.3": `policy "p" (offset 2, length 2)`, "10.0.0.99": `policy "p" (last octet 99)`, "10.0.0.9": "(exclude 10.0.0.8/30)",
		"10.0.0.5": "for up to 59s more", "10.0.0.17": "as part of 10.0.0.16/28", "10.0.0.200": "outside the ranges",
		"10.0.1.1": `in block "site"`, "10.1.0.1": "outside the plan",
	} {
		_, _, err := (&command.Lookup{Address: addr(text)}).Read(h.view())
		if err.Reason != record.ReasonAddressNotHeld || !strings.Contains(err.Message, want) {
			t.Errorf("%s: got %q, want %q in it", text, err, want)
		}
	}
}
