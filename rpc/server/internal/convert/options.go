package convert

import (
	"fmt"
	"math"
	"strings"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
)

func (p *Parser) options(at string, in *pb.SubnetOptions) *record.Options {
	if in == nil {
		return nil
	}
	out := &record.Options{
		DNSServers:    List(p, at+"dnsServers", in.GetDnsServers(), maxOptionItems, alloc.ParseAddr),
		SearchDomains: List(p, at+"searchDomains", in.GetSearchDomains(), maxOptionItems, parseDomain),
		NTPServers:    List(p, at+"ntpServers", in.GetNtpServers(), maxOptionItems, alloc.ParseAddr),
		MTU:           uint16(in.GetMtu()),
		BootServer:    Parsed(p, at+"bootServer", in.GetBootServer(), parseServer),
		BootFile:      p.Text(at+"bootFile", in.GetBootFile()),
		DHCPDynamic:   in.GetDhcpDynamic(),
		DHCPLeaseTime: p.TTL(at+"dhcpLeaseTime", in.GetDhcpLeaseTime()),
	}
	p.checkMax(at+"mtu", uint64(in.GetMtu()), math.MaxUint16)
	if p.CheckItems(at+"routes", len(in.GetRoutes()), maxRoutes) {
		for i, route := range in.GetRoutes() {
			field := fmt.Sprintf("%sroutes[%d].", at, i)
			out.Routes = append(out.Routes, record.Route{
				Destination: p.Prefix(field+"destination", p.Require(field+"destination", route.GetDestination())),
				Via:         p.Addr(field+"via", route.GetVia()),
			})
		}
	}
	return out.OrNil()
}

// parseDomain accepts what DHCP can carry as a domain name, and drops a final dot.
func parseDomain(text string) (string, error) {
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || len(name) > maxHostNameBytes ||
			strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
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

func formatOptions(o *record.Options) *pb.SubnetOptions {
	if o == nil {
		return nil
	}
	out := &pb.SubnetOptions{
		DnsServers: FormatAll(o.DNSServers), SearchDomains: o.SearchDomains, NtpServers: FormatAll(o.NTPServers),
		Mtu: uint32(o.MTU), BootServer: o.BootServer, BootFile: o.BootFile,
		DhcpDynamic: o.DHCPDynamic, DhcpLeaseTime: FormatDuration(o.DHCPLeaseTime),
	}
	for _, route := range o.Routes {
		out.Routes = append(out.Routes, &pb.Route{Destination: route.Destination.String(), Via: FormatAddr(route.Via)})
	}
	return out
}
