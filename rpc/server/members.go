package server

import (
	"context"

	"github.com/allot-ipam/allot/cluster"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func (s handlers) change(ctx context.Context, action cluster.Action, name string) (*pb.ResponseHeader, *pb.Member, error) {
	c := s.Begin(ctx, nil)
	if c.Text("name", name); action != cluster.Transfer {
		c.Require("name", name)
	}
	if err := c.Ready(); err != nil {
		return nil, nil, err
	}
	if c.Origin.Identity.Token != 0 {
		if err := s.ConfirmToken(ctx); err != nil {
			return nil, nil, err
		}
	}
	member, err := s.Node.Change(ctx, action, name)
	return s.WriteHeader(), formatMember(member), err
}

func (s handlers) RemoveMember(ctx context.Context, req *pb.RemoveMemberRequest) (*pb.RemoveMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Remove, req.GetName())
	return &pb.RemoveMemberResponse{Header: header, Member: member}, err
}

func (s handlers) AdmitMember(ctx context.Context, req *pb.AdmitMemberRequest) (*pb.AdmitMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Admit, req.GetName())
	return &pb.AdmitMemberResponse{Header: header, Member: member}, err
}

func (s handlers) DemoteMember(ctx context.Context, req *pb.DemoteMemberRequest) (*pb.DemoteMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Demote, req.GetName())
	return &pb.DemoteMemberResponse{Header: header, Member: member}, err
}

func (s handlers) PromoteMember(ctx context.Context, req *pb.PromoteMemberRequest) (*pb.PromoteMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Promote, req.GetName())
	return &pb.PromoteMemberResponse{Header: header, Member: member}, err
}

func (s handlers) TransferLeader(ctx context.Context, req *pb.TransferLeaderRequest) (*pb.TransferLeaderResponse, error) {
	header, member, err := s.change(ctx, cluster.Transfer, req.GetName())
	return &pb.TransferLeaderResponse{Header: header, Member: member}, err
}
