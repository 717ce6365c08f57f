package fsm

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// eachCommand calls try with the state before each command of a random log, which it then applies.
func eachCommand(t *rapid.T, h *harness, try func(c *command.Received, wall time.Time)) {
	for _, data := range drawLog(t) {
		entry := must(DecodeEntry(data))
		commands := entry.Commands
		entry.Commands = nil
		must(h.Apply(entry))
		for _, data := range commands {
			try(must(command.Decode(data, record.CommandFormat)), entry.Wall)
			entry.Commands = [][]byte{data}
			must(h.Apply(entry))
		}
	}
}

// checkRollback runs a command on the machine's own state, and takes it back.
func checkRollback(t failer, h *harness, c *command.Received, wall time.Time) {
	t.Helper()
	before := describeState(h.state)
	runner := command.Runner{
		Keep:    func(*command.Result) bool { return false },
		Publish: func(change *record.Change) { t.Fatalf("%T was rolled back, but published %+v", c.Operation, change) },
	}
	if runner.Run(h.state, c, wall); describeState(h.state) != before {
		t.Fatalf("%T %+v was rolled back, but the state\n%s\nbecame\n%s", c.Operation, c.Operation, before, describeState(h.state))
	}
}

func TestARolledBackCommandLeavesNoTrace(t *testing.T) {
	for _, op := range everyOperation(t) {
		h := fullHarness(t)
		checkRollback(t, h, must(command.Decode(h.command("", op), record.CommandFormat)), h.entry().Wall)
		h.ok(op)
		checkDerived(t, h.Freeze())
	}
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		frozen, was := h.Freeze(), describeState(h.state)
		eachCommand(t, h, func(c *command.Received, wall time.Time) {
			if (drawer{t}).oneIn(10) {
				frozen, was = h.Freeze(), describeState(h.state)
			}
			if (drawer{t}).oneIn(3) {
				checkRollback(t, h, c, wall)
			}
		})
		if describeState(frozen) != was {
			t.Fatal("a frozen state changed")
		}
	})
}

// recordsOf counts each record that changes with the revision, by its type and its bytes.
func recordsOf(s *query.State) map[string]int {
	records := map[string]int{}
	for _, row := range s.Contents() {
		switch row := row.(type) {
		case *state.Subnet:
			records[recordKey(&row.Subnet)] = 1
		case *state.Block:
			records[recordKey(&row.Block)] = 1
		case *record.HistoryEntry, *record.Report:
		default:
			if reflect.TypeOf(row).Elem().PkgPath() == reflect.TypeFor[record.Change]().PkgPath() {
				records[recordKey(row)] = 1
			}
		}
	}
	return records
}

func recordKey(r any) string { return fmt.Sprintf("%T %x", r, codec.Encode(r)) }

// follow returns the machine's records, which it keeps current by the stream of changes alone.
func follow(t failer, h *harness) map[string]int {
	records, renamedAt := recordsOf(h.state), uint64(0)
	h.executor.runner.Publish = func(c *record.Change) {
		if c.Operation == record.Rename { // What refers to the record follows it, and no change tells of that.
			clear(records)
			maps.Copy(records, recordsOf(h.state))
			renamedAt = c.Revision
		}
		if c.Revision == renamedAt {
			return
		}
		if c.Before != nil && records[recordKey(c.Before)] != 1 || c.Revision != h.state.Revision() ||
			(c.Before == nil) != (c.Type == record.Created) {
			t.Fatalf("%+v does not follow from the changes before it", c)
		}
		if delete(records, recordKey(c.Before)); c.After != nil {
			records[recordKey(c.After)] = 1
		}
	}
	return records
}

func TestTheStreamOfChangesGivesEveryRecord(t *testing.T) {
	for _, op := range everyOperation(t) {
		h := fullHarness(t)
		records := follow(t, h)
		h.ok(op)
		if h.advance(1000 * time.Hour); !maps.Equal(records, recordsOf(h.state)) {
			t.Errorf("%T, or a timer, changed a record unannounced", op)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		h := newHarness(t)
		records := follow(t, h)
		if eachCommand(t, h, func(*command.Received, time.Time) {}); !maps.Equal(records, recordsOf(h.state)) {
			t.Fatalf("the changes give\n%v\nbut the state has\n%v", records, recordsOf(h.state))
		}
	})
}

func TestWhatADriverGrantsIsChangedByItsCaller(t *testing.T) {
	h := fullHarness(t)
	caller := command.Caller{Scope: h.scope, RequestID: "x", Actor: "alice"}
	request := command.Command{Caller: caller, Operation: &command.Allocate{Subnet: far, Owner: "new"}}
	pending := must(command.DecodeResult(must(h.Apply(h.entry(request.Encode())))[0]))
	must(h.Apply(h.entry(grants(pending, "198.51.100.9/32").Command().Encode())))
	if events := h.changesAfter(query.WatchFilter{}, pending.Revision); len(events) != 1 || events[0].Actor != "alice" {
		t.Errorf("the events are %+v, want one by alice", events)
	}
}

// Which commands an entry defers is part of the format.
func TestEveryChangedRecordCountsAsWork(t *testing.T) {
	for cooldown, want := range map[time.Duration]int{0: 21, time.Minute: 37} {
		h := newHarness(t)
		h.ok(&command.CreateSubnet{
			Subnet: record.Subnet{Meta: record.Meta{Name: "web"}, Prefix: netip.MustParsePrefix("10.0.0.0/24"), Cooldown: cooldown},
		})
		h.ok(&command.Allocate{Subnet: web, Owner: "a"})
		h.ok(&command.Release{Owner: "a"})
		if got := h.executor.spent.total.Work; got != want {
			t.Errorf("with a cooldown of %s, a release is %d work, want %d", cooldown, got, want)
		}
	}
}

func TestASpaceThatIsInUseNamesItsNetworkBeforeItsPolicy(t *testing.T) {
	h := newHarness(t)
	h.ok(&command.Create[record.Space]{Spec: record.Space{Meta: record.Meta{Name: "lab"}}})
	h.scope.Space = "lab"
	h.ok(&command.Create[record.Policy]{Spec: record.Policy{Meta: record.Meta{Name: "p"}}})
	h.ok(&command.Create[record.Network]{Spec: record.Network{Meta: record.Meta{Name: "n"}}})
	if message := h.refused("IN_USE", &command.Delete[record.Space]{Name: "lab"}); !strings.Contains(message, `network "n"`) {
		t.Errorf("the refusal is %q, and format 1 names the network", message)
	}
}
