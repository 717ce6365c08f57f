package fsm

import (
	"fmt"
	"iter"
	"strings"
)

// Code is the broad class of a refusal.
type Code uint8

// The codes are stored in the retry memory, so their numbers are fixed.
const (
	Invalid         Code = 1
	NotFound        Code = 2
	Exists          Code = 3
	Exhausted       Code = 4
	Precondition    Code = 5
	Aborted         Code = 6
	Denied          Code = 7
	TooOld          Code = 8
	Unauthenticated Code = 9
	Unavailable     Code = 10
)

// Error is a refusal. It is an outcome like any other, reached alike on every node.
type Error struct {
	Code Code `cbor:"1,keyasint"`
	// Reason is a stable name for the cause, which programs may rely on.
	Reason string `cbor:"2,keyasint"`
	// Message names the thing, the cause and the way out.
	Message string `cbor:"3,keyasint"`
}

func (e *Error) Error() string { return e.Message }

func refuse(code Code, reason, format string, args ...any) *Error {
	return &Error{Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// checkRevision enforces an ifRevision condition, where zero means none.
func checkRevision(thing fmt.Stringer, actual, wanted uint64) *Error {
	if wanted == 0 || wanted == actual {
		return nil
	}
	return refuse(Aborted, "REVISION_MISMATCH",
		"%s is at revision %d, not %d; read it again and decide afresh", thing, actual, wanted)
}

// nameSome lists the first few of things for a message; "" if there are none.
func nameSome[T any](things iter.Seq[T], name func(T) string) string {
	const most = 3
	var names []string
	for thing := range things {
		if len(names) == most {
			return strings.Join(names, ", ") + " and more"
		}
		names = append(names, name(thing))
	}
	return strings.Join(names, ", ")
}
