package client_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

func TestMergedCallsKeepTheirOwnComments(t *testing.T) {
	endpoint := startWeb(t, "10.0.0.0/24")
	via := newConvoy(t, endpoint, false)
	c := newClient(t, client.Config{Tenant: "red"}, via.url)
	commentOf := func(owner string) string { // Every other call has none.
		return map[bool]string{true: "for " + owner}[owner[len(owner)-1]%2 == 0]
	}
	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() {
			owner := fmt.Sprint("vm-", i)
			request := &allotv1.AllocateRequest{Subnet: "web", Owner: owner, Comment: commentOf(owner)}
			if _, err := c.Allocate(t.Context(), request); err != nil {
				t.Error(err)
			}
			if _, err := c.Release(t.Context(), &allotv1.ReleaseRequest{Owner: owner, Comment: commentOf(owner)}); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()

	// The client's space is where it acts, and no filter.
	reader, count := newClient(t, client.Config{Tenant: "red", Space: "other"}, endpoint), 0
	request := &allotv1.ListChangesRequest{Kind: "allocation", PageSize: 7}
	for change, err := range client.Items(t.Context(), reader.ListChanges, request, (*allotv1.ListChangesResponse).GetChanges) {
		must(t, err)
		owner := change.GetBefore().GetAllocation().GetOwner() + change.GetAfter().GetAllocation().GetOwner()
		if count++; change.GetComment() != commentOf(owner) {
			t.Errorf("%s has the comment %q", owner, change.GetComment())
		}
	}
	if count != 80 || via.batches.Load() == 0 {
		t.Errorf("%d changes, in %d batches", count, via.batches.Load())
	}
}

// logNode answers ListChanges with one page after another, and with unavailable for a nil one or once they are used up.
func logNode(t *testing.T, asked chan<- *allotv1.ListChangesRequest, pages ...*allotv1.ListChangesResponse) string {
	var calls atomic.Int32
	mux := http.NewServeMux()
	mux.Handle(allotv1connect.IpamServiceListChangesProcedure, connect.NewUnaryHandlerSimple(allotv1connect.IpamServiceListChangesProcedure,
		func(ctx context.Context, request *allotv1.ListChangesRequest) (*allotv1.ListChangesResponse, error) {
			if i := int(calls.Add(1)) - 1; i < len(pages) && pages[i] != nil {
				asked <- request
				return pages[i], nil
			}
			_, err := noQuorum(ctx, nil)
			return nil, err
		}))
	node := httptest.NewServer(mux)
	t.Cleanup(node.Close)
	return node.URL
}

func TestAListGoesOnAfterAnEmptyPage(t *testing.T) {
	c := newClient(t, client.Config{}, logNode(t, make(chan *allotv1.ListChangesRequest, 2),
		&allotv1.ListChangesResponse{NextPageToken: "a"}, &allotv1.ListChangesResponse{Changes: []*allotv1.Change{{Name: "web"}}}))
	var names string
	for change, err := range client.Items(t.Context(), c.ListChanges, new(allotv1.ListChangesRequest),
		(*allotv1.ListChangesResponse).GetChanges) {
		must(t, err)
		names += change.GetName()
	}
	if names != "web" {
		t.Errorf("got %q", names)
	}
}

func TestFollowChangesOutlastsAnOutageAndKeepsToItsCluster(t *testing.T) {
	t.Parallel()
	page := func(header *allotv1.ResponseHeader, token string) *allotv1.ListChangesResponse {
		return &allotv1.ListChangesResponse{Header: header, FollowToken: token, NextPageToken: token}
	}
	asked := make(chan *allotv1.ListChangesRequest, 5)
	c := newClient(t, client.Config{RetryFor: client.NoRetry},
		logNode(t, asked, page(at("a", 1), "t1"), page(&allotv1.ResponseHeader{ClusterId: "a", Stale: true}, "t2")),
		// The client asks a new cluster twice.
		logNode(t, asked, nil, page(at("a", 3), "t3"), page(at("b", 9), "t4"), page(at("b", 9), "t4")))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var tokens []string
	var end error
	for page, err := range c.FollowChanges(ctx, new(allotv1.ListChangesRequest)) {
		tokens, end = append(tokens, page.GetFollowToken()), err
	}
	if !slices.Equal(tokens, []string{"t1", "t2", "t3", ""}) || !strings.Contains(fmt.Sprint(end), "is in cluster b") {
		t.Fatalf("got %q, and %v", tokens, end)
	}
	for _, want := range []string{"", "t1", "t2", "t3"} {
		r := <-asked
		confirmed := r.GetConsistency() == allotv1.Consistency_CONSISTENCY_LINEARIZABLE
		if r.GetPageToken() != want || !r.GetOldestFirst() || confirmed != (want == "t2") {
			t.Errorf("after %q it asked %v", want, r)
		}
	}
}
