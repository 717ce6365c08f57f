package command

import (
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// This file has the checks that all named records share.

// findToChange returns a record that the caller sees, with an error if it may not be changed.
func findToChange[T any](t *txn, c *state.Catalog[T], name string, ifRevision uint64) (*T, *record.Error) {
	r, err := query.Find(t.View, c, name)
	if err != nil {
		return nil, err
	}
	return r, t.mayChange(record.AsNamed(r), ifRevision)
}

// checkNameFree refuses a name that is in use.
func checkNameFree[T any](t *txn, c *state.Catalog[T], name string) *record.Error {
	switch other := c.Named(query.ScopeOf(t.View, c, name), name); {
	case other == nil:
		return nil
	case !t.ReachesRecord(other):
		return record.Exists.Errorf(record.ReasonNameTaken, "the %s name %q is taken outside this credential's scope; choose another",
			c.Kind, name)
	case t.Sees(record.AsNamed(other)):
		return record.Exists.Errorf(record.ReasonNameTaken,
			"%s exists already, and is not what this request asks for; update it, or choose another name", record.AsNamed(other))
	}
	return record.Exists.Errorf(record.ReasonNameTaken,
		"the %s name %q is taken in the public space, which all tenants share; choose another", c.Kind, name)
}

// checkNewName is checkNameFree for a record that exists, or comes from one that does.
func checkNewName[T any](t *txn, c *state.Catalog[T], name string) *record.Error {
	if other, err := query.Find(t.View, c, name); err == nil {
		return record.Exists.Errorf(record.ReasonNameTaken,
			"%s has that name already; choose another, or rename that first", record.AsNamed(other))
	}
	return checkNameFree(t, c, name)
}

// patch copies the fields that an update mask names.
func patch[T any](to, from *T, fields ...string) *record.Error {
	for _, field := range fields {
		if !codec.Patch(to, from, field) {
			return unknownField(field)
		}
	}
	return nil
}

// ignoreNotFound passes on why a deletion cannot be made. That there is nothing to delete is no reason.
func (t *txn) ignoreNotFound(err *record.Error) *record.Error {
	if err.Code != record.NotFound || !t.HasFormat(2) {
		return err
	}
	t.result.Repeated = true
	return nil
}

// mayChange checks the caller's right to edit a record that it sees, and ifRevision.
func (t *txn) mayChange(r record.Named, ifRevision uint64) *record.Error {
	if !t.MayEdit(r) {
		return record.Denied.Errorf(record.ReasonNotYours, "%s is only shared with tenant %q; a cluster admin can change it", r, t.Tenant)
	}
	return checkRevision(r, r.GetMeta().Revision, ifRevision)
}

// assignAccess checks whom a record is for, given what it was before (nil if it
// is new). What a tenant makes in the public space is assigned to that tenant.
func (t *txn) assignAccess(m, before *record.Meta) *record.Error {
	var was record.Access
	switch {
	case before != nil:
		was = before.Access
	case m.Space == record.PublicSpace && !t.Admin:
		if was.Tenant = t.Tenant; m.Tenant == "" {
			m.Tenant = t.Tenant
		}
	}
	switch {
	case m.Access == was:
	case m.Space != record.PublicSpace:
		return record.Invalid.Errorf(record.ReasonInvalidField,
			"assignedTo and shared mean something only in the public space; leave them out")
	case !t.Admin:
		return record.Denied.Errorf(record.ReasonAdminOnly, "only a cluster admin can set assignedTo or shared")
	case m.Shared && m.Tenant != "":
		return record.Invalid.Errorf(record.ReasonInvalidField,
			"%q cannot be both shared and assigned to one tenant; clear one of the two", m.Name)
	case m.Tenant != "":
		_, err := query.Find(t.View, t.Tenants, m.Tenant)
		return err
	}
	return nil
}
