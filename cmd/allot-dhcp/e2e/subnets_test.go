//go:build integration

package e2e

import (
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

// bootFile has what a configuration file might take for syntax.
const bootFile = "boot/a,b #1.efi"

func mac(n int) string { return fmt.Sprintf("02:00:00:00:00:%02x", n) }

// subnet4 is 10.N.0.0/24, with every option set. Its first 99 addresses are left
// for servers and exact requests.
func subnet4(n int, network string, lease time.Duration) *allotv1.Subnet {
	at := func(host int) string { return fmt.Sprintf("10.%d.0.%d", n, host) }
	return &allotv1.Subnet{
		Name: fmt.Sprint("v4-", n), Cidr: at(0) + "/24", Network: network, Ranges: []string{at(100) + "-" + at(199)},
		Options: &allotv1.SubnetOptions{
			DnsServers: []string{at(53), at(54)}, SearchDomains: []string{"a.example", "b.example"}, NtpServers: []string{at(23)},
			Mtu: 1450, Routes: []*allotv1.Route{{Destination: "192.0.2.0/24", Via: at(9)}},
			BootServer: at(69), BootFile: bootFile, DhcpDynamic: true, DhcpLeaseTime: durationpb.New(lease),
		},
	}
}

func subnet6(lease time.Duration) *allotv1.Subnet {
	return &allotv1.Subnet{
		Name: "v6", Cidr: "fd77::/64", Network: "lan", Ranges: []string{"fd77::100-fd77::1ff"},
		Options: &allotv1.SubnetOptions{
			DnsServers: []string{"fd77::53"}, SearchDomains: []string{"a.example", "b.example"}, NtpServers: []string{"fd77::23"},
			DhcpDynamic: true, DhcpLeaseTime: durationpb.New(lease),
		},
	}
}

// optionsOf returns what a client should make of subnet4(n) or subnet6.
func optionsOf(p *program, n int, lease time.Duration) event {
	at := func(host int) string { return fmt.Sprintf("10.%d.0.%d", n, host) }
	seconds := strconv.Itoa(int(lease.Seconds()))
	switch p {
	case dhclient4:
		return event{
			"new_subnet_mask": "255.255.255.0", "new_routers": at(1), "new_domain_name_servers": at(53) + " " + at(54),
			"new_domain_search": "a.example. b.example.", "new_ntp_servers": at(23), "new_interface_mtu": "1450",
			"new_classless_routes": fmt.Sprintf("24 192 0 2 10 %d 0 9 0 10 %[1]d 0 1", n),
			"new_next_server":      at(69), "new_dhcp_lease_time": seconds,
		}
	case udhcpc:
		return event{
			"mask": "24", "router": at(1), "dns": at(53) + " " + at(54), "search": "a.example b.example", "ntpsrv": at(23), "mtu": "1450",
			"staticroutes": "192.0.2.0/24 " + at(9) + " 0.0.0.0/0 " + at(1), "siaddr": at(69), "bootfile": bootFile, "lease": seconds,
		}
	default:
		return event{
			"new_dhcp6_name_servers": "fd77::53", "new_dhcp6_domain_search": "a.example. b.example.",
			"new_dhcp6_ntp": "1 16 fd77::23", "new_max_life": seconds,
		}
	}
}
