package fsm

import "cmp"

// Default names the tenant of a caller who names none, and each tenant's first space.
const Default = "default"

// SpaceID stands for a space in records and keys. Ids are never reused, and
// zero is a space with nothing in it.
type SpaceID uint64

// Space is where addresses are unique.
type Space struct {
	ID     SpaceID `cbor:"1,keyasint"`
	Tenant string  `cbor:"2,keyasint"`
	Name   string  `cbor:"3,keyasint"`
}

func spaceOrder(a, b *Space) bool {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name)) < 0
}

// spaceID resolves a scope. A default space exists before it has a record.
func (s *State) spaceID(scope Scope) (SpaceID, *Error) {
	if space := s.spaces.get(&Space{Tenant: scope.Tenant, Name: scope.Space}); space != nil {
		return space.ID, nil
	}
	if scope.Space == Default {
		return 0, nil
	}
	return 0, refuse(NotFound, "SPACE_NOT_FOUND", "tenant %q has no space %q; check the name", scope.Tenant, scope.Space)
}

// recordSpace gives the caller's space, whose id so far is id, a record if it has none.
func (t *txn) recordSpace(id SpaceID) SpaceID {
	if id != 0 {
		return id
	}
	t.LastSpace++
	t.spaces.put(&Space{ID: t.LastSpace, Tenant: t.Tenant, Name: t.Space})
	return t.LastSpace
}
