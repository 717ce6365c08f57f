package server_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func TestAnImportedDelegationStaysItsTenants(t *testing.T) {
	t.Parallel()
	from, to := startNode(t), startNode(t)
	from.ok("CreateBlock", `{"space": "public", "block": {"name": "pub", "cidrs": ["198.51.100.0/24"], "shared": true}}`)
	from.ok("DriverService/AllocateSubnet", `{"tenant": "red", "space": "public", "client": "eu", "key": "k", "cidr": "198.51.100.0/28"}`)
	want := from.export("red")
	for range 2 {
		to.ok("Import", "%s", protojson.Format(want)).has("written", "true")
	}
	if got := to.export("red"); !proto.Equal(got, want) {
		t.Fatalf("exported\n%v\nand after the import\n%v", want, got)
	}
}

func TestAnImportRefusesADelegationKeyThatIsTaken(t *testing.T) {
	t.Parallel()
	startNode(t).ok("Import", `{"records": [
		{"block": {"name": "b", "cidrs": ["10.0.0.0/8"]}},
		{"subnet": {"cidr": "10.1.0.0/24", "delegatedTo": "eu"}, "delegationKey": "k"},
		{"subnet": {"cidr": "10.2.0.0/24", "delegatedTo": "eu"}, "delegationKey": "k"}]}`).
		has("written", "false", "results.*.error.detail.reason", "[<nil> <nil> DIFFERS]")
}

func TestAnImportSkipsABoundClaimWhoseLeaseHasEnded(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("Import", `{"records": [
		{"network": {"name": "lan"}},
		{"subnet": {"cidr": "10.0.0.0/24", "network": "lan"}},
		{"allocation": {"address": "10.0.0.5", "owner": "a", "expireTime": "2001-01-01T00:00:00Z"}, "ttl": "60s"},
		{"claim": {"owner": "a", "network": "lan", "host": "h"}, "ttl": "60s"}]}`).
		has("written", "true", "results.3.outcome", "IMPORT_OUTCOME_SKIPPED")
	a.ok("Import", `{"records": [{"claim": {"owner": "a", "network": "lan", "host": "h"}}]}`).
		has("results.0.error.detail.reason", "ADDRESS_NOT_HELD")
}

func TestAnImportDropsNoHalfOfAPairOfFields(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("Import",
		`{"records": [{"subnet": {"cidr": "10.0.0.0/24"}}, {"allocation": {"address": "10.0.0.5", "owner": "a"}, "ttl": "3600s"}]}`)
	if ends := a.ok("Lookup", `{"address": "10.0.0.5"}`).get("allocation.expireTime"); ends == "<nil>" {
		t.Error("an allocation with a ttl is permanent")
	}
	a.ok("Import", `{"records": [{"allocation": {"address": "10.0.0.6", "owner": "b", "floating": true, "fixedSpace": "default"}}]}`).
		has("results.0.error.detail.reason", "INVALID_FIELD")
}

func TestOnlyUnfinishedDryRunsCountTowardsTheLimit(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	const begin = `{"tenant": "t%d", "dryRun": true, "more": true}`
	var token string
	for i := range 8 {
		token = a.ok("Import", begin, i).get("rehearsal")
	}
	a.call("Import", begin, 8).fails("resource_exhausted", "OVERLOADED", "other imports")
	a.ok("Import", `{"tenant": "t7", "dryRun": true, "rehearsal": %q}`, token)
	a.ok("Import", begin, 8)
}

func TestADryRunPreparesAWriteForAsLongAsNothingElseChanges(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("Import", `{"records": [{"subnet": {"cidr": "10.0.0.0/16"}}]}`)
	var rehearsal string
	var prepared []string
	for part := range 3 {
		var records []string
		for i := range 100 {
			records = append(records, fmt.Sprintf(`{"allocation": {"address": "10.0.%d.%d", "owner": "vm-%[1]d-%[2]d"}}`, part+1, i))
		}
		reply := a.ok("Import", `{"requestId": "r", "part": %d, "dryRun": true, "more": %t, "rehearsal": %q, "records": [%s]}`,
			part, part < 2, rehearsal, strings.Join(records, ","))
		rehearsal, prepared = reply.get("rehearsal"), append(prepared, reply.get("prepared"))
	}
	const write = `{"requestId": %q, "part": %d, "prepared": %q}`
	a.ok("Import", write, "r", 0, prepared[0]).has("written", "true", "results.99.outcome", "IMPORT_OUTCOME_CREATED")
	a.ok("Import", write, "r", 1, prepared[1]).has("written", "true")
	a.ok("Lookup", `{"address": "10.0.2.99"}`).has("allocation.owner", "vm-2-99")
	a.call("Import", write, "r", 1, prepared[1]).fails("failed_precondition", "REHEARSAL_LOST", "send the records")
	a.ok("Allocate", `{"address": "10.0.3.7", "owner": "rival"}`)
	a.call("Import", write, "r", 2, prepared[2]).fails("failed_precondition", "REHEARSAL_LOST", "send the records")
}
