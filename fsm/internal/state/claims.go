package state

import (
	"bytes"
	"cmp"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type claimTables struct {
	Claims *table.Table[record.Claim]
	// ClaimsByDeadline and ClaimsByMAC have pending claims, and ClaimsByHost bound ones.
	ClaimsByDeadline, ClaimsByMAC, ClaimsByHost *table.Index[record.Claim]
	demands                                     *table.Table[demand]
}

func (s *State) declareClaims() {
	s.Claims = declare(s, kind[record.Claim]{
		name: "claim", number: 15, less: claimOrder,
		outlives: true,
		references: func(c *record.Claim, r resolver) int {
			return r.resolve(networkKind, c.Space, &c.Network) + r.resolve(hostKind, 0, &c.Host)
		},
		charge: func(c *record.Claim, sign int64) { s.charge(c.Tenant, sign*c.Bytes(), 0) },
		derive: counting(s.countClaim, func(a, b *record.Claim) bool { return !a.Pending() && !b.Pending() }),
		check:  func(c *record.Claim) error { return checkUnique(s.Claims.Index, c) },
	})
	s.ClaimsByDeadline = index(s.Claims, claimDeadlineOrder, (*record.Claim).Pending)
	s.ClaimsByMAC = index(s.Claims, claimMACOrder, func(c *record.Claim) bool { return c.Pending() && c.MAC != record.MAC{} })
	s.ClaimsByHost = index(s.Claims, claimHostOrder, func(c *record.Claim) bool { return c.Host != "" })
	s.demands = declare(s, kind[demand]{
		less: demandOrder, references: func(d *demand, r resolver) int { return r.resolve(networkKind, d.space, &d.network) },
	})
}

func claimOrder(a, b *record.Claim) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Tenant, b.Tenant), a.Compare(b.Holder)) < 0
}

func claimDeadlineOrder(a, b *record.Claim) bool {
	return a.Lease.Deadline < b.Lease.Deadline || a.Lease.Deadline == b.Lease.Deadline && claimOrder(a, b)
}

func claimHostOrder(a, b *record.Claim) bool {
	return a.Host < b.Host || a.Host == b.Host && claimOrder(a, b)
}

func claimMACOrder(a, b *record.Claim) bool {
	if order := cmp.Or(bytes.Compare(a.MAC[:], b.MAC[:]), cmp.Compare(a.Space, b.Space), cmp.Compare(a.Network, b.Network)); order != 0 {
		return order < 0
	}
	return claimOrder(a, b)
}

// ClaimOf returns an interface's claim, or nil.
func (s *State) ClaimOf(space record.SpaceID, holder record.Holder) *record.Claim {
	return s.Claims.Get(&record.Claim{Space: space, Holder: holder})
}

// demand sums the Needs of one network's pending claims: one tenant's that have OwnSubnets,
// or with no tenant all others.
type demand struct {
	space           record.SpaceID
	network, tenant string
	needs           [2]int
}

func demandOrder(a, b *demand) bool {
	return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.network, b.network), cmp.Compare(a.tenant, b.tenant)) < 0
}

// DemandOn returns how many IPv4 and IPv6 addresses those claims wait for.
func (s *State) DemandOn(space record.SpaceID, network, tenant string) [2]int {
	return cmp.Or(s.demands.Get(&demand{space: space, network: network, tenant: tenant}), &demand{}).needs
}

// InDemand reports whether any claim waits for addresses of a network.
func (s *State) InDemand(n *record.Network) bool {
	pivot := &demand{space: n.Space, network: n.Name}
	return seq.First(s.demands.Span(pivot, func(d *demand) bool { return d.space == n.Space && d.network == n.Name })) != nil
}

// countClaim adds what c waits for to its network and its tenant, or with a step of -1 takes it off.
func (s *State) countClaim(c *record.Claim, step int) {
	if !c.Pending() {
		return
	}
	s.setAside(c.Tenant, c.Space, step*c.Needed())
	d := &demand{space: c.Space, network: c.Network}
	if c.OwnSubnets {
		d.tenant = c.Tenant
	}
	d.needs = s.DemandOn(d.space, d.network, d.tenant)
	for i, needs := range c.Needs {
		d.needs[i] += step * int(needs)
	}
	if d.needs == [2]int{} {
		s.demands.Delete(d)
	} else {
		s.demands.Put(d)
	}
}
