package fsm

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
)

var far = record.Ref{Name: "far"}

func (h *harness) driver(name string) {
	h.ok(&command.Create[record.Driver]{Spec: record.Driver{Meta: record.Meta{Name: name}, URLs: []string{"u"}, Client: name}})
}

// grants answers an intent with prefixes, "full" or "silence".
func grants(pending *command.Result, replies ...string) *command.Answer {
	op := &command.Answer{Intent: pending.Intent}
	for _, text := range replies {
		switch text {
		case "full":
			op.Replies = append(op.Replies, record.DriverReply{Refusal: record.Exhausted.Errorf(record.ReasonSubnetFull, "full")})
		case "silence":
			op.Replies = append(op.Replies, record.DriverReply{Refusal: record.Unavailable.Errorf(record.ReasonDriverUnavailable,
				"silence"), InDoubt: true})
		default:
			op.Replies = append(op.Replies, record.DriverReply{Prefix: prefix(text)})
		}
	}
	return op
}

func drivenHarness(t *testing.T, spec record.Subnet) *harness {
	h := newHarness(t)
	h.driver("far")
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "lan"}}})
	spec.Name, spec.Prefix, spec.Driver = "far", prefix("10.0.0.0/24"), "far"
	h.ok(&command.CreateSubnet{Subnet: spec, DefaultGateway: true, MaySetDriver: true})
	return h
}

// owes checks what the driver must be told to release, after a restart.
func (h *harness) owes(want string) {
	h.t.Helper()
	h.restart()
	var lots []string
	for _, g := range h.Freeze().PendingReleases("far", "", 100) {
		lots = append(lots, g.String())
	}
	if slices.Sort(lots); strings.Join(lots, " ") != want {
		h.t.Fatalf("owes %q, want %q", lots, want)
	}
}

func (h *harness) fails(reason string, op *command.Answer) {
	h.t.Helper()
	if result := h.send("", op); result.Err == nil || result.Err.Reason != reason {
		h.t.Fatalf("got %+v, want %s", result, reason)
	}
}

func TestADriverDecidesAndIsToldOfTheRelease(t *testing.T) {
	h := drivenHarness(t, record.Subnet{Cooldown: time.Minute})
	request := &command.Allocate{Subnet: far, Owner: "a", Count: 2}
	pending := h.ok(request)
	h.usage(far, "254 0 0 1 253")
	h.restart()
	h.gives("10.0.0.9 10.0.0.77", grants(pending, "10.0.0.77/32", "10.0.0.9/32"))
	h.gives("10.0.0.9 10.0.0.77", request)

	h.ok(&command.Release{Owner: "a"})
	h.owes("")
	h.gives("10.0.0.9", &command.Allocate{Subnet: far, Owner: "a"}) // It cools down, so the driver still holds it.
	h.advance(2 * time.Minute)
	h.owes("10.0.0.77")
	h.ok(&command.Released{Driver: "far", Keys: []string{h.Freeze().PendingReleases("far", "", 1)[0].Key}})
	h.owes("")
}

func TestTheFirstAnswerStands(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	pending := h.ok(&command.Allocate{Subnet: far, Owner: "a"})
	for _, reply := range []string{"10.0.0.5/32", "silence"} {
		must(h.Apply(h.entry(grants(pending, reply).Command().Encode())))
		if got := addressesOf(must(h.AwaitAnswer(t.Context(), pending.Intent)).Holdings); got != "10.0.0.5" {
			t.Fatalf("after %s the outcome has %q", reply, got)
		}
	}
	h.owes("")
}

func TestALargeAnswerKeepsItsLabelsAndItsIntentIsChargedToTheTenant(t *testing.T) {
	h := drivenHarness(t, record.Subnet{Options: &record.Options{MTU: 9000}})
	before := h.state.FootprintOf(record.Default).Bytes
	pending := h.ok(&command.Allocate{Subnet: far, Owner: "a", Count: 3, Details: record.Details{Labels: heavy(0)}})
	if charged := h.state.FootprintOf(record.Default).Bytes - before; charged < 8000 {
		t.Errorf("the intent is charged as %d bytes", charged)
	}
	must(h.Apply(h.entry(grants(pending, "10.0.0.5/32", "10.0.0.6/32", "10.0.0.7/32").Command().Encode())))
	if got := must(h.AwaitAnswer(t.Context(), pending.Intent)).Holdings; !slices.Equal(got.Allocations[2].Labels, heavy(0)) ||
		got.Subnets[0].Options == nil {
		t.Errorf("the outcome has %d labels, and options %v", len(got.Allocations[2].Labels), got.Subnets[0].Options)
	}
}

func TestWhatAFailedRequestWasGrantedGoesBack(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	h.fails("SUBNET_FULL", grants(h.ok(&command.Allocate{Subnet: far, Owner: "a", Count: 2}), "10.0.0.5/32", "full"))
	h.usage(far, "254 0 0 1 253")
	h.owes("10.0.0.5")
	h.fails("DRIVER_UNAVAILABLE", grants(h.ok(&command.Allocate{Subnet: far, Owner: "a"}), "silence"))
	h.owes("10.0.0.5 invalid IP")
}

func TestARequestMadeTwiceKeepsOneGrant(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	one, two := h.ok(&command.Allocate{Subnet: far, Owner: "a"}), h.ok(&command.Allocate{Subnet: far, Owner: "a"})
	h.gives("10.0.0.5", grants(one, "10.0.0.5/32"))
	h.gives("10.0.0.5", grants(two, "10.0.0.6/32"))
	h.owes("10.0.0.6")
}

func TestWrongAnswersAreRefusedAndAHeldAddressStays(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	h.subnet("near", "10.1.0.0/24")
	h.gives("10.1.0.1", &command.Allocate{Subnet: record.Ref{Name: "near"}, Owner: "near"})
	h.ok(grants(h.ok(&command.Allocate{Subnet: far, Owner: "a"}), "10.0.0.5/32"))
	wrong := []string{"10.0.0.5/32", "10.1.0.1/32", "10.0.0.1/32", "10.0.0.255/32", "10.9.9.9/32"}
	for _, reply := range wrong {
		h.fails("DRIVER_DRIFT", grants(h.ok(&command.Allocate{Subnet: far, Owner: "b"}), reply))
	}
	h.fails("DRIVER_DRIFT", grants(h.ok(&command.Allocate{Address: addr("10.0.0.6"), Owner: "b"}), "10.0.0.7/32"))
	h.owes("10.0.0.1 10.0.0.255 10.0.0.7 10.9.9.9")
	h.usage(far, "254 1 0 1 252")
	if got := h.Freeze().DriverNamed("far").Rejections; len(got) != len(wrong)+1 {
		t.Errorf("reported %v", got)
	}
}

func TestAGrantEndsTheReleaseOfItsAddress(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	h.ok(grants(h.ok(&command.Allocate{Subnet: far, Owner: "a"}), "10.0.0.5/32"))
	h.ok(&command.Release{Owner: "a"})
	h.owes("10.0.0.5")
	h.ok(grants(h.ok(&command.Allocate{Subnet: far, Owner: "b"}), "10.0.0.5/32"))
	h.owes("")
}

func TestANetworkPassesADriverThatFails(t *testing.T) {
	h := drivenHarness(t, record.Subnet{Network: "lan"})
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "near"}, Prefix: prefix("10.1.0.0/24"), Network: "lan", Priority: 1},
	})
	h.gives("10.1.0.1", grants(h.ok(&command.Allocate{Network: "lan", Owner: "a"}), "silence"))
}

func TestLocalRefusalsNeverReachADriver(t *testing.T) {
	h := drivenHarness(t, record.Subnet{Exclude: ranges("10.0.0.9")})
	h.refused("ADDRESS_EXCLUDED", &command.Allocate{Address: addr("10.0.0.9"), Owner: "a"})
	h.refused("DRIVER_DECIDES", &command.Allocate{Subnet: far, Owner: "a", Count: 2, Contiguous: true})
	h.refused("ADMIN_ONLY", &command.UpdateSubnet{Subnet: far, Fields: []string{"driver"}})
	h.refused("IN_USE", &command.Delete[record.Driver]{Name: "far"})
	if result := must(h.Preview(h.command("", &command.Allocate{Subnet: far, Owner: "a"}), record.CommandFormat,
		time.Time{})); result.Err.Reason != "DRIVER_NOT_ASKED" {
		t.Errorf("a dry run gave %+v", result)
	}
}

func TestAReservationKeepsItsGrant(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	h.ok(grants(h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "a"}}, Subnet: far}), "10.0.0.5/32"))
	h.gives("10.0.0.5", &command.Allocate{Subnet: far, Owner: "a"})
	h.ok(&command.Release{Owner: "a"})
	h.owes("")
	h.ok(&command.DeleteReservation{Address: addr("10.0.0.5")})
	h.owes("10.0.0.5")
}

func TestABlocksDriverOnlyCarves(t *testing.T) {
	h := newHarness(t)
	h.driver("far")
	h.ok(&command.CreateBlock{
		Block:        record.Block{Meta: record.Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/8")}, Driver: "far"},
		MaySetDriver: true,
	})
	carve := func(name string) *command.Result {
		return h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: name}}, Block: "all", Bits: 24})
	}
	h.ok(grants(carve("web"), "10.7.0.0/24"))
	h.gives("10.7.0.1", &command.Allocate{Subnet: web, Owner: "a"})
	h.fails("DRIVER_DRIFT", grants(carve("twice"), "10.7.0.0/24"))
	h.refused("DRIVER_DECIDES", &command.UpdateSubnet{Subnet: web, Bits: 23, Fields: []string{"prefix_length"}})

	h.ok(grants(h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"},
		Prefixes: []netip.Prefix{prefix("10.8.0.0/16")}}}), "10.8.0.0/16"))
	h.subnet("inner", "10.8.0.0/16")
	h.ok(&command.DeleteSubnet{Subnet: record.Ref{Name: "inner"}})
	h.owes("")
	h.ok(&command.DeleteBlock{Name: "site"})
	h.ok(&command.Release{Owner: "a"})
	h.ok(&command.DeleteSubnet{Subnet: web})
	h.owes("10.7.0.0/24 10.8.0.0/16")
}

func TestADriverCanBeAddedAndTakenOff(t *testing.T) {
	h := newHarness(t)
	h.driver("far")
	h.subnet("web", "10.0.0.0/24")
	h.gives("10.0.0.1", &command.Allocate{Subnet: web, Owner: "a"})
	h.ok(&command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Driver: "far"}, Fields: []string{"driver"}, MaySetDriver: true})
	repair := &command.Regrant{Driver: "far", InUse: slices.Collect(h.Freeze().RangesInUse("far"))[0]}
	h.ok(grants(h.ok(repair), "10.0.0.1/32"))
	h.refused("REVISION_MISMATCH", repair)
	h.ok(&command.UpdateSubnet{Subnet: web, Fields: []string{"driver"}, MaySetDriver: true})
	h.ok(&command.Release{Owner: "a"})
	h.owes("")
}

func TestADelegatedSubnetGivesOutNothing(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/8")}}})
	to := record.Delegation{Client: "eu", Key: "1"}
	request := &command.Delegate{To: to, Within: []netip.Prefix{prefix("10.64.0.0/10")}, Bits: 24}
	n := h.ok(request).Subnet
	if again := h.ok(request).Subnet; n.Prefix != prefix("10.64.0.0/24") || again.Prefix != n.Prefix {
		t.Fatalf("got %s, then %s", n, again)
	}
	h.restart()
	ref := record.Ref{Prefix: n.Prefix}
	h.usage(ref, "254 0 0 254 0")
	h.refused("DELEGATED", &command.Allocate{Subnet: ref, Owner: "a"})
	h.refused("DELEGATED", &command.Allocate{Address: addr("10.64.0.9"), Owner: "a"})
	h.refused("DELEGATED", &command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "a"}}, Subnet: ref})
	h.refused("DELEGATED", &command.UpdateSubnet{Subnet: ref, Bits: 25, Fields: []string{"prefix_length"}})
	h.refused("DELEGATED", &command.DeleteSubnet{Subnet: ref})
	h.refused("OVERLAP", &command.Delegate{To: record.Delegation{Client: "us", Key: "1"}, Exact: n.Prefix})
	h.ok(&command.Undelegate{From: record.Delegation{Client: "us", Key: "1"}})
	h.usage(ref, "254 0 0 254 0")
	h.ok(&command.Undelegate{From: to})
	h.subnet("web", n.Prefix.String())
}

func drivenBlock(t *testing.T) *harness {
	h := newHarness(t)
	h.driver("far")
	h.ok(&command.CreateBlock{
		Block:        record.Block{Meta: record.Meta{Name: "all"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/8")}, Driver: "far"},
		MaySetDriver: true,
	})
	h.ok(grants(h.ok(&command.CreateBlock{Block: record.Block{Meta: record.Meta{Name: "site"}, Parent: "all"}, Bits: 16}), "10.8.0.0/16"))
	return h
}

func TestABlockGoesBackOnlyOnceItsAddressesHaveRested(t *testing.T) {
	h := drivenBlock(t)
	h.subnet("web", "10.8.0.0/24")
	h.ok(&command.Allocate{Subnet: web, Owner: "a", InUseFor: time.Hour})
	h.ok(&command.Release{Owner: "a"})
	h.ok(&command.DeleteSubnet{Subnet: web})
	h.refused("IN_USE", &command.DeleteBlock{Name: "site"})
	h.advance(2 * time.Hour)
	h.ok(&command.DeleteBlock{Name: "site"})
	h.owes("10.8.0.0/16")
}

func TestABlockKeepsItsOwnGrantWhenItsDriverChanges(t *testing.T) {
	h := drivenBlock(t)
	for _, driver := range []string{"far", ""} {
		h.ok(&command.UpdateBlock{
			Block: record.Block{Meta: record.Meta{Name: "site"}, Driver: driver}, Fields: []string{"driver"}, MaySetDriver: true,
		})
	}
	h.ok(&command.DeleteBlock{Name: "site"})
	h.owes("10.8.0.0/16")
}

func TestOnlyAClusterAdminExtendsWhatHasADriver(t *testing.T) {
	h := drivenBlock(t)
	h.refused("ADMIN_ONLY", &command.UpdateBlock{
		Block: record.Block{Meta: record.Meta{Name: "all"}}, Add: []netip.Prefix{prefix("11.0.0.0/8")},
	})
	h = drivenHarness(t, record.Subnet{})
	h.refused("ADMIN_ONLY", &command.UpdateSubnet{Subnet: far, Bits: 23, Fields: []string{"prefix_length"}})
	h.ok(&command.UpdateSubnet{Subnet: far, Bits: 25, Fields: []string{"prefix_length"}})
	h.ok(&command.UpdateSubnet{Subnet: far, Bits: 23, Fields: []string{"prefix_length"}, MaySetDriver: true})
}

func TestOneDriversKeyDoesNotStandForAnothers(t *testing.T) {
	h := drivenHarness(t, record.Subnet{Cooldown: time.Minute})
	h.driver("other")
	h.ok(grants(h.ok(&command.Allocate{Subnet: far, Owner: "a"}), "10.0.0.5/32"))
	h.ok(&command.Release{Owner: "a"})
	h.ok(&command.DeleteSubnet{Subnet: far})
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "far"}, Prefix: prefix("10.0.0.0/24"), Driver: "other"}, MaySetDriver: true,
	})
	h.gives("10.0.0.5", &command.Allocate{Subnet: far, Owner: "a"})
	use := slices.Collect(h.Freeze().RangesInUse("other"))[0]
	if use.Key != "" {
		t.Fatalf("it has the key %q", use.Key)
	}
	h.ok(grants(h.ok(&command.Regrant{Driver: "other", InUse: use}), "10.0.0.5/32"))
	h.ok(&command.Release{Owner: "a"})
	if got := h.Freeze().DriverBacklogs(); got["far"].Releasing != 1 || got["other"].Releasing != 1 {
		t.Errorf("the backlogs are %v", got)
	}
}

func TestASlowDriverLeavesRoomAtAnother(t *testing.T) {
	h := drivenHarness(t, record.Subnet{Network: "lan"})
	h.driver("slow")
	h.ok(&command.CreateSubnet{
		Subnet:       record.Subnet{Meta: record.Meta{Name: "six"}, Prefix: prefix("fd00::/64"), Network: "lan", Driver: "slow"},
		MaySetDriver: true,
	})
	both := &command.Allocate{Network: "lan", Owner: "a"}
	for range maxWaiting {
		h.ok(both)
	}
	h.restart()
	h.refused("DRIVER_UNAVAILABLE", both)
	h.gives("10.0.0.5", grants(h.ok(&command.Allocate{Subnet: far, Owner: "b"}), "10.0.0.5/32"))
}

func TestAMalformedReplyCountsAsSilence(t *testing.T) {
	h := drivenBlock(t)
	h.fails("DRIVER_UNAVAILABLE", grants(h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "web"}}, Block: "all",
		Bits: 24}), "10.7.0.5/24"))
	h.owes("invalid Prefix")
}

func TestARevokedTokensIntentIsRefused(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	token := record.Token{Tenant: record.Default, Role: record.Allocator}
	token.Name, token.Digest[7] = "k", 2
	h.ok(&command.CreateToken{Spec: token})
	cmd := command.Command{
		Caller: command.Caller{Scope: h.scope, RequestID: "r", Token: token.ID()}, Operation: &command.Allocate{Subnet: far, Owner: "a"},
	}
	pending := must(command.DecodeResult(must(h.Apply(h.entry(cmd.Encode())))[0]))
	h.ok(&command.RevokeToken{Name: "k"})
	h.fails("CREDENTIAL_REFUSED", grants(pending, "10.0.0.5/32"))
	h.owes("10.0.0.5")
}

func TestAReleaseWithdrawsWhatStillWaitsForADriver(t *testing.T) {
	h := drivenHarness(t, record.Subnet{})
	gone, other := h.ok(&command.Allocate{Subnet: far, Owner: "a"}), h.ok(&command.Allocate{Subnet: far, Owner: "a", Interface: "eth1"})
	h.ok(&command.Release{Owner: "a", Interface: new("")})
	h.restart()
	again := h.ok(&command.Allocate{Subnet: far, Owner: "a"})
	h.fails("WITHDRAWN", grants(gone, "10.0.0.7/32"))
	h.gives("10.0.0.8", grants(other, "10.0.0.8/32"))
	h.gives("10.0.0.9", grants(again, "10.0.0.9/32"))
	h.owes("10.0.0.7")
}
