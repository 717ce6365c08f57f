package dhcp4_test

import (
	"bytes"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
)

func withAgent(information ...byte) dhcpv4.Modifier {
	return dhcpv4.WithGeneric(dhcpv4.OptionRelayAgentInformation, information)
}

func TestWhereRepliesGo(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	m := l.machine(1)
	ack := m.bind("10.0.0.100")
	want(t, "an ACK", []any{ack.out.To, ack.out.MAC}, "[10.0.0.100:68 02:00:00:00:00:01]")
	want(t, "with the broadcast bit", m.discover(dhcpv4.WithBroadcast(true)).out.To, "255.255.255.255:68")
	ack = m.renew("10.0.0.100")
	want(t, "a renewal's ACK", []any{ack.out.To, ack.out.MAC == nil, ack.message.ClientIPAddr}, "[10.0.0.100:68 true 10.0.0.100]")
	want(t, "a NAK", m.renew("10.0.0.101").out.To, "255.255.255.255:68")
}

func TestARelayedLeaseIsRenewedDirectly(t *testing.T) {
	t.Parallel()
	l := start(t, web(), far())
	ack := l.machine(1, via("10.9.0.1")).bind("10.9.0.100")
	want(t, "the ACK", []any{ack.out.To, ack.message.GatewayIPAddr}, "[10.9.0.1:67 10.9.0.1]")
	ack = l.machine(1).renew("10.9.0.100")
	want(t, "the renewal", []any{ack, ack.out.To, ack.message.Router()}, "[ack 10.9.0.100 10.9.0.100:68 [10.9.0.1]]")

	nak := l.machine(2).renew("10.9.0.100")
	want(t, "another's renewal", []any{nak, nak.out.To}, "[nak 10.9.0.100:68]")
	nak = l.machine(2, via("10.9.0.1")).reboot("10.0.0.100")
	want(t, "a relayed NAK", []any{nak, nak.out.To, nak.message.IsBroadcast()}, "[nak 10.9.0.1:67 true]")
	want(t, "after moving to the server's link", l.machine(1).rebind("10.9.0.100"), "nak")
	want(t, "an unknown relay", l.machine(3, via("192.0.2.1")).discover(), unknownLink)
}

func TestRelayInformation(t *testing.T) {
	t.Parallel()
	l := start(t, web(), far())
	information := []byte{11, 4, 10, 9, 0, 1, 1, 2, 'p', '7', 5, 4, 10, 9, 0, 0} // server override, circuit, link selection
	offer := l.machine(1, via("192.0.2.1"), withAgent(information...)).discover()
	want(t, "the offer", []any{offer, offer.out.To, offer.message.ServerIdentifier()}, "[offer 10.9.0.100 192.0.2.1:67 10.9.0.1]")
	if last := append(append([]byte{82, byte(len(information))}, information...), 255); !bytes.Contains(offer.out.Data, last) {
		t.Fatalf("option 82 is not echoed as the last one: %x", offer.out.Data[240:])
	}
	want(t, "link selection without a relay", l.machine(2, withAgent(information...)).discover(), "offer 10.0.0.100")
}

func TestAnInterfaceForRelaysOnly(t *testing.T) {
	t.Parallel()
	l := start(t, web(), far())
	l.serves = nil
	want(t, "a broadcast", l.machine(1).discover(), unknownLink)
	l.machine(1, via("10.9.0.1")).bind("10.9.0.100")
	want(t, "a renewal", l.machine(1).renew("10.9.0.100"), "ack 10.9.0.100")
}

func TestARelaysInformationDoesNotReachTheClient(t *testing.T) {
	t.Parallel()
	l := start(t, web(), far())
	circuit := withAgent(1, 2, 'p', '7')
	ack := l.machine(1, via("10.9.0.1"), circuit).send(dhcpv4.MessageTypeInform, true, from("10.9.0.7"))
	want(t, "past a relay", []any{ack.out.To, ack.message.Options.Has(dhcpv4.OptionRelayAgentInformation)}, "[10.9.0.7:68 false]")
	ack = l.machine(1, circuit).send(dhcpv4.MessageTypeInform, false, from("10.0.0.7"))
	want(t, "through a switch, which takes it off", ack.message.Options.Has(dhcpv4.OptionRelayAgentInformation), "true")
}
