// Package query reads the replicated state: one record, a page of a list, an export, or what a watch lets through.
//
// A [State] answers what concerns the whole cluster, and a [View] what one tenant may see. Nothing here writes.
// The records that they return are shared, and must not be changed.
package query

import (
	"cmp"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// State is everything that is replicated, at one moment.
type State struct{ *state.State }

// Reopening says how a state becomes a new cluster's.
type Reopening = state.Reopening

// Reopen returns a frozen state as the start of a new cluster, as [state.State.Reopen] describes. End may be nil.
func (s *State) Reopen(how Reopening, end *State) (*State, error) {
	reopened, err := s.State.Reopen(how, cmp.Or(end, s).State)
	return &State{State: reopened}, err
}

// MinBudget is the least that the state's memory budget can be.
const MinBudget = state.MinBudget

// Scope is whose data a call sees: a tenant, in one space.
type Scope struct {
	Tenant string
	Space  string
	// Admin is a cluster admin acting as itself, who sees and may change the whole
	// plan of the public space.
	Admin bool
	// Limits are those of a scoped credential, and nil for any other.
	Limits *record.Limits `cbor:",omitzero" since:"2"`
}

// View is a state as one scope sees it. Its exported methods are the queries.
type View struct {
	*State
	Scope
	// SpaceID is zero for the default space of a tenant that has no record yet.
	SpaceID record.SpaceID
}

// In returns the state as scope sees it.
func (s *State) In(scope Scope) (*View, *record.Error) {
	v := &View{State: s, Scope: scope}
	if err := v.Enter(); err != nil {
		return nil, err
	}
	return v, nil
}

// Enter finds the space that the scope names. The default one stands in where a call has none, so that limits
// leave it open, though empty: see [View.CheckSpace].
func (v *View) Enter() *record.Error {
	v.refreshLimits()
	space := v.SpaceNamed(v.Space)
	if v.Limits != nil && len(v.Limits.Spaces) > 0 && v.Space != record.Default && (space == nil || !v.ReachesSpace(space.ID)) {
		return v.OutOfScope("space %q", v.Space)
	}
	if space == nil {
		return record.NotFound.Errorf(record.ReasonSpaceNotFound,
			"tenant %q has no space %q; check the name, or create it", v.Tenant, v.Space)
	}
	v.SpaceID = space.ID
	return nil
}

// Outside the public space a view reaches only its own tenant's records, so apart from the limits, the
// three rules below concern that space alone.

// Sees reports whether the caller may know of a record.
func (v *View) Sees(r Planned) bool {
	return (r.GetMeta().Shared || v.owns(r.GetMeta())) && v.reaches(r)
}

// MayEdit reports whether the caller may change a record. Apply also judges each change that a scoped credential makes.
func (v *View) MayEdit(r Planned) bool { return v.owns(r.GetMeta()) && v.reaches(r) }

// MayUse is narrower than Sees: an admin who takes from what is assigned to a
// tenant must act as that tenant.
func (v *View) MayUse(r Planned) bool {
	m := r.GetMeta()
	return (m.Space != record.PublicSpace || m.Shared || m.Tenant == v.Tenant || v.Admin && m.Tenant == "") && v.reaches(r)
}

func (v *View) owns(m *record.Meta) bool {
	return m.Space != record.PublicSpace || v.Admin || m.Tenant == v.Tenant
}

// Restricted reports whether the caller is a mere tenant of the public space.
func (v *View) Restricted() bool { return v.SpaceID == record.PublicSpace && !v.Admin }

// HolderOf returns an interface of the caller's tenant.
func (v *View) HolderOf(owner, iface string) record.Holder {
	return record.Holder{Tenant: v.Tenant, Owner: owner, Interface: iface}
}
