package query

import (
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file is the part of a search that finds who holds addresses, and who held them.

// offerAllocation takes nil too. Whichever way has led to it, it is judged by all readings of the query.
func (s *searcher) offerAllocation(a *record.Allocation) {
	if a == nil {
		return
	}
	in := s.byID[a.Space]
	if in == nil {
		return
	}
	s.spendOn(a.Details.Bytes() + a.Members().Bytes())
	m := s.matchAllocation(a, func() Lineage { return s.counted(in.lineageAt(a.Address)) })
	if s.takes(m) && !s.seen[spotOf(a)] && in.SeesHolding(a.Space, a.Address, a.Holder) {
		s.seen[spotOf(a)] = true
		s.add(Hit{Match: m, Record: a, Space: in.Space, Subnet: in.SubnetContaining(a.Space, a.Address).Name, kind: hitAllocation})
	}
}

func (s *searcher) offerAllocations(all iter.Seq[*record.Allocation], best Fit) {
	for a := range within(s, all, best) {
		s.offerAllocation(a)
	}
}

// searchPlaces finds the allocations that fit by their MAC, or by where they lie.
func (s *searcher) searchPlaces(in *searchedSpace) {
	if s.mac != (record.MAC{}) {
		s.offerAllocations(in.WithMAC(in.SpaceID, s.mac, netip.Addr{}), FitWhole)
	}
	if s.exact.IsSingleIP() {
		s.offerAllocation(in.AllocationAt(in.SpaceID, s.exact.Addr()))
	}
	for _, area := range s.areas {
		s.offerAllocations(in.allocationsIn(area), FitStart)
	}
	if !s.labelled {
		return
	}
	inSpace := func(n *state.Subnet) bool { return n.Space == in.SpaceID }
	for n := range within(s, in.Subnets.Span(state.SubnetAt(in.SpaceID, netip.Addr{}), inSpace), FitStart) {
		if s.inherits(nil, s.counted(in.lineageAt(n.Prefix.Addr()))) {
			s.offerAllocations(in.allocationsIn(n.Prefix), FitStart)
		}
	}
}

// allocationsIn passes over no other tenant's.
func (in *searchedSpace) allocationsIn(area netip.Prefix) iter.Seq[*record.Allocation] {
	if !in.Restricted() {
		return in.AllocationsIn(in.SpaceID, area, area.Addr())
	}
	return func(yield func(*record.Allocation) bool) {
		in.PublicAllocationsOf(in.Tenant, area.Addr())(func(a *record.Allocation) bool { return area.Contains(a.Address) && yield(a) })
	}
}

// searchTexts asks the index for the best fit first, so that a query which fits a million allocations ends after a few.
func (s *searcher) searchTexts(of holdings) {
	f := s.Index.shelfFor(s.view.State, of)
	if f == nil {
		s.offerAllocations(s.view.allocationsOf(of), FitWhole)
		return
	}
	asked := map[int]uint64{}
	for fit, probe := range s.probes() {
		for group := range within(s, f.groupsWith(&probe, asked), Fit(fit)) {
			s.offerGroup(group)
		}
	}
}

// offerGroup copies only the allocations that fit. Most of a group, and often all, do not.
func (s *searcher) offerGroup(g group) {
	spots := func(yield func(record.SpaceID, netip.Addr) bool) {
		g.spots(func(at spot) bool {
			s.Work++
			return yield(at.space, at.address())
		})
	}
	for a := range s.view.AllocationsAmong(spots, func(a *record.Allocation) bool {
		in := s.byID[a.Space]
		fits := in != nil && s.takes(s.matchAllocation(a, func() Lineage { return s.counted(in.lineageAt(a.Address)) }))
		if in != nil && !fits {
			s.spendOn(a.Details.Bytes() + a.Members().Bytes())
		}
		return fits
	}) {
		s.offerAllocation(a)
	}
}

// changeWork is what reading one change from the log counts.
const changeWork = 16

// searchPast finds the holdings that [View.ListHistory] shows as ended. Only labels of their own count.
func (s *searcher) searchPast() {
	type holding struct {
		spot
		since uint64
	}
	seen := map[holding]bool{} // After a restore from an archive, both the log and the table may have one.
	offer := func(e *record.HistoryEntry) {
		a := e.Allocation
		s.spendOn(a.Details.Bytes() + a.Members().Bytes())
		in, m, key := s.byID[a.Space], s.matchAllocation(a, nil), holding{spotOf(a), a.Since}
		if in != nil && s.takes(m) && !seen[key] && in.seesHistory(e) {
			seen[key], m.slack = true, 0 // The newest come first.
			s.add(Hit{Match: m, Record: e, Space: in.Space, Subnet: e.Subnet.Name, kind: hitPast})
		}
	}
	read := func(keys []KeyRange) {
		for c := range within(s, s.Past(keys), FitWhole) {
			s.Work += changeWork
			if e := s.view.historyEntry(c); e != nil && s.view.SeesChange(c) {
				offer(e)
			}
		}
	}
	// The log has keys for an address, so that its holders are found however long ago they left.
	switch {
	case s.exact.IsSingleIP() && s.areas[0] == s.exact:
		for _, in := range s.spaces {
			read(in.HistoryKeys(s.exact.Addr()))
		}
	case s.view.Admin:
		read(EndingKeys())
	default:
		read(only(hashedKey(byTenant, s.view.Tenant)))
	}
	for _, in := range s.spaces {
		pivot := &record.HistoryEntry{Allocation: &record.Allocation{Space: in.SpaceID}}
		inSpace := func(e *record.HistoryEntry) bool { return e.Allocation.Space == in.SpaceID }
		for e := range within(s, in.HistoryByAddress.Span(pivot, inSpace), FitWhole) {
			offer(e)
		}
	}
}
