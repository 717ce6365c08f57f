package server

import (
	"context"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (s ipamService) CreateReservation(ctx context.Context, req *allotv1.CreateReservationRequest) (*allotv1.CreateReservationResponse, error) {
	c, in := s.begin(ctx, req), req.GetReservation()
	op := &fsm.CreateReservation{Subnet: c.ref("reservation.subnet", in.GetSubnet()), Spec: c.reservation(in)}
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	return &allotv1.CreateReservationResponse{
		Header: c.header, Reservation: c.formatReservation(result.Pinned), Created: result.Created,
		NotApplied: op.NotApplied(result.Pinned.Reservation),
	}, nil
}

func (s ipamService) DeleteReservation(ctx context.Context, req *allotv1.DeleteReservationRequest) (*allotv1.DeleteReservationResponse, error) {
	c := s.begin(ctx, req)
	result, err := c.write(ctx, req, &fsm.DeleteReservation{Address: c.address(req), IfRevision: req.GetIfRevision()})
	if err != nil || result.Repeated {
		return &allotv1.DeleteReservationResponse{Header: c.header}, err
	}
	return &allotv1.DeleteReservationResponse{Header: c.header, Reservation: c.formatReservation(result.Pinned), Deleted: true}, nil
}

func (s ipamService) GetReservation(ctx context.Context, req *allotv1.GetReservationRequest) (*allotv1.GetReservationResponse, error) {
	c := s.begin(ctx, req)
	addr := c.address(req)
	var found fsm.Pinned
	if err := c.view(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, err = v.Reservation(addr)
		return err
	}); err != nil {
		return nil, err
	}
	return &allotv1.GetReservationResponse{Header: c.header, Reservation: c.formatReservation(found)}, nil
}

func (s ipamService) ListReservations(ctx context.Context, req *allotv1.ListReservationsRequest) (*allotv1.ListReservationsResponse, error) {
	c := s.begin(ctx, req)
	filter := fsm.Filter{
		Subnet: c.ref("subnet", req.GetSubnet()), Network: c.name("network", req.GetNetwork()),
		Owner: c.text("owner", req.GetOwner(), maxTextBytes), MAC: c.mac("mac", req.GetMac()), Labels: c.labels("labels", req.GetLabels()),
	}
	pg := c.page("reservations", req)
	after := c.afterAddr(pg)
	var found []fsm.Pinned
	var more bool
	if err := c.scan(ctx, req, func(v *fsm.View) (err *fsm.Error) {
		found, more, err = v.Reservations(filter, after, pg.size)
		return err
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListReservationsResponse{Header: c.header}
	for _, pinned := range found {
		response.Reservations = append(response.Reservations, c.formatReservation(pinned))
	}
	if more {
		response.NextPageToken = pg.token(found[len(found)-1].Reservation.Address.String())
	}
	return response, nil
}

func (p *parser) reservation(in *allotv1.Reservation) fsm.Reservation {
	out := fsm.Reservation{
		Address: p.addr("reservation.address", in.GetAddress()),
		Holder: fsm.Holder{
			Owner:     p.text("reservation.owner", in.GetOwner(), maxTextBytes),
			Interface: p.text("reservation.interface", in.GetInterface(), maxTextBytes),
		},
		MAC: p.mac("reservation.mac", in.GetMac()), Labels: p.labels("reservation.labels", in.GetLabels()),
	}
	p.check(in.GetAddress() != "" || in.GetSubnet() != "", "reservation.address", "is required, unless subnet is given")
	p.check(in.GetOwner() != "" || in.GetMac() != "", "reservation.owner", "is required, unless mac is given")
	p.check(in.GetMac() == "" || in.GetOwner()+in.GetInterface() == "", "reservation.mac", "cannot be given together with owner or interface; choose one")
	return out
}

func (c *call) formatReservation(pinned fsm.Pinned) *allotv1.Reservation {
	r := pinned.Reservation
	return &allotv1.Reservation{
		Address: r.Address.String(), Subnet: pinned.Subnet, Owner: r.Owner, Interface: r.Interface, Mac: formatMAC(r.MAC),
		Labels: r.Labels.Map(), Tenant: r.Tenant, Space: c.scope.Space, Revision: r.Revision, CreateTime: formatTime(r.Created), ChangedBy: r.By,
	}
}
