package traffic

import (
	"context"
	"net/netip"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// The calls on addresses, for any workload to make.

func (c *caller) createSubnet(ctx context.Context, workload string, subnet *history.Subnet) error {
	wanted := &allotv1.Subnet{Name: subnet.Name, Cidr: subnet.Prefix.String()}
	if subnet.Lowest {
		wanted.Strategy = "lowest"
	}
	return c.create(ctx, workload, &allotv1.CreateSubnetRequest{Subnet: wanted})
}

// change makes an Allocate or a Release, and fills in call.Holdings.
func (c *caller) change(ctx context.Context, workload, kind string, call *history.AddressCall, abandon func() bool) *history.Op {
	op := c.newOp(workload, kind, call)
	var request proto.Message = &allotv1.AllocateRequest{
		Subnet: call.Subnet.Name, Owner: call.Owner, Interface: call.Interface, Address: text(call.Address),
		Count: uint32(call.Count), Hostname: hostnameOf(op),
	}
	if call.Verb == history.Release {
		release := &allotv1.ReleaseRequest{Owner: call.Owner, Address: text(call.Address), Force: call.Force, IfRevision: call.IfRevision}
		if request = release; call.Interface != "" {
			release.Interface = &call.Interface
		}
	}
	switch response := c.write(ctx, op, request, abandon).(type) {
	case *allotv1.AllocateResponse:
		call.Holdings, op.Changed = holdings(response.Allocations...), response.Created
	case *allotv1.ReleaseResponse:
		call.Holdings, op.Changed = holdings(response.Released...), len(response.Released) > 0
	}
	return op
}

// query makes a Lookup, or a List that must fit one page.
func (c *caller) query(ctx context.Context, workload string, call *history.AddressCall, linearizable bool) {
	name, request := "list", proto.Message(&allotv1.ListAllocationsRequest{Subnet: call.Subnet.Name, Owner: call.Owner})
	if call.Verb == history.Lookup {
		name, request = "lookup", &allotv1.LookupRequest{Address: call.Address.String()}
	}
	_, response := c.read(ctx, workload, name, call, request, linearizable)
	switch response := response.(type) {
	case *allotv1.LookupResponse:
		call.Holdings = holdings(response.Allocation)
	case *allotv1.ListAllocationsResponse:
		call.Holdings = holdings(response.Allocations...)
	}
}

// text is empty for the zero address.
func text(address netip.Addr) string {
	written, _ := address.MarshalText() // It never fails.
	return string(written)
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
