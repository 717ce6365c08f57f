package dhcpowner

import (
	"strings"
	"testing"
)

// Stored leases bear these names, so a later release must give the same.
func TestOwnersKeepTheirSpelling(t *testing.T) {
	mac := []byte{2, 0, 0, 0, 0, 0xab}
	for what, c := range map[string]struct{ got, want string }{
		"a MAC":                   {OfIPv4(nil, Ethernet, mac), "dhcp:02:00:00:00:00:ab"},
		"a MAC as the identifier": {OfIPv4(append([]byte{Ethernet}, mac...), Ethernet, []byte{2, 0, 0, 0, 0, 1}), "dhcp:02:00:00:00:00:ab"},
		"another identifier":      {OfIPv4([]byte{0, 0xcd}, Ethernet, mac), "dhcp:id:00cd"},
		"other hardware":          {OfIPv4(nil, 6, mac), "dhcp:hw:060200000000ab"},
		"a group address":         {OfIPv4(nil, Ethernet, []byte{1, 0, 0, 0, 0, 1}), ""},
		"a MAC of zeros":          {OfIPv4(nil, Ethernet, make([]byte, 6)), ""},
		"no address":              {OfIPv4(nil, 32, nil), ""},
		"the longest plain DUID":  {ByDUID(make([]byte, 64)), "dhcp:duid:" + strings.Repeat("00", 64)},
		"a longer DUID": {
			ByDUID(make([]byte, 65)), "dhcp:duid-sha256:98ce42deef51d40269d542f5314bef2c7468d401ad5d85168bfab4c0108f75f7",
		},
	} {
		if c.got != c.want {
			t.Errorf("%s gave %q, want %q", what, c.got, c.want)
		}
	}
}
