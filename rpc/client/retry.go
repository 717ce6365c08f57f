package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

const (
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = time.Second
)

// run makes rounds of the endpoints, with a growing pause between them, until
// the call has a final answer or is out of time.
func (c *call) run(caller context.Context) (connect.AnyResponse, error) {
	if err := dial.Ended(caller); err != nil {
		return nil, interrupted(err, nil)
	}
	if !c.repeatable {
		// Init on a second node could found a second cluster.
		result := c.ask(caller, c.client.endpoints.configured[0])
		if result.err != nil && dial.Ended(caller) != nil {
			return nil, interrupted(dial.Ended(caller), nil)
		}
		return result.response, result.err
	}

	ctx, cancel := context.WithDeadline(caller, c.began.Add(MaxRetry))
	defer cancel()
	lastRound := c.began.Add(c.client.config.RetryFor)
	var bestError error
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		response, again, err := c.round(ctx)
		if err == nil || !again && dial.Ended(ctx) == nil {
			return response, err
		}
		// An attempt that was cut off says less than the failure before it.
		if dial.Ended(ctx) == nil || bestError == nil || Detail(err) != nil {
			bestError = err
		}
		pause := backoff/2 + rand.N(backoff/2)
		if !again || time.Until(lastRound) < pause || !dial.Sleep(ctx, pause) {
			break
		}
	}
	if err := dial.Ended(caller); err != nil {
		return nil, interrupted(err, bestError)
	}
	return nil, bestError
}

// round tries each endpoint once, until one gives a final answer. After a
// failure, again tells whether another round could do better.
func (c *call) round(ctx context.Context) (response connect.AnyResponse, again bool, err error) {
	var tried round
	order := c.client.endpoints.list()
	if c.first != nil {
		order = slices.Insert(slices.DeleteFunc(slices.Clone(order), func(u *url.URL) bool { return u == c.first.endpoint }), 0,
			c.first.endpoint)
	}
	for _, endpoint := range order {
		result := c.ask(ctx, endpoint)
		if !transient(result.err) && !misdirected(result.err) {
			return result.response, false, result.err
		}
		tried = append(tried, failure{endpoint, result.err, result.connected})
		// A caller with a short deadline must leave a hung node too, or it
		// would never get past it. One that cancels has learnt nothing, and
		// a slow driver is no fault of the node's.
		if !errors.Is(ctx.Err(), context.Canceled) && Reason(result.err) != allotv1.ReasonDriverPending {
			c.client.endpoints.leave(endpoint)
		}
		if dial.Ended(ctx) != nil {
			break
		}
	}
	return nil, !tried.final() && (!c.client.config.FailFast || !tried.unreachable()), tried.bestError()
}

// interrupted is the error of a call whose context ended with cause.
func interrupted(cause, bestError error) error {
	if errors.Is(cause, context.Canceled) {
		return connect.NewError(connect.CodeCanceled, cause)
	}
	if bestError != nil {
		cause = fmt.Errorf("%w: %s", cause, Message(bestError))
	}
	return connect.NewError(connect.CodeDeadlineExceeded, cause)
}

// A failure is how one endpoint let a call or a stream down.
type failure struct {
	endpoint  *url.URL
	err       error
	connected bool
}

// A round has the failures of consecutive endpoints.
type round []failure

// untried returns the first of endpoints that the round has not had, or nil.
func (r round) untried(endpoints []*url.URL) *url.URL {
	for _, endpoint := range endpoints {
		if !slices.ContainsFunc(r, func(f failure) bool { return f.endpoint == endpoint }) {
			return endpoint
		}
	}
	return nil
}

// unreachable reports whether no endpoint took a connection.
func (r round) unreachable() bool {
	return !slices.ContainsFunc(r, func(f failure) bool { return f.connected })
}

// final reports whether a whole round shows that another would be in vain. Nodes
// keep different amounts of the past, so one WATCH_TOO_OLD counts only once the
// others have been asked. Those that are down are not waited for: they come back
// with less.
func (r round) final() bool {
	return TooOld(r.bestError()) || !slices.ContainsFunc(r, func(f failure) bool { return transient(f.err) })
}

// bestError is the failure that says most, or nil if there was none. A node's refusal says more than silence.
func (r round) bestError() error {
	var answer, silence error
	for _, f := range r {
		switch {
		case TooOld(f.err):
			return f.err
		case Detail(f.err) != nil:
			if answer == nil || transient(f.err) {
				answer = f.err
			}
		case silence == nil:
			silence = errors.Unwrap(f.err)
		default:
			silence = fmt.Errorf("%w; %w", silence, errors.Unwrap(f.err))
		}
	}
	if answer != nil || silence == nil {
		return answer
	}
	return connect.NewError(connect.CodeUnavailable, silence)
}
