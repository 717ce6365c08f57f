package dhcp4_test

import (
	"errors"
	"net"
	"testing"

	"connectrpc.com/connect"
	"github.com/insomniacslk/dhcp/dhcpv4"
)

func TestBadPacketsAreDropped(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	with := func(kind dhcpv4.MessageType, modifiers ...dhcpv4.Modifier) []byte {
		return l.machine(1, modifiers...).message(kind).ToBytes()
	}
	const discover = dhcpv4.MessageTypeDiscover
	for reason, packets := range map[string]map[string][]byte{
		"malformed": {
			"empty":                      nil,
			"cut inside an option":       with(discover)[:242],
			"a short address":            with(discover, dhcpv4.WithGeneric(dhcpv4.OptionRequestedIPAddress, []byte{10, 0})),
			"a broadcast relay":          with(discover, via("255.255.255.255")),
			"a loopback client":          with(dhcpv4.MessageTypeInform, from("127.0.0.1")),
			"broken relay information":   with(discover, via("10.0.0.1"), withAgent(5, 9, 1)),
			"a one-byte client id":       with(discover, withID("x")),
			"no identity":                with(discover, dhcpv4.WithHwAddr(make(net.HardwareAddr, 6))),
			"a REQUEST with no address":  with(dhcpv4.MessageTypeRequest),
			"a DECLINE with no address":  with(dhcpv4.MessageTypeDecline),
			"a RELEASE with no address":  with(dhcpv4.MessageTypeRelease),
			"an INFORM with no address":  with(dhcpv4.MessageTypeInform),
			"an opcode that has no name": append([]byte{7}, with(discover)[1:]...),
		},
		"unsupported": {
			"an OFFER": with(dhcpv4.MessageTypeOffer),
			"a reply":  append([]byte{2}, with(discover)[1:]...),
			"BOOTP":    append(with(discover)[:240], 255),
		},
	} {
		for name, data := range packets {
			out, err := l.deliver(data, false)
			want(t, name, []any{err, len(out.Data)}, "["+reason+" 0]")
		}
	}
	l.WantUsage("web", 0, 0)
}

// FuzzHandle checks that no packet crashes the handler, gets a broken reply or a bad call
// out of it, or takes an address that is kept for another machine.
func FuzzHandle(f *testing.F) {
	l := start(f, withEveryOption(), far())
	l.Allocate("10.0.0.150", mac(1))
	l.Reserve("10.0.0.151", mac(2))
	keptFor := map[string]string{"10.0.0.150": mac(1).String(), "10.0.0.151": mac(2).String()}
	for kind := dhcpv4.MessageTypeDiscover; kind <= dhcpv4.MessageTypeInform; kind++ {
		f.Add(l.machine(1, asking("10.0.0.150"), naming(local), wantingRoutes).message(kind).ToBytes(), false)
		f.Add(l.machine(2, from("10.0.0.151"), withID("\x00id")).message(kind).ToBytes(), true)
		f.Add(l.machine(3, asking("10.0.0.150"), naming(local)).message(kind).ToBytes(), false)
		f.Add(l.machine(4, via("10.0.0.1"), asking("10.9.0.100"), withAgent(5, 4, 10, 9, 0, 0)).message(kind).ToBytes(), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, unicast bool) {
		out, err := l.deliver(data, unicast)
		if refusal, ok := errors.AsType[*connect.Error](err); ok && refusal.Code() == connect.CodeInvalidArgument {
			t.Fatalf("the cluster was sent a bad call: %v", err)
		}
		if out.Data == nil {
			return
		}
		request, requestErr := dhcpv4.FromBytes(data)
		reply, replyErr := dhcpv4.FromBytes(out.Data)
		if err := errors.Join(err, requestErr, replyErr); err != nil {
			t.Fatal(err)
		}
		if reply.TransactionID != request.TransactionID || !out.To.Addr().Is4() || len(out.Data) > 1500-28 {
			t.Fatalf("%d bytes to %s: %s", len(out.Data), out.To, reply.Summary())
		}
		if owner, kept := keptFor[reply.YourIPAddr.String()]; kept && owner != reply.ClientHWAddr.String() {
			t.Fatalf("%s got %s, which is kept for %s", reply.ClientHWAddr, reply.YourIPAddr, owner)
		}
	})
}
