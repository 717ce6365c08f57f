package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) CreateSubnet(ctx context.Context, req *pb.CreateSubnetRequest) (*pb.CreateSubnetResponse, error) {
	c, in := s.Begin(ctx, req), req.GetSubnet()
	name := c.RequiredName("subnet.name", in.GetName())
	op := &command.CreateSubnet{
		Subnet: c.Subnet(in), Block: c.Name("subnet.block", in.GetBlock()),
		Bits: c.Bits("subnet.prefixLength", in.GetPrefixLength()), DefaultGateway: in.GetGateway() == "", MaySetDriver: c.IsClusterAdmin(),
	}
	op.Subnet.Name = name
	c.Check(in.GetCidr() != "" || op.Block != "", "subnet.cidr", "is required, unless block is given")
	c.Check(in.GetCidr() == "" || op.Bits == 0 || int(op.Bits) == op.Subnet.Prefix.Bits(),
		"subnet.prefixLength", "disagrees with cidr; give one of the two")
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.CreateSubnetResponse{
		Header: c.Header, Subnet: c.FormatSubnet(result.Subnet, result.SubnetBlock), Created: result.Created,
	}, nil
}

func (s handlers) UpdateSubnet(ctx context.Context, req *pb.UpdateSubnetRequest) (*pb.UpdateSubnetResponse, error) {
	c, in := s.Begin(ctx, req), req.GetSubnet()
	result, err := c.Write(ctx, req, &command.UpdateSubnet{
		Subnet: c.Ref("subnet.name", c.Require("subnet.name", in.GetName())), Spec: c.Subnet(in),
		Fields: c.Mask(in, req.GetUpdateMask()), IfRevision: req.GetIfRevision(), LabelEdit: c.LabelEdit(req),
		Bits: c.Bits("subnet.prefixLength", in.GetPrefixLength()), DefaultGateway: in.GetGateway() == "", MaySetDriver: c.IsClusterAdmin(),
	})
	if err != nil {
		return nil, err
	}
	return &pb.UpdateSubnetResponse{Header: c.Header, Subnet: c.FormatSubnet(result.Subnet, result.SubnetBlock)}, nil
}

func (s handlers) GetSubnet(ctx context.Context, req *pb.GetSubnetRequest) (*pb.GetSubnetResponse, error) {
	c := s.Begin(ctx, req)
	ref := c.Ref("name", c.Require("name", req.GetName()))
	found, err := call.Fetch(ctx, c, req, func(v *query.View) (query.SubnetStatus, *record.Error) { return v.GetSubnet(ref) })
	if err != nil {
		return nil, err
	}
	return &pb.GetSubnetResponse{
		Header: c.Header, Subnet: c.FormatSubnetStatus(found), Usage: convert.FormatUsage(found.Usage),
	}, nil
}

func (s handlers) MapSubnet(ctx context.Context, req *pb.MapSubnetRequest) (*pb.MapSubnetResponse, error) {
	c := s.Begin(ctx, req)
	ref, area := c.Ref("name", c.Require("name", req.GetName())), c.Area("within", req.GetWithin())
	response := new(pb.MapSubnetResponse)
	return response, c.Scan(ctx, req, func(v *query.View) *record.Error {
		cells, err := v.MapSubnet(ref, area)
		response.Header = c.Header
		for _, cell := range cells {
			response.Cells = append(response.Cells, &pb.MapCell{Cidr: cell.Prefix.String(), Usage: convert.FormatUsage(cell.Usage)})
		}
		return err
	})
}

func (s handlers) ListSubnets(ctx context.Context, req *pb.ListSubnetsRequest) (*pb.ListSubnetsResponse, error) {
	c := s.Begin(ctx, req)
	filter := query.SubnetFilter{
		Labels: c.Labels("labels", req.GetLabels()), Network: c.Name("network", req.GetNetwork()), Block: c.Name("block", req.GetBlock()),
		Contains: c.Area("contains", req.GetContains()), Within: c.Area("within", req.GetWithin()),
		OwnLabels: req.GetOwnLabels(), Direct: req.GetDirect(),
	}
	c.Check(!filter.Direct || filter.Block != "", "direct", "needs block")
	pg := c.Page("subnets", req)
	after, usage := c.AfterAddr(pg), map[string]*pb.Usage{}
	subnets, next, err := call.FetchPage(ctx, c, req, pg,
		func(v *query.View) ([]query.SubnetStatus, bool, *record.Error) {
			return v.ListSubnets(filter, after, pg.Size)
		},
		func(n query.SubnetStatus) *pb.Subnet {
			usage[n.Name] = convert.FormatUsage(n.Usage)
			return c.FormatSubnetStatus(n)
		},
		func(n query.SubnetStatus) string { return n.Prefix.Addr().String() })
	return &pb.ListSubnetsResponse{Header: c.Header, Subnets: subnets, Usage: usage, NextPageToken: next}, err
}

func (s handlers) DeleteSubnet(ctx context.Context, req *pb.DeleteSubnetRequest) (*pb.DeleteSubnetResponse, error) {
	c := s.Begin(ctx, req)
	result, err := c.Write(ctx, req, &command.DeleteSubnet{
		Subnet: c.Ref("name", c.Require("name", req.GetName())), IfRevision: req.GetIfRevision(), Revoke: req.GetRevoke(),
	})
	if err != nil || result.Repeated {
		return &pb.DeleteSubnetResponse{Header: c.Header}, err
	}
	return &pb.DeleteSubnetResponse{Header: c.Header, Subnet: c.FormatSubnet(result.Subnet, result.SubnetBlock), Deleted: true}, nil
}
