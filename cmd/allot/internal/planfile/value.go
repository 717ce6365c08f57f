package planfile

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/cmd/internal/duration"
	"github.com/allot-ipam/allot/rpc/apitext"
)

// This file turns YAML into a field's value, and back.

// readField reports false if the message has no such key.
func (r *reader) readField(m protoreflect.Message, key string, node *yaml.Node) bool {
	field := m.Descriptor().Fields().ByJSONName(key)
	switch {
	case !slices.Contains(Fields(m.Descriptor()), field):
		return false
	case field.IsMap():
		for name, value := range r.pairs(node, key) {
			m.Mutable(field).Map().Set(protoreflect.ValueOfString(name.Value).MapKey(), protoreflect.ValueOfString(r.scalar(value, key)))
		}
	case field.IsList():
		for _, element := range r.elements(node) {
			if value := r.readValue(field, element, m.Mutable(field).List().NewElement()); value.IsValid() {
				m.Mutable(field).List().Append(value)
			}
		}
	default:
		if value := r.readValue(field, node, m.NewField(field)); value.IsValid() {
			m.Set(field, value)
		}
	}
	return true
}

// readValue returns an invalid value for one that is empty or wrong.
func (r *reader) readValue(field protoreflect.FieldDescriptor, node *yaml.Node, blank protoreflect.Value) (none protoreflect.Value) {
	if field.Message() != nil && !isDuration(field) {
		for key, value := range r.pairs(node, field.JSONName()) {
			if !r.readField(blank.Message(), key.Value, value) {
				r.unknownKey(key, field.JSONName(), keysOf(field.Message()))
			}
		}
		for range blank.Message().Range {
			return blank
		}
		return none
	}
	text := r.scalar(node, field.JSONName())
	if field.Name() != "description" {
		text = strings.TrimSpace(text)
	}
	if text == "" {
		return none
	}
	value, err := parseScalar(field, text)
	if err != nil {
		r.fail(node, "%s: %v", field.JSONName(), err)
		return none
	}
	return value
}

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func parseScalar(field protoreflect.FieldDescriptor, text string) (protoreflect.Value, error) {
	switch field.Kind() {
	case protoreflect.BoolKind:
		truth, known := truths[strings.ToLower(text)]
		if !known {
			return protoreflect.Value{}, fmt.Errorf("%q is neither true nor false", text)
		}
		return protoreflect.ValueOfBool(truth), nil
	case protoreflect.Int32Kind:
		n, err := strconv.ParseInt(text, 10, 32)
		return protoreflect.ValueOfInt32(int32(n)), notANumber(text, err)
	case protoreflect.Uint32Kind:
		n, err := strconv.ParseUint(strings.TrimPrefix(text, "/"), 10, 32)
		return protoreflect.ValueOfUint32(uint32(n)), notANumber(text, err)
	case protoreflect.MessageKind:
		length, err := duration.Parse(text)
		if err == nil && length == 0 {
			return protoreflect.Value{}, nil
		}
		return protoreflect.ValueOfMessage(durationpb.New(length).ProtoReflect()), err
	}
	text, err := canonical(field, text)
	return protoreflect.ValueOfString(text), err
}

func notANumber(text string, err error) error {
	if err != nil {
		return fmt.Errorf("%q is no whole number, or is out of range", text)
	}
	return nil
}

// canonical spells addresses as the cluster does. Whatever else it spells otherwise, a dry run shows.
func canonical(field protoreflect.FieldDescriptor, text string) (string, error) {
	switch name, in := field.Name(), field.Parent().Name(); {
	case name == "cidr" || name == "cidrs" || name == "destination":
		prefix, err := alloc.ParsePrefix(text)
		return prefix.String(), err
	case name == "gateway" && text != apitext.NoGateway || name == "dns_servers" || name == "via" || name == "address" &&
		in == "Allocation":
		addr, err := alloc.ParseAddr(text)
		return addr.String(), err
	case name == "exclude" || name == "ranges" && in == "Subnet" || name == "address":
		span, err := alloc.ParseRange(text)
		return span.String(), err
	case name == "mac":
		if mac, err := net.ParseMAC(text); err == nil {
			return mac.String(), nil
		}
	}
	return text, nil
}

func textNode(text string) *yaml.Node {
	node := new(yaml.Node)
	if node.SetString(text); strings.Contains(text, "\n") && (text != strings.TrimLeft(text, " \t\n") || strings.HasSuffix(text, "\n\n")) {
		node.Style = yaml.DoubleQuotedStyle // A block would not keep its first and last lines.
	}
	if text == "<<" { // It would merge.
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// mappingOf has the fields that are set.
func mappingOf(m protoreflect.Message) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, field := range Fields(m.Descriptor()) {
		if !m.Has(field) {
			continue
		}
		node, value := new(yaml.Node), m.Get(field)
		switch {
		case field.IsMap():
			texts := map[string]string{}
			for key, text := range value.Map().Range {
				texts[key.String()] = text.String()
			}
			node.Kind = yaml.MappingNode
			for _, key := range slices.Sorted(maps.Keys(texts)) {
				node.Content = append(node.Content, textNode(key), textNode(texts[key]))
			}
		case field.IsList():
			if node.Kind = yaml.SequenceNode; field.Message() == nil {
				node.Style = yaml.FlowStyle
			}
			for i := range value.List().Len() {
				node.Content = append(node.Content, nodeOf(field, value.List().Get(i)))
			}
		default:
			node = nodeOf(field, value)
		}
		mapping.Content = append(mapping.Content, textNode(field.JSONName()), node)
	}
	return mapping
}

func nodeOf(field protoreflect.FieldDescriptor, value protoreflect.Value) *yaml.Node {
	switch {
	case isDuration(field):
		text := value.Message().Interface().(*durationpb.Duration).AsDuration().String()
		return textNode(strings.Replace(strings.Replace(text, "m0s", "m", 1), "h0m", "h", 1))
	case field.Message() != nil:
		return mappingOf(value.Message())
	case field.Kind() == protoreflect.StringKind:
		return textNode(value.String())
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value.String()}
}

// A Value is one key of a record, such as "options.mtu".
type Value struct{ Key, Text string }

// Values returns those that are set, as a file would have them.
func Values(m protoreflect.Message) []Value { return flatten(nil, "", mappingOf(m)) }

func flatten(values []Value, prefix string, mapping *yaml.Node) []Value {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if key, node := prefix+pair[0].Value, pair[1]; node.Kind == yaml.MappingNode {
			values = flatten(values, key+".", node)
		} else {
			values = append(values, Value{key, oneLine(node)})
		}
	}
	return values
}

func oneLine(node *yaml.Node) string {
	var parts []string
	for _, inner := range node.Content {
		parts = append(parts, oneLine(inner))
	}
	if node.Kind == yaml.MappingNode {
		return strings.Join(parts, " ")
	}
	return node.Value + strings.Join(parts, ", ")
}
