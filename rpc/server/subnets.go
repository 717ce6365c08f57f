package server

import (
	"cmp"
	"context"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

// noGateway is how the API spells a subnet without one.
const noGateway = "none"

// ipamService implements IpamService, a file for each resource.
type ipamService struct{ *Server }

func (s ipamService) CreateSubnet(ctx context.Context, req *allotv1.CreateSubnetRequest) (*allotv1.CreateSubnetResponse, error) {
	c := s.begin(req)
	result, err := c.write(ctx, req, &fsm.CreateSubnet{Subnet: c.subnet(req.GetSubnet())})
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateSubnetResponse{Header: c.header, Subnet: c.formatSubnet(result.Subnet)}, nil
}

func (s ipamService) GetSubnet(ctx context.Context, req *allotv1.GetSubnetRequest) (*allotv1.GetSubnetResponse, error) {
	c := s.begin(req)
	ref := c.ref("name", c.require("name", req.GetName()))
	var found fsm.SubnetStatus
	if err := c.view(ctx, req, func(state *fsm.State) (err *fsm.Error) {
		found, err = state.Subnet(c.scope, ref)
		return err
	}); err != nil {
		return nil, err
	}
	return &allotv1.GetSubnetResponse{Header: c.header, Subnet: c.formatSubnet(found.Subnet), Usage: formatUsage(found.Usage)}, nil
}

func (s ipamService) ListSubnets(ctx context.Context, req *allotv1.ListSubnetsRequest) (*allotv1.ListSubnetsResponse, error) {
	c := s.begin(req)
	pg := c.page("subnets", req)
	after := c.afterAddr(pg)
	var found []fsm.SubnetStatus
	var more bool
	if err := c.scan(ctx, req, func(state *fsm.State) (err *fsm.Error) {
		found, more, err = state.Subnets(c.scope, after, pg.size)
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListSubnetsResponse{Header: c.header, Usage: map[string]*allotv1.Usage{}}
	for _, n := range found {
		response.Subnets = append(response.Subnets, c.formatSubnet(n.Subnet))
		response.Usage[n.Name] = formatUsage(n.Usage)
	}
	if more {
		response.NextPageToken = pg.token(found[len(found)-1].Prefix.Addr().String())
	}
	return response, nil
}

func (s ipamService) DeleteSubnet(ctx context.Context, req *allotv1.DeleteSubnetRequest) (*allotv1.DeleteSubnetResponse, error) {
	c := s.begin(req)
	result, err := c.write(ctx, req, &fsm.DeleteSubnet{
		Subnet: c.ref("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.DeleteSubnetResponse{Header: c.header, Subnet: c.formatSubnet(result.Subnet)}, nil
}

func (p *parser) subnet(in *allotv1.Subnet) fsm.Subnet {
	out := fsm.Subnet{
		Name:     p.name("subnet.name", p.require("subnet.name", in.GetName())),
		Prefix:   p.prefix("subnet.cidr", p.require("subnet.cidr", in.GetCidr())),
		Ranges:   p.ranges("subnet.ranges", in.GetRanges()),
		Exclude:  p.ranges("subnet.exclude", in.GetExclude()),
		Strategy: cmp.Or(in.GetStrategy(), "next"),
		Labels:   p.labels("subnet.labels", in.GetLabels()),
	}
	parsed(p, "subnet.strategy", out.Strategy, alloc.StrategyNamed)
	switch gateway := in.GetGateway(); {
	case gateway == "" && p.failure == nil:
		out.Gateway, _ = alloc.DefaultGateway(out.Prefix)
	case gateway != noGateway:
		out.Gateway = p.addr("subnet.gateway", gateway)
	}
	return out
}

func (c *call) formatSubnet(n *fsm.Subnet) *allotv1.Subnet {
	return &allotv1.Subnet{
		Name:       n.Name,
		Cidr:       n.Prefix.String(),
		Gateway:    cmp.Or(formatAddr(n.Gateway), noGateway),
		Ranges:     formatAll(n.Ranges),
		Exclude:    formatAll(n.Exclude),
		Strategy:   n.Strategy,
		Labels:     n.Labels.Map(),
		Space:      c.scope.Space,
		Revision:   n.Revision,
		CreateTime: formatTime(n.Created),
	}
}

func formatUsage(u fsm.Usage) *allotv1.Usage {
	return &allotv1.Usage{
		Total: u.Total.String(), Used: u.Used.String(), Cooling: u.Cooling.String(),
		Reserved: u.Reserved.String(), Free: u.Free.String(),
	}
}
