package server_test

import (
	"net/http"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
)

// export returns a tenant's records as a request to import them.
func (a api) export(tenant string) *allotv1.ImportRequest {
	a.tb.Helper()
	stream, err := allotv1connect.NewIpamServiceClient(http.DefaultClient, a.url).Export(a.tb.Context(),
		&allotv1.ExportRequest{Tenant: tenant})
	if err != nil {
		a.tb.Fatal(err)
	}
	defer stream.Close()
	all := &allotv1.ImportRequest{Tenant: tenant}
	for stream.Receive() {
		all.Records = append(all.Records, stream.Msg().GetRecords()...)
	}
	if stream.Err() != nil {
		a.tb.Fatal(stream.Err())
	}
	return all
}

func TestEveryKindOfRecordSurvivesExportAndImport(t *testing.T) {
	t.Parallel()
	from, to := startNode(t), startNode(t)
	for _, step := range [][2]string{
		{"CreateTenant", `{"tenant": {"name": "red", "labels": {"a": "b"}}}`},
		{"PutHost", `{"host": {"name": "h", "labels": {"rack": "1"}}}`},
		{"CreateBlock", `{"space": "public", "block": {"name": "pub", "cidrs": ["198.51.100.0/24"], "shared": true}}`},
		{"CreateSubnet", `{"space": "public", "subnet": {"name": "red", "cidr": "198.51.100.0/28", "assignedTo": "red"}}`},
		{"CreateSpace", `{"tenant": "red", "name": "lab", "labels": {"k": "v"}}`},
		{"UpdateSpace", `{"tenant": "red", "space": {"name": "default", "labels": {"k": "v"}}}`},
		{"CreateNetwork", `{"tenant": "red", "network": {"name": "lan"}}`},
		{"CreatePolicy", `{"tenant": "red", "policy": {"name": "p", "offsets": ["2..3"], "lastOctets": [99]}}`},
		{"CreateBlock", `{"tenant": "red", "block": {"name": "z", "cidrs": ["10.0.0.0/8"], "defaultPrefixLength": 24}}`},
		{"CreateBlock", `{"tenant": "red", "block": {"name": "a", "parent": "z", "prefixLength": 16}}`},
		{"CreateSubnet",
			`{"tenant": "red", "subnet": {"name": "web", "cidr": "10.0.0.0/24", "network": "lan", "policy": "p",
				"cooldown": "60s", "options": {"mtu": 9000}}}`},
		{"CreateSubnet",
			`{"tenant": "red", "subnet": {"name": "six", "cidr": "fd00::/64", "network": "lan", "gateway": "none", "strategy": "random"}}`},
		{"CreateSubnet", `{"tenant": "red", "space": "lab", "subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`},
		{"DriverService/AllocateSubnet", `{"tenant": "red", "client": "eu", "key": "k", "cidr": "10.9.0.0/24", "name": "site"}`},
		{"Allocate",
			`{"tenant": "red", "network": "lan", "owner": "vm", "count": 2, "ttl": "3600s", "mac": "02:00:00:00:00:01", "host": "h"}`},
		{"UpdateAllocation", `{"tenant": "red", "allocation": {"address": "10.0.0.4", "labels": {"only": "here"}}}`},
		{"Allocate", `{"tenant": "red", "space": "lab", "address": "10.0.0.1", "owner": "router", "allowGateway": true}`},
		{"Allocate", `{"tenant": "red", "space": "public", "subnet": "red", "owner": "fip", "floating": true}`},
		{"AttachFloating", `{"tenant": "red", "space": "public", "address": "198.51.100.2", "fixedAddress": "10.0.0.4"}`},
		{"CreateReservation", `{"tenant": "red", "space": "lab", "reservation": {"address": "10.0.0.50", "mac": "02:00:00:00:00:02"}}`},
		{"UpdateSubnet", `{"tenant": "red", "space": "lab", "subnet": {"name": "web", "draining": true}}`},
		{"CreateClaim", `{"tenant": "red", "network": "lan", "owner": "bound", "ttl": "600s"}`},
		{"BindClaim", `{"tenant": "red", "owner": "bound", "host": "h"}`},
		{"CreateClaim", `{"tenant": "red", "network": "lan", "owner": "pending"}`},
		{"UpdateBlock", `{"tenant": "red", "block": {"name": "a", "maxPrefixLength": 20}}`},
		{"UpdateTenant", `{"tenant": {"name": "red", "maxAddresses": "0", "blockQuotas": {"pub": "16"}}}`},
	} {
		from.ok(step[0], "%s", step[1])
	}
	want := from.export("red")
	kinds := map[string]bool{}
	for _, r := range want.GetRecords() {
		kinds[string(r.ProtoReflect().WhichOneof(r.ProtoReflect().Descriptor().Oneofs().Get(0)).Name())] = true
	}
	// The kinds after it are only in the change log.
	if len(kinds) != int(new(allotv1.Record).ProtoReflect().Descriptor().Fields().ByName("tenant").Number()) {
		t.Fatalf("the export has only %v", kinds)
	}
	revision := to.ok("Import", "%s", protojson.Format(want)).has("written", "true").get("header.revision")
	to.ok("Import", "%s", protojson.Format(want)).has("written", "true", "header.revision", revision)
	got := to.export("red")
	if !proto.Equal(got, want) {
		t.Fatalf("exported\n%v\nand after the import\n%v", want, got)
	}
	to.ok("Allocate", `{"tenant": "red", "network": "lan", "owner": "vm", "count": 2, "ttl": "1s"}`).has("created", "false")
}

func TestAnImportWithAProblemWritesNothing(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("Import", `{"records": [
		{"subnet": {"cidr": "10.0.0.0/24"}},
		{"subnet": {"cidr": "10.0.0.0/25"}},
		{"allocation": {"address": "10.0.0.5", "owner": "a"}},
		{"allocation": {"address": "10.0.0.5", "owner": "b"}},
		{"allocation": {"address": "10.0.0.6", "owner": "b", "mac": "x"}},
		{"allocation": {"address": "10.0.0.7", "owner": "c", "expireTime": "2001-01-01T00:00:00Z"}}, {}]}`).
		has("written", "false", "header.revision", "0", "results.5.outcome", "IMPORT_OUTCOME_SKIPPED",
			"results.*.error.detail.reason", "[<nil> OVERLAP <nil> ADDRESS_TAKEN INVALID_FIELD <nil> INVALID_FIELD]")
}

func TestAnImportChangesWhatExistsOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "six", "cidr": "fd00::/64"}}`)
	a.ok("Allocate", `{"address": "fd00::5", "owner": "a", "mac": "02:00:00:00:00:0a", "labels": {"kept": "1", "k": "old"}}`)
	a.ok("Import",
		`{"records": [{"subnet": {"cidr": "FD00:0::/64"}},
			{"allocation": {"address": "FD00::0005", "owner": "a", "mac": "0200.0000.000A"}}]}`).
		has("results.*.outcome", "[IMPORT_OUTCOME_UNCHANGED IMPORT_OUTCOME_UNCHANGED]")
	const changed = `"records": [{"allocation": {"address": "fd00::5", "owner": "a", "labels": {"k": "new"}}}]`
	a.ok("Import", `{%s}`, changed).has("results.0.error.detail.reason", "DIFFERS")
	a.ok("Import", `{%s, "update": true}`, changed).has("results.0.note", "labels")
	a.ok("Lookup", `{"address": "fd00::5"}`).has("allocation.labels", "map[k:new kept:1]", "allocation.mac", "02:00:00:00:00:0a")
}

func TestADryRunRemembersItsEarlierCalls(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	token := a.ok("Import", `{"dryRun": true, "more": true, "records": [{"subnet": {"cidr": "10.0.0.0/24"}}]}`).get("rehearsal")
	const next = `{"dryRun": true, "rehearsal": %q, "records": [{"allocation": {"address": "10.0.0.5", "owner": "a"}}]}`
	for range 2 { // The second is a retry.
		a.ok("Import", next, token).has("results.0.outcome", "IMPORT_OUTCOME_CREATED", "written", "false")
	}
	a.call("Import", next, "other").fails("failed_precondition", "REHEARSAL_LOST", "again")
	a.ok("ListSubnets", `{}`).has("subnets", "[]")
}

func TestAnImportPassesADriverOnlyWhenTold(t *testing.T) {
	d := startDriven(t, "20s")
	const records = `"records": [{"allocation": {"address": "10.0.0.5", "owner": "a"}}]`
	d.ok("Import", `{%s}`, records).has("results.0.error.detail.reason", "DRIVER_NOT_ASKED")
	d.ok("Import", `{%s, "skipDrivers": true}`, records).has("written", "true")
	d.ok("SyncDriver", `{"name": "global", "repair": true}`).has("drift.*.kind", "[DRIFT_KIND_MISSING]", "drift.0.repaired", "true")
}

func TestAMapAddsUpToTheUsage(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreatePolicy", `{"policy": {"name": "p", "lastOctets": [7]}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "big", "cidr": "10.0.0.0/8", "cooldown": "60s", "policy": "p", "exclude": ["10.1.0.0/17"]}}`)
	a.ok("Allocate", `{"subnet": "big", "owner": "a", "count": 2}`)
	a.ok("Release", `{"address": "10.0.0.2", "force": true}`)
	a.ok("MapSubnet", `{"name": "big"}`).has(
		"cells.0.usage", "map[cooling:1 free:65276 reserved:257 total:65535 used:1]",
		"cells.1.usage", "map[cooling:0 free:32640 reserved:32896 total:65536 used:0]", "cells.255.cidr", "10.255.0.0/16")
	a.ok("MapSubnet", `{"name": "big", "within": "10.0.0.0/29"}`).has(
		"cells.*.usage.total", "[0 1 1 1 1 1 1 1]",
		"cells.*.usage.reserved", "[0 1 0 0 0 0 0 1]", "cells.*.usage.free", "[0 0 0 0 1 1 1 0]")
	a.call("MapSubnet", `{"name": "big", "within": "11.0.0.0/24"}`).fails("invalid_argument", "ADDRESS_OUTSIDE_SUBNET", "11.0.0.0/24")
	a.ok("CreateSubnet", `{"subnet": {"name": "top", "cidr": "ffff:ffff:ffff:ffff::/64"}}`)
	a.ok("MapSubnet", `{"name": "top"}`).has("cells.255.usage.free", "72057594037927936", "cells.256", "<nil>")
}
