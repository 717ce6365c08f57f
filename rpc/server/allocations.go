package server

import (
	"context"

	"connectrpc.com/connect"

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
		Network:      c.name("network", req.GetNetwork()),
		Family:       c.family(req.GetFamily()),
		Host:         c.hostName("host", req.GetHost()),
		Contiguous:   req.GetContiguous(),
	}
	exact := req.GetAddress() != ""
	c.check(exact || req.GetSubnet() != "" || op.Network != "", "subnet", "is required, unless network or address is given")
	c.check(req.GetSubnet() == "" || op.Network == "", "network", "cannot be given together with subnet; choose one")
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
	if err := c.view(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, err = v.Lookup(addr)
		return err
	}); err != nil {
		return nil, err
	}
	return &allotv1.LookupResponse{Header: c.header, Allocation: c.formatHoldings(found)[0]}, nil
}

func (s ipamService) ListAllocations(ctx context.Context, req *allotv1.ListAllocationsRequest) (*allotv1.ListAllocationsResponse, error) {
	c := s.begin(req)
	filter := fsm.Filter{
		Subnet:     c.ref("subnet", req.GetSubnet()),
		Within:     c.area("within", req.GetWithin()),
		Owner:      c.text("owner", req.GetOwner(), maxTextBytes),
		Hostname:   c.text("hostname", req.GetHostname(), maxTextBytes),
		Network:    c.name("network", req.GetNetwork()),
		Host:       c.hostName("host", req.GetHost()),
		MAC:        c.mac("mac", req.GetMac()),
		Labels:     c.labels("labels", req.GetLabels()),
		AllTenants: req.GetAllTenants(),
	}
	if filter.AllTenants && !c.scope.Admin {
		return nil, fail(connect.CodePermissionDenied, "ADMIN_ONLY", "allTenants is for a cluster admin who names no other tenant")
	}
	pg := c.page("allocations", req)
	after := c.afterAddr(pg)
	var found fsm.Holdings
	var more bool
	if err := c.scan(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, more, err = v.Allocations(filter, after, pg.size)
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
			Network:    link.Network,
			Host:       a.Host,
			Options:    formatOptions(link.Options),
		})
	}
	return out
}

func (p *parser) family(family allotv1.Family) fsm.Family {
	switch family {
	case allotv1.Family_FAMILY_IPV4:
		return 4
	case allotv1.Family_FAMILY_IPV6:
		return 6
	}
	p.check(family == allotv1.Family_FAMILY_UNSPECIFIED, "family", "%d is no family; use FAMILY_IPV4 or FAMILY_IPV6", family)
	return 0
}
