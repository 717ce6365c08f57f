// Package oidc accepts the JWTs of one OpenID Connect issuer. A node verifies them itself,
// with the issuer's published keys (source.go), and reads the identity from claims (claims.go).
package oidc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
)

// Config describes the issuer. AddFlags sets the defaults, and explains each field.
type Config struct {
	Issuer, Audience, CAFile              string
	SubjectClaim, TenantClaim, RolesClaim string
	Tenant                                string
	TenantMap, RoleMap                    []string
}

// AddFlags adds the flags that begin with --oidc-.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Issuer, "oidc-issuer", "", "accept the JWTs of the OIDC issuer at this `URL`")
	flags.StringVar(&c.Audience, "oidc-audience", "", "the `value` that a JWT's aud claim must hold")
	flags.StringVar(&c.CAFile, "oidc-ca-file", "", "a `file` of the CAs that vouch for the issuer (default: the system's)")
	flags.StringVar(&c.SubjectClaim, "oidc-subject-claim", "sub", "the `claim` that names the caller")
	flags.StringVar(&c.TenantClaim, "oidc-tenant-claim", "tenant", "the `claim` that names the caller's tenant")
	flags.StringSliceVar(&c.TenantMap, "oidc-tenant-map", nil,
		"VALUE=TENANT `pairs` for the tenant claim; any other value is the tenant's name")
	flags.StringVar(&c.Tenant, "oidc-tenant", "", "put every caller in this `tenant`, whatever the claims")
	flags.StringVar(&c.RolesClaim, "oidc-roles-claim", "roles",
		"the `claim` that lists the caller's roles or groups, such as realm_access.roles")
	flags.StringSliceVar(&c.RoleMap, "oidc-role-map", []string{"reader=reader", "allocator=allocator", "tenant-admin=tenant-admin"},
		"VALUE=ROLE `pairs` for the roles claim; ROLE may also be cluster-admin, or be followed by a scope as in token create")
	cobra.CheckErr(cobra.MarkFlagFilename(flags, "oidc-ca-file"))
}

// Enabled is also true of half a configuration, so that New reports what is missing.
func (c *Config) Enabled() bool { return c.Issuer != "" || c.Audience != "" }

// New checks the configuration. It does not wait for the issuer, which may be down.
// The source keeps its keys fresh until ctx ends.
func (c *Config) New(ctx context.Context, logger *slog.Logger) (auth.Source, error) {
	return c.start(ctx, logger, time.Now, time.Tick(refreshInterval))
}

func (c *Config) start(ctx context.Context, logger *slog.Logger, now func() time.Time, ticks <-chan time.Time) (auth.Source, error) {
	if err := idp.CheckURL(c.Issuer); err != nil {
		return nil, fmt.Errorf("--oidc-issuer %w", err)
	}
	if strings.ContainsAny(c.Issuer, "?#") || strings.Contains(c.Issuer, "/.well-known/openid-configuration") {
		return nil, errors.New("--oidc-issuer must be the tokens' iss claim, " +
			"which has no query or fragment and is not the discovery document's URL")
	}
	if c.Audience == "" {
		return nil, errors.New("--oidc-issuer needs --oidc-audience, or tokens meant for any other service would work here")
	}
	mapping, err := c.mapping()
	if err != nil {
		return nil, err
	}
	client, err := idp.NewClient(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--oidc-ca-file: %w", err)
	}
	s := &source{issuer: c.Issuer, audience: c.Audience, mapping: mapping, client: client, now: now}
	s.health.Logger = logger.With("service", "oidc")
	s.keys.Fetch, s.keys.Now = s.fetchKeys, now
	s.keys.Start(nil) // So that a mistake is in the log before the first caller meets it.
	go s.refreshKeys(ctx, ticks)
	return s, nil
}

func (c *Config) mapping() (m mapping, err error) {
	m = mapping{subjectClaim: c.SubjectClaim, tenantClaim: c.TenantClaim, rolesClaim: c.RolesClaim, tenant: c.Tenant}
	if c.SubjectClaim == "" || c.TenantClaim == "" || c.RolesClaim == "" {
		return m, errors.New("--oidc-subject-claim, --oidc-tenant-claim and --oidc-roles-claim must each name a claim")
	}
	if c.Tenant != "" {
		if len(c.TenantMap) > 0 {
			return m, errors.New("--oidc-tenant leaves nothing for --oidc-tenant-map to map; give one of the two")
		}
		if err := idp.CheckTenant(c.Tenant); err != nil {
			return m, fmt.Errorf("--oidc-tenant: %w", err)
		}
	}
	if m.tenants, err = idp.ParseTenants(c.TenantMap); err != nil {
		return m, fmt.Errorf("--oidc-tenant-map: %w", err)
	}
	if m.roles, err = idp.ParseRoles(c.RoleMap, record.ClusterAdmin); err != nil {
		return m, fmt.Errorf("--oidc-role-map: %w", err)
	}
	return m, nil
}
