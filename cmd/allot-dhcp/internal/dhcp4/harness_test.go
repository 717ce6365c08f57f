package dhcp4_test

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcp4"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

const local = "10.0.0.2"

var (
	mac  = dhcptest.MAC
	want = dhcptest.Want
)

func web() *allotv1.Subnet { return dhcptest.Dynamic("web", "10.0.0.0/24", "10.0.0.100-10.0.0.199") }

// far is behind a relay.
func far() *allotv1.Subnet {
	subnet := dhcptest.Dynamic("far", "10.9.0.0/24", "10.9.0.100-10.9.0.199")
	subnet.Network = ""
	return subnet
}

// link is a server's interface on "lan".
type link struct {
	*dhcptest.Site
	tb      testing.TB
	handler *dhcp4.Handler
	serves  []string
}

func start(tb testing.TB, subnets ...*allotv1.Subnet) *link {
	site := dhcptest.Start(tb, 1, subnets...)
	return &link{Site: site, tb: tb, handler: &dhcp4.Handler{Manager: site.Server(dhcptest.Times).Manager}, serves: []string{"lan"}}
}

func (l *link) deliver(data []byte, unicast bool) (packet.Out, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dhcptest.Timeout)
	defer cancel()
	return l.handler.Handle(ctx, packet.In{
		Data: data, Local: netip.MustParseAddr(local), Unicast: unicast, Received: time.Now(), Serves: l.serves,
	})
}

// machine sends messages that all have the same modifiers.
type machine struct {
	link      *link
	modifiers []dhcpv4.Modifier
}

func (l *link) machine(n int, modifiers ...dhcpv4.Modifier) machine {
	return machine{link: l, modifiers: append([]dhcpv4.Modifier{dhcpv4.WithHwAddr(mac(n))}, modifiers...)}
}

func withID(id string) dhcpv4.Modifier {
	return dhcpv4.WithOption(dhcpv4.OptClientIdentifier([]byte(id)))
}
func via(relay string) dhcpv4.Modifier    { return dhcpv4.WithGatewayIP(net.ParseIP(relay)) }
func from(address string) dhcpv4.Modifier { return dhcpv4.WithClientIP(net.ParseIP(address)) }
func asking(address string) dhcpv4.Modifier {
	return dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(net.ParseIP(address)))
}
func naming(server string) dhcpv4.Modifier {
	return dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.ParseIP(server)))
}

// answer prints as "ack 10.0.0.5", "nak", "done" or "silence: why".
type answer struct {
	message *dhcpv4.DHCPv4
	out     packet.Out
	err     error
}

func (a answer) String() string {
	switch {
	case a.err != nil:
		return "silence: " + a.err.Error()
	case a.message == nil:
		return "done"
	case a.message.YourIPAddr.IsUnspecified():
		return a.out.Reply
	}
	return a.out.Reply + " " + a.message.YourIPAddr.String()
}

func (m machine) message(kind dhcpv4.MessageType, more ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	message, err := dhcpv4.New(append(append(more, m.modifiers...), dhcpv4.WithMessageType(kind))...)
	if err != nil {
		m.link.tb.Fatal(err)
	}
	return message
}

func (m machine) send(kind dhcpv4.MessageType, unicast bool, more ...dhcpv4.Modifier) (a answer) {
	tb, request := m.link.tb, m.message(kind, more...)
	tb.Helper()
	if a.out, a.err = m.link.deliver(request.ToBytes(), unicast || !request.GatewayIPAddr.IsUnspecified()); a.out.Data != nil {
		var err error
		if a.message, err = dhcpv4.FromBytes(a.out.Data); err != nil {
			tb.Fatal(err)
		}
		kinds := map[string]dhcpv4.MessageType{"offer": dhcpv4.MessageTypeOffer, "ack": dhcpv4.MessageTypeAck, "nak": dhcpv4.MessageTypeNak}
		if a.message.TransactionID != request.TransactionID || a.message.MessageType() != kinds[a.out.Reply] {
			tb.Fatalf("%s is no %s to %s", a.message, a.out.Reply, request)
		}
	}
	return a
}

func (m machine) discover(more ...dhcpv4.Modifier) answer {
	return m.send(dhcpv4.MessageTypeDiscover, false, more...)
}
func (m machine) selects(address string) answer {
	return m.send(dhcpv4.MessageTypeRequest, false, asking(address), naming(local))
}
func (m machine) reboot(address string) answer {
	return m.send(dhcpv4.MessageTypeRequest, false, asking(address))
}
func (m machine) renew(address string) answer {
	return m.send(dhcpv4.MessageTypeRequest, true, from(address))
}
func (m machine) rebind(address string) answer {
	return m.send(dhcpv4.MessageTypeRequest, false, from(address))
}
func (m machine) release(address string) answer {
	return m.send(dhcpv4.MessageTypeRelease, true, from(address), naming(local))
}
func (m machine) decline(address string) answer {
	return m.send(dhcpv4.MessageTypeDecline, false, asking(address), naming(local))
}

// bind checks that the machine is offered an address, and then gets it.
func (m machine) bind(address string) answer {
	m.link.tb.Helper()
	want(m.link.tb, "DISCOVER", m.discover(), "offer "+address)
	ack := m.selects(address)
	want(m.link.tb, "REQUEST", ack, "ack "+address)
	return ack
}
