package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) PutHost(ctx context.Context, req *allotv1.PutHostRequest) (*allotv1.PutHostResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Update[fsm.Host, *fsm.Host]{
		Spec: c.host(req.GetHost()), Fields: []string{"labels"}, IfRevision: req.GetIfRevision(), OrCreate: true,
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.PutHostResponse{Header: c.header, Host: formatHost(result.Host)}, nil
}

func (s ipamService) DeleteHost(ctx context.Context, req *allotv1.DeleteHostRequest) (*allotv1.DeleteHostResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Delete[fsm.Host, *fsm.Host]{
		Name: c.hostName("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(),
	})
	if err != nil || result.Repeated {
		return &allotv1.DeleteHostResponse{Header: c.header}, err
	}
	return &allotv1.DeleteHostResponse{Header: c.header, Host: formatHost(result.Host), Deleted: true}, nil
}

func (s ipamService) GetHost(ctx context.Context, req *allotv1.GetHostRequest) (*allotv1.GetHostResponse, error) {
	c := s.begin(ctx, req)
	found, err := getNamed(ctx, c, req, fsm.Get[fsm.Host], ignoringView(formatHost))
	return &allotv1.GetHostResponse{Header: c.header, Host: found}, err
}

func (s ipamService) ListHosts(ctx context.Context, req *allotv1.ListHostsRequest) (*allotv1.ListHostsResponse, error) {
	c := s.begin(ctx, req)
	found, next, err := listNamed(ctx, c, req, fsm.List[fsm.Host], ignoringView(formatHost))
	return &allotv1.ListHostsResponse{Header: c.header, Hosts: found, NextPageToken: next}, err
}

func (p *parser) host(in *allotv1.Host) fsm.Host {
	return fsm.Host{Meta: fsm.Meta{
		Name: p.hostName("host.name", p.require("host.name", in.GetName())), Labels: p.labels("host.labels", in.GetLabels()),
	}}
}

func formatHost(r *fsm.Host) *allotv1.Host {
	return &allotv1.Host{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: formatTime(r.Created), ChangedBy: r.By,
	}
}
