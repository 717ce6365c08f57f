package command

import (
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// supply is the subnets of one family that a request may take from: one that it names, or a part of a network. It never lists
// that part, so its cost does not follow the network's size.
type supply struct {
	t     *txn
	named *state.Subnet

	network string
	family  record.Family
	// groups are those that serve host. A pending claim has anyHost instead.
	groups  []*state.GroupTally
	host    record.Labels
	anyHost bool
}

var bothFamilies = [2]record.Family{4, 6}

// accesses yields each access with which the caller may use a subnet: see [query.View.MayUse].
func (t *txn) accesses(yield func(record.Access) bool) {
	if t.SpaceID != record.PublicSpace {
		yield(record.Access{})
	} else if yield(record.Access{Shared: true}) && yield(record.Access{Tenant: t.Tenant}) && t.Admin && t.Tenant != "" {
		yield(record.Access{})
	}
}

// sifts reports whether the caller's limits may leave only some subnets of a network, for which no tally stands.
func (t *txn) sifts() bool { return t.Limits != nil && len(t.Limits.Subnets)+len(t.Limits.Blocks) > 0 }

// supplyFor returns what serves a host that has these labels.
func (t *txn) supplyFor(network string, family record.Family, host record.Labels) supply {
	s := supply{t: t, network: network, family: family, host: host}
	for access := range t.accesses {
		s.groups = t.AppendGroupsServing(s.groups, s.side(access), host, &t.work)
	}
	return s
}

// wholeSupply returns what serves any host.
func (t *txn) wholeSupply(network string, family record.Family) *supply {
	return &supply{t: t, network: network, family: family, anyHost: true}
}

func (s *supply) side(access record.Access) state.Side {
	return s.t.SideOf(s.t.SpaceID, s.network, s.family, access)
}

func (s *supply) segment() query.Segment {
	if s.named != nil {
		return query.SegmentOf(s.named)
	}
	return query.Segment{Network: s.network}
}

// most is the number of a network's subnets that it would have without the caller's limits.
func (s *supply) most() (subnets int) {
	if s.anyHost {
		for access := range s.t.accesses {
			subnets += s.t.TallyOf(s.side(access)).Subnets
		}
	}
	for _, g := range s.groups {
		subnets += g.Subnets
	}
	return subnets
}

func (s *supply) empty() bool {
	if s.t.Limits == nil {
		return s.most() == 0
	}
	for range s.all {
		return false
	}
	return true
}

// subnetWith returns the one that addr lies in, or nil.
func (s *supply) subnetWith(addr netip.Addr) *state.Subnet {
	switch {
	case s.named != nil && s.named.Prefix.Contains(addr):
		return s.named
	case s.named != nil || !addr.IsValid() || !s.family.Includes(addr):
		return nil
	}
	s.t.work++
	n := s.t.SubnetContaining(s.t.SpaceID, addr)
	if n == nil || n.Network != s.network || !s.t.MayUse(n) || !s.anyHost && !s.host.Match(n.HostSelector) {
		return nil
	}
	return n
}

// all yields the subnets in the order in which they are tried, or for any host in no such order.
func (s *supply) all(yield func(*state.Subnet) bool) {
	if s.anyHost {
		s.bySide(false, yield)
	} else {
		s.inTurn(s.t.AllSeats, yield)
	}
}

// open is all for one host, but may pass over those that are full or draining. The caller may pick from each.
func (s *supply) open(yield func(*state.Subnet) bool) { s.inTurn(s.t.OpenSeats, yield) }

// selective yields the family's subnets that have a hostSelector, whichever hosts they serve.
func (s *supply) selective(yield func(*state.Subnet) bool) { s.bySide(true, yield) }

func (s *supply) bySide(selective bool, yield func(*state.Subnet) bool) {
	for access := range s.t.accesses {
		for n := range s.t.SubnetsOf(s.side(access), selective) {
			if s.t.work++; s.t.MayUse(n) && !yield(n) {
				return
			}
		}
	}
}

// inTurn merges the seats of the groups.
func (s *supply) inTurn(seats state.Seats, yield func(*state.Subnet) bool) {
	if s.named != nil {
		yield(s.named)
		return
	}
	heads := make([]*state.Seat, 0, 4)
	for _, g := range s.groups {
		if seat := seats.First(&g.Group); seat != nil {
			heads = append(heads, seat)
		}
	}
	for len(heads) > 0 {
		s.t.work += 1 + len(heads)/8
		seat := slices.MinFunc(heads, state.CompareSeats)
		if n := s.t.SubnetContaining(s.t.SpaceID, seat.Prefix.Addr()); s.t.MayUse(n) && !yield(n) {
			return
		}
		i := slices.Index(heads, seat)
		if heads[i] = seats.After(seat); heads[i] == nil {
			heads = slices.Delete(heads, i, i+1)
		}
	}
}

// withRangesOf returns in their order the subnets in which a holder may have ranges. It goes through the owner's ranges or through the
// subnets, whichever are fewer.
func (s *supply) withRangesOf(holder record.Holder) (subnets []*state.Subnet) {
	if s.named != nil {
		return append(subnets, s.named)
	}
	ranges, more := seq.Take(countWork(s.t, s.t.RangesOf(s.t.SpaceID, holder)), s.most())
	if more {
		for n := range s.all {
			subnets = append(subnets, n)
		}
		return subnets
	}
	for _, r := range ranges {
		if n := s.subnetWith(r.Address); n != nil && (subnets == nil || subnets[len(subnets)-1].Prefix != n.Prefix) {
			subnets = append(subnets, n)
		}
	}
	slices.SortFunc(subnets, state.CompareTurns)
	return subnets
}

// tally sums up what serves one host.
func (s *supply) tally() (sum state.Tally) {
	if s.named != nil || s.t.sifts() {
		for n := range s.all {
			sum.Add(n.Tally(), 1)
		}
		return sum
	}
	for _, g := range s.groups {
		sum.Add(g.Tally, 1)
	}
	return sum
}

// room counts, as far as it matters, what the shared subnets can give to any host, and the others. It reports whether there are others.
func (s *supply) room() (shared, apart int, hasApart bool) {
	add := func(access record.Access, subnets int, free int64) {
		sum := &shared
		if !access.Shared {
			sum, hasApart = &apart, hasApart || subnets > 0
		}
		*sum = int(min(int64(*sum)+free, state.Plenty))
	}
	if s.t.sifts() {
		for n := range s.all {
			add(n.Access, 1, n.Offers())
		}
		return shared, apart, hasApart
	}
	for access := range s.t.accesses {
		side := s.t.TallyOf(s.side(access))
		add(access, side.Subnets, side.Free)
	}
	return shared, apart, hasApart
}
