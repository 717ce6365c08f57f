package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/jepsen/rig"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestSixteenOwnersShareThirteenAddresses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	f.createSubnet("192.0.2.0/28", "192.0.2.1")

	var (
		calls     sync.WaitGroup
		responses [16]*allotv1.AllocateResponse
		errs      [16]error
	)
	together := make(chan struct{})
	for i := range responses {
		via := f.client(f.Nodes()[i%3])
		calls.Go(func() {
			<-together
			responses[i], errs[i] = via.Allocate(f.ctx, ask(fmt.Sprint("vm-", i)))
		})
	}
	close(together)
	calls.Wait()

	given, refused := holders{}, 0
	for i, response := range responses {
		if errs[i] != nil {
			f.wantRefusal(errs[i], connect.CodeResourceExhausted)
			refused++
			continue
		}
		given[response.Allocations[0].Address] = fmt.Sprint("vm-", i)
	}
	for last := 2; last <= 14; last++ {
		if address := fmt.Sprint("192.0.2.", last); given[address] == "" {
			t.Errorf("nobody was given %s", address)
		}
	}
	if refused != 3 {
		t.Errorf("%d were refused, want 3", refused)
	}
	f.wantEverywhere(given)
}

func TestCutOffLeaderGivesNoAddress(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	f.createSubnet("192.0.2.0/30", "none")
	old := f.leader()
	majority := f.Others(old)

	// The two sides take turns. The majority is killed rather than paused, or it
	// would find A's request in its socket buffers on waking.
	kill(majority...)
	a := ask("A")
	a.RequestId = "a-1"
	_, err := old.IPAM.Allocate(f.ctx, a)
	f.wantRefusal(err, connect.CodeUnavailable)

	f.must(old.Pause())
	f.start(majority...)
	if got := f.allocate(f.client(majority...), ask("B")); got != "192.0.2.1" {
		t.Errorf("B was given %s, want 192.0.2.1", got)
	}

	f.must(old.Resume())
	if got := f.allocate(f.client(old), a); got != "192.0.2.2" {
		t.Errorf("A's retry was given %s, want 192.0.2.2", got)
	}
	f.wantEverywhere(holders{"192.0.2.1": "B", "192.0.2.2": "A"})
}

func TestLeaderDiesBetweenCommitAndReply(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	f.createSubnet("192.0.2.0/30", "192.0.2.1")
	leader := f.leader()
	survivors := f.Others(leader)

	var lost atomic.Bool
	proxy := f.proxy(leader, func(reply *http.Response) error {
		if reply.StatusCode != http.StatusOK {
			return nil
		}
		leader.Kill()
		lost.Store(true)
		return errors.New("reply lost")
	})
	via := f.clientOf(proxy, survivors[0].URL)
	response, err := via.Allocate(f.ctx, ask("A"))
	f.must(err)
	if !lost.Load() {
		t.Fatal("no reply was lost")
	}
	// Created shows that the retry was given the first outcome, not treated anew.
	if !response.Created || response.Allocations[0].Address != "192.0.2.2" {
		t.Errorf("the retry gave %v, want 192.0.2.2, created", response)
	}
	got, err := via.GetSubnet(f.ctx, &allotv1.GetSubnetRequest{Name: subnet, Consistency: linearizable})
	f.must(err)
	if got.Usage.Used != "1" {
		t.Errorf("usage is %v, want 1 used", got.Usage)
	}
}

func TestDelayedReleaseFreesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	f.createSubnet("192.0.2.0/30", "192.0.2.1")
	via := f.client(f.Nodes()...)
	address := f.allocate(via, ask("A"))

	// A call and its retry are the same bytes, so the one that is sent last plays
	// the delayed original.
	release := &allotv1.ReleaseRequest{Owner: "A", Address: address, RequestId: "release-1"}
	released, err := via.Release(f.ctx, release)
	f.must(err)
	if len(released.Released) != 1 {
		t.Fatalf("the release freed %v, want %s", released.Released, address)
	}
	if again := f.allocate(via, ask("A")); again != address {
		t.Fatalf("A was given %s, want %s again", again, address)
	}

	// What is remembered of a call must outlast every process.
	kill(f.Nodes()...)
	f.start(f.Nodes()...)
	for _, node := range f.Nodes() {
		_, err := f.client(node).Release(f.ctx, release)
		f.must(err)
	}
	f.wantEverywhere(holders{address: "A"})
}

// proxy returns the URL of a proxy for node. When inspect refuses a reply, or
// node gives none, the caller's connection is cut.
func (f *fixture) proxy(node *rig.Node, inspect func(*http.Response) error) string {
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: node.API}) },
		ModifyResponse: inspect,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	f.t.Cleanup(server.Close)
	return server.URL
}
