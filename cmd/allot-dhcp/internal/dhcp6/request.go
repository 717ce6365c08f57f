package dhcp6

import (
	"encoding/hex"
	"net"
	"net/netip"
	"slices"

	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
	"github.com/allot-ipam/allot/cmd/internal/dhcpowner"
)

const (
	// maxRelays follows from HOP_COUNT_LIMIT (RFC 8415, 7.6).
	maxRelays = 9
	// A DUID has a type and 1 to 128 bytes (RFC 8415, 11.1).
	minDUID, maxDUID = 3, 130
	// These bound the calls that one packet can cause.
	maxAssociations, maxAddresses = 8, 8
)

// request is a client's message, checked.
type request struct {
	*dhcpv6.Message
	in packet.In
	// relays are the messages that it came in, the outermost first.
	relays []*dhcpv6.RelayMessage
	// machine lacks an IAID, and an owner too if the client gave no identifier.
	machine      lease.Machine
	associations []association
}

// association is one IA_NA.
type association struct {
	id      [4]byte
	machine *lease.Machine
	addrs   []netip.Addr
}

// hint returns the address that the client would like, or zero.
func (a association) hint() netip.Addr {
	if len(a.addrs) == 0 {
		return netip.Addr{}
	}
	return a.addrs[0]
}

func parse(in packet.In) (*request, error) {
	r := &request{in: in, machine: lease.Machine{IPv6: true, Link: lease.Link{Names: in.Serves}, Received: in.Received}}
	message, err := dhcpv6.FromBytes(in.Data)
	for err == nil && message.Type() == dhcpv6.MessageTypeRelayForward {
		relay, _ := message.(*dhcpv6.RelayMessage)
		r.relays = append(r.relays, relay)
		// The relay nearest to the client that names a link decides (RFC 8415, 13.1). A link-local
		// address fits no subnet, and does not mean that the client is on the next relay's link or ours.
		if link := address(relay.LinkAddr); !link.IsUnspecified() {
			r.machine.Link.Addr = link
		}
		message, err = dhcpv6.DecapsulateRelay(relay)
	}
	if err != nil || len(r.relays) > maxRelays {
		return nil, packet.ErrMalformed
	}
	if r.Message, _ = message.(*dhcpv6.Message); r.Message == nil {
		return nil, packet.ErrUnsupported // a reply for a relay
	}
	if duid := r.Options.ClientID(); duid != nil {
		id := duid.ToBytes()
		if len(id) < minDUID || len(id) > maxDUID {
			return nil, packet.ErrMalformed
		}
		r.machine.Owner, r.machine.MAC = dhcpowner.ByDUID(id), r.mac(duid)
	}
	return r, r.readAssociations()
}

func (r *request) readAssociations() error {
	if len(r.Options.IANA())+len(r.Options.IATA())+len(r.Options.IAPD()) > maxAssociations {
		return packet.ErrUnsupported
	}
	for _, option := range r.Options.IANA() {
		if slices.ContainsFunc(r.associations, func(a association) bool { return a.id == option.IaId }) {
			return packet.ErrMalformed
		}
		a := association{id: option.IaId, machine: new(r.machine)}
		a.machine.IAID = hex.EncodeToString(a.id[:])
		for _, given := range option.Options.Addresses() {
			switch addr := address(given.IPv6Addr); {
			case addr.Is4In6():
				return packet.ErrMalformed
			case !addr.IsUnspecified(): // That only hints at lifetimes.
				a.addrs = append(a.addrs, addr)
			}
		}
		if len(a.addrs) > maxAddresses {
			return packet.ErrUnsupported
		}
		r.associations = append(r.associations, a)
	}
	return nil
}

func address(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr
}

// mac finds the client's MAC, which DHCPv6 does not carry as such. The DUID comes
// last, since it may have been made from another interface's.
func (r *request) mac(duid dhcpv6.DUID) string {
	source := r.in.From.Addr()
	if len(r.relays) > 0 {
		nearest := r.relays[len(r.relays)-1]
		if kind, mac := nearest.Options.ClientLinkLayerAddress(); kind == iana.HWTypeEthernet { // RFC 6939
			return dhcpowner.MAC(kind, mac)
		}
		source = address(nearest.PeerAddr)
	}
	if source.Is6() && source.IsLinkLocalUnicast() {
		if mac, err := dhcpv6.GetMacAddressFromEUI64(source.AsSlice()); err == nil {
			return dhcpowner.MAC(iana.HWTypeEthernet, mac)
		}
	}
	switch duid := duid.(type) {
	case *dhcpv6.DUIDLL:
		return dhcpowner.MAC(duid.HWType, duid.LinkLayerAddr)
	case *dhcpv6.DUIDLLT:
		return dhcpowner.MAC(duid.HWType, duid.LinkLayerAddr)
	}
	return ""
}
