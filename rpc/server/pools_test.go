package server_test

import (
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func TestPoolsHandOutNumbersAndSurviveExportAndImport(t *testing.T) {
	t.Parallel()
	a, to := startNode(t), startNode(t)
	a.ok("CreateNetwork", `{"network": {"name": "early", "vlan": 100}}`)
	a.ok("CreatePool", `{"pool": {"name": "ams", "kind": "vlan", "ranges": ["150-199", "100-149", "300"]}}`).
		has("pool.ranges", "[100-199 300]")
	a.ok("CreatePool", `{"pool": {"name": "fra", "kind": "vlan", "ranges": ["100-199"]}}`)
	a.ok("CreatePool", `{"pool": {"name": "vms", "kind": "mac", "ranges": ["02-00-5E-00-00-00-02-00-5E-00-00-FF"]}}`).
		has("pool.ranges", "[02:00:5e:00:00:00-02:00:5e:00:00:ff]")
	a.ok("CreateNetwork", `{"network": {"name": "lan", "vlanPool": "ams"}}`).has("network.vlan", "101")
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24", "network": "lan"}}`)
	a.ok("GetSubnet", `{"name": "web"}`).has("subnet.vlan", "101")
	a.ok("CreateSubnet", `{"subnet": {"name": "own", "cidr": "10.0.1.0/24", "vlan": 300}}`).has("subnet.vlanPool", "ams")
	a.ok("UpdateSubnet", `{"subnet": {"name": "own", "vlanPool": "fra"}}`).has("subnet.vlan", "101")
	a.ok("CreateClaim", `{"owner": "pod", "network": "lan", "macPool": "vms"}`).has("claim.mac", "02:00:5e:00:00:00")
	for range 2 {
		a.ok("Allocate", `{"owner": "vm", "subnet": "own", "macPool": "vms"}`).has("allocations.0.mac", "02:00:5e:00:00:01")
	}
	a.ok("GetPool", `{"name": "vms", "number": "0200.5e00.0001"}`).has("holder.owner", "vm", "usage.used", "2", "usage.free", "254")

	a.call("CreateNetwork", `{"network": {"name": "x", "vlan": 150}}`).fails("invalid_argument", "INVALID_FIELD", "vlanPool")
	a.call("CreateNetwork", `{"network": {"name": "x", "vlan": 4095}}`).fails("invalid_argument", "INVALID_FIELD", "4094")
	a.call("Allocate", `{"owner": "x", "subnet": "own", "mac": "01:00:5e:00:00:01"}`).
		fails("invalid_argument", "INVALID_FIELD", "multicast")
	a.call("UpdatePool", `{"pool": {"name": "vms", "ranges": ["1-9"]}}`).fails("invalid_argument", "INVALID_FIELD", "MACs")
	for _, text := range []string{"", "-", "9-1", "1-2-3", "x", "1-02:00:00:00:00:01"} {
		a.call("CreatePool", `{"pool": {"name": "x", "kind": "vlan", "ranges": [%q]}}`, text).fails("invalid_argument", "INVALID_FIELD", "")
	}

	want := a.export("default")
	revision := to.ok("Import", "%s", protojson.Format(want)).has("written", "true").get("header.revision")
	to.ok("Import", "%s", protojson.Format(want)).has("written", "true", "header.revision", revision)
	if got := to.export("default"); !proto.Equal(got, want) {
		t.Fatalf("exported\n%v\nand after the import\n%v", want, got)
	}
	to.ok("ListPools", `{}`).has("usage.ams.used", "2", "usage.fra.used", "2", "usage.vms.used", "2")
}
