package client_test

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// A member is a fake node whose view of its cluster a test can change.
type member struct {
	URL, cluster, region string
	server               http.Server
	delay                time.Duration

	view           atomic.Pointer[[]*member]
	stale          atomic.Bool
	probes, writes atomic.Int64
}

func (n *pipeNetwork) start(m *member) *member {
	const status, allocate = allotv1connect.ClusterServiceStatusProcedure, allotv1connect.IpamServiceAllocateProcedure
	mux := http.NewServeMux()
	mux.Handle(status, connect.NewUnaryHandlerSimple(status, func(
		context.Context, *allotv1.StatusRequest,
	) (*allotv1.StatusResponse, error) {
		time.Sleep(m.delay) // the distance
		response := &allotv1.StatusResponse{
			Ready: true, Header: &allotv1.ResponseHeader{ClusterId: m.cluster, Node: m.URL, Stale: m.stale.Load()},
		}
		for _, peer := range *m.view.Load() {
			response.Members = append(response.Members, &allotv1.Member{Name: peer.URL, ApiUrl: peer.URL, Region: peer.region})
		}
		m.probes.Add(1)
		return response, nil
	}))
	mux.Handle(allocate, connect.NewUnaryHandler(allocate, func(
		ctx context.Context, request *connect.Request[allotv1.AllocateRequest],
	) (*connect.Response[allotv1.AllocateResponse], error) {
		if pin := request.Header().Get("Allot-Cluster-Id"); pin != "" && pin != m.cluster {
			_, err := wrongCluster(ctx, nil)
			return nil, err
		}
		m.writes.Add(1)
		return connect.NewResponse(&allotv1.AllocateResponse{Header: at(m.cluster, 1)}), nil
	}))
	address := n.newAddress()
	m.URL, m.server.Handler = "http://"+address, mux
	m.view.Store(&[]*member{m})
	listener := n.listen(address)
	go func() { _ = m.server.Serve(listener) }()
	n.t.Cleanup(m.Close)
	return m
}

// Close waits for the calls in progress.
func (m *member) Close() { _ = m.server.Shutdown(context.Background()) }

func (n *pipeNetwork) newMember() *member { return n.start(&member{cluster: "a"}) }

// form has members list each other, and nobody else.
func form(members ...*member) {
	for _, m := range members {
		m.view.Store(&members)
	}
}

func eventually(t *testing.T, c *client.Client, what string, holds func(endpoints []string) bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(c.Endpoints()); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s; the endpoints are %v", what, c.Endpoints())
		}
	}
}

func awaitOrder(t *testing.T, c *client.Client, members ...*member) {
	t.Helper()
	var want []string
	for _, m := range members {
		want = append(want, m.URL)
	}
	eventually(t, c, "the order is as expected", func(got []string) bool { return slices.Equal(got, want) })
}

func TestDiscoveryFollowsTheReplacementOfEveryNode(t *testing.T) {
	onPipes(t, func(t *testing.T, n *pipeNetwork) {
		seed := n.newMember()
		c := n.newClient(client.Config{Discover: true}, seed.URL)
		old := seed
		for range 3 {
			next := n.newMember()
			form(old, next)
			eventually(t, c, "the newcomer is known", func(urls []string) bool { return slices.Contains(urls, next.URL) })
			form(next)
			old.Close()
			must(t, write(t.Context(), c))
			awaitOrder(t, c, next, seed)
			old = next
		}
	})
}

func TestDiscoveryIsOffByDefault(t *testing.T) {
	onPipes(t, func(t *testing.T, n *pipeNetwork) {
		seed, other := n.newMember(), n.newMember()
		form(seed, other)
		c := n.newClient(client.Config{}, seed.URL)
		must(t, write(t.Context(), c))
		c.Close()
		if seed.probes.Load() != 0 || len(c.Endpoints()) != 1 {
			t.Errorf("asked %d times, and has the endpoints %v", seed.probes.Load(), c.Endpoints())
		}
		if _, err := client.New(client.Config{Endpoints: []string{seed.URL}, Region: "eu"}); err == nil {
			t.Error("a region was accepted without discovery")
		}
	})
}

func TestDiscoveryPrefersAHealthyNodeNearby(t *testing.T) {
	onPipes(t, func(t *testing.T, n *pipeNetwork) {
		far, near := n.start(&member{cluster: "a", region: "eu", delay: 300 * time.Millisecond}), n.newMember()
		form(far, near)
		c := n.newClient(client.Config{Discover: true}, far.URL)
		awaitOrder(t, c, near, far)
		near.stale.Store(true)
		awaitOrder(t, c, far, near)
		near.stale.Store(false)
		awaitOrder(t, c, near, far)
		must(t, write(t.Context(), c))
		if near.writes.Load() != 1 {
			t.Error("the write did not go to the near node")
		}
		awaitOrder(t, n.newClient(client.Config{Discover: true, Region: "eu"}, near.URL), far, near)
	})
}

func TestDiscoveryKeepsToOneCluster(t *testing.T) {
	onPipes(t, func(t *testing.T, n *pipeNetwork) {
		seed := n.newMember()
		// Another cluster has the address of a member, and a configured one.
		usurper, stranger, friend := n.start(&member{cluster: "b"}), n.start(&member{cluster: "b"}), n.start(&member{cluster: "b"})
		form(seed, usurper)
		form(usurper, stranger, friend)
		c := n.newClient(client.Config{Discover: true, RetryFor: client.NoRetry}, seed.URL, stranger.URL)
		awaitOrder(t, c, seed, usurper, stranger)
		seed.Close()
		// A second probe starts only when the first has been absorbed.
		eventually(t, c, "both were heard", func([]string) bool {
			if err := write(t.Context(), c); client.Reason(err) != "WRONG_CLUSTER" {
				t.Fatalf("got %v, want WRONG_CLUSTER", err)
			}
			return usurper.probes.Load() > 1 && stranger.probes.Load() > 1
		})
		if slices.Contains(c.Endpoints(), friend.URL) {
			t.Errorf("learnt a member of another cluster: %v", c.Endpoints())
		}
	})
}

func TestDiscoveryNeverDowngrades(t *testing.T) {
	onPipes(t, func(t *testing.T, n *pipeNetwork) {
		seed, plain := n.newMember(), n.newMember()
		secure := &member{URL: "https://" + n.newAddress()}
		form(seed, plain, secure, &member{URL: "not a URL"})
		c := n.newClient(client.Config{Discover: true}, seed.URL, "https://"+n.newAddress())
		eventually(t, c, "the https member is known", func(urls []string) bool { return slices.Contains(urls, secure.URL) })
		if got := c.Endpoints(); len(got) != 3 {
			t.Errorf("the endpoints are %v, want the two configured and %s", got, secure.URL)
		}
	})
}

func TestDiscoveryDropsNobodyOnAStaleWord(t *testing.T) {
	onPipes(t, func(t *testing.T, n *pipeNetwork) {
		seed, other := n.newMember(), n.newMember()
		form(seed, other)
		c := n.newClient(client.Config{Discover: true}, seed.URL)
		eventually(t, c, "both are known", func(urls []string) bool { return len(urls) == 2 })
		seed.stale.Store(true)
		other.Close()
		form(seed)
		asked := seed.probes.Load()
		eventually(t, c, "the seed was heard", func([]string) bool { return seed.probes.Load() > asked+2 })
		awaitOrder(t, c, seed, other)
		seed.stale.Store(false)
		awaitOrder(t, c, seed)
	})
}
