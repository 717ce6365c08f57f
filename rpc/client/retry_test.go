package client_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func TestWriteFailsOverWithOneRequestID(t *testing.T) {
	for name, fault := range map[string]reply{
		"no quorum": noQuorum, "leader lost": leaderLost, "overloaded": overloaded, "wrong cluster": wrongCluster,
		"hangs up": hangUp, "cut short": cutShort, "bad gateway": badGateway,
	} {
		t.Run(name, func(t *testing.T) {
			bad, good := newFake(t, fault), newFake(t, ok)
			c := newClient(t, client.Config{}, closedPort(t), bad.url, good.url)
			must(t, write(t.Context(), c))
			must(t, write(t.Context(), c))

			if n := len(bad.seen()); n != 1 {
				t.Fatalf("the failed node was asked %d times, want once", n)
			}
			id := func(f *fake, i int) string { return f.seen()[i].(*allotv1.AllocateRequest).GetRequestId() }
			if id(bad, 0) == "" || id(bad, 0) != id(good, 0) || id(good, 0) == id(good, 1) {
				t.Errorf("ids: first try %q, retry %q, next call %q", id(bad, 0), id(good, 0), id(good, 1))
			}
		})
	}
}

func TestFailsOverFromAHungNode(t *testing.T) {
	t.Parallel()
	c := newClient(t, client.Config{AttemptTimeout: 500 * time.Millisecond}, newFake(t, hang).url, newFake(t, ok).url)
	must(t, write(t.Context(), c))
}

func TestShortDeadlineLeavesAHungNode(t *testing.T) {
	hung := newFake(t, hang)
	c := newClient(t, client.Config{AttemptTimeout: time.Hour}, hung.url, newFake(t, ok).url)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := read(ctx, c); !errors.Is(err, context.DeadlineExceeded) || connect.CodeOf(err) != connect.CodeDeadlineExceeded {
		t.Fatalf("got %v, want the deadline", err)
	}
	must(t, read(t.Context(), c))
}

func TestSpentContextSendsNothingAndKeepsTheNode(t *testing.T) {
	first, second := newFake(t, ok), newFake(t, ok)
	c := newClient(t, client.Config{}, first.url, second.url)
	must(t, write(t.Context(), c))
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if err := write(ctx, c); !errors.Is(err, context.DeadlineExceeded) || client.MaybeApplied(err) {
		t.Errorf("got %v, maybe applied %v", err, client.MaybeApplied(err))
	}
	must(t, write(t.Context(), c))
	if len(first.seen()) != 2 || len(second.seen()) != 0 {
		t.Errorf("the nodes saw %d and %d requests, want 2 and 0", len(first.seen()), len(second.seen()))
	}
}

func TestRetriesOneNodeUntilItRecovers(t *testing.T) {
	node := newFake(t, noQuorum, overloaded, hangUp, ok)
	must(t, write(t.Context(), newClient(t, client.Config{FailFast: true}, node.url)))
	if n := len(node.seen()); n != 4 {
		t.Errorf("made %d attempts, want 4", n)
	}
}

func TestASlowDriverDoesNotMoveTheClient(t *testing.T) {
	first, second := newFake(t, driverBusy, ok), newFake(t, ok)
	c := newClient(t, client.Config{}, first.url, second.url)
	must(t, write(t.Context(), c))
	must(t, write(t.Context(), c))
	if n := len(first.seen()); n != 2 {
		t.Errorf("the first node saw %d requests, want 2", n)
	}
}

func TestOutcomeOfAFailedWrite(t *testing.T) {
	for _, test := range []struct {
		name         string
		script       []reply
		retryFor     time.Duration
		code         connect.Code
		reason       string
		maybeApplied bool
	}{
		{name: "refusal is final", script: []reply{full, ok}, code: connect.CodeResourceExhausted, reason: "SUBNET_FULL"},
		{name: "wrong cluster is final", script: []reply{wrongCluster, ok}, code: connect.CodeFailedPrecondition, reason: "WRONG_CLUSTER"},
		{name: "another program", script: []reply{notAllot, ok}, code: connect.CodeUnimplemented},
		{
			name: "refused until time is up", script: []reply{noQuorum}, retryFor: 100 * time.Millisecond, code: connect.CodeUnavailable,
			reason: "NO_QUORUM",
		},
		{
			name: "retries off", script: []reply{overloaded, ok}, retryFor: client.NoRetry, code: connect.CodeResourceExhausted,
			reason: "OVERLOADED",
		},
		{
			name: "unknown then refused", script: []reply{leaderLost, noQuorum, full}, code: connect.CodeResourceExhausted,
			reason: "SUBNET_FULL", maybeApplied: true,
		},
		{
			name: "pending then refused", script: []reply{driverBusy, noQuorum, full}, code: connect.CodeResourceExhausted,
			reason: "SUBNET_FULL",
		},
		{
			name: "pending then driver down", script: []reply{driverBusy, driverDown, ok}, code: connect.CodeUnavailable,
			reason: "DRIVER_UNAVAILABLE",
		},
		{
			name: "pending then turned away", script: []reply{driverBusy, wrongCluster}, code: connect.CodeFailedPrecondition,
			reason: "WRONG_CLUSTER", maybeApplied: true,
		},
		{
			name: "lost then pending", script: []reply{hangUp, driverBusy, full}, code: connect.CodeResourceExhausted,
			reason: "SUBNET_FULL", maybeApplied: true,
		},
		{name: "attempts cut short", script: []reply{tooLate, brokenOff, full}, code: connect.CodeResourceExhausted, reason: "SUBNET_FULL"},
		{name: "late in doubt", script: []reply{lateInDoubt}, retryFor: client.NoRetry, code: connect.CodeUnavailable, maybeApplied: true},
		{name: "off in doubt", script: []reply{offInDoubt}, retryFor: client.NoRetry, code: connect.CodeUnavailable, maybeApplied: true},
		{name: "only the attempt's deadline", script: []reply{tooLate}, retryFor: client.NoRetry, code: connect.CodeUnavailable},
		{name: "proxy error", script: []reply{badGateway}, retryFor: client.NoRetry, code: connect.CodeUnavailable, maybeApplied: true},
		{name: "hangs up", script: []reply{hangUp}, retryFor: client.NoRetry, code: connect.CodeUnavailable, maybeApplied: true},
		{name: "cut short", script: []reply{cutShort}, retryFor: client.NoRetry, code: connect.CodeUnavailable, maybeApplied: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := newFake(t, test.script...)
			err := write(t.Context(), newClient(t, client.Config{RetryFor: test.retryFor}, node.url))
			if connect.CodeOf(err) != test.code || client.Reason(err) != test.reason || client.MaybeApplied(err) != test.maybeApplied {
				t.Errorf("got %v with reason %q, maybe applied %v", err, client.Reason(err), client.MaybeApplied(err))
			}
			if sent := node.seen()[0].(*allotv1.AllocateRequest).GetRequestId(); client.RequestID(err) != sent {
				t.Errorf("RequestID = %q, but %q was sent", client.RequestID(err), sent)
			}
		})
	}
}

func TestNoConnectionMeansNotApplied(t *testing.T) {
	first, second := closedPort(t), closedPort(t)
	ctx, cancel := context.WithTimeout(t.Context(), client.MaxRetry/2) // spent only if it does not fail fast
	defer cancel()
	err := write(ctx, newClient(t, client.Config{FailFast: true}, first, second))
	if !errors.Is(err, client.ErrUnreachable) || connect.CodeOf(err) != connect.CodeUnavailable || client.MaybeApplied(err) {
		t.Fatalf("got %v, maybe applied %v", err, client.MaybeApplied(err))
	}
	if !strings.Contains(err.Error(), first) || !strings.Contains(err.Error(), second) {
		t.Errorf("%q does not name both endpoints", err)
	}
}

func TestANodesAnswerOutranksSilence(t *testing.T) {
	c := newClient(t, client.Config{RetryFor: client.NoRetry}, newFake(t, noQuorum).url, newFake(t, wrongCluster).url, closedPort(t))
	if err := write(t.Context(), c); client.Reason(err) != "NO_QUORUM" {
		t.Errorf("got %v, want NO_QUORUM", err)
	}
}

func TestAnAttemptThatWasCutShortFailsOver(t *testing.T) {
	for name, cut := range map[string]reply{"late": tooLate, "late in doubt": lateInDoubt, "off": brokenOff, "off in doubt": offInDoubt} {
		t.Run(name, func(t *testing.T) {
			once := client.Config{RetryFor: client.NoRetry}
			must(t, write(t.Context(), newClient(t, once, newFake(t, cut).url, newFake(t, ok).url)))
			must(t, read(t.Context(), newClient(t, once, newFake(t, cut).url, newFake(t, ok).url)))
			err := write(t.Context(), newClient(t, once, newFake(t, noQuorum).url, newFake(t, cut).url))
			if client.Reason(err) != "NO_QUORUM" {
				t.Errorf("got %v, want the other node's NO_QUORUM", err)
			}
		})
	}
}

func TestCancelInFlight(t *testing.T) {
	for name, test := range map[string]struct {
		call         func(context.Context, *client.Client) error
		maybeApplied bool
	}{"write": {write, true}, "read": {read, false}} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			node := newFake(t, func(request context.Context, w http.ResponseWriter) (*allotv1.ResponseHeader, error) {
				cancel()
				return hang(request, w)
			})
			err := test.call(ctx, newClient(t, client.Config{}, node.url))
			if !errors.Is(err, context.Canceled) || client.MaybeApplied(err) != test.maybeApplied {
				t.Errorf("got %v, maybe applied %v", err, client.MaybeApplied(err))
			}
		})
	}
}

func TestInitGoesOnceToTheFirstEndpoint(t *testing.T) {
	first, second := newFake(t, hangUp), newFake(t, ok)
	c := newClient(t, client.Config{}, first.url, second.url)
	_, err := c.Status(t.Context(), &allotv1.StatusRequest{})
	must(t, err)
	if _, err := c.Init(t.Context(), &allotv1.InitRequest{}); !client.MaybeApplied(err) {
		t.Errorf("got %v, want an unknown outcome", err)
	}
	if len(first.seen()) != 2 || len(second.seen()) != 1 {
		t.Errorf("the first node saw %d requests and the second %d, want 2 and 1", len(first.seen()), len(second.seen()))
	}
}
