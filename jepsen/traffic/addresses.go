package traffic

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// The calls on addresses, for any workload to make.

const createSubnetKind = "create-subnet"

// createSubnet leaves it unknown whether the subnet exists if it fails.
func (c *caller) createSubnet(ctx context.Context, workload string, subnet *history.Subnet) error {
	wanted := &allotv1.Subnet{Name: subnet.Name, Cidr: subnet.Prefix.String()}
	if subnet.Lowest {
		wanted.Strategy = "lowest"
	}
	op := c.newOp(workload, createSubnetKind)
	c.write(ctx, op, func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
		return api.CreateSubnet(ctx, &allotv1.CreateSubnetRequest{Subnet: wanted, RequestId: requestID})
	}, func() bool { return false })
	if op.Changed = op.Outcome == history.OK; !op.Changed {
		return fmt.Errorf("create subnet %s: %s", subnet.Name, op)
	}
	return nil
}

// change makes an Allocate or a Release, and fills in call.Holdings.
func (c *caller) change(ctx context.Context, workload, kind string, call *history.AddressCall, abandon func() bool) *history.Op {
	op := c.newOp(workload, kind)
	op.Detail = call
	var address string
	if call.Address.IsValid() {
		address = call.Address.String()
	}
	response := c.write(ctx, op, func(ctx context.Context, api *client.Client, requestID string) (reply, error) {
		if call.Verb == history.Allocate {
			return api.Allocate(ctx, &allotv1.AllocateRequest{
				Subnet: call.Subnet.Name, Owner: call.Owner, Interface: call.Interface, Address: address,
				Count: uint32(call.Count), Hostname: hostnameOf(op), RequestId: requestID,
			})
		}
		request := &allotv1.ReleaseRequest{
			Owner: call.Owner, Address: address, Force: call.Force, IfRevision: call.IfRevision, RequestId: requestID,
		}
		if call.Interface != "" {
			request.Interface = &call.Interface
		}
		return api.Release(ctx, request)
	}, abandon)
	switch response := response.(type) {
	case *allotv1.AllocateResponse:
		call.Holdings, op.Changed = holdings(response.Allocations...), response.Created
	case *allotv1.ReleaseResponse:
		call.Holdings, op.Changed = holdings(response.Released...), len(response.Released) > 0
	}
	return op
}

// query makes a Lookup, or a List that must fit one page.
func (c *caller) query(ctx context.Context, workload string, call *history.AddressCall, linearizable bool) {
	op := c.newOp(workload, queryKind(call.Verb, linearizable))
	op.Detail = call
	response := c.read(ctx, op, linearizable, func(ctx context.Context, api *client.Client, fresh freshness) (reply, error) {
		if call.Verb == history.Lookup {
			return api.Lookup(ctx, &allotv1.LookupRequest{
				Address: call.Address.String(), Consistency: fresh.consistency, MinRevision: fresh.minRevision,
			})
		}
		return api.ListAllocations(ctx, &allotv1.ListAllocationsRequest{
			Subnet: call.Subnet.Name, Owner: call.Owner, Consistency: fresh.consistency, MinRevision: fresh.minRevision,
		})
	})
	switch response := response.(type) {
	case *allotv1.LookupResponse:
		call.Holdings = holdings(response.Allocation)
	case *allotv1.ListAllocationsResponse:
		call.Holdings = holdings(response.Allocations...)
	}
}

func queryKind(verb history.Verb, linearizable bool) string {
	switch {
	case verb == history.Lookup && linearizable:
		return "lookup-linearizable"
	case verb == history.Lookup:
		return "lookup-local"
	case linearizable:
		return "list-linearizable"
	default:
		return "list-local"
	}
}

// hostnameOf marks what op allocates, for Holding.Request.
func hostnameOf(op *history.Op) string { return "r" + strconv.FormatUint(op.ID, 10) }

// holdings leaves a field that it cannot parse zero, which no request explains.
func holdings(allocations ...*allotv1.Allocation) []history.Holding {
	out := make([]history.Holding, len(allocations))
	for i, a := range allocations {
		out[i] = history.Holding{Owner: intern(a.GetOwner()), Interface: intern(a.GetInterface()), Revision: a.GetRevision()}
		out[i].Address, _ = netip.ParseAddr(a.GetAddress())
		if hostname := a.GetHostname(); hostname != "" {
			out[i].Request, _ = strconv.ParseUint(hostname[1:], 10, 64)
		}
	}
	return out
}
