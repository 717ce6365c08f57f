package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/rpc/allotv1"
)

func TestTheInvariantsNoticeEachKindOfViolation(t *testing.T) {
	write := &call{}
	for want, violate := range map[string]func(*invariants){
		"":                      func(l *invariants) { l.applied("n2", 0, 7, 1, []byte("b")) },
		"at index 5: n1":        func(l *invariants) { l.applied("n2", 0, 5, 1, []byte("x")) },
		"at index 7: n1":        func(l *invariants) { l.applied("n2", 0, 7, 2, []byte("b")) },
		"applied no command":    func(l *invariants) { l.applied("n2", 5, 6, 1, []byte("x")) },
		"entry 5 after entry 7": func(l *invariants) { l.applied("n1", 7, 5, 1, []byte("a")) },
		"at revision 3":         func(l *invariants) { l.reached("n2", 3, [32]byte{2}) },
		"write is lost":         func(l *invariants) { l.saw(write, l.floor(), 2) },
		"half of a write":       func(l *invariants) { l.whole("n1", []history.Piece{{Prefix: history.Cut}}) },
		"or a dry run":          func(l *invariants) { l.leftNothing("n1", []history.Piece{{Request: voidMark}}) },
		"made 1 changes at revision 4": func(l *invariants) {
			l.logged([]record.Change{{Revision: 4, Space: planSpace}})
			l.logged([]record.Change{{Revision: 5, Space: planSpace}})
		},
		"first applied": func(l *invariants) { l.acknowledged(write, []byte("never applied"), []byte("done")) },
	} {
		var got string
		l := newInvariants(&trace{}, func(format string, args ...any) { got += fmt.Sprintf(format, args...) })
		l.applied("n1", 0, 5, 1, []byte("a"))
		l.applied("n1", 5, 7, 1, []byte("b"))
		l.reached("n1", 3, [32]byte{1})
		l.saw(write, 0, 3)
		if violate(l); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPlannersAnswerMustFitItsChanges(t *testing.T) {
	labels := func(keys ...string) *record.Allocation {
		a := new(record.Allocation)
		for _, key := range keys {
			a.Labels = append(a.Labels, record.Label{Key: key})
		}
		return a
	}
	edit := &command.UpdateAllocation{LabelEdit: command.LabelEdit{AddLabels: labels("c").Labels, RemoveLabels: []string{"b"}}}
	sound := []*record.Change{{Before: labels("a", "b"), After: labels("a", "c")}}
	if err := checkOutcome(&call{}, edit, sound); err != nil {
		t.Error(err)
	}
	for name, err := range map[string]error{
		"a lost label":          checkOutcome(&call{}, edit, []*record.Change{{Before: labels("a", "b"), After: labels("c")}}),
		"another revision":      checkOutcome(&call{revision: 1}, edit, sound),
		"refused with changes":  checkOutcome(&call{refusal: allotv1.ReasonAddressNotHeld}, edit, sound),
		"an undeserved refusal": checkOutcome(&call{refusal: allotv1.ReasonOverlap}, edit, nil),
		"a doomed one succeeds": checkOutcome(&call{kind: refused}, transaction(), nil),
	} {
		if err == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestTheHistoryMustHaveAnOrder(t *testing.T) {
	answered := func(v verb, owner string, changed bool, began, ended int) *call {
		return &call{verb: v, address: address(0), owner: owner, changed: changed, began: began, ended: ended, answered: true}
	}
	machine := fsm.NewMachine()
	command := command.Command{Caller: command.Caller{Scope: scope(), RequestID: "1"}, Operation: &command.Release{Owner: "a"}}.Encode()
	outcomes, err := machine.Apply(fsm.Entry{Commands: [][]byte{command}})
	if err != nil {
		t.Fatal(err)
	}
	granted := answered(allocate, "a", true, 1, 2)
	for name, c := range map[string]struct {
		then  []*call
		sound bool
	}{
		"released and granted at once": {[]*call{answered(allocate, "b", true, 3, 6), answered(release, "a", true, 4, 5)}, true},
		"two holders":                  {[]*call{answered(allocate, "b", true, 3, 4), answered(release, "a", true, 5, 6)}, false},
		"a lost grant":                 {[]*call{answered(lookup, "", false, 3, 4)}, false},
		"applied, as it might be":      {[]*call{{verb: release, command: command, maybeApplied: true}}, true},
		"applied against a promise":    {[]*call{{verb: release, command: command}}, false},
	} {
		if err := checkHistory(append(c.then, granted), func([]byte) []byte { return outcomes[0] }); (err == nil) != c.sound {
			t.Errorf("%s: %v", name, err)
		}
	}
}
