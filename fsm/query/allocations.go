package query

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"time"

	"go4.org/netipx"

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

// candidates yields allocations in areas, in address order, from the index that narrows them best.
func (v *View) candidates(f *Filter, areas []netip.Prefix, from netip.Addr) iter.Seq[*record.Allocation] {
	var found iter.Seq[*record.Allocation]
	switch {
	case f.MAC != record.MAC{}:
		found = v.WithMAC(v.SpaceID, f.MAC, from)
	case f.Hostname != "":
		found = v.WithHostname(v.SpaceID, f.Hostname, from)
	case f.Owner != "":
		found = v.ofOwner(f, from)
	case len(f.Labels) > 0:
		found = v.likelyLabelled(f, areas, from)
	default:
		return func(yield func(*record.Allocation) bool) {
			passes := func(a *record.Allocation) bool { return f.matches(v, a) }
			for area := range v.heldPartsOn(f.Network, areas, from) {
				for a := range v.AllocationsWhere(v.SpaceID, area, later(from, area.Addr()), passes) {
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

// ofOwner yields, from an address on, what the filter's owner holds or is a member of.
func (v *View) ofOwner(f *Filter, from netip.Addr) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		shared := slices.SortedFunc(v.sharedWith(f), record.CompareAddresses)
		for a := range v.WithOwner(v.SpaceID, f.Owner, from) {
			for ; len(shared) > 0 && !a.Address.Less(shared[0].Address); shared = shared[1:] {
				if shared[0].Address != a.Address && !yield(shared[0]) {
					return
				}
			}
			if !yield(a) {
				return
			}
		}
		slices.Values(shared)(yield)
	}
}

// likelyLabelled yields those in areas, from an address on, that may have the filter's labels. It leaps over the others.
func (v *View) likelyLabelled(f *Filter, areas []netip.Prefix, from netip.Addr) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		seekers := []seeker{seekAreas(areas)}
		if f.Network != "" {
			seekers = append(seekers, v.seekInSubnets(&SubnetFilter{Network: f.Network}))
		}
		for _, label := range f.Labels {
			sources := &union{{seek: func(from netip.Addr) netip.Addr { return v.NextLabelled(v.SpaceID, label, from) }}}
			if f.InheritLabels {
				*sources = append(*sources, head{seek: v.seekInSubnets(&SubnetFilter{Labels: record.Labels{label}})})
			}
			seekers = append(seekers, sources.seek)
		}
		seekers = append(seekers, func(from netip.Addr) netip.Addr {
			for addr := range v.AddressesHeldIn(v.SpaceID, netip.Prefix{}, from) {
				return addr
			}
			return netip.Addr{}
		})
		for at := later(from, netip.IPv4Unspecified()); at.IsValid(); at = following(netip.PrefixFrom(at, at.BitLen())) {
			if at = seekAll(seekers, at); !at.IsValid() || !yield(v.AllocationAt(v.SpaceID, at)) {
				return
			}
		}
	}
}

// seekInSubnets seeks the addresses of the subnets that may pass a filter.
func (v *View) seekInSubnets(f *SubnetFilter) seeker {
	var current netip.Prefix
	return func(from netip.Addr) netip.Addr {
		if !current.IsValid() || netipx.PrefixLastIP(current).Less(from) {
			start := from
			if n := v.SubnetContaining(v.SpaceID, from); n != nil {
				start = n.Prefix.Addr()
			}
			n := seq.First(v.likelySubnets(f, everywhere, start))
			if n == nil {
				return netip.Addr{}
			}
			current = n.Prefix
		}
		return later(from, current.Addr())
	}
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
		return record.NotFound.Errorf(record.ReasonAddressNotHeld, "%s has no holder within this credential's scope in space %q", addr,
			v.Space)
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
