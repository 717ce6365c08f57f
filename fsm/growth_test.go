package fsm

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func called(name string) record.Meta { return record.Meta{Name: name} }

func growingNetwork(name string, rule record.NetworkGrowth) *command.Create[record.Network] {
	return &command.Create[record.Network]{Spec: record.Network{Meta: called(name), Growth4: &rule}}
}

func growingBlock(name string, rule record.Growth) *command.CreateBlock {
	return &command.CreateBlock{Block: record.Block{Meta: called(name), Growth: &rule}}
}

func blockUnder(name, cidr, driver string) *command.CreateBlock {
	op := blockOf(name, cidr)
	op.Block.Driver, op.MaySetDriver = driver, true
	return op
}

func carveOf(name, block string, bits uint8) *command.CreateSubnet {
	return &command.CreateSubnet{Subnet: record.Subnet{Meta: called(name)}, Block: block, Bits: bits}
}

func dropOf(subnet string) *command.DeleteSubnet {
	return &command.DeleteSubnet{Subnet: record.Ref{Name: subnet}}
}

func onLAN(owner string, count uint16) *command.Allocate {
	return &command.Allocate{Network: "lan", Owner: owner, Count: count}
}

func onHost(owner, host string) *command.Allocate {
	return &command.Allocate{Network: "lan", Owner: owner, Host: host}
}

func hostOf(name string) command.Operation {
	return &command.Update[record.Host]{Spec: record.Host{Meta: called(name)}, OrCreate: true}
}

// bySite is a rule whose subnets have five addresses to give.
func bySite() record.NetworkGrowth {
	return record.NetworkGrowth{Growth: record.Growth{From: "site", Bits: 29}}
}

// growingLAN has the block "site", and the network "lan" that grows from it.
func growingLAN(t *testing.T, edits ...func(*record.NetworkGrowth)) *harness {
	h, rule := newHarness(t), bySite()
	for _, edit := range edits {
		edit(&rule)
	}
	h.ok(blockOf("site", "10.0.0.0/24"))
	h.ok(growingNetwork("lan", rule))
	return h
}

func perHost(rule *record.NetworkGrowth) { rule.PerHost = true }

func keeping(count uint64) func(*record.NetworkGrowth) {
	return func(rule *record.NetworkGrowth) { rule.KeepFree.Count = count }
}

func (h *harness) lan(host string) record.Grower {
	return record.Grower{Space: h.view().SpaceID, Network: "lan", Family: 4, Host: host}
}

func (h *harness) grower(block string) record.Grower {
	return record.Grower{Space: h.view().SpaceID, Block: block}
}

// own applies an operation as the leader sends it.
func (h *harness) own(op command.Operation) *command.Result {
	h.t.Helper()
	caller := h.scope
	defer func() { h.scope = caller }()
	h.scope = command.Internal("", op).Scope
	return h.ok(op)
}

func (h *harness) shrinks(want bool, g record.Grower, cidr string) {
	h.t.Helper()
	if got := !h.own(&command.Shrink{For: g, Prefix: prefix(cidr)}).Repeated; got != want {
		h.t.Fatalf("%s gave back %s: %t, want %t", g, cidr, got, want)
	}
}

// hasSubnets checks the prefixes of all subnets, each with its own host if it has one, and that the state outlasts a snapshot.
func (h *harness) hasSubnets(want string) {
	h.t.Helper()
	checkDerived(h.t, h.Freeze())
	var got []string
	for _, family := range []record.Family{4, 6} {
		for n := range h.state.SubnetsOverlapping(h.view().SpaceID, family.Everything()) {
			got = append(got, strings.TrimSuffix(n.Prefix.String()+"@"+n.OwnHost(), "@"))
		}
	}
	if strings.Join(got, " ") != want {
		h.t.Fatalf("the subnets are %q, want %q", got, want)
	}
}

// hasBlock checks a block's prefixes and then its grown ones.
func (h *harness) hasBlock(name, want string) {
	h.t.Helper()
	checkDerived(h.t, h.Freeze())
	b := granted(h.view().GetBlock(name))
	if got := fmt.Sprint(b.Prefixes, b.Grown); got != want {
		h.t.Fatalf("block %q has %s, want %s", name, got, want)
	}
}

func TestAnAllocationGrowsBothFamiliesByTheTemplate(t *testing.T) {
	h := newHarness(t)
	h.ok(blockOf("site", "10.0.0.0/24"))
	h.ok(blockOf("site6", "fd00::/48"))
	rule := bySite()
	rule.Labels, rule.Options, rule.Cooldown = record.Labels{{Key: "k", Value: "v"}}, &record.Options{MTU: 9000}, time.Minute
	create := growingNetwork("lan", rule)
	create.Spec.Growth6 = &record.NetworkGrowth{Growth: record.Growth{From: "site6", Bits: 64}, NoGateway: true}
	if h.ok(create); !h.ok(create).Repeated {
		t.Error("the same network again is no repeat")
	}
	before := h.Revision()
	if got := h.gives("10.0.0.2 fd00::1", onLAN("a", 1)).Revision; got != before+1 {
		t.Errorf("it took the revisions from %d to %d", before, got)
	}
	for _, c := range h.LastChanges() {
		if _, subnet := c.After.(*record.Subnet); subnet != (c.Operation == record.Grow) {
			t.Errorf("the change to %v has the operation %q", c.After, c.Operation)
		}
	}
	n := granted(h.view().GetSubnet(record.Ref{Name: "lan-10-0-0-0"}))
	if got := fmt.Sprintln(n.Grown, n.Labels[0].Value, n.Options.MTU, n.Cooldown, n.Gateway); got != "true v 9000 1m0s 10.0.0.1\n" {
		t.Errorf("the subnet has %s", got)
	}
	h.restart()
	h.ok(onLAN("b", 12))
	h.hasSubnets("10.0.0.0/29 10.0.0.8/29 10.0.0.16/29 fd00::/64")
}

func TestARequestThatGrowthCannotMeetGrowsNothing(t *testing.T) {
	h := growingLAN(t, func(rule *record.NetworkGrowth) { rule.Max = 2 })
	h.ok(onLAN("a", 3))
	h.refused("SUBNET_FULL", &command.Allocate{Network: "lan", Owner: "b", Count: 6, Contiguous: true})
	if message := h.refused("SUBNET_FULL", onLAN("b", 8)); !strings.Contains(message, "growMax") {
		t.Errorf("the refusal is %q", message)
	}
	h.gives("10.0.0.10 10.0.0.11 10.0.0.12", &command.Allocate{Network: "lan", Owner: "b", Count: 3, Contiguous: true})
	h.refused("SUBNET_FULL", &command.Allocate{Subnet: record.Ref{Name: "lan-10-0-0-0"}, Owner: "c", Count: 3})

	h = growingLAN(t)
	if message := h.refused("SUBNET_FULL", onLAN("a", 161)); !strings.Contains(message, `block "site" has no free /29`) {
		t.Errorf("the refusal is %q", message)
	}
	h.ok(onLAN("a", 160))
}

func TestAGrownSubnetWhoseNameIsTakenGetsAnother(t *testing.T) {
	h := growingLAN(t)
	h.subnet("lan-10-0-0-0", "192.0.2.0/24")
	h.gives("10.0.0.2", onLAN("a", 1))
}

func TestAClaimGrowsTheRoomThatItWaitsFor(t *testing.T) {
	claim := func(owner string) command.Operation {
		spec := record.Claim{Holder: record.Holder{Owner: owner}, Network: "lan", Count: 4}
		return &command.CreateClaim{Spec: spec, BindWithin: time.Hour}
	}
	h := growingLAN(t)
	h.ok(claim("a"))
	h.ok(claim("b"))
	h.shrinks(false, h.lan(""), "10.0.0.8/29")
	h.hasSubnets("10.0.0.0/29 10.0.0.8/29")

	h = growingLAN(t, perHost)
	h.ok(hostOf("h1"))
	h.ok(claim("a"))
	h.hasSubnets("")
	h.ok(&command.BindClaim{Owner: "a", Host: "h1"})
	h.hasSubnets("10.0.0.0/29@h1")
}

func TestAddingAFamilyGrowsItsFirstSubnet(t *testing.T) {
	h := growingLAN(t)
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: called("six"), Prefix: prefix("fd00::/64"), Network: "lan"}})
	h.ok(&command.Allocate{Network: "lan", Owner: "a", Family: 6})
	h.gives("10.0.0.2", &command.AddFamily{Network: "lan"})
}

func TestEachHostGrowsSubnetsThatFollowIt(t *testing.T) {
	h := growingLAN(t, perHost, func(rule *record.NetworkGrowth) { rule.Max = 1 })
	h.scope.Admin = true
	h.ok(hostOf("h1"))
	h.ok(hostOf("h2"))
	h.refused("NO_SUBNET_FOR_HOST", onLAN("a", 1))
	h.refused("HOST_NOT_FOUND", onHost("a", "h9"))
	h.gives("10.0.0.2", onHost("a", "h1"))
	h.gives("10.0.0.10", onHost("b", "h2"))
	h.refused("SUBNET_FULL", &command.Allocate{Network: "lan", Owner: "c", Host: "h1", Count: 5})

	undo := h.undoOf(renaming("host", "h1", "h3"))
	h.hasSubnets("10.0.0.0/29@h3 10.0.0.8/29@h2")
	h.gives("10.0.0.3", onHost("c", "h3"))
	h.ok(undo)
	h.hasSubnets("10.0.0.0/29@h1 10.0.0.8/29@h2")

	h.ok(&command.Release{Owner: "b"})
	h.shrinks(false, h.lan("h2"), "10.0.0.8/29")
	h.ok(&command.Delete[record.Host]{Name: "h2"})
	h.shrinks(false, h.lan("h1"), "10.0.0.8/29")
	if _, idle := h.Freeze().SurveyGrowth(); len(idle) != 1 || idle[0].For != h.lan("h2") {
		t.Errorf("the survey finds %v idle", idle)
	}
	h.shrinks(true, h.lan("h2"), "10.0.0.8/29")
	h.hasSubnets("10.0.0.0/29@h1")
}

func TestGrowKeepsEnoughFreeAndShrinkLeavesIt(t *testing.T) {
	h := growingLAN(t, keeping(6))
	grow := &command.Grow{For: h.lan("")}
	if short, _ := h.Freeze().SurveyGrowth(); !slices.Equal(short, []record.Grower{grow.For}) {
		t.Fatalf("the survey finds %v short", short)
	}
	if !h.own(grow).Created || h.own(grow).Created {
		t.Error("only the first Grow should have grown")
	}
	h.shrinks(false, grow.For, "10.0.0.8/29")
	h.ok(onLAN("a", 5))
	h.own(grow)
	h.hasSubnets("10.0.0.0/29 10.0.0.8/29 10.0.0.16/29")
	h.shrinks(false, grow.For, "10.0.0.16/29")
	h.ok(&command.Release{Owner: "a"})
	h.shrinks(true, grow.For, "10.0.0.16/29")
	if short, _ := h.Freeze().SurveyGrowth(); len(short) > 0 {
		t.Errorf("after shrinking, %v must grow", short)
	}
	grow.For.Family = 200
	h.own(grow)
	h.hasSubnets("10.0.0.0/29 10.0.0.8/29")
}

func TestOnlyWhatWasGrownAndIsEmptyGoesBack(t *testing.T) {
	h := growingLAN(t, func(rule *record.NetworkGrowth) { rule.Cooldown = time.Minute })
	h.ok(onLAN("a", 10))
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: called("own"), Prefix: prefix("10.0.0.128/29"), Network: "lan"}})
	h.shrinks(false, h.lan(""), "10.0.0.128/29")
	h.shrinks(false, h.lan(""), "10.0.0.8/29")
	h.ok(&command.Release{Owner: "a"})
	h.shrinks(false, h.lan(""), "10.0.0.8/29")
	h.advance(2 * time.Minute)
	for _, kept := range []record.Reservation{
		{Holder: record.Holder{Owner: "r"}, Address: addr("10.0.0.11")},
		{Holder: record.Holder{Owner: "r"}, Address: addr("10.0.0.11"), Last: addr("10.0.0.12")},
	} {
		undo := h.undoOf(&command.CreateReservation{Spec: kept})
		h.shrinks(false, h.lan(""), "10.0.0.8/29")
		h.ok(undo)
	}
	h.ok(dropOf("own"))
	h.shrinks(true, h.lan(""), "10.0.0.8/29")
	h.shrinks(false, h.lan(""), "10.0.0.0/29")
	h.ok(&command.Delete[record.Network]{Name: "lan"})
	h.hasSubnets("")
}

func TestNothingGrowsOrShrinksWhileTheClusterIsPaused(t *testing.T) {
	h := growingLAN(t)
	h.ok(onLAN("a", 10))
	h.ok(&command.Release{Owner: "a"})
	h.ok(growingNetwork("other", record.NetworkGrowth{Growth: record.Growth{From: "site", Bits: 29, KeepFree: record.Amount{Count: 1}}}))
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.shrinks(false, h.lan(""), "10.0.0.8/29")
	h.refused("ALLOCATION_PAUSED", &command.Grow{For: record.Grower{Space: h.view().SpaceID, Network: "other", Family: 4}})
	h.refused("ALLOCATION_PAUSED", &command.Allocate{Network: "other", Owner: "a"})
	h.ok(new(command.Resume))
	h.shrinks(true, h.lan(""), "10.0.0.8/29")
}

func TestASubnetThatIsPassedOverStaysIdle(t *testing.T) {
	h := growingLAN(t)
	h.ok(onLAN("a", 15))
	h.ok(&command.Release{Owner: "a"})
	h.reopen(h.Freeze(), query.Reopening{}, nil) // Now the first subnets are in doubt, and are tried in vain.
	h.ok(new(command.Resume))
	_, before := h.Freeze().SurveyGrowth()
	h.ok(onLAN("b", 1))
	_, after := h.Freeze().SurveyGrowth()
	if len(after) != 2 || after[0] != before[0] || after[1] != before[1] {
		t.Fatalf("the idle subnets were %v, and are %v; want the first two as they were", before, after)
	}
}

func TestARuleIsCheckedAsItIsWrittenAndKeepsWhatItNames(t *testing.T) {
	h := growingLAN(t)
	h.ok(blockOf("site6", "fd00::/48"))
	for _, rule := range []record.Growth{
		{Bits: 29}, {From: "site"}, {From: "site", Bits: 20}, {From: "site", Bits: 33}, {From: "site6", Bits: 64},
		{From: "site", Bits: 29, KeepFree: record.Amount{Bits: 8}}, {From: "site", Bits: 29, KeepFree: record.Amount{Bits: 64}},
	} {
		if r := h.send("", growingNetwork("bad", record.NetworkGrowth{Growth: rule})); r.Err == nil || r.Err.Code != record.Invalid {
			t.Errorf("%+v gave %v", rule, r.Err)
		}
	}
	h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: called("p"), LastOctets: []byte{2}}})
	set := func(rule record.NetworkGrowth, field string) command.Operation {
		return &command.Update[record.Network]{Spec: growingNetwork("lan", rule).Spec, Fields: []string{"ipv4_growth." + field}}
	}
	frozen := h.Freeze()
	was := describeState(frozen)
	if h.ok(set(record.NetworkGrowth{Policy: "p"}, "grow_policy")); describeState(frozen) != was {
		t.Error("an update changed a frozen state")
	}
	h.ok(renaming("block", "site", "campus"))
	h.ok(renaming("policy", "p", "q"))
	h.refused("IN_USE", &command.DeleteBlock{Name: "campus"})
	h.refused("IN_USE", &command.Delete[record.Policy]{Name: "q"})
	h.restart()
	h.gives("10.0.0.3", onLAN("a", 1))
	undo := h.undoOf(set(record.NetworkGrowth{}, "grow_from"))
	h.refused("SUBNET_FULL", onLAN("b", 5))
	h.ok(undo)
	h.ok(onLAN("b", 5))
	h.ok(&command.Release{Owner: "b"})
	h.ok(renaming("network", "lan", "wan"))
	h.shrinks(true, record.Grower{Space: h.view().SpaceID, Network: "wan", Family: 4}, "10.0.0.8/29")
	h.ok(&command.Release{Owner: "a"})
	h.ok(&command.Delete[record.Network]{Name: "wan"})
	h.hasSubnets("")
}

// nestedBlocks has "site", which grows from "land", which grows from "world".
func nestedBlocks(t *testing.T) *harness {
	h := newHarness(t)
	h.ok(blockOf("world", "10.0.0.0/16"))
	h.ok(growingBlock("land", record.Growth{From: "world", Bits: 24}))
	h.ok(growingBlock("site", record.Growth{From: "land", Bits: 24, Max: 2}))
	return h
}

func TestBlocksGrowThroughEachOtherAndShrinkInTurn(t *testing.T) {
	h := nestedBlocks(t)
	h.ok(carveOf("a", "site", 24))
	h.ok(carveOf("b", "site", 25))
	h.ok(carveOf("large", "site", 22))
	for _, name := range []string{"site", "land"} {
		h.hasBlock(name, "[10.0.0.0/23 10.0.4.0/22] [10.0.1.0/24 10.0.4.0/22]")
	}
	h.refused("BLOCK_FULL", carveOf("c", "site", 24))
	if h.ok(growingBlock("site", record.Growth{From: "land", Bits: 24, Max: 2})).Created {
		t.Error("a block that has grown is not what its request made")
	}

	h.shrinks(false, h.grower("site"), "10.0.1.0/24")
	h.ok(&command.Allocate{Owner: "x", Subnet: record.Ref{Name: "b"}})
	h.ok(&command.Release{Owner: "x", Quarantine: time.Minute})
	h.ok(dropOf("a"))
	h.ok(dropOf("b"))
	h.shrinks(false, h.grower("site"), "10.0.0.0/24")
	h.shrinks(false, h.grower("site"), "10.0.1.0/24")
	h.advance(2 * time.Minute)
	h.shrinks(false, h.grower("land"), "10.0.1.0/24")
	h.shrinks(true, h.grower("site"), "10.0.1.0/24")
	h.shrinks(true, h.grower("land"), "10.0.1.0/24")
	h.hasBlock("land", "[10.0.0.0/24 10.0.4.0/22] [10.0.4.0/22]")

	h.ok(dropOf("large"))
	h.ok(&command.UpdateBlock{Block: record.Block{Meta: called("site")}, Remove: []netip.Prefix{prefix("10.0.0.0/24")}})
	h.shrinks(false, h.grower("site"), "10.0.4.0/22")
}

func TestABlockKeepsEnoughFree(t *testing.T) {
	h := nestedBlocks(t)
	h.ok(&command.UpdateBlock{
		Block: growingBlock("land", record.Growth{KeepFree: record.Amount{Bits: 23}}).Block, Fields: []string{"growth.keep_free"},
	})
	h.own(&command.Grow{For: h.grower("land")})
	h.hasBlock("land", "[10.0.0.0/23 10.0.2.0/24] [10.0.1.0/24 10.0.2.0/24]")
	h.shrinks(false, h.grower("land"), "10.0.2.0/24")
	h.ok(&command.DeleteBlock{Name: "site"})
	h.shrinks(true, h.grower("land"), "10.0.2.0/24")
	h.shrinks(false, h.grower("land"), "10.0.1.0/24")
}

// farSite has "site", which has 10.0.0.0/24 and grows through the driver "far".
func farSite(t *testing.T, keepFree uint64) *harness {
	h := newHarness(t)
	h.driver("far")
	h.ok(blockUnder("world", "10.0.0.0/16", "far"))
	rule := record.Growth{From: "world", Bits: 24, KeepFree: record.Amount{Count: keepFree}}
	h.ok(grants(h.ok(growingBlock("site", rule)), "10.0.0.0/24"))
	return h
}

func TestEachPieceThatADriverGrantsGoesBackByItself(t *testing.T) {
	h := farSite(t, 600)
	pending := h.own(&command.Grow{For: h.grower("site")})
	if got := h.state.Intents.Min().Calls[0].Request.For; got != h.grower("site") {
		t.Errorf("the question is for %v", got)
	}
	h.ok(renaming("block", "site", "campus"))
	h.restart()
	if r := h.own(grants(pending, "10.0.1.0/24")); !r.Created || r.Intent != 0 {
		t.Fatalf("what it had been granted waits for more: %+v", r)
	}
	h.own(grants(h.own(&command.Grow{For: h.grower("campus")}), "10.0.2.0/24"))
	h.ok(grants(h.ok(carveOf("wide", "campus", 22)), "10.0.4.0/22"))
	h.hasBlock("campus", "[10.0.0.0/23 10.0.2.0/24 10.0.4.0/22] [10.0.1.0/24 10.0.2.0/24 10.0.4.0/22]")
	inUse := slices.Collect(h.Freeze().RangesInUse("far"))
	if len(inUse) != 4 || slices.ContainsFunc(inUse, func(u record.RangeInUse) bool { return u.Key == "" }) {
		t.Errorf("in use are %+v", inUse)
	}
	h.ok(dropOf("wide"))
	h.shrinks(true, h.grower("campus"), "10.0.2.0/24")
	h.owes("10.0.2.0/24")
	undo := h.undoOf(&command.DeleteBlock{Name: "campus"})
	h.owes("10.0.0.0/24 10.0.1.0/24 10.0.2.0/24 10.0.4.0/22")
	h.ok(grants(h.ok(undo), "10.0.0.0/24", "10.0.1.0/24", "10.0.4.0/22"))
	h.owes("10.0.2.0/24")
}

func TestOneGrowthServesAllWhoWaitForIt(t *testing.T) {
	h := farSite(t, 0)
	h.ok(carveOf("filler", "site", 24))
	h.ok(growingNetwork("lan", bySite()))
	h.fails("DRIVER_UNAVAILABLE", grants(h.ok(onLAN("x", 1)), "silence"))
	h.fails("DRIVER_DRIFT", grants(h.ok(onLAN("x", 1)), "10.0.0.0/24"))
	shared := func(pending *command.Result) *command.Answer {
		op := grants(pending, "full")
		op.Replies[0].Shared = true
		return op
	}
	a, b, c := h.ok(onLAN("a", 1)), h.ok(onLAN("b", 1)), h.ok(onLAN("c", 1))
	if a = h.ok(shared(a)); a.Intent == 0 {
		t.Fatal("a request that still lacks room did not ask again")
	}
	h.gives("10.0.1.2", grants(a, "10.0.1.0/24"))
	if !slices.ContainsFunc(h.LastChanges(), func(c record.Change) bool { return c.Operation == record.Grow }) {
		t.Error("the answer's changes do not tell of growth")
	}
	h.gives("10.0.1.3", shared(b))
	h.gives("10.0.1.4", grants(c, "10.0.2.0/24"))
	h.owes("10.0.2.0/24 invalid Prefix")
	h.hasBlock("site", "[10.0.0.0/23] [10.0.1.0/24]")
}

func TestAScopedTokenSetsOffOnlyGrowthThatItCanUse(t *testing.T) {
	for scope, may := range map[string]bool{
		"network=lan": true, "owner=a": true, "block=site": true, "block=world": true, "subnet=lan-10-0-0-0": false,
	} {
		h := nestedBlocks(t)
		h.ok(growingNetwork("lan", record.NetworkGrowth{Growth: record.Growth{From: "site", Bits: 24}}))
		h.ok(onLAN("x", 253))
		s := h.limited(scope)
		if !may {
			s.refused("SUBNET_FULL", onLAN("a", 1))
			continue
		}
		s.gives("10.0.1.2", onLAN("a", 1))
		s.ok(s.undoOfLast())
		h.hasBlock("land", "[10.0.0.0/23] [10.0.1.0/24]")
	}

	h := nestedBlocks(t)
	h.ok(growingNetwork("lan", bySite()))
	h.limited("network=lan").refused("BLOCK_NOT_FOUND", &command.Update[record.Network]{
		Spec:   growingNetwork("lan", record.NetworkGrowth{Growth: record.Growth{From: "world"}}).Spec,
		Fields: []string{"ipv4_growth.grow_from"},
	})
	h.limited("block=site").refused("BLOCK_NOT_FOUND", &command.UpdateBlock{
		Block: growingBlock("site", record.Growth{}).Block, Fields: []string{"growth.grow_max"},
	})
}

func TestInThePublicSpaceARuleActsForItsOwner(t *testing.T) {
	h := newHarness(t)
	admin, red := query.Scope{Tenant: "ops", Space: record.Public, Admin: true}, query.Scope{Tenant: "red", Space: record.Public}
	h.scope = admin
	site := blockOf("site", "10.0.0.0/24")
	site.Block.Shared, site.Block.TenantQuota = true, record.Amount{Count: 8}.In(4)
	h.ok(site)
	h.ok(blockOf("closed", "10.1.0.0/24"))
	common := growingNetwork("lan", record.NetworkGrowth{Growth: record.Growth{From: "closed", Bits: 29, Max: 1}})
	common.Spec.Shared = true
	h.ok(common)

	h.scope = red
	h.refused("BLOCK_NOT_FOUND", growingNetwork("reds", *common.Spec.Growth4))
	h.ok(growingNetwork("reds", bySite()))
	h.gives("10.0.0.2", &command.Allocate{Network: "reds", Owner: "a"})
	h.refused("QUOTA_EXCEEDED", &command.Allocate{Network: "reds", Owner: "b", Count: 5})
	h.ok(&command.UpdateSubnet{
		Subnet: record.Ref{Name: "reds-10-0-0-0"}, Spec: record.Subnet{Network: "lan", Grown: true}, Fields: []string{"network", "grown"},
	})

	h.scope = query.Scope{Tenant: "blue", Space: record.Public}
	h.refused("NETWORK_NOT_FOUND", &command.Allocate{Network: "reds", Owner: "a"})
	h.limited("owner=a").gives("10.1.0.2", onLAN("a", 1))
	h.scope = admin
	if n := granted(h.view().GetSubnet(record.Ref{Name: "lan-10-1-0-0"})); !n.Shared {
		t.Errorf("the subnet is for %+v", n.Access)
	}
	h.hasSubnets("10.0.0.0/29 10.1.0.0/29")
}

func TestAnUndoLeavesGrowthToItsRule(t *testing.T) {
	h := nestedBlocks(t)
	label := h.undoOf(&command.UpdateBlock{
		Block: record.Block{Meta: record.Meta{Name: "site", Labels: record.Labels{{Key: "k"}}}}, Fields: []string{"labels"},
	})
	network := h.undoOf(growingNetwork("lan", record.NetworkGrowth{Growth: record.Growth{From: "site", Bits: 23}}))
	h.ok(h.undoOf(onLAN("a", 1)))
	h.hasSubnets("10.0.2.0/23")
	h.ok(&command.EndCooling{Tenant: record.Default})
	h.ok(network)
	h.hasSubnets("")
	h.ok(label)
	h.hasBlock("site", "[10.0.0.0/24 10.0.2.0/23] [10.0.2.0/23]")
	h.shrinks(true, h.grower("site"), "10.0.2.0/23")
	h.refused("CANNOT_UNDO", h.undoOfLast())
}
