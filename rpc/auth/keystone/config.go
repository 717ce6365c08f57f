// Package keystone accepts OpenStack Keystone's tokens. Only Keystone can verify one, so a
// node asks it as a service user (service.go), remembers the answer briefly (cache.go), and
// turns the token's project and roles into a tenant and a role (token.go).
package keystone

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/internal/idp"
	"github.com/allot-ipam/allot/rpc/textfile"
)

const (
	passwordVariable = "ALLOT_KEYSTONE_PASSWORD"
	maxCacheTime     = 5 * time.Minute
)

// Config describes Keystone and the service user. AddFlags sets the defaults, and explains each field.
type Config struct {
	URL, CAFile             string
	User, UserDomain        string
	Project, ProjectDomain  string
	ApplicationCredential   string
	PasswordFile            string
	TenantMap, RoleMap      []string
	AdminProject, AdminRole string
	CacheTime               time.Duration
}

// AddFlags adds the flags that begin with --keystone-.
func (c *Config) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.URL, "keystone-url", "", "accept the tokens of the OpenStack Keystone at this `URL`")
	flags.StringVar(&c.CAFile, "keystone-ca-file", "", "a `file` of the CAs that vouch for Keystone (default: the system's)")
	flags.StringVar(&c.User, "keystone-user", "", "the `name` of the service user that validates tokens")
	flags.StringVar(&c.UserDomain, "keystone-user-domain", "Default", "the `name` of the service user's domain")
	flags.StringVar(&c.Project, "keystone-project", "",
		"the `name` of the project that the service user logs in to (default: system scope)")
	flags.StringVar(&c.ProjectDomain, "keystone-project-domain", "Default", "the `name` of that project's domain")
	flags.StringVar(&c.ApplicationCredential, "keystone-application-credential", "",
		"the `id` of an application credential, in place of a user and project")
	flags.StringVar(&c.PasswordFile, "keystone-password-file", "",
		"a `file` with the user's password or the credential's secret (default: $"+passwordVariable+")")
	flags.StringSliceVar(&c.TenantMap, "keystone-tenant-map", nil,
		"PROJECT=TENANT `pairs`, PROJECT being an id or DOMAIN/NAME; any other project's tenant is its id")
	flags.StringSliceVar(&c.RoleMap, "keystone-role-map", []string{"reader=reader", "member=allocator", "admin=tenant-admin"},
		"KEYSTONE-ROLE=ROLE `pairs` for roles on a project; ROLE may be followed by a scope as in token create")
	flags.StringVar(&c.AdminRole, "keystone-admin-role", "admin",
		"the Keystone `role` that makes a cluster admin, on the system or the admin project; empty for none")
	flags.StringVar(&c.AdminProject, "keystone-admin-project", "",
		"the `project` whose admins are cluster admins, as an id or DOMAIN/NAME (default: none)")
	flags.DurationVar(&c.CacheTime, "keystone-cache", 30*time.Second,
		"how long a validation is trusted, and so how long a revoked token may still work")
	cobra.CheckErr(errors.Join(cobra.MarkFlagFilename(flags, "keystone-ca-file"), cobra.MarkFlagFilename(flags, "keystone-password-file")))
}

// Enabled is also true of half a configuration, so that New reports what is missing.
func (c *Config) Enabled() bool { return c.URL != "" || c.User != "" || c.ApplicationCredential != "" }

// New checks the configuration. It does not wait for Keystone, which may be down.
func (c *Config) New(_ context.Context, logger *slog.Logger) (auth.Source, error) {
	return c.start(logger, time.Now)
}

func (c Config) start(logger *slog.Logger, now func() time.Time) (auth.Source, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	m := mapping{adminRole: c.AdminRole, adminProject: c.AdminProject}
	var err error
	if m.tenants, err = idp.ParseTenants(c.TenantMap); err != nil {
		return nil, fmt.Errorf("--keystone-tenant-map: %w", err)
	}
	// A project's own people often hand out its roles, so none of them makes a cluster admin.
	if m.roles, err = idp.ParseRoles(c.RoleMap, record.TenantAdmin); err != nil {
		return nil, fmt.Errorf("--keystone-role-map: %w", err)
	}
	client, err := idp.NewClient(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--keystone-ca-file: %w", err)
	}
	keystone := newService(c, client, logger, now)
	return source{newCache(c.CacheTime, now, func(ctx context.Context, credential string) (auth.Identity, error) {
		token, err := keystone.validate(ctx, credential)
		if err != nil {
			return auth.Identity{}, err
		}
		return m.identity(token)
	})}, nil
}

func (c *Config) check() error {
	if err := idp.CheckURL(c.URL); err != nil {
		return fmt.Errorf("--keystone-url %w", err)
	}
	switch {
	case (c.User == "") == (c.ApplicationCredential == ""):
		return errors.New("--keystone-url needs either --keystone-user or --keystone-application-credential")
	case c.ApplicationCredential != "" && c.Project != "":
		return errors.New("an application credential has its own project; leave --keystone-project out")
	case c.CacheTime < time.Second || c.CacheTime > maxCacheTime:
		return fmt.Errorf("--keystone-cache is %s, and must be from 1s to %s", c.CacheTime, maxCacheTime)
	}
	_, err := c.password()
	return err
}

// password is read for each login, so that a new one needs no restart.
func (c *Config) password() (string, error) {
	password := os.Getenv(passwordVariable)
	if c.PasswordFile != "" {
		text, err := textfile.ReadFile(c.PasswordFile)
		if err != nil {
			// Without the path, which may be the password itself, given by mistake.
			return "", fmt.Errorf("cannot read the --keystone-password-file: %w", errors.Unwrap(err))
		}
		password = strings.TrimRight(text, "\n")
	}
	if password == "" {
		return "", errors.New("there is no password for Keystone; put it in the --keystone-password-file or in $" + passwordVariable)
	}
	return password, nil
}
