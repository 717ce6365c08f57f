package dhcp4

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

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

// filler adds options to a reply while the client has room for them.
type filler struct {
	options dhcpv4.Options
	// wanted is the client's parameter request list. Without one, it gets everything.
	wanted []byte
	room   int
}

func newFiller(reply *dhcpv4.DHCPv4, r *request) *filler {
	size, _ := r.MaxMessageSize() // zero if there is none
	// The relay's information counts on the wire, but is taken off before the client sees it.
	information := encodedSize(reply.Options.Get(dhcpv4.OptionRelayAgentInformation))
	f := &filler{
		options: reply.Options, wanted: r.Options.Get(dhcpv4.OptionParameterRequestList),
		room: min(max(int(size), minPacket)+information, maxPacket) - overhead,
	}
	for _, value := range reply.Options {
		f.room -= encodedSize(value)
	}
	return f
}

func (f *filler) asked(code dhcpv4.OptionCode) bool {
	return bytes.IndexByte(f.wanted, code.Code()) >= 0
}

func (f *filler) add(code dhcpv4.OptionCode, value []byte) {
	if len(value) > 0 && encodedSize(value) <= f.room {
		f.options[code.Code()] = value
		f.room -= encodedSize(value)
	}
}

func (f *filler) addIfWanted(code dhcpv4.OptionCode, value []byte) {
	if len(f.wanted) == 0 || f.asked(code) {
		f.add(code, value)
	}
}

// configure adds a subnet's options, the most needed first.
func configure(reply *dhcpv4.DHCPv4, r *request, n *lease.Subnet, hostname string) {
	f := newFiller(reply, r)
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

// classlessRoutes returns nil if the router option says it all. A client that takes
// these ignores that one, so they include the default route.
func classlessRoutes(n *lease.Subnet) []byte {
	routes := slices.Clone(n.Routes)
	if n.Gateway.IsValid() && !n.Prefix.Contains(n.Gateway) {
		routes = slices.Insert(routes, 0, lease.Route{Destination: netip.PrefixFrom(n.Gateway, 32)})
	}
	if len(routes) == 0 {
		return nil
	}
	if n.Gateway.IsValid() && !slices.ContainsFunc(routes, func(r lease.Route) bool { return r.Destination.Bits() == 0 }) {
		routes = append(routes, lease.Route{Destination: netip.PrefixFrom(netip.IPv4Unspecified(), 0), Via: n.Gateway})
	}
	var encoded dhcpv4.Routes
	for _, route := range routes {
		encoded = append(encoded, &dhcpv4.Route{Dest: netipx.PrefixIPNet(route.Destination), Router: cmp.Or(route.Via, netip.IPv4Unspecified()).AsSlice()})
	}
	return encoded.ToBytes()
}
