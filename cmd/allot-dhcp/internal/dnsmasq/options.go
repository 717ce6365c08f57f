package dnsmasq

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// subnetOptions writes what the subnet's hosts are told besides their addresses.
func (r *rendering) subnetOptions(s *subnet) {
	family := "option6:"
	if s.Prefix.Addr().Is4() {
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
	for _, domain := range s.Search {
		if isName(domain) {
			domains = append(domains, domain)
		} else {
			r.warn("%s: the search domain %q is left out: it is no DNS name", s, domain)
		}
	}
	put("dns-server", literals(s.DNS...)...)
	put("domain-search", domains...)
	put("ntp-server", literals(s.NTP...)...)
	if s.Prefix.Addr().Is6() {
		if strings.Contains(s.BootFile, "://") { // RFC 5970 has no way to send a bare file name.
			putText("bootfile-url", s.BootFile)
		}
		return
	}

	// With no value, this stops dnsmasq from naming itself as the router.
	r.option(s, "option:router", literals(s.Gateway)...)
	var routes []string
	for _, route := range s.ClasslessRoutes() {
		routes = append(routes, route.Destination.String(), route.Via.String())
	}
	put("classless-static-route", routes...)
	if s.MTU != 0 {
		put("mtu", strconv.Itoa(int(s.MTU)))
	}
	put("server-ip-address", literals(s.ParseAddr(s.BootServer))...)
	if server, _ := netip.ParseAddr(s.BootServer); !server.Is6() {
		putText("tftp-server", s.BootServer)
	}
	putText("bootfile-name", s.BootFile)
}

func (r *rendering) option(s *subnet, name string, values ...string) {
	line := strings.Join(append([]string{"tag:" + s.tag, name}, values...), ",")
	if len(line) > maxLine {
		r.warn("%s: %s is left out: it is too long for dnsmasq", s, name)
		return
	}
	r.options.WriteString(line + "\n")
}

// literals leaves out the zero address.
func literals(addrs ...netip.Addr) (texts []string) {
	for _, addr := range addrs {
		if addr.IsValid() {
			texts = append(texts, literal(addr))
		}
	}
	return texts
}

// Text from the API reaches a file only through this file's functions, or after
// being parsed as an address, prefix or MAC. The API's own checks are not relied on.

const (
	// maxLine keeps clear of dnsmasq's buffer of 1,025 bytes: it reads the rest of a
	// longer line as a new line.
	maxLine = 1000
	// maxValue is what one DHCPv4 option holds.
	maxValue = 255
	maxName  = 253
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,62}(\.[A-Za-z0-9_][A-Za-z0-9_-]{0,62})*$`)
	escaper     = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

func isName(text string) bool { return len(text) <= maxName && namePattern.MatchString(text) }

// quote makes text one literal value. It refuses control characters, which dnsmasq
// uses as stand-ins for quoted commas, digits and the like.
func quote(text string) (string, bool) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", false
	}
	return `"` + escaper.Replace(text) + `"`, true
}

// literal writes an address as dnsmasq's DHCP settings want it.
func literal(addr netip.Addr) string {
	if addr.Is6() {
		return "[" + addr.String() + "]"
	}
	return addr.String()
}

// tag ties a subnet's options to its range.
func tag(prefix netip.Prefix) string {
	return "allot-" + strings.ReplaceAll(prefix.Addr().String(), ":", "_")
}
