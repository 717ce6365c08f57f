package oidc

import (
	"encoding/json"
	"strings"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
)

// claims is a JSON object.
type claims map[string]json.RawMessage

// at returns the texts at a path of names joined by dots. A name may hold dots itself,
// as "https://example.com/roles" does, and the longest name that is there wins.
func (c claims) at(path string) []string {
	if value, ok := c[path]; ok {
		return texts(value)
	}
	for i := strings.LastIndexByte(path, '.'); i >= 0; i = strings.LastIndexByte(path[:i], '.') {
		var inner claims
		if json.Unmarshal(c[path[:i]], &inner) == nil {
			return inner.at(path[i+1:])
		}
	}
	return nil
}

// texts reads a string, a number or a list of them, and leaves out all else.
func texts(value json.RawMessage) (found []string) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
	}
	for _, item := range items {
		var text string
		if json.Unmarshal(item, &text) != nil {
			_ = json.Unmarshal(item, (*json.Number)(&text)) // It stays empty if this is no number either.
		}
		if text != "" {
			found = append(found, text)
		}
	}
	return found
}

// mapping turns verified claims into an identity.
type mapping struct {
	subjectClaim, tenantClaim, rolesClaim string
	// tenant, if set, is everybody's.
	tenant  string
	tenants idp.Tenants
	roles   idp.Roles
}

func (m *mapping) identity(c claims) (identity auth.Identity, err error) {
	subject := c.at(m.subjectClaim)
	if len(subject) != 1 {
		return auth.Identity{}, idp.Refuse("the claim %q must name one caller", m.subjectClaim)
	}
	identity.Subject = idp.Subject("oidc", subject[0])

	var binding *idp.Binding
	if cnf, ok := c["cnf"]; ok && json.Unmarshal(cnf, &binding) != nil {
		return auth.Identity{}, idp.Refuse("the token's cnf claim is malformed")
	}
	if identity.Thumbprint, err = binding.Certificate(); err != nil {
		return auth.Identity{}, err
	}

	roles := c.at(m.rolesClaim)
	if m.rolesClaim == "scope" || m.rolesClaim == "scp" { // In any other claim, a space is part of a name.
		roles = strings.Fields(strings.Join(roles, " "))
	}
	if identity.Role, identity.Limits, err = m.roles.Highest(roles); err != nil {
		return auth.Identity{}, err
	}
	if identity.Role == 0 {
		return auth.Identity{}, idp.Refuse("nothing in the claim %q gives a role here; ask the issuer's admin for one", m.rolesClaim)
	}

	switch tenant := c.at(m.tenantClaim); {
	case m.tenant != "":
		identity.Tenant = m.tenant
	case len(tenant) == 1:
		if identity.Tenant, err = m.tenants.Of(tenant[0]); err != nil {
			return auth.Identity{}, err
		}
	case len(tenant) == 0 && identity.Role == record.ClusterAdmin:
		identity.Tenant = record.Default
	default:
		return auth.Identity{}, idp.Refuse("the claim %q must name one tenant, and names %d", m.tenantClaim, len(tenant))
	}
	return identity, nil
}
