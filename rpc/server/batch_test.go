package server_test

import (
	"strings"
	"testing"
)

func TestEachOperationOfABatchHasItsOwnResult(t *testing.T) {
	c := startCluster(t, 3)
	a := serve(t, c.Followers()[0])
	a.ok("CreateSubnet", `{"tenant": "red", "subnet": {"name": "web", "cidr": "10.0.0.0/30"}}`)
	for range 2 {
		a.ok("Batch", `{"tenant": "red", "operations": [
			{"lookup": {"address": "10.0.0.2"}},
			{"allocate": {"subnet": "web", "owner": "a", "ttl": "60s", "requestId": "1"}},
			{"allocate": {"subnet": "web", "owner": "b", "requestId": "2"}},
			{"allocate": {"subnet": "web"}},
			{"release": {"owner": "a", "requestId": "3"}},
			{"allocate": {"subnet": "web", "owner": "c", "requestId": "4"}},
			{"renew": {"owner": "c", "requestId": "5"}},
			{"allocate": {"subnet": "web", "owner": "d", "tenant": "blue"}},
			{"allocate": {"subnet": "web", "owner": "e", "dryRun": true}},
			{}
		]}`).has(
			"header.revision", "4",
			"results.0.lookup.allocation.owner", "c",
			"results.1.allocate.header.revision", "2",
			"results.2.error.code", "resource_exhausted", "results.2.error.detail.outcome", "WRITE_OUTCOME_NOT_APPLIED",
			"results.4.release.released.0.address", "10.0.0.2",
			"results.6.renew.allocations.0.owner", "c",
			"results.*.error.detail.reason",
			"[<nil> <nil> SUBNET_FULL INVALID_FIELD <nil> <nil> <nil> SUBNET_NOT_FOUND INVALID_FIELD INVALID_FIELD]",
		)
	}
}

func TestABatchIsBounded(t *testing.T) {
	a := startNode(t)
	a.call("Batch", `{"operations": [{}%s]}`, strings.Repeat(",{}", 1024)).fails("invalid_argument", "INVALID_FIELD", "1025")
	a.call("Batch", `{"operations": [{}%s]}`, strings.Repeat(",{}", 100_000)).fails("invalid_argument", "MALFORMED", "far more")
	a.call("Batch", `{"operations": [{}%s]}`, strings.Repeat(`,{"allocate": {"count": 1024}}`, 17)).fails("invalid_argument",
		"INVALID_FIELD", "16384")
}

func TestABatchGivesNoMoreRightsThanItsCalls(t *testing.T) {
	a := serve(t, startCluster(t, 1).Leader(), withAuth)
	a.bearing(a.newToken("red", "r", "READER")).ok("Batch", `{"operations": [
		{"allocate": {"subnet": "web", "owner": "a"}}, {"release": {"owner": "a"}}, {"renew": {"owner": "a"}},
		{"lookup": {"address": "10.0.0.2", "tenant": "blue"}}, {"lookup": {"address": "10.0.0.2"}}
	]}`).has("results.*.error.detail.reason", "[ROLE_REQUIRED ROLE_REQUIRED ROLE_REQUIRED ROLE_REQUIRED ADDRESS_NOT_HELD]")
}

func TestALookupInABatchExplainsToo(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("CreateReservation", `{"reservation": {"address": "10.0.0.16/28"}}`)
	a.ok("Batch", `{"operations": [{"lookup": {"address": "10.0.0.2"}}, {"lookup": {"address": "10.0.0.17"}},
		{"lookup": {"address": "10.0.0.255"}}, {"lookup": {"address": "10.9.0.1"}}]}`).has("results.*.error.detail.explanation.state",
		"[ADDRESS_STATE_FREE ADDRESS_STATE_RESERVED ADDRESS_STATE_BROADCAST ADDRESS_STATE_OUTSIDE_PLAN]")
}
