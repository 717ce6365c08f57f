package client_test

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
	"github.com/allot-ipam/allot/rpc/server"
)

// startNode runs a real cluster of one. It panics on failure, because an example
// has no testing.T.
func startNode() (endpoint string, stop func()) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	const freePort = "127.0.0.1:0"
	dir, err := os.MkdirTemp("", "allot-client-")
	check(err)
	listener, err := net.Listen("tcp", freePort)
	check(err)
	endpoint = "http://" + listener.Addr().String()
	machine := fsm.NewMachine()
	node, err := cluster.Start(cluster.Config{
		Name: "n1", DataDir: dir, APIAddr: endpoint, RaftAddr: freePort, GossipAddr: freePort, Logger: slog.New(slog.DiscardHandler),
	}, machine)
	check(err)
	api := server.New(server.Config{Node: node, Machine: machine})
	served := make(chan error, 1)
	go func() { served <- api.Serve(listener) }()
	return endpoint, func() {
		ctx := context.Background()
		check(errors.Join(api.Shutdown(ctx), <-served, node.Shutdown(ctx), os.RemoveAll(dir)))
	}
}

// loseReplies is a proxy that delivers every request and no response.
func loseReplies(t *testing.T, endpoint string) string {
	target, err := url.Parse(endpoint)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(*http.Response) error { return io.ErrUnexpectedEOF }
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL
}

func TestAgainstARealNode(t *testing.T) {
	t.Parallel()
	endpoint, stop := startNode()
	t.Cleanup(stop)
	c := newClient(t, client.Config{}, endpoint)
	created, err := c.CreateSubnet(t.Context(), &allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/24"}})
	must(t, err)

	t.Run("a write whose reply is lost is applied once", func(t *testing.T) {
		lossy := newClient(t, client.Config{}, loseReplies(t, endpoint), endpoint)
		// A second application would be refused, for the name is then taken.
		again, err := lossy.CreateSubnet(t.Context(), &allotv1.CreateSubnetRequest{
			Subnet: &allotv1.Subnet{Name: "db", Cidr: "10.0.1.0/24"},
		})
		must(t, err)
		if got, want := again.GetHeader().GetRevision(), created.GetHeader().GetRevision()+1; got != want {
			t.Errorf("the revision is %d, want %d", got, want)
		}
	})

	t.Run("a pin admits only its cluster", func(t *testing.T) {
		must(t, write(t.Context(), newClient(t, client.Config{ClusterID: created.GetHeader().GetClusterId()}, endpoint)))
		err := write(t.Context(), newClient(t, client.Config{ClusterID: "other"}, endpoint))
		if client.Reason(err) != "WRONG_CLUSTER" || client.MaybeApplied(err) {
			t.Errorf("got %v, maybe applied %v", err, client.MaybeApplied(err))
		}
	})

	t.Run("iterators can be left and restarted", func(t *testing.T) {
		request := &allotv1.ListSubnetsRequest{PageSize: 1}
		subnets := client.Items(t.Context(), c.ListSubnets, request, (*allotv1.ListSubnetsResponse).GetSubnets)
		var names string
		for _, last := range []string{"db", "web", "none"} {
			for subnet, err := range subnets {
				must(t, err)
				if names += subnet.GetName() + " "; subnet.GetName() == last {
					break
				}
			}
		}
		if names != "web db web web db " || request.GetPageToken() != "" {
			t.Errorf("listed %q, and left the request as %v", names, request)
		}
	})

	t.Run("an error ends an iterator", func(t *testing.T) {
		var reasons string
		for _, err := range client.Items(t.Context(), c.ListSubnets, &allotv1.ListSubnetsRequest{Space: "none"},
			(*allotv1.ListSubnetsResponse).GetSubnets) {
			reasons += client.Reason(err)
		}
		if reasons != "SPACE_NOT_FOUND" {
			t.Errorf("got %q, want one SPACE_NOT_FOUND", reasons)
		}
	})
}
