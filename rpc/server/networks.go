package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) CreateNetwork(ctx context.Context, req *allotv1.CreateNetworkRequest) (*allotv1.CreateNetworkResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Create[fsm.Network, *fsm.Network]{Spec: c.network(req.GetNetwork())})
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateNetworkResponse{Header: c.header, Network: c.formatNetwork(result.Network), Created: !result.Repeated}, nil
}

func (s ipamService) UpdateNetwork(ctx context.Context, req *allotv1.UpdateNetworkRequest) (*allotv1.UpdateNetworkResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Update[fsm.Network, *fsm.Network]{
		Spec: c.network(req.GetNetwork()), Fields: c.mask(req.GetNetwork(), req.GetUpdateMask()), IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateNetworkResponse{Header: c.header, Network: c.formatNetwork(result.Network)}, nil
}

func (s ipamService) DeleteNetwork(ctx context.Context, req *allotv1.DeleteNetworkRequest) (*allotv1.DeleteNetworkResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Delete[fsm.Network, *fsm.Network]{
		Name: c.name("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(),
	})
	if err != nil || result.Repeated {
		return &allotv1.DeleteNetworkResponse{Header: c.header}, err
	}
	return &allotv1.DeleteNetworkResponse{Header: c.header, Network: c.formatNetwork(result.Network), Deleted: true}, nil
}

func (s ipamService) GetNetwork(ctx context.Context, req *allotv1.GetNetworkRequest) (*allotv1.GetNetworkResponse, error) {
	c := s.begin(ctx, req)
	found, err := getNamed(ctx, c, req, fsm.Get[fsm.Network], ignoringView(c.formatNetwork))
	return &allotv1.GetNetworkResponse{Header: c.header, Network: found}, err
}

func (s ipamService) ListNetworks(ctx context.Context, req *allotv1.ListNetworksRequest) (*allotv1.ListNetworksResponse, error) {
	c := s.begin(ctx, req)
	found, next, err := listNamed(ctx, c, req, fsm.List[fsm.Network], ignoringView(c.formatNetwork))
	return &allotv1.ListNetworksResponse{Header: c.header, Networks: found, NextPageToken: next}, err
}

func (p *parser) network(in *allotv1.Network) fsm.Network {
	return fsm.Network{Meta: p.meta("network.", in)}
}

func (c *call) formatNetwork(r *fsm.Network) *allotv1.Network {
	return &allotv1.Network{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: formatTime(r.Created), ChangedBy: r.By,
		Space: c.scope.Space, AssignedTo: r.Tenant, Shared: r.Shared,
	}
}
