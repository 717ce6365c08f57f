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
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// bulky marks a test that moves many megabytes in one goroutine, where the race detector has nothing to find.
func bulky(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs without -short")
	}
}

// heavy is 8 kB of labels.
func heavy(tag any) (labels record.Labels) {
	for i := range 8 {
		labels = append(labels, record.Label{Key: fmt.Sprint(i), Value: fmt.Sprint(tag) + strings.Repeat("x", 990)})
	}
	return labels
}

// heavyOwner has "big" hold 480 addresses with heavy labels.
func heavyOwner(t failer, format uint64) *harness {
	h := newHarness(t)
	h.format = format
	h.ok(&command.CreateSubnet{
		Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/16"), Options: &record.Options{MTU: 9000}},
	})
	for i := range 16 {
		h.ok(&command.Allocate{
			Owner: "big", Interface: fmt.Sprint(i), Subnet: web, Count: 30, Details: record.Details{Labels: heavy(i)}, TTL: time.Hour,
		})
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
	for format, commands := range map[uint64]int{record.FirstFormat: 64, record.CommandFormat: 1024} {
		h := heavyOwner(t, format)
		var batch [][]byte
		for i := range commands {
			batch = append(batch, h.command("", &command.Renew{Owner: "big", TTL: 2*time.Hour + time.Duration(i)}))
		}
		h.scope.Tenant = "other"
		batch = append(batch, h.command("", &command.Release{Owner: "nobody"}))
		before := h.Revision()
		outcomes := must(h.Apply(h.entry(batch...)))
		kept := 0
		for o := range h.state.Outcomes.All() {
			kept += len(o.Result)
		}
		if replies := totalLength(outcomes); replies > maxFirstFormatBytes || kept > 8<<20 {
			t.Errorf("format %d: %d bytes of replies, and %d are kept", format, replies, kept)
		}
		// Format 1 runs them all, as it always did.
		if ran, want := h.Revision()-before, map[uint64]uint64{record.FirstFormat: 64, record.CommandFormat: 1}[format]; ran != want {
			t.Errorf("format %d: %d ran, want %d", format, ran, want)
		}
		last, other := must(command.DecodeResult(outcomes[commands-1])), must(command.DecodeResult(outcomes[commands]))
		if last.Err.Reason != "OVERLOADED" || last.Deferred != (format > record.FirstFormat) || other.Err != nil {
			t.Errorf("format %d: the last got %+v, and another tenant %+v", format, last, other)
		}
	}
}

func TestARepeatOfALargeWriteGetsTheFirstOutcome(t *testing.T) {
	bulky(t)
	for _, format := range []uint64{record.FirstFormat, record.CommandFormat} {
		h := heavyOwner(t, format)
		for id, op := range []command.Operation{&command.Renew{Owner: "big"}, &command.Release{Owner: "big"}} {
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
		h.advance(retry.Window)
		if err := h.send("", &command.Allocate{Owner: fmt.Sprint(i), Subnet: web, Count: 4, Details: record.Details{Labels: heavy(i)},
			TTL: 1000 * time.Hour}).Err; err != nil {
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
	h.voterMemory = memoryOverhead + 3*state.MinBudget
	first, second := h.fill("first"), h.fill("second")
	if first < state.MinBudget*78/100 || first > state.MinBudget*80/100 || second < state.MinBudget*15/100 ||
		second > state.MinBudget*17/100 {
		t.Errorf("they got %d and %d of %d", first, second, state.MinBudget)
	}
	for i := range 4 {
		h.fill(fmt.Sprint("more", i))
	}
	h.restart()
	h.scope.Tenant = "quiet"
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Owner: "vm", Subnet: web})

	h.scope.Tenant = "first"
	named := record.Meta{Name: "new"}
	for _, op := range []command.Operation{
		&command.Allocate{Owner: "new", Subnet: web},
		&command.ImportAllocation{Holder: record.Holder{Owner: "new"}, Address: addr("10.9.9.9")},
		&command.UpdateAllocation{Owner: "0", Details: record.Details{Hostname: "longer"}, Fields: []string{"hostname"}},
		&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "new"}}, Subnet: web},
		&command.CreateSubnet{Subnet: record.Subnet{Meta: named, Prefix: prefix("192.0.2.0/24")}},
		&command.UpdateSubnet{Subnet: web, Spec: record.Subnet{Meta: record.Meta{Labels: heavy(0)}}, Fields: []string{"labels"}},
		&command.CreateBlock{Block: record.Block{Meta: named, Prefixes: []netip.Prefix{prefix("192.0.2.0/24")}}},
		&command.Create[record.Space]{Spec: record.Space{Meta: named}},
		&command.Create[record.Network]{Spec: record.Network{Meta: named}},
		&command.Create[record.Policy]{Spec: record.Policy{Meta: named}},
		&command.CreateToken{Spec: record.Token{Name: "new", Role: record.Reader}},
	} {
		h.refused("STATE_FULL", op)
	}
	h.ok(&command.Renew{Owner: "0", TTL: 2000 * time.Hour})
	h.ok(&command.Allocate{Owner: "0", Subnet: web, Count: 4, TTL: 3000 * time.Hour})
	h.ok(&command.UpdateAllocation{Owner: "0", Fields: []string{"labels"}})
	for i := range 300 {
		h.ok(&command.Release{Owner: fmt.Sprint(i)})
		h.advance(time.Second)
	}
	h.ok(&command.Allocate{Owner: "new", Subnet: web})
	if use := h.state.MemoryUse(); use.History != 0 {
		t.Errorf("%+v", use)
	}
	checkDerived(t, h.Freeze())
}

func TestAStateThatIsPastItsBudgetAtTheUpgradeCanStillGrow(t *testing.T) {
	h := newHarness(t)
	h.format = record.FirstFormat
	h.subnet("web", "10.0.0.0/8")
	for i := range 100 {
		h.ok(&command.Allocate{Owner: fmt.Sprint(i), Subnet: web, Count: 30, Details: record.Details{Labels: heavy(i)}})
	}
	h.format, h.voterMemory = record.CommandFormat, memoryOverhead
	h.advance(retry.Window)
	h.ok(&command.Allocate{Owner: "new", Subnet: web, Count: 100})
	if use := h.state.MemoryUse(); use.Records <= use.Suited || use.Budget <= use.Records {
		t.Errorf("%+v", use)
	}
	for i := range 90 {
		h.ok(&command.Release{Owner: fmt.Sprint(i)})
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
		h.ok(&command.CreateToken{Spec: record.Token{Name: "flood", Role: record.Allocator, Digest: [32]byte{byte(tenant), 1}}})
		for h.send("", &command.Allocate{Owner: "x", Subnet: web}).Err.Reason != "OVERLOADED" {
			continue
		}
	}
	if use := h.state.MemoryUse(); use.Outcomes > 2*use.Budget {
		t.Errorf("%+v", use)
	}
	h.ok(&command.RevokeToken{Name: "flood"})
	h.scope.Tenant = "quiet"
	h.subnet("web", "10.0.0.0/24")
}

func TestARestingAddressCountsOnceTowardItsQuota(t *testing.T) {
	const years = 10 * 365 * 24 * time.Hour
	for name, c := range map[string]struct {
		cooldown, inUseFor, quarantine time.Duration
	}{"cooldown": {cooldown: years}, "in use": {inUseFor: years}, "quarantine": {quarantine: years}} {
		for _, space := range []string{record.Default, record.Public} {
			h, admin := newHarness(t), query.Scope{Tenant: record.Default, Space: space, Admin: true}
			h.scope = admin
			h.ok(&command.Create[record.Tenant]{Spec: record.Tenant{Meta: record.Meta{Name: "red"}, MaxAddresses: new(uint64(1))}})
			red := query.Scope{Tenant: "red", Space: space}
			assignIf(space == record.Default, &h.scope, red)
			h.ok(&command.CreateSubnet{
				Subnet: record.Subnet{
					Meta: record.Meta{Name: "web", Access: record.Access{Shared: space == record.Public}}, Prefix: prefix("10.0.0.0/24"),
					Cooldown: c.cooldown,
				},
			})
			h.scope = red
			h.ok(&command.Allocate{Owner: "a", Subnet: web, InUseFor: c.inUseFor})
			h.ok(&command.Release{Owner: "a", Quarantine: c.quarantine})
			h.restart()
			h.refused("QUOTA_EXCEEDED", &command.Allocate{Owner: "b", Subnet: web})
			if c.quarantine == 0 { // Its last holder takes it back, and reserves it.
				h.gives("10.0.0.1", &command.Allocate{Owner: "a", Subnet: web})
				h.ok(&command.Release{Owner: "a"})
				h.ok(&command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "a"}, Address: addr("10.0.0.1")}})
				checkDerived(t, h.Freeze())
				h.ok(&command.DeleteReservation{Address: addr("10.0.0.1")})
			}
			h.scope = admin
			h.refused("IN_USE", &command.Delete[record.Tenant]{Name: "red"})
			if got := h.ok(&command.EndCooling{Tenant: "red"}).Count; got != 1 {
				t.Errorf("%s in %s: %d were ended", name, space, got)
			}
			h.scope = red
			h.ok(&command.Allocate{Owner: "b", Subnet: web})
		}
	}
}

func TestALargeOwnerIsReleasedInSteps(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/16")
	for i := range 13 {
		h.ok(&command.Allocate{Owner: "big", Interface: fmt.Sprint(i), Subnet: web, Count: 1000})
	}
	h.refused("TOO_MANY", &command.Release{Owner: "big", IfRevision: 2})
	var steps []int
	for more := true; more; {
		result := h.ok(&command.Release{Owner: "big"})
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
		h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "p"}}})
		for i := range 5000 {
			h.ok(&command.CreateSubnet{
				Subnet: record.Subnet{
					Meta: record.Meta{Name: fmt.Sprint("s", i)}, Prefix: prefix(fmt.Sprintf("fd00:%x::/%d", i, bits)), Policy: "p",
				},
			})
		}
		edit := &command.Update[record.Policy]{
			Spec: record.Policy{Meta: record.Meta{Name: "p"}, Offsets: everyOtherOffset(1024)}, Fields: []string{"offsets"},
		}
		if reason != "" {
			h.refused(reason, edit)
			continue
		}
		h.ok(edit)
		h.usage(record.Ref{Name: "s7"}, "255 0 0 127 128")
	}
}

func TestTheBudgetOutlastsASnapshotButNotARestore(t *testing.T) {
	h := newHarness(t)
	h.voterMemory = 1 << 30
	h.advance(0)
	s := must(ReadSnapshot(bytes.NewReader(snapshotOf(h.Freeze()))))
	if got, reopened := s.MemoryUse().Budget, must(s.Reopen(query.Reopening{Now: time.Now()}, nil)).MemoryUse().Budget; got != 256<<20 ||
		reopened != 0 {
		t.Errorf("%d, and after a restore %d", got, reopened)
	}
}

func TestRenewalsAndReleasesGoOnWhenOutcomesFillTheirMemory(t *testing.T) {
	bulky(t)
	h := newHarness(t)
	h.ok(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/8")}})
	for i := range 60 {
		h.ok(&command.Allocate{Owner: fmt.Sprint(i), Subnet: web, Count: 1000, TTL: time.Hour})
	}
	h.state.PutSettings(&record.Settings{StateBudget: state.MinBudget, HistoryAge: time.Hour, HistoryCount: 100_000})
	h.refused("OVERLOADED", &command.Allocate{Owner: "more", Subnet: web})
	for i := range 60 {
		if renewed := h.ok(&command.Renew{Owner: fmt.Sprint(i), TTL: 2 * time.Hour}); len(renewed.Holdings.Allocations) != 1000 {
			t.Fatalf("%d were renewed", len(renewed.Holdings.Allocations))
		}
	}
	release := &command.Release{Owner: "0"}
	first, revision := h.send("once", release), h.Revision()
	if again := h.send("once", release); first.Err != nil || again.Err == nil || !strings.Contains(again.Err.Message, "carried out") ||
		h.Revision() != revision {
		t.Errorf("the release got %v, and its repeat %v", first.Err, again.Err)
	}
}

func TestEndingTheRestsOfAnUnknownTenantIsRefused(t *testing.T) {
	newHarness(t).refused("TENANT_NOT_FOUND", &command.EndCooling{Tenant: "nobody"})
}
