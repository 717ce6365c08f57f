package state

import (
	"fmt"
	"iter"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type tenantTables struct {
	Tenants                   *Catalog[record.Tenant]
	tenantsByDefaultSpace     *table.Index[record.Tenant]
	Spaces                    *Catalog[record.Space]
	spacesByID, renamedSpaces *table.Index[record.Space]
	usage                     *table.Table[tenantUsage]
}

func (s *State) declareTenants() {
	s.Spaces = declareNamed(s, InTenant, record.ReasonSpaceNotFound, kind[record.Space]{
		name: "space", number: spaceKind, check: func(r *record.Space) error { return checkSameName(r, s.spacesByID.Get(r)) },
	})
	s.spacesByID = index(s.Spaces.Table, func(a, b *record.Space) bool { return a.ID < b.ID }, nil)
	s.renamedSpaces = index(s.Spaces.Table, func(a, b *record.Space) bool { return a.Space < b.Space || a.Space == b.Space && a.ID < b.ID },
		func(r *record.Space) bool { return len(r.FormerNames) > 0 })
	s.Tenants = declareNamed(s, ClusterWide, record.ReasonTenantNotFound, kind[record.Tenant]{
		name: "tenant", number: 7,
		outlives: true,
		references: func(n *record.Tenant, r resolver) (changed int) {
			for i := range ownAll(r, &n.BlockQuotas) {
				changed += r.resolve(blockKind, record.PublicSpace, &n.BlockQuotas[i].Block)
			}
			return changed
		},
		check: func(n *record.Tenant) error { return checkSameName(n, s.tenantsByDefaultSpace.Get(n)) },
	})
	s.tenantsByDefaultSpace = index(s.Tenants.Table, func(a, b *record.Tenant) bool { return a.DefaultSpace < b.DefaultSpace }, nil)
	s.usage = declare(s, kind[tenantUsage]{less: func(a, b *tenantUsage) bool { return a.tenant < b.tenant }})
}

// checkSameName lets a snapshot's record take the place of a built-in one, but not the id of another.
func checkSameName[T any](r, old *T) error {
	if m := record.MetaOf(r); old != nil && (record.MetaOf(old).Space != m.Space || record.MetaOf(old).Name != m.Name) {
		return fmt.Errorf("%v has the id of %v", r, old)
	}
	return nil
}

// NewSpaceID returns an id that no space has had.
func (s *State) NewSpaceID() record.SpaceID {
	s.LastSpace++
	return s.LastSpace
}

// AddTenant records a new tenant and its default space.
func (s *State) AddTenant(n *record.Tenant) {
	n.DefaultSpace = s.NewSpaceID()
	s.PutTenant(n)
}

// PutTenant is AddTenant for one whose default space has an id already.
func (s *State) PutTenant(n *record.Tenant) {
	s.Tenants.Put(n)
	m := record.Meta{Space: n.DefaultSpace, Name: record.Default, Revision: n.Revision, Created: n.Created, By: n.By}
	s.Spaces.Put(&record.Space{Meta: m, ID: n.DefaultSpace})
}

// SpaceWithID returns nil if there is none.
func (s *State) SpaceWithID(id record.SpaceID) *record.Space {
	return s.spacesByID.Get(&record.Space{ID: id})
}

// RenamedSpaces yields those of the tenant with a default space that have former names, oldest first.
func (s *State) RenamedSpaces(defaultSpace record.SpaceID) iter.Seq[*record.Space] {
	pivot := &record.Space{Meta: record.Meta{Space: defaultSpace}}
	return s.renamedSpaces.Span(pivot, func(r *record.Space) bool { return r.Space == defaultSpace })
}

// OwnerOf returns the tenant whose space a named record is in, or else to whom it is assigned, if anyone.
func (s *State) OwnerOf(m *record.Meta) string {
	defaultSpace := m.Space
	if space := s.SpaceWithID(m.Space); space != nil {
		defaultSpace = space.Space
	}
	if owner := s.tenantsByDefaultSpace.Get(&record.Tenant{DefaultSpace: defaultSpace}); owner != nil {
		return owner.Name
	}
	return m.Tenant
}
