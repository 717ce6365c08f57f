package server

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const defaultBindWithin = 10 * time.Minute

type holderRequest interface {
	GetOwner() string
	GetInterface() string
}

func (p *parser) holder(req holderRequest) fsm.Holder {
	return fsm.Holder{Owner: p.owner(req), Interface: p.text("interface", req.GetInterface(), maxTextBytes)}
}

func (s ipamService) CreateClaim(ctx context.Context, req *allotv1.CreateClaimRequest) (*allotv1.CreateClaimResponse, error) {
	c := s.begin(ctx, req)
	op := &fsm.CreateClaim{
		Spec: fsm.Claim{
			Holder: c.holder(req), Network: c.name("network", c.require("network", req.GetNetwork())), Details: c.details("", req),
			Family: c.family(req.GetFamily()), Count: c.count(req.GetCount()), TTL: c.ttl("ttl", req.GetTtl()),
		},
		BindWithin: cmp.Or(c.ttl("bindWithin", req.GetBindWithin()), defaultBindWithin),
	}
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateClaimResponse{
		Header: c.header, Claim: c.formatClaim(result.Claim), Created: result.Created, NotApplied: op.NotApplied(result.Claim.Claim),
	}, nil
}

func (s ipamService) BindClaim(ctx context.Context, req *allotv1.BindClaimRequest) (*allotv1.BindClaimResponse, error) {
	c := s.begin(ctx, req)
	h := c.holder(req)
	result, err := c.write(ctx, req, &fsm.BindClaim{Owner: h.Owner, Interface: h.Interface, Host: c.hostName("host", c.require("host", req.GetHost()))})
	if err != nil {
		return nil, err
	}
	return &allotv1.BindClaimResponse{Header: c.header, Claim: c.formatClaim(result.Claim)}, nil
}

func (s ipamService) DeleteClaim(ctx context.Context, req *allotv1.DeleteClaimRequest) (*allotv1.DeleteClaimResponse, error) {
	c := s.begin(ctx, req)
	h := c.holder(req)
	result, err := c.write(ctx, req, &fsm.DeleteClaim{Owner: h.Owner, Interface: h.Interface, IfRevision: req.GetIfRevision()})
	if err != nil || result.Repeated {
		return &allotv1.DeleteClaimResponse{Header: c.header}, err
	}
	return &allotv1.DeleteClaimResponse{Header: c.header, Claim: c.formatClaim(result.Claim), Deleted: true}, nil
}

func (s ipamService) GetClaim(ctx context.Context, req *allotv1.GetClaimRequest) (*allotv1.GetClaimResponse, error) {
	c := s.begin(ctx, req)
	h, wait := c.holder(req), c.duration("wait", req.GetWait(), maxClaimWait)
	var found fsm.ClaimStatus
	get := func(v *fsm.View) (err *fsm.Error) {
		found, err = v.Claim(h.Owner, h.Interface)
		return err
	}
	err := c.view(ctx, req, get)
	if err == nil && wait > 0 && found.Claim.Pending() {
		changes := s.machine.Subscribe(c.scope, &fsm.WatchFilter{Owner: h.Owner})
		defer changes.Close()
		s.await(ctx, wait, func(ctx context.Context) {
			changes.Await(ctx, func(v *fsm.View) bool { return get(v) != nil || !found.Claim.Pending() })
		})
		err = c.view(ctx, req, get)
	}
	if err != nil {
		return nil, err
	}
	return &allotv1.GetClaimResponse{Header: c.header, Claim: c.formatClaim(found)}, nil
}

func (s ipamService) ListClaims(ctx context.Context, req *allotv1.ListClaimsRequest) (*allotv1.ListClaimsResponse, error) {
	c := s.begin(ctx, req)
	filter := fsm.ClaimFilter{
		Owner: c.text("owner", req.GetOwner(), maxTextBytes), Network: c.name("network", req.GetNetwork()), Labels: c.labels("labels", req.GetLabels()),
	}
	if state := req.GetState(); state != allotv1.ClaimState_CLAIM_STATE_UNSPECIFIED {
		filter.Pending = new(state == allotv1.ClaimState_CLAIM_STATE_PENDING)
		c.check(*filter.Pending || state == allotv1.ClaimState_CLAIM_STATE_BOUND, "state", "%d is no state; use CLAIM_STATE_PENDING or CLAIM_STATE_BOUND", state)
	}
	pg := c.page("claims", req)
	var after fsm.Holder
	after.Owner, after.Interface, _ = strings.Cut(pg.after, "\n")
	var found []fsm.ClaimStatus
	var more bool
	if err := c.scan(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		if filter.Network != "" {
			_, err = fsm.Get[fsm.Network](v, filter.Network)
		}
		found, more = v.Claims(filter, after, pg.size)
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListClaimsResponse{Header: c.header}
	for _, status := range found {
		response.Claims = append(response.Claims, c.formatClaim(status))
	}
	if more {
		last := found[len(found)-1].Claim
		response.NextPageToken = pg.token(last.Owner + "\n" + last.Interface)
	}
	return response, nil
}

func (c *call) formatClaim(status fsm.ClaimStatus) *allotv1.Claim {
	in := status.Claim
	out := &allotv1.Claim{
		Owner: in.Owner, Interface: in.Interface, Network: in.Network, Host: in.Host, State: allotv1.ClaimState_CLAIM_STATE_BOUND,
		Allocations: c.formatHoldings(status.Holdings), Count: uint32(in.Count),
		Mac: formatMAC(in.MAC), Hostname: in.Hostname, Labels: in.Labels.Map(), Tenant: in.Tenant, Space: c.scope.Space,
		Revision: in.Revision, CreateTime: formatTime(in.Created), ChangedBy: in.By, ExpireTime: formatExpiry(in.Lease),
	}
	if in.Pending() {
		out.State = allotv1.ClaimState_CLAIM_STATE_PENDING
	}
	switch in.Family {
	case 4:
		out.Family = allotv1.Family_FAMILY_IPV4
	case 6:
		out.Family = allotv1.Family_FAMILY_IPV6
	}
	return out
}
