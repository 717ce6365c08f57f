package dhcp4

import (
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

var broadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})

// reply has what all replies have, with the client's identifier (RFC 6842) and the relay's
// information (RFC 3046) as they came.
func (h *Handler) reply(r *request, kind dhcpv4.MessageType) *dhcpv4.DHCPv4 {
	reply := &dhcpv4.DHCPv4{
		OpCode: dhcpv4.OpcodeBootReply, HWType: r.HWType, TransactionID: r.TransactionID, Flags: r.Flags,
		GatewayIPAddr: r.GatewayIPAddr, ClientHWAddr: r.ClientHWAddr, Options: dhcpv4.Options{},
	}
	reply.UpdateOption(dhcpv4.OptMessageType(kind))
	reply.UpdateOption(dhcpv4.OptServerIdentifier(h.identity(r).AsSlice()))
	for _, code := range []dhcpv4.OptionCode{dhcpv4.OptionClientIdentifier, dhcpv4.OptionRelayAgentInformation} {
		if value := r.Options.Get(code); len(value) > 0 {
			reply.Options[code.Code()] = value
		}
	}
	return reply
}

// grant makes an OFFER or an ACK, and addresses it as in RFC 2131, 4.1.
func (h *Handler) grant(r *request, kind dhcpv4.MessageType, l lease.Lease) packet.Out {
	reply := h.reply(r, kind)
	reply.YourIPAddr = l.Addr.AsSlice()
	if kind == dhcpv4.MessageTypeAck {
		reply.ClientIPAddr = r.ClientIPAddr
	}
	reply.UpdateOption(dhcpv4.OptIPAddressLeaseTime(l.Time))
	reply.UpdateOption(dhcpv4.OptRenewTimeValue(l.Time / 2))
	reply.UpdateOption(dhcpv4.OptRebindingTimeValue(l.Time / 8 * 7))
	configure(reply, r, l.Subnet, l.Hostname)

	out := packet.Out{Reply: typeName(kind), Data: encode(reply, r)}
	switch {
	case r.relay.IsValid():
		out.To = netip.AddrPortFrom(r.relay, dhcpv4.ServerPort)
	case r.client.IsValid():
		out.To = netip.AddrPortFrom(r.client, dhcpv4.ClientPort)
	case r.IsBroadcast() || r.machine.MAC == "":
		out.To = netip.AddrPortFrom(broadcast, dhcpv4.ClientPort)
	default:
		out.To, out.MAC = netip.AddrPortFrom(l.Addr, dhcpv4.ClientPort), r.ClientHWAddr
	}
	return out
}

// refuse makes a NAK. It is broadcast on the client's link, since its address may be wrong there.
func (h *Handler) refuse(r *request) packet.Out {
	reply := h.reply(r, dhcpv4.MessageTypeNak)
	reply.UpdateOption(dhcpv4.OptMessage("this address is not yours on this link"))
	to := netip.AddrPortFrom(broadcast, dhcpv4.ClientPort)
	switch {
	case r.relay.IsValid():
		reply.SetBroadcast()
		to = netip.AddrPortFrom(r.relay, dhcpv4.ServerPort)
	case r.in.Unicast && r.client.IsValid() && h.Manager.Segment(lease.Link{Names: r.in.Serves}).Containing(r.client) == nil:
		to = netip.AddrPortFrom(r.client, dhcpv4.ClientPort) // No broadcast would cross the router.
	}
	return packet.Out{Reply: "nak", Data: encode(reply, r), To: to}
}
