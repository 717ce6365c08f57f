package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/comments"
)

// A mode says who gives an attribute its value.
type mode int

const (
	optional mode = iota // Left out, it has its default.
	required
	chosen // Left out, the cluster chooses, and the choice stays.
	input  // It says how to make the record, which does not keep it.
	output
)

type attribute struct {
	name  string
	field protoreflect.FieldDescriptor // Without one, it is a string.
	doc   string                       // The default is the field's comment.
	mode  mode
	// fixed is set if no update takes it, so that a change replaces the record; unless inPlace says otherwise.
	fixed   bool
	inPlace func(config, prior object) bool
	// follows is the kind of record that it names. It follows a rename by itself.
	follows string
	// stays reports whether a value that the cluster gave still holds. The default is that it does.
	stays func(config, prior object) bool
	// cleared has an update ask for the default when it does not stay. Otherwise it follows from other fields.
	cleared   bool
	sensitive bool
}

func (a attribute) description() string {
	if a.doc != "" {
		return a.doc
	}
	doc := comments.Of(string(a.field.FullName()))
	for _, prefix := range []string{"Required: ", "Output only. ", "Input only. "} {
		doc = strings.TrimPrefix(doc, prefix)
	}
	for _, field := range fieldsOf(a.field.ContainingMessage()) {
		if field.JSONName() != string(field.Name()) {
			doc = strings.ReplaceAll(doc, field.JSONName(), nameOf(field))
		}
	}
	if a.field.Enum() != nil {
		doc += " One of " + strings.Join(enumNames(a.field.Enum())[1:], ", ") + "."
	}
	return strings.ToUpper(doc[:min(1, len(doc))]) + doc[min(1, len(doc)):]
}

func has(field protoreflect.FieldDescriptor, option protoreflect.ExtensionType) bool {
	return as[bool](proto.GetExtension(field.Options(), option))
}

// attributesOf returns the fields of message that an update takes, but for those in without. Each of special
// replaces or adds one, and has its field from message unless it brings its own.
func attributesOf(message protoreflect.MessageDescriptor, without string, special ...attribute) []attribute {
	all := slices.Clone(special)
	for _, field := range fieldsOf(message) {
		name := nameOf(field)
		if i := slices.IndexFunc(all, func(a attribute) bool { return a.name == name }); i >= 0 {
			all[i].field = cmp.Or(all[i].field, field)
		} else if !has(field, pb.E_Derived) && !has(field, pb.E_NoUpdate) && !slices.Contains(strings.Fields(without), name) {
			all = append(all, attribute{name: name, field: field})
		}
	}
	return all
}

func describe(message proto.Message) protoreflect.MessageDescriptor {
	return message.ProtoReflect().Descriptor()
}

func fieldOf(message proto.Message, name protoreflect.Name) protoreflect.FieldDescriptor {
	return describe(message).Fields().ByName(name)
}

// nested reports whether field holds objects. Times and durations are strings.
func nested(field protoreflect.FieldDescriptor) bool {
	return field != nil && !field.IsMap() && field.Message() != nil && field.Message().ParentFile().Package() != "google.protobuf"
}

func typeOf(field protoreflect.FieldDescriptor) attr.Type {
	var single attr.Type = types.StringType
	switch {
	case field == nil:
		return single
	case field.IsMap():
		return types.MapType{ElemType: typeOf(field.MapValue())}
	case nested(field):
		fields := map[string]attr.Type{}
		for _, inner := range fieldsOf(field.Message()) {
			fields[nameOf(inner)] = typeOf(inner)
		}
		single = types.ObjectType{AttrTypes: fields}
	case field.Kind() == protoreflect.BoolKind:
		single = types.BoolType
	case strings.Contains(field.Kind().String(), "int"):
		single = types.Int64Type
	}
	if field.IsList() {
		return types.ListType{ElemType: single}
	}
	return single
}

// schemasOf serves data sources and the provider too, since the framework's kinds of attribute share one interface.
func schemasOf[Attribute any](attributes []attribute) map[string]Attribute {
	out := map[string]Attribute{}
	for _, a := range attributes {
		out[a.name] = any(a.schema()).(Attribute)
	}
	return out
}

func (a attribute) schema() schema.Attribute {
	doc, must, may, computed := a.description(), a.mode == required, a.mode != required && a.mode != output, a.computed()
	if nested(a.field) && a.mode != output {
		inner := schemasOf[schema.Attribute](attributesOf(a.field.Message(), ""))
		if a.field.IsList() {
			item := schema.NestedAttributeObject{Attributes: inner}
			return schema.ListNestedAttribute{NestedObject: item, Description: doc, Optional: true}
		}
		return schema.SingleNestedAttribute{Attributes: inner, Description: doc, Optional: true}
	}
	switch kind := typeOf(a.field).(type) {
	case types.ObjectType:
		return schema.ObjectAttribute{AttributeTypes: kind.AttrTypes, Description: doc, Computed: true}
	case types.ListType:
		return schema.ListAttribute{ElementType: kind.ElemType, Description: doc, Required: must, Optional: may, Computed: computed}
	case types.MapType:
		return schema.MapAttribute{ElementType: kind.ElemType, Description: doc, Required: must, Optional: may, Computed: computed}
	}
	switch typeOf(a.field) {
	case types.BoolType:
		return schema.BoolAttribute{Description: doc, Required: must, Optional: may, Computed: computed}
	case types.Int64Type:
		return schema.Int64Attribute{Description: doc, Required: must, Optional: may, Computed: computed}
	}
	return schema.StringAttribute{Description: doc, Required: must, Optional: may, Computed: computed, Sensitive: a.sensitive}
}

func (a attribute) computed() bool { return a.mode == chosen || a.mode == output }
