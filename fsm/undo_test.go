package fsm

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// lastRevisions returns the revisions of the last entry as the change log gives them back, oldest first.
func (h *harness) lastRevisions() (revisions []command.LoggedRevision) {
	for rest := h.LastChanges(); len(rest) > 0; rest = rest[rest[0].Count:] {
		var changes []*record.Change
		for _, c := range rest[:rest[0].Count] {
			changes = append(changes, must(query.DecodeChange(query.AppendChange(nil, &c), c.Revision, c.Wall)))
		}
		revisions = append(revisions, command.NewLoggedRevision(changes))
	}
	return revisions
}

// undoOf carries out an operation, and returns the one that reverses it.
func (h *harness) undoOf(op command.Operation) *command.Undo {
	h.t.Helper()
	h.ok(op)
	return h.undoOfLast()
}

func (h *harness) undoOfLast() *command.Undo {
	revisions := h.lastRevisions()
	return &command.Undo{Revisions: revisions[max(0, len(revisions)-1):], Role: record.ClusterAdmin}
}

// lasting describes each record but for its revision, who changed it, and its timers.
func lasting(s *query.State) []string {
	records := map[string]bool{}
	for _, row := range s.Contents() {
		switch r := row.(type) {
		case *state.Subnet:
			row = &r.Subnet
		case *state.Block:
			row = &r.Block
		case *record.Cooldown:
			continue
		}
		if query.KindOf(row) == "" {
			continue
		}
		own := reflect.New(reflect.TypeOf(row).Elem())
		own.Elem().Set(reflect.ValueOf(row).Elem())
		for _, name := range []string{"Revision", "By", "Touched", "InUseUntil", "Handover", "CoolUntil"} {
			if field := own.Elem().FieldByName(name); field.IsValid() {
				field.SetZero()
			}
		}
		if lease := own.Elem().FieldByName("Lease"); lease.IsValid() && !lease.IsNil() {
			lease.Set(reflect.ValueOf(new(record.Lease)))
		}
		if a, ok := own.Interface().(*record.Allocation); ok {
			a.Since, a.Continues = 0, 0
		}
		records[fmt.Sprint(own.Interface(), " ", recordKey(own.Interface()))] = true
	}
	return slices.Sorted(maps.Keys(records))
}

func checkLasting(t failer, h *harness, want []string, what any) {
	t.Helper()
	got := lasting(h.state)
	only := func(a, b []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(a), func(r string) bool { return slices.Contains(b, r) }), "\n")
	}
	if !slices.Equal(got, want) {
		t.Fatalf("after the undo of %v, the state has\n%s\nin place of\n%s", what, only(got, want), only(want, got))
	}
}

// Each revision is undone by itself, and must give the state before it. Where an undone allocation leaves
// its address cooling, an operator ends that, as the manual says.
func TestUndoingAnySequenceInReverseGivesTheFirstState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		type write struct {
			command.LoggedRevision
			what   string
			before []string
		}
		var writes []write
		before := lasting(h.state)
		first := before
		apply := func(entry Entry, what string) {
			must(h.Apply(entry))
			for _, r := range h.lastRevisions() {
				writes = append(writes, write{r, what, before})
				before = lasting(h.state)
			}
		}
		for _, data := range drawLog(t) {
			entry := must(DecodeEntry(data))
			commands := entry.Commands
			h.now, entry.Commands = entry.Time, nil
			apply(entry, "timers")
			for _, data := range commands {
				entry.Commands = [][]byte{data}
				c := must(command.Decode(data, record.CommandFormat))
				apply(entry, fmt.Sprintf("%T %+v in %v", c.Operation, c.Operation, c.Scope))
			}
		}

		h.scope.Admin, h.ids = true, 1e6
		endCooling := func() {
			for _, tenant := range []string{record.Default, "red", "blue"} {
				h.send("", &command.EndCooling{Tenant: tenant})
			}
		}
		var all []command.LoggedRevision
		for _, w := range slices.Backward(writes) {
			all = append(all, w.LoggedRevision)
		}
		checkUndoInOneStep(t, *h, all, first)
		for _, w := range slices.Backward(writes) {
			undo := &command.Undo{Revisions: []command.LoggedRevision{w.LoggedRevision}, Role: record.ClusterAdmin, Run: true}
			result := h.send("", undo)
			if result.Err != nil && h.state.Cooldowns.Len() > 0 {
				endCooling()
				result = h.send("", undo)
			}
			if result.Err != nil {
				t.Fatalf("%s: %v", w.what, result.Err)
			}
			checkLogged(t, h)
			// A tenant's record stays while anything of the tenant's cools down.
			for _, name := range []string{"red", "blue"} {
				isIt := func(r string) bool { return strings.HasPrefix(r, fmt.Sprintf("tenant %q", name)) }
				if h.state.FootprintOf(name).Cooling > 0 && !slices.ContainsFunc(w.before, isIt) {
					endCooling()
					h.ok(&command.Delete[record.Tenant]{Name: name})
				}
			}
			checkLasting(t, h, w.before, w.what)
		}
		checkLasting(t, h, first, "everything")
		checkDerived(t, h.Freeze())
	})
}

// checkUndoInOneStep works on a copy of the machine. A run may be refused, since nobody ends the cooling between its revisions.
func checkUndoInOneStep(t failer, h harness, revisions []command.LoggedRevision, first []string) {
	t.Helper()
	h.restart()
	last := lasting(h.state)
	result := h.send("", &command.Undo{Revisions: revisions, Role: record.ClusterAdmin, Run: true})
	switch {
	case result.Err != nil:
		checkLasting(t, &h, last, "a run that was refused")
	case h.state.Cooldowns.Empty() && result.Undone.Changes > 0:
		checkLasting(t, &h, first, "a run")
		if redo := h.send("", h.undoOfLast()); redo.Err != nil {
			t.Fatalf("the undo of a run cannot be undone: %v", redo.Err)
		}
		checkLasting(t, &h, last, "the undo of a run")
	}
	checkDerived(t, h.Freeze())
}

func TestEveryOperationCanBeUndoneAndRedoneOrSaysWhyNot(t *testing.T) {
	refusals := map[string]string{
		"*command.RevokeToken": record.ReasonCannotUndo, "*command.Renew": record.ReasonCannotUndo,
		"*command.Delegate": record.ReasonDelegated, "*command.DeleteRegion": record.ReasonCannotUndo,
		"*command.Grow": record.ReasonCannotUndo, "*command.Shrink": record.ReasonCannotUndo, "*command.Forfeit": record.ReasonCannotUndo,
	}
	for _, op := range everyOperation(t) {
		h, name := fullHarness(t), fmt.Sprintf("%T", op)
		before := lasting(h.state)
		undo := h.undoOf(op)
		after := lasting(h.state)
		if reason := refusals[name]; reason != "" {
			h.refused(reason, undo)
			continue
		}
		if len(undo.Revisions) == 0 {
			continue
		}
		if d, ok := op.(*command.Delete[record.Driver]); ok && fullHarness(t).state.DriverNamed(d.Name).Token != "" {
			h.refused(record.ReasonCannotUndo, undo)
			continue
		}
		redo := h.undoOf(undo)
		checkLasting(t, h, before, name)
		checkDerived(t, h.Freeze())
		switch op.(type) {
		case *command.CreateToken, *command.CreateRegion:
			h.refused(record.ReasonCannotUndo, redo)
		case *command.Undelegate:
			h.refused(record.ReasonDelegated, redo)
		case *command.Answer:
		default:
			h.ok(redo)
			checkLasting(t, h, after, "the undo of "+name)
			checkDerived(t, h.Freeze())
		}
	}
}

func TestAnUndoneReleaseIsANewHoldingOfTheOldAge(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/22")
	details := record.Details{Labels: record.Labels{{Key: "k", Value: "v"}}, Notes: record.Notes{Description: "why"}}
	old := h.ok(&command.Allocate{Subnet: web, Owner: "a", Count: 500, Details: details, TTL: time.Hour}).Holdings.Allocations[0]
	h.advance(time.Minute)
	undo := h.undoOf(&command.Release{Owner: "a", Quarantine: time.Hour})
	h.advance(time.Minute)

	undo.Role = record.Allocator
	h.refused(record.ReasonRoleRequired, undo) // It would end a quarantine.
	undo.Role = record.TenantAdmin
	result := h.ok(undo)
	a := h.state.AllocationAt(old.Space, old.Address)
	if a.Since != result.Revision || a.Created != old.Created || !reflect.DeepEqual(a.Details, details) ||
		a.Lease.Deadline != h.now+time.Hour {
		t.Errorf("%+v came back as %+v", *old, *a)
	}
	if result.Undone.Changes != 1000 || len(h.LastChanges()) != 1000 || h.LastChanges()[1].Type != record.Created {
		t.Errorf("500 cooldowns and 500 allocations took %+v and %d changes", result.Undone, len(h.LastChanges()))
	}
	h.usage(web, "1022 500 0 0 522")
	h.refused(record.ReasonChangedSince, undo)
}

func TestAnUndoneAllocationIsKeptFromOthersWhileAMachineMayUseIt(t *testing.T) {
	h, x := newHarness(t), addr("10.0.0.9")
	h.subnet("web", "10.0.0.0/24")
	h.ok(&command.Allocate{Address: x, Owner: "first"})
	release := h.undoOf(&command.Release{Owner: "first"})
	allocation := h.undoOf(&command.Allocate{Address: x, Owner: "second"})
	h.ok(&command.Renew{Owner: "second", InUseFor: time.Minute})
	h.refused(record.ReasonChangedSince, release)
	h.ok(allocation)
	h.refused(record.ReasonAddressCooling, release)
	h.refused(record.ReasonAddressCooling, &command.Allocate{Address: x, Owner: "third"})
	h.advance(time.Minute)
	h.ok(release)
}

func TestAnUndoMeetsTheRulesOfWhatItStandsFor(t *testing.T) {
	x, mac := addr("10.0.0.9"), record.Details{MAC: record.MAC{2}}
	edit := func(field string, spec record.Subnet) command.Operation {
		return &command.UpdateSubnet{Subnet: web, Spec: spec, Fields: []string{field}}
	}
	for reason, later := range map[string]command.Operation{
		record.ReasonMACInUse:         &command.Allocate{Subnet: web, Owner: "b", Details: mac},
		record.ReasonHoldsOther:       &command.Allocate{Subnet: web, Owner: "a"},
		record.ReasonAddressReserved:  &command.CreateReservation{Spec: record.Reservation{Holder: record.Holder{Owner: "b"}, Address: x}},
		record.ReasonAddressIsGateway: edit("gateway", record.Subnet{Gateway: x}),
		record.ReasonAddressExcluded:  edit("exclude", record.Subnet{Exclude: ranges("10.0.0.9")}),
		record.ReasonSubnetNotFound:   &command.DeleteSubnet{Subnet: web},
		record.ReasonQuotaExceeded: &command.Update[record.Tenant]{
			Spec: record.Tenant{Meta: record.Meta{Name: record.Default}, MaxAddresses: new(uint64(1))}, Fields: []string{"max_addresses"},
		},
	} {
		h := newHarness(t)
		h.subnet("web", "10.0.0.0/24")
		h.ok(&command.Allocate{Addresses: []netip.Addr{x, x.Next()}, Owner: "a", Details: mac})
		undo := h.undoOf(&command.Release{Owner: "a"})
		h.advance(time.Second)
		h.ok(later)
		h.refused(reason, undo)
	}
}

func TestAnUndoChangesNothingThatCameLater(t *testing.T) {
	h := newHarness(t)
	h.subnet("web", "10.0.0.0/24")
	block := h.undoOf(&command.CreateBlock{
		Block: record.Block{Meta: record.Meta{Name: "b"}, Prefixes: []netip.Prefix{prefix("10.0.0.0/8")}},
	})
	subnet := h.undoOf(&command.CreateSubnet{Subnet: record.Subnet{Meta: record.Meta{Name: "later"}}, Block: "b", Bits: 24})
	h.refused(record.ReasonInUse, block)
	h.ok(subnet)
	h.ok(block)

	fixed := h.undoOf(&command.Allocate{Address: addr("10.0.0.1"), Owner: "vm"})
	h.ok(&command.Allocate{Address: addr("10.0.0.2"), Owner: "vip", Floating: true})
	h.ok(&command.Attach{Address: addr("10.0.0.2"), Fixed: addr("10.0.0.1"), FixedSpace: record.Default})
	h.refused(record.ReasonChangedSince, fixed)
	attached := lasting(h.state)
	h.ok(h.undoOf(&command.Release{Owner: "vm"}))
	checkLasting(t, h, attached, "a release that detached")
}

func TestAnUndoAsksTheDriverInAStepOfItsOwn(t *testing.T) {
	h := fullHarness(t)
	before := lasting(h.state)
	undo := h.undoOf(&command.Release{Owner: "granted"})
	newer := h.undoOf(&command.Allocate{Subnet: web, Owner: "new"})
	run := &command.Undo{Revisions: slices.Concat(newer.Revisions, undo.Revisions), Role: record.Allocator, Run: true}
	if done := h.ok(run).Undone; done.Revisions != 1 || done.Next != newer.Revisions[0].Revision {
		t.Fatalf("the first step did %+v", done)
	}
	if done := h.ok(grants(h.ok(undo), "198.51.100.7/32")).Undone; done.Changes != 1 || len(h.LastChanges()) != 1 {
		t.Fatalf("the second step did %+v, and logged %+v", done, h.LastChanges())
	}
	checkLasting(t, h, before, "a release to a driver")
}

func TestATokenThatAnUndoRevokesIsKnownBeforeItIsApplied(t *testing.T) {
	h := newHarness(t)
	undo := h.undoOf(&command.CreateToken{Spec: record.Token{Name: "ci", Role: record.Reader, Digest: [32]byte{1}}})
	want := record.RevocationOf(h.state.Tokens.Min())
	if _, revoked := h.TokenChange(h.command("", undo), time.Time{}); revoked == nil || *revoked != want {
		t.Errorf("it revokes %+v", revoked)
	}
}

func TestAnUndoRevokesAClusterAdminsTokenAndNotItsNamesake(t *testing.T) {
	h := newHarness(t)
	create := func(digest byte) command.Operation {
		return &command.CreateToken{Spec: record.Token{Name: "ops", Role: record.ClusterAdmin, Digest: [32]byte{digest}}}
	}
	h.scope.Admin, h.scope.Tenant = true, "red"
	undo := h.undoOf(create(1))
	h.scope.Tenant = record.Default
	h.ok(create(2))
	if h.ok(undo); h.TokenWith([32]byte{1}) != nil || h.TokenWith([32]byte{2}) == nil {
		t.Error("it revoked the wrong token")
	}
}

func TestAReservationComesBackThroughTheCooldownThatItsDeletionLeft(t *testing.T) {
	mac, x := record.MAC{2}, addr("10.0.0.9")
	for _, spec := range []record.Reservation{{Address: x, MAC: mac}, {Address: x, Holder: record.Holder{Owner: "a"}}} {
		h := newHarness(t)
		h.ok(&command.CreateSubnet{
			Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: prefix("10.0.0.0/24"), Cooldown: time.Hour},
		})
		h.ok(&command.CreateReservation{Spec: spec})
		h.ok(&command.Allocate{Address: x, Owner: "a", Details: record.Details{MAC: mac}})
		h.ok(&command.Release{Owner: "a"})
		before := lasting(h.state)
		h.advance(time.Second)
		undo := h.undoOf(&command.DeleteReservation{Address: x})
		undo.Role = record.Allocator
		h.ok(undo)
		checkLasting(t, h, before, "a deleted reservation")
		h.usage(web, "254 0 0 1 253")
		checkDerived(t, h.Freeze())
	}
}
