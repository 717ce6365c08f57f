package server_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

type allocator interface {
	Allocate(context.Context, *allotv1.AllocateRequest) (*allotv1.AllocateResponse, error)
}

// filledRequest is the nth allocation, filled as users fill them.
func filledRequest(n int64) *allotv1.AllocateRequest {
	return &allotv1.AllocateRequest{
		Subnet: "web", Owner: fmt.Sprintf("%08x-7c1e-4b7a-9d3f-52a6c0e8b914", uint32(n)*2654435761), Interface: "eth0",
		Hostname: fmt.Sprintf("vm-%d.example.net", n), Mac: fmt.Sprintf("02:00:00:%02x:%02x:%02x", byte(n>>16), byte(n>>8), byte(n)),
		Labels: map[string]string{"env": "prod", "team": "storage"},
	}
}

func (a api) goClient() *client.Client {
	c, err := client.New(client.Config{Endpoints: []string{a.url}})
	if err != nil {
		a.tb.Fatal(err)
	}
	a.tb.Cleanup(c.Close)
	return c
}

func (a api) plainClient(options ...connect.ClientOption) allocator {
	transport := new(http.Transport)
	a.tb.Cleanup(transport.CloseIdleConnections)
	return allotv1connect.NewIpamServiceClient(&http.Client{Transport: transport}, a.url, options...)
}

func processorTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		tb.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCalls has one node and its callers in one process, so its figures are for both sides together.
func BenchmarkCalls(b *testing.B) {
	goClient := func(a api) allocator { return a.goClient() }
	for _, c := range []struct {
		name             string
		callers, clients int
		connect          func(api) allocator
	}{
		{"plain", 64, 64, func(a api) allocator { return a.plainClient() }},
		{"json", 64, 64, func(a api) allocator { return a.plainClient(connect.WithProtoJSON()) }},
		{"own", 64, 64, goClient},
		{"shared-64", 64, 1, goClient},
		{"shared-1024", 1024, 1, goClient},
	} {
		b.Run(c.name, func(b *testing.B) {
			a := startNode(b)
			a.ok("CreateSubnet", `{"subnet": {"name": "web", "cidr": "10.0.0.0/8"}}`)
			clients := make([]allocator, c.clients)
			for i := range clients {
				clients[i] = c.connect(a)
			}
			// Without a node's usual heap, the collector would run all the time.
			ballast := make([]byte, 64<<20)
			var next atomic.Int64
			var callers errgroup.Group
			b.ReportAllocs()
			b.ResetTimer()
			before := processorTime(b)
			for i := range c.callers {
				callers.Go(func() error {
					for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
						if _, err := clients[i%len(clients)].Allocate(b.Context(), filledRequest(n)); err != nil {
							return err
						}
					}
					return nil
				})
			}
			if err := callers.Wait(); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(processorTime(b)-before)/float64(b.N), "cpu-ns/op")
			runtime.KeepAlive(ballast)
		})
	}
}
