package keystone

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
)

const maxTokenBytes = 4096

// Keystone has two token formats. A Fernet token begins with its version and the high
// bytes of a time, and the other is a JWT with claims of OpenStack's own.
var (
	fernetPattern = regexp.MustCompile(`^gAAAAA[\w-]+={0,2}$`)
	jwtPattern    = regexp.MustCompile(`^[\w.-]+$`)
)

type source struct{ cache *cache }

// Authenticate sends Keystone nothing that was meant for another service.
func (s source) Authenticate(ctx context.Context, credential string) (auth.Identity, error) {
	if len(credential) > maxTokenBytes || !fernetPattern.MatchString(credential) && !isKeystoneJWT(credential) {
		return auth.Identity{}, auth.ErrOtherKind
	}
	return s.cache.get(ctx, credential)
}

func isKeystoneJWT(credential string) bool {
	var claims struct {
		Methods []string `json:"openstack_methods"`
	}
	return idp.Peek(credential, &claims) && claims.Methods != nil && jwtPattern.MatchString(credential)
}

// token is Keystone's description of one. Its is_admin_project is left out on purpose:
// that can be true of every project in a cloud that names no admin project.
type token struct {
	Expiry  time.Time `json:"expires_at"`
	User    entity
	Project *entity
	System  struct{ All bool }
	Roles   []struct{ Name string }
	// Binding is there for a token that an OAuth 2.0 client got by mutual TLS.
	Binding *idp.Binding `json:"oauth2_credential"`
}

// entity is a user or a project.
type entity struct {
	ID, Name string
	Domain   struct{ Name string }
}

// fullName returns DOMAIN/NAME, or the id if another could have the same.
func (e *entity) fullName() string {
	if e.Name == "" || e.Domain.Name == "" || strings.Contains(e.Domain.Name, "/") {
		return e.ID
	}
	return e.Domain.Name + "/" + e.Name
}

type mapping struct {
	tenants                 idp.Tenants
	roles                   idp.Roles
	adminProject, adminRole string
}

func (m *mapping) identity(t *token) (identity auth.Identity, err error) {
	var roles []string
	for _, role := range t.Roles {
		roles = append(roles, role.Name)
	}
	admin := m.adminRole != "" && slices.Contains(roles, m.adminRole)
	identity = auth.Identity{Subject: idp.Subject("keystone", t.User.fullName()), Expiry: t.Expiry}
	if identity.Thumbprint, err = t.Binding.Certificate(); err != nil {
		return auth.Identity{}, err
	}
	switch {
	case t.System.All && admin:
		identity.Tenant, identity.Role = record.Default, record.ClusterAdmin
		return identity, nil
	case t.Project == nil:
		return auth.Identity{}, idp.Refuse("the Keystone token is not scoped to a project; get one that is")
	case admin && (m.adminProject == t.Project.ID || m.adminProject == t.Project.fullName()):
		identity.Role = record.ClusterAdmin
	default:
		if identity.Role, identity.Limits, err = m.roles.Highest(roles); err != nil {
			return auth.Identity{}, err
		}
		if identity.Role == 0 {
			return auth.Identity{}, idp.Refuse("none of the user's roles on the project gives a role here; ask the cloud's admin for one")
		}
	}
	if identity.Tenant, err = m.tenants.Of(t.Project.ID, t.Project.fullName()); err != nil {
		return auth.Identity{}, err
	}
	return identity, nil
}
