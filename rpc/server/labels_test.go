package server_test

import "testing"

// The CNI plugin of 1.0 lists by its label and releases what it finds.
func TestWhatFreesGoesByStoredLabels(t *testing.T) {
	a := startNode(t)
	a.ok("CreateBlock", `{"block": {"name": "all", "cidrs": ["10.0.0.0/8"], "labels": {"node": "n1"}}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "router"}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "pod", "labels": {"node": "n1"}}`)
	a.ok("CreateReservation", `{"reservation": {"address": "10.0.0.9", "owner": "db"}}`)

	a.ok("ListAllocations", `{"labels": {"node": "n1"}}`).has("allocations.*.owner", "[pod]")
	a.ok("ListAllocations", `{"labels": {"node": "n1"}, "inheritLabels": true}`).
		has("allocations.*.owner", "[router pod]", "allocations.0.inheritedLabels.node.name", "all")
	a.ok("ListReservations", `{"labels": {"node": "n1"}}`).has("reservations", "[]")
	a.ok("Reconcile", `{"labels": {"node": "n1"}, "live": {}, "grace": "0s"}`).has("released.*.owner", "[pod]")
}

func TestARecordWithInheritedLabelsCanBeSentBack(t *testing.T) {
	a := startNode(t)
	a.ok("CreateBlock", `{"block": {"name": "all", "cidrs": ["10.0.0.0/8"], "labels": {"region": "ams"}}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("UpdateSubnet", `{"subnet": {"name": "web", "priority": 2, "inheritedLabels": {"region": {"value": "fra"}}}}`)
	a.ok("GetSubnet", `{"name": "web"}`).has("subnet.inheritedLabels.region.value", "ams")
	a.ok("ListSubnets", `{"labels": {"region": "ams"}, "ownLabels": true}`).has("subnets", "[]")
}
