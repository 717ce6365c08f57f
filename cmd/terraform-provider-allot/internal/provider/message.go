package provider

import (
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/cmd/internal/duration"
)

// nameOf returns a field's name as an attribute. Terraform keeps "count" for itself.
func nameOf(field protoreflect.FieldDescriptor) string {
	switch {
	case field.Name() != "count":
		return string(field.Name())
	case field.Kind() == protoreflect.StringKind:
		return "total"
	}
	return "address_count"
}

func fieldsOf(message protoreflect.MessageDescriptor) (fields []protoreflect.FieldDescriptor) {
	for i := range message.Fields().Len() {
		fields = append(fields, message.Fields().Get(i))
	}
	return fields
}

// enumNames returns such names as "tenant-admin" for ROLE_TENANT_ADMIN, by number. Zero has the empty one.
func enumNames(enum protoreflect.EnumDescriptor) []string {
	values := enum.Values()
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	names := make([]string, values.Len())
	for i := 1; i < len(names); i++ {
		name := strings.TrimPrefix(string(values.ByNumber(protoreflect.EnumNumber(i)).Name()), prefix)
		names[i] = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	}
	return names
}

// encode sets the fields of message that from has a known value for.
func encode(message protoreflect.Message, from object) error {
	for _, field := range fieldsOf(message.Descriptor()) {
		value := from[nameOf(field)]
		if value == nil || value == (unknown{}) {
			continue
		}
		if err := encodeField(message, field, value); err != nil {
			return fmt.Errorf("%s: %w", nameOf(field), err)
		}
	}
	return nil
}

func encodeField(message protoreflect.Message, field protoreflect.FieldDescriptor, value any) error {
	switch {
	case field.IsMap():
		for key, item := range as[object](value) {
			if item != nil {
				message.Mutable(field).Map().Set(protoreflect.ValueOfString(key).MapKey(), protoreflect.ValueOfString(text(item)))
			}
		}
	case field.IsList():
		list := message.Mutable(field).List()
		for _, item := range as[[]any](value) {
			encoded, err := encodeValue(field, list.NewElement(), item)
			if err != nil {
				return err
			}
			list.Append(encoded)
		}
	default:
		encoded, err := encodeValue(field, message.NewField(field), value)
		if err != nil {
			return err
		}
		message.Set(field, encoded)
	}
	return nil
}

func encodeValue(field protoreflect.FieldDescriptor, blank protoreflect.Value, value any) (protoreflect.Value, error) {
	number := as[int64](value)
	switch field.Kind() {
	case protoreflect.MessageKind:
		if field.Message().Name() == "Duration" {
			length, err := duration.Parse(text(value))
			return protoreflect.ValueOfMessage(durationpb.New(length).ProtoReflect()), err
		}
		return blank, encode(blank.Message(), as[object](value))
	case protoreflect.EnumKind:
		names := enumNames(field.Enum())
		for i, name := range names {
			if name == value {
				return protoreflect.ValueOfEnum(protoreflect.EnumNumber(i)), nil
			}
		}
		return blank, fmt.Errorf("%q is not one of %s", value, strings.Join(names[1:], ", "))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(as[bool](value)), nil
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(int32(number)), within(number, math.MinInt32, math.MaxInt32)
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOfUint32(uint32(number)), within(number, 0, math.MaxUint32)
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOfUint64(uint64(number)), within(number, 0, math.MaxInt64)
	}
	return protoreflect.ValueOfString(text(value)), nil
}

func within(number, least, most int64) error {
	if number < least || number > most {
		return fmt.Errorf("%d is not between %d and %d", number, least, most)
	}
	return nil
}

// decode gives every field its value, which is nil only for a message that is not set.
func decode(message protoreflect.Message) object {
	out := object{}
	for _, field := range fieldsOf(message.Descriptor()) {
		switch value := message.Get(field); {
		case field.IsMap():
			entries := object{}
			for key, item := range value.Map().Range {
				entries[key.String()] = decodeValue(field.MapValue(), item)
			}
			out[nameOf(field)] = entries
		case field.IsList():
			list := []any{}
			for i := range value.List().Len() {
				list = append(list, decodeValue(field, value.List().Get(i)))
			}
			out[nameOf(field)] = list
		case field.Message() == nil || message.Has(field):
			out[nameOf(field)] = decodeValue(field, value)
		}
	}
	return out
}

func decodeValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch field.Kind() {
	case protoreflect.MessageKind:
		switch message := value.Message().Interface().(type) {
		case *durationpb.Duration:
			return message.AsDuration().String()
		case *timestamppb.Timestamp:
			return message.AsTime().Format(time.RFC3339)
		}
		return decode(value.Message())
	case protoreflect.EnumKind:
		if names := enumNames(field.Enum()); int(value.Enum()) < len(names) {
			return names[value.Enum()]
		}
		return fmt.Sprint(value.Enum())
	case protoreflect.Int32Kind:
		return value.Int()
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		return int64(value.Uint())
	}
	return value.Interface()
}
