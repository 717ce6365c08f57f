package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
)

// startRegion adds the driver "lab", which decides for the subnet "one" and the block "corp", and draws on the parent's space "lab".
func startRegion(t *testing.T) *driven {
	d := startDriven(t, "20s")
	d.planParent("lab")
	d.ok("CreateDriver", `{"driver": {"name": "lab", "urls": [%q], "client": "us", "remoteSpace": "lab", "timeout": "20s"}}`,
		d.ok("GetDriver", `{"name": "global"}`).get("driver.urls.0"))
	d.ok("CreateSubnet", `{"subnet": {"name": "one", "cidr": "10.1.0.0/24", "driver": "lab"}}`)
	d.ok("CreateBlock", `{"block": {"name": "corp", "cidrs": ["10.2.0.0/16"], "driver": "lab"}}`)
	return d
}

func (d *driven) planParent(space string) {
	d.global.ok("CreateSpace", `{"name": %q}`, space)
	d.global.ok("CreateSubnet", `{"space": %q, "subnet": {"name": "one", "cidr": "10.1.0.0/24"}}`, space)
	d.global.ok("CreateBlock", `{"space": %q, "block": {"name": "corp", "cidrs": ["10.2.0.0/16"]}}`, space)
}

// during makes a call, and runs between once the region has sent a method to its driver, and before that hears of it.
func (d *driven) during(method string, between func(), call, request string) reply {
	var caught atomic.Bool
	arrived, goOn, result := make(chan struct{}), make(chan struct{}), make(chan reply, 1)
	d.meddle.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, method) && caught.CompareAndSwap(false, true) {
			close(arrived)
			<-goOn
		}
		return false
	}))
	go func() { result <- d.call(call, "%s", request) }()
	select {
	case <-arrived:
	case r := <-result:
		close(goOn)
		d.tb.Fatalf("%s did not wait for %s: %v", call, method, r.body)
	}
	func() { defer close(goOn); between() }()
	return <-result
}

func TestADelegationGoesOnThroughRenamesOnBothSides(t *testing.T) {
	d := startRegion(t)
	d.ok("Allocate", `{"subnet": "one", "owner": "first"}`)
	d.during("/AllocateAddress", func() {
		d.rename("", "driver", "lab", "parent")
		d.rename("", "subnet", "one", "uno")
		d.global.rename("lab", "subnet", "one", "eins")
		d.global.rename("", "space", "lab", "prod")
	}, "Allocate", `{"subnet": "one", "owner": "second"}`).has("allocations.0.address", "10.1.0.3", "allocations.0.subnet", "uno")
	d.during("/AllocateSubnet", func() {
		d.rename("", "block", "corp", "firm")
		d.global.rename("prod", "block", "corp", "all")
		d.planParent("lab")
	}, "CreateSubnet", `{"subnet": {"name": "cut", "block": "corp", "prefixLength": 24}}`).has("subnet.block", "firm")
	d.ok("SyncDriver", `{"name": "parent"}`).has("agreed", "3", "drift", "[]")

	// These releases are owed under one name, and delivered under another.
	d.meddle.Store(new(func(w http.ResponseWriter, r *http.Request) bool { http.NotFound(w, r); return true }))
	d.ok("Release", `{"owner": "first"}`)
	d.ok("DeleteSubnet", `{"name": "cut"}`)
	d.rename("", "driver", "global", "lab")
	d.rename("", "driver", "parent", "global")
	d.global.ok("Undo", `{"revision": %s}`, d.global.rename("", "space", "prod", "live").revision())
	d.ok("GetDriver", `{"name": "global"}`).has("usage.releasing", "2")
	d.meddle.Store(nil)
	d.awaitUsage("releasing", "0")
	d.global.ok("ListAllocations", `{"space": "prod"}`).has("allocations.*.address", "[10.1.0.3]")
	d.global.ok("ListSubnets", `{"space": "prod"}`).has("subnets.*.name", "[eins]")

	d.global.ok("DriverService/AllocateAddress", `{"space": "lab", "client": "new", "key": "k", "subnet": "10.1.0.0/24"}`)
	d.global.ok("ListAllocations", `{"space": "lab"}`).has("allocations.*.owner", "[driver:new]")
}

func TestASyncTakesNoGrantForALeakWhenItsDriverIsRenamedMeanwhile(t *testing.T) {
	d := startRegion(t)
	d.during("/ListGrants", func() {
		d.rename("", "driver", "lab", "parent")
		d.ok("Allocate", `{"subnet": "one", "owner": "a"}`)
	}, "SyncDriver", `{"name": "lab", "repair": true}`).has("agreed", "1", "drift", "[]")
}

func TestAParentKeepsWhatItsRegionsAskBy(t *testing.T) {
	d := startRegion(t)
	d.global.rename("", "space", "lab", "n0")
	d.ok("Allocate", `{"subnet": "one", "owner": "a"}`)
	d.global.ok("CreateNetwork", `{"space": "n0", "network": {"name": "net"}}`)
	d.global.ok("CreateSubnet", `{"space": "n0", "subnet": {"name": "low", "cidr": "10.0.255.0/24"}}`)
	d.global.ok("CreateSubnet", `{"space": "n0", "subnet": {"name": "two", "cidr": "10.1.1.0/24"}}`)
	for method, fields := range map[string]string{
		"SplitSubnet": `"name": "one", "prefixLength": 25`, "MergeSubnets": `"names": ["two", "one"]`,
		"MoveSubnet": `"name": "one", "toSpace": "default"`,
	} {
		d.global.call(method, `{"space": "n0", %s}`, fields).fails("failed_precondition", "DELEGATED", "driver client")
	}
	d.global.ok("SplitSubnet", `{"space": "n0", "name": "low", "prefixLength": 25}`)
	d.global.ok("MoveSubnet", `{"space": "n0", "name": "one", "toNetwork": "net"}`)
	for i := range 7 {
		d.global.rename("", "space", fmt.Sprint("n", i), fmt.Sprint("n", i+1))
	}
	d.global.call("Rename", `{"kind": "space", "name": "n7", "newName": "n8"}`).fails("failed_precondition", "DELEGATED", "former names")
	d.ok("Allocate", `{"subnet": "one", "owner": "b"}`)
	d.ok("SyncDriver", `{"name": "lab"}`).has("agreed", "2", "drift", "[]")
}
