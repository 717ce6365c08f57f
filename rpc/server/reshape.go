package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/apitext"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

// This file has the calls that change the shape of a plan while it is in use.

func (s handlers) Rename(ctx context.Context, req *pb.RenameRequest) (*pb.RenameResponse, error) {
	c, parseName := s.Begin(ctx, req), (*convert.Parser).Name
	op := &command.Rename{Kind: strings.ToLower(c.Name("kind", c.Require("kind", req.GetKind()))), IfRevision: req.GetIfRevision()}
	switch op.Kind {
	case "host":
		parseName = (*convert.Parser).HostName
		fallthrough
	case "driver":
		c.RequireRole(record.ClusterAdmin, "renaming a "+op.Kind)
		fallthrough
	case "space":
		c.Scope.Space = record.Default // These lie in none.
	}
	if name := c.Require("name", req.GetName()); op.Kind == "subnet" {
		op.Record = c.Ref("name", name)
	} else {
		op.Record.Name = parseName(&c.Parser, "name", name)
	}
	op.NewName = parseName(&c.Parser, "newName", c.Require("newName", req.GetNewName()))
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	response := &pb.RenameResponse{Header: c.Header}
	c.FormatRenamed(response, result)
	return response, nil
}

func (s handlers) SplitSubnet(ctx context.Context, req *pb.SplitSubnetRequest) (*pb.SplitSubnetResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.SplitSubnet{
		Subnet: c.Ref("name", c.Require("name", req.GetName())), Bits: c.Bits("prefixLength", req.GetPrefixLength()),
		NoGateways: slices.Equal(req.GetGateways(), []string{apitext.NoGateway}), IfRevision: req.GetIfRevision(),
	}
	if c.Check(op.Bits != 0, "prefixLength", "is required"); !op.NoGateways {
		op.Gateways = convert.List(&c.Parser, "gateways", req.GetGateways(), command.MaxParts, alloc.ParseAddr)
	}
	if c.CheckItems("names", len(req.GetNames()), command.MaxParts) {
		for _, name := range req.GetNames() {
			op.Names = append(op.Names, c.RequiredName("names", name))
		}
	}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	response := &pb.SplitSubnetResponse{Header: c.Header}
	for _, n := range result.Subnets {
		response.Subnets = append(response.Subnets, c.FormatSubnet(n, result.SubnetBlock))
	}
	return response, nil
}

func (s handlers) MergeSubnets(ctx context.Context, req *pb.MergeSubnetsRequest) (*pb.MergeSubnetsResponse, error) {
	c, in := s.Begin(ctx, req), req.GetSubnet()
	op := &command.MergeSubnets{
		Spec: c.Subnet(in), Fields: c.Mask(in, req.GetUpdateMask()), DefaultGateway: in.GetGateway() == "",
		SettingsFrom: c.Ref("settingsFrom", req.GetSettingsFrom()), IfRevision: req.GetIfRevision(),
	}
	op.Spec.Name = c.Name("subnet.name", in.GetName())
	if c.CheckItems("names", len(req.GetNames()), command.MaxParts) {
		for _, name := range req.GetNames() {
			op.Subnets = append(op.Subnets, c.Ref("names", c.Require("names", name)))
		}
	}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.MergeSubnetsResponse{
		Header: c.Header, Subnet: c.FormatSubnet(result.Subnet, result.SubnetBlock), ReservedGateways: convert.FormatAll(result.Gateways),
	}, nil
}

func (s handlers) MoveSubnet(ctx context.Context, req *pb.MoveSubnetRequest) (*pb.MoveSubnetResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.MoveSubnet{
		Subnet: c.Ref("name", c.Require("name", req.GetName())), Network: req.ToNetwork, IfRevision: req.GetIfRevision(),
		Destination: command.Destination{Space: c.Name("toSpace", req.GetToSpace()), Block: req.ToBlock, Extend: req.GetExtend()},
	}
	c.Name("toNetwork", req.GetToNetwork())
	c.Name("toBlock", req.GetToBlock())
	c.Check(op.Network != nil || op.Block != nil || op.Space != "", "toNetwork", "is required, or else toBlock or toSpace")
	c.Check(op.Block != nil || !op.Extend, "extend", "needs toBlock")
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	c.Scope.Space = cmp.Or(op.Space, c.Scope.Space)
	return &pb.MoveSubnetResponse{Header: c.Header, Subnet: c.FormatSubnet(result.Subnet, result.SubnetBlock)}, nil
}

func (s handlers) MoveBlock(ctx context.Context, req *pb.MoveBlockRequest) (*pb.MoveBlockResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.MoveBlock{
		Name: c.RequiredName("name", req.GetName()), IfRevision: req.GetIfRevision(),
		Destination: command.Destination{Space: c.Name("toSpace", req.GetToSpace()), Block: req.ToParent, Extend: req.GetExtend()},
	}
	c.Name("toParent", req.GetToParent())
	c.Check(op.Block != nil || op.Space != "", "toParent", "is required, or else toSpace")
	c.Check(op.Block != nil || !op.Extend, "extend", "needs toParent")
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	c.Scope.Space = cmp.Or(op.Space, c.Scope.Space)
	return &pb.MoveBlockResponse{Header: c.Header, Block: c.FormatBlock(result.Block)}, nil
}
