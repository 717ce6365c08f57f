package dhcp6_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv6"
	"github.com/insomniacslk/dhcp/iana"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcp6"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

var (
	unknownMachine = "silence: " + lease.ErrUnknown.Error()
	unknownLink    = "silence: " + lease.ErrNoLink.Error()
)

func TestTheLifeOfALease(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.bind(1, "fd00::100")
	l.handler = &dhcp6.Handler{Manager: l.Server(dhcptest.Times).Manager} // Any server answers to the first one's name.

	renewed := l.send(renew, 1, ia(1, "fd00::100"))
	want(t, "Renew", []any{renewed, renewed.out.To}, "[reply [fd00::100] [fe80::1%eth0]:546]")
	option := renewed.message.Options.OneIANA()
	want(t, "times", []any{option.T1, option.T2, option.Options.OneAddress().ValidLifetime}, "[30m0s 48m0s 1h0m0s]")
	want(t, "Rebind", l.send(rebind, 1, ia(1, "fd00::100")), "reply [fd00::100]")
	want(t, "Confirm", l.send(confirm, 1, ia(1, "fd00::100")), "reply Success")
	want(t, "Confirm after a move", l.send(confirm, 1, ia(1, "fd00::100", "fd07::1")), "reply NotOnLink")
	want(t, "another's Release", l.send(release, 2, ia(1, "fd00::100")), "reply Success [NoBinding]")
	l.WantUsage("web", 1, 0)
	want(t, "Release", l.send(release, 1, ia(1, "fd00::100")), "reply Success")
	l.WantUsage("web", 0, 0)
}

func TestAddressesThatAreNotTheClients(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.bind(1, "fd00::100")
	want(t, "Request", l.send(request, 2, ia(1, "fd00::100")), "reply [fd00::101]")
	want(t, "Renew", l.send(renew, 3, ia(1, "fd00::100")), "reply [fd00::102 -fd00::100]")
	want(t, "Request on another link", l.send(request, 4, ia(1, "fd07::1")), "reply [NotOnLink]")
	want(t, "Rebind on another link", l.send(rebind, 1, ia(1, "fd07::1")), "reply [fd00::100 -fd07::1]")
	want(t, "Renew outside the ranges", l.send(renew, 4, ia(1, "fd00::7")), "reply [NoBinding]")
	want(t, "Rebind outside the ranges", l.send(rebind, 4, ia(1, "fd00::7")), unknownMachine)
}

func TestRapidCommit(t *testing.T) {
	t.Parallel()
	l := start(t, dhcptest.Dynamic("web", "fd00::/64", "fd00::100"))
	got := l.send(solicit, 1, ia(1), rapidCommit)
	want(t, "Solicit", []any{got, got.message.GetOneOption(dhcpv6.OptionRapidCommit) != nil}, "[reply [fd00::100] true]")
	l.Release("fd00::100")
	want(t, "while that lease runs", l.send(solicit, 2, ia(1), rapidCommit), "advertise [NoAddrsAvail]")
}

func TestDecline(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.bind(1, "fd00::100")
	want(t, "Decline", l.send(decline, 1, ia(1, "fd00::100")), "reply Success")
	l.bind(1, "fd00::101")
	l.WantUsage("web", 1, 1)
}

func TestSeveralAssociations(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	got := l.send(request, 1, ia(1), ia(2), &dhcpv6.OptIAPD{})
	want(t, "a dynamic machine", got, "reply [fd00::100] [fd00::101]")
	want(t, "its prefix", got.message.Options.OneIAPD().Options.Status().StatusCode, "NoPrefixAvail")
	l.Allocate("fd00::20", mac(2))
	want(t, "a machine with one allocation", l.send(request, 2, ia(1), ia(2)), "reply [fd00::20] [NoAddrsAvail]")
	want(t, "its Release", l.send(release, 2, ia(1, "fd00::20")), "reply Success")
	want(t, "the holder", l.Holder("fd00::20").GetOwner(), "vm")
}

func TestTheLinkLocalAddressTellsTheMACBeforeTheDUID(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.Reserve("fd00::21", mac(1))
	l.Reserve("fd00::22", mac(2))
	l.bind(1, "fd00::21")
	l.in.From = netip.MustParseAddrPort("[fe80::ff:fe00:2%eth0]:546")
	l.bind(1, "fd00::22")
}

func TestRelays(t *testing.T) {
	t.Parallel()
	l := start(t, web(), far())
	l.Allocate("fd09::20", mac(2))
	l.in.From, l.in.Unicast, l.in.Serves = netip.MustParseAddrPort("[fd00::1]:547"), true, nil
	through := func(message *dhcpv6.Message, options ...dhcpv6.Option) answer {
		return l.deliver(relayed(relayed(message, 0, "fd09::1", options...), 1, "fd00::1").ToBytes())
	}
	want(t, "an unknown machine", through(l.message(solicit, 1, ia(1))), unknownMachine)
	got := through(l.message(request, 1, ia(1)), dhcpv6.OptInterfaceID([]byte("p7")),
		dhcpv6.OptClientLinkLayerAddress(iana.HWTypeEthernet, mac(2)))
	want(t, "a MAC that the relay tells", []any{got, got.out.To}, "[reply [fd09::20] [fd00::1]:547]")
	outer := got.whole.(*dhcpv6.RelayMessage)
	inner := outer.Options.RelayMessage().(*dhcpv6.RelayMessage)
	want(t, "the outer message", []any{outer.MessageType, outer.HopCount, outer.LinkAddr}, "[RELAY-REPL 1 fd00::1]")
	want(t, "the inner one", []any{inner.LinkAddr, inner.PeerAddr, string(inner.Options.InterfaceID())}, "[fd09::1 fe80::7 p7]")

	l.in.Unicast = false
	want(t, "a client on the relays' link", l.send(solicit, 1, ia(1)), unknownLink)
}

func TestOptions(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	asking := dhcpv6.OptRequestedOption(dhcpv6.OptionDNSRecursiveNameServer, dhcpv6.OptionDomainSearchList,
		dhcpv6.OptionNTPServer, dhcpv6.OptionSNTPServerList, dhcpv6.OptionBootfileURL)
	anonymous := l.message(inform, 1, asking)
	anonymous.Options.Del(dhcpv6.OptionClientID)
	for name, got := range map[string]answer{
		"Request": l.send(request, 1, ia(1), asking), "Information-request": l.deliver(anonymous.ToBytes()),
	} {
		o := got.message.Options
		want(t, name, []any{o.DNS(), o.DomainSearchList(), o.NTPServers(), o.SNTP(), o.BootFileURL()},
			"[[fd00::53] [a.example] [fd00::23 fd00::24] [fd00::23 fd00::24] http://[fd00::69]/boot.efi]")
	}
	want(t, "servers that were not asked for", l.send(inform, 1).message.Options.DNS(), "[]")
}

func TestUnicast(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.in.Unicast = true
	want(t, "Solicit", l.send(solicit, 1, ia(1)), "silence: malformed")
	want(t, "Request", l.send(request, 1, ia(1)), "reply UseMulticast")
	l.WantUsage("web", 0, 0)
}

func TestNoAddressIsInTwoAssociations(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.Reserve("fd00::21", mac(1))
	l.Reserve("fd00::22", mac(1))
	want(t, "Solicit", l.send(solicit, 1, ia(1, "fd00::22"), ia(2)), "advertise [fd00::22] [fd00::21]")
	want(t, "Request", l.send(request, 1, ia(1), ia(2, "fd00::21")), "reply [fd00::21] [fd00::22]")
	want(t, "Renew of one twice", l.send(renew, 1, ia(1, "fd00::21"), ia(2, "fd00::21")), "reply [fd00::21] [NoBinding]")

	l.Do(l.API.Allocate(t.Context(), &allotv1.AllocateRequest{
		Owner: "vm", Addresses: []string{"fd00::31", "fd00::32"}, Mac: mac(2).String(),
	}))
	want(t, "two allocations", l.send(request, 2, ia(1), ia(2)), "reply [fd00::31] [fd00::32]")
	l.Release("fd00::31")
	want(t, "after one is released", l.send(renew, 2, ia(1, "fd00::31"), ia(2, "fd00::32")), "reply [-fd00::31] [fd00::32]")

	l.bind(3, "fd00::100")
	want(t, "a dynamic lease twice", l.send(renew, 3, ia(2, "fd00::100"), ia(1, "fd00::100")), "reply [NoBinding] [fd00::100]")
}

func TestARequestThatIsGrantedDoesNotWaitForTheCache(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	lagging := l.Server(dhcptest.Times)
	l.handler = &dhcp6.Handler{Manager: lagging.Manager}
	lagging.Freeze()
	l.Allocate("fd00::20", mac(2))
	want(t, "Request", l.send(request, 1, ia(1), ia(2), ia(3)), "reply [fd00::100] [fd00::101] [fd00::102]")
}

func TestARelayWithOnlyALinkLocalAddress(t *testing.T) {
	t.Parallel()
	l := start(t, web(), far())
	l.Allocate("fd09::20", mac(1))
	l.in.From, l.in.Unicast = netip.MustParseAddrPort("[fd00::1]:547"), true
	inner := relayed(l.message(rebind, 1, ia(1, "fd09::20")), 0, "fe80::9")
	want(t, "a good lease", l.deliver(inner.ToBytes()), unknownLink)
	want(t, "through a second relay", l.deliver(relayed(inner, 1, "fd00::1").ToBytes()), unknownLink)
	// A switch that relays (RFC 6221) names no link, since it is on ours.
	want(t, "through a switch", l.deliver(relayed(l.message(solicit, 2, ia(1)), 0, "::").ToBytes()), "advertise [fd00::100]")
}

func TestConfirmCoversTemporaryAddresses(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	temporary := func(address string) *dhcpv6.OptIATA { return &dhcpv6.OptIATA{Options: ia(1, address).Options} }
	want(t, "on the link", l.send(confirm, 1, temporary("fd00::9")), "reply Success")
	want(t, "on another", l.send(confirm, 1, ia(1, "fd00::100"), temporary("fd07::9")), "reply NotOnLink")
}

func TestInformationIsRefreshedAsOftenAsALease(t *testing.T) {
	t.Parallel()
	brief := far()
	brief.Options = &allotv1.SubnetOptions{DhcpLeaseTime: durationpb.New(time.Minute)}
	l := start(t, web(), brief)
	asking := dhcpv6.OptRequestedOption(dhcpv6.OptionInformationRefreshTime)
	refresh := func(a answer) time.Duration { return a.message.Options.InformationRefreshTime(0) }
	want(t, "asked for", refresh(l.send(inform, 1, asking)), "1h0m0s")
	want(t, "with short leases", refresh(l.deliver(relayed(l.message(inform, 1, asking), 0, "fd09::1").ToBytes())), "10m0s")
	want(t, "not asked for", refresh(l.send(inform, 1)), "0s")
	want(t, "beside a lease", refresh(l.send(request, 1, ia(1), asking)), "0s")
}

func TestARenewalEndsALeavingAddressBesideItsReplacement(t *testing.T) {
	t.Parallel()
	l := start(t, dhcptest.Dynamic("old", "fd00::/64", "fd00::100-fd00::1ff"), dhcptest.Dynamic("then", "fd01::/64"))
	l.bind(1, "fd00::100")
	l.Do(l.API.Renumber(t.Context(), &allotv1.RenumberRequest{From: "old", To: "then", KeepOffset: true}))
	want(t, "Renew", l.send(renew, 1, ia(1, "fd00::100")), "reply [fd01::100 -fd00::100]")
	want(t, "Renew of both", l.send(renew, 1, ia(1, "fd00::100", "fd01::100")), "reply [fd01::100 -fd00::100]")
	l.Do(l.API.Renumber(t.Context(), &allotv1.RenumberRequest{From: "old", Abort: true}))
	want(t, "Renew after an abort", l.send(renew, 1, ia(1, "fd01::100")), "reply [fd00::100 -fd01::100]")
}
