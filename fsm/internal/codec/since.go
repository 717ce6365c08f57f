package codec

import (
	"reflect"
	"strconv"
)

// FormatFunc returns the highest since tag among the fields of a value, at any depth, that are set or that
// its update mask names; or zero. A type without such tags has a nil FormatFunc, and so costs nothing.
type FormatFunc func(reflect.Value) uint64

// NewFormatFunc returns the FormatFunc of a type.
func NewFormatFunc(t reflect.Type) FormatFunc {
	switch t.Kind() {
	case reflect.Struct:
		return structFormatFunc(t)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return elementFormatFunc(t)
	default:
		return nil
	}
}

func elementFormatFunc(t reflect.Type) FormatFunc {
	element := NewFormatFunc(t.Elem())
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

func structFormatFunc(t reflect.Type) FormatFunc {
	type field struct {
		index  int
		since  uint64
		inside FormatFunc
	}
	var fields []field
	for f := range t.Fields() {
		if !f.IsExported() && !f.Anonymous {
			continue
		}
		since, inside := SinceOf(f), NewFormatFunc(f.Type)
		if f.Name == maskField {
			inside = maskFormatFunc(t)
		}
		if since > 0 || inside != nil {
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

// SinceOf returns the since tag of a field, or zero.
func SinceOf(f reflect.StructField) uint64 {
	tag, ok := f.Tag.Lookup("since")
	if !ok {
		return 0
	}
	return Must(strconv.ParseUint(tag, 10, 8))
}

// Kind is a type that is stored under a number.
type Kind struct {
	Number uint8
	// Since is the format that it came with.
	Since uint64
	Type  reflect.Type
}
