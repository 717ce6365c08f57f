package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/allot-ipam/allot/rpc/internal/dial"
	"github.com/allot-ipam/allot/rpc/secret"
	"github.com/allot-ipam/allot/rpc/textfile"
)

const (
	// MaxRetry is the longest that any call takes. The cluster remembers a
	// requestId for twice as long, so no retry can be taken for a new write.
	MaxRetry = 30 * time.Second

	// NoRetry, as Config.RetryFor, has a call try each endpoint at most once.
	NoRetry time.Duration = -1

	// A node gives up on a quorum within five seconds, so one that is silent
	// for longer is stuck or cut off.
	defaultAttemptTimeout = 6 * time.Second
)

// Config describes a cluster and how to call it. Only Endpoints is required.
type Config struct {
	// Endpoints are the API addresses of nodes, each a URL or host:port. Calls
	// go to the first until it fails, then stay with the next that answers.
	Endpoints []string

	// TLS configures https connections, and makes host:port mean https. Without it,
	// https URLs are checked against the system's authorities. See [Config.LoadCredentials].
	TLS *tls.Config

	// Token is the bearer credential of every call: one of allot's own, or one from
	// an identity service that the cluster trusts.
	Token string

	// TokenSource, in place of Token, is asked before every request, from many
	// goroutines at once, so it should cache. A request may serve several calls, so the
	// token must not depend on the context's values. An error from it ends the call.
	TokenSource func(context.Context) (string, error)

	// InsecureToken lets the token go over plain http to hosts other than loopback.
	// Without it, New refuses such an endpoint and discovery learns none.
	InsecureToken bool

	// Discover has the client learn the members' advertised URLs in the background,
	// until Close, and prefer a healthy node nearby. It then keeps to the first
	// cluster that it finds, as if ClusterID were set. If any of Endpoints is https,
	// only https URLs are learnt.
	Discover bool

	// Region, with Discover, puts the healthy nodes of that region before nearer ones.
	Region string

	// Tenant and Space fill in requests that leave those fields empty. The space of ListChanges is a filter, and is left alone.
	Tenant, Space string

	// ClusterID, if set, makes the nodes of any other cluster refuse every call.
	ClusterID string

	// RetryFor is how long after its start a call may begin another round of the
	// endpoints. The default, and the most, is MaxRetry. See also NoRetry.
	RetryFor time.Duration

	// AttemptTimeout is how long one node may take to answer before the next is
	// tried, on top of a request's own wait. The default is six seconds.
	AttemptTimeout time.Duration

	// FailFast ends a call after a round in which no endpoint took a connection,
	// instead of waiting for one to start. It suits interactive programs.
	FailFast bool

	// NoMerge gives each call a request of its own. By default, calls of Allocate, Release,
	// Renew and Lookup that are made while another is under way travel together as a Batch.
	// Such a call is still sent if its context ends first, and does not pass on the context's values.
	NoMerge bool

	// Logger is told when Follow loses a stream and when it has another. The
	// default discards that.
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	if c.RetryFor > MaxRetry {
		return c, fmt.Errorf("RetryFor is %s, but a later retry could repeat a write: give at most %s", c.RetryFor, MaxRetry)
	}
	if c.AttemptTimeout < 0 {
		return c, fmt.Errorf("AttemptTimeout is %s: give a positive time, or zero for the default", c.AttemptTimeout)
	}
	if !isHeaderWord(c.ClusterID) {
		return c, fmt.Errorf("%q is not a cluster id: copy the clusterId from the header of any response", c.ClusterID)
	}
	if c.Region != "" && !c.Discover {
		return c, fmt.Errorf("the region %q has no effect without Discover: set both, or neither", c.Region)
	}
	if c.Token != "" {
		if c.TokenSource != nil {
			return c, errors.New("both Token and TokenSource are set: give one")
		}
		if err := checkToken(c.Token); err != nil {
			return c, err
		}
	}
	c.RetryFor = cmp.Or(c.RetryFor, MaxRetry)
	c.AttemptTimeout = cmp.Or(c.AttemptTimeout, defaultAttemptTimeout)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c, nil
}

// exposesToken reports whether calling endpoint would put the token on a network in
// the clear, without the caller's consent.
func (c Config) exposesToken(endpoint *url.URL) bool {
	return (c.Token != "" || c.TokenSource != nil) && !dial.Protected(endpoint) && !c.InsecureToken
}

func (c Config) parseEndpoints() ([]*url.URL, error) {
	if len(c.Endpoints) == 0 {
		return nil, errors.New("no server is given: name at least one, such as http://127.0.0.1:7420")
	}
	endpoints := make([]*url.URL, len(c.Endpoints))
	for i, text := range c.Endpoints {
		endpoint, ok := dial.Parse(strings.TrimSpace(text), c.TLS != nil)
		if !ok {
			return nil, fmt.Errorf("server %q is not an address: give host:port or a URL such as http://127.0.0.1:7420", text)
		}
		if c.exposesToken(endpoint) {
			return nil, fmt.Errorf("%w to %s: use https", ErrPlainToken, endpoint)
		}
		endpoints[i] = endpoint
	}
	return endpoints, nil
}

// maxTokenBytes is more than a node takes in a request's headers.
const maxTokenBytes = 64 << 10

// LoadCredentials sets TLS from a file of PEM certificates, and TokenSource from a
// file with one token. An empty name leaves that part of c as it is.
//
// Only the authorities in caFile are trusted, and it is read once. tokenFile is read
// again for every request, so it can be replaced under a running program. While it
// is missing or holds no token, as in the middle of a rewrite, the last one is used.
func (c *Config) LoadCredentials(caFile, tokenFile string) error {
	if caFile != "" {
		certificates, err := os.ReadFile(caFile)
		if err != nil {
			return fmt.Errorf("read the CA file: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("the CA file %s holds no PEM certificate: give the cluster's ca.pem", caFile)
		}
		c.TLS = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	if tokenFile == "" {
		return nil
	}
	last, err := ReadToken(tokenFile)
	if err != nil {
		return err
	}
	info, err := os.Stat(tokenFile)
	again := err == nil && info.Mode().IsRegular() // A pipe can be read only once.
	var mu sync.Mutex
	c.Token, c.TokenSource = "", func(context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if again {
			if token, err := ReadToken(tokenFile); err == nil {
				last = token
			}
		}
		return last, nil
	}
	return nil
}

// ReadToken returns the token in a file, without the white space around it.
func ReadToken(path string) (string, error) {
	if secret.WellFormed(path) {
		return "", errors.New("a token was given in place of a file's name: put it in a file")
	}
	text, err := textfile.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the token file: %w", err)
	}
	token := strings.TrimSpace(text)
	if err := checkToken(token); err != nil {
		return "", fmt.Errorf("the token file %s: %w", path, err)
	}
	return token, nil
}

// checkToken never quotes the token.
func checkToken(token string) error {
	switch {
	case token == "":
		return errors.New("the token is empty")
	case len(token) > maxTokenBytes || !isHeaderWord(token):
		return errors.New("that is no token: give one word of printable ASCII, at most 64 KiB long")
	}
	return nil
}

func isHeaderWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// token returns what the next request is to carry, or "" if the client has no credential.
func (c *Client) token(ctx context.Context) (string, error) {
	if c.config.TokenSource == nil {
		return c.config.Token, nil
	}
	token, err := c.config.TokenSource(ctx)
	if err == nil {
		err = checkToken(token)
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoToken, err)
	}
	return token, nil
}
