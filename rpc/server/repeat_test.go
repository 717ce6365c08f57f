package server_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
)

func TestARepeatSaysWhatItDidNotApply(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateNetwork", `{"network": {"name": "lan"}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "network": "lan"}}`)
	a.ok("PutHost", `{"host": {"name": "h"}}`)
	const first = `{"owner": "vm", "address": "10.0.0.9", "hostname": "a", "labels": {"k": "1", "l": "2"}}`
	const other = `{"owner": "vm", "address": "10.0.0.9", "hostname": "b", "mac": "02:00:00:00:00:01", "labels": {"k": "2"},
		"host": "h", "ttl": "60s", "allowGateway": true}`
	const all = "[mac hostname labels host ttl allowGateway]"
	a.ok("Allocate", first).has("created", "true", "notApplied", "[]")
	a.ok("Allocate", first).has("created", "false", "notApplied", "[]")
	a.ok("Allocate", `{"owner": "vm", "subnet": "web", "labels": {"k": "1"}}`).has("notApplied", "[]")
	a.ok("Allocate", other).has("notApplied", all, "allocations.0.hostname", "a")
	a.ok("Batch", `{"operations": [{"allocate": %s}]}`, other).has("results.0.allocate.notApplied", all)

	a.ok("Allocate", `{"owner": "two", "addresses": ["10.0.0.20", "10.0.0.22"]}`)
	a.ok("Allocate", `{"owner": "two", "subnet": "web", "count": 2, "contiguous": true}`).has("notApplied", "[contiguous]")
	a.ok("CreateClaim", `{"owner": "c", "network": "lan"}`).has("notApplied", "[]")
	a.ok("CreateClaim", `{"owner": "c", "network": "lan", "hostname": "c", "ttl": "60s"}`).has("notApplied", "[hostname ttl]")
	a.ok("CreateReservation", `{"reservation": {"owner": "r", "subnet": "web"}}`).has("notApplied", "[]")
	a.ok("CreateReservation", `{"reservation": {"owner": "r", "subnet": "web", "labels": {"k": "1"}}}`).has("notApplied", "[labels]")
}

func TestAnUpdateOrAnImportSetsAndClearsALease(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	leased := func(want bool) {
		t.Helper()
		if ends := a.ok("Lookup", `{"address": "10.0.0.2"}`).get("allocation.expireTime"); (ends != "<nil>") != want {
			t.Fatalf("it ends at %s", ends)
		}
	}
	a.ok("Allocate", `{"owner": "job", "subnet": "web", "ttl": "3600s"}`)
	a.call("Allocate", `{"owner": "job", "subnet": "web"}`).fails("failed_precondition", "IS_LEASE", "renew")
	a.ok("UpdateAllocation", `{"allocation": {"owner": "job", "hostname": "j"}}`)
	leased(true)
	a.ok("UpdateAllocation", `{"allocation": {"owner": "job"}, "updateMask": "ttl"}`)
	leased(false)
	a.ok("UpdateAllocation", `{"allocation": {"owner": "job", "ttl": "3600s"}}`)
	leased(true)

	for _, ttl := range []string{"", `, "ttl": "3600s"`} {
		const body = `{"update": %t, "records": [{"allocation": {"address": "10.0.0.2", "owner": "job"}%s}]}`
		a.ok("Import", body, false, ttl).has("results.0.error.detail.reason", "DIFFERS")
		a.ok("Import", body, true, ttl).has("results.0.outcome", "IMPORT_OUTCOME_UPDATED", "results.0.note", "ttl")
		a.ok("Import", body, false, ttl).has("results.0.outcome", "IMPORT_OUTCOME_UNCHANGED")
		leased(ttl != "")
	}
}

func TestEveryKindSaysWhetherItWasCreatedOrDeleted(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateNetwork", `{"network": {"name": "lan"}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "network": "lan"}}`)
	const x = `{"name": "x"}`
	for kind, bodies := range map[string][2]string{
		"Subnet":      {`{"subnet": {"name": "x", "cidr": "10.1.0.0/24"}}`, x},
		"Block":       {`{"block": {"name": "x", "cidrs": ["10.2.0.0/16"]}}`, x},
		"Network":     {`{"network": {"name": "x"}}`, x},
		"Policy":      {`{"policy": {"name": "x", "offsets": ["1..3"]}}`, x},
		"Pool":        {`{"pool": {"name": "x", "kind": "vni", "ranges": ["1-9"]}}`, x},
		"Tenant":      {`{"tenant": {"name": "x", "maxAddresses": 5}}`, x},
		"Driver":      {`{"driver": {"name": "x", "urls": ["https://127.0.0.1:1"]}}`, x},
		"Space":       {x, x},
		"Claim":       {`{"owner": "x", "network": "lan"}`, `{"owner": "x"}`},
		"Reservation": {`{"reservation": {"owner": "x", "address": "10.0.0.9"}}`, `{"address": "10.0.0.9"}`},
	} {
		for i, verb := range []string{"Create", "Delete"} {
			flag := strings.ToLower(verb) + "d"
			revision := a.ok(verb+kind, "%s", bodies[i]).has(flag, "true").get("header.revision")
			a.ok(verb+kind, "%s", bodies[i]).has(flag, "false", "header.revision", revision)
		}
	}
	a.ok("DeleteHost", x).has("deleted", "false", "host", "<nil>")
	a.ok("AuthService/RevokeToken", x).has("revoked", "false", "token", "<nil>")

	a.ok("Allocate", `{"owner": "vm", "address": "10.0.0.9"}`)
	a.ok("Release", `{"owner": "vm", "quarantine": "3600s"}`)
	for _, want := range []string{"true", "false"} {
		a.ok("Release", `{"address": "10.0.0.9", "endCooling": true}`).has("coolingEnded", want)
	}
}

func TestAnImportTakesWhatAnOlderReleaseLetInAndVerifyListsIt(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	imported := a.ok("Import", `{"records": [
		{"subnet": {"cidr": "10.0.0.0/24", "gateway": "10.0.1.2"}},
		{"subnet": {"cidr": "10.0.1.0/24"}},
		{"allocation": {"address": "10.0.1.2", "owner": "a", "mac": "02:00:00:00:00:01"}},
		{"allocation": {"address": "10.0.1.3", "owner": "b", "mac": "02:00:00:00:00:01"}}]}`).has("written", "true")
	for path, want := range map[string]string{"results.2.warning": "is the gateway", "results.3.warning": "MAC"} {
		if got := imported.get(path); !strings.Contains(got, want) {
			t.Errorf("%s is %q", path, got)
		}
	}
	a.ok("ClusterService/Verify", `{}`).has("consistent", "true", "violations.*.reason", "[GATEWAY_HELD MAC_IN_USE]", "violations.0.space",
		"default")

	a.ok("UpdateAllocation", `{"allocation": {"owner": "a", "allowGateway": true}, "updateMask": "allowGateway,mac"}`)
	a.ok("ClusterService/Verify", `{}`).has("violations", "[]")
	late := a.ok("Import", `{"dryRun": true, "records": [
		{"subnet": {"cidr": "10.0.2.0/24", "gateway": "10.0.1.3"}},
		{"subnet": {"cidr": "10.0.3.0/24", "gateway": "10.0.1.9"}},
		{"reservation": {"address": "10.0.1.9", "owner": "c"}}]}`)
	if !strings.Contains(late.get("results.0.warning"), "is held") || !strings.Contains(late.get("results.2.warning"), "is the gateway") {
		t.Errorf("the warnings are %s", late.get("results.*.warning"))
	}
	router := 0
	for _, record := range a.export("default").GetRecords() {
		if record.GetAllocation().GetAllowGateway() {
			router++
		}
	}
	if router != 1 {
		t.Errorf("the export has %d routers", router)
	}
}

func TestAHandoverOutlastsExportAndImport(t *testing.T) {
	t.Parallel()
	from, to := startNode(t), startNode(t)
	from.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	from.ok("Allocate", `{"owner": "vm", "subnet": "web", "mac": "02:00:00:00:00:01", "inUseFor": "3600s"}`)
	from.ok("UpdateAllocation", `{"allocation": {"owner": "vm", "mac": "02:00:00:00:00:02"}}`)
	for range 2 {
		to.ok("Import", "%s", protojson.Format(from.export("default"))).has("written", "true")
	}
	to.ok("Lookup", `{"address": "10.0.0.2"}`).has("allocation.handover.mac", "02:00:00:00:00:01")
}
