package fsm

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

func regionOf(name string, blocks ...string) *command.CreateRegion {
	return &command.CreateRegion{Spec: record.Region{Meta: called(name), Blocks: blocks}, Digest: sha256.Sum256([]byte(name))}
}

func reportOf(region, cluster string, replaces ...string) *command.ReportRegion {
	return &command.ReportRegion{Report: record.Report{Region: region}, Cluster: cluster, Replaces: replaces}
}

func joining(driver, cidr string) *command.JoinRegion {
	return &command.JoinRegion{
		Driver:  record.Driver{Meta: called(driver), URLs: []string{"u"}, Client: "ams"},
		Offered: []record.Block{blockOf("ams", cidr).Block},
	}
}

func anyPrefix(key string, bits uint8) *command.Delegate {
	return &command.Delegate{
		To: record.Delegation{Client: "ams", Key: key}, Within: []netip.Prefix{prefix("10.0.0.0/8")}, Bits: bits, AsRegion: true,
	}
}

func exactPrefix(key, cidr string) *command.Delegate {
	return &command.Delegate{To: record.Delegation{Client: "ams", Key: key}, Exact: prefix(cidr), AsRegion: true}
}

func (h *harness) ams() *record.Region { return h.state.Regions.Named(h.view().SpaceID, "ams") }

// asAMS sends an operation with the token of the region "ams", and returns the prefix that it gets or why it is refused.
func (h *harness) asAMS(op command.Operation) string {
	h.ids++
	caller := command.Caller{Scope: h.scope, RequestID: fmt.Sprint("ams-", h.ids), Token: h.state.TokenOfRegion(h.ams()).ID()}
	switch r := must(command.DecodeResult(h.log(command.Command{Caller: caller, Operation: op}.Encode()))); {
	case r.Err != nil:
		return r.Err.Reason
	case r.Subnet != nil:
		return r.Subnet.Prefix.String()
	}
	return ""
}

func (h *harness) amsGets(want string, op command.Operation) {
	h.t.Helper()
	if got := h.asAMS(op); got != want {
		h.t.Fatalf("%T %+v: got %q, want %q", op, op, got, want)
	}
}

// parentOfAMS has a region that has joined, and takes from the growing block "site" and then from "extra".
func parentOfAMS(t *testing.T) *harness {
	h := newHarness(t)
	h.scope.Admin = true
	h.ok(blockOf("world", "10.0.0.0/16"))
	h.ok(growingBlock("site", record.Growth{From: "world", Bits: 24, Max: 1}))
	h.ok(blockOf("extra", "10.0.128.0/24"))
	h.ok(blockOf("others", "10.0.129.0/24"))
	h.ok(regionOf("ams", "site", "extra"))
	h.ok(reportOf("ams", "one"))
	return h
}

func TestARegionHasOneTokenAndOneCluster(t *testing.T) {
	h := parentOfAMS(t)
	first, again := h.state.TokenOfRegion(h.ams()), regionOf("ams", "site", "extra")
	again.Digest[0]++
	if r := h.ok(again); !r.Repeated || r.Token.Digest != first.Digest || first.Limits.Region != "ams" {
		t.Errorf("a repeat gave %+v, after the token %+v", r, first)
	}
	h.ok(&command.RevokeToken{Name: first.Name})
	if r := h.ok(again); r.Repeated || r.Token.Digest != again.Digest || r.Region.Cluster != "one" {
		t.Errorf("after a revocation, it gave %+v", r)
	}
	h.refused("NAME_TAKEN", regionOf("ams", "site"))
	h.refused("BLOCK_NOT_FOUND", regionOf("fra", "none"))

	h.refused("REGION_TAKEN", reportOf("ams", "two"))
	h.ok(reportOf("ams", "two", "one"))
	h.refused("REGION_TAKEN", reportOf("ams", "one"))
	h.amsGets("10.0.0.0/24", anyPrefix("k", 24))
	h.ok(&command.Update[record.Region]{Spec: record.Region{Meta: called("ams")}, Fields: []string{"cluster_id"}})
	h.refused("REGION_TAKEN", reportOf("ams", "three"))
}

func TestARegionAloneTakesFromItsBlocksAndNoOthers(t *testing.T) {
	h := parentOfAMS(t)
	h.ok(renaming("block", "extra", "more"))
	h.restart()
	h.refused("IN_USE", &command.DeleteBlock{Name: "more"})
	h.amsGets("10.0.128.0/25", exactPrefix("a", "10.0.128.0/25"))
	h.amsGets("OVERLAP", exactPrefix("x", "10.0.129.0/25"))
	h.amsGets("OUT_OF_SCOPE", exactPrefix("x", "10.1.0.0/24"))
	h.amsGets("10.0.0.0/24", anyPrefix("b", 24))
	h.amsGets("10.0.1.0/24", anyPrefix("c", 24))
	h.amsGets("BLOCK_FULL", anyPrefix("x", 24))
	h.amsGets("BLOCK_FULL", exactPrefix("x", "10.0.64.0/18"))
	h.amsGets("10.0.128.128/25", anyPrefix("d", 25))
	if e := h.view().Explain(addr("10.0.1.7")); !e.InRegion || e.Client != "ams" {
		t.Errorf("its address is %s", e)
	}

	giveBack := &command.Undelegate{From: record.Delegation{Client: "ams", Key: "c"}}
	for _, op := range []command.Operation{anyPrefix("x", 26), giveBack, &command.ConfirmGrants{Client: "ams"}} {
		h.refused("NOT_YOURS", op)
	}
	h.amsGets("10.0.1.0/24", giveBack)
	held, digest := h.state.HeldByRegion(h.ams())
	if want := record.KeyDigest("a") + record.KeyDigest("b") + record.KeyDigest("d"); digest != want || len(held) != 2 {
		t.Errorf("it holds %v, with the digest %x", held, digest)
	}

	h.refused("IN_USE", &command.DeleteRegion{Name: "ams"})
	token, revoke := h.state.TokenOfRegion(h.ams()), &command.DeleteRegion{Name: "ams", Revoke: true}
	if _, revoked := command.TokenChange(h.command("", revoke), time.Time{}); revoked == nil || *revoked != record.RevocationOf(token) {
		t.Errorf("a node that reads its log would find %v revoked", revoked)
	}
	h.ok(revoke)
	if h.hasSubnets(""); h.state.TokenWith(token.Digest) != nil || !h.state.Reports.Empty() {
		t.Error("its token or its report is left")
	}
}

func TestARestoredParentAwaitsARegionThatTakesBackItsPrefixes(t *testing.T) {
	h := parentOfAMS(t)
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.refused("REGION_NOT_SYNCED", new(command.Resume))
	h.amsGets("ALLOCATION_PAUSED", anyPrefix("x", 24))
	h.amsGets("10.0.0.0/23", exactPrefix("a", "10.0.0.0/23"))
	h.amsGets("10.0.7.0/24", exactPrefix("b", "10.0.7.0/24"))
	h.hasBlock("site", "[10.0.0.0/23 10.0.7.0/24] [10.0.1.0/24 10.0.7.0/24]")
	h.amsGets("", &command.ConfirmGrants{Client: "ams", Restore: h.view().AwaitsSync("ams")})
	h.ok(new(command.Resume))
}

func TestAReportTakesNoRevisionAndGivesAPace(t *testing.T) {
	h := parentOfAMS(t)
	h.amsGets("10.0.0.0/24", anyPrefix("k", 24))
	report := func(used int64, digest uint64, detailed bool) *record.Report {
		op, room := reportOf("ams", "one"), record.Room{Family: 4, Total: *big.NewInt(256)}
		room.Used, room.Free = *big.NewInt(used), *big.NewInt(250 - used)
		if op.Report.Rooms, op.Report.Digest, op.Detailed = []record.Room{room}, digest, detailed; detailed {
			op.Report.Prefixes = []record.ReportedPrefix{{Prefix: prefix("10.0.0.0/24"), Name: "web", Tally: room.Tally}}
		}
		h.ok(op)
		h.restart()
		return h.state.ReportOf(h.ams())
	}
	revision, first := h.Revision(), report(0, 7, true)
	if _, known := first.Lasts(&first.Rooms[0]); known {
		t.Error("one moment gives a pace")
	}
	h.advance(13 * time.Hour)
	report(0, 7, false)
	h.advance(13 * time.Hour)
	vouched := report(130, 7, false).Contact
	h.advance(2 * time.Hour)
	last := report(150, 8, false)
	if lasts, known := last.Lasts(&last.Rooms[0]); !known || lasts != 10*time.Hour {
		t.Errorf("at 150 in 15 hours, 100 last %s (%t)", lasts, known)
	}
	n := granted(h.view().GetSubnet(record.Ref{Prefix: prefix("10.0.0.0/24")}))
	if n.Reported.Name != "web" || n.ReportTime != vouched || last.Digest != 7 || h.Revision() != revision {
		t.Errorf("the subnet has %+v as of %d, want %d; the revision went from %d to %d", n.Reported, n.ReportTime, vouched, revision,
			h.Revision())
	}
	checkDerived(t, h.Freeze())
}

func TestJoiningAgainFollowsTheOffer(t *testing.T) {
	h := newHarness(t)
	revision := h.ok(joining("global", "10.0.0.0/16")).Revision
	if r := h.ok(joining("other", "10.0.0.0/16")); r.Revision != revision || r.Driver.Name != "global" || r.Driver.Joined == 0 {
		t.Errorf("a repeat gave %+v at revision %d", r.Driver, r.Revision)
	}
	h.ok(joining("global", "10.0.0.0/15"))
	h.ok(joining("global", "10.8.0.0/16"))
	h.hasBlock("global-ams", "[10.0.0.0/15 10.8.0.0/16] []")
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: called("lab")}})
	h.scope.Space = "lab"
	h.refused("NAME_TAKEN", joining("global", "10.0.0.0/16"))
}

// twoGrants is farSite with 10.0.1.0/24 too.
func twoGrants(t *testing.T) *harness {
	h := farSite(t, 512)
	h.own(grants(h.own(&command.Grow{For: h.grower("site")}), "10.0.1.0/24"))
	return h
}

func TestAnAccountCountsEachAddressOnce(t *testing.T) {
	h := twoGrants(t)
	account := func() string {
		r := h.Freeze().Account(h.view().SpaceID, "far")
		lines := []string{fmt.Sprint(&r.Rooms[0].Total, &r.Rooms[0].Used, &r.Rooms[0].Free, &r.Rooms[0].Uncarved)}
		for _, p := range r.Prefixes {
			lines = append(lines, fmt.Sprint(p.Name, " ", p.Prefix, &p.Used, &p.Free, &p.Uncarved))
		}
		return strings.Join(lines, "; ")
	}
	h.subnet("web", "10.0.1.0/25")
	h.ok(&command.Allocate{Subnet: web, Owner: "a", Count: 3})
	if got := account(); got != "512 3 123 384; site 10.0.0.0/24 0 0 256; site 10.0.1.0/24 3 123 128; web 10.0.1.0/25 3 123 0" {
		t.Errorf("the account is %s", got)
	}
	h = twoGrants(t)
	h.subnet("web", "10.0.0.0/23")
	h.ok(&command.Allocate{Subnet: web, Owner: "a", Count: 3})
	const want = "512 3 507 0; site 10.0.0.0/24 1 253 0; web 10.0.0.0/24 1 253 0; site 10.0.1.0/24 2 254 0; web 10.0.1.0/24 2 254 0"
	if got := account(); got != want {
		t.Errorf("with a subnet that spans both grants, the account is %s", got)
	}
}

func TestARestoredRegionReclaimsWhatItHadGrownAndMustSync(t *testing.T) {
	h := farSite(t, 0)
	reclaim := func(key, cidr string) command.Operation {
		return &command.Reclaim{Driver: "far", Key: key, Prefix: prefix(cidr), Space: h.view().SpaceID, Block: "site"}
	}
	h.refused("REVISION_MISMATCH", reclaim("k", "10.0.1.0/24"))
	h.reopen(h.Freeze(), query.Reopening{}, nil)
	h.refused("REGION_NOT_SYNCED", new(command.Resume))
	for _, cidr := range []string{"10.0.0.0/23", "10.1.0.0/24", "10.0.1.1/24"} {
		h.refused("REVISION_MISMATCH", reclaim("k", cidr))
	}
	checkRollback(t, h, must(command.Decode(h.command("", reclaim("k", "10.0.1.0/24")), record.CommandFormat)), h.entry().Wall)
	h.own(reclaim("k", "10.0.1.0/24"))
	h.refused("REVISION_MISMATCH", reclaim("k", "10.0.2.0/24"))
	h.hasBlock("site", "[10.0.0.0/23] [10.0.1.0/24]")

	restored := h.Freeze()
	h.own(&command.ConfirmSync{Client: "far"})
	h.ok(new(command.Resume))
	h.shrinks(true, h.grower("site"), "10.0.1.0/24")
	h.owes("10.0.1.0/24")

	h.reopen(restored, query.Reopening{}, nil)
	h.refused("REGION_NOT_SYNCED", new(command.Resume))
	h.ok(&command.Resume{Gone: []string{"far"}})
}

func (h *harness) forfeitOf(cidr string) *command.Forfeit {
	all := slices.Collect(h.Freeze().RangesInUse("far"))
	at := slices.IndexFunc(all, func(u record.RangeInUse) bool { return u.Prefix == prefix(cidr) })
	return &command.Forfeit{Driver: "far", InUse: all[at]}
}

func TestAForfeitedPrefixServesNobodyNew(t *testing.T) {
	h := twoGrants(t)
	h.subnet("kept", "10.0.0.0/24")
	h.ok(blockOf("rack", "10.0.1.128/25"))
	h.ok(&command.Delegate{To: record.Delegation{Client: "below", Key: "k"}, Exact: prefix("10.0.1.128/26")})
	h.ok(growingNetwork("lan", bySite()))
	h.ok(onLAN("a", 5))
	h.ok(onLAN("b", 1))
	h.ok(&command.Release{Owner: "b"})
	forfeit := h.forfeitOf("10.0.1.0/24")
	if r := h.own(forfeit); r.Count != 1 || r.More || h.state.Blocks.Named(h.view().SpaceID, "rack") != nil {
		t.Errorf("it gave %+v, or left a block", r)
	}
	h.refused("REVISION_MISMATCH", forfeit)
	h.hasSubnets("10.0.0.0/24 10.0.1.0/29")
	h.hasBlock("site", "[10.0.0.0/24] []")
	h.owes("10.0.1.0/24")
	h.ok(&command.Release{Owner: "a"})
	h.gives("10.0.2.2", grants(h.ok(onLAN("c", 1)), "10.0.2.0/24"))
	if r := h.own(h.forfeitOf("10.0.1.0/29")); r.Count != 0 {
		t.Errorf("%d subnets stay", r.Count)
	}
	h.hasSubnets("10.0.0.0/24 10.0.2.0/29")
}

func TestAForfeitWaitsForASubnetThatSpansGrants(t *testing.T) {
	for _, wide := range []command.Operation{
		carveOf("wide", "site", 23), &command.Delegate{To: record.Delegation{Client: "below", Key: "k"}, Exact: prefix("10.0.0.0/23")},
	} {
		h := twoGrants(t)
		ref := record.Ref{Name: h.ok(wide).Subnet.Name}
		if r := h.own(h.forfeitOf("10.0.1.0/24")); r.Count != 1 || !granted(h.view().GetSubnet(ref)).Draining {
			t.Errorf("it gave %+v, or the subnet does not drain", r)
		}
		h.hasBlock("site", "[10.0.0.0/23] [10.0.1.0/24]")
		h.ok(&command.DeleteSubnet{Subnet: ref, Revoke: true})
		h.own(h.forfeitOf("10.0.1.0/24"))
		h.hasBlock("site", "[10.0.0.0/24] []")
	}
}

func TestARuleOutlivesABlockThatHasForfeitedAll(t *testing.T) {
	h := farSite(t, 0)
	h.ok(growingNetwork("lan", bySite()))
	h.ok(regionOf("ams", "site"))
	h.own(h.forfeitOf("10.0.0.0/24"))
	h.hasSubnets("")
	h.restart()
	h.refused("BLOCK_NOT_FOUND", onLAN("a", 1))
	h.refused("OUT_OF_SCOPE", anyPrefix("k", 26))
	h.ok(grants(h.ok(growingBlock("site", record.Growth{From: "world", Bits: 24})), "10.0.1.0/24"))
	h.gives("10.0.1.2", onLAN("a", 1))
}
