package bind

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A Field is a pflag.Value that writes into a request.
type Field struct {
	Name       string
	path       string // from the request down: "subnet.options.mtu"
	holder     func() protoreflect.Message
	descriptor protoreflect.FieldDescriptor
	kind       string // what help shows after the flag
	parse      parser // for one value or one element
	complete   cobra.CompletionFunc
}

// A parser returns a value of the Go type that the generated code has for the field.
type parser func(text string) (any, error)

func (p parser) value(text string) (protoreflect.Value, error) {
	value, err := p(text)
	if message, ok := value.(proto.Message); ok {
		value = message.ProtoReflect()
	}
	return protoreflect.ValueOf(value), err
}

func newField(name, path string, holder func() protoreflect.Message, descriptor protoreflect.FieldDescriptor) *Field {
	f := &Field{Name: name, path: path, holder: holder, descriptor: descriptor}
	element := descriptor
	if descriptor.IsMap() {
		element = descriptor.MapValue()
	}
	f.kind, f.parse = parserFor(element)
	mustf(f.parse != nil, "%s: no flag takes a %s; add it to parserFor", descriptor.FullName(), element.Kind())
	return f
}

// FromFile makes the flag take a file's name, and the field what read finds in that file.
func (f *Field) FromFile(read func(path string) (string, error)) {
	f.kind, f.complete = "file", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	f.parse = func(path string) (any, error) { return read(path) }
}

func (f *Field) repeats() bool { return f.descriptor.IsList() || f.descriptor.IsMap() }

// String is the default that help shows: none, since defaults are the server's.
func (f *Field) String() string { return "" }

func (f *Field) Type() string {
	switch {
	case f.descriptor.IsMap():
		return "key=value"
	case f.descriptor.IsList() && f.descriptor.Enum() == nil:
		return f.kind + "s"
	}
	return f.kind
}

func (f *Field) Set(text string) error {
	// On the wire an empty value is the same as none, so an unset shell variable
	// in "release --owner vm --address $A" would release all that vm holds.
	if text == "" && !f.descriptor.HasPresence() {
		return errors.New("it is empty; give a value or leave it out")
	}
	if !f.repeats() {
		value, err := f.parse.value(text)
		// Likewise "--count 0" would take an address, and "--if-revision 0" check nothing.
		if err == nil && slices.Contains([]string{"count", "if-revision", "prefix-length"}, f.Name) && value.Uint() == 0 {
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

func (f *Field) add(item string) error {
	var key string
	if f.descriptor.IsMap() {
		var ok bool
		if key, item, ok = strings.Cut(item, "="); !ok {
			return fmt.Errorf("%q is not key=value", key)
		}
	}
	value, err := f.parse.value(item)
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
