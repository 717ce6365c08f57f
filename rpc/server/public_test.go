package server_test

import "testing"

// as calls a method in the public space for a tenant. The cluster admin is "".
func (a api) as(tenant, method, fields string) reply {
	a.tb.Helper()
	return a.call(method, `{"tenant": %q, "space": "public", %s}`, tenant, fields)
}

func TestTenantsUseOnlyWhatIsSharedOrTheirs(t *testing.T) {
	a := startNode(t)
	a.ok("CreateTenant", `{"tenant": {"name": "red", "maxPublicAddresses": 2}}`)
	a.as("", "CreateSubnet", `"subnet": {"name": "all", "cidr": "192.0.2.0/24", "shared": true}`).has("created", "true")
	a.as("", "CreateSubnet", `"subnet": {"name": "reds", "cidr": "198.51.100.0/24", "assignedTo": "red"}`).has("created", "true")
	a.as("red", "CreateSubnet", `"subnet": {"name": "grab", "cidr": "10.0.0.0/8"}`).fails("permission_denied", "ADMIN_ONLY", "10.0.0.0/8")
	a.as("red", "DeleteSubnet", `"name": "all"`).fails("permission_denied", "NOT_YOURS", "all")
	a.as("blue", "ListSubnets", `"pageSize": 9`).has("subnets.*.name", "[all]")
	a.as("blue", "Allocate", `"subnet": "reds", "owner": "vm"`).fails("not_found", "SUBNET_NOT_FOUND", "reds")

	a.as("red", "Allocate", `"subnet": "all", "owner": "vm"`).has("allocations.0.address", "192.0.2.2", "allocations.0.tenant", "red")
	a.as("red", "Allocate", `"subnet": "reds", "owner": "vm2", "count": 2`).fails("resource_exhausted", "QUOTA_EXCEEDED", "quota is 2")
	a.as("blue", "Allocate", `"subnet": "all", "owner": "vm"`).has("allocations.0.address", "192.0.2.3")
	a.as("blue", "Allocate", `"address": "192.0.2.2", "owner": "x"`).fails("already_exists", "ADDRESS_TAKEN", "another tenant")
	a.as("blue", "Lookup", `"address": "192.0.2.2"`).has("code", "not_found")
	a.as("blue", "Release", `"address": "192.0.2.2", "force": true`).fails("failed_precondition", "WRONG_HOLDER", "another tenant")
	a.as("blue", "ListAllocations", `"allTenants": true`).has("code", "permission_denied")
	a.as("", "ListAllocations", `"allTenants": true`).has("allocations.*.tenant", "[red blue]")
	a.as("", "UpdateSubnet", `"subnet": {"name": "all", "assignedTo": "red"}, "updateMask": "assignedTo,shared"`).
		fails("failed_precondition", "WOULD_STRAND", "192.0.2.3")
	a.as("red", "Allocate", `"subnet": "reds", "owner": "vm2"`).has("allocations.0.address", "198.51.100.2")
	a.as("blue", "Release", `"address": "198.51.100.2", "force": true`).has("released", "[]")
	a.ok("ListTenants", `{}`).has("tenants.*.name", "[blue default red]", "tenants.*.publicAddresses", "[1 0 2]")
	a.call("DeleteTenant", `{"name": "blue"}`).fails("failed_precondition", "IN_USE", "1 addresses")
}

func TestTenantsCarveWithinTheirQuota(t *testing.T) {
	a := startNode(t)
	a.as("", "CreateBlock",
		`"block": {"name": "pub", "cidrs": ["203.0.113.0/24"], "shared": true, "tenantQuota": "32"}`).has("created", "true")
	a.as("red", "CreateSubnet", `"subnet": {"name": "r", "block": "pub", "prefixLength": 28}`).has("subnet.assignedTo", "red")
	a.as("red", "CreateBlock", `"block": {"name": "rb", "parent": "pub", "prefixLength": 28}`).has("block.cidrs", "[203.0.113.16/28]")
	a.as("red", "CreateSubnet", `"subnet": {"name": "inside", "block": "rb", "prefixLength": 29}`).has("created", "true")
	const more = `"subnet": {"name": "more", "block": "pub", "prefixLength": 30}`
	a.as("red", "CreateSubnet", more).fails("resource_exhausted", "QUOTA_EXCEEDED", "quota is 32")
	a.as("blue", "CreateSubnet", `"subnet": {"name": "b", "cidr": "203.0.113.0/29"}`).fails("already_exists", "OVERLAP", "another tenant's")
	a.ok("UpdateTenant", `{"tenant": {"name": "red", "blockQuotas": {"pub": "64"}}}`)
	a.as("red", "CreateSubnet", more).has("subnet.cidr", "203.0.113.32/30")
}
