// Command protoc-gen-reference is the buf plugin that writes docs/openapi.yaml and
// docs/reference/api.md. It runs in rpc/, and reads from the Go source what the
// schema does not say: the role that each call needs, and the errors' reasons.
package main

import (
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const notice = `Generated from rpc/proto by "make generate". Do not edit.`

// api is the whole schema, in the order of its files.
type api struct {
	services []*protogen.Service
	messages []*protogen.Message
	enums    []*protogen.Enum
	// roles has the least role of each call, by "Service.Method".
	roles map[string]string
	// reasons has the errors' reasons, by code.
	reasons map[string][]string
}

func main() { protogen.Options{}.Run(generate) }

func generate(plugin *protogen.Plugin) (err error) {
	plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL)
	var a api
	for _, file := range plugin.Files {
		if file.Generate {
			a.services = append(a.services, file.Services...)
			a.add(file.Messages, file.Enums)
		}
	}
	// The largest service is the one that most readers want.
	slices.SortStableFunc(a.services, func(x, y *protogen.Service) int { return len(y.Methods) - len(x.Methods) })
	if a.roles, err = readRoles("server/rules.go", a.services); err != nil {
		return err
	}
	if a.reasons, err = readReasons("../fsm", "server", "driver"); err != nil {
		return err
	}
	return errors.Join(
		a.writeOpenAPI(plugin.NewGeneratedFile("openapi.yaml", "")),
		a.writeMarkdown(plugin.NewGeneratedFile("reference/api.md", "")))
}

func (a *api) add(messages []*protogen.Message, enums []*protogen.Enum) {
	a.enums = append(a.enums, enums...)
	for _, message := range messages {
		if !message.Desc.IsMapEntry() {
			a.messages = append(a.messages, message)
			a.add(message.Messages, message.Enums)
		}
	}
}

func callName(method *protogen.Method) string { return method.Parent.GoName + "." + method.GoName }

func isRead(method *protogen.Method) bool {
	options, _ := method.Desc.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// prose returns a declaration's comments as one line.
func prose(comments protogen.CommentSet) string {
	return strings.Join(strings.Fields(string(comments.Leading+" "+comments.Trailing)), " ")
}

// oneofs returns a sentence for each group of a message's fields that exclude each other.
func oneofs(message *protogen.Message) (text string) {
	for _, oneof := range message.Oneofs {
		if oneof.Desc.IsSynthetic() {
			continue
		}
		var names []string
		for _, field := range oneof.Fields {
			names = append(names, "`"+field.Desc.JSONName()+"`")
		}
		text += strings.TrimRight(" It has one of "+strings.Join(names, ", ")+". "+prose(oneof.Comments), " ")
	}
	return text
}
