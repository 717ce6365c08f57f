package server_test

import "testing"

func TestSearchSpansSpacesAndThePast(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSpace", `{"name": "lab"}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/24"}}`)
	a.ok("CreateSubnet", `{"space": "lab", "subnet": {"name": "alices", "cidr": "10.0.0.0/24"}}`)
	a.ok("Allocate", `{"subnet": "web", "owner": "laptop", "hostname": "Alice.example.com", "mac": "02:00:5e:10:00:01"}`)
	a.ok("Search", `{"query": "alice"}`).has(
		"results.0.kind", "allocation", "results.0.space", "default", "results.0.name", "10.0.0.2", "results.0.matched", "hostname",
		"results.0.subnet", "web", "results.1.kind", "subnet", "results.1.space", "lab", "results.1.cidrs.0", "10.0.0.0/24")
	a.ok("Search", `{"query": "alice", "limit": 1}`).has("more", "true")
	a.ok("Release", `{"owner": "laptop"}`)
	a.ok("Search", `{"query": "alice"}`).has("results.0.kind", "subnet")
	for _, text := range []string{"alice", "10.0.0.2", "0200.5e10.0001"} {
		a.ok("Search", `{"query": %q, "past": true}`, text).has("results.0.owner", "laptop", "results.0.name", "10.0.0.2")
	}
	a.call("Search", `{"query": " "}`).fails("invalid_argument", "INVALID_FIELD", "query")
	a.call("Search", `{"query": "a", "limit": 1001}`).fails("invalid_argument", "INVALID_FIELD", "limit")
}
