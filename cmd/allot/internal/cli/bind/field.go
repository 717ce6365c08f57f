package bind

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/internal/duration"
	"github.com/allot-ipam/allot/rpc/allotv1"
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
	suggest    func(kind string) cobra.CompletionFunc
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

// Check makes the field refuse the values that check does.
func (f *Field) Check(check func(text string) error) {
	parse := f.parse
	f.parse = func(text string) (any, error) {
		if err := check(text); err != nil {
			return nil, err
		}
		return parse(text)
	}
}

// CompleteAs has shells complete the field with the names of a kind of record.
func (f *Field) CompleteAs(kind string) { f.complete = f.suggest(kind) }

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

var errEmpty = errors.New("it is empty; give a value or leave it out")

func (f *Field) Set(text string) error {
	// On the wire an empty value is the same as none, so an unset shell variable
	// in "release --owner vm --address $A" would release all that vm holds.
	if text == "" && !f.descriptor.HasPresence() {
		return errEmpty
	}
	if f.Name == "grow-by" { // It stands beside --keep-free, which needs the slash.
		text = strings.TrimPrefix(text, "/")
	}
	if !f.repeats() {
		value, err := f.parse.value(text)
		// Likewise "--count 0" would take an address, and "--if-revision 0" check nothing.
		if err == nil && slices.Contains([]string{"count", "if-revision", "prefix-length"}, f.Name) && value.Uint() == 0 {
			return errors.New("it is zero; give 1 or more, or leave it out")
		}
		// And "--vlan 0" would give no VLAN, or take one away.
		if err == nil && (f.Name == "vlan" || f.Name == "vni") && value.Uint() == 0 {
			return fmt.Errorf("%ss begin at 1; to have none, leave it out, or update with --clear %s", strings.ToUpper(f.Name), f.Name)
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

// parserFor returns nil for a type that no request has needed.
func parserFor(descriptor protoreflect.FieldDescriptor) (kind string, parse parser) {
	switch descriptor.Kind() {
	case protoreflect.StringKind:
		return "string", func(text string) (any, error) { return text, nil }
	case protoreflect.BoolKind:
		return "bool", parseBool
	case protoreflect.Int32Kind:
		return "number", signed[int32]
	case protoreflect.Int64Kind:
		return "number", signed[int64]
	case protoreflect.Uint32Kind:
		return "number", unsigned[uint32](math.MaxUint32)
	case protoreflect.Uint64Kind:
		return "number", unsigned[uint64](math.MaxUint64)
	case protoreflect.EnumKind:
		return strings.Join(enumWords(descriptor.Enum()), "|"), enumParser(descriptor.Enum())
	case protoreflect.MessageKind:
		switch descriptor.Message().FullName() {
		case "google.protobuf.Duration":
			return "duration", parseDuration
		case "google.protobuf.Timestamp":
			return "time", parseTime
		case "allot.v1.Route":
			return "route", parseRoute
		case "allot.v1.Sharer":
			return "member", parseMember
		}
	}
	return "", nil
}

func parseBool(text string) (any, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return nil, errors.New("give true or false")
	}
	return value, nil
}

func unsigned[T uint32 | uint64](most T) parser {
	return func(text string) (any, error) {
		value, err := strconv.ParseUint(text, 10, 64)
		if errors.Is(err, strconv.ErrRange) || value > uint64(most) {
			return nil, errors.New("it is too large")
		}
		if err != nil {
			return nil, errors.New("give a whole number that is not negative")
		}
		return T(value), nil
	}
}

func signed[T int32 | int64](text string) (any, error) {
	value, err := strconv.ParseInt(text, 10, 64)
	if errors.Is(err, strconv.ErrRange) || int64(T(value)) != value {
		return nil, errors.New("it is too far from zero")
	}
	if err != nil {
		return nil, errors.New("give a whole number")
	}
	return T(value), nil
}

func parseDuration(text string) (any, error) {
	length, err := duration.Parse(text)
	return durationpb.New(length), err
}

// parseTime insists on a zone: a guess that is hours off would name the wrong holder.
func parseTime(text string) (any, error) {
	text = strings.TrimSpace(text)
	if age, relative := strings.CutSuffix(text, "ago"); relative {
		length, err := duration.Parse(strings.TrimSpace(age))
		return timestamppb.New(time.Now().Add(-length)), err
	}
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	compact := strings.NewReplacer(" ", "", "UTC", "Z", "GMT", "Z").Replace(strings.ToUpper(text))
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if moment, err := time.Parse(clock+zone, compact); err == nil {
				return timestamppb.New(moment), nil
			}
		}
		if _, err := time.Parse(clock, compact); err == nil {
			return nil, errors.New("it has no time zone; add Z for UTC, or an offset such as +02:00")
		}
	}
	return nil, errors.New(`give a time such as 2026-03-01T14:30:00Z, or an age such as "2h ago"`)
}

// parseRoute only splits: the server judges addresses.
func parseRoute(text string) (any, error) {
	destination, via, routed := strings.Cut(text, "=")
	if destination == "" || routed && via == "" {
		return nil, errors.New("give CIDR=NEXT_HOP, or a CIDR alone if it is on the link")
	}
	return &allotv1.Route{Destination: destination, Via: via}, nil
}

// parseMember cuts at the last "=", so that an owner may have one.
func parseMember(text string) (any, error) {
	member := &allotv1.Sharer{Owner: text}
	if i := strings.LastIndex(text, "="); i >= 0 {
		member.Owner, member.Interface = text[:i], text[i+1:]
	}
	if member.GetOwner() == "" {
		return nil, errors.New("give OWNER or OWNER=INTERFACE")
	}
	return member, nil
}

func enumParser(enum protoreflect.EnumDescriptor) parser {
	return func(text string) (any, error) {
		words := enumWords(enum)
		for i, word := range words {
			if strings.EqualFold(text, word) {
				return enum.Values().Get(i + 1).Number(), nil
			}
		}
		return nil, fmt.Errorf("use %s", strings.Join(words, " or "))
	}
}

// enumWords spells an enum's values for people, so that CONSISTENCY_LOCAL is
// "local". The first value, which is always the unspecified one, is left out.
func enumWords(enum protoreflect.EnumDescriptor) []string {
	if enum == nil {
		return nil
	}
	values := enum.Values()
	var words []string
	for i := 1; i < values.Len(); i++ {
		words = append(words, render.Spell(enum, values.Get(i).Number()))
	}
	return words
}
