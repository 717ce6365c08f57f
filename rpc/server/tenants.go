package server

import (
	"context"
	"maps"
	"slices"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) CreateTenant(ctx context.Context, req *allotv1.CreateTenantRequest) (*allotv1.CreateTenantResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Create[fsm.Tenant, *fsm.Tenant]{Spec: c.tenant(req.GetTenant())})
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateTenantResponse{Header: c.header, Tenant: formatTenant(result.Tenant, result.Tally, result.Footprint), Created: !result.Repeated}, nil
}

func (s ipamService) UpdateTenant(ctx context.Context, req *allotv1.UpdateTenantRequest) (*allotv1.UpdateTenantResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Update[fsm.Tenant, *fsm.Tenant]{
		Spec: c.tenant(req.GetTenant()), Fields: c.mask(req.GetTenant(), req.GetUpdateMask(),
			"addresses", "public_addresses", "resting_addresses", "state_bytes"), IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.UpdateTenantResponse{Header: c.header, Tenant: formatTenant(result.Tenant, result.Tally, result.Footprint)}, nil
}

func (s ipamService) DeleteTenant(ctx context.Context, req *allotv1.DeleteTenantRequest) (*allotv1.DeleteTenantResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Delete[fsm.Tenant, *fsm.Tenant]{
		Name: c.name("name", c.require("name", req.GetName())), IfRevision: req.GetIfRevision(),
	})
	if err != nil || result.Repeated {
		return &allotv1.DeleteTenantResponse{Header: c.header}, err
	}
	return &allotv1.DeleteTenantResponse{Header: c.header, Tenant: formatTenant(result.Tenant, result.Tally, result.Footprint), Deleted: true}, nil
}

func (s ipamService) EndCooling(ctx context.Context, req *allotv1.EndCoolingRequest) (*allotv1.EndCoolingResponse, error) {
	c := s.begin(ctx, req)
	op := &fsm.EndCooling{Tenant: c.name("name", c.require("name", req.GetName()))}
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	ended := uint64(result.Count)
	err = c.writeInSteps(ctx, req, op, result, func(step *fsm.Result) { ended += uint64(step.Count) })
	return &allotv1.EndCoolingResponse{Header: c.header, Ended: ended}, err
}

func (s ipamService) GetTenant(ctx context.Context, req *allotv1.GetTenantRequest) (*allotv1.GetTenantResponse, error) {
	c := s.begin(ctx, req)
	found, err := getNamed(ctx, c, req, (*fsm.View).TenantNamed, viewTenant)
	return &allotv1.GetTenantResponse{Header: c.header, Tenant: found}, err
}

func (s ipamService) ListTenants(ctx context.Context, req *allotv1.ListTenantsRequest) (*allotv1.ListTenantsResponse, error) {
	c := s.begin(ctx, req)
	found, next, err := listNamed(ctx, c, req, (*fsm.View).Tenants, viewTenant)
	return &allotv1.ListTenantsResponse{Header: c.header, Tenants: found, NextPageToken: next}, err
}

func (p *parser) tenant(in *allotv1.Tenant) fsm.Tenant {
	out := fsm.Tenant{Meta: p.meta("tenant.", in)}
	if in != nil {
		out.MaxAddresses, out.MaxPublicAddresses = in.MaxAddresses, in.MaxPublicAddresses
	}
	quotas := in.GetBlockQuotas()
	p.check(len(quotas) <= maxRanges, "tenant.blockQuotas", "has %d items, and the limit is %d", len(quotas), maxRanges)
	for _, block := range slices.Sorted(maps.Keys(quotas)) {
		field := "tenant.blockQuotas." + p.name("tenant.blockQuotas", block)
		if amount := p.amount(field, p.require(field, quotas[block])); amount != nil {
			out.BlockQuotas = append(out.BlockQuotas, fsm.BlockQuota{Block: block, Addresses: *amount})
		}
	}
	return out
}

func viewTenant(v *fsm.View, r *fsm.Tenant) *allotv1.Tenant {
	return formatTenant(r, v.TallyOf(r.Name), v.FootprintOf(r.Name))
}

func formatTenant(r *fsm.Tenant, held fsm.Tally, kept fsm.Footprint) *allotv1.Tenant {
	out := &allotv1.Tenant{
		Name: r.Name, Labels: r.Labels.Map(), Revision: r.Revision, CreateTime: formatTime(r.Created), ChangedBy: r.By,
		MaxAddresses: r.MaxAddresses, MaxPublicAddresses: r.MaxPublicAddresses, BlockQuotas: map[string]string{},
		Addresses: held.Addresses, PublicAddresses: held.Public, RestingAddresses: uint64(kept.Resting), StateBytes: uint64(kept.Bytes),
	}
	for _, quota := range r.BlockQuotas {
		out.BlockQuotas[quota.Block] = quota.Addresses.String()
	}
	return out
}
