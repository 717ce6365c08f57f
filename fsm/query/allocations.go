package query

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Lookup returns the tenant's allocation of addr. A cluster admin finds any tenant's.
func (v *View) Lookup(addr netip.Addr) (record.Holdings, *record.Error) {
	a := v.AllocationAt(v.SpaceID, addr)
	if a == nil || !v.SeesHolding(a.Space, a.Address, a.Holder) {
		return record.Holdings{}, v.NotHeldError(addr)
	}
	return v.HoldingsOf(a), nil
}

// Filter narrows a list of allocations. A zero field lets everything pass.
type Filter struct {
	Subnet                         record.Ref
	Within                         netip.Prefix
	Owner, Hostname, Network, Host string
	MAC                            record.MAC
	Labels                         record.Labels
	Floating                       bool
	// AllTenants has effect only for a cluster admin.
	AllTenants bool
	Block      string
	// InheritLabels lets inherited labels pass for Labels. It is never for a list that decides what is freed.
	InheritLabels bool

	lineageOf func(netip.Addr) Lineage
}

func (f *Filter) matchesLabels(v *View, addr netip.Addr, own record.Labels) bool {
	if matches := own.Match(f.Labels); matches || !f.InheritLabels {
		return matches
	}
	if f.lineageOf == nil {
		f.lineageOf = v.AddressLineages()
	}
	return f.lineageOf(addr).Match(own, f.Labels)
}

func (f *Filter) matches(v *View, a *record.Allocation) bool {
	return (a.Tenant == v.Tenant || f.AllTenants && v.Admin) &&
		(f.Owner == "" || a.Owner == f.Owner || a.Members().Has(f.Owner, nil)) &&
		(f.MAC == record.MAC{} || a.MAC == f.MAC) &&
		(f.Hostname == "" || state.SameHostname(a.Hostname, f.Hostname)) &&
		(!f.Floating || a.Floating) &&
		(f.Host == "" || a.Host == f.Host) &&
		(!f.Within.IsValid() || f.Within.Contains(a.Address)) &&
		f.matchesLabels(v, a.Address, a.Labels) && v.ReachesRecord(a)
}

var everywhere = []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}

// areas returns the prefixes to search, in address order. It leaves narrowing them to the network to [View.partsOn].
func (f *Filter) areas(v *View) ([]netip.Prefix, *record.Error) {
	if f.Network != "" {
		if _, err := Find(v, v.Networks, f.Network); err != nil {
			return nil, err
		}
	}
	var areas []netip.Prefix
	switch {
	case f.Subnet != record.Ref{}:
		n, err := v.FindSubnet(f.Subnet)
		if err != nil || f.Network != "" && n.Network != f.Network {
			return nil, err
		}
		areas = append(areas, n.Prefix)
	case f.Within.IsValid():
		areas = append(areas, f.Within)
	default:
		areas = everywhere
	}
	return v.withinBlock(f.Block, areas)
}

// ListAllocations returns up to limit allocations after an address (zero: from the
// start), and whether more follow. It may scan many records, so call it on a
// frozen state.
func (v *View) ListAllocations(f Filter, after netip.Addr, limit int) (page record.Holdings, more bool, err *record.Error) {
	areas, err := f.areas(v)
	if err != nil {
		return record.Holdings{}, false, err
	}
	allocations, more := seq.Take(seq.Filter(v.candidates(&f, areas, after), func(a *record.Allocation) bool {
		return after.Less(a.Address) && f.matches(v, a)
	}), limit)
	return v.HoldingsOf(allocations...), more, nil
}

// candidates yields allocations in areas, in address order, from the index that
// narrows them best.
func (v *View) candidates(f *Filter, areas []netip.Prefix, from netip.Addr) iter.Seq[*record.Allocation] {
	var found iter.Seq[*record.Allocation]
	switch {
	case f.MAC != record.MAC{}:
		found = v.WithMAC(v.SpaceID, f.MAC, from)
	case f.Hostname != "":
		found = v.WithHostname(v.SpaceID, f.Hostname, from)
	case f.Owner != "":
		all := slices.AppendSeq(slices.Collect(v.OwnedBy(v.SpaceID, record.Holder{Owner: f.Owner})), v.sharedWith(f))
		slices.SortFunc(all, record.CompareAddresses)
		found = slices.Values(slices.CompactFunc(all, func(a, b *record.Allocation) bool { return a.Address == b.Address }))
	default:
		return func(yield func(*record.Allocation) bool) {
			for area := range v.heldPartsOn(f.Network, areas, from) {
				for a := range v.AllocationsIn(v.SpaceID, area, later(from, area.Addr())) {
					if !yield(a) {
						return
					}
				}
			}
		}
	}
	return seq.Filter(found, func(a *record.Allocation) bool {
		return slices.ContainsFunc(areas, func(area netip.Prefix) bool { return area.Contains(a.Address) }) && v.isOn(f.Network, a.Address)
	})
}

func (v *View) sharedWith(f *Filter) iter.Seq[*record.Allocation] {
	if f.AllTenants && v.Admin {
		return v.SharedWith(v.SpaceID, "", f.Owner, nil)
	}
	return v.SharedWith(v.SpaceID, v.Tenant, f.Owner, nil)
}

func later(a, b netip.Addr) netip.Addr {
	if a.Less(b) {
		return b
	}
	return a
}

// NotHeldError says that the tenant does not hold addr.
func (v *View) NotHeldError(addr netip.Addr) *record.Error {
	if v.Limits != nil {
		return record.NotFound.Errorf(record.ReasonAddressNotHeld, "%s has no holder within this credential's scope in space %q", addr, v.Space)
	}
	return record.NotFound.Errorf(record.ReasonAddressNotHeld, "%s is not allocated to tenant %q in space %q", addr, v.Tenant, v.Space)
}

// Attached returns the floating addresses of a fixed one, each on its own since
// they may lie in different spaces.
func (v *View) Attached(fixed *record.Allocation) (floating []record.Holdings) {
	for a := range v.AttachedTo(fixed.Space, fixed.Address) {
		if v.ReachesRecord(a) {
			floating = append(floating, v.HoldingsOf(a))
		}
	}
	return floating
}

// Left returns how much of a lease remains, as of the last entry.
func (s *State) Left(l *record.Lease) time.Duration { return max(0, l.Deadline-s.Now) }

// MaxSelected bounds the records that one command acts on. They are its outcome, which must fit a snapshot's frame.
const MaxSelected = 10_000

// LeakCandidate is an allocation whose owner was not listed as alive.
type LeakCandidate struct {
	_        struct{} `cbor:",toarray"`
	Address  netip.Addr
	Revision uint64
}

// LeakCandidates returns the oldest allocations that pass f and whose owners and members are not
// alive, and whether there are more. Call it on a frozen state.
func (v *View) LeakCandidates(f Filter, alive map[string]bool) (candidates []LeakCandidate, more bool, err *record.Error) {
	areas, err := f.areas(v)
	if err != nil {
		return nil, false, err
	}
	found := slices.SortedStableFunc(seq.Filter(v.candidates(&f, areas, netip.Addr{}), func(a *record.Allocation) bool {
		return f.matches(v, a) && !alive[a.Owner] && !slices.ContainsFunc(a.Members(), func(m record.Sharer) bool { return alive[m.Owner] })
	}), func(a, b *record.Allocation) int { return cmp.Compare(v.LastSeen(a), v.LastSeen(b)) })
	for _, a := range found[:min(len(found), MaxSelected)] {
		candidates = append(candidates, LeakCandidate{Address: a.Address, Revision: a.Revision})
	}
	return candidates, len(found) > MaxSelected, nil
}
