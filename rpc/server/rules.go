package server

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

// rules has a rule for each RPC of the schema, by its path.
var rules = readRules()

// rule is what the server needs to know of an RPC before it reads the request.
type rule struct {
	role          record.Role
	write, stream bool
	// control marks what an operator needs during a flood. For a cluster admin, it has room of its own.
	control bool
	// resource is the request's first field if that is a message, as in CreateSubnet, and else nil.
	resource protoreflect.FieldDescriptor
}

// readRules takes each RPC's role from its option. One without gets zero, which is refused to everyone.
func readRules() map[string]rule {
	rules := map[string]rule{}
	protoregistry.GlobalFiles.RangeFilesByPackage("allot.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				rules["/"+string(service.FullName())+"/"+string(method.Name())] = ruleFor(method)
			}
		}
		return true
	})
	return rules
}

func ruleFor(method protoreflect.MethodDescriptor) rule {
	options, _ := method.Options().(*descriptorpb.MethodOptions)
	role, _ := proto.GetExtension(options, pb.E_Role).(pb.Role)
	r := rule{
		role:   record.Role(role),
		write:  options.GetIdempotencyLevel() != descriptorpb.MethodOptions_NO_SIDE_EFFECTS,
		stream: method.IsStreamingServer(),
	}
	service := method.Parent().Name()
	r.control = r.role == record.ClusterAdmin || service == "ClusterService" || service == "AuthService" ||
		strings.Contains(string(method.Name()), "Tenant")
	if first := method.Input().Fields().ByNumber(1); first != nil && first.Message() != nil &&
		first.Cardinality() != protoreflect.Repeated {
		r.resource = first
	}
	return r
}

// resourceIn returns the record that a request carries, or else the request itself.
func (r rule) resourceIn(request proto.Message) proto.Message {
	if r.resource == nil {
		return request
	}
	return request.ProtoReflect().Get(r.resource).Message().Interface()
}
