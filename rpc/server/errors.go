package server

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// failure is an error on its way to the caller.
type failure struct {
	code    connect.Code
	reason  string
	message string
	// maybeApplied marks a write whose outcome is unknown.
	maybeApplied bool
	// header is the state that decided; nil for the node's current one.
	header *allotv1.ResponseHeader
}

func (f *failure) Error() string { return f.message }

func fail(code connect.Code, reason, format string, args ...any) *failure {
	return &failure{code: code, reason: reason, message: fmt.Sprintf(format, args...)}
}

var refusalCodes = map[fsm.Code]connect.Code{
	fsm.Invalid:         connect.CodeInvalidArgument,
	fsm.NotFound:        connect.CodeNotFound,
	fsm.Exists:          connect.CodeAlreadyExists,
	fsm.Exhausted:       connect.CodeResourceExhausted,
	fsm.Precondition:    connect.CodeFailedPrecondition,
	fsm.Denied:          connect.CodePermissionDenied,
	fsm.Unauthenticated: connect.CodeUnauthenticated,
	fsm.TooOld:          connect.CodeOutOfRange,
	fsm.Unavailable:     connect.CodeUnavailable,
	fsm.Aborted:         connect.CodeAborted,
}

// refused passes on what the state machine decided.
func refused(err *fsm.Error, header *allotv1.ResponseHeader) *failure {
	return &failure{
		code: refusalCodes[err.Code], reason: err.Reason, message: err.Message, header: header,
		// This refusal is not remembered, so a copy that forwarding sent earlier could still apply.
		maybeApplied: err.Reason == "OVERLOADED",
	}
}

// classify gives any error a code and a reason. One that it does not know could
// have struck at any point, so a write's outcome is unknown.
func classify(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if unavailable, ok := errors.AsType[*cluster.UnavailableError](err); ok {
		f := fail(connect.CodeUnavailable, "NO_QUORUM", "%v", err)
		f.maybeApplied = unavailable.MaybeApplied
		return f
	}
	if refusal, ok := errors.AsType[*cluster.RefusalError](err); ok {
		if refusal.Reason == cluster.ReasonNoSuchMember {
			return fail(connect.CodeNotFound, refusal.Reason, "%v", err)
		}
		return fail(connect.CodeFailedPrecondition, refusal.Reason, "%v", err)
	}
	var f *failure
	switch {
	case errors.Is(err, cluster.ErrOverloaded):
		return fail(connect.CodeResourceExhausted, "OVERLOADED", "%v", err)
	case errors.Is(err, cluster.ErrAlreadyInitialized):
		return fail(connect.CodeFailedPrecondition, "ALREADY_INITIALIZED", "%v", err)
	case errors.Is(err, cluster.ErrCommandRefused):
		return fail(connect.CodeFailedPrecondition, "COMMAND_REFUSED", "%v", err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		f = givenUp(err)
	default:
		f = fail(connect.CodeInternal, "INTERNAL", "%v", err)
	}
	f.maybeApplied = true
	return f
}

// givenUp is the failure of a call whose context ended with cause.
func givenUp(cause error) *failure {
	if errors.Is(cause, context.DeadlineExceeded) {
		return fail(connect.CodeDeadlineExceeded, "DEADLINE_EXCEEDED", "the caller's deadline passed; allow more time, or ask another node")
	}
	return fail(connect.CodeCanceled, "CANCELED", "the caller gave up")
}

// blameCaller corrects a failure whose wait the caller cut short. Each wait, be it for a quorum, a
// revision, a driver or an identity service, ends as unavailable, but says nothing of the cluster
// unless it ran its course. What the replicated state decided stands.
func blameCaller(ctx context.Context, f *failure) *failure {
	if ctx.Err() == nil || f.code != connect.CodeUnavailable || f.header.GetClusterId() != "" {
		return f
	}
	own := givenUp(ctx.Err())
	own.maybeApplied, own.header = f.maybeApplied, f.header
	return own
}

// wireError turns any error into what the caller gets. ctx is the call's.
func (s *Server) wireError(ctx context.Context, err error, isWrite bool) *connect.Error {
	f, detail := s.describe(ctx, err, isWrite)
	wire := connect.NewError(f.code, errors.New(strings.ToValidUTF8(f.message, "?")))
	if packed, err := connect.NewErrorDetail(detail); err == nil {
		wire.AddDetail(packed)
	}
	return wire
}

func (s *Server) describe(ctx context.Context, err error, isWrite bool) (*failure, *allotv1.ErrorDetail) {
	f := blameCaller(ctx, classify(err))
	if f.code == connect.CodeInternal {
		s.log.Error("call failed", "error", err)
	}
	detail := &allotv1.ErrorDetail{Reason: f.reason, Header: f.header}
	if detail.Header == nil {
		detail.Header = s.currentHeader()
	}
	switch {
	case isWrite && f.maybeApplied:
		detail.Outcome = allotv1.WriteOutcome_WRITE_OUTCOME_UNKNOWN
	case isWrite:
		detail.Outcome = allotv1.WriteOutcome_WRITE_OUTCOME_NOT_APPLIED
	}
	return f, detail
}
