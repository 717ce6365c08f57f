package dnsmasq

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// subnetOptions writes what the subnet's hosts are told besides their addresses.
func (r *rendering) subnetOptions(s *subnet) {
	options := s.GetOptions()
	family := "option6:"
	if s.prefix.Addr().Is4() {
		family = "option:"
	}
	put := func(name string, values ...string) {
		if len(values) > 0 {
			r.option(s, family+name, values...)
		}
	}
	putText := func(name, text string) {
		if quoted, ok := quote(text); !ok || len(text) > maxValue {
			r.warn("%s: %s is left out: it has control characters or over %d bytes", s, name, maxValue)
		} else if text != "" {
			put(name, quoted)
		}
	}

	var domains []string
	for _, domain := range options.GetSearchDomains() {
		if isName(domain) {
			domains = append(domains, domain)
		} else {
			r.warn("%s: the search domain %q is left out: it is no DNS name", s, domain)
		}
	}
	put("dns-server", s.ofFamily(options.GetDnsServers())...)
	put("domain-search", domains...)
	put("ntp-server", s.ofFamily(options.GetNtpServers())...)
	if s.prefix.Addr().Is6() {
		if strings.Contains(options.GetBootFile(), "://") { // RFC 5970 has no way to send a bare file name.
			putText("bootfile-url", options.GetBootFile())
		}
		return
	}

	// With no value, this stops dnsmasq from naming itself as the router.
	r.option(s, "option:router", s.ofFamily([]string{s.GetGateway()})...)
	put("classless-static-route", s.routes()...)
	if mtu := options.GetMtu(); mtu != 0 {
		put("mtu", strconv.Itoa(int(mtu)))
	}
	put("server-ip-address", s.ofFamily([]string{options.GetBootServer()})...)
	if server, _ := parseAddr(options.GetBootServer()); !server.Is6() {
		putText("tftp-server", options.GetBootServer())
	}
	putText("bootfile-name", options.GetBootFile())
}

// option writes one line of the options file.
func (r *rendering) option(s *subnet, name string, values ...string) {
	line := strings.Join(append([]string{"tag:" + s.tag, name}, values...), ",")
	if len(line) > maxLine {
		r.warn("%s: %s is left out: it is too long for dnsmasq", s, name)
		return
	}
	r.options.WriteString(line + "\n")
}

// ofFamily returns those of texts that are addresses of the subnet's family.
func (s *subnet) ofFamily(texts []string) (literals []string) {
	for _, text := range texts {
		if addr, ok := parseAddr(text); ok && addr.Is4() == s.prefix.Addr().Is4() {
			literals = append(literals, literal(addr))
		}
	}
	return literals
}

// routes returns destinations and next hops in turn. A client that gets any ignores
// the router option (RFC 3442), so the default route is among them.
func (s *subnet) routes() (pairs []string) {
	const onLink = "0.0.0.0"
	gateway, routed := parseAddr(s.GetGateway())
	routed = routed && gateway.Is4()
	if routed && !s.prefix.Contains(gateway) {
		pairs = append(pairs, netip.PrefixFrom(gateway, 32).String(), onLink)
	}
	hasDefault := false
	for _, route := range s.GetOptions().GetRoutes() {
		if destination, via, ok := parseRoute(route); ok {
			pairs = append(pairs, destination.String(), via.String())
			hasDefault = hasDefault || destination.Bits() == 0
		}
	}
	if len(pairs) > 0 && routed && !hasDefault {
		pairs = append(pairs, "0.0.0.0/0", gateway.String())
	}
	return pairs
}

func parseRoute(route *allotv1.Route) (destination netip.Prefix, via netip.Addr, ok bool) {
	destination, err := netip.ParsePrefix(route.GetDestination())
	via, ok = netip.IPv4Unspecified(), true
	if route.GetVia() != "" {
		via, ok = parseAddr(route.GetVia())
	}
	return destination, via, ok && err == nil && destination.Addr().Is4() && via.Is4()
}
