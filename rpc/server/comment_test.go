package server_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/descriptorpb"
)

func TestEveryWriteTakesAComment(t *testing.T) {
	// The first four change no record. The others and DriverService are called by other clusters, which have none to give.
	without := []string{"Init", "Verify", "TransferLeader", "SyncDriver", "ConfirmGrants", "ReportRegion"}
	for path, method := range everyRPC {
		options, _ := method.Options().(*descriptorpb.MethodOptions)
		writes := options.GetIdempotencyLevel() != descriptorpb.MethodOptions_NO_SIDE_EFFECTS &&
			method.Parent().Name() != "DriverService" && !slices.Contains(without, string(method.Name()))
		if has := method.Input().Fields().ByName("comment") != nil; has != writes {
			t.Errorf("%s: takes a comment: %t", path, has)
		}
	}
}

func TestADriversAnswerKeepsItsCallersComment(t *testing.T) {
	d := startDriven(t, "20s")
	d.ok("Allocate", `{"subnet": "far", "owner": "a", "count": 2, "comment": "far away", "requestId": "r1"}`)
	d.ok("ListChanges", `{"owner": "a"}`).has("changes.*.comment", "[far away far away]", "changes.*.requestId", "[r1 r1]",
		"changes.0.subject", "127.0.0.1", "changes.0.source", "127.0.0.1", "changes.0.tenant", "default")
}

func TestEachPartOfACallHasItsComment(t *testing.T) {
	a := startNode(t)
	a.ok("Import", `{"comment": "moved in", "requestId": "a/b", "records": [{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}},
		{"allocation": {"address": "10.0.0.9", "owner": "old"}}]}`).has("written", "true")
	a.ok("ListChanges", `{"ofRequestId": "a/b"}`).has("changes.*.comment", "[moved in moved in]")
	a.ok("Batch", `{"comment": "all", "operations": [{"allocate": {"subnet": "web", "owner": "a", "comment": "own"}},
		{"allocate": {"subnet": "web", "owner": "b"}}]}`)
	a.ok("ListChanges", `{"pageSize": 2}`).has("changes.*.comment", "[all own]")
	a.call("Release", `{"owner": "a", "comment": "\u001b[2J"}`).fails("invalid_argument", "INVALID_FIELD", "control character")
}

func TestImportRefusesWhatOnlyTheChangeLogHas(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	for _, record := range []string{
		`"driver": {"name": "far"}`, `"token": {"name": "ci"}`, `"settings": {}`, `"member": {"name": "n2"}`,
		`"restore": {}`,
	} {
		result := a.ok("Import", `{"records": [{%s}]}`, record).has("written", "false", "results.0.error.code", "invalid_argument")
		if message := result.get("results.0.error.message"); !strings.Contains(message, "cannot be imported") {
			t.Errorf("%s: %s", record, message)
		}
	}
}
