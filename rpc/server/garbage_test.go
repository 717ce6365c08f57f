package server_test

import (
	"runtime"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// The counts are for the caller and one node together, from the request to the reply.
func TestAnAllocationMakesLittleGarbage(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/16"}}`)
	c, batch := a.goClient(), new(allotv1.BatchRequest)
	for n := range int64(1000) {
		batch.Operations = append(batch.Operations, &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: filledRequest(n)}})
	}
	if _, err := c.Batch(t.Context(), &allotv1.BatchRequest{Operations: batch.Operations[:1]}); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	response, err := c.Batch(t.Context(), batch)
	runtime.ReadMemStats(&after)
	if err != nil || !response.GetResults()[999].GetAllocate().GetCreated() {
		t.Fatalf("got %v, and no last allocation", err)
	}
	const most = 100
	if each := (after.Mallocs - before.Mallocs) / 1000; each > most {
		t.Errorf("an operation of a batch allocates %d objects, want at most %d", each, most)
	}
}

func TestTheResultsOfABatchKeepTheirOwnDetails(t *testing.T) {
	a := startNode(t)
	a.ok("CreateSubnet", `{"subnet": {"name": "a", "cidr": "10.0.0.0/24", "gateway": "10.0.0.1"}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "b", "cidr": "10.0.1.0/24", "gateway": "10.0.1.254"}}`)
	a.ok("Batch", `{"operations": [
		{"allocate": {"subnet": "a", "owner": "1", "labels": {"k": "x"}}},
		{"allocate": {"subnet": "a", "owner": "2", "labels": {"k": "x"}}},
		{"allocate": {"subnet": "b", "owner": "3", "labels": {"k": "y"}}}, {"allocate": {"subnet": "a", "owner": "4"}}]}`).has(
		"results.*.allocate.allocations.0.cidr", "[10.0.0.0/24 10.0.0.0/24 10.0.1.0/24 10.0.0.0/24]",
		"results.*.allocate.allocations.0.gateway", "[10.0.0.1 10.0.0.1 10.0.1.254 10.0.0.1]",
		"results.*.allocate.allocations.0.labels.k", "[x x y <nil>]")
}
