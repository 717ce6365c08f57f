package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

func TestDrainingASubnetGivesExactlyItsUsableAddresses(t *testing.T) {
	for name, c := range map[string]struct {
		subnet record.Subnet
		want   string
	}{
		"a /31 loses none":  {record.Subnet{Prefix: prefix("198.51.100.6/31")}, "198.51.100.6 198.51.100.7"},
		"a /32 loses none":  {record.Subnet{Prefix: prefix("198.51.100.9/32")}, "198.51.100.9"},
		"a /127 loses none": {record.Subnet{Prefix: prefix("2001:db8::a/127")}, "2001:db8::a 2001:db8::b"},
		"IPv6 loses its first": {
			record.Subnet{Prefix: prefix("2001:db8:1::/126")}, "2001:db8:1::1 2001:db8:1::2 2001:db8:1::3",
		},
		"a range that covers the gateway": {
			record.Subnet{Prefix: prefix("192.0.2.0/28"), Gateway: addr("192.0.2.1"), Ranges: ranges("192.0.2.1-192.0.2.4")},
			"192.0.2.2 192.0.2.3 192.0.2.4",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			c.subnet.Name = "web"
			h.ok(&command.CreateSubnet{Subnet: c.subnet})
			for i, want := range strings.Fields(c.want) {
				h.gives(want, &command.Allocate{Subnet: web, Owner: fmt.Sprint(i)})
			}
			h.refused("SUBNET_FULL", &command.Allocate{Subnet: web, Owner: "late"})
		})
	}
}

func TestOffsetsBeyond63Bits(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "2001:db8:0:1::/64")
	for _, want := range []string{"2001:db8:0:1:8000::", "2001:db8:0:1:ffff:ffff:ffff:ffff"} {
		h.gives(want, &command.Allocate{Subnet: web, Owner: want, Address: addr(want)})
	}
	h.usage(web, "18446744073709551615 2 0 0 18446744073709551613")

	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "half"}, Prefix: prefix("2001:db8:7::/64"), Exclude: ranges("2001:db8:7::/65")},
	})
	h.gives("2001:db8:7:0:8000::", &command.Allocate{Subnet: record.Ref{Name: "half"}, Owner: "a"})
}

func TestAllocateMeansEnsure(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	h.subnet("db", "10.0.1.0/24")
	made := h.gives("10.0.0.1", &command.Allocate{Subnet: web, Owner: "a"})
	for _, same := range []*command.Allocate{
		{Subnet: web, Owner: "a"},
		{Subnet: record.Ref{Prefix: prefix("10.0.0.0/24")}, Owner: "a"},
		{Address: addr("10.0.0.1"), Owner: "a"},
	} {
		if again := h.gives("10.0.0.1", same); !made.Created || again.Created || again.Revision != made.Revision {
			t.Fatalf("first %+v, then %+v", made, again)
		}
	}
	h.refused("HOLDS_OTHER", &command.Allocate{Subnet: record.Ref{Name: "db"}, Owner: "a"})
	h.refused("HOLDS_OTHER", &command.Allocate{Subnet: web, Owner: "a", Count: 2})
	h.refused("HOLDS_OTHER", &command.Allocate{Subnet: web, Owner: "a", Address: addr("10.0.0.9")})
	h.gives("10.0.0.2", &command.Allocate{Subnet: web, Owner: "a", Interface: "eth1"})
}

func TestExactRequests(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{
		Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/28"), Gateway: addr("10.0.0.1"),
		Ranges: ranges("10.0.0.5-10.0.0.9"), Exclude: ranges("10.0.0.6", "10.0.0.12"),
	}})
	h.usage(web, "14 0 0 10 4")
	h.gives("10.0.0.3", &command.Allocate{Subnet: web, Owner: "outside-ranges", Address: addr("10.0.0.3")})
	for text, reason := range map[string]string{
		"10.0.0.0": "ADDRESS_UNUSABLE", "10.0.0.15": "ADDRESS_UNUSABLE", "10.0.0.1": "ADDRESS_IS_GATEWAY",
		"10.0.0.6": "ADDRESS_EXCLUDED", "10.0.0.12": "ADDRESS_EXCLUDED", "10.0.0.3": "ADDRESS_TAKEN",
		"10.0.0.16": "ADDRESS_OUTSIDE_SUBNET", "::1": "ADDRESS_OUTSIDE_SUBNET",
	} {
		h.refused(reason, &command.Allocate{Subnet: web, Owner: "b", Address: addr(text)})
	}
	h.refused("SUBNET_NOT_FOUND", &command.Allocate{Owner: "b", Address: addr("10.0.0.16")})
	h.gives("10.0.0.1", &command.Allocate{Owner: "router", Address: addr("10.0.0.1"), AllowGateway: true})
	h.usage(web, "14 2 0 8 4")

	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{
			Meta: record.Meta{Name: "x"}, Prefix: prefix("10.1.0.0/28"), Gateway: addr("10.1.0.1"), Exclude: ranges("10.1.0.1"),
		},
	})
	h.refused("ADDRESS_EXCLUDED", &command.Allocate{Owner: "other", Address: addr("10.1.0.1"), AllowGateway: true})
}

func TestARouterMayHoldTheFirstIPv6Address(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("2001:db8::/126"), Gateway: addr("2001:db8::")},
	})
	h.gives("2001:db8::", &command.Allocate{Owner: "router", Address: addr("2001:db8::"), AllowGateway: true})
	h.usage(web, "3 0 0 0 3")
}

func TestCountIsAllOrNothing(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/29")
	h.gives("10.0.0.1 10.0.0.2 10.0.0.3 10.0.0.4 10.0.0.5", &command.Allocate{Subnet: web, Owner: "a", Count: 5})
	h.refused("SUBNET_FULL", &command.Allocate{Subnet: web, Owner: "b", Count: 2})
	h.ok(&command.Release{Owner: "a", Address: addr("10.0.0.2")})
	h.gives("10.0.0.2 10.0.0.6", &command.Allocate{Subnet: web, Owner: "b", Count: 2})
}

func TestStrategiesReuseAReleasedAddressLastOrFirst(t *testing.T) {
	for strategy, want := range map[string]string{"next": "10.0.0.2", "lowest": "10.0.0.1"} {
		h := newHarness(t)
		h.ok(&command.CreateSubnet{
			Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/24"), Strategy: strategy},
		})
		h.gives("10.0.0.1", &command.Allocate{Subnet: web, Owner: "a"})
		h.ok(&command.Release{Owner: "a"})
		h.restart()
		h.gives(want, &command.Allocate{Subnet: web, Owner: "b"})
	}
}
