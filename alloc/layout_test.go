package alloc

import (
	"net/netip"
	"testing"
)

func TestUsableAddresses(t *testing.T) {
	for _, c := range []struct{ prefix, usable, gateway, size, total string }{
		{prefix: "192.0.2.0/30", usable: "192.0.2.1-192.0.2.2", gateway: "192.0.2.1", size: "4", total: "2"},
		{prefix: "192.0.2.6/31", usable: "192.0.2.6/31", size: "2", total: "2"},
		{prefix: "192.0.2.9/32", usable: "192.0.2.9", size: "1", total: "1"},
		{prefix: "0.0.0.0/0", usable: "0.0.0.1-255.255.255.254", gateway: "0.0.0.1", size: "4294967296", total: "4294967294"},
		{prefix: "2001:db8::/126", usable: "2001:db8::1-2001:db8::3", gateway: "2001:db8::1", size: "4", total: "3"},
		{prefix: "2001:db8::a/127", usable: "2001:db8::a/127", size: "2", total: "2"},
		{prefix: "2001:db8::a/128", usable: "2001:db8::a", size: "1", total: "1"},
		{
			prefix: "2001:db8:0:1::/64", usable: "2001:db8:0:1::1-2001:db8:0:1:ffff:ffff:ffff:ffff", gateway: "2001:db8:0:1::1",
			size: "18446744073709551616", total: "18446744073709551615",
		},
		{
			prefix: "::/0", usable: "::1-ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", gateway: "::1",
			size: "340282366920938463463374607431768211456", total: "340282366920938463463374607431768211455",
		},
	} {
		prefix := cidr(c.prefix)
		got := c
		got.usable, got.size, got.total = Usable(prefix).String(), Size(prefix).String(), poolOf(c.prefix).Total().String()
		got.gateway = ""
		if gateway, ok := DefaultGateway(prefix); ok {
			got.gateway = gateway.String()
		}
		if got != c {
			t.Errorf("got %+v; want %+v", got, c)
		}
	}
}

func TestBadLayoutsAreRefused(t *testing.T) {
	v4, v6 := cidr("192.0.2.0/24"), cidr("2001:db8::/64")
	for phrase, layout := range map[string]Layout{
		"prefix is missing":                   {},
		"did you mean 192.0.2.0/24?":          {Prefix: cidr("192.0.2.7/24")},
		"IPv4 written as IPv6":                {Prefix: cidr("::ffff:192.0.2.0/120")},
		"192.0.2.0 is the network address":    {Prefix: v4, Gateway: ip("192.0.2.0")},
		"255 is the broadcast address":        {Prefix: v4, Gateway: ip("192.0.2.255")},
		"gateway fe80::1 is IPv6":             {Prefix: v4, Gateway: ip("fe80::1")},
		"did you mean fe80::1?":               {Prefix: v6, Gateway: ip("fe80::1%eth0")},
		"range 192.0.2.0/23 is not inside":    {Prefix: v4, Ranges: ranges("192.0.2.0/23")},
		"exclusion 192.0.2.1 is not inside":   {Prefix: v6, Exclude: ranges("192.0.2.1")},
		"exclusion invalid IP is not inside":  {Prefix: v4, Exclude: []Range{{}}},
		"192.0.2.9-192.0.2.5 ends before it ": {Prefix: v4, Ranges: []Range{{ip("192.0.2.9"), ip("192.0.2.5")}}},
	} {
		_, err := NewPool(layout)
		wantError(t, err, phrase)
	}
}

func TestFirstClassThatFitsWins(t *testing.T) {
	pool := must(NewPool(Layout{
		Prefix:  cidr("2001:db8::/64"),
		Gateway: ip("2001:db8::1"),
		Ranges:  ranges("2001:db8::/124"),
		Exclude: ranges("2001:db8::/126"),
	}))
	for addr, want := range map[netip.Addr]string{
		{}:                     "outside",
		ip("0.0.0.4"):          "outside",
		ip("2001:db8::4%eth0"): "outside",
		ip("2001:db8::"):       "unusable",
		ip("2001:db8::1"):      "gateway",
		ip("2001:db8::3"):      "excluded",
		ip("2001:db8::4"):      "automatic",
		ip("2001:db8::10"):     "manual",
	} {
		if got := pool.Classify(addr).String(); got != want {
			t.Errorf("%s is %s; want %s", addr, got, want)
		}
	}
}

func TestMappedAddressesAreNeverGiven(t *testing.T) {
	pool := poolOf("::/64")
	wantPick(t, pool, "next", ip("::fffe:ffff:ffff"), ip("::1:0:0:0"))
	if got := pool.Classify(ip("::ffff:192.0.2.1")); got != Excluded {
		t.Errorf("a mapped address is %s; want excluded", got)
	}
}
