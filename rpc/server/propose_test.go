package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

func TestWhatALogEntryDefersIsCarriedOutInOrder(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/8"}}`)
	var operations []string
	for i := range 16 {
		operations = append(operations, fmt.Sprintf(`{"allocate": {"owner": "big", "interface": "%d", "subnet": "web", "count": 1000}}`, i))
	}
	operations = append(operations, `{"release": {"owner": "big", "requestId": "once"}}`,
		`{"allocate": {"owner": "big", "interface": "new", "subnet": "web"}}`)
	a.ok("Batch", `{"operations": [%s]}`, strings.Join(operations, ",")).
		has("results.15.allocate.allocations.0.address", "10.0.58.154", "results.16.release.moreReleased", "13952")
	a.ok("GetSubnet", `{"name": "web"}`).has("usage.used", "1")
	a.ok("Release", `{"owner": "big", "requestId": "once"}`).has("moreReleased", "13952")

	var callers sync.WaitGroup
	for i := range 12 {
		callers.Go(func() {
			if r := a.call("Allocate", `{"owner": "%d", "subnet": "web", "count": 1024}`, i); r.get("created") != "true" {
				t.Error(r.get("message"))
			}
		})
	}
	callers.Wait()
	a.ok("GetSubnet", `{"name": "web"}`).has("usage.used", "12289")
}

func TestASetBudgetShowsInTheStatusAndRefusesWhatAdds(t *testing.T) {
	t.Parallel()
	a := startNode(t)
	a.call("ClusterService/UpdateSettings", `{"settings": {"stateBudgetMib": 1}}`).fails("invalid_argument", "INVALID_FIELD", "16 to")
	a.ok("ClusterService/UpdateSettings", `{"settings": {"stateBudgetMib": 16}}`).has("settings.stateBudgetMib", "16")
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/8"}}`)
	refusal := a.ok("ClusterService/Status", `{}`).has("memory.budget", "16777216")
	for i := 0; refusal.get("code") == "<nil>" && i < 40; i++ {
		refusal = a.call("Allocate", `{"owner": "%d", "subnet": "web", "count": 1024}`, i)
	}
	refusal.fails("resource_exhausted", "STATE_FULL", "stateBudgetMib")
	if bytes := a.ok("GetTenant", `{"name": "default"}`).get("tenant.stateBytes"); len(bytes) != 8 {
		t.Errorf("the tenant has %s bytes", bytes)
	}
	a.ok("Release", `{"owner": "0"}`)
}
