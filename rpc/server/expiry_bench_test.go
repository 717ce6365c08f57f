package server_test

import (
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// BenchmarkMassExpiry compares writes on three nodes before and while 100,000 leases
// expire at one moment.
func BenchmarkMassExpiry(b *testing.B) {
	const leases, perOwner = 100_000, 1000
	leader := startCluster(b, 3).Leader()
	a := serve(b, leader)
	a.ok("CreateSubnet", `{"subnet": {"name": "leases", "cidr": "10.0.0.0/8"}}`)
	a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "11.0.0.0/8"}}`)
	c := benchClient(b, a)
	leased := func() (count int64) {
		leader.Machine.View(func(s *query.State) {
			v, _ := s.In(query.Scope{Tenant: record.Default, Space: record.Default})
			status, _ := v.GetSubnet(record.Ref{Name: "leases"})
			count = status.Usage.Used.Int64()
		})
		return count
	}

	var normal, during []time.Duration
	var sweeping time.Duration
	for b.Loop() {
		end := time.Now().Add(12 * time.Second)
		for i := range leases / perOwner {
			request := &allotv1.AllocateRequest{
				Subnet: "leases", Owner: strconv.Itoa(i), Count: perOwner, Ttl: durationpb.New(time.Until(end)),
			}
			if _, err := c.Allocate(b.Context(), request); err != nil {
				b.Fatal(err)
			}
		}
		normal = append(normal, latencies(b, c, func() bool { return leased() == leases })...)
		began := time.Now()
		during = append(during, latencies(b, c, func() bool { return leased() > 0 })...)
		sweeping += time.Since(began)
	}
	b.ReportMetric(p99(normal), "normal-p99-ms")
	b.ReportMetric(p99(during), "expiry-p99-ms")
	b.ReportMetric(p99(during)/p99(normal), "ratio")
	b.ReportMetric(sweeping.Seconds()/float64(b.N), "expiry-s")
	b.ReportMetric(float64(len(during)/b.N), "writes-meanwhile")
}

// latencies has eight callers allocate for as long as a condition holds.
func latencies(b *testing.B, c *client.Client, while func() bool) []time.Duration {
	var each [8][]time.Duration
	var group sync.WaitGroup
	for i := range each {
		group.Go(func() {
			for while() {
				began := time.Now()
				if _, err := c.Allocate(b.Context(), &allotv1.AllocateRequest{Subnet: "web", Owner: rand.Text()}); err != nil {
					b.Error(err)
					return
				}
				each[i] = append(each[i], time.Since(began))
			}
		})
	}
	group.Wait()
	return slices.Concat(each[:]...)
}

func p99(samples []time.Duration) (milliseconds float64) {
	slices.Sort(samples)
	return samples[len(samples)*99/100].Seconds() * 1000
}
