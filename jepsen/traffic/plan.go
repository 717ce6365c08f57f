package traffic

import (
	"context"
	"net/netip"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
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
	var request proto.Message
	switch call.Verb {
	case history.Carve:
		// Scattered holders stand in the way of some resizes and not of others.
		subnet.Gateway, subnet.Strategy = "none", "random"
		if call.Block.IsValid() {
			subnet.Block = planningName
		} else {
			subnet.Network = planningName
		}
		request = &allotv1.CreateSubnetRequest{Space: planningName, Subnet: subnet}
	case history.Resize:
		request = &allotv1.UpdateSubnetRequest{Space: planningName, Subnet: subnet, IfRevision: ifRevision}
	default:
		request = &allotv1.DeleteSubnetRequest{Space: planningName, Name: call.Name}
	}
	return c.writePlan(ctx, c.newOp(planningName, kind, call), request)
}

// grant allocates from a subnet, or with none from the network. A count in want
// is zero or equal to the other.
func (c *caller) grant(ctx context.Context, kind, owner, subnet string, want [2]int) {
	op := c.newOp(planningName, kind, &history.PlanCall{Verb: history.Grant, Name: owner, Want: want})
	request := &allotv1.AllocateRequest{
		Space: planningName, Subnet: subnet, Owner: owner, Count: uint32(max(want[0], want[1])), Hostname: hostnameOf(op),
	}
	if subnet == "" {
		request.Network = planningName
	}
	if want[0] == 0 {
		request.Family = allotv1.Family_FAMILY_IPV6
	}
	c.writePlan(ctx, op, request)
}

func (c *caller) revoke(ctx context.Context, owner string) {
	op := c.newOp(planningName, "release", &history.PlanCall{Verb: history.Revoke, Name: owner})
	c.writePlan(ctx, op, &allotv1.ReleaseRequest{Space: planningName, Owner: owner})
}

func (c *caller) writePlan(ctx context.Context, op *history.Op, request proto.Message) *history.Op {
	response := c.write(ctx, op, request, func() bool { return op.Kind != setUpKind && c.coinFlip() })
	op.Changed = notePlan(op.Detail.(*history.PlanCall), response)
	return op
}

func planReads() []history.PlanVerb {
	return []history.PlanVerb{history.ListSubnets, history.ListHoldings, history.GetBlock}
}

// readPlan makes one of planReads.
func (c *caller) readPlan(ctx context.Context, verb history.PlanVerb, linearizable bool) *history.PlanCall {
	call := &history.PlanCall{Verb: verb}
	name, request := planQuery(verb)
	_, response := c.read(ctx, planningName, name, call, request, linearizable)
	notePlan(call, response)
	return call
}

// planQuery needs one page, since the space has fewer addresses than pageSize.
func planQuery(verb history.PlanVerb) (name string, request proto.Message) {
	switch verb {
	case history.ListSubnets:
		return "list-subnets", &allotv1.ListSubnetsRequest{Space: planningName, PageSize: pageSize}
	case history.ListHoldings:
		return "list-holdings", &allotv1.ListAllocationsRequest{Space: planningName, PageSize: pageSize}
	default:
		return "get-block", &allotv1.GetBlockRequest{Space: planningName, Name: planningName}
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
