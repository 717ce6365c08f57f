package alloc

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// ParseAddr reads an IPv4 or IPv6 address. IPv6 may have any case or padding.
// Spellings that programs disagree about (IPv4 with leading zeros, zones and
// IPv4-mapped IPv6) are refused, and the error gives the likely meaning.
func ParseAddr(text string) (netip.Addr, error) {
	addr, fault := readAddr(text)
	if fault != "" {
		return netip.Addr{}, refuse("address", text, fault, addr, "192.0.2.1 or 2001:db8::1")
	}
	return addr, nil
}

// ParsePrefix reads a CIDR whose address obeys [ParseAddr] and has no host bits set.
func ParsePrefix(text string) (netip.Prefix, error) {
	prefix, fault := readPrefix(text)
	if fault != "" {
		return netip.Prefix{}, refuse("CIDR", text, fault, prefix, "192.0.2.0/24 or 2001:db8::/64")
	}
	return prefix, nil
}

// ParseRange reads a lone address, "first-last", or a CIDR. A CIDR stands for
// all of its addresses, usable or not.
func ParseRange(text string) (Range, error) {
	r, fault := readRange(text)
	if fault != "" {
		return Range{}, refuse("range", text, fault, rangeGuess{r}, "192.0.2.5, 192.0.2.5-192.0.2.9 or 192.0.2.8/29")
	}
	return r, nil
}

// guess is the likely meaning of refused text, if it is valid.
type guess interface {
	IsValid() bool
	String() string
}

type rangeGuess struct{ Range }

func (g rangeGuess) IsValid() bool { return g.ipRange().IsValid() }

func refuse(kind, text, fault string, meant guess, examples string) error {
	if meant.IsValid() {
		return fmt.Errorf("invalid %s %s: %s; did you mean %s?", kind, quote(text), fault, meant)
	}
	return fmt.Errorf("invalid %s %s: %s; write it like %s", kind, quote(text), fault, examples)
}

// quote keeps an error short however long the input was.
func quote(text string) string {
	const limit = 100 // above the longest valid range
	if len(text) > limit {
		return strconv.Quote(text[:limit]) + "..."
	}
	return strconv.Quote(text)
}

// The read functions return a fault, which is empty when the text is accepted.
// Alongside a fault comes the likely meaning, or the zero value if none is clear.

const (
	faultSpaces = "it has stray spaces"
	faultMapped = "it is IPv4 written as IPv6"
)

func readAddr(text string) (netip.Addr, string) {
	if text == "" {
		return netip.Addr{}, "an address is missing"
	}
	addr, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		meant, fault := repairAddr(text)
		return meant.WithZone("").Unmap(), fault
	case addr.Zone() != "":
		return addr.WithZone("").Unmap(), "a zone means something on one host only"
	case addr.Is4In6():
		return addr.Unmap(), faultMapped
	default:
		return addr, ""
	}
}

// repairAddr looks for a common slip in text that is not an address.
func repairAddr(text string) (netip.Addr, string) {
	if addr, err := netip.ParseAddr(strings.TrimSpace(text)); err == nil {
		return addr, faultSpaces
	}
	if addr, err := netip.ParseAddr(trimOctetZeros(text)); err == nil {
		return addr, "some programs read leading zeros as octal"
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return addr, "it has brackets"
	}
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Addr(), "an address takes no prefix length"
	}
	if addrPort, err := netip.ParseAddrPort(text); err == nil {
		return addrPort.Addr(), "an address takes no port"
	}
	return netip.Addr{}, "expected an IPv4 or IPv6 address"
}

func trimOctetZeros(text string) string {
	octets := strings.SplitN(text, ".", net.IPv4len)
	if len(octets) != net.IPv4len {
		return text
	}
	for i, octet := range octets {
		if value, err := strconv.ParseUint(octet, 10, 8); err == nil {
			octets[i] = strconv.FormatUint(value, 10)
		}
	}
	return strings.Join(octets, ".")
}

func readPrefix(text string) (netip.Prefix, string) {
	addrText, lengthText, hasLength := strings.Cut(text, "/")
	addr, addrFault := readAddr(addrText)
	if !addr.IsValid() {
		return netip.Prefix{}, addrFault
	}
	if !hasLength {
		// Whether one address or a network was meant is not clear enough to suggest either.
		return netip.Prefix{}, "the prefix length is missing"
	}
	written := addr
	if addrFault == faultMapped {
		written = netip.AddrFrom16(addr.As16())
	}
	length, lengthFault := readLength(lengthText, written)
	prefix := netip.PrefixFrom(addr, length-(written.BitLen()-addr.BitLen()))
	if prefix.IsValid() && prefix != prefix.Masked() {
		return prefix.Masked(), cmp.Or(addrFault, lengthFault, "it has host bits set")
	}
	return prefix, cmp.Or(addrFault, lengthFault)
}

// readLength reads the prefix length that follows addr. It gives -1 if none is clear.
func readLength(text string, addr netip.Addr) (int, string) {
	if mask, err := netip.ParseAddr(text); err == nil {
		if ones, size := net.IPMask(mask.AsSlice()).Size(); size == addr.BitLen() {
			return ones, "it has a netmask in place of a prefix length"
		}
	}
	length, err := strconv.Atoi(strings.TrimSpace(text))
	switch {
	case err != nil || length < 0 || length > addr.BitLen():
		return -1, fmt.Sprintf("an %s prefix length is a number from 0 to %d", family(addr), addr.BitLen())
	case text != strconv.Itoa(length):
		return length, "the prefix length has leading zeros, a sign or spaces"
	default:
		return length, ""
	}
}

func readRange(text string) (Range, string) {
	firstText, lastText, isPair := strings.Cut(text, "-")
	if !isPair {
		if strings.Contains(text, "/") {
			prefix, fault := readPrefix(text)
			return RangeOf(prefix), fault
		}
		lastText = firstText
	}
	first, firstFault := readAddr(firstText)
	last, lastFault := readAddr(lastText)
	if octet, err := strconv.ParseUint(lastText, 10, 8); err == nil && first.Is4() {
		octets := first.As4()
		octets[3] = byte(octet)
		last, lastFault = netip.AddrFrom4(octets), "both ends must be whole addresses"
	}
	fault := cmp.Or(firstFault, lastFault)
	switch {
	case !first.IsValid():
		return Range{}, firstFault
	case !last.IsValid():
		return Range{}, lastFault
	case first.Is4() != last.Is4():
		return Range{}, cmp.Or(fault, "it mixes IPv4 and IPv6")
	case last.Less(first):
		return Range{last, first}, cmp.Or(fault, "it ends before it starts")
	default:
		return Range{first, last}, fault
	}
}
