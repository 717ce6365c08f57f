package dnsmasq

import (
	"net/netip"
	"regexp"
	"strings"
	"unicode"
)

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
