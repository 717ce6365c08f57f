package client

import (
	"errors"
	"fmt"
	"net"
	"net/url"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// ErrUnreachable is wrapped by the error of a call whose last round found an
// endpoint that took no connection, and no node that answered.
var ErrUnreachable = errors.New("cannot connect")

// ErrTLS is wrapped by the error of a call that found a certificate it does not
// trust, or TLS at only one end. The other endpoints are tried, but waiting cures
// neither, so that alone starts no further round.
var ErrTLS = errors.New("no secure connection")

// ErrNoToken is wrapped, with the cause, by the error of a call for which
// Config.TokenSource gave no token. Its code is unauthenticated.
var ErrNoToken = errors.New("the token source failed")

// ErrPlainToken is wrapped by the error of [New] if Config.InsecureToken is needed.
var ErrPlainToken = errors.New("the token would travel unencrypted")

// errNotApplied keeps a node's word on a write, in an error that is no longer that node's.
var errNotApplied = errors.New("the write was not applied")

// callError adds to a call's last error what is known from all of its attempts.
type callError struct {
	cause        error
	maybeApplied bool
	requestID    string
}

func (e *callError) Error() string { return e.cause.Error() }
func (e *callError) Unwrap() error { return e.cause }

// MaybeApplied reports whether the write that failed with err may have taken
// effect, or may yet. It is true if any attempt had an unknown outcome, whatever
// later ones were told, unless it only waited for a driver that has since refused or
// failed. If it is false, this call changed nothing and never will.
func MaybeApplied(err error) bool {
	if failed, ok := errors.AsType[*callError](err); ok {
		return failed.maybeApplied
	}
	return Detail(err).GetOutcome() == allotv1.WriteOutcome_WRITE_OUTCOME_UNKNOWN
}

// RequestID returns the requestId of the write that failed with err, or "".
// Within 60 seconds of the first try, sending it again gives the first outcome.
func RequestID(err error) string {
	if failed, ok := errors.AsType[*callError](err); ok {
		return failed.requestID
	}
	return ""
}

// Reason returns the stable cause of err, such as [allotv1.ReasonSubnetFull]. It is "" if err
// is not a node's answer.
func Reason(err error) string {
	return Detail(err).GetReason()
}

// Detail returns what a node attached to err, or nil. Its outcome is that of one
// attempt; [MaybeApplied] speaks for the call.
func Detail(err error) *allotv1.ErrorDetail {
	cause, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return nil
	}
	for _, encoded := range cause.Details() {
		value, _ := encoded.Value() // a type that this program does not know is not ours
		if detail, ok := value.(*allotv1.ErrorDetail); ok {
			return detail
		}
	}
	return nil
}

// Message returns the text of a call's error without its code.
func Message(err error) string {
	if cause, ok := errors.AsType[*connect.Error](err); ok {
		return cause.Message()
	}
	return err.Error()
}

func unavailablef(format string, args ...any) error {
	return connect.NewError(connect.CodeUnavailable, fmt.Errorf(format, args...))
}

// explain names the endpoint in a failure that is not a node's own, and makes
// every lost or late response unavailable.
func explain(err error, e *exchange) error {
	if Detail(err) != nil || errors.Is(err, ErrTLS) || errors.Is(err, ErrNoToken) {
		return explainCutShort(err, e.endpoint)
	}
	code, text := connect.CodeOf(err), Message(err)
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		text = cause.Err.Error() // without the addresses
	}
	switch {
	case !e.connected.Load():
		return unavailablef("%w to %s: %s", ErrUnreachable, e.endpoint, text)
	case code == connect.CodeDeadlineExceeded:
		return unavailablef("%s did not answer in time", e.endpoint)
	case e.broken.Load():
		return unavailablef("%s gave no whole answer: %s", e.endpoint, text)
	}
	return connect.NewError(code, fmt.Errorf("%s answered: %s", e.endpoint, text))
}

// explainCutShort makes unavailable of a node's deadline_exceeded or canceled, and returns any other
// error as it is. The node speaks of one attempt, which the client's own patience or a proxy may have
// ended. Only the caller's context tells whether the call is over.
func explainCutShort(err error, endpoint *url.URL) error {
	var cause error
	switch Reason(err) {
	case allotv1.ReasonDeadlineExceeded:
		cause = fmt.Errorf("%s did not answer in time", endpoint)
	case allotv1.ReasonCanceled:
		cause = fmt.Errorf("the exchange with %s was broken off", endpoint)
	default:
		return err
	}
	if surelyRefused(err) {
		cause = fmt.Errorf("%w, and there %w", cause, errNotApplied)
	}
	return connect.NewError(connect.CodeUnavailable, cause)
}

// transient reports whether another node, or the same one later, may do better.
func transient(err error) bool {
	// A driver's failure is remembered under the requestId, so a repeat would get it again.
	if err == nil || errors.Is(err, ErrTLS) || Reason(err) == allotv1.ReasonDriverUnavailable {
		return false
	}
	code, reason := connect.CodeOf(err), Reason(err)
	return code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || reason == allotv1.ReasonOverloaded ||
		reason == allotv1.ReasonRateLimited
}

// misdirected reports whether an endpoint is not one of the cluster's nodes, as far
// as the client can tell. Another may be, but this one will not change.
func misdirected(err error) bool {
	return Reason(err) == allotv1.ReasonWrongCluster || errors.Is(err, ErrTLS)
}

// decided reports whether err is one of the outcomes that a driver's answer leads to. Only
// the replicated state gives these, never a node that turns an attempt away.
func decided(err error) bool {
	switch Reason(err) {
	case allotv1.ReasonDriverUnavailable, allotv1.ReasonDriverRefused, allotv1.ReasonDriverDrift, allotv1.ReasonAddressTaken,
		allotv1.ReasonSubnetFull, allotv1.ReasonOverlap, allotv1.ReasonBlockFull:
		return true
	}
	return false
}

// surelyRefused reports whether a write that was sent certainly had no effect.
// Only allot can vouch for that: a proxy says unavailable whatever happened.
func surelyRefused(err error) bool {
	if detail := Detail(err); detail != nil {
		return detail.GetOutcome() == allotv1.WriteOutcome_WRITE_OUTCOME_NOT_APPLIED
	}
	code := connect.CodeOf(err)
	return errors.Is(err, ErrTLS) || errors.Is(err, errNotApplied) ||
		code == connect.CodeUnimplemented || code == connect.CodeUnauthenticated || code == connect.CodePermissionDenied
}
