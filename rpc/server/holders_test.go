package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
)

func TestHistoryNamesBothHoldersOfATransferredAddress(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "cooldown": "3600s"}}`)
	began := a.ok("Allocate", `{"address": "10.0.0.9", "owner": "old"}`).get("allocations.0.createTime")
	const transfer = `{"address": "10.0.0.9", "owner": "old", "toOwner": "new"}`
	done := a.ok("TransferAddresses", transfer).has("transferred", "true", "allocations.0.revision", "3")
	a.ok("TransferAddresses", transfer).has("transferred", "false", "header.revision", "3")
	a.ok("ListChanges", `{"revision": 3}`).has("changes.*.operation", "[transfer]", "changes.0.before.allocation.owner", "old")
	for moment, owner := range map[string]string{began: "[old]", done.get("allocations.0.createTime"): "[new]"} {
		a.ok("ListHistory", `{"address": "10.0.0.9", "time": %q}`, moment).has("entries.*.allocation.owner", owner)
	}
	a.ok("Undo", `{"revision": 3}`)
	a.ok("ListHistory", `{"address": "10.0.0.9"}`).has("entries.*.allocation.owner", "[old new old]",
		"entries.*.endCause", "[END_CAUSE_UNSPECIFIED END_CAUSE_TRANSFERRED END_CAUSE_TRANSFERRED]")
	a.ok("ListHistory", `{"address": "10.0.0.9", "time": %q}`, done.get("allocations.0.createTime")).
		has("entries.*.allocation.owner", "[new]")
}

func TestATransferBetweenTenantsShowsNeitherTheOthersRecord(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	admin.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "web", "cidr": "10.0.0.0/24", "shared": true}}`)
	tenants := map[string]api{}
	for _, name := range []string{"giver", "taker"} {
		tenants[name] = admin.bearing(admin.newToken(name, "t", "TENANT_ADMIN"))
	}
	tenants["giver"].ok("Allocate", `{"space": "public", "subnet": "web", "owner": "giver-vm"}`)
	tenants["giver"].ok("CreateReservation", `{"space": "public", "reservation": {"address": "10.0.0.2", "owner": "giver-vm"}}`)
	const transfer = `{"tenant": "giver", "space": "public", "owner": "giver-vm", "toTenant": "taker", "toOwner": "taker-vm"}`
	tenants["giver"].call("TransferAddresses", transfer).fails("permission_denied", "ROLE_REQUIRED", "toTenant")
	revision := admin.ok("TransferAddresses", transfer).has("allocations.0.tenant", "taker", "otherCount", "1").revision()

	for name, other := range map[string]string{"giver": "taker", "taker": "giver"} {
		a := tenants[name]
		seen := fmt.Sprint(a.ok("ListChanges", `{"revision": %q}`, revision).has("changes.*.kind", "[reservation allocation]").body,
			a.ok("ListHistory", `{"space": "public", "address": "10.0.0.2"}`).has("entries.*.allocation.owner", "["+name+"-vm]").body,
			a.call("Undo", `{"revision": %q, "dryRun": true}`, revision).has("changes", "<nil>").body,
			a.call("Undo", `{"revision": %q}`, revision).has("changes", "<nil>").body)
		a.ok("Allocate", `{"space": "public", "subnet": "web", "owner": "last"}`)
		for stream := a.watch("public", new(uint64(0))); !strings.Contains(seen, `"last"`); seen += stream.Msg().String() {
			if !stream.Receive() {
				t.Fatal(stream.Err())
			}
		}
		if strings.Contains(seen, other) {
			t.Errorf("%s sees %s", name, seen)
		}
	}
	admin.ok("Undo", `{"revision": %q}`, revision)
	tenants["giver"].ok("Lookup", `{"space": "public", "address": "10.0.0.2"}`).has("allocation.owner", "giver-vm")
}

func TestAJobOfSeveralStepsIsOneCallAndItsDryRunWritesNothing(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateNetwork", `{"network": {"name": "lan"}}`)
	for name, cidr := range map[string]string{"old": "10.0.0.0/19", "new": "10.1.0.0/19"} {
		a.ok("CreateSubnet", `{"subnet": {"name": %q, "cidr": %q, "network": "lan"}}`, name, cidr)
	}
	var steps []write
	for i := range 4200 {
		steps = append(steps, write{"Allocate", fmt.Sprintf(`{"subnet": "old", "owner": "vm%d"}`, i)})
	}
	for half := range slices.Chunk(steps, 2100) {
		a.transact("", half...).has("message", "<nil>")
	}
	a.ok("CreateSubnet", `{"subnet": {"name": "six", "cidr": "fd00::/64", "network": "lan"}}`).has("header.revision", "6")
	for i, w := range []write{
		{"Renumber", `{"from": "old", "to": "new"}`}, {"AddFamily", `{"network": "lan"}`}, {"Renumber", `{"from": "old", "finish": true}`},
	} {
		before, after := fmt.Sprint(6+2*i), fmt.Sprint(8+2*i)
		a.transact("", w).failsAt(1, "invalid_argument", "TOO_MANY")
		a.ok(w.method, "%s", w.with(`"dryRun": true`)).has("count", "4200", "header.revision", before)
		a.ok("ListSubnets", `{}`).has("header.revision", before)
		for range 2 {
			a.ok(w.method, "%s", w.with(fmt.Sprintf(`"requestId": "r%d"`, i))).has("count", "4200", "header.revision", after)
		}
	}
	a.ok("AddFamily", `{"network": "lan"}`).has("count", "0", "header.revision", "12")
	for name, used := range map[string]string{"old": "0", "new": "4200", "six": "4200"} {
		a.ok("GetSubnet", `{"name": %q}`, name).has("usage.used", used)
	}
}

func TestARenumberingIntoADriversSubnetWaitsForIt(t *testing.T) {
	d := startDriven(t, "20s")
	d.ok("CreateSubnet", `{"subnet": {"name": "old", "cidr": "10.5.0.0/24"}}`)
	for _, owner := range []string{"a", "b"} {
		d.ok("Allocate", `{"subnet": "old", "owner": %q}`, owner)
	}
	d.ok("CreateReservation", `{"reservation": {"address": "10.5.0.5", "owner": "asleep"}}`)
	move := write{"Renumber", `{"from": "old", "to": "far", "keepOffset": true}`}
	d.call("Renumber", "%s", move.with(`"dryRun": true`)).fails("failed_precondition", "DRIVER_NOT_ASKED", "dry run")
	d.ok("Renumber", "%s", move.body).has("replacements.*.to", "[10.0.0.2 10.0.0.3]")
	d.ok("Renumber", "%s", move.with(`"finish": true`)).has("replacements.*.to", "[10.0.0.2 10.0.0.3 10.0.0.5]")
	d.global.ok("ListAllocations", `{}`).has("allocations.*.address", "[10.0.0.2 10.0.0.3 10.0.0.5]")
	d.ok("ListChanges", `{"kind": "allocation", "pageSize": 1}`).has("changes.0.operation", "renumber")
	d.ok("ListHistory", `{"address": "10.5.0.2"}`).has("entries.*.endCause", "[END_CAUSE_RENUMBERED]")
}

func TestARenumberingOutlastsExportAndImport(t *testing.T) {
	t.Parallel()
	from, to := startNode(t), startNode(t)
	for i, name := range []string{"low", "high"} {
		from.ok("CreateSubnet", `{"subnet": {"name": %q, "cidr": "10.%d.0.0/24"}}`, name, i)
		from.ok("Allocate", `{"subnet": %[1]q, "owner": %[1]q, "mac": "02:00:00:00:00:0%d", "ttl": "3600s"}`, name, i+1)
	}
	from.ok("Renumber", `{"owner": "low", "to": "high"}`)
	from.ok("Renumber", `{"owner": "high", "to": "low"}`)
	export := protojson.Format(from.export("default"))
	revision := to.ok("Import", "%s", export).has("written", "true").revision()
	to.ok("Import", "%s", export).has("header.revision", revision, "written", "true")
	to.ok("ListAllocations", `{}`).has("allocations.*.leaving", "[true false true false]",
		"allocations.*.replaces", "[ 10.1.0.2  10.0.0.2]", "allocations.*.replacedBy", "[10.1.0.3  10.0.0.3 ]")
	to.ok("Renumber", `{"from": "low", "finish": true}`).has("replacements.*.to", "[10.1.0.3]")
	to.ok("Import", `{"records": [{"allocation": {"address": "10.0.0.9", "owner": "other", "replacedBy": "10.1.0.3"}}]}`).
		has("written", "false", "results.0.error.detail.reason", "RENUMBERING")
}
