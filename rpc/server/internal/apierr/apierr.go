// Package apierr has the one type of error that the server answers with, and turns all others into it: refusals of the
// state machine, failures of the cluster, exceeded limits and ended contexts.
package apierr

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/limit"
)

// Error is an error on its way to the caller.
type Error struct {
	Code    connect.Code
	Reason  string
	Message string
	// MaybeApplied marks a write whose outcome is unknown.
	MaybeApplied bool
	// Header is the state that decided; nil for the node's current one.
	Header *pb.ResponseHeader
	// Step is as in [record.Error].
	Step uint32
	// Explanation is set by a lookup that finds no holder.
	Explanation *record.Explanation
}

func (f *Error) Error() string { return f.Message }

// New takes one of the reasons of package record.
func New(code connect.Code, reason, format string, args ...any) *Error {
	return &Error{Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

var refusalCodes = map[record.Code]connect.Code{
	record.Invalid:         connect.CodeInvalidArgument,
	record.NotFound:        connect.CodeNotFound,
	record.Exists:          connect.CodeAlreadyExists,
	record.Exhausted:       connect.CodeResourceExhausted,
	record.Precondition:    connect.CodeFailedPrecondition,
	record.Denied:          connect.CodePermissionDenied,
	record.Unauthenticated: connect.CodeUnauthenticated,
	record.TooOld:          connect.CodeOutOfRange,
	record.Unavailable:     connect.CodeUnavailable,
	record.Aborted:         connect.CodeAborted,
}

// Refused passes on what the state machine decided.
func Refused(err *record.Error, header *pb.ResponseHeader) *Error {
	return &Error{
		Code: refusalCodes[err.Code], Reason: err.Reason, Message: err.Message, Header: header, Step: err.Step,
		Explanation: err.Explanation,
		// This refusal is not remembered, so a copy that forwarding sent earlier could still apply.
		MaybeApplied: err.Reason == record.ReasonOverloaded,
	}
}

// Classify gives any error a code and a reason. One that it does not know could
// have struck at any point, so a write's outcome is unknown.
func Classify(err error) *Error {
	if f, ok := errors.AsType[*Error](err); ok {
		return f
	}
	if unavailable, ok := errors.AsType[*cluster.UnavailableError](err); ok {
		f := New(connect.CodeUnavailable, record.ReasonNoQuorum, "%v", err)
		f.MaybeApplied = unavailable.MaybeApplied
		return f
	}
	if refusal, ok := errors.AsType[*cluster.RefusalError](err); ok {
		if refusal.Reason == cluster.ReasonNoSuchMember {
			return New(connect.CodeNotFound, refusal.Reason, "%v", err)
		}
		return New(connect.CodeFailedPrecondition, refusal.Reason, "%v", err)
	}
	var f *Error
	switch {
	case errors.Is(err, cluster.ErrOverloaded):
		return New(connect.CodeResourceExhausted, record.ReasonOverloaded, "%v", err)
	case errors.Is(err, cluster.ErrAlreadyInitialized):
		return New(connect.CodeFailedPrecondition, record.ReasonAlreadyInitialized, "%v", err)
	case errors.Is(err, cluster.ErrCommandRefused):
		return New(connect.CodeFailedPrecondition, record.ReasonCommandRefused, "%v", err)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		f = contextEnded(err)
	default:
		f = New(connect.CodeInternal, record.ReasonInternal, "%v", err)
	}
	f.MaybeApplied = true
	return f
}

// contextEnded is the failure of a call whose context ended with cause.
func contextEnded(cause error) *Error {
	if errors.Is(cause, context.DeadlineExceeded) {
		return New(connect.CodeDeadlineExceeded, record.ReasonDeadlineExceeded,
			"the caller's deadline passed; allow more time, or ask another node")
	}
	return New(connect.CodeCanceled, record.ReasonCanceled, "the caller gave up")
}

// BlameCaller corrects a failure whose wait the caller cut short. Each wait, be it for a quorum, a
// revision, a driver or an identity service, ends as unavailable, but says nothing of the cluster
// unless it ran its course. What the replicated state decided stands.
func BlameCaller(ctx context.Context, f *Error) *Error {
	if ctx.Err() == nil || f.Code != connect.CodeUnavailable || f.Header.GetClusterId() != "" {
		return f
	}
	own := contextEnded(ctx.Err())
	own.MaybeApplied, own.Header = f.MaybeApplied, f.Header
	return own
}

// Invalid refuses one field of a request.
func Invalid(field, format string, args ...any) *Error {
	return New(connect.CodeInvalidArgument, record.ReasonInvalidField, "%s: %s", field, fmt.Sprintf(format, args...))
}

// Overloaded passes on the refusal of a limiter.
func Overloaded(exceeded *limit.ExceededError) *Error {
	if exceeded.Rate {
		return New(connect.CodeResourceExhausted, record.ReasonRateLimited, "%v", exceeded)
	}
	return New(connect.CodeResourceExhausted, record.ReasonOverloaded, "%v", exceeded)
}

// Anonymous keeps the cluster's id and revision from a caller who is not known.
func Anonymous(f *Error) *Error {
	f.Header = new(pb.ResponseHeader)
	return f
}

// Text is the message as protobuf can carry it. It may quote a request, cut in the middle of a character.
func (f *Error) Text() string { return strings.ToValidUTF8(f.Message, "?") }

// OperationError is the error as one result among those of a batch or an import.
func (f *Error) OperationError(detail *pb.ErrorDetail) *pb.OperationError {
	return &pb.OperationError{Code: f.Code.String(), Message: f.Text(), Detail: detail}
}
