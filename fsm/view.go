package fsm

import "iter"

const (
	// Default names the tenant of a caller who names none, and each tenant's first space.
	Default = "default"
	// Public names the one space that is common to all tenants.
	Public = "public"
)

// Scope is whose data a call sees: a tenant, in one space.
type Scope struct {
	Tenant string
	Space  string
	// Admin is a cluster admin acting as itself, who sees and may change the whole
	// plan of the public space.
	Admin bool
}

// View is a state as one scope sees it. Its exported methods are the queries.
type View struct {
	*State
	Scope
	// space is zero for the default space of a tenant that has no record yet.
	space SpaceID
}

// In returns the state as scope sees it.
func (s *State) In(scope Scope) (*View, *Error) {
	v := &View{State: s, Scope: scope}
	if err := v.enter(); err != nil {
		return nil, err
	}
	return v, nil
}

// enter finds the space that the scope names.
func (v *View) enter() *Error {
	space := v.spaceNamed(v.Space)
	if space == nil {
		return refuse(NotFound, "SPACE_NOT_FOUND", "tenant %q has no space %q; check the name, or create it", v.Tenant, v.Space)
	}
	v.space = space.ID
	return nil
}

// Outside the public space a view reaches only its own tenant's records, so the
// three rules below concern that space alone.

func (v *View) sees(m *Meta) bool { return m.Shared || v.edits(m) }

func (v *View) edits(m *Meta) bool { return m.Space != publicSpace || v.Admin || m.Tenant == v.Tenant }

// uses is narrower than sees: an admin who takes from what is assigned to a
// tenant must act as that tenant.
func (v *View) uses(m *Meta) bool {
	return m.Space != publicSpace || m.Shared || m.Tenant == v.Tenant || v.Admin && m.Tenant == ""
}

// confined reports whether the caller is a mere tenant of the public space.
func (v *View) confined() bool { return v.space == publicSpace && !v.Admin }

// describe names a record for a message, unless the caller may not see it.
func (v *View) describe(r described) string {
	if !v.sees(r.meta()) {
		return "something of another tenant's"
	}
	return r.String()
}

// nameHolders names a few holders for a message; "" if there are none.
func (v *View) nameHolders(held iter.Seq[*Allocation]) string {
	return nameSome(held, func(a *Allocation) string {
		if a.Tenant != v.Tenant && !v.Admin {
			return a.Address.String() + " (another tenant)"
		}
		return a.String()
	})
}
