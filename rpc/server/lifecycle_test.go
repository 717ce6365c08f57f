package server_test

import (
	"testing"
)

func startWeb(tb testing.TB) api {
	a := startNode(tb)
	a.ok("CreateNetwork", `{"network": {"name": "net"}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "network": "net"}}`)
	return a
}

func TestAFloatingAddressMovesOnlyWithItsRevision(t *testing.T) {
	a := startWeb(t)
	a.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "edge", "cidr": "203.0.113.0/29"}}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "a"}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "b"}`)
	r := a.ok("Allocate", `{"space": "public", "subnet": "edge", "owner": "vip", "floating": true}`).get("allocations.0.revision")
	const attach = `{"space": "public", "address": "203.0.113.2", "fixedAddress": %q, "ifRevision": %s}`
	won := a.ok("AttachFloating", attach, "10.0.0.2", r).has("allocation.fixedSpace", "default").get("allocation.revision")
	a.call("AttachFloating", attach, "10.0.0.3", r).fails("aborted", "REVISION_MISMATCH", won)
	a.call("AttachFloating", attach, "10.0.0.3", "0").fails("failed_precondition", "REVISION_REQUIRED", "ifRevision")
	a.call("AttachFloating", attach, "10.0.0.9", won).fails("not_found", "ADDRESS_NOT_HELD", "10.0.0.9")
	a.call("AttachFloating", `{"address": "10.0.0.2", "fixedAddress": "10.0.0.3"}`).fails("failed_precondition", "NOT_FLOATING", "10.0.0.2")
	a.ok("AttachFloating", attach, "10.0.0.3", won)
	a.ok("Lookup", `{"address": "10.0.0.2"}`).has("floating", "[]")
	a.ok("Lookup", `{"address": "10.0.0.3"}`).has("floating.*.address", "[203.0.113.2]", "floating.0.space", "public")

	a.ok("Release", `{"owner": "b"}`)
	a.ok("Lookup", `{"space": "public", "address": "203.0.113.2"}`).has("allocation.floating", "true", "allocation.fixedAddress", "")
	a.ok("AttachFloating", attach, "10.0.0.2", "0")
	a.ok("DetachFloating", `{"space": "public", "address": "203.0.113.2"}`).has("allocation.owner", "vip", "allocation.fixedAddress", "")
}

func TestReconcileReleasesOnlyItsScopesDead(t *testing.T) {
	a := startWeb(t)
	for _, pod := range [][2]string{{"p1", "n1"}, {"p2", "n1"}, {"p3", "n2"}} {
		a.ok("Allocate", `{"subnet": "web", "owner": %q, "labels": {"node": %q}}`, pod[0], pod[1])
	}
	const n1 = `{"labels": {"node": "n1"}, %s}`
	a.ok("Reconcile", n1, `"grace": "0s"`).has("released", "[]")
	a.ok("Reconcile", n1, `"live": {}`).has("released", "[]", "spared", "2")
	a.ok("Reconcile", n1, `"live": {"owners": ["p2"]}, "grace": "0s", "dryRun": true`).has("released.*.owner", "[p1]")
	for range 2 {
		a.ok("Reconcile", n1, `"live": {}, "grace": "0s", "requestId": "r"`).has("released.*.owner", "[p1 p2]")
	}
	a.call("Reconcile", n1, `"live": {}, "requestId": "r"`).fails("invalid_argument", "REQUEST_ID_REUSED", "different")
	a.call("Reconcile", `{"live": {}}`).fails("invalid_argument", "INVALID_FIELD", "labels")
	a.ok("ListAllocations", `{}`).has("allocations.*.owner", "[p3]")
	a.ok("ListHistory", `{"address": "10.0.0.2"}`).has("entries.*.endCause", "[END_CAUSE_RECONCILED]", "entries.0.endedBy", "127.0.0.1")
}

func TestAMACBelongsToOneHolderOnANetwork(t *testing.T) {
	a := startNode(t)
	a.ok("CreateNetwork", `{"space": "public", "network": {"name": "net", "shared": true}}`)
	a.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "s1", "cidr": "10.0.1.0/24", "network": "net", "shared": true}}`)
	a.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "s2", "cidr": "10.0.2.0/24", "shared": true}}`)
	const allocate = `{"space": "public", "tenant": %q, "subnet": %q, "owner": "vm", "mac": "02:00:00:00:00:01"}`
	a.ok("Allocate", allocate, "red", "s1")
	a.call("Allocate", allocate, "blue", "s1").fails("already_exists", "MAC_IN_USE", "another tenant")
	a.ok("Allocate", allocate, "blue", "s2")
	const join = `{"space": "public", "subnet": {"name": "s2", "network": "net"}}`
	a.call("UpdateSubnet", join).fails("already_exists", "MAC_IN_USE", "02:00:00:00:00:01")
	const update = `{"space": "public", "tenant": "blue", "allocation": {"owner": "vm", "hostname": "web-1", "mac": %q}}`
	a.ok("UpdateAllocation", update, "02-00-00-00-00-02").has("allocations.0.mac", "02:00:00:00:00:02", "allocations.0.hostname", "web-1")
	a.ok("UpdateSubnet", join)
	a.call("UpdateAllocation", update, "02:00:00:00:00:01").fails("already_exists", "MAC_IN_USE", "another tenant")
}

func TestAWaitForAClaimEndsWhenItExpires(t *testing.T) {
	a := startWeb(t)
	a.ok("CreateClaim",
		`{"owner": "vm", "network": "net", "bindWithin": "1s"}`).has("claim.state", "CLAIM_STATE_PENDING", "claim.allocations", "[]")
	a.call("GetClaim", `{"owner": "vm", "wait": "20s"}`).fails("not_found", "CLAIM_NOT_FOUND", "expired")
}

func TestClaimsAndReservationsArePaged(t *testing.T) {
	a := startWeb(t)
	for _, iface := range []string{"", "eth1", "eth2"} {
		a.ok("CreateClaim", `{"owner": "vm", "interface": %q, "network": "net"}`, iface)
		a.ok("CreateReservation", `{"reservation": {"owner": "vm", "interface": %q, "subnet": "web"}}`, iface)
	}
	a.ok("BindClaim", `{"owner": "vm", "interface": "eth2", "host": %q}`, a.ok("PutHost", `{"host": {"name": "h"}}`).get("host.name")).
		has("claim.allocations.*.address", "[10.0.0.4]")
	a.ok("ListClaims", `{"state": "CLAIM_STATE_PENDING"}`).has("claims.*.interface", "[ eth1]")
	for method, list := range map[string]string{"ListClaims": "claims", "ListReservations": "reservations"} {
		token := a.ok(method, `{"pageSize": 2, "owner": "vm"}`).has(list+".*.interface", "[ eth1]").get("nextPageToken")
		a.ok(method, `{"pageToken": %q}`, token).has(list+".*.interface", "[eth2]", "nextPageToken", "")
	}
}

func TestLengthsOfTimeAreBounded(t *testing.T) {
	a := startWeb(t)
	for _, ttl := range []string{"0s", "0.5s", "-5s", "315576000000s"} {
		a.call("Allocate", `{"subnet": "web", "owner": "a", "ttl": %q}`, ttl).fails("invalid_argument", "INVALID_FIELD", "ttl")
	}
	a.call("GetClaim", `{"owner": "a", "wait": "21s"}`).fails("invalid_argument", "INVALID_FIELD", "20s")
	a.call("UpdateSubnet", `{"subnet": {"name": "web", "cooldown": "-1s"}}`).fails("invalid_argument", "INVALID_FIELD", "cooldown")
}
