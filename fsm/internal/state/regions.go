package state

import (
	"cmp"
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type regionTables struct {
	Regions         *Catalog[record.Region]
	Reports         *table.Table[record.Report]
	subnetsByClient *table.Index[Subnet]
}

func (s *State) declareRegions() {
	s.Regions = declareNamed(s, InSpace, record.ReasonRegionNotFound, kind[record.Region]{
		name: "region", number: 29, since: 2, outlives: true,
		references: func(region *record.Region, r resolver) (changed int) {
			for i := range ownAll(r, &region.Blocks) {
				changed += r.resolve(blockKind, region.Space, &region.Blocks[i])
			}
			return changed
		},
	})
	s.Reports = declare(s, kind[record.Report]{
		number: 30, since: 2, timed: true,
		less:   func(a, b *record.Report) bool { return a.Space < b.Space || a.Space == b.Space && a.Region < b.Region },
		charge: func(r *record.Report, sign int64) { s.charge(r.Tenant, sign*r.Bytes(), 0) },
	})
	s.subnetsByClient = index(s.Subnets.Table, func(a, b *Subnet) bool {
		return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Delegation.Client, b.Delegation.Client), cmp.Compare(a.Tenant, b.Tenant),
			a.Prefix.Addr().Compare(b.Prefix.Addr())) < 0
	}, func(n *Subnet) bool { return n.Delegation.Client != "" })
}

// ReportOf returns nil if the region has made none.
func (s *State) ReportOf(r *record.Region) *record.Report {
	return s.Reports.Get(&record.Report{Space: r.Space, Region: r.Name})
}

// DelegatedTo yields the prefixes that a region holds, in address order.
func (s *State) DelegatedTo(r *record.Region) iter.Seq[*Subnet] {
	pivot := SubnetAt(r.Space, netip.Addr{})
	pivot.Delegation.Client, pivot.Tenant = r.Name, r.Tenant
	return s.subnetsByClient.Span(pivot, func(n *Subnet) bool {
		return n.Space == r.Space && n.Delegation.Client == r.Name && n.Tenant == r.Tenant
	})
}

// RegionWith returns the region that holds a subnet, or nil.
func (s *State) RegionWith(n *record.Subnet) *record.Region {
	if n.Delegation.Client == "" {
		return nil
	}
	if r := s.Regions.Named(n.Space, n.Delegation.Client); r != nil && r.Tenant == n.Tenant {
		return r
	}
	return nil
}
