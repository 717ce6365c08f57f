package traffic

import (
	"context"
	"net/netip"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The calls in the space of the lifecycle workload.

// alter makes a write. Half of those whose outcome is lost are left open. It sets
// Changed where the reply tells; for a Renew or a BindClaim only the workload can.
func (c *caller) alter(ctx context.Context, kind string, call *history.LifeCall) *history.Op {
	op := c.newOp(lifecycleName, kind)
	op.Detail = call
	response := c.write(ctx, op, func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
		return writeLife(ctx, api, call, requestID)
	}, func() bool { return c.rand.IntN(2) == 0 })
	op.Changed = noteLife(call, response)
	return op
}

func writeLife(ctx context.Context, api *client.Client, call *history.LifeCall, id string) (reply, error) {
	const space = lifecycleName
	switch call.Verb {
	case history.Take:
		request := &allotv1.AllocateRequest{Space: space, Owner: call.Owner, Floating: call.Floating, Ttl: duration(call.TTL), RequestId: id}
		if call.Address.IsValid() {
			request.Address = call.Address.String()
		} else {
			request.Subnet = leasedCIDR
		}
		return api.Allocate(ctx, request)
	case history.Renew:
		return api.Renew(ctx, &allotv1.RenewRequest{Space: space, Owner: call.Owner, Ttl: duration(call.TTL), RequestId: id})
	case history.Drop:
		return api.Release(ctx, &allotv1.ReleaseRequest{Space: space, Owner: call.Owner, RequestId: id})
	case history.Move:
		if !call.Fixed.IsValid() {
			return api.DetachFloating(ctx, &allotv1.DetachFloatingRequest{
				Space: space, Address: call.Address.String(), IfRevision: call.IfRevision, RequestId: id,
			})
		}
		return api.AttachFloating(ctx, &allotv1.AttachFloatingRequest{
			Space: space, Address: call.Address.String(), FixedSpace: space, FixedAddress: call.Fixed.String(),
			IfRevision: call.IfRevision, RequestId: id,
		})
	case history.CreateClaim:
		return api.CreateClaim(ctx, &allotv1.CreateClaimRequest{
			Space: space, Network: lifecycleName, Owner: call.Owner, BindWithin: duration(call.TTL), Ttl: duration(shortestTTL), RequestId: id,
		})
	case history.BindClaim:
		return api.BindClaim(ctx, &allotv1.BindClaimRequest{Space: space, Owner: call.Owner, Host: call.Host, RequestId: id})
	default:
		return api.DeleteClaim(ctx, &allotv1.DeleteClaimRequest{Space: space, Owner: call.Owner, RequestId: id})
	}
}

func duration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

func inspectKind(verb history.LifeVerb, linearizable bool) string {
	name := map[history.LifeVerb]string{
		history.Find: "lookup", history.GetClaim: "get-claim", history.ListHeld: "list-holdings", history.ListClaims: "list-claims",
	}[verb]
	if linearizable {
		return name + "-linearizable"
	}
	return name + "-local"
}

// inspect makes a read.
func (c *caller) inspect(ctx context.Context, call *history.LifeCall, linearizable bool) *history.Op {
	op := c.newOp(lifecycleName, inspectKind(call.Verb, linearizable))
	op.Detail = call
	noteLife(call, c.read(ctx, op, linearizable, func(ctx context.Context, api *client.Client, fresh freshness) (reply, error) {
		return readLife(ctx, api, call, fresh)
	}))
	return op
}

// readLife needs one page, since the space has fewer addresses than pageSize, and
// no more claims than addresses.
func readLife(ctx context.Context, api *client.Client, call *history.LifeCall, fresh freshness) (reply, error) {
	const space = lifecycleName
	level, least := fresh.consistency, fresh.minRevision
	switch call.Verb {
	case history.Find:
		return api.Lookup(ctx, &allotv1.LookupRequest{Space: space, Address: call.Address.String(), Consistency: level, MinRevision: least})
	case history.GetClaim:
		return api.GetClaim(ctx, &allotv1.GetClaimRequest{Space: space, Owner: call.Owner, Consistency: level, MinRevision: least})
	case history.ListHeld:
		return api.ListAllocations(ctx, &allotv1.ListAllocationsRequest{Space: space, PageSize: pageSize, Consistency: level, MinRevision: least})
	default:
		return api.ListClaims(ctx, &allotv1.ListClaimsRequest{Space: space, PageSize: pageSize, Consistency: level, MinRevision: least})
	}
}

// noteLife copies a reply, which may be nil, into call.
func noteLife(call *history.LifeCall, response reply) (changed bool) {
	held := func(allocations ...*allotv1.Allocation) {
		for _, a := range allocations {
			call.Records = append(call.Records, allocationRecord(a))
		}
	}
	claimed := func(claims ...*allotv1.Claim) {
		for _, claim := range claims {
			call.Records = append(call.Records, claimRecord(claim))
			held(claim.GetAllocations()...)
		}
	}
	switch response := response.(type) {
	case *allotv1.AllocateResponse:
		held(response.Allocations...)
		return response.Created
	case *allotv1.ReleaseResponse:
		held(response.Released...)
		return len(response.Released) > 0
	case *allotv1.CreateClaimResponse:
		claimed(response.Claim)
		return response.Created
	case *allotv1.DeleteClaimResponse:
		if response.Deleted {
			claimed(response.Claim)
		}
		return response.Deleted
	case interface{ GetAllocations() []*allotv1.Allocation }:
		held(response.GetAllocations()...)
	case interface{ GetClaim() *allotv1.Claim }:
		claimed(response.GetClaim())
	case *allotv1.ListClaimsResponse:
		claimed(response.Claims...)
	case *allotv1.LookupResponse:
		held(response.Allocation)
		held(response.Floating...)
	case interface{ GetAllocation() *allotv1.Allocation }: // a Move
		held(response.GetAllocation())
		return response.GetAllocation().GetRevision() != call.IfRevision
	}
	return false
}

// allocationRecord leaves an address that it cannot parse zero, which no request explains.
func allocationRecord(a *allotv1.Allocation) history.Record {
	r := history.Record{
		Owner: intern(a.GetOwner()), Host: intern(a.GetHost()), Floating: a.GetFloating(), Timed: a.GetExpireTime() != nil, Revision: a.GetRevision(),
	}
	r.Address, _ = netip.ParseAddr(a.GetAddress())
	r.Fixed, _ = netip.ParseAddr(a.GetFixedAddress())
	return r
}

func claimRecord(claim *allotv1.Claim) history.Record {
	return history.Record{
		Owner: intern(claim.GetOwner()), Host: intern(claim.GetHost()), Revision: claim.GetRevision(),
		Timed: claim.GetState() != allotv1.ClaimState_CLAIM_STATE_BOUND,
	}
}
