package dhcp4

import (
	"cmp"
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
)

// maxEchoed is the longest client identifier or relay information: one option's worth.
const maxEchoed = 255

// request is a client's message, checked. An address that it lacks is zero.
type request struct {
	*dhcpv4.DHCPv4
	in      packet.In
	machine lease.Machine

	client, relay     netip.Addr // ciaddr and giaddr
	requested, server netip.Addr // options 50 and 54
	// override is the server identifier that the relay wants used (RFC 5107).
	override netip.Addr
}

// addresses reads IPv4 addresses, and remembers whether any was bad.
type addresses struct{ bad bool }

// read returns zero for no bytes and for 0.0.0.0.
func (a *addresses) read(data []byte) netip.Addr {
	addr, _ := netip.AddrFromSlice(data)
	if len(data) == 0 || addr == netip.IPv4Unspecified() {
		return netip.Addr{}
	}
	a.bad = a.bad || !addr.Is4() || !addr.IsGlobalUnicast() && !addr.IsLinkLocalUnicast()
	return addr
}

func parse(in packet.In) (*request, error) {
	message, err := dhcpv4.FromBytes(in.Data)
	if err != nil {
		return nil, packet.ErrMalformed
	}
	kind := message.Options.Get(dhcpv4.OptionDHCPMessageType)
	if message.OpCode == dhcpv4.OpcodeBootReply || message.OpCode == dhcpv4.OpcodeBootRequest && kind == nil {
		return nil, packet.ErrUnsupported // a reply for a relay, or BOOTP
	}
	var a addresses
	r := &request{
		DHCPv4: message, in: in,
		client:    a.read(message.ClientIPAddr.To4()),
		relay:     a.read(message.GatewayIPAddr.To4()),
		requested: a.read(message.Options.Get(dhcpv4.OptionRequestedIPAddress)),
		server:    a.read(message.Options.Get(dhcpv4.OptionServerIdentifier)),
		machine:   lease.Machine{Link: lease.Link{Names: in.Serves}, Received: in.Received},
	}
	information, agent := message.Options.Get(dhcpv4.OptionRelayAgentInformation), dhcpv4.Options{}
	switch {
	case r.relay.IsValid():
		a.bad = a.bad || agent.FromBytes(information) != nil
		r.machine.Link.Addr = cmp.Or(a.read(agent.Get(dhcpv4.LinkSelectionSubOption)), r.relay)
		r.override = a.read(agent.Get(dhcpv4.ServerIdentifierOverrideSubOption))
	case in.Unicast:
		// A client that has an address goes past its relay, and the server trusts ciaddr (RFC 2131, 4.3.2).
		r.machine.Link.Addr = r.client
	}
	if a.bad || message.OpCode != dhcpv4.OpcodeBootRequest || len(kind) != 1 || len(information) > maxEchoed || !r.identify() {
		return nil, packet.ErrMalformed
	}
	return r, nil
}

// identify names the client, and reports whether it could.
func (r *request) identify() bool {
	m, id := &r.machine, r.Options.Get(dhcpv4.OptionClientIdentifier)
	m.MAC = dhcpowner.MAC(r.HWType, r.ClientHWAddr)
	if len(id) != 1 && len(id) <= maxEchoed {
		m.Owner = dhcpowner.OfIPv4(id, byte(r.HWType), r.ClientHWAddr)
	}
	return m.Owner != ""
}
