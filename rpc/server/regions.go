package server

import (
	"cmp"
	"context"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/secret"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
	"github.com/allot-ipam/allot/rpc/server/internal/region"
)

func (s handlers) CreateRegion(ctx context.Context, req *pb.CreateRegionRequest) (*pb.CreateRegionResponse, error) {
	c := s.Begin(ctx, req)
	text := s.newSecret(c, req.GetSecret())
	op := &command.CreateRegion{Spec: c.Region(req.GetRegion()), Digest: secret.Digest(text)}
	checkWay(c, &op.Spec)
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	response := &pb.CreateRegionResponse{
		Header: c.Header, Region: convert.Regions.FormatResult(&c.Formatter, result), Created: !result.Repeated,
	}
	if result.Token.Digest == op.Digest && !req.GetDryRun() {
		response.Secret = text
	}
	return response, nil
}

func checkWay(c *call.Call, r *record.Region) {
	if len(r.URLs) > 0 {
		_, err := driver.Dial(region.Way(r))
		c.Check(err == nil, "region", "%v", err)
	}
}

func (s handlers) UpdateRegion(ctx context.Context, req *pb.UpdateRegionRequest) (*pb.UpdateRegionResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.Update[record.Region]{
		Spec: c.Region(req.GetRegion()), Fields: c.Mask(req.GetRegion(), req.GetUpdateMask()), IfRevision: req.GetIfRevision(),
		LabelEdit: c.LabelEdit(req),
	}
	if result, err := c.Preview(ctx, op); err == nil {
		checkWay(c, result.Region)
	}
	r, err := writeNamed(ctx, c, req, op, convert.Regions.FormatResult)
	return &pb.UpdateRegionResponse{Header: r.header, Region: r.message}, err
}

func (s handlers) DeleteRegion(ctx context.Context, req *pb.DeleteRegionRequest) (*pb.DeleteRegionResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.DeleteRegion{Name: c.RequiredName("name", req.GetName()), IfRevision: req.GetIfRevision(), Revoke: req.GetRevoke()}
	result, err := c.Write(ctx, req, op)
	if err != nil || result.Repeated {
		return &pb.DeleteRegionResponse{Header: c.Header}, err
	}
	err = c.WriteInSteps(ctx, op, result, func(*command.Result) {})
	return &pb.DeleteRegionResponse{Header: c.Header, Region: convert.Regions.FormatResult(&c.Formatter, result), Deleted: true}, err
}

func (s handlers) ListRegions(ctx context.Context, req *pb.ListRegionsRequest) (*pb.ListRegionsResponse, error) {
	r, err := listNamed(ctx, s, req, convert.Regions)
	return &pb.ListRegionsResponse{Header: r.header, Regions: r.message, NextPageToken: r.nextToken}, err
}

func (s handlers) GetRegion(ctx context.Context, req *pb.GetRegionRequest) (*pb.GetRegionResponse, error) {
	c := s.Begin(ctx, req)
	name, response := c.RequiredName("name", req.GetName()), new(pb.GetRegionResponse)
	return response, c.Scan(ctx, req, func(v *query.View) *record.Error {
		r, err := query.Get[record.Region](v, name)
		if err != nil {
			return err
		}
		report := cmp.Or(v.ReportOf(r), new(record.Report))
		response.Header, response.Region, response.Omitted = c.Header, convert.Regions.FormatRead(&c.Formatter, v, r), report.Omitted
		for i := range report.Prefixes {
			// A region is believed only about what it holds.
			p := &report.Prefixes[i]
			n := v.SubnetContaining(r.Space, p.Prefix.Addr())
			if n != nil && n.Prefix.Bits() <= p.Prefix.Bits() && n.Delegation.Client == r.Name {
				response.Prefixes = append(response.Prefixes, convert.FormatReported(p, report.Vouched))
			}
		}
		return nil
	})
}

func (s handlers) JoinRegion(ctx context.Context, req *pb.JoinRegionRequest) (*pb.JoinRegionResponse, error) {
	c := s.Begin(ctx, req)
	c.Check(len(req.GetUrls()) > 0, "urls", "is required")
	c.Check(secret.WellFormed(req.GetToken()), "token", "must be the secret that `allot region create` gave")
	parent := c.Driver(&pb.Driver{
		Name: cmp.Or(req.GetDriver(), "global"), Urls: req.GetUrls(), Token: req.GetToken(), Ca: req.GetCa(), Insecure: req.GetInsecure(),
	})
	first := record.Growth{Bits: c.Bits("growBy", req.GetGrowBy()), KeepFree: c.Amount("keepFree", req.GetKeepFree())}
	c.Check(req.GetKeepFree() == "" || first.KeepFree != record.Amount{}, "keepFree",
		"is zero, so a cut would stop the region as soon as it is full; if that is meant, join without it and then update the block")
	if err := c.Ready(); err != nil {
		return nil, err
	}
	return s.agent.Join(ctx, c, parent, first)
}

// maxReplaced is more clusters than a restore remembers.
const maxReplaced = 16

func (s handlers) ReportRegion(ctx context.Context, req *pb.ReportRegionRequest) (*pb.ReportRegionResponse, error) {
	c := s.BeginForRegion(ctx)
	op := &command.ReportRegion{
		Report: c.Report(req), Detailed: req.GetDetailed(), Joining: req.GetJoining(),
		Cluster: c.RequiredName("clusterId", req.GetClusterId()),
		Replaces: convert.List(&c.Parser, "replaces", req.GetReplaces(), maxReplaced, func(id string) (string, error) {
			return c.Name("replaces", id), nil
		}),
	}
	c.Check(op.Cluster != s.Node.ClusterID(), "clusterId", "is the parent's own; join in the regional cluster")
	op.Report.Region = c.Origin.Identity.Region()
	result, err := c.Write(ctx, keyed{}, op)
	if err != nil {
		return nil, err
	}
	response := &pb.ReportRegionResponse{Region: op.Report.Region, Digest: result.Digest}
	return response, c.View(ctx, &pb.GetRegionRequest{MinRevision: result.Revision}, func(v *query.View) *record.Error {
		r, err := query.Get[record.Region](v, op.Report.Region)
		if err != nil {
			return err
		}
		for _, name := range r.Blocks {
			if offer := convert.FormatOffer(v.State, r.Space, name); offer != nil {
				response.Blocks = append(response.Blocks, offer)
			}
		}
		_, response.GrantsDigest = v.HeldByRegion(r)
		response.Header, response.AwaitsSync = c.Header, v.AwaitsSync(r.Name) != 0
		return nil
	})
}
