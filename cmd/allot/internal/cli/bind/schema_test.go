package bind

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestCommentsReadAsHelp(t *testing.T) {
	for comment, want := range map[string]string{
		"":                                     "",
		"Free-form notes.":                     "free-form notes",
		"DNS search domains.":                  "DNS search domains",
		"Required: the holder. It must exist.": "the holder (required)",
		"Input only. The `token` to send. Default: none.": "the token to send (default: none)",
		"How many. Each counts. Default 1. Or so.":        "how many (default 1)",
		`The prefix: "10.0.0.0/24".`:                      `the prefix: "10.0.0.0/24"`,
	} {
		if got := helpOf(comment); got != want {
			t.Errorf("%q: got %q, want %q", comment, got, want)
		}
	}
}

// The schema here is subnet.proto with one more field, of which no code knows.
func TestANewFieldNeedsNoCode(t *testing.T) {
	file := protodesc.ToFileDescriptorProto(allotv1.File_allot_v1_subnet_proto)
	subnet := file.GetMessageType()[new(allotv1.Subnet).ProtoReflect().Descriptor().Index()]
	subnet.Field = append(subnet.Field, &descriptorpb.FieldDescriptorProto{
		Name: new("rack_note"), Number: new(int32(999)), Type: descriptorpb.FieldDescriptorProto_TYPE_STRING.Enum(),
	})
	schema, err := protodesc.NewFile(file, protoregistry.GlobalFiles)
	if err != nil {
		t.Fatal(err)
	}
	request := dynamicpb.NewMessage(schema.Messages().ByName("UpdateSubnetRequest"))
	cmd := Command(request, Spec{Use: "update NAME"}, func(string) cobra.CompletionFunc { return nil })
	cmd.Run = func(*cobra.Command, []string) {}
	cmd.SetArgs([]string{"web", "--rack-note", "two\nlines"})
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
	mask := request.Get(FieldOf(request, UpdateMask)).Message().Interface().(*fieldmaskpb.FieldMask)
	if !slices.Equal(mask.GetPaths(), []string{"rack_note"}) {
		t.Errorf("the mask is %v", mask)
	}
	response := dynamicpb.NewMessage(schema.Messages().ByName("GetSubnetResponse"))
	response.Set(FieldOf(response, "subnet"), request.Get(FieldOf(request, "subnet")))
	if got, want := fmt.Sprint(render.Record(response).Rows), `[[Name: web] [Rack note: "two\nlines"] [Revision: 0]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
