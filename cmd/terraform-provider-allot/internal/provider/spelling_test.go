package provider

import "testing"

func TestSame(t *testing.T) {
	for _, c := range []struct {
		name string
		a, b any
		want bool
	}{
		{"address", "2001:0DB8:0::01", "2001:db8::1", true},
		{"address", "10.0.0.8/30", "10.0.0.8-10.0.0.11", true},
		{"address", "0.0.0.1", "::1", false},
		{"cidr", "10.0.0.0/24", "10.0.0.0/25", false},
		{"cidr", "10.0.0.1/24", "10.0.0.0/24", false},
		{"cidrs", []any{"10.1.0.0/16", "10.0.0.0/16"}, []any{"10.0.0.0/15"}, true},
		{"ranges", []any{"1-4", "6"}, []any{"1-6"}, false},
		{"ranges", []any{"02-00-5E-00-00-00-02-00-5E-00-00-FF"}, []any{"02:00:5e:00:00:00-02:00:5e:00:00:ff"}, true},
		{"offsets", []any{"-2", "-3"}, []any{"-3..-2"}, true},
		{"last_octets", []any{int64(0)}, nil, false},
		{"dns_servers", []any{"::1", "::2"}, []any{"::2", "::1"}, false},
		{"mac", "AABB.CC00.0001", "aa:bb:cc:00:00:01", true},
		{"cooldown", "1d", "24h0m0s", true},
		{"cooldown", "0s", nil, true},
		{"strategy", "next", nil, true},
		{"options", object{"mtu": int64(0), "routes": []any{}}, nil, true},
		{"labels", object{"mac": "AA:BB:CC:00:00:01"}, object{"mac": "aa:bb:cc:00:00:01"}, false},
		{"labels", object{"flag": ""}, nil, false},
		{"name", unknown{}, unknown{}, false},
	} {
		if got := same(c.name, c.a, c.b); got != c.want {
			t.Errorf("same(%q, %v, %v) = %v", c.name, c.a, c.b, got)
		}
	}
}
