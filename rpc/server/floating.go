package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) AttachFloating(ctx context.Context, req *allotv1.AttachFloatingRequest) (*allotv1.AttachFloatingResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Attach{
		Address:    c.address(req),
		Fixed:      c.addr("fixedAddress", c.require("fixedAddress", req.GetFixedAddress())),
		FixedSpace: c.nameOr("fixedSpace", req.GetFixedSpace(), fsm.Default),
		IfRevision: req.GetIfRevision(),
	})
	if err != nil {
		return nil, err
	}
	return &allotv1.AttachFloatingResponse{Header: c.header, Allocation: c.formatHoldings(result.Holdings)[0]}, nil
}

func (s ipamService) DetachFloating(ctx context.Context, req *allotv1.DetachFloatingRequest) (*allotv1.DetachFloatingResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.Attach{Address: c.address(req), IfRevision: req.GetIfRevision()})
	if err != nil {
		return nil, err
	}
	return &allotv1.DetachFloatingResponse{Header: c.header, Allocation: c.formatHoldings(result.Holdings)[0]}, nil
}
