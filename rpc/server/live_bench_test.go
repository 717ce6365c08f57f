package server_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// BenchmarkSplitDelay splits a subnet of 100,000 holders on three nodes, while another tenant makes one write after another.
// A round's figure is the slowest of those writes that the split may have held up.
func BenchmarkSplitDelay(b *testing.B) {
	const holders, perBatch, bits, target = 100_000, 1000, 15, 50
	a := serve(b, startCluster(b, 3).Leader())
	// Scattered holders fill every part, and may be at its ends.
	a.ok("CreateSubnet", `{"subnet": {"name": "big", "cidr": "10.0.0.0/15", "gateway": "none", "useFirstAndLast": true,
		"strategy": "random"}}`)
	a.ok("CreateTenant", `{"tenant": {"name": "quiet"}}`)
	a.ok("CreateSubnet", `{"tenant": "quiet", "subnet": {"name": "web", "cidr": "10.0.0.0/8"}}`)
	planner, quiet := benchClient(b, a), benchClient(b, a)
	for range holders / perBatch {
		allocateInBatch(b, planner, newAllocations("big", perBatch))
	}
	write := func() time.Duration {
		return timeOf(b, func() error {
			_, err := quiet.Allocate(b.Context(), &allotv1.AllocateRequest{Tenant: "quiet", Subnet: "web", Owner: rand.Text()})
			return err
		})
	}
	for _, more := range []uint32{1, 8} {
		b.Run(fmt.Sprint("parts=", 1<<more), func(b *testing.B) {
			var plain, delayed []time.Duration
			for b.Loop() {
				for range 50 {
					plain = append(plain, write())
				}
				var split *allotv1.SplitSubnetResponse
				done := make(chan error, 1)
				go func() {
					var err error
					split, err = planner.SplitSubnet(b.Context(), &allotv1.SplitSubnetRequest{Name: "big", PrefixLength: bits + more})
					done <- err
				}()
				slowest := write()
				for len(done) == 0 {
					slowest = max(slowest, write())
				}
				delayed = append(delayed, max(slowest, write())) // The followers apply it after the reply.
				if err := <-done; err != nil {
					b.Fatal(err)
				}
				if _, err := planner.Undo(b.Context(), &allotv1.UndoRequest{Revision: split.GetHeader().GetRevision()}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(slices.Max(delayed).Seconds()*1000, "worst-ms")
			reportRatio(b, "delayed", delayed, "plain", plain, target)
		})
	}
}

// BenchmarkTransactCost takes turns at 100 allocations in a transaction and in a batch, on three nodes.
func BenchmarkTransactCost(b *testing.B) {
	const allocations, target = 100, 1.3
	a := serve(b, startCluster(b, 3).Leader())
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/8"}}`)
	c := benchClient(b, a)
	var batches, transactions []time.Duration
	for b.Loop() {
		batches = append(batches, allocateInBatch(b, c, newAllocations("web", allocations)))
		request := &allotv1.TransactRequest{Operations: newAllocations("web", allocations)}
		transactions = append(transactions, timeOf(b, func() error {
			_, err := c.Transact(b.Context(), request)
			return err
		}))
	}
	reportRatio(b, "transact", transactions, "batch", batches, target)
}

func benchClient(b *testing.B, a api) *client.Client {
	c, err := client.New(client.Config{Endpoints: []string{a.url}})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(c.Close)
	return c
}

// newAllocations asks for an address for each of so many new owners.
func newAllocations(subnet string, count int) (operations []*allotv1.Operation) {
	for range count {
		request := &allotv1.AllocateRequest{Subnet: subnet, Owner: rand.Text()}
		operations = append(operations, &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: request}})
	}
	return operations
}

func allocateInBatch(b *testing.B, c *client.Client, operations []*allotv1.Operation) time.Duration {
	return timeOf(b, func() error {
		response, err := c.Batch(b.Context(), &allotv1.BatchRequest{Operations: operations})
		for _, result := range response.GetResults() {
			if !result.GetAllocate().GetCreated() {
				return fmt.Errorf("nothing was allocated: %v", result)
			}
		}
		return err
	})
}

func timeOf(b *testing.B, call func() error) time.Duration {
	began := time.Now()
	if err := call(); err != nil {
		b.Fatal(err)
	}
	return time.Since(began)
}

// reportRatio compares two medians, and fails above the target.
func reportRatio(b *testing.B, name string, samples []time.Duration, baseName string, base []time.Duration, target float64) {
	median := func(of []time.Duration) float64 { return slices.Sorted(slices.Values(of))[len(of)/2].Seconds() * 1000 }
	ms, baseMs := median(samples), median(base)
	b.ReportMetric(ms, name+"-ms")
	b.ReportMetric(baseMs, baseName+"-ms")
	if b.ReportMetric(ms/baseMs, "ratio"); ms > target*baseMs {
		b.Errorf("%s takes %.2f ms and %s %.2f ms: %.2f times, and the target is %v", name, ms, baseName, baseMs, ms/baseMs, target)
	}
}
