package state

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// A reserved range is a row among the reservations, but occupies no address: its subnet's pool withholds it. What is held,
// pinned or cooling down inside it comes and goes as it does anywhere else. It counts as one address toward a quota.

func rangeOwnerOrder(a, b *record.Reservation) bool {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Space, b.Space),
		a.Address.Compare(b.Address), a.Last.Compare(b.Last)) < 0
}

func (s *State) countRange(r *record.Reservation, step int) {
	s.setAside(r.Tenant, r.Space, step)
	n := s.SubnetContaining(r.Space, r.Address)
	if n == nil {
		return
	}
	n = s.Mutable(n)
	was := n.standing()
	if step > 0 {
		n.Pool.Withhold(r.Range())
	} else {
		n.Pool.Offer(r.Range())
	}
	s.reseat(n, was)
}

// withholdRanges lays a new subnet's pool out around the ranges in its prefix, and returns their number.
func (s *State) withholdRanges(n *Subnet) int {
	var ranges []alloc.Range
	for r := range s.RangesIn(n.Space, n.Prefix) {
		ranges = append(ranges, r.Range())
	}
	n.Pool.Withhold(ranges...)
	return len(ranges)
}

func (s *State) checkRange(r *record.Reservation, n *Subnet) error {
	if !n.Prefix.Contains(r.Last) || r.Last.Less(r.Address) || s.RangeOverlapping(r.Space, r.Range()) != nil {
		return fmt.Errorf("%s leaves its subnet, or overlaps another", r)
	}
	return nil
}

// RangeOverlapping returns the last reserved range, of any tenant, that has an address of span; or nil.
func (s *State) RangeOverlapping(space record.SpaceID, span alloc.Range) *record.Reservation {
	if s.ranges.Empty() {
		return nil
	}
	r := s.ranges.Floor(&record.Reservation{Space: space, Address: span.Last.Next()})
	if !span.Last.Next().IsValid() {
		r = s.ranges.Floor(&record.Reservation{Space: space, Address: span.Last, Last: span.Last})
	}
	if r == nil || r.Space != space || r.Last.Less(span.First) {
		return nil
	}
	return r
}

// RangeAt returns the reserved range that has addr, or nil.
func (s *State) RangeAt(space record.SpaceID, addr netip.Addr) *record.Reservation {
	return s.RangeOverlapping(space, alloc.Range{First: addr, Last: addr})
}

// ReservationCovering returns the reservation that decides who gets addr: its own, or else a range; or nil.
func (s *State) ReservationCovering(space record.SpaceID, addr netip.Addr) *record.Reservation {
	return cmp.Or(s.ReservationAt(space, addr), s.RangeAt(space, addr))
}

// RangesIn yields those that begin in prefix, in address order.
func (s *State) RangesIn(space record.SpaceID, prefix netip.Prefix) iter.Seq[*record.Reservation] {
	return s.ranges.Span(&record.Reservation{Space: space, Address: prefix.Addr()}, func(r *record.Reservation) bool {
		return r.Space == space && prefix.Contains(r.Address)
	})
}

// RangesFor yields those of a subnet that a holder takes from, in address order.
func (s *State) RangesFor(n *Subnet, holder record.Holder) iter.Seq[*record.Reservation] {
	pivot := &record.Reservation{Space: n.Space, Address: n.Prefix.Addr(), Holder: holder}
	return seq.Filter(s.rangesByOwner.Span(pivot, func(r *record.Reservation) bool {
		return r.Tenant == holder.Tenant && r.Owner == holder.Owner && r.Space == n.Space && n.Prefix.Contains(r.Address)
	}), func(r *record.Reservation) bool { return r.IsFor(holder, record.MAC{}) })
}

// RangesOf yields those of a holder's owner in a space, whatever their interface, in address order.
func (s *State) RangesOf(space record.SpaceID, holder record.Holder) iter.Seq[*record.Reservation] {
	return s.rangesByOwner.Span(&record.Reservation{Space: space, Holder: holder}, func(r *record.Reservation) bool {
		return r.Tenant == holder.Tenant && r.Owner == holder.Owner && r.Space == space
	})
}

// HasOwnedRanges reports whether any range has an owner.
func (s *State) HasOwnedRanges() bool { return !s.rangesByOwner.Empty() }
