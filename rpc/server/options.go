package server

import (
	"fmt"
	"math"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func (p *parser) options(in *allotv1.SubnetOptions) *fsm.Options {
	if in == nil {
		return nil
	}
	const at = "subnet.options."
	out := &fsm.Options{
		DNSServers:    list(p, at+"dnsServers", in.GetDnsServers(), maxOptionItems, alloc.ParseAddr),
		SearchDomains: list(p, at+"searchDomains", in.GetSearchDomains(), maxOptionItems, parseDomain),
		NTPServers:    list(p, at+"ntpServers", in.GetNtpServers(), maxOptionItems, alloc.ParseAddr),
		MTU:           uint16(in.GetMtu()),
		BootServer:    parsed(p, at+"bootServer", in.GetBootServer(), parseServer),
		BootFile:      p.text(at+"bootFile", in.GetBootFile(), maxTextBytes),
		DHCPDynamic:   in.GetDhcpDynamic(),
		DHCPLeaseTime: p.ttl(at+"dhcpLeaseTime", in.GetDhcpLeaseTime()),
	}
	p.check(in.GetMtu() <= math.MaxUint16, at+"mtu", "is %d, and the limit is %d", in.GetMtu(), math.MaxUint16)
	if p.check(len(in.GetRoutes()) <= maxRoutes, at+"routes", "has %d items, and the limit is %d", len(in.GetRoutes()), maxRoutes) {
		for i, route := range in.GetRoutes() {
			field := fmt.Sprintf("%sroutes[%d].", at, i)
			out.Routes = append(out.Routes, fsm.Route{
				Destination: p.prefix(field+"destination", p.require(field+"destination", route.GetDestination())),
				Via:         p.addr(field+"via", route.GetVia()),
			})
		}
	}
	return out.OrNil()
}

// parseDomain accepts what DHCP can carry as a domain name, and drops a final dot.
func parseDomain(text string) (string, error) {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || len(name) > maxHostNameBytes || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", fmt.Errorf("%q is no DNS name; write one like corp.example.com", text)
		}
	}
	return name, nil
}

// parseServer accepts an address or a DNS name.
func parseServer(text string) (string, error) {
	if !strings.Contains(text, ":") && strings.Trim(text, "0123456789.") != "" {
		return parseDomain(text)
	}
	addr, err := alloc.ParseAddr(text)
	return addr.String(), err
}

func formatOptions(o *fsm.Options) *allotv1.SubnetOptions {
	if o == nil {
		return nil
	}
	out := &allotv1.SubnetOptions{
		DnsServers: formatAll(o.DNSServers), SearchDomains: o.SearchDomains, NtpServers: formatAll(o.NTPServers),
		Mtu: uint32(o.MTU), BootServer: o.BootServer, BootFile: o.BootFile,
		DhcpDynamic: o.DHCPDynamic, DhcpLeaseTime: formatDuration(o.DHCPLeaseTime),
	}
	for _, route := range o.Routes {
		out.Routes = append(out.Routes, &allotv1.Route{Destination: route.Destination.String(), Via: formatAddr(route.Via)})
	}
	return out
}
