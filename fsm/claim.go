package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"time"
)

// Claim is a request for addresses whose host was not known when it was made. Once
// bound, it lasts as long as its holder holds anything.
type Claim struct {
	Space SpaceID `cbor:"1,keyasint,omitzero"`
	Holder
	Details
	Network string `cbor:"9,keyasint"`
	Family  Family `cbor:"10,keyasint,omitzero"`
	// Count is per family, and at least one.
	Count uint16 `cbor:"11,keyasint"`
	// TTL is that of its allocations.
	TTL time.Duration `cbor:"12,keyasint,omitzero"`
	// Host is empty while it is pending.
	Host string `cbor:"13,keyasint,omitzero"`
	// Lease is the time that is left to bind it; nil once it is bound.
	Lease *Lease `cbor:"14,keyasint,omitzero"`
	// Wants is how many IPv4 and IPv6 addresses it waits for, besides those pinned for it.
	Wants    [2]uint16 `cbor:"15,keyasint,omitzero"`
	Revision uint64    `cbor:"16,keyasint,omitzero"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"17,keyasint,omitzero"`
	// Apart says that its tenant had subnets of its own on the network, so that it does
	// not count against those that all share.
	Apart bool `cbor:"18,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"19,keyasint,omitzero"`
}

// ClaimStatus is a claim with what it holds.
type ClaimStatus struct {
	Claim    *Claim   `cbor:"1,keyasint"`
	Holdings Holdings `cbor:"2,keyasint,omitzero"`
}

func (c *Claim) String() string { return fmt.Sprintf("the claim of %s", c.Holder) }

// Pending reports whether it still waits for a host.
func (c *Claim) Pending() bool { return c.Lease != nil }

func (c *Claim) wanted() int { return int(c.Wants[0]) + int(c.Wants[1]) }

func (c *Claim) request(host string) *Allocate {
	return &Allocate{
		Owner: c.Owner, Interface: c.Interface, Network: c.Network, Family: c.Family, Count: c.Count,
		Details: c.Details, TTL: c.TTL, Host: host, binds: true,
	}
}

func claimOrder(a, b *Claim) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Tenant, b.Tenant), a.compare(b.Holder)) < 0
}

func claimDeadlineOrder(a, b *Claim) bool {
	return a.Lease.Deadline < b.Lease.Deadline || a.Lease.Deadline == b.Lease.Deadline && claimOrder(a, b)
}

func claimHostOrder(a, b *Claim) bool { return a.Host < b.Host || a.Host == b.Host && claimOrder(a, b) }

// demand sums the Wants of one network's pending claims: one tenant's that are Apart,
// or with no tenant all others.
type demand struct {
	space           SpaceID
	network, tenant string
	wants           [2]int
}

func demandOrder(a, b *demand) bool {
	return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.network, b.network), cmp.Compare(a.tenant, b.tenant)) < 0
}

func (s *State) demandOn(space SpaceID, network, tenant string) demand {
	none := demand{space: space, network: network, tenant: tenant}
	return *cmp.Or(s.demands.get(&none), &none)
}

func (s *State) inDemand(n *Network) bool {
	return first(s.demands.span(&demand{space: n.Space, network: n.Name}, func(d *demand) bool { return d.space == n.Space && d.network == n.Name })) != nil
}

// countClaim adds what c waits for to its network and its tenant, or with a step
// of -1 takes it off.
func (s *State) countClaim(c *Claim, step int) {
	if !c.Pending() {
		return
	}
	s.pledge(c.Tenant, c.Space, step*c.wanted())
	d := new(s.demandOn(c.Space, c.Network, ""))
	if c.Apart {
		*d = s.demandOn(c.Space, c.Network, c.Tenant)
	}
	for i, wants := range c.Wants {
		d.wants[i] += step * int(wants)
	}
	if d.wants == [2]int{} {
		s.demands.remove(d)
	} else {
		s.demands.put(d)
	}
}

func (s *State) claimIndexes() [4]index[Claim] {
	return [...]index[Claim]{s.claims, s.claimsByDeadline, s.claimsByMAC, s.claimsByHost}
}

func (s *State) putClaim(c *Claim) {
	for _, x := range s.claimIndexes() {
		x.put(c)
	}
	s.countClaim(c, 1)
}

func (s *State) removeClaim(c *Claim) {
	for _, x := range s.claimIndexes() {
		x.remove(c)
	}
	s.countClaim(c, -1)
}

func (t *txn) dropClaim(c *Claim, why ChangeType) {
	t.change()
	t.removeClaim(c)
	t.emit(Change{Type: why, Subject: c})
}

func (s *State) claimBy(space SpaceID, holder Holder) *Claim {
	return s.claims.get(&Claim{Space: space, Holder: holder})
}

// claimsFrom yields the tenant's claims from an owner's interface on.
func (v *View) claimsFrom(owner, iface string, within func(*Claim) bool) iter.Seq[*Claim] {
	return v.claims.span(&Claim{Space: v.space, Holder: v.holder(owner, iface)}, func(c *Claim) bool {
		return c.Space == v.space && c.Tenant == v.Tenant && within(c)
	})
}

func (v *View) claimsOf(owner string, iface *string) iter.Seq[*Claim] {
	return v.claimsFrom(owner, *cmp.Or(iface, new("")), func(c *Claim) bool { return c.is(owner, iface) })
}

func (s *State) statusOfClaim(c *Claim) ClaimStatus {
	held, _ := take(s.heldBy(c.Space, c.Holder), 2*MaxCount)
	return ClaimStatus{Claim: c, Holdings: s.holdings(held...)}
}

// Claim returns the claim of an owner's interface.
func (v *View) Claim(owner, iface string) (ClaimStatus, *Error) {
	holder := v.holder(owner, iface)
	c := v.claimBy(v.space, holder)
	if c == nil {
		return ClaimStatus{}, refuse(NotFound, "CLAIM_NOT_FOUND", "%s has no claim in space %q; it may have expired, so create one", holder, v.Space)
	}
	return v.statusOfClaim(c), nil
}

// ClaimFilter narrows a list of claims. A zero field lets everything pass.
type ClaimFilter struct {
	Owner, Network string
	Pending        *bool
	Labels         Labels
}

// Claims returns up to limit claims after an owner's interface, and whether more
// follow. A page ends early if its claims hold many addresses.
func (v *View) Claims(f ClaimFilter, after Holder, limit int) (page []ClaimStatus, more bool) {
	from, held := after, 0
	if from.Owner < f.Owner {
		from = Holder{Owner: f.Owner}
	}
	for c := range v.claimsFrom(from.Owner, from.Interface, func(c *Claim) bool { return f.Owner == "" || c.Owner == f.Owner }) {
		if c.is(after.Owner, &after.Interface) || f.Network != "" && c.Network != f.Network ||
			f.Pending != nil && *f.Pending != c.Pending() || !c.Labels.match(f.Labels) {
			continue
		}
		if len(page) == limit || held >= 2*MaxCount {
			return page, true
		}
		page = append(page, v.statusOfClaim(c))
		held += len(page[len(page)-1].Holdings.Allocations)
	}
	return page, false
}
