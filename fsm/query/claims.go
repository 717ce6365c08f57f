package query

import (
	"cmp"
	"iter"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// claimsFrom yields the tenant's claims from an owner's interface on.
func (v *View) claimsFrom(owner, iface string, within func(*record.Claim) bool) iter.Seq[*record.Claim] {
	all := v.Claims.Span(&record.Claim{Space: v.SpaceID, Holder: v.HolderOf(owner, iface)}, func(c *record.Claim) bool {
		return c.Space == v.SpaceID && c.Tenant == v.Tenant && within(c)
	})
	return seq.Filter(all, v.ReachesClaim)
}

// ClaimsOf yields the claims of an owner's interface, or with nil of all.
func (v *View) ClaimsOf(owner string, iface *string) iter.Seq[*record.Claim] {
	return v.claimsFrom(owner, *cmp.Or(iface, new("")), func(c *record.Claim) bool { return c.Is(owner, iface) })
}

// ClaimStatus adds what it holds.
func (s *State) ClaimStatus(c *record.Claim) record.ClaimStatus {
	held, _ := seq.Take(s.HeldBy(c.Space, c.Holder), 2*record.MaxCount)
	return record.ClaimStatus{Claim: c, Holdings: s.HoldingsOf(held...)}
}

func (v *View) GetClaim(owner, iface string) (record.ClaimStatus, *record.Error) {
	holder := v.HolderOf(owner, iface)
	c := v.ClaimOf(v.SpaceID, holder)
	if c == nil || !v.ReachesClaim(c) {
		return record.ClaimStatus{}, record.NotFound.Errorf(record.ReasonClaimNotFound,
			"%s has no claim in space %q; it may have expired, so create one", holder, v.Space)
	}
	return v.ClaimStatus(c), nil
}

// ClaimFilter narrows a list of claims. A zero field lets everything pass.
type ClaimFilter struct {
	Owner, Network string
	Pending        *bool
	Labels         record.Labels
}

// ListClaims returns up to limit claims after an owner's interface, and whether more
// follow. A page ends early if its claims hold many addresses.
func (v *View) ListClaims(f ClaimFilter, after record.Holder, limit int) (page []record.ClaimStatus, more bool) {
	from, held := after, 0
	if from.Owner < f.Owner {
		from = record.Holder{Owner: f.Owner}
	}
	for c := range v.claimsFrom(from.Owner, from.Interface, func(c *record.Claim) bool { return f.Owner == "" || c.Owner == f.Owner }) {
		if c.Is(after.Owner, &after.Interface) || f.Network != "" && c.Network != f.Network ||
			f.Pending != nil && *f.Pending != c.Pending() || !c.Labels.Match(f.Labels) {
			continue
		}
		if len(page) == limit || held >= 2*record.MaxCount {
			return page, true
		}
		page = append(page, v.ClaimStatus(c))
		held += len(page[len(page)-1].Holdings.Allocations)
	}
	return page, false
}
