package server

import (
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
)

func TestAMethodWithoutARoleIsRefusedToEveryone(t *testing.T) {
	const schema = `name: "new.proto" message_type { name: "M" }
		service { name: "S" method { name: "Forgotten" input_type: "M" output_type: "M" } }`
	var text descriptorpb.FileDescriptorProto
	if err := prototext.Unmarshal([]byte(schema), &text); err != nil {
		t.Fatal(err)
	}
	file, err := protodesc.NewFile(&text, nil)
	if err != nil {
		t.Fatal(err)
	}
	admin := &call.Origin{Identity: auth.Identity{Role: record.ClusterAdmin}}
	if admin.CheckRole(ruleFor(file.Services().Get(0).Methods().Get(0)).role, "Forgotten") == nil {
		t.Error("a cluster admin may call it")
	}
}
