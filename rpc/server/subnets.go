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
	c, in := s.begin(ctx, req), req.GetSubnet()
	name := c.name("subnet.name", c.require("subnet.name", in.GetName()))
	op := &fsm.CreateSubnet{
		Subnet: c.subnet(in), Block: c.name("subnet.block", in.GetBlock()),
		Bits: c.bits("subnet.prefixLength", in.GetPrefixLength()), DefaultGateway: in.GetGateway() == "", MaySetDriver: c.isClusterAdmin(),
	}
	op.Subnet.Name = name
	c.check(in.GetCidr() != "" || op.Block != "", "subnet.cidr", "is required, unless block is given")
	c.check(in.GetCidr() == "" || op.Bits == 0 || int(op.Bits) == op.Subnet.Prefix.Bits(),
		"subnet.prefixLength", "disagrees with cidr; give one of the two")
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateSubnetResponse{Header: c.header, Subnet: c.formatSubnet(result.Subnet, result.SubnetBlock), Created: result.Created}, nil
}

func (s ipamService) UpdateSubnet(ctx context.Context, req *allotv1.UpdateSubnetRequest) (*allotv1.UpdateSubnetResponse, error) {
	c, in := s.begin(ctx, req), req.GetSubnet()
	result, err := c.write(ctx, req, &fsm.UpdateSubnet{
		Subnet: c.ref("subnet.name", c.require("subnet.name", in.GetName())), Spec: c.subnet(in),
		Fields: c.mask(in, req.GetUpdateMask(), "block", "delegated_to"), IfRevision: req.GetIfRevision(),
		Bits: c.bits("subnet.prefixLength", in.GetPrefixLength()), DefaultGateway: in.GetGateway() == "", MaySetDriver: c.isClusterAdmin(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateSubnetResponse{Header: c.header, Subnet: c.formatSubnet(result.Subnet, result.SubnetBlock)}, nil
}

func (s ipamService) GetSubnet(ctx context.Context, req *allotv1.GetSubnetRequest) (*allotv1.GetSubnetResponse, error) {
	c := s.begin(ctx, req)
	ref := c.ref("name", c.require("name", req.GetName()))
	var found fsm.SubnetStatus
	if err := c.view(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, err = v.Subnet(ref)
		return err
	}); err != nil {
		return nil, err
	}
	return &allotv1.GetSubnetResponse{Header: c.header, Subnet: c.formatSubnet(found.Subnet, found.Block), Usage: formatUsage(found.Usage)}, nil
}

func (s ipamService) MapSubnet(ctx context.Context, req *allotv1.MapSubnetRequest) (*allotv1.MapSubnetResponse, error) {
	c := s.begin(ctx, req)
	ref, area := c.ref("name", c.require("name", req.GetName())), c.area("within", req.GetWithin())
	response := new(allotv1.MapSubnetResponse)
	return response, c.scan(ctx, req, func(v *fsm.View) *fsm.Error {
		cells, err := v.Map(ref, area)
		response.Header = c.header
		for _, cell := range cells {
			response.Cells = append(response.Cells, &allotv1.MapCell{Cidr: cell.Prefix.String(), Usage: formatUsage(cell.Usage)})
		}
		return err
	})
}

func (s ipamService) ListSubnets(ctx context.Context, req *allotv1.ListSubnetsRequest) (*allotv1.ListSubnetsResponse, error) {
	c := s.begin(ctx, req)
	filter := fsm.SubnetFilter{
		Labels: c.labels("labels", req.GetLabels()), Network: c.name("network", req.GetNetwork()), Block: c.name("block", req.GetBlock()),
		Contains: c.area("contains", req.GetContains()), Within: c.area("within", req.GetWithin()),
	}
	pg := c.page("subnets", req)
	after := c.afterAddr(pg)
	var found []fsm.SubnetStatus
	var more bool
	if err := c.scan(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, more, err = v.Subnets(filter, after, pg.size)
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListSubnetsResponse{Header: c.header, Usage: map[string]*allotv1.Usage{}}
	for _, n := range found {
		response.Subnets = append(response.Subnets, c.formatSubnet(n.Subnet, n.Block))
		response.Usage[n.Name] = formatUsage(n.Usage)
	}
	if more {
		response.NextPageToken = pg.token(found[len(found)-1].Prefix.Addr().String())
	}
	return response, nil
}

func (s ipamService) DeleteSubnet(ctx context.Context, req *allotv1.DeleteSubnetRequest) (*allotv1.DeleteSubnetResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.DeleteSubnet{
		Subnet: c.ref("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(), Revoke: req.GetRevoke(),
	})
	if err != nil || result.Repeated {
		return &allotv1.DeleteSubnetResponse{Header: c.header}, err
	}
	return &allotv1.DeleteSubnetResponse{Header: c.header, Subnet: c.formatSubnet(result.Subnet, result.SubnetBlock), Deleted: true}, nil
}

// subnet parses all but the name, which means different things to different calls.
func (p *parser) subnet(in *allotv1.Subnet) fsm.Subnet {
	out := fsm.Subnet{
		Meta:         fsm.Meta{Labels: p.labels("subnet.labels", in.GetLabels()), Access: p.access("subnet.", in)},
		Prefix:       p.prefix("subnet.cidr", in.GetCidr()),
		Ranges:       p.ranges("subnet.ranges", in.GetRanges()),
		Exclude:      p.ranges("subnet.exclude", in.GetExclude()),
		Strategy:     cmp.Or(in.GetStrategy(), "next"),
		Policy:       p.name("subnet.policy", in.GetPolicy()),
		Network:      p.name("subnet.network", in.GetNetwork()),
		Priority:     in.GetPriority(),
		HostSelector: p.labels("subnet.hostSelector", in.GetHostSelector()),
		Draining:     in.GetDraining(),
		UseEnds:      in.GetUseFirstAndLast(),
		Options:      p.options(in.GetOptions()),
		Cooldown:     p.duration("subnet.cooldown", in.GetCooldown(), maxDuration),
		Driver:       p.name("subnet.driver", in.GetDriver()),
	}
	parsed(p, "subnet.strategy", out.Strategy, alloc.StrategyNamed)
	if in.GetGateway() != noGateway {
		out.Gateway = p.addr("subnet.gateway", in.GetGateway())
	}
	return out
}

func (c *call) formatSubnet(n *fsm.Subnet, block string) *allotv1.Subnet {
	return &allotv1.Subnet{
		Name:            n.Name,
		Cidr:            n.Prefix.String(),
		Gateway:         cmp.Or(formatAddr(n.Gateway), noGateway),
		Ranges:          formatAll(n.Ranges),
		Exclude:         formatAll(n.Exclude),
		Strategy:        n.Strategy,
		Labels:          n.Labels.Map(),
		Space:           c.scope.Space,
		Revision:        n.Revision,
		CreateTime:      formatTime(n.Created),
		ChangedBy:       n.By,
		Block:           block,
		PrefixLength:    uint32(n.Prefix.Bits()),
		Policy:          n.Policy,
		Network:         n.Network,
		Priority:        n.Priority,
		HostSelector:    n.HostSelector.Map(),
		Draining:        n.Draining,
		UseFirstAndLast: n.UseEnds,
		Options:         formatOptions(n.Options),
		AssignedTo:      n.Tenant,
		Shared:          n.Shared,
		Cooldown:        formatDuration(n.Cooldown),
		Driver:          n.Driver,
		DelegatedTo:     n.Delegation.Client,
	}
}

func formatUsage(u fsm.Usage) *allotv1.Usage {
	return &allotv1.Usage{
		Total: u.Total.String(), Used: u.Used.String(), Cooling: u.Cooling.String(),
		Reserved: u.Reserved.String(), Free: u.Free.String(),
	}
}
