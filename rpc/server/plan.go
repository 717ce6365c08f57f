package server

import (
	"context"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) CreateNetwork(ctx context.Context, req *pb.CreateNetworkRequest) (*pb.CreateNetworkResponse, error) {
	r, err := createNamed(ctx, s, req, convert.Networks, req.GetNetwork())
	return &pb.CreateNetworkResponse{Header: r.header, Network: r.message, Created: r.changed}, err
}

func (s handlers) UpdateNetwork(ctx context.Context, req *pb.UpdateNetworkRequest) (*pb.UpdateNetworkResponse, error) {
	r, err := updateNamed(ctx, s, req, convert.Networks, req.GetNetwork())
	return &pb.UpdateNetworkResponse{Header: r.header, Network: r.message}, err
}

func (s handlers) DeleteNetwork(ctx context.Context, req *pb.DeleteNetworkRequest) (*pb.DeleteNetworkResponse, error) {
	r, err := deleteNamed(ctx, s, req, convert.Networks)
	return &pb.DeleteNetworkResponse{Header: r.header, Network: r.message, Deleted: r.changed}, err
}

func (s handlers) GetNetwork(ctx context.Context, req *pb.GetNetworkRequest) (*pb.GetNetworkResponse, error) {
	r, err := getNamed(ctx, s, req, convert.Networks)
	return &pb.GetNetworkResponse{Header: r.header, Network: r.message}, err
}

func (s handlers) ListNetworks(ctx context.Context, req *pb.ListNetworksRequest) (*pb.ListNetworksResponse, error) {
	r, err := listNamed(ctx, s, req, convert.Networks)
	return &pb.ListNetworksResponse{Header: r.header, Networks: r.message, NextPageToken: r.nextToken}, err
}

func (s handlers) CreatePolicy(ctx context.Context, req *pb.CreatePolicyRequest) (*pb.CreatePolicyResponse, error) {
	r, err := createNamed(ctx, s, req, convert.Policies, req.GetPolicy())
	return &pb.CreatePolicyResponse{Header: r.header, Policy: r.message, Created: r.changed}, err
}

func (s handlers) UpdatePolicy(ctx context.Context, req *pb.UpdatePolicyRequest) (*pb.UpdatePolicyResponse, error) {
	done, err := s.awaitPolicyTurn(ctx, s.Begin(ctx, req))
	if err != nil {
		return nil, err
	}
	defer done()
	r, err := updateNamed(ctx, s, req, convert.Policies, req.GetPolicy())
	return &pb.UpdatePolicyResponse{Header: r.header, Policy: r.message}, err
}

// awaitPolicyTurn paces a tenant's edits of policies. Each lays out all its subnets in one step, so the next waits for as long again.
func (s handlers) awaitPolicyTurn(ctx context.Context, c *call.Call) (done func(), err error) {
	if c.Origin.Step != nil {
		return func() {}, nil // Its transaction waits.
	}
	unlock, err := s.policyEdits.Lock(ctx, c.Scope.Tenant)
	began := time.Now()
	return func() { time.AfterFunc(time.Since(began), unlock) }, err
}

func (s handlers) DeletePolicy(ctx context.Context, req *pb.DeletePolicyRequest) (*pb.DeletePolicyResponse, error) {
	r, err := deleteNamed(ctx, s, req, convert.Policies)
	return &pb.DeletePolicyResponse{Header: r.header, Policy: r.message, Deleted: r.changed}, err
}

func (s handlers) GetPolicy(ctx context.Context, req *pb.GetPolicyRequest) (*pb.GetPolicyResponse, error) {
	r, err := getNamed(ctx, s, req, convert.Policies)
	return &pb.GetPolicyResponse{Header: r.header, Policy: r.message}, err
}

func (s handlers) ListPolicies(ctx context.Context, req *pb.ListPoliciesRequest) (*pb.ListPoliciesResponse, error) {
	r, err := listNamed(ctx, s, req, convert.Policies)
	return &pb.ListPoliciesResponse{Header: r.header, Policies: r.message, NextPageToken: r.nextToken}, err
}

func (s handlers) CreateSpace(ctx context.Context, req *pb.CreateSpaceRequest) (*pb.CreateSpaceResponse, error) {
	c := s.Begin(ctx, req)
	r, err := writeNamed(ctx, c, req, &command.Create[record.Space]{Spec: record.Space{Meta: c.Meta("", req)}},
		convert.Spaces.FormatResult)
	return &pb.CreateSpaceResponse{Header: r.header, Space: r.message, Created: r.changed}, err
}

func (s handlers) UpdateSpace(ctx context.Context, req *pb.UpdateSpaceRequest) (*pb.UpdateSpaceResponse, error) {
	r, err := updateNamed(ctx, s, req, convert.Spaces, req.GetSpace())
	return &pb.UpdateSpaceResponse{Header: r.header, Space: r.message}, err
}

func (s handlers) DeleteSpace(ctx context.Context, req *pb.DeleteSpaceRequest) (*pb.DeleteSpaceResponse, error) {
	r, err := deleteNamed(ctx, s, req, convert.Spaces)
	return &pb.DeleteSpaceResponse{Header: r.header, Space: r.message, Deleted: r.changed}, err
}

func (s handlers) GetSpace(ctx context.Context, req *pb.GetSpaceRequest) (*pb.GetSpaceResponse, error) {
	r, err := getNamed(ctx, s, req, convert.Spaces)
	return &pb.GetSpaceResponse{Header: r.header, Space: r.message}, err
}

func (s handlers) ListSpaces(ctx context.Context, req *pb.ListSpacesRequest) (*pb.ListSpacesResponse, error) {
	r, err := listNamed(ctx, s, req, convert.Spaces)
	return &pb.ListSpacesResponse{Header: r.header, Spaces: r.message, NextPageToken: r.nextToken}, err
}

func (s handlers) PutHost(ctx context.Context, req *pb.PutHostRequest) (*pb.PutHostResponse, error) {
	c, in := s.Begin(ctx, req), req.GetHost()
	op := &command.Update[record.Host]{Spec: c.Host(in), IfRevision: req.GetIfRevision(), OrCreate: true, LabelEdit: c.LabelEdit(req)}
	describes := in.GetDescription() != "" || req.GetClearDescription()
	c.Check(in.GetDescription() == "" || !req.GetClearDescription(), "clearDescription", "does not go with a description")
	if !describes && len(op.AddLabels)+len(op.RemoveLabels) == 0 || len(in.GetLabels()) > 0 {
		op.Fields = append(op.Fields, "labels")
	}
	if describes {
		op.Fields = append(op.Fields, "description")
	}
	r, err := writeNamed(ctx, c, req, op, convert.Hosts.FormatResult)
	return &pb.PutHostResponse{Header: r.header, Host: r.message}, err
}

func (s handlers) DeleteHost(ctx context.Context, req *pb.DeleteHostRequest) (*pb.DeleteHostResponse, error) {
	r, err := deleteNamed(ctx, s, req, convert.Hosts)
	return &pb.DeleteHostResponse{Header: r.header, Host: r.message, Deleted: r.changed}, err
}

func (s handlers) GetHost(ctx context.Context, req *pb.GetHostRequest) (*pb.GetHostResponse, error) {
	r, err := getNamed(ctx, s, req, convert.Hosts)
	return &pb.GetHostResponse{Header: r.header, Host: r.message}, err
}

func (s handlers) ListHosts(ctx context.Context, req *pb.ListHostsRequest) (*pb.ListHostsResponse, error) {
	r, err := listNamed(ctx, s, req, convert.Hosts)
	return &pb.ListHostsResponse{Header: r.header, Hosts: r.message, NextPageToken: r.nextToken}, err
}

func (s handlers) CreateTenant(ctx context.Context, req *pb.CreateTenantRequest) (*pb.CreateTenantResponse, error) {
	r, err := createNamed(ctx, s, req, convert.Tenants, req.GetTenant())
	return &pb.CreateTenantResponse{Header: r.header, Tenant: r.message, Created: r.changed}, err
}

func (s handlers) UpdateTenant(ctx context.Context, req *pb.UpdateTenantRequest) (*pb.UpdateTenantResponse, error) {
	r, err := updateNamed(ctx, s, req, convert.Tenants, req.GetTenant())
	return &pb.UpdateTenantResponse{Header: r.header, Tenant: r.message}, err
}

func (s handlers) DeleteTenant(ctx context.Context, req *pb.DeleteTenantRequest) (*pb.DeleteTenantResponse, error) {
	r, err := deleteNamed(ctx, s, req, convert.Tenants)
	return &pb.DeleteTenantResponse{Header: r.header, Tenant: r.message, Deleted: r.changed}, err
}

func (s handlers) GetTenant(ctx context.Context, req *pb.GetTenantRequest) (*pb.GetTenantResponse, error) {
	r, err := getNamed(ctx, s, req, convert.Tenants)
	return &pb.GetTenantResponse{Header: r.header, Tenant: r.message}, err
}

func (s handlers) ListTenants(ctx context.Context, req *pb.ListTenantsRequest) (*pb.ListTenantsResponse, error) {
	r, err := listNamed(ctx, s, req, convert.Tenants)
	return &pb.ListTenantsResponse{Header: r.header, Tenants: r.message, NextPageToken: r.nextToken}, err
}

func (s handlers) EndCooling(ctx context.Context, req *pb.EndCoolingRequest) (*pb.EndCoolingResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.EndCooling{Tenant: c.RequiredName("name", req.GetName())}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	ended := uint64(result.Count)
	err = c.WriteInSteps(ctx, op, result, func(step *command.Result) { ended += uint64(step.Count) })
	return &pb.EndCoolingResponse{Header: c.Header, Ended: ended}, err
}
