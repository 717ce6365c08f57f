package record

import (
	"fmt"

	"github.com/allot-ipam/allot/fsm/internal/codec"
)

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
	// Step is that of a transaction which was refused, counted from 1.
	Step uint32 `cbor:"4,keyasint,omitzero" since:"2"`
	// Explanation is set by a lookup that finds no holder. It is not remembered, so a transaction has only the message.
	Explanation *Explanation `cbor:"-"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal with this code.
func (c Code) Errorf(reason, format string, args ...any) *Error {
	return &Error{Code: c, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// StepMessage returns the message of a transaction's refusal, given that of its operation at an index.
func StepMessage(index, steps int, message string) string {
	return fmt.Sprintf("step %d of %d (operations[%d]) was refused, so nothing was changed: %s", index+1, steps, index, message)
}

var (
	// ErrDamaged marks stored or received bytes that fail their checks.
	ErrDamaged = codec.ErrDamaged
	// ErrNewerFormat marks bytes that only a later release understands.
	ErrNewerFormat = codec.ErrNewerFormat
)
