package fsm

import (
	"fmt"
	"math/big"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/alloc"
)

// Tenant is whom spaces and allocations belong to.
type Tenant struct {
	Meta
	// Home is the id of its default space, under which its spaces are listed.
	Home SpaceID `cbor:"10,keyasint,omitzero"`
	// MaxAddresses and MaxPublicAddresses are nil for no limit.
	MaxAddresses       *uint64      `cbor:"11,keyasint,omitzero"`
	MaxPublicAddresses *uint64      `cbor:"12,keyasint,omitzero"`
	BlockQuotas        []BlockQuota `cbor:"13,keyasint,omitempty"`
}

// BlockQuota is how many addresses a tenant may carve from a public block.
type BlockQuota struct {
	Block     string  `cbor:"1,keyasint"`
	Addresses big.Int `cbor:"2,keyasint"`
}

// Tally counts the addresses that a tenant holds.
type Tally struct {
	Addresses uint64 `cbor:"1,keyasint,omitzero"`
	Public    uint64 `cbor:"2,keyasint,omitzero"`
}

type tally struct {
	Tally
	// pledged counts what its reservations and pending claims have yet to take, and what it has left resting.
	pledged Tally
	tenant  string
	epoch   *byte
}

func (n *Tenant) String() string                      { return fmt.Sprintf("tenant %q", n.Name) }
func (*Tenant) kind() string                          { return "tenant" }
func (n *Tenant) inherit(old *Tenant)                 { n.Home = old.Home }
func (n *Tenant) report(r *Result)                    { r.Tenant = n }
func (*Tenant) home(v *View) (index[Tenant], SpaceID) { return v.tenants.index, 0 }

func (n *Tenant) patchOwn(from *Tenant, field string) bool {
	switch field {
	case "max_addresses":
		n.MaxAddresses = from.MaxAddresses
	case "max_public_addresses":
		n.MaxPublicAddresses = from.MaxPublicAddresses
	case "block_quotas":
		n.BlockQuotas = from.BlockQuotas
	default:
		return false
	}
	return true
}

func (n *Tenant) admit(t *txn, old *Tenant) (func(), *Error) {
	for _, quota := range n.BlockQuotas {
		if t.blocks.named(publicSpace, quota.Block) == nil && (old == nil || old.blockQuota(quota.Block) == nil) {
			return nil, refuse(NotFound, "BLOCK_NOT_FOUND", `blockQuotas: space "public" has no block %q; check the name`, quota.Block)
		}
	}
	return func() {
		// It has a record by now if it is old, or if it is the caller.
		if known := t.tenants.named(0, n.Name); known != nil {
			n.Home = known.Home
		} else {
			t.enlist(n)
			t.journal.touch(audience{tenant: n.Name}, t.Revision())
		}
	}, nil
}

func (n *Tenant) retire(t *txn) (func(), *Error) {
	if n.Name == Default {
		return nil, refuse(Precondition, "BUILT_IN", "%s is built in, and stays", n)
	}
	if held := t.TallyOf(n.Name).Addresses; held > 0 {
		return nil, refuse(Precondition, "IN_USE", "%s still holds %d addresses; release them first", n, held)
	}
	if t.charged(n.Name).Addresses > 0 {
		return nil, refuse(Precondition, "IN_USE", "%s still has reservations, pending claims or resting addresses; end those first, the last with `allot tenant end-cooling`", n)
	}
	if k := first(t.tokensOf(n.Name)); k != nil {
		return nil, refuse(Precondition, "IN_USE", "%s still has %s; revoke its tokens first", n, k)
	}
	for _, content := range []described{
		firstIn(&t.spaces, n.Home, func(m *Meta) bool { return m.Name != Default }),
		t.contentOf(n.Home, func(*Meta) bool { return true }),
		t.contentOf(publicSpace, func(m *Meta) bool { return m.Tenant == n.Name }),
	} {
		if content != nil {
			return nil, refuse(Precondition, "IN_USE", "%s still has %s; delete that first", n, content)
		}
	}
	return func() {
		t.spaces.remove(t.spaces.pivot(n.Home, Default))
		t.dropSpace(spaceGone{id: n.Home, tenant: n.Name, name: Default})
	}, nil
}

// enlist records a new tenant and its default space.
func (s *State) enlist(n *Tenant) {
	s.LastSpace++
	n.Home = s.LastSpace
	s.tenants.put(n)
	s.spaces.put(&Space{Meta: Meta{Space: n.Home, Name: Default, Revision: n.Revision, Created: n.Created, By: n.By}, ID: n.Home})
}

// TenantNamed returns a tenant. For all but a cluster admin, there is only its own.
func (v *View) TenantNamed(name string) (*Tenant, *Error) {
	if !v.Admin && name != v.Tenant {
		return nil, v.tenants.missing(v, 0, fmt.Sprintf("%q", name))
	}
	return Get[Tenant](v, name)
}

// Tenants returns a page of the tenants that the caller sees, and whether more follow.
func (v *View) Tenants(page Page) (tenants []*Tenant, more bool) {
	if v.Admin {
		return List[Tenant](v, page)
	}
	if own := v.tenants.named(0, v.Tenant); own != nil && own.Name > page.After && page.admits(v, &own.Meta) {
		tenants = append(tenants, own)
	}
	return tenants, false
}

// TallyOf counts what a tenant holds.
func (s *State) TallyOf(tenant string) Tally {
	if t := s.tallies.get(&tally{tenant: tenant}); t != nil {
		return t.Tally
	}
	return Tally{}
}

func (t *Tally) add(space SpaceID, step int) {
	if t.Addresses += uint64(step); space == publicSpace {
		t.Public += uint64(step)
	}
}

// recount changes how many addresses of a space a tenant holds, and has pledged.
func (s *State) recount(tenant string, space SpaceID, held, pledged int) {
	t := s.tallies.get(&tally{tenant: tenant})
	if t == nil || t.epoch != s.epoch {
		own := tally{tenant: tenant, epoch: s.epoch}
		if t != nil {
			own.Tally, own.pledged = t.Tally, t.pledged
		}
		t = &own
		s.tallies.put(t)
	}
	t.add(space, held)
	if t.pledged.add(space, pledged); t.Addresses == 0 && t.pledged.Addresses == 0 {
		s.tallies.remove(t)
	}
}

func (s *State) pledge(tenant string, space SpaceID, step int) { s.recount(tenant, space, 0, step) }

// count adds an allocation to its tenant's tally, or with a step of -1 takes it off.
func (s *State) count(a *Allocation, step int) {
	if s.reservationAt(a.Space, a.Address) != nil {
		s.recount(a.Tenant, a.Space, step, -step)
	} else {
		s.recount(a.Tenant, a.Space, step, 0)
	}
}

// charged is what counts toward a tenant's quotas.
func (s *State) charged(tenant string) Tally {
	if t := s.tallies.get(&tally{tenant: tenant}); t != nil {
		return Tally{Addresses: t.Addresses + t.pledged.Addresses, Public: t.Public + t.pledged.Public}
	}
	return Tally{}
}

// checkAddressQuota says whether the caller's tenant may take more addresses.
func (v *View) checkAddressQuota(more int) *Error {
	n := v.tenants.named(0, v.Tenant)
	if more <= 0 || n == nil || n.MaxAddresses == nil && n.MaxPublicAddresses == nil {
		return nil
	}
	check := func(limit *uint64, held uint64, what string) *Error {
		if limit == nil || held+uint64(more) <= *limit {
			return nil
		}
		advice := "release some, or have it raised"
		if resting := v.FootprintOf(v.Tenant).Resting; resting > 0 {
			advice += fmt.Sprintf("; %d are resting, and count until that ends or an admin runs `allot tenant end-cooling`", resting)
		}
		return refuse(Exhausted, "QUOTA_EXCEEDED", "%s holds, reserves, claims or rests %d %s and asks for %d more, but its quota is %d; %s",
			n, held, what, more, *limit, advice)
	}
	held := v.charged(v.Tenant)
	if err := check(n.MaxAddresses, held.Addresses, "addresses"); err != nil || v.space != publicSpace {
		return err
	}
	return check(n.MaxPublicAddresses, held.Public, "public addresses")
}

func (n *Tenant) blockQuota(block string) *big.Int {
	if i := slices.IndexFunc(n.BlockQuotas, func(q BlockQuota) bool { return q.Block == block }); i >= 0 {
		return &n.BlockQuotas[i].Addresses
	}
	return nil
}

// checkCarveQuota says whether a confined caller may also have prefixes, which
// lie in b. The quotas of b and of every block around it apply.
func (t *txn) checkCarveQuota(b *block, prefixes []netip.Prefix) *Error {
	n := t.tenants.named(0, t.Tenant)
	for ; b != nil; b = t.blocks.named(b.Space, b.Parent) {
		limit := b.TenantQuota
		if n != nil && n.blockQuota(b.Name) != nil {
			limit = n.blockQuota(b.Name)
		}
		if limit == nil {
			continue
		}
		had := t.carvedFrom(b)
		before, after := alloc.SizeOf(had), alloc.SizeOf(alloc.Merge(append(had, prefixes...), nil))
		if after.Cmp(limit) > 0 && after.Cmp(before) > 0 {
			return refuse(Exhausted, "QUOTA_EXCEEDED",
				"tenant %q would have %s addresses of %s, but its quota is %s; delete a subnet, or have it raised", t.Tenant, after, b, limit)
		}
	}
	return nil
}

// carvedFrom returns the part of a public block that the tenant's subnets and blocks cover.
func (t *txn) carvedFrom(b *block) []netip.Prefix {
	var owned []netip.Prefix
	pivot := &subnet{Subnet: Subnet{Meta: Meta{Access: Access{Tenant: t.Tenant}}}}
	for n := range visiting(t, t.subnetsByTenant.span(pivot, func(n *subnet) bool { return n.Tenant == t.Tenant })) {
		owned = append(owned, n.Prefix)
	}
	for other := range visiting(t, t.blocks.after(publicSpace, "")) {
		if other.Tenant == t.Tenant && !covers(other.Prefixes, b.Prefixes) {
			owned = append(owned, other.Prefixes...)
		}
	}
	return alloc.Merge(owned, alloc.Merge(owned, b.Prefixes))
}
