package dhcp4_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/rpc/allotv1"
)

func withEveryOption() *allotv1.Subnet {
	subnet := web()
	subnet.Options = &allotv1.SubnetOptions{
		DhcpDynamic: true, DhcpLeaseTime: durationpb.New(800 * time.Second), Mtu: 1450,
		DnsServers: []string{"10.0.0.53", "fd00::53"}, NtpServers: []string{"10.0.0.23"}, SearchDomains: []string{"a.example", "b.example"},
		Routes:     []*allotv1.Route{{Destination: "192.0.2.0/25", Via: "10.0.0.9"}, {Destination: "172.16.0.0/12"}},
		BootServer: "10.0.0.69", BootFile: "boot.efi",
	}
	return subnet
}

var wantingRoutes = dhcpv4.WithRequestedOptions(dhcpv4.OptionClasslessStaticRoute)

func routes(a answer) []byte { return a.message.Options.Get(dhcpv4.OptionClasslessStaticRoute) }

func TestOptionsComeFromTheSubnet(t *testing.T) {
	t.Parallel()
	l := start(t, withEveryOption())
	ack := l.machine(1).bind("10.0.0.100")
	m := ack.message
	want(t, "times", []any{m.IPAddressLeaseTime(0), m.IPAddressRenewalTime(0), m.IPAddressRebindingTime(0)}, "[13m20s 6m40s 11m40s]")
	want(t, "the link", []any{m.SubnetMask(), m.Router(), m.BroadcastAddress()}, "[ffffff00 [10.0.0.1] 10.0.0.255]")
	want(t, "servers", []any{m.DNS(), m.NTPServers()}, "[[10.0.0.53] [10.0.0.23]]")
	want(t, "domains", []any{m.DomainName(), m.DomainSearch()}, "[a.example [a.example b.example]]")
	want(t, "the MTU", m.Options.Get(dhcpv4.OptionInterfaceMTU), "[5 170]")
	want(t, "boot", []any{m.ServerIPAddr, m.BootFileName, m.TFTPServerName(), m.BootFileNameOption()},
		"[10.0.0.69 boot.efi 10.0.0.69 boot.efi]")
	want(t, "routes that were not asked for", routes(ack), "[]")

	offer := l.machine(1, wantingRoutes).discover()
	want(t, "routes, with the default one", routes(offer), "[25 192 0 2 0 10 0 0 9 12 172 16 0 0 0 0 0 10 0 0 1]")
	want(t, "servers that were not asked for", offer.message.DNS(), "[]")
}

func TestAGatewayOutsideTheSubnetGetsARouteOnTheLink(t *testing.T) {
	t.Parallel()
	subnet := web()
	subnet.Gateway = "192.0.2.1"
	want(t, "routes", routes(start(t, subnet).machine(1, wantingRoutes).discover()), "[32 192 0 2 1 0 0 0 0 0 192 0 2 1]")
}

func TestAReplyFitsTheClient(t *testing.T) {
	t.Parallel()
	subnet := web()
	for i := range 6 {
		subnet.Options.SearchDomains = append(subnet.Options.SearchDomains, fmt.Sprint(strings.Repeat("a", 60), i, ".example"))
	}
	l := start(t, subnet)
	small := l.machine(1).discover()
	if len(small.out.Data) > 576-28 || small.message.DomainSearch() != nil || small.message.Router() == nil {
		t.Fatalf("a client that names no size got %d bytes: %s", len(small.out.Data), small.message.Summary())
	}
	large := l.machine(1).discover(dhcpv4.WithOption(dhcpv4.OptMaxMessageSize(1500)))
	want(t, "search domains", large.message.DomainSearch(), fmt.Sprint(subnet.GetOptions().GetSearchDomains()))
}

func TestAnIPv6BootServerIsLeftOut(t *testing.T) {
	t.Parallel()
	subnet := web()
	subnet.Options.BootServer = "fd00::69"
	m := start(t, subnet).machine(1).discover().message
	want(t, "the server", []any{m.ServerIPAddr, m.ServerHostName + m.TFTPServerName()}, "[0.0.0.0 ]")
}

func TestOptionsComeInTheOrderAskedFor(t *testing.T) {
	t.Parallel()
	l := start(t, withEveryOption())
	list := dhcpv4.WithGeneric(dhcpv4.OptionParameterRequestList, []byte{82, 121, 3, 42, 1, 6, 42})
	var codes []byte
	for rest := l.machine(1, list, withAgent(1, 1, 'p')).discover().out.Data[240:]; rest[0] != 255; rest = rest[2+int(rest[1]):] {
		codes = append(codes, rest[0])
	}
	want(t, "the options", codes, "[53 1 121 3 42 6 51 54 58 59 82]")
	want(t, "the size of a short reply", len(l.machine(1).reboot("10.7.0.1").out.Data), "300")
}
