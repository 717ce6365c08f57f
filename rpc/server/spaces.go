package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) CreateSpace(ctx context.Context, req *allotv1.CreateSpaceRequest) (*allotv1.CreateSpaceResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Create[fsm.Space, *fsm.Space]{Spec: fsm.Space{Meta: c.meta("", req)}})
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateSpaceResponse{Header: c.header, Space: c.formatSpace(result.Space), Created: !result.Repeated}, nil
}

func (s ipamService) UpdateSpace(ctx context.Context, req *allotv1.UpdateSpaceRequest) (*allotv1.UpdateSpaceResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Update[fsm.Space, *fsm.Space]{
		Spec: fsm.Space{Meta: c.meta("space.", req.GetSpace())}, Fields: c.mask(req.GetSpace(), req.GetUpdateMask(), "tenant"), IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateSpaceResponse{Header: c.header, Space: c.formatSpace(result.Space)}, nil
}

func (s ipamService) DeleteSpace(ctx context.Context, req *allotv1.DeleteSpaceRequest) (*allotv1.DeleteSpaceResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Delete[fsm.Space, *fsm.Space]{
		Name: c.name("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(),
	})
	if err != nil || result.Repeated {
		return &allotv1.DeleteSpaceResponse{Header: c.header}, err
	}
	return &allotv1.DeleteSpaceResponse{Header: c.header, Space: c.formatSpace(result.Space), Deleted: true}, nil
}

func (s ipamService) GetSpace(ctx context.Context, req *allotv1.GetSpaceRequest) (*allotv1.GetSpaceResponse, error) {
	c := s.begin(ctx, req)
	found, err := getNamed(ctx, c, req, (*fsm.View).SpaceNamed, ignoringView(c.formatSpace))
	return &allotv1.GetSpaceResponse{Header: c.header, Space: found}, err
}

func (s ipamService) ListSpaces(ctx context.Context, req *allotv1.ListSpacesRequest) (*allotv1.ListSpacesResponse, error) {
	c := s.begin(ctx, req)
	found, next, err := listNamed(ctx, c, req, (*fsm.View).Spaces, ignoringView(c.formatSpace))
	return &allotv1.ListSpacesResponse{Header: c.header, Spaces: found, NextPageToken: next}, err
}

func (c *call) formatSpace(r *fsm.Space) *allotv1.Space {
	out := &allotv1.Space{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: formatTime(r.Created), ChangedBy: r.By,
	}
	if r.Name != fsm.Public {
		out.Tenant = c.scope.Tenant
	}
	return out
}
