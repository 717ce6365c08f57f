package client

import (
	"cmp"
	"context"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/internal/dial"
)

// claimPoll is how long one call waits for a binding, and so how long a node that
// is cut off can hide one.
const claimPoll = 5 * time.Second

// AwaitClaim returns a claim once it is bound, waiting for as long as ctx lasts.
// The request's own wait is ignored. A claim that has expired, was deleted or never
// existed is not_found, which a quorum has confirmed.
func (c *Client) AwaitClaim(ctx context.Context, request *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
	poll := &allotv1.GetClaimRequest{}
	proto.Merge(poll, request)
	poll.Wait = durationpb.New(claimPoll)
	for {
		asked := c.endpoints.preferred()
		response, err := c.GetClaim(ctx, poll)
		switch {
		case connect.CodeOf(err) == connect.CodeNotFound && poll.Consistency != allotv1.Consistency_CONSISTENCY_LINEARIZABLE:
			// Another client made the claim, and this node may not have heard yet.
			poll.Consistency = allotv1.Consistency_CONSISTENCY_LINEARIZABLE
			continue
		case err != nil:
			return nil, err
		case response.GetClaim().GetState() == allotv1.ClaimState_CLAIM_STATE_BOUND:
			return response, nil
		case response.GetHeader().GetStale():
			c.endpoints.leave(asked)
		}
		// It follows a rename.
		poll.Consistency, poll.Space = request.GetConsistency(), cmp.Or(response.GetClaim().GetSpace(), poll.Space)
		if !dial.Sleep(ctx, firstBackoff) { // A node that is stopping answers at once.
			return nil, interrupted(dial.Ended(ctx), nil)
		}
	}
}
