package codec

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// An update lists the fields that it changes, by the names that the API gives them. A field that can be
// changed has that name as its mask tag. With ",fixed" after it, an update may only repeat its value.

// maskField is the name of the []string in which an operation has that list.
const maskField = "Fields"

// Patch copies the field that name stands for, and reports whether there is one that can be changed so.
// "a.b" is the field b of the struct that a points at, which is copied first.
func Patch[T any](to, from *T, name string) bool {
	return patch(reflect.ValueOf(to).Elem(), reflect.ValueOf(from).Elem(), name)
}

// MaskNames returns, in order, all the names that stand for a field of T itself.
func MaskNames[T any]() []string { return slices.Sorted(maps.Keys(maskedFields(reflect.TypeFor[T]()))) }

func patch(to, from reflect.Value, name string) bool {
	outer, inner, nested := strings.Cut(name, ".")
	f, ok := maskedFields(to.Type())[outer]
	if !ok {
		return false
	}
	to, from = to.FieldByIndex(f.index), from.FieldByIndex(f.index)
	switch {
	case nested:
		return to.Kind() == reflect.Pointer && to.Type().Elem().Kind() == reflect.Struct && patch(detach(to), pointee(from), inner)
	case f.fixed:
		return to.Equal(from)
	}
	to.Set(from)
	return true
}

type maskedField struct {
	index []int
	fixed bool
}

// masksByType spares the update of a thousand allocations as many walks of their type.
var masksByType sync.Map

func maskedFields(t reflect.Type) map[string]maskedField {
	known, _ := masksByType.Load(t)
	fields, ok := known.(map[string]maskedField)
	if !ok {
		fields = map[string]maskedField{}
		for _, f := range reflect.VisibleFields(t) {
			if name, fixed := strings.CutSuffix(f.Tag.Get("mask"), ",fixed"); name != "" {
				fields[name] = maskedField{index: f.Index, fixed: fixed}
			}
		}
		masksByType.Store(t, fields)
	}
	return fields
}

// pointee takes nil for the zero value.
func pointee(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		return reflect.Zero(pointer.Type().Elem())
	}
	return pointer.Elem()
}

// detach points a pointer at a copy of its pointee, and returns that.
func detach(pointer reflect.Value) reflect.Value {
	own := reflect.New(pointer.Type().Elem())
	own.Elem().Set(pointee(pointer))
	pointer.Set(own)
	return own.Elem()
}

// maskFormatFunc is the FormatFunc of an operation's mask: a name came with its field.
func maskFormatFunc(operation reflect.Type) FormatFunc {
	since := map[string]uint64{}
	var collect func(t reflect.Type, prefix string)
	collect = func(t reflect.Type, prefix string) {
		for f := range t.Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("mask"), ",")
			switch {
			case name == "" && f.Type.Kind() == reflect.Struct:
				collect(f.Type, prefix)
			case name == "":
			case f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct:
				collect(f.Type.Elem(), prefix+name+".")
				fallthrough
			default:
				since[prefix+name] = SinceOf(f)
			}
		}
	}
	collect(operation, "")
	return func(mask reflect.Value) (format uint64) {
		for _, name := range mask.Seq2() {
			format = max(format, since[name.String()])
		}
		return format
	}
}
