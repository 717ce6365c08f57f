package fsm

import (
	"iter"
	"net/netip"
	"slices"
)

// Lookup returns the tenant's allocation of addr. A cluster admin finds any tenant's.
func (v *View) Lookup(addr netip.Addr) (Holdings, *Error) {
	a := v.allocationAt(v.space, addr)
	if a == nil || a.Tenant != v.Tenant && !v.Admin {
		return Holdings{}, v.notHeld(addr)
	}
	return v.holdings(a), nil
}

// Filter narrows a list of allocations. A zero field lets everything pass.
type Filter struct {
	Subnet                         Ref
	Within                         netip.Prefix
	Owner, Hostname, Network, Host string
	MAC                            MAC
	Labels                         Labels
	Floating                       bool
	// AllTenants has effect only for a cluster admin.
	AllTenants bool
}

func (f *Filter) admits(v *View, a *Allocation) bool {
	return (a.Tenant == v.Tenant || f.AllTenants && v.Admin) &&
		(f.Owner == "" || a.Owner == f.Owner) &&
		(f.MAC == MAC{} || a.MAC == f.MAC) &&
		(f.Hostname == "" || sameHostname(a.Hostname, f.Hostname)) &&
		(!f.Floating || a.Floating) &&
		(f.Host == "" || a.Host == f.Host) &&
		(!f.Within.IsValid() || f.Within.Contains(a.Address)) &&
		a.Labels.match(f.Labels)
}

// areas returns the prefixes to search, in address order.
func (f *Filter) areas(v *View) ([]netip.Prefix, *Error) {
	if f.Network != "" {
		if _, err := v.networks.find(v, v.space, f.Network); err != nil {
			return nil, err
		}
	}
	var areas []netip.Prefix
	switch {
	case f.Subnet != Ref{}:
		n, err := v.findSubnet(f.Subnet)
		if err != nil || f.Network != "" && n.Network != f.Network {
			return nil, err
		}
		areas = append(areas, n.Prefix)
	case f.Network != "":
		for n := range v.subnetsOn(v.space, f.Network) {
			areas = append(areas, n.Prefix)
		}
		slices.SortFunc(areas, netip.Prefix.Compare)
	case f.Within.IsValid():
		areas = append(areas, f.Within)
	default:
		areas = append(areas, netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0))
	}
	return areas, nil
}

// Allocations returns up to limit allocations after an address (zero: from the
// start), and whether more follow. It may scan many records, so call it on a
// frozen state.
func (v *View) Allocations(f Filter, after netip.Addr, limit int) (page Holdings, more bool, err *Error) {
	areas, err := f.areas(v)
	if err != nil {
		return Holdings{}, false, err
	}
	allocations, more := take(filter(v.candidates(&f, areas, after), func(a *Allocation) bool {
		return after.Less(a.Address) && f.admits(v, a)
	}), limit)
	return v.holdings(allocations...), more, nil
}

// candidates yields allocations in areas, in address order, from the index that
// narrows them best.
func (v *View) candidates(f *Filter, areas []netip.Prefix, from netip.Addr) iter.Seq[*Allocation] {
	pivot := &Allocation{Space: v.space, Address: from, Holder: Holder{Owner: f.Owner}, Details: Details{MAC: f.MAC, Hostname: f.Hostname}}
	var found iter.Seq[*Allocation]
	switch {
	case f.MAC != MAC{}:
		found = v.allocationsByMAC.span(pivot, func(a *Allocation) bool { return a.Space == v.space && a.MAC == f.MAC })
	case f.Hostname != "":
		found = v.allocationsByHostname.span(pivot, func(a *Allocation) bool {
			return a.Space == v.space && sameHostname(a.Hostname, f.Hostname)
		})
	case f.Owner != "":
		owned := v.allocationsByHolder.span(pivot, func(a *Allocation) bool { return a.Space == v.space && a.Owner == f.Owner })
		found = slices.Values(slices.SortedFunc(owned, compareAddresses))
	default:
		return func(yield func(*Allocation) bool) {
			for _, area := range areas {
				for a := range v.allocationsIn(v.space, area, later(from, area.Addr())) {
					if !yield(a) {
						return
					}
				}
			}
		}
	}
	return filter(found, func(a *Allocation) bool {
		return slices.ContainsFunc(areas, func(area netip.Prefix) bool { return area.Contains(a.Address) })
	})
}

func later(a, b netip.Addr) netip.Addr {
	if a.Less(b) {
		return b
	}
	return a
}

// SubnetFilter narrows a list of subnets. A zero field lets everything pass.
type SubnetFilter struct {
	Labels           Labels
	Network, Block   string
	Contains, Within netip.Prefix
}

func (f *SubnetFilter) admits(v *View, n *subnet) bool {
	return v.sees(&n.Meta) && n.Labels.match(f.Labels) &&
		(f.Network == "" || n.Network == f.Network) &&
		(!f.Contains.IsValid() || contains(n.Prefix, f.Contains)) &&
		(!f.Within.IsValid() || contains(f.Within, n.Prefix)) &&
		(f.Block == "" || v.blockContaining(n.Space, n.Prefix).nameOrRoot() == f.Block)
}

// Subnets returns up to limit subnets that begin after an address (zero: from
// the start), in address order, and whether more follow.
func (v *View) Subnets(f SubnetFilter, after netip.Addr, limit int) (page []SubnetStatus, more bool, err *Error) {
	if f.Network != "" {
		_, err = v.networks.find(v, v.space, f.Network)
	}
	if f.Block != "" && err == nil {
		_, err = v.blocks.find(v, v.space, f.Block)
	}
	if err != nil {
		return nil, false, err
	}
	found := v.subnetsByPrefix.span(subnetAt(v.space, later(after, f.Within.Addr())), func(n *subnet) bool {
		return n.Space == v.space && (!f.Within.IsValid() || f.Within.Contains(n.Prefix.Addr()))
	})
	if f.Contains.IsValid() {
		found = v.subnetsOverlapping(v.space, netip.PrefixFrom(f.Contains.Addr(), f.Contains.Addr().BitLen()))
	}
	subnets, more := take(filter(found, func(n *subnet) bool { return after.Less(n.Prefix.Addr()) && f.admits(v, n) }), limit)
	for _, n := range subnets {
		page = append(page, v.statusOf(n))
	}
	return page, more, nil
}
