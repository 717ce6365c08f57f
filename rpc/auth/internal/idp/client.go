// Package idp holds what the sources for identity providers share: a strict HTTP
// client, a value fetched at a bounded rate, and the mapping of foreign names to allot's.
package idp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	// Timeout bounds one exchange with a service, however many requests it takes.
	Timeout = 5 * time.Second

	maxReplyBytes = 1 << 20
	logInterval   = time.Minute
)

// CheckURL accepts an address that is safe to send secrets to and take keys from.
// Its error does not repeat the address, which may hold a password.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("must be a URL that begins with https://")
	}
	switch {
	case u.User != nil:
		return errors.New("must not hold a user name or password")
	case !dial.Protected(u):
		return errors.New("must begin with https://, unless its host is localhost or a loopback address")
	}
	return nil
}

// NewClient returns a client that follows no redirect and reads only so much of a reply.
// It trusts the certificates in caFile alone, or the system's if caFile is empty.
func NewClient(caFile string) (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		certificates, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", caFile)
		}
	}
	return &http.Client{
		Transport: bounded{&http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, TLSHandshakeTimeout: Timeout,
			MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxReplyBytes,
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

type bounded struct{ next http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

// Health logs why a service fails, which callers are not told: once a minute at most,
// and then once when it works again.
type Health struct {
	Logger *slog.Logger

	mu      sync.Mutex
	warned  time.Time
	failing bool
}

// Report takes the outcome of an exchange.
func (h *Health) Report(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err != nil && time.Since(h.warned) >= logInterval:
		h.warned, h.failing = time.Now(), true
		h.Logger.Warn("cannot use the identity service", "error", fmt.Sprintf("%.500s", err))
	case err == nil && h.failing:
		h.failing = false
		h.Logger.Info("the identity service works again")
	}
}
