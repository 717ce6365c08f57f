// Package driver calls outside IPAMs on behalf of the cluster.
//
// The state machine only records what must be asked and released. The leader's [Worker] makes
// those calls, outside any lock, and commits what came of them. Every call carries a key that
// was committed first, so a leader can repeat what the one before it began. [Worker.Sync]
// finds what slipped through: a call that arrived after its own release, or a driver's mistake.
package driver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	// maxCalls bounds the calls that one driver has in progress.
	maxCalls      = 32
	maxReplyBytes = 4 << 20
	firstPause    = 20 * time.Millisecond
	longestPause  = 500 * time.Millisecond
)

// driverStub calls one URL of a driver.
type driverStub = allotv1connect.DriverServiceClient

// Link is the way to one driver.
type Link struct {
	config    *record.Driver
	transport *http.Transport
	stubs     []driverStub
	preferred atomic.Uint32
	slots     chan struct{}
}

// Dial checks a driver's settings. It connects only when it is called.
func Dial(d *record.Driver) (*Link, error) {
	l := &Link{config: d, slots: make(chan struct{}, maxCalls), transport: &http.Transport{
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, MaxIdleConnsPerHost: maxCalls, IdleConnTimeout: time.Minute,
	}}
	if d.CA != "" {
		l.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !l.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(d.CA)) {
			return nil, errors.New("ca has no PEM certificate; give the text of the file")
		}
	}
	// A redirect could lead the token somewhere that no admin named.
	web := &http.Client{
		Transport: l.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	for _, text := range d.URLs {
		u, ok := dial.Parse(text, d.CA != "")
		if !ok {
			return nil, errors.New("each URL must look like https://ipam.example.com:7420 or be host:port, with no user or query")
		}
		if !d.Insecure && !dial.Protected(u) {
			return nil, fmt.Errorf("%s is neither https nor on loopback; use https, or set insecure", u)
		}
		l.stubs = append(l.stubs, allotv1connect.NewDriverServiceClient(web, u.String(),
			connect.WithProtoJSON(), connect.WithReadMaxBytes(maxReplyBytes), connect.WithInterceptors(bearer(d.Token))))
	}
	if len(l.stubs) == 0 {
		return nil, errors.New("it needs a URL")
	}
	return l, nil
}

func bearer(token string) connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
			if token != "" {
				req.Header().Set("Authorization", "Bearer "+token)
			}
			return next(ctx, req)
		}
	}
}

// Close drops idle connections.
func (l *Link) Close() { l.transport.CloseIdleConnections() }

// call repeats send, on each URL in turn, until it has a final answer or the driver's timeout
// has passed. Doubt says that an attempt with no final answer may have reached the driver.
func (l *Link) call(ctx context.Context, send func(context.Context, driverStub) error) (doubt bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
	defer cancel()
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
	case <-ctx.Done():
		return false, connect.NewError(connect.CodeUnavailable, errors.New("it is too slow for the calls that wait for it"))
	}
	// With another URL to try, one that hangs may not take all the time.
	timeout := l.config.Timeout / time.Duration(min(len(l.stubs), 2))
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		for range l.stubs {
			turn := l.preferred.Load()
			attempt, cancel := context.WithTimeout(ctx, timeout)
			err = send(attempt, l.stubs[int(turn)%len(l.stubs)])
			if cancel(); !transient(err) {
				return doubt, err
			}
			doubt = doubt || !unsent(err)
			if l.preferred.CompareAndSwap(turn, turn+1); ctx.Err() != nil {
				return doubt, err
			}
		}
		if !dial.Sleep(ctx, pause) {
			return doubt, err
		}
	}
}

// transient reports whether another attempt might do better.
func transient(err error) bool {
	if err == nil {
		return false
	}
	switch connect.CodeOf(err) {
	case connect.CodeUnavailable, connect.CodeUnknown, connect.CodeInternal, connect.CodeAborted, connect.CodeDeadlineExceeded,
		connect.CodeCanceled:
		return true
	}
	return client.Reason(err) == record.ReasonOverloaded || client.Reason(err) == record.ReasonRateLimited
}

func unsent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}
