package server_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/cluster/clustertest"
	"github.com/allot-ipam/allot/fsm"
)

func TestTheChangeLogSaysWhoDidWhatAndWhy(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}, "comment": "for the shop", "requestId": "r1"}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "vm", "ttl": "60s"}`)
	a.ok("Renew", `{"owner": "vm", "ttl": "600s"}`)
	a.ok("Batch", `{"comment": "all", "operations": [{"release": {"owner": "vm"}}]}`)
	a.ok("UpdateSubnet", `{"subnet": {"name": "web", "priority": 3}}`)
	a.ok("CreateDriver", `{"driver": {"name": "far", "urls": ["https://127.0.0.1:1"], "client": "near", "token": "hunter2"}}`)
	a.ok("CreateSubnet", `{"tenant": "red", "subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)

	all := a.ok("ListChanges", `{"afterRevision": 1}`).has("changes.*.kind", "[subnet tenant driver subnet allocation allocation]",
		"changes.*.action", "[created created created updated deleted created]", "changes.2.after.driver.hasToken", "true",
		"changes.3.before.subnet.priority", "0", "changes.3.after.subnet.priority", "3", "changes.4.comment", "all", "gaps", "[]")
	if strings.Contains(fmt.Sprint(all.body), "hunter2") {
		t.Error("the log shows a secret")
	}
	a.ok("ListChanges", `{"ofRequestId": "r1"}`).has("changes.*.revision", "[1]", "changes.0.comment", "for the shop",
		"changes.0.subject", "127.0.0.1", "changes.0.source", "127.0.0.1", "changes.0.space", "default", "changes.0.before", "<nil>")
	for filter, want := range map[string]string{
		`"address": "10.0.0.2"`:                   "[4 2]",
		`"address": "10.0.0.2", "renewals": true`: "[4 3 2]",
		`"address": "10.0.0.0/16"`:                "[7 5 4 2 1]",
		`"owner": "vm", "oldestFirst": true`:      "[2 4]",
		`"kind": "subnet", "name": "web"`:         "[7 5 1]",
		`"tenant": "red"`:                         "[7 7]",
		`"tenant": "red", "address": "10.0.0.2"`:  "[]",
		`"subject": "nobody"`:                     "[]",
		`"revision": 5`:                           "[5]",
		`"until": "2001-01-01T00:00:00Z"`:         "[]",
	} {
		a.ok("ListChanges", "{%s}", filter).has("changes.*.revision", want)
	}
	a.ok("ListChanges", `{"kind": "member"}`).has("changes.*.action", "[created]", "changes.0.name", "n1")
	a.call("ListChanges", `{"kind": "subnets"}`).has("code", "invalid_argument")

	for _, oldestFirst := range []bool{false, true} {
		count := 0
		for token := ""; count == 0 || token != ""; count++ {
			token = a.ok("ListChanges", `{"pageSize": 1, "oldestFirst": %t, "pageToken": %q}`, oldestFirst, token).get("nextPageToken")
		}
		if count != 8 {
			t.Errorf("8 changes came in %d pages", count)
		}
	}
	a.ok("DeleteSubnet", `{"tenant": "red", "name": "web"}`)
	a.ok("ListChanges", `{"oldestFirst": true, "pageToken": %q}`, all.get("followToken")).has("changes.*.revision", "[8]")

	// A tenant does not inherit the past of an earlier one of its name.
	a.ok("DeleteTenant", `{"name": "red"}`)
	a.ok("CreateTenant", `{"tenant": {"name": "red"}}`)
	a.ok("ListChanges", `{"tenant": "red"}`).has("changes.*.revision", "[10]")
}

func TestABusyTenantLeavesAnothersHistory(t *testing.T) {
	a := startNode(t)
	a.ok("ClusterService/UpdateSettings", `{"settings": {"historyMaxCount": 2}}`)
	for _, tenant := range []string{"quiet", "busy"} {
		a.ok("CreateSubnet", `{"tenant": %q, "subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`, tenant)
		for i := range map[string]int{"quiet": 1, "busy": 5}[tenant] {
			a.ok("Allocate", `{"tenant": %q, "address": "10.0.0.9", "owner": "vm%d"}`, tenant, i)
			a.ok("Release", `{"tenant": %q, "owner": "vm%d"}`, tenant, i)
		}
	}
	a.ok("ListHistory", `{"tenant": "quiet", "address": "10.0.0.9"}`).has("entries.*.allocation.owner", "[vm0]")
	first := a.ok("ListHistory", `{"tenant": "busy", "address": "10.0.0.9", "pageSize": 1}`).has("entries.*.allocation.owner", "[vm4]")
	a.ok("ListHistory", `{"tenant": "busy", "address": "10.0.0.9", "pageToken": %q}`, first.get("nextPageToken")).
		has("entries.*.allocation.owner", "[vm3]", "entries.0.endCause", "END_CAUSE_RELEASED")
}

func TestANodeThatInstallsASnapshotFetchesTheChangesBeforeIt(t *testing.T) {
	c := clustertest.Start(t, 1, fsm.NewMachine, func(config *cluster.Config) {
		config.SnapshotThreshold, config.TrailingLogs, config.SnapshotInterval = 8, 1, 5*time.Millisecond
	})
	a := serve(t, c.Leader())
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/16"}}`)
	for i := range 300 {
		a.ok("Allocate", `{"subnet": "web", "owner": "vm%d"}`, i)
	}
	late := c.Add()
	c.AwaitReady()
	const request = `{"pageSize": 1000, "kind": "allocation", "consistency": "CONSISTENCY_LINEARIZABLE"}`
	want := a.ok("ListChanges", request).has("changes.299.name", "10.0.0.2").get("changes")
	for range 2 {
		b := serve(t, late)
		for deadline := time.Now().Add(time.Minute); ; {
			got := b.ok("ListChanges", request)
			if got.get("gaps") == "[]" || time.Now().After(deadline) {
				got.has("gaps", "[]", "changes", want)
				break
			}
		}
		c.Kill(late)
		c.Restart(late)
		c.AwaitReady()
	}
}

func TestChangesThatAreTooOldToBeShownAreAGap(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"tenant": "red", "subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	token := a.ok("ListChanges", `{"tenant": "red"}`).has("gaps", "[]").get("followToken")
	a.ok("Allocate", `{"tenant": "red", "subnet": "web", "owner": "vm"}`)
	a.ok("ClusterService/UpdateSettings", `{"settings": {"historyMaxAge": "0s"}, "updateMask": "historyMaxAge"}`)
	token = a.ok("ListChanges", `{"tenant": "red", "oldestFirst": true, "pageToken": %q}`, token).
		has("changes", "[]", "gaps.*.cause", "[expired]", "gaps.*.lastRevision", "[2]").get("followToken")
	a.ok("ListChanges", `{"tenant": "red", "oldestFirst": true, "pageToken": %q}`, token).has("gaps", "[]")
}

// A survivor's last entries may never have been committed.
func TestADryRunOfARecoveryLogsNoChanges(t *testing.T) {
	c := clustertest.Start(t, 1, fsm.NewMachine)
	node := c.Leader()
	a := serve(t, node)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/16"}}`)
	for i := range 8 {
		a.ok("Allocate", `{"subnet": "web", "owner": "vm%d", "count": 200, "comment": %q}`, i, strings.Repeat("x", 200))
	}
	c.Kill(node)
	dir := filepath.Join(node.Config.DataDir, "changes")
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	_, err := cluster.Recover(node.Config.DataDir, fsm.NewMachine(), func(cluster.Recovered) (io.WriterTo, error) { return nil, nil })
	if files, _ := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("it has written %v, and failed with %v", files, err)
	}
}

func TestAnUndoneReleaseDoesNotGiveAMomentTwoHolders(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("Allocate", `{"address": "10.0.0.9", "owner": "a"}`)
	released := a.ok("Release", `{"owner": "a"}`).get("header.revision")
	moment := a.ok("Allocate", `{"address": "10.0.0.9", "owner": "b"}`).get("allocations.0.createTime")
	a.ok("Release", `{"owner": "b"}`)
	a.ok("Undo", `{"revision": %q}`, released)
	a.ok("ListHistory", `{"address": "10.0.0.9", "time": %q}`, moment).has("entries.*.allocation.owner", "[b]")
}
