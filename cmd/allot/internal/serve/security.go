package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot-ipam/allot/cmd/allot/internal/credentials"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/auth/keystone"
	"github.com/allot-ipam/allot/rpc/auth/oidc"
	"github.com/allot-ipam/allot/rpc/secret"
	"github.com/allot-ipam/allot/rpc/server"
)

// gossipKeyVariable has no flag, because a command line is no place for a secret.
const gossipKeyVariable = "ALLOT_GOSSIP_KEY"

// securityOptions are the flags that turn on encryption and authentication.
type securityOptions struct {
	dir      string
	files    credentials.Files
	oidc     oidc.Config
	keystone keystone.Config
}

// identityService is the settings of an outside source of credentials.
type identityService interface {
	AddFlags(*pflag.FlagSet)
	Enabled() bool
	New(context.Context, *slog.Logger) (auth.Source, error)
}

// services has Keystone last, as the only one that is sent the caller's credential.
func (o *securityOptions) services() []identityService {
	return []identityService{&o.oidc, &o.keystone}
}

// security is what guards a node. Any part may be missing.
type security struct {
	credentials *credentials.Set
	gossipKeys  [][]byte
	auth        *server.Auth
}

type fileFlag struct {
	name  string
	path  *string
	usage string
}

func (o *securityOptions) fileFlags() []fileFlag {
	return []fileFlag{
		{"node-ca", &o.files.CA, "PEM `file` of the CAs that sign nodes' certificates"},
		{"node-cert", &o.files.Cert, "PEM `file` of this node's certificate, for TLS between nodes and on the API"},
		{"node-key", &o.files.Key, "PEM `file` of that certificate's key"},
		{"api-cert", &o.files.APICert, "PEM `file` of another certificate for the API, such as a public one"},
		{"api-key", &o.files.APIKey, "PEM `file` of that certificate's key"},
		{"gossip-key-file", &o.files.GossipKey, "`file` of keys that encrypt gossip, one a line; or set " + gossipKeyVariable},
		{"admin-digest-file", &o.files.AdminDigest, "`file` with the SHA-256 of the first admin token, which turns on authentication"},
	}
}

func (o *securityOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dir, "credentials", "",
		"this node's `directory` from \"allot credentials create\", which turns on TLS, gossip encryption and authentication")
	cobra.CheckErr(cobra.MarkFlagDirname(flags, "credentials"))
	for _, flag := range o.fileFlags() {
		flags.StringVar(flag.path, flag.name, "", flag.usage)
		cobra.CheckErr(cobra.MarkFlagFilename(flags, flag.name))
	}
	for _, service := range o.services() {
		service.AddFlags(flags)
	}
}

// checkTyped refuses a flag of the command line that the other settings leave without effect.
func (o *securityOptions) checkTyped(typed []string) error {
	for _, idle := range []struct {
		prefix string
		when   bool
		why    string
	}{
		{"oidc-", !o.oidc.Enabled(), "without --oidc-issuer"},
		{"oidc-tenant-claim", o.oidc.Tenant != "", "beside --oidc-tenant"},
		{"keystone-", !o.keystone.Enabled(), "without --keystone-url"},
		{"keystone-user-domain", o.keystone.User == "", "without --keystone-user"},
		{"keystone-project-domain", o.keystone.Project == "", "without --keystone-project"},
		{"keystone-admin-project", o.keystone.AdminRole == "", "without a --keystone-admin-role"},
	} {
		for _, name := range typed {
			if idle.when && strings.HasPrefix(name, idle.prefix) {
				return fmt.Errorf("--%s does nothing %s: leave it out, or change the other", name, idle.why)
			}
		}
	}
	return nil
}

// resolve returns the files to use: those that flags name, or else the directory's.
func (o *securityOptions) resolve() (credentials.Files, error) {
	files := o.files
	for _, flag := range o.fileFlags() {
		if isPastedSecret(*flag.path) {
			return files, fmt.Errorf("--%s takes a file's name, and was given what looks like a secret: put that in a file", flag.name)
		}
	}
	keyInVariable := os.Getenv(gossipKeyVariable) != ""
	switch {
	case keyInVariable && files.GossipKey != "":
		return files, errors.New("both --gossip-key-file and " + gossipKeyVariable + " are set: keep one")
	case (files.APICert == "") != (files.APIKey == ""):
		return files, errors.New("--api-cert and --api-key go together: give both")
	case o.dir != "":
		in := credentials.In(o.dir)
		files.CA, files.Cert, files.Key = cmp.Or(files.CA, in.CA), cmp.Or(files.Cert, in.Cert), cmp.Or(files.Key, in.Key)
		files.AdminDigest = cmp.Or(files.AdminDigest, in.AdminDigest)
		if !keyInVariable {
			files.GossipKey = cmp.Or(files.GossipKey, in.GossipKey)
		}
	case (files.CA == "") != (files.Cert == "") || (files.Key == "") != (files.Cert == ""):
		return files, errors.New("--node-ca, --node-cert and --node-key go together: give all three, or --credentials")
	}
	return files, nil
}

// isPastedSecret finds the values that an error about a missing file must not repeat.
func isPastedSecret(path string) bool {
	if _, err := os.Lstat(path); err == nil {
		return false
	}
	_, err := credentials.ParseGossipKeys(path)
	return err == nil || secret.WellFormed(path) || strings.Contains(path, "-----BEGIN")
}

// open fails on any file that is missing or bad, so that a node never runs less guarded than it was told to.
func (o *securityOptions) open(ctx context.Context, log *slog.Logger) (s security, err error) {
	files, err := o.resolve()
	if err != nil {
		return s, err
	}
	if s.credentials, err = credentials.Open(files, log); err == nil && files.GossipKey != "" {
		s.gossipKeys, err = credentials.ReadGossipKeys(files.GossipKey)
	}
	if errors.Is(err, os.ErrNotExist) && o.dir != "" {
		return s, fmt.Errorf(`cannot load the credentials: %w; `+
			`--credentials takes one node's directory, DIR/NAME of "allot credentials create"`, err)
	} else if err != nil {
		return s, fmt.Errorf("cannot load the credentials: %w", err)
	}
	if keys := os.Getenv(gossipKeyVariable); keys != "" {
		if s.gossipKeys, err = credentials.ParseGossipKeys(keys); err != nil {
			return s, fmt.Errorf("%s: %w", gossipKeyVariable, err)
		}
	}
	var sources []auth.Source
	for _, service := range o.services() {
		if !service.Enabled() {
			continue
		}
		source, err := service.New(ctx, log)
		if err != nil {
			return s, err
		}
		sources = append(sources, source)
	}
	if files.AdminDigest != "" || len(sources) > 0 {
		s.auth = &server.Auth{Setup: s.credentials.AdminDigest, Sources: sources}
	}
	return s, nil
}

func (s security) hasPeerTLS() bool {
	server, _ := s.credentials.PeerTLS()
	return server != nil
}

// apiTLS asks callers for a certificate only if a token can be bound to one, since a browser that
// has certificates then has its user choose. A caller need show none.
func (s security) apiTLS() *tls.Config {
	config := s.credentials.APITLS()
	if config != nil && s.auth != nil && len(s.auth.Sources) > 0 {
		config.ClientAuth = tls.RequestClientCert
	}
	return config
}

func (s security) apiScheme() string {
	if s.credentials.APICertificate() != nil {
		return "https"
	}
	return "http"
}
