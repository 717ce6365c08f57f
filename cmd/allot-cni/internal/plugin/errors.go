package plugin

import (
	"errors"
	"fmt"

	"connectrpc.com/connect"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/allot-ipam/allot/rpc/client"
)

// The library has no name for 50. Codes from 100 up are each plugin's own.
const (
	codeNotAvailable = 50
	codeExhausted    = 100
	codeRefused      = 101
	codeConflict     = 102
	codeNotHeld      = 103
)

func invalid(format string, args ...any) error {
	return types.NewError(types.ErrInvalidNetworkConfig, "invalid configuration", fmt.Sprintf(format, args...))
}

func invalidVariable(name, details string) error {
	return types.NewError(types.ErrInvalidEnvironmentVariables, "invalid "+name, details)
}

func cannotDecode(err error) error {
	return types.NewError(types.ErrDecodingFailure, "cannot decode the network configuration", err.Error())
}

// toCNIError gives any error its CNI code.
func toCNIError(err error) *types.Error {
	if refusal, ok := errors.AsType[*types.Error](err); ok {
		return refusal
	}
	code, summary := classify(err)
	details := client.Message(err)
	if reason := client.Reason(err); reason != "" {
		details += " (" + reason + ")"
	}
	return types.NewError(code, summary, details)
}

func classify(err error) (code uint, summary string) {
	switch client.Reason(err) {
	case "OVERLOADED", "RATE_LIMITED", "ALLOCATION_PAUSED", "ADDRESS_COOLING":
		return types.ErrTryAgainLater, "try again later"
	case "DRAINING":
		return codeExhausted, "no address is left"
	case "HOLDS_OTHER", "IS_LEASE":
		return codeConflict, "the attachment holds other addresses"
	case "ADDRESS_TAKEN", "ADDRESS_RESERVED", "ADDRESS_EXCLUDED", "ADDRESS_IS_GATEWAY", "ADDRESS_UNUSABLE", "ADDRESS_OUTSIDE_SUBNET":
		return codeRefused, "the requested address is not available"
	}
	if errors.Is(err, client.ErrTLS) { // Waiting does not cure it.
		return types.ErrInvalidNetworkConfig, "invalid configuration"
	}
	switch connect.CodeOf(err) {
	case connect.CodeUnavailable, connect.CodeDeadlineExceeded, connect.CodeAborted:
		return types.ErrTryAgainLater, "try again later"
	case connect.CodeResourceExhausted:
		return codeExhausted, "no address is left"
	case connect.CodeInvalidArgument, connect.CodeNotFound, connect.CodeFailedPrecondition,
		connect.CodeUnauthenticated, connect.CodePermissionDenied:
		return types.ErrInvalidNetworkConfig, "invalid configuration"
	}
	return types.ErrInternal, "the call to allot failed"
}
