package traffic

import (
	"context"
	"net/netip"
	"strconv"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The calls in the space of the planning workload.

// edit makes a Carve, a Resize or a Delete. A Carve from no block joins the
// network. A Resize must give the revision of a version that has another length,
// since nothing else tells whether a success changed anything.
func (c *caller) edit(ctx context.Context, kind string, call *history.PlanCall, ifRevision uint64) *history.Op {
	subnet := &allotv1.Subnet{Name: call.Name}
	if call.Exact.IsValid() {
		subnet.Cidr = call.Exact.String()
	} else {
		subnet.PrefixLength = uint32(call.Bits)
	}
	if call.Verb == history.Carve {
		// Scattered holders stand in the way of some resizes and not of others.
		subnet.Gateway, subnet.Strategy = "none", "random"
		if call.Block.IsValid() {
			subnet.Block = planningName
		} else {
			subnet.Network = planningName
		}
	}
	return c.writePlan(ctx, c.newOp(planningName, kind), call, func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
		switch call.Verb {
		case history.Carve:
			return api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Space: planningName, Subnet: subnet, RequestId: requestID})
		case history.Resize:
			return api.UpdateSubnet(ctx, &allotv1.UpdateSubnetRequest{Space: planningName, Subnet: subnet, IfRevision: ifRevision, RequestId: requestID})
		default:
			return api.DeleteSubnet(ctx, &allotv1.DeleteSubnetRequest{Space: planningName, Name: call.Name, RequestId: requestID})
		}
	})
}

// grant allocates from a subnet, or with none from the network. A count in want
// is zero or equal to the other.
func (c *caller) grant(ctx context.Context, kind, owner, subnet string, want [2]int) {
	op := c.newOp(planningName, kind)
	call := &history.PlanCall{Verb: history.Grant, Name: owner, Want: want}
	c.writePlan(ctx, op, call, func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
		request := &allotv1.AllocateRequest{
			Space: planningName, Subnet: subnet, Owner: owner, Count: uint32(max(want[0], want[1])), Hostname: hostnameOf(op), RequestId: requestID,
		}
		if subnet == "" {
			request.Network = planningName
		}
		if want[0] == 0 {
			request.Family = allotv1.Family_FAMILY_IPV6
		}
		return api.Allocate(ctx, request)
	})
}

func (c *caller) revoke(ctx context.Context, owner string) {
	call := &history.PlanCall{Verb: history.Revoke, Name: owner}
	c.writePlan(ctx, c.newOp(planningName, "release"), call, func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
		return api.Release(ctx, &allotv1.ReleaseRequest{Space: planningName, Owner: owner, RequestId: requestID})
	})
}

func (c *caller) writePlan(ctx context.Context, op *history.Op, call *history.PlanCall, send sender) *history.Op {
	op.Detail = call
	response := c.write(ctx, op, send, func() bool { return op.Kind != createSubnetKind && c.rand.IntN(2) == 0 })
	op.Changed = notePlan(call, response)
	return op
}

func planReads() []history.PlanVerb {
	return []history.PlanVerb{history.ListSubnets, history.ListHoldings, history.GetBlock}
}

func surveyKind(verb history.PlanVerb, linearizable bool) string {
	var name string
	switch verb {
	case history.ListSubnets:
		name = "list-subnets"
	case history.ListHoldings:
		name = "list-holdings"
	default:
		name = "get-block"
	}
	if linearizable {
		return name + "-linearizable"
	}
	return name + "-local"
}

// survey makes one of planReads.
func (c *caller) survey(ctx context.Context, verb history.PlanVerb, linearizable bool) *history.PlanCall {
	op, call := c.newOp(planningName, surveyKind(verb, linearizable)), &history.PlanCall{Verb: verb}
	op.Detail = call
	notePlan(call, c.read(ctx, op, linearizable, func(ctx context.Context, api *client.Client, fresh freshness) (reply, error) {
		return readPlan(ctx, api, verb, fresh)
	}))
	return call
}

// readPlan needs one page, since the space has fewer addresses than pageSize.
func readPlan(ctx context.Context, api *client.Client, verb history.PlanVerb, fresh freshness) (reply, error) {
	switch verb {
	case history.ListSubnets:
		return api.ListSubnets(ctx, &allotv1.ListSubnetsRequest{
			Space: planningName, PageSize: pageSize, Consistency: fresh.consistency, MinRevision: fresh.minRevision,
		})
	case history.ListHoldings:
		return api.ListAllocations(ctx, &allotv1.ListAllocationsRequest{
			Space: planningName, PageSize: pageSize, Consistency: fresh.consistency, MinRevision: fresh.minRevision,
		})
	default:
		return api.GetBlock(ctx, &allotv1.GetBlockRequest{
			Space: planningName, Name: planningName, Consistency: fresh.consistency, MinRevision: fresh.minRevision,
		})
	}
}

// notePlan copies a reply, which may be nil, into call.
func notePlan(call *history.PlanCall, response reply) (changed bool) {
	switch response := response.(type) {
	case *allotv1.CreateSubnetResponse:
		call.Subnets, changed = versions(response.Subnet), response.Created
	case *allotv1.UpdateSubnetResponse:
		call.Subnets, changed = versions(response.Subnet), true
	case *allotv1.DeleteSubnetResponse:
		if changed = response.Deleted; changed {
			call.Subnets = versions(response.Subnet)
		}
	case *allotv1.AllocateResponse:
		call.Holdings, changed = placements(response.Allocations), response.Created
	case *allotv1.ReleaseResponse:
		call.Holdings, changed = placements(response.Released), len(response.Released) > 0
	case *allotv1.ListAllocationsResponse:
		call.Holdings = placements(response.Allocations)
	case *allotv1.ListSubnetsResponse:
		call.Subnets, call.Usage = versions(response.Subnets...), map[string]history.Usage{}
		for name, u := range response.Usage {
			call.Usage[intern(name)] = usage(u.GetTotal(), u.GetUsed(), u.GetFree())
		}
	case *allotv1.GetBlockResponse:
		u := response.Usage
		call.Block, call.Usage = planBlock(), map[string]history.Usage{planningName: usage(u.GetTotal(), u.GetCarved(), u.GetFree())}
	}
	return changed
}

// versions leaves a prefix that it cannot parse zero, which no request explains.
func versions(subnets ...*allotv1.Subnet) []history.Version {
	out := make([]history.Version, len(subnets))
	for i, s := range subnets {
		out[i] = history.Version{Name: intern(s.GetName()), Revision: s.GetRevision()}
		out[i].Prefix, _ = netip.ParsePrefix(s.GetCidr())
	}
	return out
}

func placements(allocations []*allotv1.Allocation) []history.Placement {
	out := make([]history.Placement, len(allocations))
	for i, h := range holdings(allocations...) {
		out[i] = history.Placement{Holding: h, Subnet: intern(allocations[i].GetSubnet())}
	}
	return out
}

// usage turns a count that it cannot parse into -1, which never adds up.
func usage(total, taken, free string) history.Usage {
	count := func(decimal string) int {
		if n, err := strconv.Atoi(decimal); err == nil {
			return n
		}
		return -1
	}
	return history.Usage{Total: count(total), Taken: count(taken), Free: count(free)}
}
