package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/cmd/allot/internal/contexts"
	"github.com/allot-ipam/allot/rpc/client"
)

// tokenVariable has no flag, since a command line is there for any user to read.
const tokenVariable = "ALLOT_TOKEN"

// connect returns a client that suits someone who is waiting at a terminal.
func (a *app) connect() (*client.Client, error) {
	if a.timeout <= 0 || a.timeout > client.MaxRetry {
		return nil, usagef("--timeout %s is out of range: give more than 0s and at most %s", a.timeout, client.MaxRetry)
	}
	if err := a.resolve(); err != nil {
		return nil, err
	}
	config := a.config
	config.FailFast = true
	// Leave the last round time to finish: a node's refusal says whether the
	// write was applied, and an attempt that the deadline cuts off does not.
	config.RetryFor = a.timeout / 5
	return newClient(config)
}

func newClient(config client.Config) (*client.Client, error) {
	c, err := client.New(config)
	switch {
	case errors.Is(err, client.ErrPlainToken):
		return nil, usagef("%w with --ca-file, or allow it with --insecure-token", err)
	case err != nil:
		return nil, usageError{err}
	}
	return c, nil
}

// resolve completes a.config from the credential files and the context, once. Only
// commands that call a server do it, so no other depends on those files.
func (a *app) resolve() error {
	if a.resolved {
		return nil
	}
	a.resolved = true
	// An unset shell variable must not fall back on a context's credentials.
	for _, name := range []string{"context", "ca-file", "token-file"} {
		if flag := a.flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty; give a value or leave it out", name)
		}
	}
	a.config.Token = strings.TrimSpace(os.Getenv(tokenVariable))
	if err := a.config.LoadCredentials(a.caFile, a.tokenFile); err != nil {
		return usageError{err}
	}
	if a.context == contexts.None {
		return nil
	}
	file, err := contexts.Load()
	if err != nil {
		return usageError{err}
	}
	if a.context = cmp.Or(a.context, file.Current); a.context == "" {
		return nil
	}
	saved, err := file.Get(a.context)
	if err == nil {
		err = a.inherit(saved)
	}
	if err != nil {
		return usageError{err}
	}
	return nil
}

// inherit takes from a context what flags and variables have left open.
func (a *app) inherit(saved contexts.Context) (err error) {
	c := &a.config
	if !a.flags.Changed("server") {
		c.Endpoints = saved.Servers
	}
	for name, value := range map[string]string{"tenant": saved.Tenant, "space": saved.Space, "cluster-id": saved.ClusterID} {
		if flag := a.flags.Lookup(name); !flag.Changed {
			err = errors.Join(err, flag.Value.Set(value))
		}
	}
	if saved.Token != "" && c.Token == "" && c.TokenSource == nil {
		a.tokenWithheld = slices.ContainsFunc(c.Endpoints, func(server string) bool { return !slices.Contains(saved.Servers, server) })
		if !a.tokenWithheld {
			c.Token = saved.Token
			if !a.flags.Changed("insecure-token") {
				c.InsecureToken = saved.InsecureToken
			}
		}
	}
	if c.TLS == nil && err == nil {
		if c.TLS, err = trust(saved.CA); err != nil {
			return fmt.Errorf("the CA of context %s: %w", a.context, err)
		}
	}
	return err
}

// trust returns nil for a context that has no CA.
func trust(certificates string) (config *tls.Config, _ error) {
	if certificates != "" {
		config = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !config.RootCAs.AppendCertsFromPEM([]byte(certificates)) {
			return nil, errors.New("it holds no PEM certificate: give the cluster's ca.pem")
		}
	}
	return config, nil
}
