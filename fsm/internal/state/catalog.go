package state

import (
	"fmt"
	"iter"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// NameScope says where a record's name is unique, and so what its Meta.Space is.
type NameScope uint8

const (
	// ClusterWide records have no Meta.Space.
	ClusterWide NameScope = iota
	// InTenant records have the id of their tenant's default space.
	InTenant
	// InSpace records have the id of their space.
	InSpace
)

// Catalog is the table of a kind of record that has a name.
type Catalog[T any] struct {
	*table.Table[T]
	// Kind is such as "subnet".
	Kind string
	// NotFoundReason is the reason of the error for a name that it lacks.
	NotFoundReason string
	Scope          NameScope

	state  *State
	number uint8
	byName *table.Index[T]
}

// named is a pointer to a record that has a name.
type named[T any] interface {
	*T
	record.Named
}

// declareNamed is declare for records that have a name. That is their key, unless k has an order.
func declareNamed[T any, P named[T]](s *State, scope NameScope, notFound string, k kind[T]) *Catalog[T] {
	nameOrder := func(a, b *T) bool { return nameLess(P(a).GetMeta(), P(b).GetMeta()) }
	keyedByName := k.less == nil
	if keyedByName {
		k.less = nameOrder
	}
	k.charge = func(r *T, sign int64) { s.charge(s.OwnerOf(P(r).GetMeta()), sign*P(r).Bytes(), 0) }
	c := &Catalog[T]{Table: declare(s, k), Kind: k.name, NotFoundReason: notFound, Scope: scope, state: s, number: k.number}
	if c.byName = c.Index; !keyedByName {
		c.byName = index(c.Table, nameOrder, nil)
	}
	s.catalogs = append(s.catalogs, c)
	return c
}

// CatalogOf returns the catalog of a type, which must have one.
func CatalogOf[T any](s *State) *Catalog[T] {
	for _, c := range s.catalogs {
		if c, ok := c.(*Catalog[T]); ok {
			return c
		}
	}
	panic(fmt.Sprintf("state: %T has no catalog", new(T)))
}

// Named returns a record whoever may see it, or nil.
func (c *Catalog[T]) Named(space record.SpaceID, name string) *T {
	return c.byName.GetBy(func(pivot *T) {
		m := record.MetaOf(pivot)
		m.Space, m.Name = space, name
	})
}

// After yields the records of a space whose names follow name.
func (c *Catalog[T]) After(space record.SpaceID, name string) iter.Seq[*T] {
	pivot := new(T)
	*record.MetaOf(pivot) = record.Meta{Space: space, Name: name}
	inSpace := c.byName.Span(pivot, func(r *T) bool { return record.MetaOf(r).Space == space })
	return seq.Filter(inSpace, func(r *T) bool { return record.MetaOf(r).Name != name })
}

// Rename puts renamed, whose name is free, in the place of r. It keeps its id, so what refers to it follows without being written.
// Tenants are referred to by their names, which therefore never change.
func (c *Catalog[T]) Rename(r, renamed *T) {
	if c.number != subnetKind {
		c.state.moveID(c.number, record.MetaOf(r), record.MetaOf(renamed).Name)
	}
	c.Replace(r, renamed)
}

type anyCatalog interface {
	// plan yields its part of a space's plan that matches.
	plan(space record.SpaceID, matches func(*record.Meta) bool) iter.Seq[record.Named]
}

func (c *Catalog[T]) plan(space record.SpaceID, matches func(*record.Meta) bool) iter.Seq[record.Named] {
	return func(yield func(record.Named) bool) {
		for r := range c.After(space, "") {
			if c.Scope != InSpace || matches(record.MetaOf(r)) && !yield(record.AsNamed(r)) {
				return
			}
		}
	}
}

// FirstInSpace returns some part of a space's plan that matches, or nil. A record comes before those that it needs.
func (s *State) FirstInSpace(space record.SpaceID, matches func(*record.Meta) bool) record.Named {
	for _, c := range append([]anyCatalog{s.Subnets, s.Blocks}, s.catalogs...) {
		for r := range c.plan(space, matches) {
			return r
		}
	}
	return nil
}

// PlanOf returns all of a space's plan that matches, kind by kind. A kind follows those that it needs.
func (s *State) PlanOf(space record.SpaceID, matches func(*record.Meta) bool) (plan []record.Named) {
	for _, c := range s.catalogs {
		plan = slices.AppendSeq(plan, c.plan(space, matches))
	}
	return plan
}

func nameLess(a, b *record.Meta) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Name < b.Name
}
