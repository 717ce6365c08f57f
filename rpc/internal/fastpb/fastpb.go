// Package fastpb encodes and decodes the messages of Allocate, Release, Renew, Lookup and Batch without reflection.
//
// It handles only what is ordinary. Any other message, an unknown field, invalid UTF-8 and malformed input all go to
// package proto, so results and errors are always that package's. vtprotobuf would let invalid UTF-8 through.
package fastpb

import "google.golang.org/protobuf/proto"

// Size is [proto.Size].
func Size(m proto.Message) int {
	if n, ok := size(m); ok {
		return n
	}
	return proto.Size(m)
}

// Append is [proto.MarshalOptions.MarshalAppend].
func Append(b []byte, m proto.Message) ([]byte, error) {
	if encoded, ok := TryAppend(b, m); ok {
		return encoded, nil
	}
	return proto.MarshalOptions{}.MarshalAppend(b, m)
}

// TryAppend is Append for an ordinary message, and else reports false. It lets b stay on the stack.
func TryAppend(b []byte, m proto.Message) ([]byte, bool) {
	var failed bool
	b, known := encode(b, m, &failed)
	return b, known && !failed
}

// Unmarshal is [proto.Unmarshal]. The result keeps no part of b, but its strings may share memory, up to 1 KiB.
func Unmarshal(b []byte, m proto.Message) error {
	if decode(b, m) {
		return nil
	}
	return proto.Unmarshal(b, m)
}
