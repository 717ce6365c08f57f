// Command protoc-gen-reference is the buf plugin that writes what is made of comments: docs/openapi.yaml, docs/reference/api.md,
// and the Go files with the reasons and the fields' comments. It runs in rpc/, and also reads fsm/record/reasons.go.
package main

import (
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

const notice = `Generated from rpc/proto by "make generate". Do not edit.`

// api is the whole schema, in the order of its files.
type api struct {
	services []*protogen.Service
	messages []*protogen.Message
	enums    []*protogen.Enum
	reasons  []reason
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
	if a.reasons, err = readReasons("../fsm/record/reasons.go"); err != nil {
		return err
	}
	a.writeReasons(plugin.NewGeneratedFile("rpc/allotv1/reasons.pb.go", ""))
	a.writeComments(plugin.NewGeneratedFile("rpc/allotv1/comments/comments.pb.go", ""))
	return errors.Join(
		a.writeOpenAPI(plugin.NewGeneratedFile("docs/openapi.yaml", "")),
		a.writeMarkdown(plugin.NewGeneratedFile("docs/reference/api.md", "")))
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

// role returns the least role of a call, as in "tenant-admin".
func role(method *protogen.Method) string {
	least, _ := proto.GetExtension(method.Desc.Options(), allotv1.E_Role).(allotv1.Role)
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(least.String(), "ROLE_"), "_", "-"))
}

func isRead(method *protogen.Method) bool {
	options, _ := method.Desc.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel() == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
}

// prose returns a declaration's comments as one line.
func prose(comments protogen.CommentSet) string {
	return oneLine(string(comments.Leading + " " + comments.Trailing))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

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
