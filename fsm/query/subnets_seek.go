package query

import (
	"container/heap"
	"iter"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// A list by label or network leaps over what cannot pass.

// seeker returns the first address, from one on, at which something that meets a condition may begin; or zero. It must be asked
// in address order.
type seeker func(from netip.Addr) netip.Addr

// likelySubnets yields in address order the subnets that begin in areas, from an address on, and may pass the filter.
//
// Seeking a label means finding every network and block that hands it down. Where those are many, the page is likely to fill
// sooner without that. So each round seeks the labels whose sources are within a budget, visits as many subnets, and doubles it.
func (v *View) likelySubnets(f *SubnetFilter, areas []netip.Prefix, from netip.Addr) iter.Seq[*state.Subnet] {
	return func(yield func(*state.Subnet) bool) {
		at := later(from, netip.IPv4Unspecified())
		for budget := 64; ; budget *= 2 {
			seekers, complete := v.seekersOf(f, budget)
			seekers = append(seekers, seekAreas(areas))
			for visited := 0; complete || visited < budget; visited++ {
				n := v.seekSubnet(seekers, at)
				if n == nil || !yield(n) {
					return
				}
				if at = following(n.Prefix); !at.IsValid() {
					return
				}
			}
		}
	}
}

// following returns the address that sorts after a prefix, or zero.
func following(p netip.Prefix) netip.Addr {
	next := netipx.PrefixLastIP(p).Next()
	if !next.IsValid() && p.Addr().Is4() {
		return netip.IPv6Unspecified()
	}
	return next
}

// seekAll returns the first address, from one on, that all seekers agree on; or zero.
func seekAll(seekers []seeker, at netip.Addr) netip.Addr {
	for start := (netip.Addr{}); at != start; {
		start = at
		for _, seek := range seekers {
			if at = seek(at); !at.IsValid() {
				return at
			}
		}
	}
	return at
}

// seekSubnet returns the first subnet, from an address on, that all seekers agree on; or nil.
func (v *View) seekSubnet(seekers []seeker, at netip.Addr) *state.Subnet {
	for {
		if at = seekAll(seekers, at); !at.IsValid() {
			return nil
		}
		n := v.SubnetFrom(v.SpaceID, at)
		if n == nil || n.Prefix.Addr() == at {
			return n
		}
		at = n.Prefix.Addr()
	}
}

func (v *View) seekersOf(f *SubnetFilter, budget int) (seekers []seeker, complete bool) {
	if complete = true; f.Network != "" {
		seekers = append(seekers, v.seekNetwork(f.Network))
	}
	for _, label := range f.Labels {
		sources := &union{{seek: func(from netip.Addr) netip.Addr { return v.NextLabelledSubnet(v.SpaceID, label, from) }}}
		if f.OwnLabels || v.addHeirs(sources, label, budget) {
			seekers = append(seekers, sources.seek)
		} else {
			complete = false
		}
	}
	return seekers, complete
}

// addHeirs adds the subnets that may inherit a label, unless more than limit networks or blocks have it.
func (v *View) addHeirs(to *union, label record.Label, limit int) bool {
	networks, moreNetworks := seq.Take(v.Networks.NamesLabelled(v.SpaceID, label), limit)
	blocks, moreBlocks := seq.Take(v.Blocks.NamesLabelled(v.SpaceID, label), limit)
	if moreNetworks || moreBlocks {
		return false
	}
	for _, name := range networks {
		if v.Sees(v.Networks.Named(v.SpaceID, name)) {
			*to = append(*to, head{seek: v.seekNetwork(name)})
		}
	}
	var areas []netip.Prefix
	for _, name := range blocks {
		if b := v.Blocks.Named(v.SpaceID, name); v.Sees(b) {
			areas = append(areas, b.Prefixes...)
		}
	}
	*to = append(*to, head{seek: seekAreas(alloc.Merge(areas, nil))})
	return true
}

func (v *View) seekNetwork(name string) seeker {
	return func(from netip.Addr) netip.Addr {
		for p := range v.PrefixesOn(v.SpaceID, name, from) {
			return p.Addr()
		}
		return netip.Addr{}
	}
}

// seekAreas needs prefixes in address order.
func seekAreas(areas []netip.Prefix) seeker {
	return func(from netip.Addr) netip.Addr {
		i, _ := slices.BinarySearchFunc(areas, from, func(p netip.Prefix, from netip.Addr) int {
			return netipx.PrefixLastIP(p).Compare(from)
		})
		if i == len(areas) {
			return netip.Addr{}
		}
		return later(from, areas[i].Addr())
	}
}

// union is a heap of seekers, by their last answers.
type union []head

type head struct {
	seek seeker
	at   netip.Addr
}

// seek is the seeker of what any of them finds.
func (u *union) seek(from netip.Addr) netip.Addr {
	for len(*u) > 0 {
		first := &(*u)[0]
		if !first.at.Less(from) {
			return first.at
		}
		if first.at = first.seek(from); first.at.IsValid() {
			heap.Fix(u, 0)
		} else {
			heap.Pop(u)
		}
	}
	return netip.Addr{}
}

func (u *union) Len() int           { return len(*u) }
func (u *union) Less(i, j int) bool { return (*u)[i].at.Less((*u)[j].at) }
func (u *union) Swap(i, j int)      { (*u)[i], (*u)[j] = (*u)[j], (*u)[i] }

func (u *union) Push(x any) {
	h, _ := x.(head)
	*u = append(*u, h)
}

func (u *union) Pop() any {
	last := (*u)[len(*u)-1]
	*u = (*u)[:len(*u)-1]
	return last
}
