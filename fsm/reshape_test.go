package fsm

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/record"
)

var web2 = record.Ref{Name: "web-2"}

// reversibly carries out an operation, which must take one revision, and then undoes and redoes it.
func (h *harness) reversibly(op command.Operation) *command.Result {
	h.t.Helper()
	before, revision := lasting(h.state), h.Freeze().Revision()
	result := h.ok(op)
	if result.Revision != revision+1 || len(h.lastRevisions()) != 1 {
		h.t.Fatalf("%T went from revision %d to %d", op, revision, result.Revision)
	}
	for _, want := range [][]string{before, lasting(h.state)} {
		checkLogged(h.t, h)
		checkDerived(h.t, h.Freeze())
		h.ok(h.undoOfLast())
		checkLasting(h.t, h, want, fmt.Sprintf("%T", op))
	}
	checkDerived(h.t, h.Freeze())
	return result
}

// plan makes a subnet with its default gateway, unless spec has another.
func (h *harness) plan(name, cidr string, spec record.Subnet) {
	h.t.Helper()
	spec.Name, spec.Prefix = name, prefix(cidr)
	h.ok(&command.CreateSubnet{Subnet: spec, DefaultGateway: !spec.Gateway.IsValid()})
}

func (h *harness) hold(address, owner string) {
	h.t.Helper()
	h.ok(&command.Allocate{Address: addr(address), Owner: owner})
}

func (h *harness) subnetNamed(name string) *record.Subnet {
	return granted(h.view().GetSubnet(record.Ref{Name: name})).Subnet
}

func printsAs(t failer, want string, values ...any) {
	t.Helper()
	if got := strings.TrimSpace(fmt.Sprintln(values...)); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func merging(names ...string) *command.MergeSubnets {
	op := new(command.MergeSubnets)
	for _, name := range names {
		op.Subnets = append(op.Subnets, record.Ref{Name: name})
	}
	return op
}

func route(to, via string) record.Route { return record.Route{Destination: prefix(to), Via: addr(via)} }

func TestASplitSendsAllToTheRightPartAndAMergeJoinsItAgain(t *testing.T) {
	h := newHarness(t)
	h.plan("web", "10.0.0.0/24", record.Subnet{
		Ranges: ranges("10.0.0.100-10.0.0.149"), Exclude: ranges("10.0.0.120-10.0.0.135"), Cooldown: time.Hour,
		Options: &record.Options{MTU: 9000, Routes: []record.Route{route("10.1.0.0/16", "10.0.0.1"), route("10.2.0.0/16", "10.0.0.200")}},
	})
	h.hold("10.0.0.5", "low")
	h.hold("10.0.0.200", "high")
	h.hold("10.0.0.140", "gone")
	h.ok(&command.Release{Owner: "gone"})
	h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "pinned"}, Address: addr("10.0.0.141")}})
	whole, held := *h.subnetNamed("web"), h.state.AllocationAt(h.view().SpaceID, addr("10.0.0.200"))

	parts := h.reversibly(&command.SplitSubnet{Subnet: web, Bits: 25}).Subnets
	for i, want := range []string{
		`subnet "web" (10.0.0.0/25) 10.0.0.1 [10.0.0.100-10.0.0.127] [10.0.0.120/29] 9000 [{10.1.0.0/16 10.0.0.1}] 1h0m0s`,
		`subnet "web-2" (10.0.0.128/25) 10.0.0.129 [10.0.0.128-10.0.0.149] [10.0.0.128/29] 9000 ` +
			`[{10.1.0.0/16 10.0.0.129} {10.2.0.0/16 10.0.0.200}] 1h0m0s`,
	} {
		n := parts[i]
		printsAs(t, want, n, n.Gateway, n.Ranges, n.Exclude, n.Options.MTU, n.Options.Routes, n.Cooldown)
	}
	h.usage(web, "126 1 0 105 20")
	h.usage(web2, "126 1 1 112 12")
	if now := granted(h.view().Lookup(held.Address)); !codec.Same(now.Allocations[0], held) || now.Subnets[0].Name != "web-2" {
		t.Errorf("the holder has %+v in %+v", now.Allocations[0], now.Subnets[0])
	}
	h.refused(record.ReasonAddressCooling, &command.Allocate{Address: addr("10.0.0.140"), Owner: "other"})
	h.gives("10.0.0.141", &command.Allocate{Subnet: web2, Owner: "pinned"})

	n := h.reversibly(merging("web", "web-2")).Subnet
	printsAs(t, fmt.Sprint(&whole, whole.Gateway, whole.Ranges, whole.Exclude, whole.Options),
		fmt.Sprint(n, n.Gateway, n.Ranges, n.Exclude, n.Options))
}

func TestAPartWithoutRangesChoosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		spec       record.Subnet
		noGateways bool
	}{"with a gateway": {}, "without": {noGateways: true}, "routed": {record.Subnet{UseEnds: true}, true}} {
		h := newHarness(t)
		c.spec.Ranges = ranges("10.0.0.10-10.0.0.19")
		h.plan("web", "10.0.0.0/24", c.spec)
		h.reversibly(&command.SplitSubnet{Subnet: web, Bits: 25, NoGateways: c.noGateways})
		if result := h.send("", &command.Allocate{Subnet: web2, Owner: "a"}); result.Err == nil {
			t.Errorf("%s: it chose %s", name, addressesOf(result.Holdings))
		}
		merge := merging("web", "web-2")
		merge.SettingsFrom = web
		if n := h.reversibly(merge).Subnet; !slices.Equal(n.Ranges, c.spec.Ranges) {
			t.Errorf("%s: after the merge it chooses from %v", name, n.Ranges)
		}
	}
}

func TestWhatAPolicyHasExcludedStaysExcluded(t *testing.T) {
	h := newHarness(t)
	ends := []alloc.OffsetRange{{Offset: 2, Length: 3}, {Offset: -3, Length: 2}}
	h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "ends"}, Offsets: ends}})
	h.plan("web", "10.0.0.0/24", record.Subnet{Policy: "ends"})
	h.hold("10.0.0.130", "a")
	split := &command.SplitSubnet{Subnet: web, Bits: 25}
	mentions(t, h.refused(record.ReasonWouldStrand, split), `"a"`, "excluded in 10.0.0.128/25")
	h.ok(&command.Release{Owner: "a"})
	h.reversibly(split)
	printsAs(t, "[10.0.0.125-10.0.0.126 10.0.0.130-10.0.0.132]", h.reversibly(merging("web", "web-2")).Subnet.Exclude)

	h.ok(&command.Update[record.Policy]{
		Spec:   record.Policy{Meta: record.Meta{Name: "ends"}, Offsets: []alloc.OffsetRange{{Offset: 200, Length: 2}}},
		Fields: []string{"offsets"},
	})
	printsAs(t, "[10.0.0.130-10.0.0.132 10.0.0.200/31]", h.reversibly(split).Subnets[1].Exclude)
}

func TestEachPartGetsAGateway(t *testing.T) {
	for _, c := range []struct {
		gateway, want string
		given         []netip.Addr
	}{
		{gateway: "10.0.0.1", want: "[10.0.0.1 10.0.0.65 10.0.0.129 10.0.0.193]"},
		{gateway: "10.0.0.254", want: "[10.0.0.62 10.0.0.126 10.0.0.190 10.0.0.254]"},
		{gateway: "10.0.0.100", want: "[10.0.0.1 10.0.0.100 10.0.0.129 10.0.0.193]"},
		{gateway: "192.0.2.1", want: "[192.0.2.1 192.0.2.1 192.0.2.1 192.0.2.1]"},
		{gateway: "10.0.0.1", given: []netip.Addr{addr("10.0.0.70")}, want: "[10.0.0.1 10.0.0.70 10.0.0.129 10.0.0.193]"},
	} {
		h := newHarness(t)
		h.plan("web", "10.0.0.0/24", record.Subnet{Gateway: addr(c.gateway)})
		var got []netip.Addr
		for _, n := range h.reversibly(&command.SplitSubnet{Subnet: web, Bits: 26, Gateways: c.given}).Subnets {
			got = append(got, n.Gateway)
		}
		printsAs(t, c.want, got)
	}
}

func TestASplitNamesWhomItWouldStrand(t *testing.T) {
	h := newHarness(t)
	h.plan("web", "10.0.0.0/24", record.Subnet{})
	h.hold("10.0.0.127", "last")
	h.hold("10.0.0.129", "second")
	h.hold("10.0.0.130", "safe")
	h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "first"}, Address: addr("10.0.0.128")}})
	message := h.refused(record.ReasonWouldStrand, &command.SplitSubnet{Subnet: web, Bits: 25})
	mentions(t, message, `"last"`, "broadcast address of 10.0.0.0/25", `"first"`, "network address of 10.0.0.128/25",
		`"second"`, "gateway of")
	if strings.Contains(message, "safe") {
		t.Error(message)
	}
	h.ok(&command.UpdateSubnet{Subnet: web, Spec: record.Subnet{UseEnds: true}, Fields: []string{"use_first_and_last"}})
	h.reversibly(&command.SplitSubnet{Subnet: web, Bits: 25, Gateways: []netip.Addr{addr("10.0.0.254")}})
}

func TestAMergeKeepsOldGatewaysReservedAndASplitTakesThemBack(t *testing.T) {
	h, old := newHarness(t), addr("10.0.0.200")
	h.plan("web", "10.0.0.0/25", record.Subnet{})
	h.plan("db", "10.0.0.128/25", record.Subnet{Gateway: old})
	h.ok(&command.Allocate{Address: old, Owner: "router", AllowGateway: true})
	h.ok(&command.Release{Owner: "router", Quarantine: time.Minute})
	printsAs(t, "[10.0.0.200]", h.reversibly(merging("web", "db")).Gateways)
	h.advance(time.Hour)
	h.refused(record.ReasonAddressReserved, &command.Allocate{Address: old, Owner: "a"})
	printsAs(t, "10.0.0.200", h.reversibly(&command.SplitSubnet{Subnet: web, Bits: 25}).Subnets[1].Gateway)
	h.usage(web2, "126 0 0 1 125")

	// A router keeps its address, and that stays reserved when it lets go.
	h.ok(&command.Allocate{Address: old, Owner: "router", AllowGateway: true})
	h.reversibly(merging("web", "web-2"))
	h.gives("10.0.0.200", &command.Release{Owner: "router"})
	h.refused(record.ReasonAddressReserved, &command.Allocate{Address: old, Owner: "a"})
}

func TestAMergeDropsNoSetting(t *testing.T) {
	h := newHarness(t)
	labels := func(key, value string) record.Meta {
		return record.Meta{Labels: record.Labels{{Key: key, Value: value}}}
	}
	h.plan("web", "10.0.0.0/25", record.Subnet{Meta: labels("a", "1"), Options: &record.Options{MTU: 9000, BootFile: "pxe"}})
	h.plan("db", "10.0.0.128/25", record.Subnet{Meta: labels("b", "2"), Cooldown: time.Hour, Options: &record.Options{BootFile: "pxe"}})
	h.plan("far", "10.0.1.0/25", record.Subnet{})
	h.refused(record.ReasonNotNeighbours, merging("db", "far"))
	op := merging("web", "db")
	mentions(t, h.refused(record.ReasonSettingsDiffer, op), "differ in cooldown, options.mtu;")
	op.Spec, op.Fields = record.Subnet{Meta: record.Meta{Name: "all"}, Cooldown: time.Minute}, []string{"cooldown"}
	mentions(t, h.refused(record.ReasonSettingsDiffer, op), "differ in options.mtu;")
	op.SettingsFrom = web
	n := h.reversibly(op).Subnet
	printsAs(t, `subnet "all" (10.0.0.0/24) 1m0s 9000 pxe map[a:1 b:2]`, n, n.Cooldown, n.Options.MTU, n.Options.BootFile, n.Labels.Map())
}

func TestAMergeKeepsMACsApartAndRoutesFew(t *testing.T) {
	h := newHarness(t)
	for i, name := range []string{"web", "db"} {
		options := new(record.Options)
		for j := range record.MaxRoutes {
			options.Routes = append(options.Routes, route(fmt.Sprintf("172.16.%d.%d/32", i, j), fmt.Sprintf("10.0.%d.9", i)))
		}
		h.plan(name, fmt.Sprintf("10.0.%d.0/24", i), record.Subnet{Options: options})
		h.ok(&command.Allocate{Subnet: record.Ref{Name: name}, Owner: name, Details: record.Details{MAC: record.MAC{2}}})
	}
	op := merging("web", "db")
	h.refused(record.ReasonTooMany, op)
	op.Fields = []string{"options.routes"}
	h.refused(record.ReasonMACInUse, op)
}

func TestAReshapingIsNotUndoneUnderALaterHolder(t *testing.T) {
	h := newHarness(t)
	h.plan("web", "10.0.0.0/25", record.Subnet{})
	h.plan("db", "10.0.0.128/25", record.Subnet{})
	undo := h.undoOf(merging("web", "db"))
	h.hold("10.0.0.127", "between")
	h.hold("10.0.0.140", "later")
	mentions(t, h.refused(record.ReasonWouldStrand, undo), `"between"`)
	h.ok(&command.Release{Owner: "between"})
	h.ok(undo)
	h.usage(record.Ref{Name: "db"}, "126 1 0 1 124")
}
