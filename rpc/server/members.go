package server

import (
	"context"

	"github.com/allot-ipam/allot/cluster"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s clusterService) change(ctx context.Context, action cluster.Action, name string) (*allotv1.ResponseHeader, *allotv1.Member, error) {
	var p parser
	if p.text("name", name, maxTextBytes); action != cluster.Transfer {
		p.require("name", name)
	}
	switch {
	case p.failure != nil:
		return nil, nil, p.failure
	case s.node.ClusterID() == "":
		return nil, nil, s.notInitialized()
	}
	if originOf(ctx).identity.Token != 0 {
		if err := s.confirmToken(ctx); err != nil {
			return nil, nil, err
		}
	}
	member, err := s.node.Change(ctx, action, name)
	return s.header(s.machine.Revision(), false), formatMember(member), err
}

func (s clusterService) RemoveMember(ctx context.Context, req *allotv1.RemoveMemberRequest) (*allotv1.RemoveMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Remove, req.GetName())
	return &allotv1.RemoveMemberResponse{Header: header, Member: member}, err
}

func (s clusterService) AdmitMember(ctx context.Context, req *allotv1.AdmitMemberRequest) (*allotv1.AdmitMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Admit, req.GetName())
	return &allotv1.AdmitMemberResponse{Header: header, Member: member}, err
}

func (s clusterService) DemoteMember(ctx context.Context, req *allotv1.DemoteMemberRequest) (*allotv1.DemoteMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Demote, req.GetName())
	return &allotv1.DemoteMemberResponse{Header: header, Member: member}, err
}

func (s clusterService) PromoteMember(ctx context.Context, req *allotv1.PromoteMemberRequest) (*allotv1.PromoteMemberResponse, error) {
	header, member, err := s.change(ctx, cluster.Promote, req.GetName())
	return &allotv1.PromoteMemberResponse{Header: header, Member: member}, err
}

func (s clusterService) TransferLeader(ctx context.Context, req *allotv1.TransferLeaderRequest) (*allotv1.TransferLeaderResponse, error) {
	header, member, err := s.change(ctx, cluster.Transfer, req.GetName())
	return &allotv1.TransferLeaderResponse{Header: header, Member: member}, err
}
