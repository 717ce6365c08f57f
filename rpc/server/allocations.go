package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) Allocate(ctx context.Context, req *allotv1.AllocateRequest) (*allotv1.AllocateResponse, error) {
	c := s.begin(req)
	op := &fsm.Allocate{
		Owner:     c.text("owner", c.require("owner", req.GetOwner()), maxTextBytes),
		Interface: c.text("interface", req.GetInterface(), maxTextBytes),
		Subnet:    c.ref("subnet", req.GetSubnet()),
		Address:   c.addr("address", req.GetAddress()),
		Details: fsm.Details{
			MAC:      c.mac("mac", req.GetMac()),
			Hostname: c.text("hostname", req.GetHostname(), maxTextBytes),
			Labels:   c.labels("labels", req.GetLabels()),
		},
		AllowGateway: req.GetAllowGateway(),
	}
	exact := req.GetAddress() != ""
	c.check(exact || req.GetSubnet() != "", "subnet", "is required, unless address is given")
	c.check(exact || !op.AllowGateway, "allowGateway", "needs address: the gateway is never chosen automatically")
	if count := req.GetCount(); count > 1 {
		c.check(count <= fsm.MaxCount, "count", "is %d, and the limit is %d", count, fsm.MaxCount)
		c.check(!exact, "count", "cannot be %d together with address, which names one", count)
		op.Count = uint16(count)
	}
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.AllocateResponse{Header: c.header, Allocations: c.formatHoldings(result.Holdings), Created: result.Created}, nil
}

func (s ipamService) Release(ctx context.Context, req *allotv1.ReleaseRequest) (*allotv1.ReleaseResponse, error) {
	c := s.begin(req)
	op := &fsm.Release{
		Owner:      c.text("owner", req.GetOwner(), maxTextBytes),
		Interface:  req.Interface,
		Address:    c.addr("address", req.GetAddress()),
		Force:      req.GetForce(),
		IfRevision: req.GetIfRevision(),
	}
	c.text("interface", req.GetInterface(), maxTextBytes)
	if op.Force {
		c.check(req.GetAddress() != "", "force", "needs address")
		c.check(op.Owner == "" && op.Interface == nil, "force", "ignores the holder; leave out owner and interface, or force")
	} else {
		c.check(op.Owner != "", "owner", "is required; to release an address whoever holds it, set force")
	}
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.ReleaseResponse{Header: c.header, Released: c.formatHoldings(result.Holdings)}, nil
}

func (s ipamService) Lookup(ctx context.Context, req *allotv1.LookupRequest) (*allotv1.LookupResponse, error) {
	c := s.begin(req)
	addr := c.addr("address", c.require("address", req.GetAddress()))
	var found fsm.Holdings
	if err := c.view(ctx, req, func(state *fsm.State) (err *fsm.Error) {
		found, err = state.Lookup(c.scope, addr)
		return err
	}); err != nil {
		return nil, err
	}
	return &allotv1.LookupResponse{Header: c.header, Allocation: c.formatHoldings(found)[0]}, nil
}

func (s ipamService) ListAllocations(ctx context.Context, req *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error) {
	c := s.begin(req)
	filter := fsm.Filter{Subnet: c.ref("subnet", req.GetSubnet()), Owner: c.text("owner", req.GetOwner(), maxTextBytes)}
	pg := c.page("allocations", req)
	after := c.afterAddr(pg)
	var found fsm.Holdings
	var more bool
	if err := c.scan(ctx, req, func(state *fsm.State) (err *fsm.Error) {
		found, more, err = state.Allocations(c.scope, filter, after, pg.size)
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListAllocationsResponse{Header: c.header, Allocations: c.formatHoldings(found)}
	if more {
		response.NextPageToken = pg.token(found.Allocations[len(found.Allocations)-1].Address.String())
	}
	return response, nil
}

func (c *call) formatHoldings(h fsm.Holdings) []*allotv1.Allocation {
	out := make([]*allotv1.Allocation, 0, len(h.Allocations))
	for a, link := range h.All() {
		out = append(out, &allotv1.Allocation{
			Address:    a.Address.String(),
			Subnet:     link.Subnet,
			Cidr:       link.Prefix.String(),
			Gateway:    formatAddr(link.Gateway),
			Owner:      a.Owner,
			Interface:  a.Interface,
			Revision:   a.Revision,
			Mac:        formatMAC(a.MAC),
			Hostname:   a.Hostname,
			Labels:     a.Labels.Map(),
			Tenant:     a.Tenant,
			Space:      c.scope.Space,
			CreateTime: formatTime(a.Created),
		})
	}
	return out
}
