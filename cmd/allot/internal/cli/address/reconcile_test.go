package address

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestReconcileRepeatsAsItsListAges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests []*allotv1.ReconcileRequest
		call := func(_ context.Context, request *allotv1.ReconcileRequest) (*allotv1.ReconcileResponse, error) {
			requests = append(requests, proto.CloneOf(request))
			time.Sleep(time.Second)
			if len(requests) == 3 {
				return nil, errors.New("no quorum")
			}
			return &allotv1.ReconcileResponse{Released: []*allotv1.Allocation{{}}, More: true}, nil
		}
		total, err := reconcile(t.Context(), &allotv1.ReconcileRequest{RequestId: "mine"}, call)
		if !errors.As(err, new(clierr.PartialError)) || len(total.GetReleased()) != 2 {
			t.Errorf("got %v, %v; want two addresses and a partial failure", total, err)
		}
		if first, last := requests[0], requests[2]; first.GetRequestId() != "mine" || last.GetRequestId() != "" ||
			last.GetGrace().AsDuration() != 62*time.Second {
			t.Errorf("the requests were %v", requests)
		}
	})
}
