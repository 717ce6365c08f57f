package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
)

const (
	clusterIDHeader = "Allot-Cluster-Id"
	// The router replaces this URL's host on every attempt.
	routedBase = "http://allot.invalid"
	// maxJoinedBytes is the size of the transport's buffer.
	maxJoinedBytes = 4 << 10
)

// newTransport speaks HTTP/1.1 only. With a connection for each call in flight,
// a call that times out takes its dead connection with it.
func newTransport(secure *tls.Config) *http.Transport {
	if secure = secure.Clone(); secure != nil {
		secure.NextProtos = nil // The caller's may offer HTTP/2.
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols:           &protocols,
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSClientConfig:     secure,
		TLSHandshakeTimeout: 5 * time.Second,
		DisableCompression:  true, // Connect asks for it where it is wanted.
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     50 * time.Second,
	}
}

// An exchange is one HTTP request to one node. It records what Connect's error
// codes cannot tell: how far the request got.
type exchange struct {
	endpoint  *url.URL
	clusterID string                 // a pin for this request alone
	connected atomic.Bool            // while false, no byte of the request has left
	broken    atomic.Bool            // no whole response arrived
	token     atomic.Pointer[string] // what the request carried
}

type exchangeKey struct{}

// attach returns a context that steers a request through e.
func (e *exchange) attach(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(context.WithValue(ctx, exchangeKey{}, e), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { e.connected.Store(true) },
	})
}

// router sends each request to the endpoint that its context names. It follows
// no redirects.
type router struct{ client *Client }

func (r router) Do(request *http.Request) (*http.Response, error) {
	e, ok := request.Context().Value(exchangeKey{}).(*exchange)
	if !ok { // a bare Watch, which no retry loop sees
		e = &exchange{endpoint: r.client.endpoints.preferred()}
	}
	// Attempts share one header map, which an abandoned one may still be reading.
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host, request.Host = e.endpoint.Scheme, e.endpoint.Host, e.endpoint.Host
	request.URL.Path = e.endpoint.Path + request.URL.Path
	if id := cmp.Or(e.clusterID, r.client.revisions.pin()); id != "" {
		request.Header.Set(clusterIDHeader, id)
	}
	token, err := r.client.token(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // as RoundTrip would have
		}
		return nil, connect.NewError(connect.CodeUnauthenticated, err)
	}
	if token != "" {
		e.token.Store(&token)
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if err := joinBody(request); err != nil {
		return nil, err
	}
	response, err := r.client.transport.RoundTrip(request)
	if cause := tlsFailure(response, err); cause != nil {
		return nil, unavailablef("%w to %s: %w", ErrTLS, e.endpoint, cause)
	}
	if err != nil {
		e.broken.Store(true)
		return nil, err
	}
	response.Body = watchedBody{response.Body, e}
	return response, nil
}

// joinBody lets a small request leave in one write. net/http sends the headers ahead of any body that it does
// not know to be in memory, which costs both ends a system call and the node a wake-up.
func joinBody(request *http.Request) error {
	if request.ContentLength <= 0 || request.ContentLength > maxJoinedBytes {
		return nil
	}
	body := make([]byte, request.ContentLength)
	_, err := io.ReadFull(request.Body, body)
	err = errors.Join(err, request.Body.Close())
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return err
}

// tlsFailure returns the cause if a round trip shows that the two ends disagree
// about TLS, and has then closed the response. A handshake that broke off is not that.
func tlsFailure(response *http.Response, err error) error {
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("its certificate is refused: %w", cause.Err)
	}
	if cause, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(cause.RecordHeader[:]) == "HTTP/" {
		return errors.New("it speaks plain http")
	}
	// Go's TLS listener answers plain HTTP so, and a node answers HTTP/1.1 in kind.
	if err == nil && response.TLS == nil && response.StatusCode == http.StatusBadRequest && response.Proto == "HTTP/1.0" {
		_ = response.Body.Close()
		return errors.New("it speaks only https")
	}
	return nil
}

// watchedBody notices a response that is cut short.
type watchedBody struct {
	io.ReadCloser
	exchange *exchange
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.exchange.broken.Store(true)
	}
	return n, err
}
