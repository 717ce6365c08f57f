package server

import (
	"cmp"
	"context"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
	"github.com/allot-ipam/allot/rpc/server/internal/region"
)

func (s handlers) AskRegions(ctx context.Context, req *pb.AskRegionsRequest) (*pb.AskRegionsResponse, error) {
	if caller := s.Begin(ctx, nil).Origin.Identity; caller.Hops > 0 {
		req.Tenant, req.Space = "", caller.Limits.Spaces[0].Name
	}
	c, changes := s.Begin(ctx, req), req.GetChanges()
	first, _, _ := strings.Cut(c.Text("region", req.GetRegion()), "/")
	c.Check(req.GetQuestion() != nil, "lookup", "or search or changes is required")
	c.Check(first != "" || changes.GetPageToken() == "" && changes.GetRevision() == 0 && changes.GetAfterRevision() == 0 &&
		req.GetLookup().GetIfRevision() == 0, "region", "is required with a revision or a page token, since each cluster has its own")
	var view *query.View
	var regions []*record.Region
	if err := c.Scan(ctx, new(pb.GetRegionRequest), func(v *query.View) *record.Error {
		if view = v; !v.Limits.WholeSpaces() {
			return v.OutOfScope("asking the regions")
		}
		switch first {
		case "":
			regions, _ = query.List[record.Region](v, query.Page{Limit: v.Regions.Len()})
		case region.Here:
		default:
			r, err := query.Get[record.Region](v, first)
			regions = append(regions, r)
			return err
		}
		return nil
	}); err != nil {
		return nil, err
	}
	response := &pb.AskRegionsResponse{Header: c.Header}
	if cmp.Or(first, region.Here) == region.Here { // A question that is wrong goes no further.
		own, err := s.answer(ctx, req)
		if err != nil {
			return nil, err
		}
		response.Answers = append(response.Answers, own)
	}
	c.ReserveReply(len(regions) * itemsPerRegion)
	if err := c.Ready(); err != nil {
		return nil, err
	}
	response.Answers = append(response.Answers, region.Ask(ctx, view, c.Origin.Identity, regions, req)...)
	return response, nil
}

// itemsPerRegion is the room that is made for each region's answer beforehand. The reply is charged in full afterwards.
const itemsPerRegion = 16

// answer asks this cluster, in the tenant and the space of the whole request.
func (s handlers) answer(ctx context.Context, req *pb.AskRegionsRequest) (*pb.RegionAnswer, error) {
	own := &pb.RegionAnswer{Region: region.Here}
	switch question := proto.CloneOf(req).GetQuestion().(type) {
	case *pb.AskRegionsRequest_Lookup:
		question.Lookup.Tenant, question.Lookup.Space, question.Lookup.MinRevision = req.GetTenant(), req.GetSpace(), 0
		found, err := s.Lookup(ctx, question.Lookup)
		if err != nil && apierr.Classify(err).Explanation != nil {
			return notHeld(ctx, apierr.Classify(err))
		}
		own.Answer = &pb.RegionAnswer_Lookup{Lookup: found}
		return own, err
	case *pb.AskRegionsRequest_Search:
		question.Search.Tenant, question.Search.MinRevision = req.GetTenant(), 0
		found, err := s.Search(ctx, question.Search)
		own.Answer = &pb.RegionAnswer_Search{Search: found}
		return own, err
	case *pb.AskRegionsRequest_Changes:
		question.Changes.Tenant, question.Changes.Space, question.Changes.MinRevision = req.GetTenant(), req.GetSpace(), 0
		found, err := s.ListChanges(ctx, question.Changes)
		own.Answer = &pb.RegionAnswer_Changes{Changes: found}
		return own, err
	}
	return own, nil
}

// notHeld answers for an address without a holder. Such an answer has no header to say that it is stale, so then it is none.
func notHeld(ctx context.Context, f *apierr.Error) (*pb.RegionAnswer, error) {
	const stale = "the node that was asked knows of no holder, but is out of touch with its leader; ask again"
	switch {
	case !f.Header.GetStale():
		is := convert.FormatExplanation(f.Explanation)
		return &pb.RegionAnswer{Region: region.Here, Answer: &pb.RegionAnswer_NotHeld{NotHeld: is}}, nil
	case call.OriginOf(ctx).Identity.Hops > 0: // The parent tries the next URL.
		return nil, apierr.New(connect.CodeUnavailable, record.ReasonBehind, stale)
	}
	return &pb.RegionAnswer{Region: region.Here, Answer: &pb.RegionAnswer_Failure{Failure: stale}}, nil
}
