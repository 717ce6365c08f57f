package server_test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// BenchmarkWritePath allocates through the leader of three nodes, with fsync on.
func BenchmarkWritePath(b *testing.B) {
	for _, callers := range []int{1, 8, 64, 512} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			leader := startCluster(b, 3).Leader()
			a := serve(b, leader)
			a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/8"}}`)
			c, err := client.New(client.Config{Endpoints: []string{a.url}})
			if err != nil {
				b.Fatal(err)
			}
			defer c.Close()

			before := leader.Stats()
			var next atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for range callers {
				group.Go(func() {
					for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
						if _, err := c.Allocate(b.Context(), &allotv1.AllocateRequest{Subnet: "web", Owner: strconv.FormatInt(i, 10)}); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			group.Wait()
			b.StopTimer()
			after := leader.Stats()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "allocations/s")
			b.ReportMetric(float64(after.Commands-before.Commands)/float64(after.Entries-before.Entries), "commands/entry")
		})
	}
}
