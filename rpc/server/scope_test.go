package server_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/server"
)

// outsideCalls has, for every call, a request that shows or changes something outside each scope of TestAScopeBindsEveryCall.
// Such holders are called "secret", and such parts of the plan have that in their description.
var outsideCalls = map[string]string{
	"Allocate":          `"subnet": "out", "owner": "new"`,
	"Release":           `"address": "10.2.0.9", "force": true`,
	"Lookup":            `"address": "10.2.0.9"`,
	"ListAllocations":   ``,
	"Renew":             `"owner": "secret", "ttl": "9000s"`,
	"Batch":             `"operations": [{"lookup": {"address": "10.2.0.9"}}]`,
	"Transact":          `"operations": [{"release": {"address": "10.2.0.9", "force": true}}]`,
	"UpdateAllocation":  `"allocation": {"address": "10.2.0.9", "hostname": "x"}, "updateMask": "hostname"`,
	"TransferAddresses": `"owner": "secret", "toOwner": "in/thief"`,
	"Renumber":          `"from": "out", "to": "empty"`,
	"AddFamily":         `"network": "out", "family": "FAMILY_IPV6"`,
	"Reconcile":         `"labels": {"k": "v"}, "live": {}, "grace": "0s"`,
	"ListHistory":       `"address": "10.2.0.9"`,
	"ListChanges":       `"kind": "allocation"`,
	"Undo":              `"ofRequestId": "last"`,
	"Watch":             `"afterRevision": 0, "kinds": ["EVENT_KIND_ALLOCATION"]`,
	"AttachFloating":    `"address": "10.2.0.11", "fixedAddress": "10.2.0.9"`,
	"DetachFloating":    `"address": "10.2.0.10"`,
	"CreateClaim":       `"owner": "new", "network": "out"`,
	"BindClaim":         `"owner": "secret-claim", "host": "h"`,
	"GetClaim":          `"owner": "secret-claim"`,
	"ListClaims":        ``,
	"DeleteClaim":       `"owner": "secret-claim"`,
	"CreateReservation": `"reservation": {"address": "10.2.0.21", "owner": "new"}`,
	"GetReservation":    `"address": "10.2.0.20"`,
	"ListReservations":  ``,
	"DeleteReservation": `"address": "10.2.0.20"`,
	"CreateSubnet":      `"subnet": {"name": "new", "cidr": "10.2.9.0/24"}`,
	"GetSubnet":         `"name": "out"`,
	"ListSubnets":       ``,
	"UpdateSubnet":      `"subnet": {"name": "out", "draining": true}, "updateMask": "draining"`,
	"DeleteSubnet":      `"name": "empty"`,
	"SplitSubnet":       `"name": "empty", "prefixLength": 25`,
	"MergeSubnets":      `"names": ["out", "empty"], "subnet": {"name": "out"}, "settingsFrom": "out"`,
	"MoveSubnet":        `"name": "empty", "toNetwork": "in"`,
	"MapSubnet":         `"name": "out"`,
	"Rename":            `"kind": "subnet", "name": "out", "newName": "new"`,
	"CreateSpace":       `"name": "new"`,
	"GetSpace":          `"name": "other"`,
	"ListSpaces":        ``,
	"UpdateSpace":       `"space": {"name": "other", "description": "x"}, "updateMask": "description"`,
	"DeleteSpace":       `"name": "other"`,
	"CreateBlock":       `"block": {"name": "new", "cidrs": ["10.9.0.0/16"]}`,
	"GetBlock":          `"name": "out"`,
	"ListBlocks":        ``,
	"UpdateBlock":       `"block": {"name": "out", "description": "x"}, "updateMask": "description"`,
	"DeleteBlock":       `"name": "empty"`,
	"MoveBlock":         `"name": "empty", "toSpace": "lab"`,
	"ListFreePrefixes":  `"block": "out"`,
	"CreateNetwork":     `"network": {"name": "new"}`,
	"GetNetwork":        `"name": "out"`,
	"ListNetworks":      ``,
	"UpdateNetwork":     `"network": {"name": "out", "description": "x"}, "updateMask": "description"`,
	"DeleteNetwork":     `"name": "empty"`,
	"CreatePolicy":      `"policy": {"name": "new", "lastOctets": [7]}`,
	"GetPolicy":         `"name": "p", "space": "other2"`,
	"ListPolicies":      `"space": "other2"`,
	"UpdatePolicy":      `"policy": {"name": "p", "description": "x"}, "updateMask": "description"`,
	"DeletePolicy":      `"name": "p"`,
	"CreatePool":        `"pool": {"name": "new", "kind": "vlan", "ranges": ["300-399"]}`,
	"GetPool":           `"name": "v", "number": "100"`,
	"ListPools":         `"space": "other2"`,
	"UpdatePool":        `"pool": {"name": "v", "description": "x"}, "updateMask": "description"`,
	"DeletePool":        `"name": "unused"`,
	"Export":            ``,
	"Import":            `"records": [{"allocation": {"address": "10.2.0.30", "owner": "new"}}]`,
	"Search":            `"query": "secre", "past": true`,
	"GetCapacity":       ``,
	"AllocateSubnet":    `"client": "c", "key": "k2", "cidr": "10.2.8.0/24"`,
	"ReleaseSubnet":     `"client": "c", "key": "k"`,
	"AllocateAddress":   `"client": "c", "key": "a2", "subnet": "10.2.0.0/24"`,
	"ReleaseAddress":    `"client": "c", "key": "secret"`,
	"ListGrants":        `"client": "c"`,
	"ConfirmGrants":     `"client": "c", "awaitedSync": 1`,
	"CreateToken":       `"name": "new", "role": "ROLE_READER"`,
	"ListTokens":        ``,
	"RevokeToken":       `"name": "secret"`,
	"ResumeTokens":      `"all": true`,
	"GetRegion":         `"name": "far", "space": "other2"`,
	"ListRegions":       `"space": "other2"`,
	"AskRegions":        `"lookup": {"address": "10.2.0.9"}`,
}

const (
	// unboundCalls show nothing that a scope divides, and adminCalls need a role that takes no scope. ReportRegion needs a
	// region's token.
	unboundCalls = "GetIdentity Status GetHost ListHosts GetTenant ListTenants ReportRegion"
	adminCalls   = "CreateTenant UpdateTenant DeleteTenant EndCooling PutHost DeleteHost CreateDriver GetDriver ListDrivers UpdateDriver " +
		"DeleteDriver SyncDriver Init StateHash Verify RemoveMember AdmitMember DemoteMember PromoteMember TransferLeader SaveSnapshot " +
		"Resume GetSettings UpdateSettings CreateRegion UpdateRegion DeleteRegion JoinRegion"
	// planReads are open to a credential that only owners narrow.
	planReads = "GetSubnet ListSubnets MapSubnet GetSpace ListSpaces GetBlock ListBlocks ListFreePrefixes GetNetwork ListNetworks " +
		"GetPolicy ListPolicies GetPool ListPools GetCapacity GetRegion ListRegions"
	// namelessCalls give no sign of what they reach, so they must fail.
	namelessCalls = "MapSubnet ListFreePrefixes ConfirmGrants ResumeTokens"
)

func listed(names, name string) bool { return strings.Contains(" "+names+" ", " "+name+" ") }

func (a api) furnishForScopes() {
	for line := range strings.Lines(`CreateSpace "name": "lab"
		CreateSpace "name": "other", "description": "secret plan"
		CreateSpace "name": "other2"
		CreatePolicy "policy": {"name": "p", "lastOctets": [7]}
		CreatePolicy "policy": {"name": "p", "lastOctets": [7], "description": "secret plan"}, "space": "other2"
		CreatePool "pool": {"name": "v", "kind": "vlan", "ranges": ["100-199"]}
		CreatePool "pool": {"name": "unused", "kind": "vlan", "ranges": ["200-299"]}
		CreatePool "pool": {"name": "v", "kind": "vlan", "ranges": ["100-199"], "description": "secret plan"}, "space": "other2"
		CreateNetwork "network": {"name": "secret-plan", "vlan": 100}
		CreateBlock "block": {"name": "in", "cidrs": ["10.1.0.0/16"]}
		CreateBlock "block": {"name": "out", "cidrs": ["10.2.0.0/16"], "description": "secret plan"}
		CreateBlock "block": {"name": "empty", "cidrs": ["10.3.0.0/16"]}
		CreateNetwork "network": {"name": "in"}
		CreateNetwork "network": {"name": "out", "description": "secret plan"}
		CreateNetwork "network": {"name": "empty"}
		CreateSubnet "subnet": {"name": "in", "cidr": "10.1.0.0/24", "network": "in"}
		CreateSubnet "subnet": {"name": "out", "cidr": "10.2.0.0/24", "network": "out", "description": "secret plan"}
		CreateSubnet "subnet": {"name": "empty", "cidr": "10.2.1.0/24", "network": "out"}
		CreateSubnet "subnet": {"name": "secret-plan", "cidr": "fd00::/64", "network": "out"}
		Allocate "address": "10.2.0.9", "owner": "secret", "ttl": "3600s", "labels": {"k": "v"}
		Allocate "address": "10.2.0.10", "owner": "secret-attached", "floating": true
		Allocate "address": "10.2.0.11", "owner": "secret-floating", "floating": true
		AttachFloating "address": "10.2.0.10", "fixedAddress": "10.2.0.9"
		CreateClaim "owner": "secret-claim", "network": "out"
		DriverService/AllocateSubnet "client": "c", "key": "k", "cidr": "10.2.7.0/24"
		AuthService/CreateToken "name": "secret", "role": "ROLE_READER"
		CreateReservation "reservation": {"address": "10.2.0.20", "owner": "secret-pin"}, "requestId": "last"`) {
		method, request, _ := strings.Cut(strings.TrimSpace(line), " ")
		a.ok(method, "{%s}", request)
	}
}

// aim makes a call, and returns all that it says. Of a watch, that is the events up to a marker that it may or may not see.
func (a api) aim(path string, method protoreflect.MethodDescriptor, request string) (string, error) {
	message := dynamicpb.NewMessage(method.Input())
	if err := protojson.Unmarshal([]byte("{"+request+"}"), message); err != nil {
		a.tb.Fatalf("%s: %v", path, err)
	}
	if method.Name() != "Watch" {
		return a.invoke(path, method, message)
	}
	said, stream := "", a.watch("", new(uint64(0)))
	for !strings.Contains(said, "in/marker") && stream.Receive() {
		said += stream.Msg().String()
	}
	return said, stream.Err()
}

func TestAScopeBindsEveryCall(t *testing.T) {
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	admin.ok("PutHost", `{"host": {"name": "h"}}`)
	revision := func() string { return admin.ok("ListHosts", `{}`).get("header.revision") }
	for _, tenant := range []string{"default", "red"} {
		whole := admin.bearing(admin.newToken(tenant, "whole", "TENANT_ADMIN"))
		whole.furnishForScopes()
		whole.ok("CreateBlock", `{"space": "other2", "block": {"name": "far", "cidrs": ["10.4.0.0/16"]}}`)
		admin.ok("RegionService/CreateRegion",
			`{"tenant": %q, "space": "other2", "region": {"name": "far", "blocks": ["far"], "description": "secret plan"}}`, tenant)
		whole.ok("DriverService/AllocateAddress", `{"client": "c", "key": "secret", "subnet": "10.2.1.0/24"}`)
		whole.ok("DriverService/ReleaseAddress", `{"client": "c", "key": "secret"}`)
		whole.ok("CreateSubnet", `{"subnet": {"name": "lent", "cidr": "10.2.6.0/24"}}`)
		whole.ok("DriverService/AllocateAddress", `{"client": "c", "key": "secret", "subnet": "10.2.6.0/24"}`)
		whole.ok("Allocate", `{"subnet": "in", "owner": "in/marker"}`)
		scoped := map[string]api{}
		for kind, value := range map[string]string{
			"spaces": "lab", "subnets": "in", "networks": "in", "blocks": "in", "ownerPrefixes": "in/",
		} {
			for _, role := range []string{"READER", "ALLOCATOR", "TENANT_ADMIN"} {
				token := whole.ok("AuthService/CreateToken", `{"name": "%s-%s", "role": "ROLE_%[2]s", "scope": {%[1]q: [%[3]q]}}`, kind,
					role, value)
				scoped[kind+" "+role] = admin.bearing(token.get("secret"))
				scoped[kind+" "+role].ok("AuthService/GetIdentity", `{}`).has("scope."+kind+".0", value)
			}
		}
		before := revision()
		for path, method := range everyRPC {
			name := string(method.Name())
			request, ok := outsideCalls[name]
			if !ok {
				if !listed(unboundCalls, name) && (!listed(adminCalls, name) || server.LeastRole(path) != record.ClusterAdmin) {
					t.Errorf("%s is not listed", name)
				}
				continue
			}
			whole.checkAimed(path, method, request)
			for who, caller := range scoped {
				byOwner := strings.HasPrefix(who, "ownerPrefixes")
				if byOwner && listed(planReads, name) {
					continue
				}
				said, err := caller.aim(path, method, request)
				if said = fmt.Sprint(said, err); byOwner {
					said = strings.NewReplacer("secret plan", "", "secret-plan", "").Replace(said)
				}
				echoed := err != nil && strings.Contains(request, "secret")
				if strings.Contains(said, "secret") && !echoed || listed(namelessCalls, name) && err == nil ||
					connect.CodeOf(err) == connect.CodeInternal {
					t.Errorf("%s for %s of %s says %.600s", name, who, tenant, said)
				}
			}
			if now := revision(); now != before {
				t.Fatalf("%s has changed something in %s", name, tenant)
			}
		}
	}
}

// checkAimed makes sure that a request of outsideCalls has an effect without a scope, as far as that can be tried.
func (a api) checkAimed(path string, method protoreflect.MethodDescriptor, request string) {
	name, triable := string(method.Name()), method.Input().Fields().ByName("dry_run") != nil
	switch {
	case triable:
		request = `"dryRun": true, ` + request
	case strings.Contains(path, "DriverService") && name != "ListGrants":
		return
	}
	said, err := a.aim(path, method, request)
	if err != nil || !strings.Contains(said, "secret") && !strings.Contains(said, "changeCount") && !listed(namelessCalls, name) {
		a.tb.Errorf("%s reaches nothing even without a scope: %.300s", name, cmp.Or(said, fmt.Sprint(err)))
	}
}

func TestAScopedTokenWorksWithin(t *testing.T) {
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	admin.ok("CreateSpace", `{"name": "lab"}`)
	admin.ok("CreateNetwork", `{"space": "lab", "network": {"name": "pods"}}`)
	admin.ok("CreateSubnet", `{"space": "lab", "subnet": {"name": "a", "cidr": "10.0.0.0/24", "network": "pods"}}`)
	create := func(role, scope string) reply {
		return admin.call("AuthService/CreateToken", `{"name": "cni", "role": "ROLE_%s", "scope": {%s}}`, role, scope)
	}
	create("CLUSTER_ADMIN", `"spaces": ["lab"]`).fails("invalid_argument", "INVALID_FIELD", "cluster admin")
	create("READER", `"ownerPrefixes": [""]`).fails("invalid_argument", "INVALID_FIELD", "ownerPrefixes")
	create("READER", `"networks": ["pods"]`).fails("not_found", "NETWORK_NOT_FOUND", `"default"`)
	cni := admin.bearing(create("ALLOCATOR", `"spaces": ["lab"], "networks": ["pods"], "ownerPrefixes": ["cni/"]`).get("secret"))
	admin.ok("Rename", `{"kind": "space", "name": "lab", "newName": "prod"}`)
	admin.ok("AuthService/ListTokens", `{}`).has("tokens.0.scope.spaces", "[prod]")

	cni.call("ListAllocations", `{}`).fails("permission_denied", "OUT_OF_SCOPE", `space "default"`)
	const pod = `"space": "prod", "owner": "cni/a"`
	cni.ok("Allocate", `{%s, "network": "pods", "dryRun": true}`, pod).has("header.dryRun.changeCount", "1")
	cni.ok("Transact", `{"space": "prod", "operations": [{"allocate": {%s, "network": "pods", "labels": {"k": "v"}}}]}`, pod)
	cni.ok("ListChanges", `{"kind": "allocation"}`).has("changes.*.space", "[prod]")
	released := cni.ok("Release", `{%s}`, pod)
	cni.ok("Undo", `{"revision": %s}`, released.get("header.revision"))
	cni.ok("ListAllocations", `{"space": "prod"}`).has("allocations.*.owner", "[cni/a]")
	cni.ok("Reconcile", `{"space": "prod", "labels": {"k": "v"}, "live": {}, "grace": "0s"}`)
	cni.ok("ListAllocations", `{"space": "prod"}`).has("allocations.0", "<nil>")
}
