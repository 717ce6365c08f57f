package state

import (
	"cmp"
	"iter"
	"math"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// Each subnet on a network has a seat. Seats are sorted by who may use them and for which hosts, so that a request meets
// only those that could serve it. tallies.go keeps them in step with the subnets and their pools.

// seatBytes has room for a seat, and for tallies that it shares with no other.
const seatBytes = 512

// Side is the subnets of one network and family that the same callers may use.
type Side struct {
	space record.SpaceID
	// network is an id.
	network string
	family  record.Family
	access  record.Access
}

// Group is the subnets of a side that have the same hostSelector.
type Group struct {
	Side
	selector record.Labels
}

// Seat is a subnet's place in its group.
type Seat struct {
	Group
	priority int32
	since    uint64
	step     uint32
	Prefix   netip.Prefix
}

// Seats has some seats by group, and in a group in the order in which they are tried.
type Seats struct{ table *table.Table[Seat] }

type seatTables struct {
	// OpenSeats are those of subnets that may have an address to give.
	AllSeats, OpenSeats Seats
	seatsByAddress      *table.Index[Seat]
	// takenSeats are those of subnets in which anything is taken, by address.
	takenSeats   *table.Table[Seat]
	sideTallies  *table.Table[SideTally]
	groupTallies *table.Table[GroupTally]
}

func (s *State) declareSeats() {
	s.AllSeats.table = declareSeating(s, seatOrder)
	s.seatsByAddress = index(s.AllSeats.table, seatAddressOrder, nil)
	s.OpenSeats.table = declareSeating(s, seatOrder)
	s.takenSeats = declareSeating(s, seatAddressOrder)
	s.sideTallies = declareSeating(s, func(a, b *SideTally) bool { return a.side.compare(&b.side) < 0 })
	s.groupTallies = declareSeating(s, func(a, b *GroupTally) bool { return a.compare(&b.Group) < 0 })
}

func declareSeating[T any](s *State, less func(a, b *T) bool) *table.Table[T] {
	return table.New(s.seating, table.Order[T]{Less: less}, table.Options[T]{})
}

// Seating is [State.Contents] for the seats and their tallies.
func (s *State) Seating() iter.Seq2[int, any] { return s.seating.Contents() }

func (a *Side) compare(b *Side) int {
	switch {
	case a.space != b.space || a.network != b.network:
		return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.network, b.network))
	case a.access.Shared == b.access.Shared:
		return cmp.Or(cmp.Compare(a.access.Tenant, b.access.Tenant), cmp.Compare(a.family, b.family))
	case a.access.Shared:
		return -1
	}
	return 1
}

func (a *Group) compare(b *Group) int {
	if order := a.Side.compare(&b.Side); order != 0 {
		return order
	}
	return slices.CompareFunc(a.selector, b.selector, compareLabels)
}

func compareLabels(a, b record.Label) int {
	if a.Key != b.Key {
		return cmp.Compare(a.Key, b.Key)
	}
	return cmp.Compare(a.Value, b.Value)
}

// CompareSeats is [CompareTurns] for seats, of any groups.
func CompareSeats(a, b *Seat) int {
	return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.since, b.since), cmp.Compare(a.step, b.step),
		a.Prefix.Addr().Compare(b.Prefix.Addr()))
}

func seatOrder(a, b *Seat) bool {
	if order := a.compare(&b.Group); order != 0 {
		return order < 0
	}
	return CompareSeats(a, b) < 0
}

func seatAddressOrder(a, b *Seat) bool {
	if a.space != b.space || a.network != b.network {
		return a.Side.compare(&b.Side) < 0
	}
	return a.Prefix.Addr().Less(b.Prefix.Addr())
}

// SideOf names the subnets that have just that access.
func (s *State) SideOf(space record.SpaceID, network string, family record.Family, access record.Access) Side {
	return Side{space: space, network: s.networkID(space, network), family: family, access: access}
}

func (s *State) groupOf(n *Subnet) Group {
	return Group{Side: s.SideOf(n.Space, n.Network, record.FamilyOf(n.Prefix.Addr()), n.Access), selector: n.HostSelector}
}

func (s *State) seatOf(n *Subnet) *Seat {
	return &Seat{Group: s.groupOf(n), priority: n.Priority, since: n.Since, step: n.Step, Prefix: n.Prefix}
}

// First returns the first seat of a group, or nil.
func (x Seats) First(g *Group) *Seat { return x.After(&Seat{Group: *g, priority: math.MinInt32}) }

// After returns the seat that follows one in its group, or nil. That one need not be among them.
func (x Seats) After(seat *Seat) (next *Seat) {
	x.table.Walk(seat, func(other *Seat) bool {
		if other.compare(&seat.Group) != 0 {
			return false
		}
		if other.Prefix != seat.Prefix {
			next = other
		}
		return next == nil
	})
	return next
}

// SubnetsOf yields the subnets of a side, group by group. With selective, it yields only those that have a hostSelector.
func (s *State) SubnetsOf(side Side, selective bool) iter.Seq[*Subnet] {
	pivot := &Seat{Group: Group{Side: side}, priority: math.MinInt32}
	if selective {
		pivot.selector = record.Labels{{}}
	}
	return func(yield func(*Subnet) bool) {
		s.AllSeats.table.Walk(pivot, func(seat *Seat) bool {
			return seat.Side == side && yield(s.SubnetContaining(side.space, seat.Prefix.Addr()))
		})
	}
}

// AppendGroupsServing appends the groups of a side whose hostSelector a host's labels match. It leaps over the others, and adds
// each leap to work.
func (s *State) AppendGroupsServing(groups []*GroupTally, side Side, host record.Labels, work *int) []*GroupTally {
	pivot := GroupTally{Group: Group{Side: side}}
	for {
		g := ceiling(s.groupTallies.Index, &pivot)
		if g == nil || g.Side != side {
			return groups
		}
		*work += 1 + len(g.selector)*len(host)/64
		if host.Match(g.selector) {
			groups = append(groups, g)
		}
		if pivot.selector = nextSelector(g.selector, host); pivot.selector == nil {
			return groups
		}
	}
}

// nextSelector returns the first list of the host's labels that sorts after selector, or nil.
func nextSelector(selector, host record.Labels) record.Labels {
	kept := slices.IndexFunc(selector, func(l record.Label) bool { return !slices.Contains(host, l) })
	if kept < 0 {
		kept = len(selector)
	}
	for ; kept >= 0; kept-- {
		var least *record.Label
		for i, l := range host {
			if (kept == len(selector) || compareLabels(selector[kept], l) < 0) && (least == nil || compareLabels(l, *least) < 0) {
				least = &host[i]
			}
		}
		if least != nil {
			return append(selector[:kept:kept], *least)
		}
	}
	return nil
}

// ceiling returns the first row that is not before pivot, or nil.
func ceiling[T any](x *table.Index[T], pivot *T) (found *T) {
	x.Walk(pivot, func(row *T) bool {
		found = row
		return false
	})
	return found
}

// PrefixesOn yields the prefixes of a network's subnets that begin at an address or later, in address order.
func (s *State) PrefixesOn(space record.SpaceID, network string, from netip.Addr) iter.Seq[netip.Prefix] {
	return prefixesOn(s.seatsByAddress, space, s.networkID(space, network), from)
}

// TakenPrefixesOn is PrefixesOn without the subnets in which no address is taken.
func (s *State) TakenPrefixesOn(space record.SpaceID, network string, from netip.Addr) iter.Seq[netip.Prefix] {
	return prefixesOn(s.takenSeats.Index, space, s.networkID(space, network), from)
}

func prefixesOn(seats *table.Index[Seat], space record.SpaceID, id string, from netip.Addr) iter.Seq[netip.Prefix] {
	return func(yield func(netip.Prefix) bool) {
		pivot := &Seat{Group: Group{Side: Side{space: space, network: id}}, Prefix: netip.PrefixFrom(from, from.BitLen())}
		seats.Walk(pivot, func(seat *Seat) bool { return seat.space == space && seat.network == id && yield(seat.Prefix) })
	}
}
