package state

import (
	"cmp"
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type growthTables struct {
	// GrowingNetworks and GrowingBlocks have those with a growth rule.
	GrowingNetworks             *table.Index[record.Network]
	GrowingBlocks               *table.Index[Block]
	grownSubnets, subnetsByHost *table.Index[Subnet]
}

func (s *State) declareGrowth() {
	s.GrowingNetworks = index(s.Networks.Table, func(a, b *record.Network) bool { return nameLess(&a.Meta, &b.Meta) },
		(*record.Network).Grows)
	s.GrowingBlocks = index(s.Blocks.Table, func(a, b *Block) bool { return nameLess(&a.Meta, &b.Meta) },
		func(b *Block) bool { return b.Growth != nil })
	s.grownSubnets = index(s.Subnets.Table, func(a, b *Subnet) bool {
		return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Network, b.Network), cmp.Compare(a.OwnHost(), b.OwnHost()),
			a.Prefix.Addr().Compare(b.Prefix.Addr())) < 0
	}, func(n *Subnet) bool { return n.Grown })
	s.subnetsByHost = index(s.Subnets.Table, func(a, b *Subnet) bool {
		return a.OwnHost() < b.OwnHost() || a.OwnHost() == b.OwnHost() && subnetPrefixOrder(a, b)
	}, func(n *Subnet) bool { return n.OwnHost() != "" })
}

func growthReferences(n *record.Network, r resolver) (changed int) {
	for _, rule := range []**record.NetworkGrowth{&n.Growth4, &n.Growth6} {
		if *rule != nil {
			g := own(r, rule)
			changed += r.resolve(blockKind, n.Space, &g.From) + r.resolve(policyKind, n.Space, &g.Policy)
		}
	}
	return changed
}

// GrowingNetworksOf yields those of one space.
func (s *State) GrowingNetworksOf(space record.SpaceID) iter.Seq[*record.Network] {
	pivot := &record.Network{Meta: record.Meta{Space: space}}
	return s.GrowingNetworks.Span(pivot, func(n *record.Network) bool { return n.Space == space })
}

func hostPivot(space record.SpaceID, network, host string, addr netip.Addr) *Subnet {
	pivot := SubnetAt(space, addr)
	pivot.Network, pivot.HostSelector = network, record.Labels{{Key: record.HostLabel, Value: host}}
	return pivot
}

// GrownOn yields a network's grown subnets, host by host.
func (s *State) GrownOn(space record.SpaceID, network string) iter.Seq[*Subnet] {
	return s.grownSubnets.Span(hostPivot(space, network, "", netip.Addr{}), func(n *Subnet) bool {
		return n.Space == space && n.Network == network
	})
}

// GrownFor yields those of one family and host.
func (s *State) GrownFor(g record.Grower) iter.Seq[*Subnet] {
	return s.grownSubnets.Span(hostPivot(g.Space, g.Network, g.Host, g.Family.Everything().Addr()), func(n *Subnet) bool {
		return n.Space == g.Space && n.Network == g.Network && n.OwnHost() == g.Host && g.Family.Includes(n.Prefix.Addr())
	})
}

// SubnetsOfHost yields the subnets of every space that select a host by its name.
func (s *State) SubnetsOfHost(host string) iter.Seq[*Subnet] {
	return s.subnetsByHost.Span(hostPivot(0, "", host, netip.Addr{}), func(n *Subnet) bool { return n.OwnHost() == host })
}

// DriversGrownFrom returns the names of the drivers whose grants a rule may give back.
func (s *State) DriversGrownFrom() map[string]bool {
	drivers := map[string]bool{}
	note := func(space record.SpaceID, block string) {
		if b := s.Blocks.Named(space, block); b != nil && b.Driver != "" {
			drivers[b.Driver] = true
		}
	}
	for b := range s.GrowingBlocks.All() {
		note(b.Space, b.Parent)
	}
	for n := range s.GrowingNetworks.All() {
		for _, rule := range []*record.NetworkGrowth{n.Growth4, n.Growth6} {
			if rule != nil {
				note(n.Space, rule.From)
			}
		}
	}
	return drivers
}
