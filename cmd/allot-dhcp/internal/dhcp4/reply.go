package dhcp4

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"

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

const (
	// headerSize is the BOOTP header and the magic cookie.
	headerSize = 236 + 4
	// minMessage is BOOTP's size, below which some relays drop a message.
	minMessage = 300
)

// encode writes options in the order that the client asked for them (RFC 2132, 9.8), where
// the library would sort them. The type leads, the mask must precede the router (RFC 2132,
// 3.3), and the relay's information comes last (RFC 3046, 2.2).
func encode(reply *dhcpv4.DHCPv4, r *request) []byte {
	wanted := r.Options.Get(dhcpv4.OptionParameterRequestList)
	rank := func(code uint8) int {
		switch position := bytes.IndexByte(wanted, code); {
		case code == dhcpv4.OptionDHCPMessageType.Code():
			return -2
		case code == dhcpv4.OptionSubnetMask.Code():
			return -1
		case code == dhcpv4.OptionRelayAgentInformation.Code():
			return len(wanted) + 1
		case position >= 0:
			return position
		}
		return len(wanted)
	}
	codes := slices.SortedFunc(maps.Keys(reply.Options), func(a, b uint8) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})

	header := *reply
	header.Options = nil
	data := header.ToBytes()[:headerSize]
	for _, code := range codes {
		for part := range slices.Chunk(reply.Options[code], math.MaxUint8) { // RFC 3396
			data = append(append(data, code, byte(len(part))), part...)
		}
	}
	data = append(data, dhcpv4.OptionEnd.Code())
	return append(data, make([]byte, max(0, minMessage-len(data)))...)
}

// encodedSize allows for a long value's being split.
func encodedSize(value []byte) int { return len(value) + 2*((len(value)+254)/255) }
