package main

import (
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/compiler/protogen"
)

// object is a YAML mapping that keeps its order: a key, its value, the next key, and so on.
// A key whose value is "" is left out.
type object []any

func (o object) MarshalYAML() (any, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for i := 0; i < len(o); i += 2 {
		if o[i+1] == "" {
			continue
		}
		for _, item := range o[i : i+2] {
			node, err := toNode(item)
			if err != nil {
				return nil, err
			}
			mapping.Content = append(mapping.Content, node)
		}
	}
	return mapping, nil
}

// toNode spares nested objects the round trip through text that Node.Encode makes.
func toNode(value any) (*yaml.Node, error) {
	if o, ok := value.(object); ok {
		mapping, err := o.MarshalYAML()
		node, _ := mapping.(*yaml.Node)
		return node, err
	}
	node := new(yaml.Node)
	return node, node.Encode(value)
}

const introduction = `allot's unary calls, as the Connect protocol serves them in JSON. Any node takes any call.

A request with an unknown field is refused. A reply includes fields that are false, zero or empty, but leaves out a message, ` +
	`a time, a duration or an optional field that is unset. 64-bit numbers are strings.

A call marked x-allot-read also works by GET, with the query parameters encoding=json and message=REQUEST.

These calls stream their replies, which OpenAPI cannot describe, and need a Connect or gRPC client: %s.`

func (a *api) writeOpenAPI(w io.Writer) error {
	var paths object
	var tags []object
	var streams []string
	for _, service := range a.services {
		tags = append(tags, object{"name", service.GoName, "description", prose(service.Comments)})
		for _, method := range service.Methods {
			if method.Desc.IsStreamingServer() || method.Desc.IsStreamingClient() {
				streams = append(streams, service.GoName+"."+method.GoName)
				continue
			}
			paths = append(paths, fmt.Sprintf("/%s/%s", service.Desc.FullName(), method.Desc.Name()), object{"post", operation(method)})
		}
	}
	schemas := object{"ConnectError", errorSchema()}
	for _, message := range a.messages {
		schema, err := messageSchema(message)
		if err != nil {
			return err
		}
		schemas = append(schemas, message.GoIdent.GoName, schema)
	}
	for _, enum := range a.enums {
		schemas = append(schemas, enum.GoIdent.GoName, enumSchema(enum))
	}

	fmt.Fprintln(w, "#", notice)
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	err := encoder.Encode(object{
		"openapi", "3.1.0",
		"info", object{"title", "allot", "version", "v1", "description", fmt.Sprintf(introduction, strings.Join(streams, ", "))},
		"servers", []object{{"url", "http://127.0.0.1:7420", "description", "A node's default address. A secured cluster uses https."}},
		"security", []object{{"bearer", []string{}}, {}},
		"tags", tags,
		"paths", paths,
		"components", object{
			"securitySchemes", object{"bearer", object{
				"type", "http", "scheme", "bearer",
				"description",
				"A token of allot's own, or of an identity service. Only a cluster without authentication takes calls that lack one.",
			}},
			"parameters", object{
				"ClusterId", header("Allot-Cluster-Id", "string", "Has any other cluster refuse the call."),
				"Timeout", header("Connect-Timeout-Ms", "integer", "How long the caller will wait, in milliseconds."),
			},
			"responses", object{"Error",
				object{"description", "The call failed. The HTTP status follows from the code.", "content", content("ConnectError")}},
			"schemas", schemas,
		},
	})
	if err != nil {
		return err
	}
	return encoder.Close()
}

func operation(method *protogen.Method) object {
	return object{
		"operationId", method.Parent.GoName + "_" + method.GoName,
		"tags", []string{method.Parent.GoName},
		"summary", method.GoName,
		"description", prose(method.Comments),
		"x-allot-role", role(method),
		"x-allot-read", isRead(method),
		"parameters", []object{ref("parameters", "ClusterId"), ref("parameters", "Timeout")},
		"requestBody", object{"required", true, "content", content(method.Input.GoIdent.GoName)},
		"responses", object{
			"200", object{"description", "The call succeeded.", "content", content(method.Output.GoIdent.GoName)},
			"default", ref("responses", "Error"),
		},
	}
}

func ref(kind, name string) object { return object{"$ref", "#/components/" + kind + "/" + name} }

func content(schema string) object {
	return object{"application/json", object{"schema", ref("schemas", schema)}}
}

func header(name, kind, description string) object {
	return object{"name", name, "in", "header", "description", description, "schema", object{"type", kind}}
}

func errorSchema() object {
	return object{
		"type", "object",
		"description", "An error of the Connect protocol. If allot itself raised it, details[0].debug has its reason.",
		"required", []string{"code"},
		"properties", object{
			"code", object{"type", "string", "enum", codes()},
			"message", object{"type", "string", "description", "For people to read. It may change between releases."},
			"details", object{"type", "array", "items", object{"type", "object", "properties", object{
				"type", object{"type", "string", "description", "Always allot.v1.ErrorDetail."},
				"value", object{"type", "string", "description", "The detail in binary protobuf, as base64 without padding."},
				"debug", ref("schemas", "ErrorDetail"),
			}}},
		},
	}
}

func enumSchema(enum *protogen.Enum) object {
	var names []string
	var meanings strings.Builder
	for _, value := range enum.Values {
		names = append(names, string(value.Desc.Name()))
		if meaning := prose(value.Comments); meaning != "" {
			fmt.Fprintf(&meanings, "\n- %s: %s", value.Desc.Name(), meaning)
		}
	}
	return object{"type", "string", "description", strings.TrimSpace(prose(enum.Comments) + "\n" + meanings.String()), "enum", names}
}

func messageSchema(message *protogen.Message) (object, error) {
	properties := object{}
	for _, field := range message.Fields {
		schema := valueSchema(valueOf(field))
		switch {
		case schema == nil:
			return nil, fmt.Errorf("%s: jsonForms lacks the JSON form of its type", field.Desc.FullName())
		case field.Desc.IsMap():
			schema = object{"type", "object", "additionalProperties", schema}
		case field.Desc.IsList():
			schema = object{"type", "array", "items", schema}
		}
		properties = append(properties, field.Desc.JSONName(), append(schema, "description", prose(field.Comments)))
	}
	return object{"type", "object", "description", prose(message.Comments) + oneofs(message), "properties", properties}, nil
}

// valueOf returns the field that has the type of a map's values, or else field itself.
func valueOf(field *protogen.Field) *protogen.Field {
	if field.Desc.IsMap() {
		return field.Message.Fields[1]
	}
	return field
}

// jsonForms has the JSON form of scalars and well-known messages, by their names in the schema.
var jsonForms = map[string]object{
	"bool":   {"type", "boolean"},
	"string": {"type", "string"},
	"bytes":  {"type", "string", "contentEncoding", "base64"},
	"int32":  {"type", "integer", "format", "int32"},
	"uint32": {"type", "integer", "format", "int64", "minimum", 0, "maximum", uint32(1<<32 - 1)},
	"int64":  {"type", "string", "format", "int64", "pattern", `^-?[0-9]+$`},
	"uint64": {"type", "string", "format", "uint64", "pattern", `^[0-9]+$`},
	"double": {"type", "number", "format", "double"},

	// Its other properties are those of the message that @type names.
	"Any":       {"type", "object", "required", []string{"@type"}, "additionalProperties", true},
	"Timestamp": {"type", "string", "format", "date-time"},
	"FieldMask": {"type", "string", "pattern", `^([a-zA-Z0-9.]+(,[a-zA-Z0-9.]+)*)?$`},
	// The format "duration" would mean ISO 8601.
	"Duration": {"type", "string", "pattern", `^-?[0-9]+(\.[0-9]{1,9})?s$`, "examples", []string{"3600s"}},
}

// valueSchema returns the JSON form of one value of a field, or nil if it knows none.
func valueSchema(field *protogen.Field) object {
	switch {
	case field.Enum != nil:
		return ref("schemas", field.Enum.GoIdent.GoName)
	case field.Message == nil:
		return jsonForms[field.Desc.Kind().String()]
	case field.Message.Desc.FullName().Parent() == "google.protobuf":
		return jsonForms[field.Message.GoIdent.GoName]
	}
	return ref("schemas", field.Message.GoIdent.GoName)
}
