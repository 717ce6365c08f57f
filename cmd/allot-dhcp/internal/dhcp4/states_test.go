package dhcp4_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/dhcptest"
	"github.com/allot-ipam/allot/cmd/allot-dhcp/internal/lease"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

var (
	unknownMachine = "silence: " + lease.ErrUnknown.Error()
	unknownLink    = "silence: " + lease.ErrNoLink.Error()
)

func TestRequestInEachState(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	bound, stranger := l.machine(1), l.machine(2)
	bound.bind("10.0.0.100")
	l.Reserve("10.0.0.150", mac(9))

	for _, c := range []struct {
		name                             string
		machine                          machine
		address                          string
		selecting, reboot, renew, rebind string
	}{
		{
			name: "its own", machine: bound, address: "10.0.0.100",
			selecting: "ack 10.0.0.100", reboot: "ack 10.0.0.100", renew: "ack 10.0.0.100", rebind: "ack 10.0.0.100",
		},
		{name: "a second one", machine: bound, address: "10.0.0.120", selecting: "nak", reboot: "nak", renew: "nak", rebind: "nak"},
		{name: "another's", machine: stranger, address: "10.0.0.100", selecting: "nak", reboot: "nak", renew: "nak", rebind: "nak"},
		{
			name: "reserved to another", machine: stranger, address: "10.0.0.150",
			selecting: "nak", reboot: "nak", renew: "nak", rebind: "nak",
		},
		{
			name: "of another link", machine: stranger, address: "192.0.2.7",
			selecting: "nak", reboot: "nak", renew: unknownLink, rebind: "nak",
		},
		{
			name: "outside the ranges", machine: stranger, address: "10.0.0.7",
			selecting: "nak", reboot: unknownMachine, renew: "nak", rebind: unknownMachine,
		},
	} {
		want(t, c.name+", selecting", c.machine.selects(c.address), c.selecting)
		want(t, c.name+", rebooting", c.machine.reboot(c.address), c.reboot)
		want(t, c.name+", renewing", c.machine.renew(c.address), c.renew)
		want(t, c.name+", rebinding", c.machine.rebind(c.address), c.rebind)
	}
	l.WantUsage("web", 1, 0)
}

func TestALeaseThatTheClusterNeverKnewIsAdopted(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	want(t, "rebooting", l.machine(1).reboot("10.0.0.130"), unknownMachine)
	want(t, "rebinding", l.machine(1).rebind("10.0.0.130"), "ack 10.0.0.130")
	want(t, "its holder", l.Holder("10.0.0.130").GetOwner(), "dhcp:02:00:00:00:00:01")
}

func TestARequestThatNamesAnotherServer(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	m := l.machine(1)
	want(t, "DISCOVER", m.discover(), "offer 10.0.0.100")
	before := l.Holder("10.0.0.100").GetRevision()
	want(t, "REQUEST", m.send(dhcpv4.MessageTypeRequest, false, asking("10.0.0.100"), naming("10.0.0.3")), "silence: other_server")
	if l.Holder("10.0.0.100").GetRevision() != before {
		t.Fatal("the offer changed, though the other server may have made it too")
	}

	l.handler.ServerID = netip.MustParseAddr("10.0.0.3")
	ack := m.send(dhcpv4.MessageTypeRequest, false, asking("10.0.0.100"), naming("10.0.0.3"))
	want(t, "with a shared identity", ack, "ack 10.0.0.100")
	want(t, "the identity", ack.message.ServerIdentifier(), "10.0.0.3")
}

func TestAReservedMACHasOneLeaseWhateverItsClientID(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.Reserve("10.0.0.50", mac(1))
	for _, m := range []machine{l.machine(1, withID("\x00X")), l.machine(1, withID("\x00Y")), l.machine(1)} {
		m.bind("10.0.0.50")
		l.WantUsage("web", 1, 0)
	}
}

func TestClientIDsTellMachinesApart(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	ack := l.machine(1, withID("\x00X")).bind("10.0.0.100")
	want(t, "the echoed id", string(ack.message.Options.Get(dhcpv4.OptionClientIdentifier)), "\x00X")
	l.machine(2, withID("\x00X")).bind("10.0.0.100")
	l.machine(1, withID("\x00Y")).bind("10.0.0.101")
	l.machine(3).bind("10.0.0.102")
	l.machine(3, withID("\x01"+string(mac(3)))).bind("10.0.0.102")
	l.machine(4, withID(string(make([]byte, 255)))).bind("10.0.0.103")

	infiniband := l.machine(0, dhcpv4.WithHwAddr(nil), dhcpv4.WithHWType(iana.HWTypeInfiniband), withID("\xffport"))
	want(t, "a reply without a MAC goes to", infiniband.bind("10.0.0.104").out.To, "255.255.255.255:68")
}

func TestADeclinedAddressIsQuarantined(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	m := l.machine(1)
	m.bind("10.0.0.100")
	want(t, "another's DECLINE", l.machine(2).decline("10.0.0.100"), unknownMachine)
	want(t, "DECLINE", m.decline("10.0.0.100"), "done")
	want(t, "DISCOVER", m.discover(asking("10.0.0.100")), "offer 10.0.0.101")
	want(t, "another's REQUEST", l.machine(2).selects("10.0.0.100"), "nak")
	l.WantUsage("web", 1, 1)
}

func TestAQuarantineEnds(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	times := dhcptest.Times
	times.Quarantine = time.Second
	l.handler.Manager = l.Server(times).Manager
	l.machine(1).bind("10.0.0.100")
	began := time.Now()
	want(t, "DECLINE", l.machine(1).decline("10.0.0.100"), "done")
	for tick := time.Tick(50 * time.Millisecond); l.machine(2).selects("10.0.0.100").String() != "ack 10.0.0.100"; <-tick {
		if time.Since(began) > dhcptest.Timeout {
			t.Fatal("the quarantine has not ended")
		}
	}
	// The cluster stamps the DECLINE after it was sent, and its time never runs ahead of
	// this clock. So a slow machine can only make the quarantine longer.
	if lasted := time.Since(began); lasted < times.Quarantine {
		t.Fatalf("the quarantine lasted only %s", lasted)
	}
}

func TestAFormerAddressThatIsNowReservedToAnother(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	m := l.machine(1)
	m.bind("10.0.0.100")
	want(t, "RELEASE", m.release("10.0.0.100"), "done")
	l.Reserve("10.0.0.100", mac(2))
	want(t, "REQUESTs", []any{m.selects("10.0.0.100"), m.reboot("10.0.0.100"), m.renew("10.0.0.100"), m.rebind("10.0.0.100")},
		"[nak nak nak nak]")
	l.machine(2).bind("10.0.0.100")
}

func TestReleaseFreesOnlyTheMachinesOwnLease(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	l.machine(1).bind("10.0.0.100")
	want(t, "another's RELEASE", l.machine(2).release("10.0.0.100"), unknownMachine)
	want(t, "RELEASE", l.machine(1).release("10.0.0.100"), "done")
	l.WantUsage("web", 0, 0)
	want(t, "DISCOVER", l.machine(2).discover(asking("10.0.0.100")), "offer 10.0.0.100")
}

func TestWhatTheCloudAllocated(t *testing.T) {
	t.Parallel()
	l := start(t, &allotv1.Subnet{Name: "web", Cidr: "10.0.0.0/24", Network: "lan"})
	m := l.machine(1)
	want(t, "before it has anything", m.discover(), unknownMachine)
	l.Allocate("10.0.0.20", mac(1))
	want(t, "its name", m.bind("10.0.0.20").message.HostName(), "vm")
	want(t, "RELEASE", m.release("10.0.0.20"), "done")
	want(t, "DECLINE", m.decline("10.0.0.20"), "done")
	if held := l.Holder("10.0.0.20"); held.GetOwner() != "vm" || held.GetExpireTime() != nil {
		t.Fatalf("the allocation is now %v", held)
	}

	m.bind("10.0.0.20")
	l.Release("10.0.0.20")
	want(t, "a renewal after the cloud's release", m.renew("10.0.0.20"), "nak")
	l.WantUsage("web", 0, 1)
}

func TestSeveralSubnetsOnALink(t *testing.T) {
	t.Parallel()
	second := dhcptest.Dynamic("second", "10.1.0.0/24", "10.1.0.100")
	first := dhcptest.Dynamic("first", "10.2.0.0/25", "10.2.0.100")
	first.Priority = -1
	rack := dhcptest.Dynamic("rack", "10.3.0.0/24")
	rack.HostSelector = map[string]string{"rack": "3"}
	l := start(t, &allotv1.Subnet{Name: "static", Cidr: "10.0.0.0/24", Network: "lan"}, second, first, rack)

	want(t, "the first mask", l.machine(1).bind("10.2.0.100").message.SubnetMask(), "ffffff80")
	want(t, "the second router", l.machine(2).bind("10.1.0.100").message.Router(), "[10.1.0.1]")
	if got := l.machine(3).discover(); got.message != nil {
		t.Fatalf("a full link answered %v", got)
	}
	l.machine(1, via("10.3.0.1")).bind("10.3.0.2")
	l.serves = []string{"10.3.0.0/24"}
	l.machine(4).bind("10.3.0.3")
}

func TestInform(t *testing.T) {
	t.Parallel()
	l := start(t, web())
	ack := l.machine(1).send(dhcpv4.MessageTypeInform, false, from("10.0.0.7"))
	want(t, "INFORM", ack, "ack")
	want(t, "it goes to", ack.out.To, "10.0.0.7:68")
	want(t, "the router", ack.message.Router(), "[10.0.0.1]")
	want(t, "it has a lease time", ack.message.Options.Has(dhcpv4.OptionIPAddressLeaseTime), "false")
	want(t, "from another link", l.machine(1).send(dhcpv4.MessageTypeInform, false, from("192.0.2.7")), unknownLink)
	l.WantUsage("web", 0, 0)
}
