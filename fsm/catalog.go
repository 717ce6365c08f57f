package fsm

import (
	"fmt"
	"iter"
	"strings"
)

// Access says which tenants may use something in the public space. With neither
// field set, only cluster admins may.
type Access struct {
	Tenant string `cbor:"4,keyasint,omitzero"`
	Shared bool   `cbor:"5,keyasint,omitzero"`
}

// Meta is what every named record has. A record's own fields are numbered from 10.
type Meta struct {
	// Space is where the name is unique; zero for what is cluster-wide.
	Space  SpaceID `cbor:"1,keyasint,omitzero"`
	Name   string  `cbor:"2,keyasint"`
	Labels Labels  `cbor:"3,keyasint,omitempty"`
	Access
	Revision uint64 `cbor:"6,keyasint,omitzero"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"7,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"8,keyasint,omitzero"`
}

func (m *Meta) meta() *Meta { return m }

// patch copies one field, named as in the API, and reports whether there is such a field.
func (m *Meta) patch(from *Meta, field string) bool {
	switch field {
	case "labels":
		m.Labels = from.Labels
	case "assigned_to":
		m.Tenant = from.Tenant
	case "shared":
		m.Shared = from.Shared
	default:
		return false
	}
	return true
}

type described interface {
	fmt.Stringer
	meta() *Meta
	bytes() int64
}

type named[T any] interface {
	*T
	described
}

// catalog holds one kind of record by space and name.
type catalog[T any, P named[T]] struct {
	index[T]
	kind string
}

func newCatalog[T any, P named[T]](kind string) catalog[T, P] {
	return catalog[T, P]{kind: kind, index: newIndex(func(a, b *T) bool {
		x, y := P(a).meta(), P(b).meta()
		return x.Space < y.Space || x.Space == y.Space && x.Name < y.Name
	})}
}

func (*catalog[T, P]) pivot(space SpaceID, name string) *T {
	pivot := new(T)
	m := P(pivot).meta()
	m.Space, m.Name = space, name
	return pivot
}

// named returns a record whoever may see it, or nil.
func (c *catalog[T, P]) named(space SpaceID, name string) *T {
	pivot := c.borrow()
	m := P(pivot).meta()
	m.Space, m.Name = space, name
	return c.getBorrowed(pivot)
}

// find returns a record that the caller may see.
func (c *catalog[T, P]) find(v *View, space SpaceID, name string) (*T, *Error) {
	if r := c.named(space, name); r != nil && v.sees(P(r).meta()) {
		return r, nil
	}
	return nil, c.missing(v, space, fmt.Sprintf("%q", name))
}

func (c *catalog[T, P]) missing(v *View, space SpaceID, ref string) *Error {
	where, wayOut := "there is", "check the name, or create it"
	switch {
	case c.kind == "host" || c.kind == "driver" || c.kind == "tenant" || c.kind == "space":
	case space == publicSpace && !v.Admin:
		where, wayOut = `space "public" has`, fmt.Sprintf("check the name, or have it shared with tenant %q", v.Tenant)
	default:
		where, wayOut = fmt.Sprintf("space %q has", v.Space), "check the name and the space, or create it"
	}
	return refuse(NotFound, strings.ToUpper(c.kind)+"_NOT_FOUND", "%s no %s %s; %s", where, c.kind, ref, wayOut)
}

// vacant refuses a name that is in use.
func (c *catalog[T, P]) vacant(v *View, space SpaceID, name string) *Error {
	switch other := P(c.named(space, name)); {
	case other == nil:
		return nil
	case v.sees(other.meta()):
		return refuse(Exists, "NAME_TAKEN", "%s exists already, and is not what this request asks for; update it, or choose another name", other)
	}
	return refuse(Exists, "NAME_TAKEN", "the %s name %q is taken in the public space, which all tenants share; choose another", c.kind, name)
}

// after yields the records of a space whose names follow name.
func (c *catalog[T, P]) after(space SpaceID, name string) iter.Seq[*T] {
	inSpace := c.span(c.pivot(space, name), func(r *T) bool { return P(r).meta().Space == space })
	return filter(inSpace, func(r *T) bool { return P(r).meta().Name != name })
}

// Page asks for part of a list in name order.
type Page struct {
	// After is the last name of the page before.
	After string
	Limit int
	// Labels lets only those records pass that have all of them.
	Labels Labels
}

func (p Page) admits(v *View, m *Meta) bool { return v.sees(m) && m.Labels.match(p.Labels) }
