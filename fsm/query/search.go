package query

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// MaxSearchWork bounds a search. Looking at a record counts one, and more if it has much text or comes from the change log.
const MaxSearchWork = 4_000_000

// Search asks for the records that fit a query best, in all spaces that the caller sees.
type Search struct {
	Query string
	Limit int
	// Index may be nil. Without it every allocation is read.
	Index *SearchIndex
	// Past is nil unless former holders are wanted. It yields the logged changes that have one of some keys, newest first.
	Past func([]KeyRange) iter.Seq[*record.Change]
	// Canceled, if set, is asked now and then whether to stop.
	Canceled func() bool
	// MaxWork is zero for [MaxSearchWork].
	MaxWork int
}

// Hit is a record that fits.
type Hit struct {
	Match
	// Record points at a type of package record. For a former holder that is a [record.HistoryEntry].
	Record any
	// Space is empty for what lies in none. Subnet is where an address lies, or lay.
	Space, Subnet string
	// order is its place among the hits of its kind, in which they were found.
	kind, order int
}

// Found is the best hits, best first.
type Found struct {
	Hits []Hit
	// More says that others fit too, but none better. Incomplete says that the search stopped before it had looked everywhere.
	More, Incomplete bool
	// Work is how much it has done.
	Work int
}

// The kinds in the order in which they come if they fit alike.
const (
	hitPlan = iota
	hitAllocation
	hitReservation
	hitClaim
	hitPast
)

type searcher struct {
	Search
	terms
	Found
	view   *View
	spaces []*searchedSpace
	byID   map[record.SpaceID]*searchedSpace
	// fitting counts the hits of each fit, of which it keeps one more than the limit.
	fitting [noFit]int
	seen    map[spot]bool
	// asked is the work at which it last asked whether to stop.
	asked int
}

type searchedSpace struct {
	*View
	lineageAt func(netip.Addr) Lineage
}

// Search may read many records, so call it on a frozen state. The view's own space plays no part.
func (v *View) Search(q Search) Found {
	s := &searcher{Search: q, terms: readTerms(q.Query), view: v, byID: map[record.SpaceID]*searchedSpace{}, seen: map[spot]bool{}}
	for _, space := range append(slices.Collect(v.spacesOf(v.Tenant)), v.SpaceWithID(record.PublicSpace)) {
		if s.spend(1) && v.Sees(space) {
			in := *v
			in.Space, in.SpaceID = space.Name, space.ID
			s.byID[space.ID] = &searchedSpace{View: &in, lineageAt: in.AddressLineages()}
			s.spaces = append(s.spaces, s.byID[space.ID])
			s.offerNamed(space.Name, space, noMatch, nil)
		}
	}
	for _, in := range s.spaces {
		s.searchPlan(in)
	}
	for h := range within(s, v.Hosts.After(0, ""), FitWhole) {
		s.offerNamed("", h, noMatch, nil)
	}
	for _, in := range s.spaces {
		s.searchPlaces(in)
	}
	s.searchTexts(holdings{tenant: v.Tenant})
	if s.byID[record.PublicSpace] != nil {
		s.searchTexts(v.publicHoldings())
	}
	for _, in := range s.spaces {
		s.searchPromises(in)
	}
	if q.Past != nil {
		s.searchPast()
	}
	slices.SortFunc(s.Hits, compareHits)
	s.More, s.Hits = len(s.Hits) > q.Limit, s.Hits[:min(len(s.Hits), q.Limit)]
	return s.Found
}

func compareHits(a, b Hit) int {
	order := cmp.Or(cmp.Compare(a.Fit, b.Fit), cmp.Compare(a.kind, b.kind), cmp.Compare(a.slack, b.slack))
	if order == 0 && a.kind == hitAllocation { // The index has an order of its own.
		return cmp.Or(cmp.Compare(a.Space, b.Space), placeOf(a.Record).address.Compare(placeOf(b.Record).address))
	}
	return cmp.Or(order, cmp.Compare(a.order, b.order))
}

func (v *View) publicHoldings() holdings {
	if v.Admin {
		return holdings{public: true}
	}
	return holdings{tenant: v.Tenant, public: true}
}

// spend reports whether the search may go on.
func (s *searcher) spend(work int) bool {
	const askEvery = 1024
	if s.Work += work; s.Work > cmp.Or(s.MaxWork, MaxSearchWork) {
		s.Incomplete = true
	} else if s.Canceled != nil && s.Work >= s.asked+askEvery {
		s.asked, s.Incomplete = s.Work, s.Incomplete || s.Canceled()
	}
	return !s.Incomplete
}

// spendOn counts what a record has beyond the usual.
func (s *searcher) spendOn(bytes int64) { s.Work += int(bytes / 256) }

// wants reports whether a further hit of some fit could be among the best, or be the one that shows that there are more.
func (s *searcher) wants(fit Fit) bool {
	count := 0
	for _, fitting := range s.fitting[:fit+1] {
		count += fitting
	}
	return count <= s.Limit
}

// within yields items for as long as there is work left, and hits of some fit are wanted.
func within[T any](s *searcher, items iter.Seq[T], best Fit) iter.Seq[T] {
	return func(yield func(T) bool) {
		items(func(item T) bool { return s.wants(best) && s.spend(1) && yield(item) })
	}
}

func (s *searcher) takes(m Match) bool { return m.Fit != noFit && s.wants(m.Fit) }

func (s *searcher) add(h Hit) {
	h.order = len(s.Hits)
	s.fitting[h.Fit]++
	s.Hits = append(s.Hits, h)
}

// offerNamed takes what its kind's own fields have matched.
func (s *searcher) offerNamed(space string, r record.Named, m Match, lineage func() Lineage) {
	meta := r.GetMeta()
	s.spendOn(int64(len(meta.Description) + meta.Labels.Size()))
	s.matchText(&m, "name", meta.Name)
	s.matchText(&m, "description", meta.Description)
	s.matchLabels(&m, meta.Labels, lineage)
	if s.takes(m) && s.view.Sees(r) {
		s.add(Hit{Match: m, Record: r, Space: space, kind: hitPlan})
	}
}

func (s *searcher) searchPlan(in *searchedSpace) {
	for n := range within(s, in.Networks.After(in.SpaceID, ""), FitWhole) {
		m := noMatch
		s.matchTags(&m, FitWhole, n.Tags)
		s.offerNamed(in.Space, n, m, nil)
	}
	for p := range within(s, in.Pools.After(in.SpaceID, ""), FitWhole) {
		s.offerNamed(in.Space, p, noMatch, nil)
	}
	for b := range within(s, in.Blocks.After(in.SpaceID, ""), FitWhole) {
		m := noMatch
		for _, p := range b.Prefixes {
			s.matchPrefix(&m, p)
		}
		s.Work += len(b.Prefixes)
		s.offerNamed(in.Space, &b.Block, m, func() Lineage { return s.counted(in.BlockLineage(&b.Block)) })
	}
	for p := range within(s, in.Policies.After(in.SpaceID, ""), FitWhole) {
		s.offerNamed(in.Space, p, noMatch, nil)
	}
	// Subnets come last, since they are the likeliest to use up the limit.
	inSpace := func(n *state.Subnet) bool { return n.Space == in.SpaceID }
	for n := range within(s, in.Subnets.Span(state.SubnetAt(in.SpaceID, netip.Addr{}), inSpace), FitWhole) {
		m := noMatch
		s.matchPrefix(&m, n.Prefix)
		if s.vlan != 0 || s.vni != 0 {
			s.matchTags(&m, FitWhole, n.Tags)
			s.matchTags(&m, FitStart, in.AsShown(&n.Subnet).Tags)
		}
		s.offerNamed(in.Space, &n.Subnet, m, func() Lineage { return s.counted(in.SubnetLineage(&n.Subnet)) })
	}
}

// counted counts the work of looking through a lineage.
func (s *searcher) counted(l Lineage) Lineage {
	for _, source := range l {
		s.Work += 1 + len(source.Labels)
	}
	return l
}

// searchPromises looks at reservations and claims.
func (s *searcher) searchPromises(in *searchedSpace) {
	inSpace := func(r *record.Reservation) bool { return r.Space == in.SpaceID }
	for r := range within(s, in.Reservations.Span(&record.Reservation{Space: in.SpaceID}, inSpace), FitWhole) {
		m := noMatch
		s.spendOn(int64(len(r.Hostname) + len(r.Description) + r.Labels.Size()))
		s.matchReserved(&m, r)
		s.matchMAC(&m, r.MAC)
		s.matchText(&m, "owner", r.Owner)
		s.matchText(&m, "hostname", r.Hostname)
		s.matchText(&m, "description", r.Description)
		s.matchLabels(&m, r.Labels, func() Lineage { return s.counted(in.lineageAt(r.Address)) })
		if s.takes(m) && in.SeesHolding(r.Space, r.Address, r.Holder) {
			s.add(Hit{Match: m, Record: r, Space: in.Space, Subnet: in.ReservationStatus(r).Subnet, kind: hitReservation})
		}
	}
	// A bound claim is found as its allocations.
	for c := range within(s, in.claimsFrom("", "", func(*record.Claim) bool { return true }), FitWhole) {
		if !c.Pending() {
			continue
		}
		s.spendOn(c.Details.Bytes())
		m := s.matchAllocation(&record.Allocation{Holder: c.Holder, Details: c.Details}, nil)
		if s.takes(m) && in.ReachesClaim(c) {
			s.add(Hit{Match: m, Record: c, Space: in.Space, kind: hitClaim})
		}
	}
}
