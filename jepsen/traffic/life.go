package traffic

import (
	"context"
	"net/netip"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// The calls in the space of the lifecycle workload.

// writeLife makes a write. Half of those whose outcome is lost are left open. It sets
// Changed where the reply tells; for a Renew or a BindClaim only the workload can.
func (c *caller) writeLife(ctx context.Context, kind string, call *history.LifeCall) *history.Op {
	op := c.newOp(lifecycleName, kind, call)
	op.Changed = noteLife(call, c.write(ctx, op, lifeRequest(call), c.coinFlip))
	return op
}

// readLife makes a read.
func (c *caller) readLife(ctx context.Context, call *history.LifeCall, linearizable bool) *history.Op {
	name := map[history.LifeVerb]string{
		history.Find: "lookup", history.GetClaim: "get-claim", history.ListHeld: "list-holdings", history.ListClaims: "list-claims",
	}[call.Verb]
	op, response := c.read(ctx, lifecycleName, name, call, lifeRequest(call), linearizable)
	noteLife(call, response)
	return op
}

// A listing needs one page, since the space has fewer addresses than pageSize, and no more claims than addresses.
func lifeRequest(call *history.LifeCall) proto.Message {
	space, owner, address, ttl := lifecycleName, call.Owner, text(call.Address), duration(call.TTL)
	switch call.Verb {
	case history.Take:
		request := &allotv1.AllocateRequest{Space: space, Owner: owner, Address: address, Floating: call.Floating, Ttl: ttl}
		if address == "" {
			request.Subnet = leasedCIDR
		}
		return request
	case history.Renew:
		return &allotv1.RenewRequest{Space: space, Owner: owner, Ttl: ttl}
	case history.Drop:
		return &allotv1.ReleaseRequest{Space: space, Owner: owner}
	case history.Move:
		if !call.Fixed.IsValid() {
			return &allotv1.DetachFloatingRequest{Space: space, Address: address, IfRevision: call.IfRevision}
		}
		return &allotv1.AttachFloatingRequest{
			Space: space, Address: address, FixedSpace: space, FixedAddress: call.Fixed.String(), IfRevision: call.IfRevision,
		}
	case history.CreateClaim:
		return &allotv1.CreateClaimRequest{Space: space, Network: lifecycleName, Owner: owner, BindWithin: ttl, Ttl: duration(shortestTTL)}
	case history.BindClaim:
		return &allotv1.BindClaimRequest{Space: space, Owner: owner, Host: call.Host}
	case history.DeleteClaim:
		return &allotv1.DeleteClaimRequest{Space: space, Owner: owner}
	case history.Find:
		return &allotv1.LookupRequest{Space: space, Address: address}
	case history.GetClaim:
		return &allotv1.GetClaimRequest{Space: space, Owner: owner}
	case history.ListHeld:
		return &allotv1.ListAllocationsRequest{Space: space, PageSize: pageSize}
	default:
		return &allotv1.ListClaimsRequest{Space: space, PageSize: pageSize}
	}
}

func duration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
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
		Owner: intern(a.GetOwner()), Host: intern(a.GetHost()), Floating: a.GetFloating(),
		Timed: a.GetExpireTime() != nil, Revision: a.GetRevision(),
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
