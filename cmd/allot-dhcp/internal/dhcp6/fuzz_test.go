package dhcp6_test

import (
	"bytes"
	"errors"
	"testing"

	"connectrpc.com/connect"
	"github.com/insomniacslk/dhcp/dhcpv6"
)

func TestBadPacketsAreDropped(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	without := func(kind dhcpv6.MessageType, code dhcpv6.OptionCode) *dhcpv6.Message {
		m := l.message(kind, 1, ia(1))
		m.Options.Del(code)
		return m
	}
	elsewhere := without(request, dhcpv6.OptionServerID)
	elsewhere.AddOption(dhcpv6.OptServerID(&dhcpv6.DUIDUUID{}))
	deep, many := dhcpv6.DHCPv6(l.message(solicit, 1, ia(1))), l.message(solicit, 1)
	for i := range uint8(10) {
		deep = relayed(deep, i, "fd00::1")
		many.AddOption(ia(i))
	}
	for reason, messages := range map[string]map[string]dhcpv6.DHCPv6{
		"malformed": {
			"no client":                without(solicit, dhcpv6.OptionClientID),
			"a Request for no server":  without(request, dhcpv6.OptionServerID),
			"a Solicit for one server": l.message(solicit, 1, ia(1), dhcpv6.OptServerID(l.server)),
			"an association twice":     l.message(solicit, 1, ia(1), ia(1)),
			"an IPv4 address":          l.message(request, 1, ia(1, "10.0.0.1")),
			"a short association": l.message(solicit, 1, &dhcpv6.OptionGeneric{
				OptionCode: dhcpv6.OptionIANA, OptionData: []byte{1},
			}),
			"an Information-request with one": l.message(inform, 1, ia(1)),
			"an empty relay message":          &dhcpv6.RelayMessage{MessageType: dhcpv6.MessageTypeRelayForward},
			"too many relays":                 deep,
		},
		"unsupported": {
			"an Advertise":          l.message(dhcpv6.MessageTypeAdvertise, 1),
			"only a prefix":         l.message(solicit, 1, &dhcpv6.OptIAPD{}),
			"nothing to confirm":    l.message(confirm, 1, ia(1)),
			"too many associations": many,
		},
		"other_server": {"a Request": elsewhere},
	} {
		for name, message := range messages {
			want(t, name, l.deliver(message.ToBytes()), "silence: "+reason)
		}
	}
	l.WantUsage("web", 0, 0)
}

// FuzzHandle checks that no packet crashes the handler, gets a broken reply or a bad call
// out of it, or takes an address that is another's.
func FuzzHandle(f *testing.F) {
	l := start(f, web(), far())
	l.Allocate("fd09::20", mac(1))
	l.Reserve("fd00::151", mac(2))
	l.Allocate("fd00::150", mac(0xabcd))
	asking := dhcpv6.OptRequestedOption(dhcpv6.OptionDNSRecursiveNameServer, dhcpv6.OptionNTPServer)
	// Each process has a cluster, and so a server identity, of its own. Packets carry a stand-in.
	identity, standIn := l.server.ToBytes(), &dhcpv6.DUIDUUID{UUID: [16]byte([]byte("the server's own"))}
	l.server = standIn
	for kind := solicit; kind <= inform; kind++ {
		f.Add(l.message(kind, 2, ia(1, "fd00::151"), asking, rapidCommit).ToBytes())
		f.Add(l.message(kind, 3, ia(1, "fd00::150"), ia(2, "fd00::100"), &dhcpv6.OptIAPD{}).ToBytes())
		f.Add(relayed(l.message(kind, 1, ia(1, "fd09::20")), 0, "fd09::1", dhcpv6.OptInterfaceID([]byte("p7"))).ToBytes())
	}
	f.Add(l.message(inform, 1, asking).ToBytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		got := l.deliver(bytes.ReplaceAll(data, standIn.ToBytes(), identity))
		if refusal, ok := errors.AsType[*connect.Error](got.err); ok && refusal.Code() == connect.CodeInvalidArgument {
			t.Fatalf("the cluster was sent a bad call: %v", got.err)
		}
		if got.broken != nil {
			t.Fatalf("the reply does not parse: %v", got.broken)
		}
		if got.message == nil {
			return
		}
		for _, option := range got.message.Options.IANA() {
			for _, address := range option.Options.Addresses() {
				if address.ValidLifetime > 0 && address.IPv6Addr.String() == "fd00::150" && !bytes.Contains(data, mac(0xabcd)[3:]) {
					t.Fatalf("another machine's address was given away: %v", got)
				}
			}
		}
	})
}
