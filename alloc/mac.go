package alloc

import (
	"encoding/hex"
	"fmt"
	"net"
	"strings"
)

const macDigits = 12

// ParseMAC reads a 48-bit hardware address in either case. The digits may stand
// alone or in equal groups of two, four or six, parted by colons, hyphens or
// dots. Groups of two parted by colons may drop a leading zero, as BSD's tools do.
func ParseMAC(text string) (net.HardwareAddr, error) {
	if mac, ok := readMAC(text); ok {
		return mac, nil
	}
	if mac, ok := readMAC(strings.TrimSpace(text)); ok {
		return nil, fmt.Errorf("invalid MAC address %s: %s; did you mean %s?", quote(text), faultSpaces, mac)
	}
	return nil, fmt.Errorf("invalid MAC address %s: expected 48 bits in hexadecimal; write it like 02:00:5e:10:00:01", quote(text))
}

func readMAC(text string) (net.HardwareAddr, bool) {
	if len(text) == len("02:00:5e:10:00:01") && text[2] == ':' { // The usual form, which net reads with less garbage.
		mac, err := net.ParseMAC(text)
		return mac, err == nil
	}
	separator := ":"
	if i := strings.IndexAny(text, ":-."); i >= 0 {
		separator = text[i : i+1]
	}
	groups := strings.SplitN(text, separator, macDigits/2)
	width := macDigits / len(groups)
	if width%2 != 0 || width*len(groups) != macDigits {
		return nil, false
	}
	for i, group := range groups {
		if separator == ":" && len(group) == 1 {
			groups[i] = "0" + group
		}
		if len(groups[i]) != width {
			return nil, false
		}
	}
	mac, err := hex.DecodeString(strings.Join(groups, ""))
	return mac, err == nil
}
