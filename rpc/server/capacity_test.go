package server_test

import "testing"

func TestCapacityOverTheAPI(t *testing.T) {
	a := startNode(t)
	a.ok("CreateBlock", `{"block": {"name": "corp", "cidrs": ["10.0.0.0/22"]}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("GetCapacity", `{"limit": 1}`).has("count", "2", "capacities.0.name", "corp", "capacities.0.largestFree", "10.0.2.0/23")
	a.ok("GetCapacity", `{"fits": "/24"}`).has("count", "1", "capacities.0.fits", "3")
	a.call("GetCapacity", `{"fits": "/129"}`).fails("invalid_argument", "INVALID_FIELD", "such as /24")
	a.call("GetCapacity", `{"kinds": ["host"]}`).fails("invalid_argument", "INVALID_FIELD", "use subnet")
	a.call("GetCapacity", `{"block": "none"}`).fails("not_found", "BLOCK_NOT_FOUND", "none")
}
