// Package idp holds what the sources for identity providers share: a strict HTTP
// client, a value fetched at a bounded rate, and the mapping of foreign names to allot's.
package idp

import (
	"context"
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

// Pause is the least time between the end of one fetch of a value and the start of the next.
const Pause = 5 * time.Second

// Fetched is a value that callers may ask to have fetched again. Since strangers can make
// them ask, fetches run one at a time and a Pause apart.
type Fetched[T any] struct {
	// Fetch returns a new value, or nil if it fails.
	Fetch func(context.Context) *T
	Now   func() time.Time

	mu      sync.Mutex
	value   *T
	tried   time.Time
	running chan struct{} // closed when the fetch ends; nil if there is none
}

// Latest returns the last value that was fetched, or nil.
func (f *Fetched[T]) Latest() *T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.value
}

// Newer returns a later value than seen, and fetches one if need be. It returns nil if
// that fails, if it is too soon to try, or if ctx ends.
func (f *Fetched[T]) Newer(ctx context.Context, seen *T) *T {
	if done := f.Start(seen); done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	if value := f.Latest(); value != seen {
		return value
	}
	return nil
}

// Start is Newer without the wait. It returns what to wait for, if anything.
func (f *Fetched[T]) Start(seen *T) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.value != seen {
		return nil
	}
	if f.running == nil && f.Now().Sub(f.tried) >= Pause {
		f.running = make(chan struct{})
		go f.run()
	}
	return f.running
}

func (f *Fetched[T]) run() {
	// No caller's context: others wait for the same fetch.
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	value := f.Fetch(ctx)

	f.mu.Lock()
	defer f.mu.Unlock()
	if value != nil {
		f.value = value
	}
	close(f.running)
	f.running, f.tried = nil, f.Now()
}
