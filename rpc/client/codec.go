package client

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/internal/fastpb"
)

// codec is Connect's binary codec, but faster. Only the generated clients use it, so every value is a message.
type codec struct{}

func (codec) Name() string { return "proto" }

func (c codec) Marshal(value any) ([]byte, error) { return c.MarshalAppend(nil, value) }

func (codec) MarshalAppend(dst []byte, value any) ([]byte, error) {
	return fastpb.Append(dst, value.(proto.Message))
}

func (codec) Unmarshal(data []byte, value any) error {
	if err := fastpb.Unmarshal(data, value.(proto.Message)); err != nil {
		return fmt.Errorf("unmarshal into %T: %w", value, err)
	}
	return nil
}

// usualRequestBytes is the room that a request gets on the stack.
const usualRequestBytes = 512

// clone returns a deep copy, and an empty message for a nil one.
func clone(request proto.Message) proto.Message {
	copied := request.ProtoReflect().New().Interface()
	if wire, ok := fastpb.TryAppend(make([]byte, 0, usualRequestBytes), request); ok && fastpb.Unmarshal(wire, copied) == nil {
		return copied
	}
	proto.Reset(copied)
	proto.Merge(copied, request)
	return copied
}
