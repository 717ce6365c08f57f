package query

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/record"
)

// Page asks for part of a list in name order.
type Page struct {
	// After is the last name of the page before.
	After string
	Limit int
	// Labels lets only those records pass that have all of them.
	Labels record.Labels
}

func (p Page) matches(v *View, r Planned) bool {
	return v.Sees(r) && r.GetMeta().Labels.Match(p.Labels)
}

// ScopeOf returns the Meta.Space that a record of that name has for the caller.
func ScopeOf[T any](v *View, c *state.Catalog[T], name string) record.SpaceID {
	switch c.Scope {
	case state.InTenant:
		return v.spaceScope(name)
	case state.InSpace:
		return v.SpaceID
	default:
		return 0
	}
}

// Find returns a record that the caller may see.
func Find[T any](v *View, c *state.Catalog[T], name string) (*T, *record.Error) {
	if r := c.Named(ScopeOf(v, c, name), name); r != nil && v.Sees(record.AsNamed(r)) {
		return r, nil
	}
	return nil, NotFound(v, c, strconv.Quote(name))
}

// NotFound says that a catalog has no record such as ref describes.
func NotFound[T any](v *View, c *state.Catalog[T], ref string) *record.Error {
	where, wayOut := "there is", "check the name, or create it"
	switch {
	case v.Limits != nil && c.Scope != state.ClusterWide:
		where, wayOut = "this credential's scope has", "check the name and the space, and see the scope with `allot whoami`"
	case c.Scope != state.InSpace:
	case v.Restricted():
		where, wayOut = `space "public" has`, fmt.Sprintf("check the name, or have it shared with tenant %q", v.Tenant)
	default:
		where, wayOut = fmt.Sprintf("space %q has", v.Space), "check the name and the space, or create it"
	}
	return record.NotFound.Errorf(c.NotFoundReason, "%s no %s %s; %s", where, c.Kind, ref, wayOut)
}

// Get returns a tenant, space, network, policy, host or driver.
func Get[T any](v *View, name string) (*T, *record.Error) {
	return Find(v, state.CatalogOf[T](v.State.State), name)
}

// List returns a page of tenants, networks, policies, hosts or drivers, and whether more follow.
func List[T any](v *View, page Page) (records []*T, more bool) {
	c := state.CatalogOf[T](v.State.State)
	after := c.After(ScopeOf(v, c, ""), page.After)
	return seq.Take(seq.Filter(after, func(r *T) bool { return page.matches(v, record.AsNamed(r)) }), page.Limit)
}

// GetTenant returns a tenant. For all but a cluster admin, there is only its own.
func (v *View) GetTenant(name string) (*record.Tenant, *record.Error) {
	if !v.Admin && name != v.Tenant {
		return nil, NotFound(v, v.Tenants, strconv.Quote(name))
	}
	return Get[record.Tenant](v, name)
}

// ListTenants returns a page of the tenants that the caller sees, and whether more follow.
func (v *View) ListTenants(page Page) (tenants []*record.Tenant, more bool) {
	if v.Admin {
		return List[record.Tenant](v, page)
	}
	if own := v.Tenants.Named(0, v.Tenant); own != nil && own.Name > page.After && page.matches(v, own) {
		tenants = append(tenants, own)
	}
	return tenants, false
}

func (v *View) spaceScope(name string) record.SpaceID {
	if name == record.Public {
		return record.PublicSpace
	}
	if tenant := v.Tenants.Named(0, v.Tenant); tenant != nil {
		return tenant.DefaultSpace
	}
	return 0
}

// SpaceNamed returns nil if there is none. A default space exists before its tenant has a record.
func (v *View) SpaceNamed(name string) *record.Space {
	scope := v.spaceScope(name)
	if scope == 0 && name == record.Default {
		return &record.Space{Meta: record.Meta{Name: record.Default}}
	}
	return v.Spaces.Named(scope, name)
}

// GetSpace returns one of the tenant's spaces, or the public one.
func (v *View) GetSpace(name string) (*record.Space, *record.Error) {
	if space := v.SpaceNamed(name); space != nil && v.reaches(space) {
		return space, nil
	}
	return Get[record.Space](v, name)
}

// ListSpaces returns a page of the tenant's spaces and the public one, and whether more follow.
func (v *View) ListSpaces(page Page) (spaces []*record.Space, more bool) {
	spaces, more = List[record.Space](v, page)
	for _, name := range []string{record.Default, record.Public} {
		space := v.SpaceNamed(name)
		if name > page.After && page.matches(v, space) && !slices.Contains(spaces, space) {
			spaces = append(spaces, space)
		}
	}
	slices.SortFunc(spaces, func(a, b *record.Space) int { return strings.Compare(a.Name, b.Name) })
	return spaces[:min(len(spaces), page.Limit)], more || len(spaces) > page.Limit
}

// SeesToken keeps a tenant's own admins from a cluster admin's token, which lies among theirs. A scoped one sees none.
func (v *View) SeesToken(k *record.Token) bool {
	return v.Limits == nil && (k.Role < record.ClusterAdmin || v.Admin)
}

// ListTokens returns up to limit of the tenant's tokens, or with all every tenant's, that
// follow a tenant and name, and whether more follow.
func (v *View) ListTokens(all bool, after record.Token, limit int) (page []*record.Token, more bool) {
	if all = all && v.Admin; !all && after.Tenant != v.Tenant {
		after = record.Token{Tenant: v.Tenant}
	}
	from := v.TokensByName.Span(&after, func(k *record.Token) bool { return all || k.Tenant == v.Tenant })
	page, more = seq.Take(seq.Filter(from, func(k *record.Token) bool { return state.TokenNameOrder(&after, k) && v.SeesToken(k) }), limit)
	for i, k := range page {
		if k.Limits != nil {
			page[i] = new(*k)
			page[i].Limits = v.CurrentLimits(k.Limits)
		}
	}
	return page, more
}
