package fsm

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

var (
	encoder = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic, NilContainers: cbor.NilContainerAsEmpty}.UserBufferEncMode())
	decoder = must(cbor.DecOptions{ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode())
)

// must is for errors that only a programming mistake can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// encode cannot fail, since it is given only this package's plain structs.
func encode(value any) []byte {
	return must(encoder.Marshal(value))
}

// decodeFirst fills value from the start of data, and returns what follows.
func decodeFirst(data []byte, value any) (rest []byte, err error) {
	rest, err = decoder.UnmarshalFirst(data, value)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return nil, fmt.Errorf("has an unknown field, so it was %w", ErrNewerFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("is %w: %w", ErrDamaged, err)
	}
	return rest, nil
}

// decode fills value from the whole of data, which is packed if value is of such a type.
func decode(data []byte, value any) (err error) {
	var rest []byte
	if packed, ok := value.(packable); ok {
		rest, err = unpack(data, packed)
	} else {
		rest, err = decodeFirst(data, value)
	}
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("is %w: %d bytes follow its end", ErrDamaged, len(rest))
	}
	return err
}

// same reports whether two records would be stored alike.
func same[T any](a, b T) bool { return bytes.Equal(encode(a), encode(b)) }
