package server

import (
	"context"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) CreateReservation(ctx context.Context, req *pb.CreateReservationRequest) (*pb.CreateReservationResponse, error) {
	c, in := s.Begin(ctx, req), req.GetReservation()
	op := &command.CreateReservation{Subnet: c.Ref("reservation.subnet", in.GetSubnet()), Spec: c.Reservation(in)}
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &pb.CreateReservationResponse{
		Header: c.Header, Reservation: c.FormatReservation(result.Reservation), Created: result.Created,
		NotApplied: op.NotApplied(result.Reservation.Reservation),
	}, nil
}

func (s handlers) DeleteReservation(ctx context.Context, req *pb.DeleteReservationRequest) (*pb.DeleteReservationResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.DeleteReservation{IfRevision: req.GetIfRevision()}
	op.Address, op.Last = c.Extent("address", c.Require("address", req.GetAddress()))
	result, err := c.Write(ctx, req, op)
	if err != nil || result.Repeated {
		return &pb.DeleteReservationResponse{Header: c.Header}, err
	}
	return &pb.DeleteReservationResponse{Header: c.Header, Reservation: c.FormatReservation(result.Reservation), Deleted: true}, nil
}

func (s handlers) GetReservation(ctx context.Context, req *pb.GetReservationRequest) (*pb.GetReservationResponse, error) {
	c := s.Begin(ctx, req)
	first, last := c.Extent("address", c.Require("address", req.GetAddress()))
	var lineage query.Lineage
	found, err := call.Fetch(ctx, c, req, func(v *query.View) (record.ReservationStatus, *record.Error) {
		lineage = v.AddressLineages()(first)
		return v.FindReservation(first, last)
	})
	if err != nil {
		return nil, err
	}
	return &pb.GetReservationResponse{Header: c.Header, Reservation: inheritingReservation(c, found, lineage)}, nil
}

func inheritingReservation(c *call.Call, r record.ReservationStatus, lineage query.Lineage) *pb.Reservation {
	out := c.FormatReservation(r)
	out.InheritedLabels = convert.FormatInherited(lineage.Inherited(r.Reservation.Labels))
	return out
}

func (s handlers) ListReservations(ctx context.Context, req *pb.ListReservationsRequest) (*pb.ListReservationsResponse, error) {
	c := s.Begin(ctx, req)
	filter := query.Filter{
		Subnet: c.Ref("subnet", req.GetSubnet()), Network: c.Name("network", req.GetNetwork()),
		Owner: c.Text("owner", req.GetOwner()), MAC: c.MAC("mac", req.GetMac()), Labels: c.Labels("labels", req.GetLabels()),
		Block: c.Name("block", req.GetBlock()), InheritLabels: req.GetInheritLabels(),
	}
	pg := c.Page("reservations", req)
	after := c.AfterAddr(pg)
	lineageOf := func(netip.Addr) query.Lineage { return nil }
	found, next, err := call.FetchPage(ctx, c, req, pg,
		func(v *query.View) ([]record.ReservationStatus, bool, *record.Error) {
			if filter.InheritLabels {
				lineageOf = v.AddressLineages()
			}
			return v.ListReservations(filter, after, pg.Size)
		},
		func(r record.ReservationStatus) *pb.Reservation {
			return inheritingReservation(c, r, lineageOf(r.Reservation.Address))
		},
		func(r record.ReservationStatus) string { return r.Reservation.Address.String() })
	return &pb.ListReservationsResponse{Header: c.Header, Reservations: found, NextPageToken: next}, err
}
