package session

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/contexts"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// tokenVariable has no flag, since a command line is there for any user to read.
const tokenVariable = "ALLOT_TOKEN"

// connect returns a client that suits someone who is waiting at a terminal.
func (s *Session) connect() (*client.Client, error) {
	if s.Timeout <= 0 || s.Timeout > client.MaxRetry {
		return nil, clierr.Usagef("--timeout %s is out of range: give more than 0s and at most %s", s.Timeout, client.MaxRetry)
	}
	if err := s.Resolve(); err != nil {
		return nil, err
	}
	config := s.Config
	config.FailFast = true
	// Leave the last round time to finish: a node's refusal says whether the
	// write was applied, and an attempt that the deadline cuts off does not.
	config.RetryFor = s.Timeout / 5
	return newClient(config)
}

func newClient(config client.Config) (*client.Client, error) {
	c, err := client.New(config)
	if errors.Is(err, client.ErrPlainToken) {
		return nil, clierr.Usagef("%w with --ca-file, or allow it with --insecure-token", err)
	}
	return c, clierr.Usage(err)
}

// Resolve completes s.Config from the credential files and the context, once. Only
// commands that call a server do it, so no other depends on those files.
func (s *Session) Resolve() error {
	if s.resolved {
		return nil
	}
	s.resolved = true
	s.Config.Token = strings.TrimSpace(os.Getenv(tokenVariable))
	if err := s.Config.LoadCredentials(s.caFile, s.tokenFile); err != nil {
		return clierr.Usage(err)
	}
	if s.context == contexts.None {
		return nil
	}
	file, err := contexts.Load()
	if err != nil {
		return clierr.Usage(err)
	}
	if s.context = cmp.Or(s.context, file.Current); s.context == "" {
		return nil
	}
	saved, err := file.Get(s.context)
	if err == nil {
		err = s.inherit(saved)
	}
	return clierr.Usage(err)
}

// inherit takes from a context what flags and variables have left open.
func (s *Session) inherit(saved contexts.Context) (err error) {
	c := &s.Config
	if !s.flags.Changed("server") {
		c.Endpoints = saved.Servers
	}
	for name, value := range map[string]string{"tenant": saved.Tenant, "space": saved.Space, "cluster-id": saved.ClusterID} {
		if flag := s.flags.Lookup(name); !flag.Changed {
			err = errors.Join(err, flag.Value.Set(value))
		}
	}
	if saved.Token != "" && c.Token == "" && c.TokenSource == nil {
		s.tokenWithheld = slices.ContainsFunc(c.Endpoints, func(server string) bool { return !slices.Contains(saved.Servers, server) })
		if !s.tokenWithheld {
			c.Token = saved.Token
			if !s.flags.Changed("insecure-token") {
				c.InsecureToken = saved.InsecureToken
			}
		}
	}
	if c.TLS == nil && err == nil {
		if c.TLS, err = trust(saved.CA); err != nil {
			return fmt.Errorf("the CA of context %s: %w", s.context, err)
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

// EachServer is failover for the calls that the client does not repeat. It gives try
// a client of one server after another, each of which has timeout in which to answer. Call it within [Session.Run].
func (s *Session) EachServer(
	ctx context.Context, timeout time.Duration, try func(c *client.Client, server string) (again bool, err error),
) error {
	var failure error
	for _, server := range s.Config.Endpoints {
		only := *s
		only.Config.Endpoints, only.Config.AttemptTimeout, only.Config.Discover = []string{server}, timeout, false
		c, err := only.connect()
		if err != nil {
			return err
		}
		again, err := try(c, server)
		c.Close()
		if !again || ctx.Err() != nil {
			return err
		}
		// A node's refusal says more than another's silence.
		if client.Detail(failure) == nil || client.Detail(err) != nil {
			failure = err
		}
	}
	return failure
}

// IsNodeFailure reports whether a failure is one node's, so that another may do better.
func IsNodeFailure(err error) bool {
	code := connect.CodeOf(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || client.Reason(err) == allotv1.ReasonWrongCluster
}
