package plugin

import (
	"errors"
	"fmt"

	"connectrpc.com/connect"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/allot-ipam/allot/rpc/allotv1"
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
	case allotv1.ReasonOverloaded, allotv1.ReasonRateLimited, allotv1.ReasonAllocationPaused, allotv1.ReasonAddressCooling:
		return types.ErrTryAgainLater, "try again later"
	case allotv1.ReasonDraining:
		return codeExhausted, "no address is left"
	case allotv1.ReasonHoldsOther, allotv1.ReasonIsLease:
		return codeConflict, "the attachment holds other addresses"
	case allotv1.ReasonAddressTaken, allotv1.ReasonAddressReserved, allotv1.ReasonAddressExcluded,
		allotv1.ReasonAddressIsGateway, allotv1.ReasonAddressUnusable, allotv1.ReasonAddressOutsideSubnet:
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
