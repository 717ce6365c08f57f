package client_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// convoy is a proxy that holds back calls which come alone, so that all others must merge.
type convoy struct {
	url              string
	batches, singles atomic.Int32
	open             func()
}

func newConvoy(t *testing.T, endpoint string, loseBatchReplies bool) *convoy {
	target, err := url.Parse(endpoint)
	must(t, err)
	proxy, gate := httputil.NewSingleHostReverseProxy(target), make(chan struct{})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	c := &convoy{open: sync.OnceFunc(func() { close(gate) })}
	proxy.ModifyResponse = func(r *http.Response) error {
		if c.open(); loseBatchReplies && strings.HasSuffix(r.Request.URL.Path, "/Batch") {
			return io.ErrUnexpectedEOF
		}
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/Batch") {
			c.batches.Add(1)
		} else {
			c.singles.Add(1)
			<-gate
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	t.Cleanup(c.open)
	c.url = front.URL
	return c
}

func startWeb(t *testing.T, cidr string) (endpoint string) {
	endpoint, stop := startNode()
	t.Cleanup(stop)
	_, err := newClient(t, client.Config{Tenant: "red"}, endpoint).CreateSubnet(t.Context(),
		&allotv1.CreateSubnetRequest{Subnet: &allotv1.Subnet{Name: "web", Cidr: cidr}})
	must(t, err)
	return endpoint
}

func TestMergedCallsKeepTheirOwnOutcomes(t *testing.T) {
	for _, lossy := range []bool{false, true} {
		via := newConvoy(t, startWeb(t, "10.0.0.0/22"), lossy)
		c := newClient(t, client.Config{Tenant: "red"}, via.url)
		var callers sync.WaitGroup
		var granted, full atomic.Int32
		for i := range 1100 {
			callers.Go(func() {
				owner := fmt.Sprint("vm-", i)
				got, err := c.Allocate(t.Context(), &allotv1.AllocateRequest{Subnet: "web", Owner: owner})
				if client.Reason(err) == "SUBNET_FULL" && connect.CodeOf(err) == connect.CodeResourceExhausted &&
					client.Detail(err).GetHeader().GetNode() == "n1" {
					full.Add(1)
					return
				}
				// A retry with another requestId would find the address held, and say so.
				if err != nil || !got.GetCreated() || got.GetHeader().GetClusterId() == "" {
					t.Errorf("%s: got %v, %v", owner, got, err)
					return
				}
				granted.Add(1)
				found, err := c.Lookup(t.Context(), &allotv1.LookupRequest{Address: got.GetAllocations()[0].GetAddress()})
				if found.GetAllocation().GetOwner() != owner || found.GetAllocation().GetTenant() != "red" {
					t.Errorf("%s: found %v, %v", owner, found, err)
				}
			})
		}
		callers.Wait()
		if granted.Load() != 1021 || full.Load() != 79 || via.batches.Load() == 0 {
			t.Fatalf("%d granted and %d refused, in %d batches", granted.Load(), full.Load(), via.batches.Load())
		}
	}
}

func TestAMergedWriteWithoutAnAnswerMayHaveBeenApplied(t *testing.T) {
	via := newConvoy(t, startWeb(t, "10.0.0.0/24"), true)
	c := newClient(t, client.Config{Tenant: "red", RetryFor: client.NoRetry}, via.url)
	errs := make(chan error)
	for _, owner := range []string{"a", "b"} {
		go func() {
			_, err := c.Allocate(t.Context(), &allotv1.AllocateRequest{Subnet: "web", Owner: owner})
			errs <- err
		}()
	}
	failure, other := <-errs, <-errs
	if failure == nil {
		failure, other = other, failure
	}
	if other != nil || !client.MaybeApplied(failure) || client.RequestID(failure) == "" || via.singles.Load() != 1 {
		t.Fatalf("got %v and %v, after %d single calls", failure, other, via.singles.Load())
	}
}

func TestADryRunIsNeverMerged(t *testing.T) {
	endpoint := startWeb(t, "10.0.0.0/24")
	_, err := newClient(t, client.Config{Tenant: "red"}, endpoint).Allocate(t.Context(),
		&allotv1.AllocateRequest{Subnet: "web", Owner: "a", Ttl: durationpb.New(time.Hour)})
	must(t, err)
	via := newConvoy(t, endpoint, false)
	c := newClient(t, client.Config{Tenant: "red"}, via.url)
	const rounds = 4
	errs := make(chan error, 3*rounds)
	for range rounds {
		go func() { errs <- errorOf(c.Release(t.Context(), &allotv1.ReleaseRequest{Owner: "a", DryRun: true})) }()
		go func() { errs <- errorOf(c.Renew(t.Context(), &allotv1.RenewRequest{Owner: "a", DryRun: true})) }()
		go func() {
			errs <- errorOf(c.Allocate(t.Context(), &allotv1.AllocateRequest{Subnet: "web", Owner: "b", DryRun: true}))
		}()
	}
	for poll := time.Tick(time.Millisecond); via.singles.Load() < 3*rounds && via.batches.Load() == 0; {
		<-poll
	}
	via.open()
	for range 3 * rounds {
		must(t, <-errs)
	}
}

func errorOf[Response any](_ Response, err error) error { return err }

func TestAnIdleClientMergesNothing(t *testing.T) {
	via := newConvoy(t, startWeb(t, "10.0.0.0/24"), false)
	via.open()
	c := newClient(t, client.Config{Tenant: "red"}, via.url)
	for range 20 {
		_, err := c.Allocate(context.Background(), &allotv1.AllocateRequest{Subnet: "web", Owner: "a"})
		must(t, err)
	}
	if via.batches.Load() != 0 {
		t.Fatalf("%d batches", via.batches.Load())
	}
}

func TestACallersOwnBatchIsSafeToRetry(t *testing.T) {
	endpoint := startWeb(t, "10.0.0.0/30")
	allocate := func(owner string) *allotv1.Operation {
		return &allotv1.Operation{Request: &allotv1.Operation_Allocate{Allocate: &allotv1.AllocateRequest{Subnet: "web", Owner: owner}}}
	}
	got, err := newClient(t, client.Config{Tenant: "red"}, loseReplies(t, endpoint), endpoint).
		Batch(t.Context(), &allotv1.BatchRequest{Operations: []*allotv1.Operation{allocate("a"), allocate("b")}})
	must(t, err)
	if results := got.GetResults(); !results[0].GetAllocate().GetCreated() ||
		client.Reason(client.OperationError(results[1])) != "SUBNET_FULL" ||
		!client.MaybeApplied(client.OperationError(results[1])) {
		t.Fatalf("got %v", got)
	}
}
