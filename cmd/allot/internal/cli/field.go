package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// A field is a pflag.Value that writes into a request.
type field struct {
	name       string
	holder     func() protoreflect.Message
	descriptor protoreflect.FieldDescriptor
	kind       string // what help shows after the flag
	parse      parser // for one value or one element
}

type parser func(text string) (protoreflect.Value, error)

func newField(name string, holder func() protoreflect.Message, descriptor protoreflect.FieldDescriptor) *field {
	f := &field{name: name, holder: holder, descriptor: descriptor}
	element := descriptor
	if descriptor.IsMap() {
		element = descriptor.MapValue()
	}
	f.kind, f.parse = parserFor(element)
	mustf(f.parse != nil, "%s: no flag takes a %s; add it to parserFor", descriptor.FullName(), element.Kind())
	return f
}

func (f *field) repeats() bool { return f.descriptor.IsList() || f.descriptor.IsMap() }

// String is the default that help shows: none, since defaults are the server's.
func (f *field) String() string { return "" }

func (f *field) Type() string {
	switch {
	case f.descriptor.IsMap():
		return "key=value"
	case f.descriptor.IsList():
		return f.kind + "s"
	}
	return f.kind
}

func (f *field) Set(text string) error {
	// On the wire an empty value is the same as none, so an unset shell variable
	// in "release --owner vm --address $A" would release all that vm holds.
	if text == "" && !f.descriptor.HasPresence() {
		return errors.New("it is empty; give a value or leave it out")
	}
	if !f.repeats() {
		value, err := f.parse(text)
		// Likewise "--count 0" would take an address, and "--if-revision 0" check nothing.
		if err == nil && (f.name == "count" || f.name == "if-revision") && value.Uint() == 0 {
			return errors.New("it is zero; give 1 or more, or leave it out")
		}
		if err == nil {
			f.holder().Set(f.descriptor, value)
		}
		return err
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.LazyQuotes, reader.TrimLeadingSpace, reader.FieldsPerRecord = true, true, -1
	lines, err := reader.ReadAll()
	if err != nil {
		return err
	}
	for _, items := range lines {
		for _, item := range items {
			if err := f.add(item); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *field) add(item string) error {
	var key string
	if f.descriptor.IsMap() {
		var ok bool
		if key, item, ok = strings.Cut(item, "="); !ok {
			return fmt.Errorf("%q is not key=value", key)
		}
	}
	value, err := f.parse(item)
	if err != nil {
		return err
	}
	if collection := f.holder().Mutable(f.descriptor); f.descriptor.IsMap() {
		collection.Map().Set(protoreflect.ValueOfString(key).MapKey(), value)
	} else {
		collection.List().Append(value)
	}
	return nil
}

// parserFor returns nil for a type that no request has needed.
func parserFor(descriptor protoreflect.FieldDescriptor) (kind string, parse parser) {
	switch descriptor.Kind() {
	case protoreflect.StringKind:
		return "string", func(text string) (protoreflect.Value, error) { return protoreflect.ValueOfString(text), nil }
	case protoreflect.BoolKind:
		return "bool", parseBool
	case protoreflect.Uint32Kind:
		return "number", unsigned[uint32](math.MaxUint32)
	case protoreflect.Uint64Kind:
		return "number", unsigned[uint64](math.MaxUint64)
	case protoreflect.EnumKind:
		return strings.Join(choices(descriptor.Enum()), "|"), enumParser(descriptor.Enum())
	default:
		return "", nil
	}
}

func parseBool(text string) (protoreflect.Value, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return protoreflect.Value{}, errors.New("give true or false")
	}
	return protoreflect.ValueOfBool(value), nil
}

func unsigned[T uint32 | uint64](most T) parser {
	return func(text string) (protoreflect.Value, error) {
		value, err := strconv.ParseUint(text, 10, 64)
		if errors.Is(err, strconv.ErrRange) || value > uint64(most) {
			return protoreflect.Value{}, errors.New("it is too large")
		}
		if err != nil {
			return protoreflect.Value{}, errors.New("give a whole number that is not negative")
		}
		return protoreflect.ValueOf(T(value)), nil
	}
}

func enumParser(enum protoreflect.EnumDescriptor) parser {
	return func(text string) (protoreflect.Value, error) {
		words := choices(enum)
		for i, word := range words {
			if strings.EqualFold(text, word) {
				return protoreflect.ValueOfEnum(enum.Values().Get(i + 1).Number()), nil
			}
		}
		return protoreflect.Value{}, fmt.Errorf("use %s", strings.Join(words, " or "))
	}
}

// choices spells an enum's values for people, so that CONSISTENCY_LOCAL is
// "local". The first value, which is always the unspecified one, is left out.
func choices(enum protoreflect.EnumDescriptor) []string {
	if enum == nil {
		return nil
	}
	values := enum.Values()
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	var words []string
	for i := 1; i < values.Len(); i++ {
		word := strings.TrimPrefix(string(values.Get(i).Name()), prefix)
		words = append(words, strings.ToLower(strings.ReplaceAll(word, "_", "-")))
	}
	return words
}
