package server

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/allot-ipam/allot/fsm"
)

// rules has the least role that may call each RPC. One that is missing here is refused to
// everyone. Within a role, the caller's scope decides what a call reaches.
var rules = byMethod(map[fsm.Role]map[string][]string{
	fsm.Reader: {
		"IpamService": {
			"Batch", // Each of its operations has its own rule.
			"Lookup", "ListAllocations", "ListHistory", "Watch", "GetClaim", "ListClaims", "GetReservation", "ListReservations",
			"GetSubnet", "ListSubnets", "GetTenant", "ListTenants", "GetSpace", "ListSpaces", "GetBlock", "ListBlocks",
			"ListFreePrefixes", "GetNetwork", "ListNetworks", "GetPolicy", "ListPolicies", "GetHost", "ListHosts", "MapSubnet", "Export",
		},
		"ClusterService": {"Status"},
		"AuthService":    {"GetIdentity"},
		"DriverService":  {"ListGrants"},
	},
	fsm.Allocator: {
		"IpamService": {
			"Allocate", "Release", "Renew", "UpdateAllocation", "Reconcile", "AttachFloating", "DetachFloating",
			"CreateClaim", "BindClaim", "DeleteClaim", "CreateReservation", "DeleteReservation",
		},
		"DriverService": {"AllocateAddress", "ReleaseAddress"},
	},
	fsm.TenantAdmin: {
		"IpamService": {
			"CreateSubnet", "UpdateSubnet", "DeleteSubnet", "CreateSpace", "UpdateSpace", "DeleteSpace",
			"CreateBlock", "UpdateBlock", "DeleteBlock", "CreateNetwork", "UpdateNetwork", "DeleteNetwork",
			"CreatePolicy", "UpdatePolicy", "DeletePolicy", "Import",
		},
		"AuthService":   {"CreateToken", "ListTokens", "RevokeToken"},
		"DriverService": {"AllocateSubnet", "ReleaseSubnet"},
	},
	fsm.ClusterAdmin: {
		"IpamService": {
			"CreateTenant", "UpdateTenant", "DeleteTenant", "EndCooling", "PutHost", "DeleteHost",
			"CreateDriver", "GetDriver", "ListDrivers", "UpdateDriver", "DeleteDriver", "SyncDriver",
		},
		"ClusterService": {
			"Init", "StateHash", "Verify", "RemoveMember", "AdmitMember", "DemoteMember", "PromoteMember", "TransferLeader",
			"SaveSnapshot", "Resume", "GetSettings", "UpdateSettings",
		},
	},
})

// rule is what the server needs to know of an RPC before it reads the request.
type rule struct {
	role          fsm.Role
	write, stream bool
	// control marks what an operator needs during a flood. For a cluster admin, it has room of its own.
	control bool
}

// byMethod returns the rules by the RPCs' paths. It panics on a name that the schema lacks.
func byMethod(table map[fsm.Role]map[string][]string) map[string]rule {
	rules := map[string]rule{}
	for role, services := range table {
		for service, methods := range services {
			for _, name := range methods {
				found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName("allot.v1." + service + "." + name))
				if err != nil {
					panic(err)
				}
				method, _ := found.(protoreflect.MethodDescriptor)
				options, _ := method.Options().(*descriptorpb.MethodOptions)
				rules["/allot.v1."+service+"/"+name] = rule{
					role: role, stream: method.IsStreamingServer(), write: options.GetIdempotencyLevel() != descriptorpb.MethodOptions_NO_SIDE_EFFECTS,
					control: role == fsm.ClusterAdmin || service == "ClusterService" || service == "AuthService" || strings.Contains(name, "Tenant"),
				}
			}
		}
	}
	return rules
}
