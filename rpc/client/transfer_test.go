package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/allotv1/allotv1connect"
	"github.com/allot-ipam/allot/rpc/client"
)

// exporting is a node that sends one message for each of its names, and then does as it is told.
func exporting(t *testing.T, then reply, names ...string) string {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connect.NewServerStreamHandlerSimple(allotv1connect.IpamServiceExportProcedure,
			func(ctx context.Context, _ *allotv1.ExportRequest, stream *connect.ServerStream[allotv1.ExportResponse]) error {
				for _, name := range names {
					if err := stream.Send(&allotv1.ExportResponse{Tenant: name}); err != nil {
						return err
					}
				}
				_, err := then(ctx, w)
				return err
			}).ServeHTTP(w, r)
	}))
	t.Cleanup(node.Close)
	return node.URL
}

func TestExportedFailsOverOnlyBeforeTheFirstMessage(t *testing.T) {
	t.Parallel()
	whole := exporting(t, ok, "a", "b")
	for name, c := range map[string]struct {
		first string
		want  []string
		fails bool
	}{
		"closed":    {first: closedPort(t), want: []string{"a", "b"}},
		"no quorum": {first: exporting(t, noQuorum), want: []string{"a", "b"}},
		"silent":    {first: exporting(t, hang), want: []string{"a", "b"}},
		"empty":     {first: exporting(t, ok), want: []string{"a", "b"}},
		"refusing":  {first: exporting(t, full), fails: true},
		"cut":       {first: exporting(t, hangUp, "x"), want: []string{"x"}, fails: true},
	} {
		var got []string
		var failure error
		for message, err := range newClient(t, client.Config{AttemptTimeout: time.Second}, c.first, whole).Exported(t.Context(), nil) {
			if failure = err; err == nil {
				got = append(got, message.GetTenant())
			}
		}
		if !slices.Equal(got, c.want) || (failure != nil) != c.fails {
			t.Errorf("%s: got %v and error %v, want %v", name, got, failure, c.want)
		}
	}
}

func TestRehearseBeginsAgainWhenDisplaced(t *testing.T) {
	t.Parallel()
	endpoint, stop := startNode()
	t.Cleanup(stop)
	c := newClient(t, client.Config{}, endpoint)
	records := []*allotv1.Record{
		{Kind: &allotv1.Record_Subnet{Subnet: &allotv1.Subnet{Cidr: "10.0.0.0/24"}}},
		{Kind: &allotv1.Record_Allocation{Allocation: &allotv1.Allocation{Address: "10.0.0.5", Owner: "vm"}}},
	}
	rehearse := func(rivals int) (order []int, err error) {
		err = client.Rehearse(t.Context(), c.Import, len(records),
			func(i int) *allotv1.ImportRequest { return &allotv1.ImportRequest{Records: records[i : i+1]} },
			func(i int, response *allotv1.ImportResponse) {
				if order = append(order, i); response.GetResults()[0].GetOutcome() != allotv1.ImportOutcome_IMPORT_OUTCOME_CREATED {
					t.Errorf("batch %d: %v", i, response)
				}
				if rivals--; rivals >= 0 {
					_, err := c.Import(t.Context(), &allotv1.ImportRequest{DryRun: true, More: true})
					must(t, err)
				}
			})
		return order, err
	}
	if order, err := rehearse(1); err != nil || !slices.Equal(order, []int{0, 0, 1}) {
		t.Errorf("displaced once: checked %v, error %v", order, err)
	}
	if order, err := rehearse(9); client.Reason(err) != "REHEARSAL_LOST" || client.MaybeApplied(err) || len(order) != 3 {
		t.Errorf("always displaced: checked %v, error %v", order, err)
	}
}
