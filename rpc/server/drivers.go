package server

import (
	"cmp"
	"context"
	"errors"

	"connectrpc.com/connect"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/driver"
	"github.com/allot-ipam/allot/rpc/server/internal/apierr"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) CreateDriver(ctx context.Context, req *pb.CreateDriverRequest) (*pb.CreateDriverResponse, error) {
	c := s.Begin(ctx, req)
	spec := c.Driver(req.GetDriver())
	spec.Client = cmp.Or(spec.Client, s.Node.ClusterID()+"-"+spec.Name)
	checkReachable(c, &spec)
	r, err := writeNamed(ctx, c, req, &command.Create[record.Driver]{Spec: spec}, convert.Drivers.FormatResult)
	return &pb.CreateDriverResponse{Header: r.header, Driver: r.message, Created: r.changed}, err
}

func (s handlers) UpdateDriver(ctx context.Context, req *pb.UpdateDriverRequest) (*pb.UpdateDriverResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.Update[record.Driver]{
		Spec: c.Driver(req.GetDriver()), Fields: c.Mask(req.GetDriver(), req.GetUpdateMask()), IfRevision: req.GetIfRevision(),
		LabelEdit: c.LabelEdit(req),
	}
	// The settings are checked as they would be together. Each call checks them again.
	if result, err := c.Preview(ctx, op); err == nil {
		checkReachable(c, result.Driver)
	}
	r, err := writeNamed(ctx, c, req, op, convert.Drivers.FormatResult)
	return &pb.UpdateDriverResponse{Header: r.header, Driver: r.message}, err
}

func (s handlers) DeleteDriver(ctx context.Context, req *pb.DeleteDriverRequest) (*pb.DeleteDriverResponse, error) {
	r, err := deleteNamed(ctx, s, req, convert.Drivers)
	return &pb.DeleteDriverResponse{Header: r.header, Driver: r.message, Deleted: r.changed}, err
}

func (s handlers) ListDrivers(ctx context.Context, req *pb.ListDriversRequest) (*pb.ListDriversResponse, error) {
	r, err := listNamed(ctx, s, req, convert.Drivers)
	return &pb.ListDriversResponse{Header: r.header, Drivers: r.message, NextPageToken: r.nextToken}, err
}

func (s handlers) GetDriver(ctx context.Context, req *pb.GetDriverRequest) (*pb.GetDriverResponse, error) {
	c := s.Begin(ctx, req)
	name, response := c.RequiredName("name", req.GetName()), new(pb.GetDriverResponse)
	return response, c.Scan(ctx, req, func(v *query.View) *record.Error {
		d, err := query.Get[record.Driver](v, name)
		if err == nil {
			u := v.DriverUsageOf(name)
			response.Header, response.Driver = c.Header, c.FormatDriver(d)
			response.Usage = &pb.DriverUsage{
				Held: uint32(u.Held), Pending: uint32(u.Pending), Releasing: uint32(u.Releasing), Refused: uint32(len(d.Rejections)),
			}
		}
		return err
	})
}

func (s handlers) SyncDriver(ctx context.Context, req *pb.SyncDriverRequest) (*pb.SyncDriverResponse, error) {
	if _, err := s.GetDriver(ctx,
		&pb.GetDriverRequest{Name: req.GetName(), Consistency: pb.Consistency_CONSISTENCY_LINEARIZABLE}); err != nil {
		return nil, err
	}
	response, err := s.Drivers.Sync(ctx, req.GetName(), req.GetRepair())
	if errors.Is(err, driver.ErrListing) || errors.Is(err, driver.ErrConfirming) {
		return nil, apierr.New(connect.CodeUnavailable, record.ReasonDriverUnavailable, "driver %q: %v", req.GetName(), err)
	}
	if err != nil {
		return nil, err
	}
	response.Header = s.WriteHeader()
	return response, nil
}

func checkReachable(c *call.Call, d *record.Driver) {
	_, err := driver.Dial(d)
	c.Check(err == nil, "driver", "%v", err)
}
