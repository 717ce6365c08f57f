package dhcp6_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcp6"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const (
	solicit = dhcpv6.MessageTypeSolicit
	request = dhcpv6.MessageTypeRequest
	confirm = dhcpv6.MessageTypeConfirm
	renew   = dhcpv6.MessageTypeRenew
	rebind  = dhcpv6.MessageTypeRebind
	release = dhcpv6.MessageTypeRelease
	decline = dhcpv6.MessageTypeDecline
	inform  = dhcpv6.MessageTypeInformationRequest
)

var (
	mac         = dhcptest.MAC
	want        = dhcptest.Want
	rapidCommit = &dhcpv6.OptionGeneric{OptionCode: dhcpv6.OptionRapidCommit}
)

func web() *allotv1.Subnet {
	subnet := dhcptest.Dynamic("web", "fd00::/64", "fd00::100-fd00::1ff")
	subnet.Options = &allotv1.SubnetOptions{
		DhcpDynamic: true, DnsServers: []string{"10.0.0.53", "fd00::53"}, SearchDomains: []string{"a.example"},
		NtpServers: []string{"fd00::23", "fd00::24"}, BootFile: "http://[fd00::69]/boot.efi",
	}
	return subnet
}

// far is behind a relay, and lends nothing.
func far() *allotv1.Subnet { return &allotv1.Subnet{Name: "far", Cidr: "fd09::/64"} }

// link is a server's interface on "lan".
type link struct {
	*dhcptest.Site
	tb      testing.TB
	handler *dhcp6.Handler
	// in is how packets arrive.
	in     packet.In
	server dhcpv6.DUID
}

func start(tb testing.TB, subnets ...*allotv1.Subnet) *link {
	site := dhcptest.Start(tb, 1, subnets...)
	l := &link{
		Site: site, tb: tb, handler: &dhcp6.Handler{Manager: site.Server(dhcptest.Times).Manager},
		in: packet.In{From: netip.MustParseAddrPort("[fe80::1%eth0]:546"), Serves: []string{"lan"}},
	}
	l.server = l.send(inform, 1).message.Options.ServerID()
	return l
}

func (l *link) deliver(data []byte) (a answer) {
	ctx, cancel := context.WithTimeout(context.Background(), dhcptest.Timeout)
	defer cancel()
	in := l.in
	in.Data, in.Received = data, time.Now()
	if a.out, a.err = l.handler.Handle(ctx, in); a.err == nil {
		if a.whole, a.broken = dhcpv6.FromBytes(a.out.Data); a.broken == nil {
			a.message, a.broken = a.whole.GetInnerMessage()
		}
	}
	return a
}

// message is from the nth machine, and names the server if its kind must.
func (l *link) message(kind dhcpv6.MessageType, n int, options ...dhcpv6.Option) *dhcpv6.Message {
	m := &dhcpv6.Message{MessageType: kind, TransactionID: dhcpv6.TransactionID{1, 2, 3}}
	m.AddOption(dhcpv6.OptClientID(&dhcpv6.DUIDLL{HWType: iana.HWTypeEthernet, LinkLayerAddr: mac(n)}))
	if kind == request || kind == renew || kind == release || kind == decline {
		m.AddOption(dhcpv6.OptServerID(l.server))
	}
	m.Options.Options = append(m.Options.Options, options...)
	return m
}

func (l *link) send(kind dhcpv6.MessageType, n int, options ...dhcpv6.Option) answer {
	return l.deliver(l.message(kind, n, options...).ToBytes())
}

// bind checks that the nth machine is advertised an address, and then gets it.
func (l *link) bind(n int, address string) {
	l.tb.Helper()
	want(l.tb, "Solicit", l.send(solicit, n, ia(1)), "advertise ["+address+"]")
	want(l.tb, "Request", l.send(request, n, ia(1, address)), "reply ["+address+"]")
}

func ia(id byte, addresses ...string) *dhcpv6.OptIANA {
	option := &dhcpv6.OptIANA{IaId: [4]byte{3: id}}
	for _, address := range addresses {
		option.Options.Add(&dhcpv6.OptIAAddress{IPv6Addr: net.ParseIP(address)})
	}
	return option
}

func relayed(inner dhcpv6.DHCPv6, hops uint8, linkAddress string, options ...dhcpv6.Option) *dhcpv6.RelayMessage {
	relay := &dhcpv6.RelayMessage{
		MessageType: dhcpv6.MessageTypeRelayForward, HopCount: hops, LinkAddr: net.ParseIP(linkAddress), PeerAddr: net.ParseIP("fe80::7"),
	}
	relay.Options.Options = append(options, dhcpv6.OptRelayMessage(inner))
	return relay
}

// answer prints as its type, its status and each IA_NA, such as "reply [fd00::5 -fd00::6] [NoBinding]".
// A minus marks an address without a lifetime.
type answer struct {
	whole       dhcpv6.DHCPv6
	message     *dhcpv6.Message
	out         packet.Out
	err, broken error
}

func (a answer) String() string {
	if a.message == nil {
		return fmt.Sprint("silence: ", a.err)
	}
	text := strings.ToLower(a.message.MessageType.String())
	if status := a.message.Options.Status(); status != nil {
		text += " " + status.StatusCode.String()
	}
	for _, option := range a.message.Options.IANA() {
		var parts []string
		for _, address := range option.Options.Addresses() {
			if parts = append(parts, address.IPv6Addr.String()); address.ValidLifetime == 0 {
				parts[len(parts)-1] = "-" + address.IPv6Addr.String()
			}
		}
		if status := option.Options.Status(); status != nil {
			parts = append(parts, status.StatusCode.String())
		}
		text += fmt.Sprint(" ", parts)
	}
	return text
}
