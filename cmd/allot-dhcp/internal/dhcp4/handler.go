// Package dhcp4 answers DHCPv4 packets as RFC 2131 says. Package lease decides
// who gets which address.
package dhcp4

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"strings"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

// Handler keeps nothing between packets.
type Handler struct {
	Manager *lease.Manager
	// ServerID is the identity that servers share. If it is zero, each uses its own address.
	ServerID netip.Addr
}

var handlers = map[dhcpv4.MessageType]func(*Handler, context.Context, *request) (packet.Out, error){
	dhcpv4.MessageTypeDiscover: (*Handler).discover,
	dhcpv4.MessageTypeRequest:  (*Handler).request,
	dhcpv4.MessageTypeDecline:  (*Handler).decline,
	dhcpv4.MessageTypeRelease:  (*Handler).release,
	dhcpv4.MessageTypeInform:   (*Handler).inform,
}

func typeName(kind dhcpv4.MessageType) string { return strings.ToLower(kind.String()) }

func (h *Handler) Handle(ctx context.Context, in packet.In) (out packet.Out, err error) {
	r, err := parse(in)
	if err != nil {
		return out, err
	}
	r.machine.Avoid = []netip.Addr{in.Local, h.identity(r), r.relay}
	handler, known := handlers[r.MessageType()]
	if !known {
		return out, packet.ErrUnsupported
	}
	switch {
	case !h.identity(r).IsValid():
		err = packet.ErrNoOwnAddress
	case r.server.IsValid() && r.server != h.identity(r) && r.server != in.Local && r.MessageType() != dhcpv4.MessageTypeDiscover:
		// The offer is left to expire: the other server may be one of ours, and have made the same.
		err = packet.ErrOtherServer
	default:
		out, err = handler(h, ctx, r)
	}
	out.Request, out.Client = typeName(r.MessageType()), r.machine.MAC
	return out, err
}

func (h *Handler) identity(r *request) netip.Addr { return cmp.Or(r.override, h.ServerID, r.in.Local) }

func (h *Handler) discover(ctx context.Context, r *request) (packet.Out, error) {
	offer, err := h.Manager.Offer(ctx, &r.machine, r.requested)
	if err != nil {
		return packet.Out{}, err
	}
	return h.grant(r, dhcpv4.MessageTypeOffer, offer), nil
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
	granted, err := h.Manager.Commit(ctx, &r.machine, addr, !rebooting)
	switch {
	case err == nil:
		return h.grant(r, dhcpv4.MessageTypeAck, granted), nil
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
	return packet.Out{}, h.Manager.Decline(ctx, &r.machine, r.requested)
}

func (h *Handler) release(ctx context.Context, r *request) (packet.Out, error) {
	if !r.client.IsValid() {
		return packet.Out{}, packet.ErrMalformed
	}
	return packet.Out{}, h.Manager.Release(ctx, &r.machine, r.client)
}

// inform gives options and no lease, straight to the client (RFC 2131, 4.3.5).
func (h *Handler) inform(ctx context.Context, r *request) (packet.Out, error) {
	if !r.client.IsValid() {
		return packet.Out{}, packet.ErrMalformed
	}
	segment, err := h.Manager.ConfirmedSegment(ctx, &r.machine)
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
