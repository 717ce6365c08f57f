package state

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type driverTables struct {
	Drivers *Catalog[record.Driver]
	// Grants are keyed by driver and key.
	Grants                         *table.Table[record.Grant]
	grantsByPlace, GrantsReleasing *table.Index[record.Grant]
	Intents                        *table.Table[record.Intent]
}

func (s *State) declareDrivers() {
	s.Drivers = declareNamed(s, ClusterWide, record.ReasonDriverNotFound, kind[record.Driver]{name: "driver", number: driverKind})
	s.Grants = declare(s, kind[record.Grant]{
		number: 20, less: grantKeyOrder,
		outlives: true,
		references: func(g *record.Grant, r resolver) int {
			return r.resolve(driverKind, 0, &g.Driver) + r.resolve(blockKind, g.Space, &g.Block)
		},
		// A grant can outlive its space, and so its owner.
		charge: func(_ *record.Grant, sign int64) { s.charge("", sign*record.GrantBytes, 0) },
		derive: func(_, after *record.Grant) {
			if after != nil && after.Releasing {
				s.driverWorkVersion++
			}
		},
	})
	s.grantsByPlace = index(s.Grants, grantPlaceOrder, nil)
	s.GrantsReleasing = index(s.Grants, grantKeyOrder, func(g *record.Grant) bool { return g.Releasing })
	s.Intents = declare(s, kind[record.Intent]{
		number: 21, less: func(a, b *record.Intent) bool { return a.ID < b.ID },
		outlives: true,
		references: func(in *record.Intent, r resolver) (changed int) {
			for i := range ownAll(r, &in.Calls) {
				request := &in.Calls[i].Request
				changed += r.resolve(driverKind, 0, &request.Driver) + r.resolve(blockKind, request.Space, &request.Block)
			}
			return changed
		},
		charge: func(in *record.Intent, sign int64) {
			s.charge(cmp.Or(in.For, new(record.IntentHolder)).Tenant, sign*in.Bytes(), 0)
		},
		derive: func(before, _ *record.Intent) {
			if before == nil {
				s.driverWorkVersion++
			}
		},
		check: func(in *record.Intent) error {
			for _, call := range in.Calls {
				if s.DriverNamed(call.Request.Driver) == nil || len(call.Request.Within) == 0 {
					return fmt.Errorf("intent %d has no driver, or no range", in.ID)
				}
			}
			return nil
		},
	})
}

// DriverWorkVersion changes whenever an intent is opened, or a grant is to be released.
func (s *State) DriverWorkVersion() uint64 { return s.driverWorkVersion }

func grantKeyOrder(a, b *record.Grant) bool {
	return cmp.Or(cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Key, b.Key)) < 0
}

func grantPlaceOrder(a, b *record.Grant) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), a.Prefix.Addr().Compare(b.Prefix.Addr()),
		cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Key, b.Key)) < 0
}

// DriverNamed returns nil if there is none.
func (s *State) DriverNamed(name string) *record.Driver { return s.Drivers.Named(0, name) }

// GrantsOf yields a driver's, by key.
func (s *State) GrantsOf(driver string) iter.Seq[*record.Grant] {
	return s.Grants.Span(&record.Grant{Driver: driver}, func(g *record.Grant) bool { return g.Driver == driver })
}

// GrantsIn yields the grants that begin in prefix.
func (s *State) GrantsIn(space record.SpaceID, prefix netip.Prefix) iter.Seq[*record.Grant] {
	return s.grantsByPlace.Span(&record.Grant{Space: space, GrantedRange: record.GrantedRange{Prefix: prefix}}, func(g *record.Grant) bool {
		return g.Space == space && prefix.Contains(g.Prefix.Addr())
	})
}

// GrantsAt yields the grants of exactly one range.
func (s *State) GrantsAt(space record.SpaceID, granted record.GrantedRange) iter.Seq[*record.Grant] {
	return seq.Filter(s.GrantsIn(space, record.AddressRange(granted.Prefix.Addr()).Prefix), func(g *record.Grant) bool {
		return g.GrantedRange == granted
	})
}

// GrantsFor yields the grants under which a range is in use: at most one for each driver.
func (s *State) GrantsFor(space record.SpaceID, granted record.GrantedRange, block string) iter.Seq[*record.Grant] {
	return seq.Filter(s.GrantsAt(space, granted), func(g *record.Grant) bool { return !g.Releasing && g.Block == block })
}

// GrantKey returns the key under which a driver holds a range that is in use, or "".
func (s *State) GrantKey(driver string, space record.SpaceID, granted record.GrantedRange, block string) string {
	for g := range s.GrantsFor(space, granted, block) {
		if g.Driver == driver {
			return g.Key
		}
	}
	return ""
}

// RangeIsInUse reports whether anything in g's space has some of its range.
func (s *State) RangeIsInUse(g *record.Grant) bool {
	if !g.Subnet {
		return s.Occupied(g.Space, g.Prefix.Addr())
	}
	return seq.First(s.SubnetsOverlapping(g.Space, g.Prefix)) != nil ||
		seq.First(s.BlockPrefixesOverlapping(g.Space, g.Block, g.Prefix)) != nil
}

// CountIntents counts those that need a driver.
func (s *State) CountIntents(driver string) (intents int) {
	for in := range s.Intents.All() {
		if in.Needs(driver) {
			intents++
		}
	}
	return intents
}
