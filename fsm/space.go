package fsm

import (
	"fmt"
	"slices"
	"strings"
)

// SpaceID stands for a space in records and keys. Ids are never reused, and
// zero is a space with nothing in it.
type SpaceID uint64

const publicSpace SpaceID = 1

// Space is where addresses are unique. Its Meta.Space is its tenant's Home, or
// for the public space its own id.
type Space struct {
	Meta
	plain[Space] `cbor:"-"`
	ID           SpaceID `cbor:"10,keyasint,omitzero"`
}

func (s *Space) String() string     { return fmt.Sprintf("space %q", s.Name) }
func (*Space) kind() string         { return "space" }
func (s *Space) inherit(old *Space) { s.ID = old.ID }
func (s *Space) report(r *Result)   { r.Space = s }

func (s *Space) home(v *View) (index[Space], SpaceID) { return v.spaces.index, v.spaceHome(s.Name) }

func (v *View) spaceHome(name string) SpaceID {
	if name == Public {
		return publicSpace
	}
	if tenant := v.tenants.named(0, v.Tenant); tenant != nil {
		return tenant.Home
	}
	return 0
}

// spaceNamed returns nil if there is none. A default space exists before its tenant has a record.
func (v *View) spaceNamed(name string) *Space {
	home := v.spaceHome(name)
	if home == 0 && name == Default {
		return &Space{Meta: Meta{Name: Default}}
	}
	return v.spaces.named(home, name)
}

func (s *Space) admit(t *txn, old *Space) (func(), *Error) {
	switch {
	case old == nil && s.Name == Default:
		return nil, refuse(Exists, "NAME_TAKEN", `every tenant has the space "default" already; use it, or choose another name`)
	case old != nil && s.Access != old.Access:
		return nil, unknownField("shared")
	case old != nil:
		return nil, nil
	}
	return func() {
		t.LastSpace++
		s.ID = t.LastSpace
	}, nil
}

func (s *Space) retire(t *txn) (func(), *Error) {
	if s.Name == Default || s.Name == Public {
		return nil, refuse(Precondition, "BUILT_IN", "%s is built in, and stays", s)
	}
	if content := t.contentOf(s.ID, func(*Meta) bool { return true }); content != nil {
		return nil, refuse(Precondition, "IN_USE", "%s still has %s; delete what is in it first", s, content)
	}
	return func() { t.dropSpace(spaceGone{id: s.ID, tenant: t.Tenant, name: s.Name}) }, nil
}

// dropSpace follows the removal of a space's record.
func (t *txn) dropSpace(gone spaceGone) {
	t.spaceOwners.remove(&spaceOwner{space: gone.id})
	t.emit(Change{Subject: gone})
}

// contentOf returns some part of a space's plan that matches, or nil.
func (s *State) contentOf(space SpaceID, matches func(*Meta) bool) described {
	for _, content := range []described{
		firstIn(&s.subnetsByName, space, matches), firstIn(&s.blocks, space, matches),
		firstIn(&s.networks, space, matches), firstIn(&s.policies, space, matches),
	} {
		if content != nil {
			return content
		}
	}
	return nil
}

func firstIn[T any, P named[T]](c *catalog[T, P], space SpaceID, matches func(*Meta) bool) described {
	for r := range c.after(space, "") {
		if matches(P(r).meta()) {
			return P(r)
		}
	}
	return nil
}

// SpaceNamed returns one of the tenant's spaces, or the public one.
func (v *View) SpaceNamed(name string) (*Space, *Error) {
	if space := v.spaceNamed(name); space != nil {
		return space, nil
	}
	return Get[Space](v, name)
}

// Spaces returns a page of the tenant's spaces and the public one, and whether more follow.
func (v *View) Spaces(page Page) (spaces []*Space, more bool) {
	spaces, more = List[Space](v, page)
	for _, name := range []string{Default, Public} {
		space := v.spaceNamed(name)
		if name > page.After && page.admits(v, &space.Meta) && !slices.Contains(spaces, space) {
			spaces = append(spaces, space)
		}
	}
	slices.SortFunc(spaces, func(a, b *Space) int { return strings.Compare(a.Name, b.Name) })
	return spaces[:min(len(spaces), page.Limit)], more || len(spaces) > page.Limit
}
