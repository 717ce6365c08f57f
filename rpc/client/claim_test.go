package client_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

type claimHandler = func(context.Context, *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error)

func claimNode(t *testing.T, handler claimHandler) string {
	server := httptest.NewServer(connect.NewUnaryHandlerSimple(allotv1connect.IpamServiceGetClaimProcedure, handler))
	t.Cleanup(server.Close)
	return server.URL
}

func claimIs(state allotv1.ClaimState, stale bool) claimHandler {
	return func(context.Context, *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
		return &allotv1.GetClaimResponse{Header: &allotv1.ResponseHeader{Stale: stale}, Claim: &allotv1.Claim{State: state}}, nil
	}
}

const (
	pending = allotv1.ClaimState_CLAIM_STATE_PENDING
	bound   = allotv1.ClaimState_CLAIM_STATE_BOUND
)

func TestAWaitLengthensTheAttemptAndARetryGetsTheRest(t *testing.T) {
	t.Parallel()
	const wait = 20 * time.Second
	type asked struct{ wait, allowed time.Duration }
	attempts := make(chan asked, 2)
	node := claimNode(t, func(ctx context.Context, request *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
		deadline, _ := ctx.Deadline()
		attempts <- asked{request.GetWait().AsDuration(), time.Until(deadline)}
		if len(attempts) == 1 {
			return nil, connect.NewError(connect.CodeUnavailable, errors.New("stopping"))
		}
		return claimIs(bound, false)(ctx, request)
	})
	_, err := newClient(t, client.Config{}, node).GetClaim(t.Context(), &allotv1.GetClaimRequest{Wait: durationpb.New(wait)})
	must(t, err)
	first, second := <-attempts, <-attempts
	if first.wait != wait || first.allowed <= first.wait || second.wait >= wait || second.allowed <= second.wait {
		t.Errorf("the attempts were %+v and %+v", first, second)
	}
}

func TestAwaitClaim(t *testing.T) {
	t.Parallel()
	missing := func(context.Context, *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("no such claim"))
	}
	lagging := func(ctx context.Context, request *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
		if request.GetConsistency() != allotv1.Consistency_CONSISTENCY_LINEARIZABLE {
			return missing(ctx, request)
		}
		return claimIs(bound, false)(ctx, request)
	}
	for name, test := range map[string]struct {
		first   claimHandler
		timeout time.Duration
		want    connect.Code // zero for success
	}{
		"leaves a node that is cut off":  {first: claimIs(pending, true), timeout: time.Minute},
		"doubts a local not_found":       {first: lagging, timeout: time.Minute},
		"believes a confirmed not_found": {first: missing, timeout: time.Minute, want: connect.CodeNotFound},
		"ends with its context": {first: claimIs(pending, false), timeout: 100 * time.Millisecond,
			want: connect.CodeDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), test.timeout)
			defer cancel()
			c := newClient(t, client.Config{}, claimNode(t, test.first), claimNode(t, claimIs(bound, false)))
			answer, err := c.AwaitClaim(ctx, &allotv1.GetClaimRequest{Owner: "vm"})
			if test.want == 0 && answer.GetClaim().GetState() != bound || test.want != 0 && connect.CodeOf(err) != test.want {
				t.Errorf("got %v, %v", answer, err)
			}
		})
	}
}
