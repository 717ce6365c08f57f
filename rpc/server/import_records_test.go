package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	wasCreated   = "IMPORT_OUTCOME_CREATED"
	wasUpdated   = "IMPORT_OUTCOME_UPDATED"
	wasUnchanged = "IMPORT_OUTCOME_UNCHANGED"
	wasSkipped   = "IMPORT_OUTCOME_SKIPPED"
)

func (a api) importRecords(update bool, format string, args ...any) reply {
	a.tb.Helper()
	return a.ok("Import", `{"update": %t, "records": [%s]}`, update, fmt.Sprintf(format, args...))
}

func TestAnImportKeepsTheCursorAndWhatCoolsDown(t *testing.T) {
	t.Parallel()
	from, to := startNode(t), startNode(t)
	from.ok("CreateSubnet", `{"subnet": {"name": "cool", "cidr": "10.0.0.0/24", "cooldown": "600s"}}`)
	from.ok("CreateSubnet", `{"subnet": {"name": "plain", "cidr": "10.0.1.0/24"}}`)
	from.ok("Allocate", `{"subnet": "cool", "owner": "rests"}`)
	from.ok("Allocate", `{"subnet": "cool", "owner": "bad"}`)
	from.ok("Allocate", `{"subnet": "cool", "owner": "busy", "mac": "02:00:00:00:00:01", "inUseFor": "900s"}`)
	from.ok("Allocate", `{"subnet": "plain", "owner": "gone"}`)
	from.ok("Release", `{"owner": "bad", "quarantine": "300s"}`)
	for _, owner := range []string{"rests", "busy", "gone"} {
		from.ok("Release", `{"owner": %q}`, owner)
	}
	want := from.export("default")
	revision := to.ok("Import", "%s", protojson.Format(want)).has("written", "true").get("header.revision")
	to.ok("Import", "%s", protojson.Format(want)).has("written", "true", "header.revision", revision)
	if got := to.export("default"); !proto.Equal(got, want) || !proto.Equal(from.export("default"), want) {
		t.Fatalf("exported\n%v\nand after the import\n%v", want, got)
	}
	to.ok("Allocate", `{"subnet": "plain", "owner": "new"}`).has("allocations.0.address", "10.0.1.3")
	to.call("Allocate", `{"address": "10.0.0.2", "owner": "other"}`).fails("failed_precondition", "ADDRESS_COOLING", "cooling")
	to.call("Allocate", `{"address": "10.0.0.3", "owner": "bad"}`).fails("failed_precondition", "ADDRESS_COOLING", "quarantine")
	to.call("Allocate", `{"address": "10.0.0.4", "owner": "busy"}`).fails("failed_precondition", "ADDRESS_COOLING", "cooling")
	to.ok("Allocate", `{"subnet": "cool", "owner": "rests"}`).has("allocations.0.address", "10.0.0.2")
}

func TestAnImportedCooldownKeepsToTheRules(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	const cooldown, reason = `{"cooldown": {"address": %q, "space": %q, "expireTime": %q}}`, "results.0.error.detail.reason"
	later := time.Now().Add(time.Hour).Format(time.RFC3339)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "red", "cidr": "198.51.100.0/28", "assignedTo": "default"}}`)
	a.ok("Allocate", `{"address": "10.0.0.5", "owner": "a"}`)
	a.importRecords(false, cooldown, "10.0.0.5", "", later).has("results.0.outcome", wasSkipped, "results.0.note", "10.0.0.5 has a holder")
	a.importRecords(false, cooldown, "10.0.0.6", "", "2001-01-01T00:00:00Z").has("results.0.outcome", wasSkipped)
	a.importRecords(false, `{"cooldown": {"address": "10.0.0.6"}}`).has(reason, "INVALID_FIELD")
	a.importRecords(false, cooldown, "203.0.113.1", "public", later).has(reason, "SUBNET_NOT_FOUND")
	a.ok("Import", `{"tenant": "blue", "records": [`+cooldown+`]}`, "198.51.100.2", "public", later).has(reason, "ASSIGNED_ELSEWHERE")

	revision := a.importRecords(false, cooldown, "10.0.0.6", "", later).has("results.0.outcome", wasCreated).get("header.revision")
	a.ok("Undo", `{"revision": %s}`, revision)
	a.ok("Allocate", `{"address": "10.0.0.6", "owner": "b"}`)
	a.ok("UpdateTenant", `{"tenant": {"name": "default", "maxAddresses": "2"}}`)
	a.importRecords(false, cooldown, "10.0.0.7", "", later).has(reason, "QUOTA_EXCEEDED")
}

func TestAFloatingAddressIsImportedWithoutATargetThatHasNoHolder(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	for _, outcome := range []string{wasCreated, wasUnchanged} {
		a.ok("Import", `{"records": [{"subnet": {"cidr": "10.0.0.0/24"}},
			{"allocation": {"address": "10.0.0.5", "owner": "a", "expireTime": "2001-01-01T00:00:00Z"}},
			{"allocation": {"address": "10.0.0.6", "owner": "b"}},
			{"allocation": {"address": "10.0.0.8", "owner": "f", "floating": true, "fixedAddress": "10.0.0.5"}},
			{"allocation": {"address": "10.0.0.9", "owner": "g", "floating": true, "fixedAddress": "10.0.0.5",
				"moreTargets": [{"address": "10.0.0.6"}]}}]}`).
			has("written", "true", "results.3.outcome", outcome, "results.4.outcome", outcome,
				"results.3.warning", "it is not attached to 10.0.0.5, which has no holder")
	}
	a.ok("Lookup", `{"address": "10.0.0.9"}`).has("allocation.fixedAddress", "10.0.0.6")
}

func TestARecordWithNoOwnerUpdatesWhoeverHoldsItsAddress(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	ends := a.ok("Allocate", `{"address": "10.0.0.5", "owner": "vm", "interface": "eth0", "hostname": "h", "ttl": "600s"}`).
		get("allocations.0.expireTime")
	const described = `{"allocation": {"address": "10.0.0.5", "owner": "imported:10.0.0.5", "description": "printer"}}`
	if message := a.importRecords(false, described).get("results.0.error.message"); !strings.Contains(message, "set update") {
		t.Errorf("without update: %s", message)
	}
	a.importRecords(true, described).has("results.0.outcome", wasUpdated, "results.0.note", "description")
	a.importRecords(true, described).has("results.0.outcome", wasUnchanged)
	a.ok("Lookup", `{"address": "10.0.0.5"}`).has("allocation.owner", "vm", "allocation.interface", "eth0", "allocation.hostname", "h",
		"allocation.description", "printer", "allocation.expireTime", ends)
}

func TestARecordWithNoCIDRIsCarved(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	const records = `{"records": [{"block": {"name": "all", "cidrs": ["10.0.0.0/8"]}},
		{"block": {"name": "site", "parent": "all", "prefixLength": 16, "defaultPrefixLength": 24}},
		{"subnet": {"name": "web", "block": "site"}}, {"subnet": {"name": "db", "block": "site", "prefixLength": 26}}]}`
	revision := a.ok("Import", records).has("results.1.note", "carved as 10.0.0.0/16", "results.3.note", "carved as 10.0.1.0/26").
		get("header.revision")
	a.ok("Import", records).has("written", "true", "header.revision", revision)
	for _, other := range []string{
		`{"subnet": {"name": "db", "block": "site", "prefixLength": 25}}`, `{"subnet": {"name": "db", "block": "all"}}`,
		`{"block": {"name": "site", "parent": "all", "prefixLength": 17}}`, `{"block": {"name": "site", "parent": "other"}}`,
	} {
		a.importRecords(true, "%s", other).has("results.0.error.detail.reason", "DIFFERS")
	}
	a.importRecords(false, `{"subnet": {"block": "site"}}`).has("results.0.error.detail.reason", "INVALID_FIELD")
}

func TestAnAssumedGatewayGivesWayToAKnownOne(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	const subnet = `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "gateway": %q}}`
	expect := func(gateway, assumed string) {
		t.Helper()
		a.ok("GetSubnet", `{"name": "web"}`).has("subnet.gateway", gateway, "subnet.gatewayAssumed", assumed)
	}
	a.importRecords(false, subnet+`, {"allocation": {"address": "10.0.0.254", "owner": "router"}}`, "")
	a.ok("CreateSubnet", subnet, "").has("created", "false")
	expect("10.0.0.1", "true")
	for _, gateway := range []string{"10.0.0.254", "none", "10.0.0.1"} {
		r := a.ok("Import", `{"whole": true, "records": [`+subnet+`]}`, gateway).has("results.0.outcome", wasUpdated)
		if strings.Contains(r.get("results.0.warning"), "only assumed") != (gateway != "10.0.0.1") {
			t.Errorf("for %s the warning is %q", gateway, r.get("results.0.warning"))
		}
		expect(gateway, "false")
		a.importRecords(false, subnet, "10.0.0.9").has("results.0.error.detail.reason", "DIFFERS")
		a.importRecords(true, `{"subnet": {"cidr": "10.0.0.0/24", "gateway": "10.0.0.9", "gatewayAssumed": true}}`).
			has("results.0.outcome", wasUnchanged)
		a.ok("Undo", `{"revision": %s}`, r.get("header.revision"))
		expect("10.0.0.1", "true")
	}
	a.importRecords(false, `{"subnet": {"name": "next", "cidr": "10.0.1.0/24", "gateway": "10.0.1.1"}}`)
	a.ok("MergeSubnets", `{"names": ["web", "next"]}`)
	expect("10.0.0.1", "true")
	a.ok("UpdateSubnet", `{"subnet": {"name": "web", "gateway": "10.0.0.1", "gatewayAssumed": true}}`)
	expect("10.0.0.1", "false")
}

func TestAWholeImportIsOneRevision(t *testing.T) {
	t.Parallel()
	for _, undo := range []string{`{"revision": 1}`, `{"ofRequestId": "r"}`} {
		a := startNode(t)
		a.ok("Import", `{"whole": true, "requestId": "r", "space": "lab", "records": [{"space": {"name": "lab"}},
			{"network": {"name": "lan"}}, {"subnet": {"cidr": "10.0.9.0/24", "network": "lan"}},
			{"subnet": {"cidr": "10.0.1.0/24", "network": "lan"}}, {"allocation": {"address": "10.0.1.5", "owner": "a"}},
			{"reservation": {"address": "10.0.1.2-10.0.1.9"}}, {"reservation": {"address": "10.0.1.6", "owner": "b"}},
			{"cooldown": {"address": "10.0.1.77", "expireTime": %q}}]}`, time.Now().Add(time.Hour).Format(time.RFC3339)).
			has("written", "true", "header.revision", "1")
		a.ok("Allocate", `{"space": "lab", "network": "lan", "owner": "new", "dryRun": true}`).has("allocations.0.address", "10.0.9.2")
		a.ok("Undo", "%s", undo)
		a.call("ListSubnets", `{"space": "lab"}`).fails("not_found", "SPACE_NOT_FOUND", "lab")
	}
}

func TestAWholeImportThatIsTooLargeForOneWriteTakesSeveral(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/16"}}`)
	request := func(text string) string {
		var records []string
		for i := range 500 {
			records = append(records, fmt.Sprintf(`{"allocation": {"address": "10.0.%d.%d", "owner": "vm-%d", "description": %q}}`,
				1+i/200, i%200, i, strings.Repeat(text, 4000)))
		}
		return `{"whole": true, "update": true, "records": [` + strings.Join(records, ",") + `]}`
	}
	a.ok("Import", "%s", request("a")).has("written", "true", "header.revision", "2")
	a.ok("Import", "%s", request("b")).has("written", "true", "header.revision", "502") // An undo would need both texts.
}

func TestAReservationsHostnameGoesToItsAllocation(t *testing.T) {
	t.Parallel()
	from, to := startNode(t), startNode(t)
	from.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	from.ok("CreateReservation", `{"reservation": {"address": "10.0.0.5", "mac": "02:00:00:00:00:01", "hostname": "printer"}}`)
	from.call("CreateReservation", `{"reservation": {"address": "10.0.0.8-10.0.0.9", "hostname": "h"}}`).
		fails("invalid_argument", "INVALID_FIELD", "hostname")
	to.ok("Import", "%s", protojson.Format(from.export("default")))
	to.ok("Search", `{"query": "printer"}`).has("results.*.hostname", "[printer]")
	const take = `{"subnet": "web", "owner": "a", "mac": "02:00:00:00:00:01", "hostname": %q}`
	to.ok("Allocate", take, "").has("allocations.0.hostname", "printer")
	from.ok("Allocate", take, "own").has("allocations.0.hostname", "own")
}

func TestAnImportMayFillItsTenantsReservedRange(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.importRecords(false, `{"subnet": {"cidr": "10.0.0.0/24"}}, {"reservation": {"address": "10.0.0.2-10.0.0.9"}}`)
	a.importRecords(false, `{"allocation": {"address": "10.0.0.2", "owner": "a"}},
		{"reservation": {"address": "10.0.0.3", "mac": "02:00:00:00:00:01"}}, {"reservation": {"address": "10.0.0.4"}}`).
		has("results.*.outcome", fmt.Sprint([]string{wasCreated, wasCreated, wasSkipped}), "results.*.warning", "[  ]")
	a.call("Allocate", `{"address": "10.0.0.5", "owner": "b"}`).fails("failed_precondition", "ADDRESS_RESERVED", "10.0.0.2-10.0.0.9")
}
