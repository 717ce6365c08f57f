// Package dhcp4 answers DHCPv4 packets as RFC 2131 says. Package lease decides
// who gets which address.
package dhcp4

import (
	"cmp"
	"context"
	"errors"
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

// Handler keeps nothing between packets.
type Handler struct {
	Desk *lease.Desk
	// ServerID is the identity that servers share. If it is zero, each uses its own address.
	ServerID netip.Addr
}

// Handle is a [packet.Handler].
func (h *Handler) Handle(ctx context.Context, in packet.In) (out packet.Out, err error) {
	r, err := parse(in)
	if err != nil {
		return out, err
	}
	r.machine.Avoid = []netip.Addr{in.Local, h.identity(r), r.relay}
	var name string
	var serve func(context.Context, *request) (packet.Out, error)
	switch r.MessageType() {
	case dhcpv4.MessageTypeDiscover:
		name, serve = "discover", h.discover
	case dhcpv4.MessageTypeRequest:
		name, serve = "request", h.request
	case dhcpv4.MessageTypeDecline:
		name, serve = "decline", h.decline
	case dhcpv4.MessageTypeRelease:
		name, serve = "release", h.release
	case dhcpv4.MessageTypeInform:
		name, serve = "inform", h.inform
	default:
		return out, packet.ErrUnsupported
	}
	switch {
	case !h.identity(r).IsValid():
		err = packet.ErrNoOwnAddress
	case r.server.IsValid() && r.server != h.identity(r) && r.server != in.Local && r.MessageType() != dhcpv4.MessageTypeDiscover:
		// The offer is left to expire: the other server may be one of ours, and have made the same.
		err = packet.ErrOtherServer
	default:
		out, err = serve(ctx, r)
	}
	out.Request, out.Client = name, r.machine.MAC
	return out, err
}

func (h *Handler) identity(r *request) netip.Addr { return cmp.Or(r.override, h.ServerID, r.in.Local) }

func (h *Handler) discover(ctx context.Context, r *request) (packet.Out, error) {
	offer, err := h.Desk.Offer(ctx, &r.machine, r.requested)
	if err != nil {
		return packet.Out{}, err
	}
	return h.grant(r, dhcpv4.MessageTypeOffer, "offer", offer), nil
}

// request tells the client's state as in RFC 2131, 4.3.2.
func (h *Handler) request(ctx context.Context, r *request) (packet.Out, error) {
	var (
		selecting = r.server.IsValid() && r.requested.IsValid()
		rebooting = !selecting && !r.client.IsValid()
		renewing  = r.client.IsValid() && r.in.Unicast && !r.relay.IsValid()
		addr      = cmp.Or(r.client, r.requested)
	)
	if selecting {
		addr = r.requested
	}
	if !addr.IsValid() {
		return packet.Out{}, packet.ErrMalformed
	}
	granted, err := h.Desk.Commit(ctx, &r.machine, addr, !rebooting)
	switch {
	case err == nil:
		return h.grant(r, dhcpv4.MessageTypeAck, "ack", granted), nil
	// A client that asks all servers, and of which we know nothing, may be another's.
	case errors.Is(err, lease.ErrWrong), errors.Is(err, lease.ErrUnknown) && (selecting || renewing):
		return h.refuse(r), nil
	}
	return packet.Out{}, err
}

func (h *Handler) decline(ctx context.Context, r *request) (packet.Out, error) {
	if !r.requested.IsValid() {
		return packet.Out{}, packet.ErrMalformed
	}
	return packet.Out{}, h.Desk.Decline(ctx, &r.machine, r.requested)
}

func (h *Handler) release(ctx context.Context, r *request) (packet.Out, error) {
	if !r.client.IsValid() {
		return packet.Out{}, packet.ErrMalformed
	}
	return packet.Out{}, h.Desk.Release(ctx, &r.machine, r.client)
}

// inform gives options and no lease, straight to the client (RFC 2131, 4.3.5).
func (h *Handler) inform(ctx context.Context, r *request) (packet.Out, error) {
	if !r.client.IsValid() {
		return packet.Out{}, packet.ErrMalformed
	}
	segment, err := h.Desk.Survey(ctx, &r.machine)
	if err != nil {
		return packet.Out{}, err
	}
	subnet := segment.Containing(r.client)
	if subnet == nil {
		return packet.Out{}, lease.ErrNoLink
	}
	reply := h.reply(r, dhcpv4.MessageTypeAck)
	reply.ClientIPAddr = r.ClientIPAddr
	if r.relay.IsValid() { // The relay is passed by, and so cannot take its information off (RFC 3046, 2.1).
		reply.Options.Del(dhcpv4.OptionRelayAgentInformation)
	}
	configure(reply, r, subnet, "")
	return packet.Out{Reply: "ack", Data: encode(reply, r), To: netip.AddrPortFrom(r.client, dhcpv4.ClientPort)}, nil
}
