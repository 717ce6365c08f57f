package fsm

import (
	"iter"
	"net/netip"
	"slices"
)

// Lookup returns the tenant's allocation of addr.
func (s *State) Lookup(scope Scope, addr netip.Addr) (Holdings, *Error) {
	space, err := s.spaceID(scope)
	if err != nil {
		return Holdings{}, err
	}
	a := s.allocationAt(space, addr)
	if a == nil || a.Tenant != scope.Tenant {
		return Holdings{}, refuse(NotFound, "ADDRESS_NOT_HELD", "%s is not allocated in space %q", addr, scope.Space)
	}
	return s.holdings(a), nil
}

// Filter narrows a list of allocations. A zero field lets everything pass.
type Filter struct {
	Subnet Ref
	Owner  string
}

// Allocations returns up to limit of the tenant's allocations after an address
// (zero: from the start), and whether more follow. It may scan many records, so
// call it on a frozen state.
func (s *State) Allocations(scope Scope, f Filter, after netip.Addr, limit int) (page Holdings, more bool, err *Error) {
	space, err := s.spaceID(scope)
	if err != nil {
		return Holdings{}, false, err
	}
	var within netip.Prefix
	if f.Subnet != (Ref{}) {
		n, err := s.findSubnet(scope, f.Subnet)
		if err != nil {
			return Holdings{}, false, err
		}
		within = n.Prefix
	}
	wanted := func(a *Allocation) bool {
		return a.Tenant == scope.Tenant && after.Less(a.Address) && (!within.IsValid() || within.Contains(a.Address))
	}

	var found iter.Seq[*Allocation]
	switch {
	case f.Owner != "":
		found = slices.Values(slices.SortedFunc(filter(s.ownedBy(space, scope.Tenant, f.Owner), wanted), compareAddresses))
	case within.IsValid():
		found = filter(s.allocationsIn(space, within, later(after, within.Addr())), wanted)
	default:
		inSpace := func(a *Allocation) bool { return a.Space == space }
		found = filter(s.allocationsByAddr.span(&Allocation{Space: space, Address: after}, inSpace), wanted)
	}
	allocations, more := take(found, limit)
	return s.holdings(allocations...), more, nil
}

func later(a, b netip.Addr) netip.Addr {
	if a.Less(b) {
		return b
	}
	return a
}
