package state

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// A stored record refers to another by that one's id, which a rename keeps. The tables turn names into ids
// as they are written and searched, and back as they are read, so no code outside this file meets an id.
//
// An id is a string, and until a rename it is the name itself. That costs no bytes, and suits a record that
// outlives what it names, as an allocation may outlive its host. A rename leaves an alias, by which the new
// name has the old id. A name whose own id is in use that way gets a spare one: itself, a spareMark and the revision.
// So a record has two aliases at most, however often it is renamed.

// spareMark is in no name.
const spareMark = "\x00"

func unmarked(text string) string {
	name, _, _ := strings.Cut(text, spareMark)
	return name
}

// The numbers of the kinds that are referred to by name.
const (
	spaceKind   = 4
	hostKind    = 8
	networkKind = 9
	policyKind  = 10
	blockKind   = 11
	driverKind  = 19
	poolKind    = 27
)

// subnetKind is referred to by nothing: what lies in a subnet is a matter of addresses.
const subnetKind = 5

// alias gives a name its id. It outlives a deleted record, since references may, and goes with its space.
type alias struct {
	Kind  uint8          `cbor:"1,keyasint"`
	Space record.SpaceID `cbor:"2,keyasint,omitzero"`
	Name  string         `cbor:"3,keyasint"`
	ID    string         `cbor:"4,keyasint"`
	// Tenant is charged for it.
	Tenant string `cbor:"5,keyasint,omitzero"`
}

// AliasBytes is what one takes.
func AliasBytes(name, id string) int64 { return 256 + record.TextBytes(name, id) }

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
		charge: func(a *alias, sign int64) { s.charge(a.Tenant, sign*AliasBytes(a.Name, a.ID), 0) },
		derive: func(_, _ *alias) { s.lastSubnet = nil },
		check:  func(a *alias) error { return checkUnique(s.aliasesByID, a) },
	})
	s.aliases.Unreported = true // The renamed record tells of it.
	s.aliasesByID = index(s.aliases, func(a, b *alias) bool {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Space, b.Space), cmp.Compare(a.ID, b.ID)) < 0
	}, nil)
}

// moveID has a record's id stand for a new name.
func (s *State) moveID(kind uint8, m *record.Meta, name string) {
	vacated := &alias{Kind: kind, Space: m.Space, Name: m.Name, ID: m.Name, Tenant: s.OwnerOf(m)}
	moved := &alias{Kind: kind, Space: m.Space, Name: name, ID: m.Name, Tenant: vacated.Tenant}
	resolver{state: s, toID: true, write: true}.resolve(kind, m.Space, &moved.ID)
	s.aliases.Delete(vacated)
	if displaced := s.aliases.Get(moved); displaced != nil {
		// A deleted record may have had the name by a rename. What still refers to that one keeps the name too.
		if s.aliases.Delete(displaced); unmarked(displaced.ID) != name {
			kept := *displaced
			kept.Name += spareMark + kept.ID
			s.aliases.Put(&kept)
		}
	}
	s.aliases.Put(moved)
	for s.aliasesByID.Get(vacated) != nil {
		vacated.ID += spareMark + strconv.FormatUint(s.Revision(), 36)
	}
	if vacated.ID != vacated.Name {
		s.aliases.Put(vacated)
	}
}

// networkID is for the seats, which are changed in place, and so keep ids themselves.
func (s *State) networkID(space record.SpaceID, name string) string {
	if !s.aliases.Empty() {
		resolver{state: s, toID: true, write: true}.resolve(networkKind, space, &name)
	}
	return name
}

// DropAliases forgets the renames in a space that is deleted.
func (s *State) DropAliases(space record.SpaceID) {
	for _, kind := range []uint8{spaceKind, networkKind, policyKind, blockKind, poolKind} {
		pivot := &alias{Kind: kind, Space: space}
		for _, a := range slices.Collect(s.aliases.Span(pivot, func(a *alias) bool { return a.Kind == kind && a.Space == space })) {
			s.aliases.Delete(a)
		}
	}
}

// DriverNameSince returns what the driver is called that had a name in an earlier state.
func (s *State) DriverNameSince(earlier *State, name string) string {
	resolver{state: earlier, toID: true, write: true}.resolve(driverKind, 0, &name)
	resolver{state: s, write: true}.resolve(driverKind, 0, &name)
	return name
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
	case a == nil && !strings.Contains(*ref, spareMark):
		return 0
	case a == nil && r.write:
		*ref = unmarked(*ref)
	case r.write && r.toID:
		*ref = a.ID
	case r.write:
		*ref = unmarked(a.Name)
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
