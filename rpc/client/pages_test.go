package client_test

import (
	"context"
	"slices"
	"testing"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func TestNoPageIsOlderThanTheFirst(t *testing.T) {
	var floors []uint64
	list := func(_ context.Context, request *allotv1.ListSubnetsRequest) (*allotv1.ListSubnetsResponse, error) {
		floors = append(floors, request.GetMinRevision())
		return &allotv1.ListSubnetsResponse{Header: at("a", uint64(10*len(floors))), NextPageToken: "more"}, nil
	}
	for range client.Pages(t.Context(), list, &allotv1.ListSubnetsRequest{MinRevision: 4}) {
		if len(floors) == 3 {
			break
		}
	}
	if want := []uint64{4, 10, 10}; !slices.Equal(floors, want) {
		t.Errorf("asked for revisions %v, want %v", floors, want)
	}
}
