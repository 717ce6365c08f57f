package server_test

import (
	"fmt"
	"strings"
	"testing"
)

func (r reply) revision() string { return r.get("header.revision") }

func TestADeletedSubnetComesBackAsItWas(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	a, follower := serve(t, c.Leader()), serve(t, c.Followers()[0])
	created := a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "labels": {"k": "v"}, "description": "shop"}}`)
	a.ok("DeleteSubnet", `{"name": "web"}`).has("header.revision", "2")

	follower.ok("Undo", `{"revision": 2, "dryRun": true}`).has("changes.*.action", "[created]", "header.revision", "2")
	const undo = `{"revision": 2, "requestId": "once", "comment": "oops"}`
	for _, node := range []api{follower, a} {
		node.ok("Undo", undo).has("header.revision", "3", "undoneCount", "1", "changes.*.undoes", "[2]", "changes.0.comment", "oops",
			"changes.0.after.subnet.createTime", created.get("subnet.createTime"), "changes.0.after.subnet.description", "shop")
	}
	a.call("Undo", `{"revision": 1, "requestId": "once"}`).fails("invalid_argument", "REQUEST_ID_REUSED", "once")
	a.call("Undo", `{"revision": 2}`).fails("failed_precondition", "CHANGED_SINCE", "undone already, at revision 3")

	a.ok("Allocate", `{"subnet": "web", "owner": "vm"}`)
	const early = `{"revision": 1, "requestId": "early"}`
	a.call("Undo", early).fails("failed_precondition", "IN_USE", "revision 4, by 127.0.0.1: created allocation 10.0.0.2")
	a.ok("Undo", `{"revision": 4}`)
	a.call("Undo", early).fails("failed_precondition", "IN_USE", "revision 4")
	a.ok("Undo", `{"revision": 1}`).has("changes.*.action", "[deleted]")
}

func TestUndoSaysWhatIsWrongWithARequest(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	for body, field := range map[string]string{
		`{}`: "revision", `{"revision": 1, "subject": "s"}`: "revision", `{"subject": "s"}`: "since",
		`{"since": "2020-01-01T00:00:00Z"}`: "subject", `{"ofRequestId": "r", "requestId": "r"}`: "requestId",
	} {
		a.call("Undo", "%s", body).fails("invalid_argument", "INVALID_FIELD", field+":")
	}
	a.call("Undo", `{"revision": 9}`).fails("not_found", "CHANGE_NOT_FOUND", "is at revision 0")
	a.call("Undo", `{"revision": "18446744073709551615"}`).fails("not_found", "CHANGE_NOT_FOUND", "is at revision 0")
	a.call("Undo", `{"ofRequestId": "r"}`).fails("not_found", "CHANGE_NOT_FOUND", "allot log")

	a.ok("CreateDriver", `{"driver": {"name": "far", "urls": ["https://127.0.0.1:1"], "client": "near", "token": "hunter2"}}`)
	a.ok("Undo", `{"revision": %s}`, a.ok("UpdateDriver", `{"driver": {"name": "far", "description": "d"}}`).revision()).
		has("changes.0.after.driver.hasToken", "true")
	a.call("Undo", `{"revision": %s}`, a.ok("DeleteDriver", `{"name": "far"}`).revision()).
		fails("failed_precondition", "CANNOT_UNDO", "no secrets")
}

func TestUndoNeedsTheRoleAndTellsNothingOfAnotherTenant(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	boss, worker := admin.bearing(admin.newToken("red", "boss", "TENANT_ADMIN")), admin.bearing(admin.newToken("red", "w", "ALLOCATOR"))
	other := admin.bearing(admin.newToken("hidden", "hidden", "TENANT_ADMIN"))
	undo := func(who api, write reply) reply { return who.call("Undo", `{"revision": %s}`, write.revision()) }

	subnet := boss.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	undo(worker, subnet).fails("permission_denied", "ROLE_REQUIRED", "tenant admin")
	undo(other, subnet).fails("not_found", "CHANGE_NOT_FOUND", "nothing of yours")
	other.call("Undo", `{"since": "2020-01-01T00:00:00Z", "subject": "token:red/boss"}`).has("code", "not_found")
	undo(admin, subnet).has("changes.*.tenant", "[red]")
	undo(boss, admin.ok("UpdateTenant", `{"tenant": {"name": "red", "maxAddresses": 5}}`)).
		fails("permission_denied", "ROLE_REQUIRED", "cluster admin")

	shared := admin.ok("CreateSubnet", `{"space": "public", "subnet": {"name": "all", "cidr": "10.1.0.0/24", "shared": true}}`)
	undo(boss, shared).has("code", "not_found")
	worker.ok("Allocate", `{"space": "public", "address": "10.1.0.9", "owner": "vm"}`)
	release := worker.ok("Release", `{"space": "public", "address": "10.1.0.9", "force": true}`)
	taken := other.ok("Allocate", `{"space": "public", "address": "10.1.0.9", "owner": "hidden"}`)
	refusal := undo(worker, release).fails("failed_precondition", "CHANGED_SINCE", "has a holder again").get("message")
	if strings.Contains(refusal, "hidden") || strings.Contains(refusal, "revision "+taken.revision()) {
		t.Errorf("a tenant learns that %s", refusal)
	}
	undo(admin, release).fails("failed_precondition", "CHANGED_SINCE", "revision "+taken.revision()+", by token:hidden/hidden")
	undo(other, taken).has("undoneCount", "1")
	undo(worker, release).has("changes.0.after.allocation.owner", "vm")

	token := boss.ok("AuthService/CreateToken", `{"name": "new", "role": "ROLE_READER"}`)
	undo(worker, token).has("code", "not_found")
	revocation := undo(boss, token).has("changes.*.action", "[deleted]")
	undo(admin, revocation).fails("failed_precondition", "CANNOT_UNDO", "never revives")
	stays := boss.ok("AuthService/RevokeToken", `{"name": "w"}`)
	admin.ok("Undo", `{"since": "2020-01-01T00:00:00Z", "subject": "token:red/boss"}`).has("skippedRevisions", "["+stays.revision()+"]")
	for _, gone := range []api{worker, admin.bearing(token.get("secret"))} {
		gone.call("ListSubnets", `{}`).has("code", "unauthenticated")
	}
}

func TestALargeImportIsUndoneInStepsThatCanBeRepeated(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("Import", `{"requestId": "a/b", "records": [{"subnet": {"name": "web", "cidr": "10.0.0.0/16"}}]}`)
	for part := 1; part <= 3; part++ {
		var records []string
		for i := range 1000 {
			records = append(records,
				fmt.Sprintf(`{"allocation": {"address": "10.0.%d.%d", "owner": "vm%d-%d"}}`, 4*part+i/250, i%250, part, i))
		}
		a.ok("Import", `{"requestId": "a/b", "part": %d, "records": [%s]}`, part, strings.Join(records, ",")).has("written", "true")
	}
	const run = `{"ofRequestId": "a/b"}`
	a.ok("Undo", `{"ofRequestId": "a/b", "dryRun": true}`).has("undoneCount", "3001", "changeCount", "3001", "nextBeforeRevision", "0")

	// What blocks its last step is found before the first.
	blocker := a.ok("Allocate", `{"subnet": "web", "owner": "late"}`).revision()
	a.call("Undo", run).fails("failed_precondition", "IN_USE", "revision "+blocker).has("details.0.debug.header.revision", blocker)
	a.ok("Undo", `{"revision": %s}`, blocker)

	const first = `{"ofRequestId": "a/b", "requestId": "first"}`
	step := a.ok("Undo", first).has("undoneCount", "2048", "nextBeforeRevision", "954")
	a.ok("Undo", first).has("undoneCount", "2048", "nextBeforeRevision", "954", "header.revision", step.revision())
	a.ok("Undo", run).has("undoneCount", "0", "nextBeforeRevision", "954")
	last := a.ok("Undo", `{"ofRequestId": "a/b", "beforeRevision": 954}`).has("undoneCount", "953", "nextBeforeRevision", "0", "gaps", "[]")
	a.ok("ListSubnets", `{}`).has("subnets", "[]")

	a.ok("Undo", `{"revision": %s}`, last.revision()).has("changeCount", "953")
	a.ok("Undo", `{"ofRequestId": "a/b", "beforeRevision": 954}`).has("undoneCount", "953")
}

func TestUndoingASubjectsWritesLeavesOthersAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	ci := admin.bearing(admin.newToken("default", "ci", "TENANT_ADMIN"))
	ci.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	kept := admin.ok("Allocate", `{"subnet": "web", "owner": "kept"}`)
	ci.ok("Undo", `{"revision": %s}`, kept.revision())
	ci.ok("Allocate", `{"subnet": "web", "owner": "vm", "ttl": "60s"}`)
	ci.ok("Renew", `{"owner": "vm", "ttl": "600s"}`)
	edit := ci.ok("UpdateSubnet", `{"subnet": {"name": "web", "priority": 3}}`)
	admin.ok("Allocate", `{"subnet": "web", "owner": "other"}`)
	ci.ok("Undo", `{"revision": %s}`, edit.revision())

	since := admin.ok("ListChanges", `{"revision": %s}`, kept.revision()).get("changes.0.time")
	for _, want := range []string{"2", "0"} {
		ci.ok("Undo", `{"since": %q, "subject": "token:default/ci"}`, since).has("undoneCount", want, "nextBeforeRevision", "0")
		ci.ok("ListAllocations", `{}`).has("allocations.*.owner", "[kept other]")
		ci.ok("GetSubnet", `{"name": "web"}`).has("subnet.priority", "0")
	}
}

func TestAnAdminsUndoSparesATenantThatChoseTheSameRequestID(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	red, blue := admin.bearing(admin.newToken("red", "ci", "TENANT_ADMIN")), admin.bearing(admin.newToken("blue", "ci", "TENANT_ADMIN"))
	for _, tenant := range []api{red, blue} {
		tenant.ok("CreateSubnet", `{"requestId": "job-1", "subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	}
	admin.call("Undo", `{"ofRequestId": "job-1"}`).fails("failed_precondition", "CANNOT_UNDO", "token:blue/ci and token:red/ci")
	admin.ok("Undo", `{"ofRequestId": "job-1", "subject": "token:red/ci"}`).has("changes.*.tenant", "[red]")
	blue.ok("GetSubnet", `{"name": "web"}`)
}
