package fsm

import "fmt"

// Result is the outcome of a command. Each operation says which fields it sets.
type Result struct {
	// Revision is the cluster's revision just after the command.
	Revision uint64 `cbor:"1,keyasint"`
	// Err is set if the command was refused. Nothing else is, then.
	Err      *Error   `cbor:"2,keyasint,omitzero"`
	Created  bool     `cbor:"3,keyasint,omitzero"`
	Holdings Holdings `cbor:"4,keyasint,omitzero"`
	Subnet   *Subnet  `cbor:"5,keyasint,omitzero"`
}

// DecodeResult decodes one of the outcomes of [Machine.Apply].
func DecodeResult(outcome []byte) (*Result, error) {
	result := new(Result)
	if err := decode(outcome, result); err != nil {
		return nil, fmt.Errorf("outcome %w", err)
	}
	return result, nil
}
