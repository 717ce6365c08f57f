package fsm

import (
	"reflect"
	"slices"
	"strconv"
)

// CommandFormat is the newest format that this release knows. A cluster takes up a format once
// every member knows it, and until then logs only what the oldest of them applies alike.
// So whatever a release adds says which format it came with:
//
//   - A rule asks State.format, and under an older one decides as it always did.
//   - An operation takes the next number in kinds.
//   - A field, of a command or of a record, is tagged `since:"2"`, and takes no bytes while it is
//     zero: omitzero in CBOR, behind a flag if it is packed.
//   - A value of an old field, such as a name in an update mask, is reported by [valueFormatter].
const CommandFormat uint64 = 2

// lastKinds has the highest kind of each format before CommandFormat.
var lastKinds = [CommandFormat - 1]byte{45}

// valueFormatter is an operation in which an old field can have a value that came later.
type valueFormatter interface {
	// valueFormat returns the oldest format that knows all its values.
	valueFormat() uint64
}

// Format returns the oldest format that can carry the command.
func (c Command) Format() uint64 { return c.format(kindOf(c.Operation)) }

func formatOfKind(kind byte) uint64 {
	older, _ := slices.BinarySearch(lastKinds[:], kind)
	return firstFormat + uint64(older)
}

func (c *Command) format(kind byte) uint64 {
	format := formatOfKind(kind)
	if callerGauge != nil {
		format = max(format, callerGauge(reflect.ValueOf(c.Caller)))
	}
	if measure := operationGauges[kind]; measure != nil {
		format = max(format, measure(reflect.ValueOf(c.Operation)))
	}
	if op, ok := c.Operation.(valueFormatter); ok {
		format = max(format, op.valueFormat())
	}
	return format
}

// gauge returns the highest since tag among the fields that are set in a value, at any depth,
// or zero. A type without such tags has a nil gauge, and so costs nothing.
type gauge func(reflect.Value) uint64

var (
	callerGauge     = newGauge(reflect.TypeFor[Caller]())
	operationGauges = newGauges(kinds)
)

func newGauges(types []reflect.Type) []gauge {
	gauges := make([]gauge, len(types))
	for i, t := range types {
		if t != nil {
			gauges[i] = newGauge(t)
		}
	}
	return gauges
}

func newGauge(t reflect.Type) gauge {
	switch t.Kind() {
	case reflect.Struct:
		return newStructGauge(t)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return newElementGauge(t)
	default:
		return nil
	}
}

func newElementGauge(t reflect.Type) gauge {
	element := newGauge(t.Elem())
	if element == nil {
		return nil
	}
	return func(v reflect.Value) (format uint64) {
		switch {
		case v.Kind() != reflect.Pointer:
			for i := range v.Len() {
				format = max(format, element(v.Index(i)))
			}
		case !v.IsNil():
			format = element(v.Elem())
		}
		return format
	}
}

func newStructGauge(t reflect.Type) gauge {
	type field struct {
		index  int
		since  uint64
		inside gauge
	}
	var fields []field
	for f := range t.Fields() {
		if !f.IsExported() && !f.Anonymous {
			continue
		}
		if since, inside := sinceOf(f), newGauge(f.Type); since > 0 || inside != nil {
			fields = append(fields, field{index: f.Index[0], since: since, inside: inside})
		}
	}
	if len(fields) == 0 {
		return nil
	}
	return func(v reflect.Value) (format uint64) {
		for _, f := range fields {
			value := v.Field(f.index)
			if value.IsZero() {
				continue
			}
			if format = max(format, f.since); f.inside != nil {
				format = max(format, f.inside(value))
			}
		}
		return format
	}
}

func sinceOf(f reflect.StructField) uint64 {
	tag, ok := f.Tag.Lookup("since")
	if !ok {
		return 0
	}
	return must(strconv.ParseUint(tag, 10, 8))
}
