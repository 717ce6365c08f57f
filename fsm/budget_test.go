package fsm

import (
	"bytes"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/allot-ipam/allot/alloc"
)

// bulky marks a test that moves many megabytes in one goroutine, where the race detector has nothing to find.
func bulky(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs without -short")
	}
}

// heavy is 8 kB of labels.
func heavy(tag any) (labels Labels) {
	for i := range 8 {
		labels = append(labels, Label{Key: fmt.Sprint(i), Value: fmt.Sprint(tag) + strings.Repeat("x", 990)})
	}
	return labels
}

// heavyOwner has "big" hold 480 addresses with heavy labels.
func heavyOwner(t failer, format uint64) *harness {
	h := newHarness(t)
	h.format = format
	h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: "web"}, Prefix: prefix("10.0.0.0/16"), Options: &Options{MTU: 9000}}})
	for i := range 16 {
		h.ok(&Allocate{Owner: "big", Interface: fmt.Sprint(i), Subnet: web, Count: 30, Details: Details{Labels: heavy(i)}, TTL: time.Hour})
	}
	return h
}

func totalLength(outcomes [][]byte) (bytes int) {
	for _, outcome := range outcomes {
		bytes += len(outcome)
	}
	return bytes
}

func TestABatchOfLargeRenewalsStaysSmallUnderEitherFormat(t *testing.T) {
	bulky(t)
	for format, commands := range map[uint64]int{firstFormat: 64, CommandFormat: 1024} {
		h := heavyOwner(t, format)
		var batch [][]byte
		for i := range commands {
			batch = append(batch, h.command("", &Renew{Owner: "big", TTL: 2*time.Hour + time.Duration(i)}))
		}
		h.scope.Tenant = "other"
		batch = append(batch, h.command("", &Release{Owner: "nobody"}))
		before := h.Revision()
		outcomes := must(h.Apply(h.entry(batch...)))
		if replies, kept := totalLength(outcomes), totalLength(h.state.outcomes.pages); replies > maxFirstFormatBytes || kept > 8<<20 {
			t.Errorf("format %d: %d bytes of replies, and %d are kept", format, replies, kept)
		}
		// Format 1 runs them all, as it always did.
		if ran, want := h.Revision()-before, map[uint64]uint64{firstFormat: 64, CommandFormat: 1}[format]; ran != want {
			t.Errorf("format %d: %d ran, want %d", format, ran, want)
		}
		last, other := must(DecodeResult(outcomes[commands-1])), must(DecodeResult(outcomes[commands]))
		if last.Err.Reason != "OVERLOADED" || last.Deferred != (format > firstFormat) || other.Err != nil {
			t.Errorf("format %d: the last got %+v, and another tenant %+v", format, last, other)
		}
	}
}

func TestARepeatOfALargeWriteGetsTheFirstOutcome(t *testing.T) {
	bulky(t)
	for _, format := range []uint64{firstFormat, CommandFormat} {
		h := heavyOwner(t, format)
		for id, op := range []Operation{&Renew{Owner: "big"}, &Release{Owner: "big"}} {
			first := h.send(fmt.Sprint(id), op)
			h.restart()
			if again := h.send(fmt.Sprint(id), op); len(first.Holdings.Allocations) != 480 || !reflect.DeepEqual(again, first) {
				t.Errorf("format %d: the repeat of %T differs", format, op)
			}
		}
	}
}

// fill allocates as a tenant until it is refused, and returns what the tenant then takes.
func (h *harness) fill(tenant string) int64 {
	h.scope.Tenant = tenant
	h.subnet("web", "10.0.0.0/8")
	for i := 0; ; i++ {
		h.advance(RetryWindow)
		if err := h.send("", &Allocate{Owner: fmt.Sprint(i), Subnet: web, Count: 4, Details: Details{Labels: heavy(i)}, TTL: 1000 * time.Hour}).Err; err != nil {
			if err.Reason != "STATE_FULL" {
				h.t.Fatalf("%v", err)
			}
			return h.state.FootprintOf(tenant).Bytes
		}
	}
}

func TestNearTheBudgetTheLargestAreRefusedFirstAndOnlyForWhatAdds(t *testing.T) {
	bulky(t)
	h := newHarness(t)
	h.voterMemory = memoryOverhead + 3*MinBudget
	first, second := h.fill("first"), h.fill("second")
	if first < MinBudget*78/100 || first > MinBudget*80/100 || second < MinBudget*15/100 || second > MinBudget*17/100 {
		t.Errorf("they got %d and %d of %d", first, second, MinBudget)
	}
	for i := range 4 {
		h.fill(fmt.Sprint("more", i))
	}
	h.restart()
	h.scope.Tenant = "quiet"
	h.subnet("web", "10.0.0.0/24")
	h.ok(&Allocate{Owner: "vm", Subnet: web})

	h.scope.Tenant = "first"
	named := Meta{Name: "new"}
	for _, op := range []Operation{
		&Allocate{Owner: "new", Subnet: web},
		&ImportAllocation{Holder: Holder{Owner: "new"}, Address: addr("10.9.9.9")},
		&UpdateAllocation{Owner: "0", Details: Details{Hostname: "longer"}, Fields: []string{"hostname"}},
		&CreateReservation{Spec: Reservation{Holder: Holder{Owner: "new"}}, Subnet: web},
		&CreateSubnet{Subnet: Subnet{Meta: named, Prefix: prefix("192.0.2.0/24")}},
		&UpdateSubnet{Subnet: web, Spec: Subnet{Meta: Meta{Labels: heavy(0)}}, Fields: []string{"labels"}},
		&CreateBlock{Block: Block{Meta: named, Prefixes: []netip.Prefix{prefix("192.0.2.0/24")}}},
		&Create[Space, *Space]{Spec: Space{Meta: named}},
		&Create[Network, *Network]{Spec: Network{Meta: named}},
		&Create[Policy, *Policy]{Spec: Policy{Meta: named}},
		&CreateToken{Spec: Token{Name: "new", Role: Reader}},
	} {
		h.refused("STATE_FULL", op)
	}
	h.ok(&Renew{Owner: "0", TTL: 2000 * time.Hour})
	h.ok(&Allocate{Owner: "0", Subnet: web, Count: 4, TTL: 3000 * time.Hour})
	h.ok(&UpdateAllocation{Owner: "0", Fields: []string{"labels"}})
	for i := range 300 {
		h.ok(&Release{Owner: fmt.Sprint(i)})
		h.advance(time.Second)
	}
	h.ok(&Allocate{Owner: "new", Subnet: web})
	if use := h.state.MemoryUse(); use.History == 0 || use.History > use.Budget/4 {
		t.Errorf("%+v", use)
	}
	checkDerived(t, h.Freeze())
}

func TestAStateThatIsPastItsBudgetAtTheUpgradeCanStillGrow(t *testing.T) {
	h := newHarness(t)
	h.format = firstFormat
	h.subnet("web", "10.0.0.0/8")
	for i := range 100 {
		h.ok(&Allocate{Owner: fmt.Sprint(i), Subnet: web, Count: 30, Details: Details{Labels: heavy(i)}})
	}
	h.format, h.voterMemory = CommandFormat, memoryOverhead
	h.advance(RetryWindow)
	h.ok(&Allocate{Owner: "new", Subnet: web, Count: 100})
	if use := h.state.MemoryUse(); use.Records <= use.Suited || use.Budget <= use.Records {
		t.Errorf("%+v", use)
	}
	for i := range 90 {
		h.ok(&Release{Owner: fmt.Sprint(i)})
	}
	h.advance(100 * 24 * time.Hour)
	for range 50 {
		h.advance(0)
	}
	if use := h.state.MemoryUse(); use.Budget != use.Suited {
		t.Errorf("once it has shrunk: %+v", use)
	}
}

func TestAFloodOfOutcomesStopsNeitherOthersNorARevocation(t *testing.T) {
	bulky(t)
	h := newHarness(t)
	h.voterMemory = memoryOverhead
	for tenant := range 12 {
		h.scope.Tenant = fmt.Sprint(tenant)
		h.ok(&CreateToken{Spec: Token{Name: "flood", Role: Allocator, Digest: [32]byte{byte(tenant), 1}}})
		for h.send("", &Allocate{Owner: "x", Subnet: web}).Err.Reason != "OVERLOADED" {
			continue
		}
	}
	if use := h.state.MemoryUse(); use.Outcomes > 2*use.Budget {
		t.Errorf("%+v", use)
	}
	h.ok(&RevokeToken{Name: "flood"})
	h.scope.Tenant = "quiet"
	h.subnet("web", "10.0.0.0/24")
}

func TestARestingAddressCountsOnceTowardItsQuota(t *testing.T) {
	const years = 10 * 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		cooldown, inUseFor, quarantine time.Duration
	}{"cooldown": {cooldown: years}, "in use": {inUseFor: years}, "quarantine": {quarantine: years}} {
		for _, space := range []string{Default, Public} {
			h, admin := newHarness(t), Scope{Tenant: Default, Space: space, Admin: true}
			h.scope = admin
			h.ok(&Create[Tenant, *Tenant]{Spec: Tenant{Meta: Meta{Name: "red"}, MaxAddresses: new(uint64(1))}})
			red := Scope{Tenant: "red", Space: space}
			assignIf(space == Default, &h.scope, red)
			h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: "web", Access: Access{Shared: space == Public}}, Prefix: prefix("10.0.0.0/24"), Cooldown: c.cooldown}})
			h.scope = red
			h.ok(&Allocate{Owner: "a", Subnet: web, InUseFor: c.inUseFor})
			h.ok(&Release{Owner: "a", Quarantine: c.quarantine})
			h.restart()
			h.refused("QUOTA_EXCEEDED", &Allocate{Owner: "b", Subnet: web})
			if c.quarantine == 0 { // Its last holder takes it back, and pins it.
				h.gives("10.0.0.1", &Allocate{Owner: "a", Subnet: web})
				h.ok(&Release{Owner: "a"})
				h.ok(&CreateReservation{Spec: Reservation{Holder: Holder{Owner: "a"}, Address: addr("10.0.0.1")}})
				checkDerived(t, h.Freeze())
				h.ok(&DeleteReservation{Address: addr("10.0.0.1")})
			}
			h.scope = admin
			h.refused("IN_USE", &Delete[Tenant, *Tenant]{Name: "red"})
			if got := h.ok(&EndCooling{Tenant: "red"}).Count; got != 1 {
				t.Errorf("%s in %s: %d were ended", name, space, got)
			}
			h.scope = red
			h.ok(&Allocate{Owner: "b", Subnet: web})
		}
	}
}

func TestALargeOwnerIsReleasedInSteps(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	for i := range 13 {
		h.ok(&Allocate{Owner: "big", Interface: fmt.Sprint(i), Subnet: web, Count: 1000})
	}
	h.refused("TOO_MANY", &Release{Owner: "big", IfRevision: 2})
	var steps []int
	for more := true; more; {
		result := h.ok(&Release{Owner: "big"})
		steps, more = append(steps, len(result.Holdings.Allocations)), result.More
	}
	if fmt.Sprint(steps) != "[2048 2048 8904]" {
		t.Errorf("steps: %v", steps)
	}
}

func everyOtherOffset(count int) (offsets []alloc.OffsetRange) {
	for i := range count {
		offsets = append(offsets, alloc.OffsetRange{Offset: int64(3 + 2*i), Length: 1})
	}
	return offsets
}

func TestAPolicyEditIsBoundedByWhatItExcludesInAllItsSubnets(t *testing.T) {
	for bits, reason := range map[int]string{120: "", 64: "TOO_MANY"} {
		h := newHarness(t)
		h.ok(&Create[Policy, *Policy]{Spec: Policy{Meta: Meta{Name: "p"}}})
		for i := range 5000 {
			h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: fmt.Sprint("s", i)}, Prefix: prefix(fmt.Sprintf("fd00:%x::/%d", i, bits)), Policy: "p"}})
		}
		edit := &Update[Policy, *Policy]{Spec: Policy{Meta: Meta{Name: "p"}, Offsets: everyOtherOffset(1024)}, Fields: []string{"offsets"}}
		if reason != "" {
			h.refused(reason, edit)
			continue
		}
		h.ok(edit)
		h.usage(Ref{Name: "s7"}, "255 0 0 127 128")
	}
}

func TestTheBudgetOutlastsASnapshotButNotARestore(t *testing.T) {
	h := newHarness(t)
	h.voterMemory = 1 << 30
	h.advance(0)
	s := must(ReadSnapshot(bytes.NewReader(snapshotOf(h.Freeze()))))
	if got, reopened := s.MemoryUse().Budget, must(s.Reopened(time.Now())).MemoryUse().Budget; got != 256<<20 || reopened != 0 {
		t.Errorf("%d, and after a restore %d", got, reopened)
	}
}

func TestRenewalsAndReleasesGoOnWhenOutcomesFillTheirMemory(t *testing.T) {
	bulky(t)
	h := newHarness(t)
	h.ok(&CreateSubnet{Subnet: Subnet{Meta: Meta{Name: "web"}, Prefix: prefix("10.0.0.0/8")}})
	for i := range 60 {
		h.ok(&Allocate{Owner: fmt.Sprint(i), Subnet: web, Count: 1000, TTL: time.Hour})
	}
	h.state.settings.StateBudget = MinBudget
	h.refused("OVERLOADED", &Allocate{Owner: "more", Subnet: web})
	for i := range 60 {
		if renewed := h.ok(&Renew{Owner: fmt.Sprint(i), TTL: 2 * time.Hour}); len(renewed.Holdings.Allocations) != 1000 {
			t.Fatalf("%d were renewed", len(renewed.Holdings.Allocations))
		}
	}
	release := &Release{Owner: "0"}
	first, revision := h.send("once", release), h.Revision()
	if again := h.send("once", release); first.Err != nil || again.Err == nil || !strings.Contains(again.Err.Message, "carried out") || h.Revision() != revision {
		t.Errorf("the release got %v, and its repeat %v", first.Err, again.Err)
	}
}

func TestEndingTheRestsOfAnUnknownTenantIsRefused(t *testing.T) {
	newHarness(t).refused("TENANT_NOT_FOUND", &EndCooling{Tenant: "nobody"})
}
