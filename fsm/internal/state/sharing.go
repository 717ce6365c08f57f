package state

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// An index has a row once at most, so what an allocation has several of is found through derived tables.
type sharingTables struct {
	memberships *table.Table[membership]
	attachments *table.Table[attachment]
}

// membership is one member of one shared address.
type membership struct {
	space   record.SpaceID
	member  record.Holder
	address netip.Addr
}

// attachment is one target of one floating address.
type attachment struct {
	fixedSpace, space record.SpaceID
	fixed, address    netip.Addr
}

func (s *State) declareSharing() {
	s.memberships = declare(s, kind[membership]{less: func(a, b *membership) bool {
		return cmp.Or(cmp.Compare(a.space, b.space), a.member.Compare(b.member), a.address.Compare(b.address)) < 0
	}})
	s.attachments = declare(s, kind[attachment]{less: func(a, b *attachment) bool {
		return cmp.Or(cmp.Compare(a.fixedSpace, b.fixedSpace), a.fixed.Compare(b.fixed),
			cmp.Compare(a.space, b.space), a.address.Compare(b.address)) < 0
	}})
}

func (s *State) deriveSharing(before, after *record.Allocation) {
	if before != nil {
		linksOnlyOf(before, after, s.memberships.Delete, s.attachments.Delete)
	}
	if after != nil {
		linksOnlyOf(after, before, s.memberships.Put, s.attachments.Put)
	}
}

// linksOnlyOf visits the rows that follow from a, and not from another version of it, which may be nil.
func linksOnlyOf(a, other *record.Allocation, member func(*membership), attached func(*attachment)) {
	for _, m := range a.Members() {
		if other == nil || other.Tenant != a.Tenant || !other.Members().Contains(m) {
			member(&membership{a.Space, record.Holder{Tenant: a.Tenant, Owner: m.Owner, Interface: m.Interface}, a.Address})
		}
	}
	for _, target := range a.Targets() {
		if other == nil || !slices.ContainsFunc(other.Targets(), target.SameAddress) {
			attached(&attachment{fixedSpace: target.Space, fixed: target.Address, space: a.Space, address: a.Address})
		}
	}
}

// SharedWith yields, each once, the addresses that have an owner's interface as a member, where nil stands for any. Without
// a tenant, it yields those of all tenants.
func (s *State) SharedWith(space record.SpaceID, tenant, owner string, iface *string) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		if s.memberships.Empty() {
			return
		}
		from, seen := record.Holder{Tenant: tenant, Owner: owner}, map[netip.Addr]bool{}
		if iface != nil {
			from.Interface = *iface
		}
		for m := range s.memberships.Span(&membership{space: space, member: from}, func(m *membership) bool {
			return m.space == space && m.member.Is(owner, iface) && (tenant == "" || m.member.Tenant == tenant)
		}) {
			if !seen[m.address] && !yield(s.AllocationAt(space, m.address)) {
				return
			}
			seen[m.address] = true
		}
	}
}

// AttachedTo yields the floating addresses of a fixed one.
func (s *State) AttachedTo(space record.SpaceID, addr netip.Addr) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		s.attachments.Walk(&attachment{fixedSpace: space, fixed: addr}, func(x *attachment) bool {
			return x.fixedSpace == space && x.fixed == addr && yield(s.AllocationAt(x.space, x.address))
		})
	}
}
