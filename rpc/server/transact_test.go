package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server"
)

func (w write) field() string     { return strings.ToLower(w.method[:1]) + w.method[1:] }
func (w write) operation() string { return fmt.Sprintf("{%q: %s}", w.field(), w.body) }

func (a api) transact(fields string, steps ...write) reply {
	a.tb.Helper()
	operations := make([]string, len(steps))
	for i, w := range steps {
		operations[i] = w.operation()
	}
	return a.call("Transact", `{%s"operations": [%s]}`, fields, strings.Join(operations, ","))
}

// failsAt checks that a refusal names its step, for people and for programs.
func (r reply) failsAt(step int, code, reason string) reply {
	r.tb.Helper()
	return r.fails(code, reason, fmt.Sprintf("step %d ", step)).
		has("details.0.debug.step", fmt.Sprint(step), "details.0.debug.outcome", "WRITE_OUTCOME_NOT_APPLIED")
}

func TestEveryKindOfStepAnswersAsItsCallDoes(t *testing.T) {
	t.Parallel()
	apart, together := startNode(t), startNode(t)
	steps := append(everyStep[:len(everyStep):len(everyStep)], write{"Lookup", `{"address": "10.1.0.2"}`})
	all, tried := together.transact("", steps...).has("message", "<nil>", "header.revision", "1"), map[string]bool{}
	for i, w := range steps {
		tried[w.field()] = true
		want := apart.ok(w.method, "%s", w.body).without("", "header", "revision", "client")
		if got := all.without(fmt.Sprintf("results.%d.%s", i, w.field()), "header", "revision", "client"); got != want {
			t.Errorf("%v answers\n%s\nin a transaction, and by itself\n%s", w, got, want)
		}
	}
	kinds := new(allotv1.Operation).ProtoReflect().Descriptor().Fields()
	for i := range kinds.Len() {
		if !tried[kinds.Get(i).JSONName()] {
			t.Errorf("%s is not tried", kinds.Get(i).Name())
		}
	}
}

func TestEachStepNeedsItsOwnRoleAndStaysInItsTenant(t *testing.T) {
	t.Parallel()
	admin := serve(t, startCluster(t, 1).Leader(), withAuth).bearing(setupToken)
	plantVictim(admin)
	callers := map[record.Role]api{
		record.Allocator:   admin.bearing(admin.newToken("blue", "a", "ALLOCATOR")),
		record.TenantAdmin: admin.bearing(admin.newToken("blue", "t", "TENANT_ADMIN")),
	}
	first := write{"Allocate", `{"space": "public", "subnet": "guess", "owner": "first"}`}
	revision := admin.ok("ListSubnets", `{}`).revision()
	for _, w := range everyStep {
		for role, caller := range callers {
			if role < server.LeastRole("/allot.v1.IpamService/"+w.method) {
				caller.transact("", first, w).failsAt(2, "permission_denied", "ROLE_REQUIRED")
			}
		}
		// The calls that take no tenant are a cluster admin's.
		if server.LeastRole("/allot.v1.IpamService/"+w.method) < record.ClusterAdmin {
			foreign := write{w.method, w.with(`"tenant": "hidden-tenant"`)}
			callers[record.TenantAdmin].transact("", first, foreign).failsAt(2, "permission_denied", "ROLE_REQUIRED")
		}
	}
	thief := callers[record.TenantAdmin]
	thief.transact(`"tenant": "hidden-tenant", `, first).has("code", "permission_denied")
	for _, w := range []write{
		{"Lookup", `{"address": "10.0.0.2"}`}, {"TransferAddresses", `{"address": "10.0.0.2", "owner": "guess", "toOwner": "me"}`},
		{"TransferAddresses", `{"address": "10.0.0.2", "owner": "me", "toOwner": "guess"}`},
		{"TransferAddresses", `{"owner": "guess", "toOwner": "me"}`}, {"Renumber", `{"owner": "guess", "to": "guess"}`},
		{"Renumber", `{"owner": "first", "to": "10.0.1.0/24"}`},
	} {
		r := thief.transact(`"space": "public", `, first, w).has("code", "not_found", "details.0.debug.step", "2")
		if strings.Contains(r.get("message"), "hidden") {
			t.Errorf("%v shows %v", w, r.body)
		}
	}
	thief.transact("", first, write{"TransferAddresses", `{"owner": "first", "toTenant": "hidden-tenant"}`}).
		failsAt(2, "permission_denied", "ROLE_REQUIRED")
	callers[record.Allocator].transact("", first, write{"Renumber", `{"from": "a", "to": "b"}`}).
		failsAt(2, "permission_denied", "ROLE_REQUIRED")
	admin.ok("ListSubnets", `{}`).has("header.revision", revision)
}

func TestATransactionIsAllOrNothingAndCanBeRetriedAndUndone(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	a := serve(t, c.Followers()[0])
	steps := []write{
		{"CreateTenant", `{"tenant": {"name": "red", "maxAddresses": 2}}`},
		{"PutHost", `{"host": {"name": "h"}}`},
		{"CreateSpace", `{"name": "lab"}`},
		{"CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`},
		{"Allocate", `{"subnet": "web", "owner": "a", "count": 2, "comment": "own"}`},
	}
	const fields = `"tenant": "red", "space": "lab", "comment": "all", `
	for reason, last := range map[string]write{
		"QUOTA_EXCEEDED":    {"Allocate", `{"subnet": "web", "owner": "b"}`},
		"REVISION_MISMATCH": {"Lookup", `{"address": "10.0.0.2", "ifRevision": 9}`},
		"SUBNET_NOT_FOUND":  {"Allocate", `{"space": "default", "subnet": "web", "owner": "b"}`},
		"INVALID_FIELD":     {"Release", `{"owner": "a", "dryRun": true}`},
	} {
		r := a.transact(fields, append(steps[:5:5], last)...)
		r.failsAt(6, r.get("code"), reason)
	}
	a.call("Transact", `{"operations": [%s, {}]}`, steps[0].operation()).failsAt(2, "invalid_argument", "INVALID_FIELD")
	a.transact("").has("results", "[]", "header.revision", "0")

	for range 2 {
		a.transact(fields+`"requestId": "r", `, steps...).has("header.revision", "1", "results.4.allocate.created", "true",
			"results.4.allocate.allocations.*.space", "[lab lab]", "results.4.allocate.allocations.0.tenant", "red")
	}
	a.transact(fields+`"requestId": "r", `, steps[:3]...).has("details.0.debug.reason", "REQUEST_ID_REUSED")
	a.ok("ListChanges", `{"ofRequestId": "r", "oldestFirst": true}`).
		has("changes.*.kind", "[tenant host space subnet allocation allocation]",
			"changes.*.comment", "[all all all all own own]")
	a.ok("Lookup", `{"tenant": "red", "space": "lab", "address": "10.0.0.2", "ifRevision": 1}`)
	a.call("Lookup", `{"tenant": "red", "space": "lab", "address": "10.0.0.2", "ifRevision": 2}`).has("code", "aborted")
	a.ok("Undo", `{"revision": 1}`).has("header.revision", "2")
	a.call("GetTenant", `{"name": "red"}`).has("code", "not_found")
}

func TestATransactionHasLimits(t *testing.T) {
	d := startDriven(t, "20s")
	d.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.1.0.0/16"}}`)
	many := func(n int, format string) (steps []write) {
		for i := range n {
			steps = append(steps, write{"Allocate", fmt.Sprintf(format, i)})
		}
		return steps
	}
	const plain = `{"subnet": "web", "owner": "vm%d"}`
	d.transact("", many(4097, plain)...).fails("invalid_argument", "INVALID_FIELD", "4096")
	d.transact("", many(17, `{"subnet": "web", "owner": "vm%d", "count": 1024}`)...).fails("invalid_argument", "INVALID_FIELD", "16384")
	d.transact("", many(16, `{"subnet": "web", "owner": "vm%d", "count": 1024, "description": "`+strings.Repeat("x", 240)+`"}`)...).
		fails("invalid_argument", "TOO_MANY", "several transactions")
	d.transact("", many(1, plain)[0], write{"Allocate", `{"subnet": "far", "owner": "b"}`}).
		failsAt(2, "failed_precondition", "DRIVER_DECIDES")
	d.call("Batch", `{"operations": [%s]}`, everyStep[0].operation()).has("results.0.error.code", "invalid_argument")
	d.ok("ListAllocations", `{}`).has("allocations", "[]")
	d.global.ok("ListAllocations", `{}`).has("allocations", "[]")

	largest := d.transact("", many(4096, plain)...).has("results.4095.allocate.created", "true")
	d.ok("Undo", `{"revision": %q}`, largest.revision()).has("changeCount", "4096")
}
