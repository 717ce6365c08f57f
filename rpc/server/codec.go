package server

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/internal/fastpb"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
)

// strictDecoding replaces Connect's codecs, which drop unknown fields: a
// misspelt "address" would turn into a request for any address at all.
func strictDecoding() []connect.HandlerOption {
	json := strictCodec{
		// Scripts can rely on "created": false and on empty lists being there.
		marshal: protojson.MarshalOptions{EmitDefaultValues: true}.MarshalAppend,
		unmarshal: func(data []byte, m proto.Message) error {
			if len(bytes.TrimSpace(data)) == 0 {
				return nil
			}
			return protojson.Unmarshal(data, m)
		},
		countParts: func(data []byte) int { return bytes.Count(data, []byte("{")) },
	}
	binary := strictCodec{marshal: fastpb.Append, unmarshal: fastpb.Unmarshal, countParts: countFields}
	return []connect.HandlerOption{json.named("json"), json.named("json; charset=utf-8"), binary.named("proto")}
}

func countFields(data []byte) (count int) {
	for ; len(data) > 0; count++ {
		_, _, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		data = data[size:]
	}
	return count
}

// complaintField carries a decoding error inside the message that it concerns.
// Connect would send a codec's error without a reason and past all interceptors,
// so the codec succeeds and checkDecoded raises the error instead.
const complaintField = protowire.MaxValidNumber

type strictCodec struct {
	name       string
	marshal    func([]byte, proto.Message) ([]byte, error)
	unmarshal  func([]byte, proto.Message) error
	countParts func([]byte) int
}

func (c strictCodec) named(name string) connect.HandlerOption {
	c.name = name
	return connect.WithCodec(c)
}

func (c strictCodec) Name() string { return c.name }

func (c strictCodec) Marshal(value any) ([]byte, error) { return c.MarshalAppend(nil, value) }

func (c strictCodec) MarshalAppend(dst []byte, value any) ([]byte, error) {
	m, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is no protobuf message", value)
	}
	return c.marshal(dst, m)
}

func (c strictCodec) Unmarshal(data []byte, value any) error {
	m, ok := value.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is no protobuf message", value)
	}
	var err error
	// A batch far past its limit is not decoded, which would take a hundred times its size.
	if _, ok := m.(operationList); ok && c.countParts(data) > 16*operationLimit(m) {
		err = fmt.Errorf("it has far more than %d operations", operationLimit(m))
	} else {
		err = c.unmarshal(data, m)
	}
	if err != nil {
		proto.Reset(m)
		tag := protowire.AppendTag(nil, complaintField, protowire.BytesType)
		m.ProtoReflect().SetUnknown(protowire.AppendString(tag, err.Error()))
	}
	return nil
}

// checkDecoded refuses a request that did not decode, or that has a field which
// this release does not know.
func checkDecoded(m protoreflect.Message) *apierr.Error {
	if f := checkKnown(m); f != nil {
		return f
	}
	for _, field := range nestedFields(m.Descriptor()) {
		if !m.Has(field) {
			continue
		}
		if f := checkNested(m.Get(field), field.IsList()); f != nil {
			return f
		}
	}
	return nil
}

// nestedByMessage caches nestedFields.
var nestedByMessage sync.Map

// nestedFields returns the fields that hold a message or a list of them.
func nestedFields(message protoreflect.MessageDescriptor) (nested []protoreflect.FieldDescriptor) {
	if known, ok := nestedByMessage.Load(message); ok {
		return known.([]protoreflect.FieldDescriptor)
	}
	for i := range message.Fields().Len() {
		if field := message.Fields().Get(i); field.Message() != nil && !field.IsMap() {
			nested = append(nested, field)
		}
	}
	nestedByMessage.Store(message, nested)
	return nested
}

// checkKnown is checkDecoded without the messages inside m.
func checkKnown(m protoreflect.Message) *apierr.Error {
	unknown := m.GetUnknown()
	if len(unknown) == 0 {
		return nil
	}
	number, _, size := protowire.ConsumeTag(unknown)
	if number == complaintField {
		complaint, _ := protowire.ConsumeString(unknown[size:])
		return malformed(m.Descriptor(), complaint)
	}
	return apierr.New(connect.CodeInvalidArgument, record.ReasonUnknownField,
		"%s has no field number %d; the client may be newer than this server", m.Descriptor().Name(), number)
}

func checkNested(value protoreflect.Value, isList bool) *apierr.Error {
	if !isList {
		return checkDecoded(value.Message())
	}
	for i := range value.List().Len() {
		if f := checkDecoded(value.List().Get(i).Message()); f != nil {
			return f
		}
	}
	return nil
}

func malformed(message protoreflect.MessageDescriptor, complaint string) *apierr.Error {
	// The library varies the space after its prefix on purpose.
	complaint = strings.TrimSpace(strings.TrimPrefix(complaint, "proto:"))
	if strings.Contains(complaint, "): unknown field ") {
		return apierr.New(connect.CodeInvalidArgument, record.ReasonUnknownField, "not a valid %s: %.300s", message.Name(), complaint)
	}
	return apierr.New(connect.CodeInvalidArgument, record.ReasonMalformed, "not a valid %s: %s", message.Name(),
		apitext.ExplainJSON(fmt.Sprintf("%.300s", complaint)))
}
