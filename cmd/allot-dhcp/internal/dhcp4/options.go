package dhcp4

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/rfc1035label"
	"go4.org/netipx"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
)

const (
	// Every client takes an IP packet of minPacket bytes. None gets more than maxPacket.
	minPacket, maxPacket = 576, 1500
	// overhead is the IP, UDP and BOOTP headers, the magic cookie and the end option.
	overhead = 20 + 8 + headerSize + 1
	// The header's fields for network boot, less their final zero.
	maxServerName, maxFileName = 63, 127
	minMTU                     = 68
)

// optionWriter adds options to a reply while the client has room for them.
type optionWriter struct {
	options dhcpv4.Options
	// wanted is the client's parameter request list. Without one, it gets everything.
	wanted []byte
	room   int
}

func newOptionWriter(reply *dhcpv4.DHCPv4, r *request) *optionWriter {
	size, _ := r.MaxMessageSize() // zero if there is none
	// The relay's information counts on the wire, but is taken off before the client sees it.
	information := encodedSize(reply.Options.Get(dhcpv4.OptionRelayAgentInformation))
	f := &optionWriter{
		options: reply.Options, wanted: r.Options.Get(dhcpv4.OptionParameterRequestList),
		room: min(max(int(size), minPacket)+information, maxPacket) - overhead,
	}
	for _, value := range reply.Options {
		f.room -= encodedSize(value)
	}
	return f
}

func (f *optionWriter) asked(code dhcpv4.OptionCode) bool {
	return bytes.IndexByte(f.wanted, code.Code()) >= 0
}

func (f *optionWriter) add(code dhcpv4.OptionCode, value []byte) {
	if len(value) > 0 && encodedSize(value) <= f.room {
		f.options[code.Code()] = value
		f.room -= encodedSize(value)
	}
}

func (f *optionWriter) addIfWanted(code dhcpv4.OptionCode, value []byte) {
	if len(f.wanted) == 0 || f.asked(code) {
		f.add(code, value)
	}
}

// configure adds a subnet's options, the most needed first.
func configure(reply *dhcpv4.DHCPv4, r *request, n *lease.Subnet, hostname string) {
	f := newOptionWriter(reply, r)
	f.add(dhcpv4.OptionSubnetMask, net.CIDRMask(n.Prefix.Bits(), 32))
	// RFC 3442 would leave the router out beside classless routes, but some clients
	// ask for those and then run a script that reads only the router.
	f.add(dhcpv4.OptionRouter, n.Gateway.AsSlice())
	if f.asked(dhcpv4.OptionClasslessStaticRoute) {
		f.add(dhcpv4.OptionClasslessStaticRoute, classlessRoutes(n))
	}
	f.addIfWanted(dhcpv4.OptionDomainNameServer, join(n.DNS))
	if n.MTU >= minMTU {
		f.addIfWanted(dhcpv4.OptionInterfaceMTU, binary.BigEndian.AppendUint16(nil, n.MTU))
	}
	f.addIfWanted(dhcpv4.OptionHostName, []byte(hostname))
	if len(n.Search) > 0 {
		f.addIfWanted(dhcpv4.OptionDomainName, []byte(n.Search[0]))
		f.addIfWanted(dhcpv4.OptionDNSDomainSearchList, (&rfc1035label.Labels{Labels: n.Search}).ToBytes())
	}
	f.addIfWanted(dhcpv4.OptionNTPServers, join(n.NTP))
	if n.Prefix.Bits() < 31 {
		f.addIfWanted(dhcpv4.OptionBroadcastAddress, netipx.PrefixLastIP(n.Prefix).AsSlice())
	}

	// Boot ROMs read the header's fields, and later stages the options.
	server, err := netip.ParseAddr(n.BootServer)
	switch {
	case server.Is4():
		reply.ServerIPAddr = server.AsSlice()
	case err != nil && len(n.BootServer) <= maxServerName:
		reply.ServerHostName = n.BootServer
	}
	if len(n.BootFile) <= maxFileName {
		reply.BootFileName = n.BootFile
	}
	if !server.Is6() {
		f.addIfWanted(dhcpv4.OptionTFTPServerName, []byte(n.BootServer))
	}
	f.addIfWanted(dhcpv4.OptionBootfileName, []byte(n.BootFile))
}

func join(addrs []netip.Addr) (data []byte) {
	for _, addr := range addrs {
		data = append(data, addr.AsSlice()...)
	}
	return data
}

func classlessRoutes(n *lease.Subnet) []byte {
	var encoded dhcpv4.Routes
	for _, route := range n.ClasslessRoutes() {
		encoded = append(encoded, &dhcpv4.Route{Dest: netipx.PrefixIPNet(route.Destination), Router: route.Via.AsSlice()})
	}
	return encoded.ToBytes()
}
