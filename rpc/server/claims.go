package server

import (
	"cmp"
	"context"
	"strings"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) CreateClaim(ctx context.Context, req *pb.CreateClaimRequest) (*pb.CreateClaimResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.CreateClaim{Spec: c.Claim(req), MACPool: c.Name("macPool", req.GetMacPool())}
	c.CheckUnicast(op.Spec.MAC)
	op.Spec.TTL, op.BindWithin = c.TTL("ttl", req.GetTtl()), cmp.Or(c.TTL("bindWithin", req.GetBindWithin()), convert.DefaultBindWithin)
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.CreateClaimResponse{
		Header: c.Header, Claim: c.FormatClaim(result.Claim), Created: result.Created, NotApplied: op.NotApplied(result.Claim.Claim),
	}, nil
}

func (s handlers) BindClaim(ctx context.Context, req *pb.BindClaimRequest) (*pb.BindClaimResponse, error) {
	c := s.Begin(ctx, req)
	h := c.Holder(req)
	result, err := c.Write(ctx, req, &command.BindClaim{
		Owner: h.Owner, Interface: h.Interface, Host: c.HostName("host", c.Require("host", req.GetHost())),
		IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &pb.BindClaimResponse{Header: c.Header, Claim: c.FormatClaim(result.Claim)}, nil
}

func (s handlers) DeleteClaim(ctx context.Context, req *pb.DeleteClaimRequest) (*pb.DeleteClaimResponse, error) {
	c := s.Begin(ctx, req)
	h := c.Holder(req)
	result, err := c.Write(ctx, req, &command.DeleteClaim{Owner: h.Owner, Interface: h.Interface, IfRevision: req.GetIfRevision()})
	if err != nil || result.Repeated {
		return &pb.DeleteClaimResponse{Header: c.Header}, err
	}
	return &pb.DeleteClaimResponse{Header: c.Header, Claim: c.FormatClaim(result.Claim), Deleted: true}, nil
}

func (s handlers) GetClaim(ctx context.Context, req *pb.GetClaimRequest) (*pb.GetClaimResponse, error) {
	c := s.Begin(ctx, req)
	h, wait := c.Holder(req), c.Duration("wait", req.GetWait(), maxClaimWait)
	var found record.ClaimStatus
	var space record.SpaceID
	get := func(v *query.View) (err *record.Error) {
		space = v.SpaceID
		found, err = v.GetClaim(h.Owner, h.Interface)
		return err
	}
	err := c.View(ctx, req, get)
	if err == nil && wait > 0 && found.Claim.Pending() {
		changes := s.Machine.Subscribe(c.Scope, space, &query.WatchFilter{Owner: h.Owner})
		defer changes.Close()
		s.await(ctx, wait, func(ctx context.Context) {
			changes.Await(ctx, func(v *query.View) bool { return get(v) != nil || !found.Claim.Pending() })
		})
		c.Scope = changes.Scope() // The space may have been renamed meanwhile.
		err = c.View(ctx, req, get)
	}
	if err != nil {
		return nil, err
	}
	return &pb.GetClaimResponse{Header: c.Header, Claim: c.FormatClaim(found)}, nil
}

func (s handlers) ListClaims(ctx context.Context, req *pb.ListClaimsRequest) (*pb.ListClaimsResponse, error) {
	c := s.Begin(ctx, req)
	filter := query.ClaimFilter{
		Owner: c.Text("owner", req.GetOwner()), Network: c.Name("network", req.GetNetwork()), Labels: c.Labels("labels", req.GetLabels()),
	}
	if wanted := req.GetState(); wanted != pb.ClaimState_CLAIM_STATE_UNSPECIFIED {
		filter.Pending = new(wanted == pb.ClaimState_CLAIM_STATE_PENDING)
		c.Check(*filter.Pending || wanted == pb.ClaimState_CLAIM_STATE_BOUND, "state",
			"%d is no state; use CLAIM_STATE_PENDING or CLAIM_STATE_BOUND", wanted)
	}
	pg := c.Page("claims", req)
	var after record.Holder
	after.Owner, after.Interface, _ = strings.Cut(pg.After, "\n")
	claims, next, err := call.FetchPage(ctx, c, req, pg, func(v *query.View) (found []record.ClaimStatus, more bool, err *record.Error) {
		if filter.Network != "" {
			_, err = convert.Networks.Get(v, filter.Network)
		}
		found, more = v.ListClaims(filter, after, pg.Size)
		return found, more, err
	}, c.FormatClaim, func(last record.ClaimStatus) string { return last.Claim.Owner + "\n" + last.Claim.Interface })
	return &pb.ListClaimsResponse{Header: c.Header, Claims: claims, NextPageToken: next}, err
}
