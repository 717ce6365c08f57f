// Package codec turns values into the bytes that are stored and sent, and back.
//
// Most are deterministic CBOR with numbered fields. A number is never reused, and an unknown one is an
// error, so that a node stops rather than apply half of what a newer node meant.
package codec

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

var (
	// ErrDamaged marks stored or received bytes that fail their checks.
	ErrDamaged = errors.New("damaged")
	// ErrNewerFormat marks bytes that only a later release understands.
	ErrNewerFormat = errors.New("written by a newer version of allot; upgrade this node")
)

var (
	encoder = Must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic, NilContainers: cbor.NilContainerAsEmpty}.UserBufferEncMode())
	decoder = Must(cbor.DecOptions{ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode())
)

// Must is for errors that only a programming mistake can cause.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Encode cannot fail, since it is given only plain structs.
func Encode(value any) []byte {
	return Must(encoder.Marshal(value))
}

// DecodeFirst fills value from the start of data, and returns what follows.
func DecodeFirst(data []byte, value any) (rest []byte, err error) {
	rest, err = decoder.UnmarshalFirst(data, value)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return nil, fmt.Errorf("has an unknown field, so it was %w", ErrNewerFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("is %w: %w", ErrDamaged, err)
	}
	return rest, nil
}

// Decode fills value from the whole of data, which is packed if value is of such a type.
func Decode(data []byte, value any) (err error) {
	var rest []byte
	if packed, ok := value.(Packable); ok {
		rest, err = Unpack(data, packed)
	} else {
		rest, err = DecodeFirst(data, value)
	}
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("is %w: %d bytes follow its end", ErrDamaged, len(rest))
	}
	return err
}

// Same reports whether two records would be stored alike.
func Same[T any](a, b T) bool { return bytes.Equal(Encode(a), Encode(b)) }
