package state

import (
	"cmp"
	"slices"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// A stored record refers to another by that one's id, which a rename keeps. The tables turn names into ids
// as they are written and searched, and back as they are read, so no code outside this file meets an id.
//
// An id is a string, and until a rename it is the name itself. That costs no bytes, and suits a record that
// outlives what it names, as an allocation may outlive its host. A rename swaps the ids of the old name and
// the new one, so that each name always has exactly one id, and each id one name.

// The numbers of the kinds that are referred to by name.
const (
	spaceKind   = 4
	hostKind    = 8
	networkKind = 9
	policyKind  = 10
	blockKind   = 11
	driverKind  = 19
)

// alias is a name that is not its own id.
type alias struct {
	Kind  uint8          `cbor:"1,keyasint"`
	Space record.SpaceID `cbor:"2,keyasint,omitzero"`
	Name  string         `cbor:"3,keyasint"`
	ID    string         `cbor:"4,keyasint"`
}

type aliasTables struct {
	aliases     *table.Table[alias]
	aliasesByID *table.Index[alias]
}

func (s *State) declareAliases() {
	s.aliases = declare(s, kind[alias]{
		number: 24, since: 2,
		less: func(a, b *alias) bool {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Space, b.Space), cmp.Compare(a.Name, b.Name)) < 0
		},
		charge: func(a *alias, sign int64) { s.charge("", sign*(128+record.TextBytes(a.Name, a.ID)), 0) },
		derive: func(_, _ *alias) { s.lastSubnet = nil },
		check:  func(a *alias) error { return checkUnique(s.aliasesByID, a) },
	})
	s.aliases.Unreported = true // The renamed record tells of it.
	s.aliasesByID = index(s.aliases, func(a, b *alias) bool {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Space, b.Space), cmp.Compare(a.ID, b.ID)) < 0
	}, nil)
}

func (s *State) swapIDs(kind uint8, space record.SpaceID, one, other string) {
	pair := [2]*alias{{Kind: kind, Space: space, Name: one, ID: other}, {Kind: kind, Space: space, Name: other, ID: one}}
	for _, a := range pair {
		resolver{state: s, toID: true, write: true}.resolve(kind, space, &a.ID)
	}
	s.aliases.Delete(pair[0])
	s.aliases.Delete(pair[1])
	for _, a := range pair {
		if a.Name != a.ID {
			s.aliases.Put(a)
		}
	}
}

// resolver turns names into ids, or ids into names.
type resolver struct {
	state *State
	toID  bool
	// write is false while it only looks for something to change.
	write bool
}

// translate returns r, or a copy of it whose references are resolved.
func translate[T any](r *T, references func(*T, resolver) int, with resolver) *T {
	if with.state.aliases.Empty() || references(r, with) == 0 {
		return r
	}
	translated := *r
	with.write = true
	references(&translated, with)
	return &translated
}

// resolve returns 1 if a reference to a record of that kind and Meta.Space changes, or else 0.
func (r resolver) resolve(kind uint8, space record.SpaceID, ref *string) int {
	if *ref == "" {
		return 0
	}
	from := r.state.aliasesByID
	if r.toID {
		from = r.state.aliases.Index
	}
	a := from.Get(&alias{Kind: kind, Space: space, Name: *ref, ID: *ref})
	switch {
	case a == nil:
		return 0
	case r.write && r.toID:
		*ref = a.ID
	case r.write:
		*ref = a.Name
	}
	return 1
}

// resolveSpace is resolve for the name of the space that has an id.
func (r resolver) resolveSpace(id record.SpaceID, ref *string) int {
	if space := r.state.SpaceWithID(id); space != nil {
		return r.resolve(spaceKind, space.Space, ref)
	}
	return 0
}

// own returns what a field points at, which it copies first if the resolver is to write.
func own[T any](r resolver, field **T) *T {
	if r.write {
		*field = new(**field)
	}
	return *field
}

// ownAll is own for a slice.
func ownAll[T any](r resolver, field *[]T) []T {
	if r.write {
		*field = slices.Clone(*field)
	}
	return *field
}
