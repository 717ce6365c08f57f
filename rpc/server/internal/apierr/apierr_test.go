package apierr

import (
	"context"
	"errors"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func TestOnlyTheCallersOwnContextIsBlamedOnIt(t *testing.T) {
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	late, release := context.WithDeadline(t.Context(), time.Time{})
	defer release()
	decided := func(code record.Code, reason string) error {
		return Refused(&record.Error{Code: code, Reason: reason}, &pb.ResponseHeader{ClusterId: "c1"})
	}
	for name, c := range map[string]struct {
		ctx          context.Context
		err          error
		reason       string
		maybeApplied bool
	}{
		"late, not sent":       {late, &cluster.UnavailableError{Cause: late.Err()}, "DEADLINE_EXCEEDED", false},
		"late, sent":           {late, &cluster.UnavailableError{Cause: late.Err(), MaybeApplied: true}, "DEADLINE_EXCEEDED", true},
		"gone, not sent":       {gone, &cluster.UnavailableError{Cause: gone.Err()}, "CANCELED", false},
		"gone, sent":           {gone, &cluster.UnavailableError{Cause: errors.New("no answer"), MaybeApplied: true}, "CANCELED", true},
		"gone while verified":  {gone, Anonymous(New(connect.CodeUnavailable, "CREDENTIAL_UNVERIFIABLE", "")), "CANCELED", false},
		"the node's own timer": {t.Context(), &cluster.UnavailableError{Cause: late.Err(), MaybeApplied: true}, "NO_QUORUM", true},
		"late, but refused":    {late, decided(record.Exhausted, "SUBNET_FULL"), "SUBNET_FULL", false},
		"late, but given up":   {late, decided(record.Unavailable, "DRIVER_UNAVAILABLE"), "DRIVER_UNAVAILABLE", false},
	} {
		if f := BlameCaller(c.ctx, Classify(c.err)); f.Reason != c.reason || f.MaybeApplied != c.maybeApplied {
			t.Errorf("%s: got %+v", name, *f)
		}
	}
}
