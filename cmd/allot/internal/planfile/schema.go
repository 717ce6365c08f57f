package planfile

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/allot-ipam/allot/rpc/allotv1/comments"
)

type object = map[string]any

// Schema returns the JSON Schema of a file.
func Schema() map[string]any {
	definitions := object{}
	for _, kind := range Kinds {
		schema := schemaOf(kind.New().ProtoReflect().Descriptor())
		properties := addLists(schema["properties"].(object), shapes[kind].inside)
		schema["required"] = map[Kind][]string{Reservation: {"address"}, Address: {"address", "owner"}}[kind]
		if kind.IsNamed() {
			schema["required"] = []string{"name"}
			properties[renamedFromKey] = object{"type": "string",
				"description": "The name that it had. It is renamed if none has its new name."}
		}
		definitions[string(kind)] = schema
	}
	return object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "An address plan of allot", "definitions": definitions,
		"type": "object", "additionalProperties": false, "patternProperties": object{"^x-": true},
		"properties": addLists(object{managedByKey: object{
			"type": "string", "pattern": validOwner.String(), "description": "The name under which these files own their records.",
		}}, Kinds),
	}
}

func addLists(properties object, kinds []Kind) object {
	for _, kind := range kinds {
		properties[shapes[kind].list] = object{"type": "array", "items": object{"$ref": "#/definitions/" + string(kind)}}
	}
	return properties
}

func schemaOf(message protoreflect.MessageDescriptor) object {
	properties := object{}
	for _, field := range Fields(message) {
		schema := object{"type": []string{"string", "number"}}
		switch {
		case field.IsMap():
			schema = object{"type": "object", "additionalProperties": object{"type": []string{"string", "number", "boolean"}}}
		case isDuration(field):
			schema = object{"type": "string"}
		case field.Message() != nil:
			schema = schemaOf(field.Message())
		case field.Kind() == protoreflect.BoolKind:
			schema = object{"type": "boolean"}
		case field.Kind() != protoreflect.StringKind:
			schema = object{"type": "integer"}
		}
		if field.IsList() {
			schema = object{"type": "array", "items": schema}
		}
		schema["description"], properties[field.JSONName()] = comments.Of(string(field.FullName())), schema
	}
	return object{"type": "object", "additionalProperties": false, "properties": properties}
}
