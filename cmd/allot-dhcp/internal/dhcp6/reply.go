package dhcp6

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"
	"github.com/insomniacslk/dhcp/rfc1035label"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/packet"
)

// reply is a Reply or an Advertise in the making.
type reply struct {
	*dhcpv6.Message
	to *request
	// first is the lease whose subnet gives the options, if any.
	first    *lease.Lease
	granted  []*dhcpv6.OptIANA
	shortest time.Duration
	// taken are the addresses granted so far.
	taken []netip.Addr
}

func newReply(r *request, server dhcpv6.DUID) *reply {
	message := &dhcpv6.Message{MessageType: dhcpv6.MessageTypeReply, TransactionID: r.TransactionID}
	w := &reply{Message: message, to: r, shortest: lease.MaxLeaseTime}
	w.AddOption(dhcpv6.OptServerID(server))
	if client := r.GetOneOption(dhcpv6.OptionClientID); client != nil {
		w.AddOption(client)
	}
	return w
}

func status(code iana.StatusCode) *dhcpv6.OptStatusCode {
	return &dhcpv6.OptStatusCode{StatusCode: code, StatusMessage: code.String()}
}

// grant answers an association with its leases, and the addresses that it must stop using.
func (w *reply) grant(a association, leases []lease.Lease, ended []netip.Addr) {
	option := &dhcpv6.OptIANA{IaId: a.id}
	for _, l := range leases {
		option.Options.Add(&dhcpv6.OptIAAddress{IPv6Addr: l.Addr.AsSlice(), PreferredLifetime: l.Time, ValidLifetime: l.Time})
		w.taken = append(w.taken, l.Addr)
		if w.shortest = min(w.shortest, l.Time); w.first == nil {
			w.first = &l
		}
	}
	for _, addr := range ended {
		option.Options.Add(&dhcpv6.OptIAAddress{IPv6Addr: addr.AsSlice()})
	}
	if len(leases) > 0 {
		w.granted = append(w.granted, option)
	}
	w.AddOption(option)
}

func (w *reply) deny(a association, code iana.StatusCode) {
	option := &dhcpv6.OptIANA{IaId: a.id}
	option.Options.Add(status(code))
	w.AddOption(option)
}

// denyOtherKinds answers the associations for temporary addresses and for prefixes.
func (w *reply) denyOtherKinds(temporary, prefix iana.StatusCode) {
	for _, asked := range w.to.Options.IATA() {
		option := &dhcpv6.OptIATA{IaId: asked.IaId}
		option.Options.Add(status(temporary))
		w.AddOption(option)
	}
	for _, asked := range w.to.Options.IAPD() {
		option := &dhcpv6.OptIAPD{IaId: asked.IaId}
		option.Options.Add(status(prefix))
		w.AddOption(option)
	}
}

// configure adds the options that the client asked for.
func (w *reply) configure(n *lease.Subnet) {
	asked := w.to.Options.RequestedOptions().Contains
	if len(n.DNS) > 0 && asked(dhcpv6.OptionDNSRecursiveNameServer) {
		w.AddOption(dhcpv6.OptDNS(ips(n.DNS)...))
	}
	if len(n.Search) > 0 && asked(dhcpv6.OptionDomainSearchList) {
		w.AddOption(dhcpv6.OptDomainSearchList(&rfc1035label.Labels{Labels: n.Search}))
	}
	if asked(dhcpv6.OptionNTPServer) {
		for _, ip := range ips(n.NTP) { // An option holds one server (RFC 5908, 4).
			w.AddOption(&dhcpv6.OptNTPServer{Suboptions: dhcpv6.Options{new(dhcpv6.NTPSuboptionSrvAddr(ip))}})
		}
	}
	if len(n.NTP) > 0 && asked(dhcpv6.OptionSNTPServerList) {
		w.AddOption(&dhcpv6.OptionGeneric{OptionCode: dhcpv6.OptionSNTPServerList, OptionData: slices.Concat(ips(n.NTP)...)})
	}
	if strings.Contains(n.BootFile, "://") && asked(dhcpv6.OptionBootfileURL) {
		w.AddOption(dhcpv6.OptBootFileURL(n.BootFile))
	}
}

func ips(addrs []netip.Addr) (out []net.IP) {
	for _, addr := range addrs {
		out = append(out, addr.AsSlice())
	}
	return out
}

// finish sends the reply back the way that the request came (RFC 8415, 19.3).
func (w *reply) finish(request string) packet.Out {
	// All associations share their timers, so that the client renews them at once (RFC 8415, 18.3.2).
	for _, option := range w.granted {
		option.T1, option.T2 = (w.shortest / 2).Truncate(time.Second), (w.shortest / 5 * 4).Truncate(time.Second)
	}
	if w.first != nil {
		w.configure(w.first.Subnet)
	}
	out := packet.Out{Request: request, Reply: "reply"}
	if w.MessageType == dhcpv6.MessageTypeAdvertise {
		out.Reply = "advertise"
	}
	message, port := dhcpv6.DHCPv6(w.Message), uint16(dhcpv6.DefaultClientPort)
	for _, forward := range slices.Backward(w.to.relays) {
		back := &dhcpv6.RelayMessage{
			MessageType: dhcpv6.MessageTypeRelayReply, HopCount: forward.HopCount, LinkAddr: forward.LinkAddr, PeerAddr: forward.PeerAddr,
		}
		if id := forward.GetOneOption(dhcpv6.OptionInterfaceID); id != nil {
			back.AddOption(id)
		}
		back.AddOption(dhcpv6.OptRelayMessage(message))
		message, port = back, dhcpv6.DefaultServerPort
	}
	out.Data, out.To = message.ToBytes(), netip.AddrPortFrom(w.to.in.From.Addr(), port)
	return out
}
