package provider

import (
	"maps"
	"math/big"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// An object is a configuration, a plan, a state or a message. Its values are nil, unknown, string, bool, int64, []any and object.
type object = map[string]any

// unknown is a value that only the apply will tell.
type unknown struct{}

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func text(value any) string { return as[string](value) }

// with returns a copy of base that has the entries of more too.
func with(base, more object) object {
	out := object{}
	maps.Copy(out, base)
	maps.Copy(out, more)
	return out
}

func pick(from object, names ...string) object {
	out := object{}
	for _, name := range names {
		out[name] = from[name]
	}
	return out
}

func read[T any](value tftypes.Value) (out T) {
	if err := value.As(&out); err != nil {
		panic(err) // Callers have checked the type.
	}
	return out
}

func fromTerraform(value tftypes.Value) any {
	switch kind := value.Type(); {
	case !value.IsKnown():
		return unknown{}
	case value.IsNull():
		return nil
	case kind.Is(tftypes.String):
		return read[string](value)
	case kind.Is(tftypes.Bool):
		return read[bool](value)
	case kind.Is(tftypes.Number):
		number := read[big.Float](value)
		whole, _ := number.Int64()
		return whole
	case kind.Is(tftypes.List{}):
		list := []any{}
		for _, item := range read[[]tftypes.Value](value) {
			list = append(list, fromTerraform(item))
		}
		return list
	}
	out := object{}
	for name, item := range read[map[string]tftypes.Value](value) {
		out[name] = fromTerraform(item)
	}
	return out
}

func objectOf(value tftypes.Value) object { return as[object](fromTerraform(value)) }

// toTerraform drops the entries that kind has no attribute for.
func toTerraform(kind tftypes.Type, value any) tftypes.Value {
	switch value := value.(type) {
	case unknown:
		return tftypes.NewValue(kind, tftypes.UnknownValue)
	case []any:
		list := []tftypes.Value{}
		for _, item := range value {
			list = append(list, toTerraform(kind.(tftypes.List).ElementType, item))
		}
		return tftypes.NewValue(kind, list)
	case object:
		entries := map[string]tftypes.Value{}
		if kind, isMap := kind.(tftypes.Map); isMap {
			for key, item := range value {
				entries[key] = toTerraform(kind.ElementType, item)
			}
			return tftypes.NewValue(kind, entries)
		}
		for name, inner := range kind.(tftypes.Object).AttributeTypes {
			entries[name] = toTerraform(inner, value[name])
		}
		return tftypes.NewValue(kind, entries)
	}
	return tftypes.NewValue(kind, value)
}
