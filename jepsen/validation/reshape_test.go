package validation

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/allot-ipam/allot/jepsen/history"
)

// A reshapeScript writes a history of the reshaped plan, in which every reader looks at every revision.
type reshapeScript struct {
	ops   []*history.Op
	plan  []history.Piece
	watch history.Watch
	log   history.ChangeLog
	// writes has each write by its kind.
	writes map[string]*history.Op
}

func subnetNamed(name, cidr string) history.Piece {
	return history.Piece{Name: name, Prefix: netip.MustParsePrefix(cidr)}
}

func heldBy(owner, address string) history.Piece {
	return history.Piece{Name: owner, Address: netip.MustParseAddr(address)}
}

func teamOf(request uint64) (team []history.Piece) {
	for place, address := range []string{"10.1.0.7", "10.1.0.70", "10.1.0.170"} {
		team = append(team, heldBy(history.Member(0, place), address))
		team[place].Request = request
	}
	return team
}

func labelledWith(keys string) history.Piece {
	p := heldBy("labelled", "10.7.0.1")
	p.Labels = keys
	return p
}

func bothSides(from, to string) []history.Piece {
	old, next := heldBy("mover", from), heldBy("mover", to)
	old.ReplacedBy, next.Replaces = next.Address, old.Address
	return []history.Piece{old, next}
}

func (s *reshapeScript) revision() uint64 { return uint64(len(s.log.Steps)) }

func (s *reshapeScript) add(op history.Op, call history.ReshapeCall) *history.Op {
	op.ID, op.Revision, op.Detail = uint64(len(s.ops)+1), s.revision(), &call
	s.ops = append(s.ops, &op)
	return &op
}

func (s *reshapeScript) write(kind string, gone []history.Piece, put ...history.Piece) *history.ReshapeCall {
	step := history.Step{Revision: s.revision() + 1, Request: uint64(len(s.ops) + 1)}
	for i, p := range slices.Concat(gone, put) {
		step.Edits = append(step.Edits, history.Edit{Piece: p, Gone: i < len(gone)})
		s.plan = slices.DeleteFunc(s.plan, func(old history.Piece) bool { return placeOf(old) == placeOf(p) })
	}
	s.plan, s.log.Steps = append(s.plan, put...), append(s.log.Steps, step)
	s.writes[kind] = s.add(history.Op{Kind: kind, Write: true, Changed: true}, history.ReshapeCall{Pieces: put})
	if s.watch.After == 0 {
		s.watch.After, s.watch.Start = step.Revision, slices.Clone(s.plan)
	} else {
		s.watch.Messages = append(s.watch.Messages, history.Message{Revision: step.Revision, Edits: slices.Clone(step.Edits)})
	}
	read := func(kind string, call history.ReshapeCall, sees func(history.Piece) bool) {
		call.Pieces = slices.DeleteFunc(slices.Clone(s.plan), func(p history.Piece) bool { return !sees(p) })
		s.add(history.Op{Kind: kind}, call)
	}
	handed := history.Handed.Addr().Next()
	read("export", history.ReshapeCall{Sight: history.SeesAll}, func(history.Piece) bool { return true })
	read("subnets", history.ReshapeCall{Sight: history.SeesSubnets}, history.Piece.IsSubnet)
	read("holdings", history.ReshapeCall{Sight: history.SeesAddresses}, func(p history.Piece) bool { return !p.IsSubnet() })
	read("lookup", history.ReshapeCall{Address: handed}, func(p history.Piece) bool { return p.Address == handed })
	step.Edits = slices.Clone(step.Edits)
	s.add(history.Op{Kind: "changes"}, history.ReshapeCall{Steps: []history.Step{step}})
	return reshapeCall(s.writes[kind])
}

func newReshapeScript() *reshapeScript {
	s := &reshapeScript{writes: map[string]*history.Op{}, log: history.ChangeLog{Node: "n1"}}
	roaming := []history.Piece{subnetNamed("roaming", "10.6.0.0/24"), heldBy("r", "10.6.0.1"), heldBy("r", "10.6.0.2")}
	whole := subnetNamed("cut", "10.1.0.0/24")
	halves := []history.Piece{subnetNamed("cut", "10.1.0.0/25"), subnetNamed("b", "10.1.0.128/25")}
	s.write("set-up", nil, append(roaming, whole, labelledWith("a"), heldBy("old", "10.2.0.1"), heldBy("old", "10.2.0.2"),
		heldBy("mover", "10.3.0.1"), heldBy("mover", "10.3.0.2"), heldBy("d0", "10.5.0.1"), heldBy("d1", "10.5.0.2"))...)
	s.write("transact", nil, teamOf(uint64(len(s.ops)+1))...)
	s.write("split", nil, halves...)
	s.write("undo", halves[1:], whole).Undoes = s.writes["split"].Revision
	s.write("rename", nil, subnetNamed("new", "10.1.0.0/24"))
	s.write("transfer", nil, heldBy("heir", "10.2.0.1"), heldBy("heir", "10.2.0.2"))
	s.write("renumber", nil, append(bothSides("10.3.0.1", "10.4.0.1"), bothSides("10.3.0.2", "10.4.0.2")...)...)
	s.write("finish", []history.Piece{heldBy("mover", "10.3.0.1"), heldBy("mover", "10.3.0.2")},
		heldBy("mover", "10.4.0.1"), heldBy("mover", "10.4.0.2"))
	s.write("add-family", nil, heldBy("d0", "fd05::1"), heldBy("d1", "fd05::2"))
	s.write("move", roaming)
	call := s.write("labels", nil, labelledWith("b"))
	call.AddLabel, call.RemoveLabels = "b", []string{"a"}
	s.writes["doomed"] = s.add(history.Op{Write: true, Outcome: history.Refused}, history.ReshapeCall{Doomed: true})
	s.writes["dry"] = s.add(history.Op{Write: true}, history.ReshapeCall{DryRun: true})
	return s
}

// readAfter returns a read at the revision of a write.
func (s *reshapeScript) readAfter(write, kind string) *history.Op {
	return s.ops[slices.IndexFunc(s.ops, func(op *history.Op) bool { return op.Kind == kind && op.Revision == s.writes[write].Revision })]
}

func (s *reshapeScript) messageOf(write string) *history.Message {
	return &s.watch.Messages[s.writes[write].Revision-s.watch.After-1]
}

func (s *reshapeScript) stepOf(write string) *history.Step {
	return &s.log.Steps[s.writes[write].Revision-1]
}

func (s *reshapeScript) judge() *Check {
	h := &history.History{
		ReshapeWatches: []*history.Watch{&s.watch}, ChangeLogs: []history.ChangeLog{s.log},
		Final: []history.Replica{{Revision: s.revision()}},
	}
	for _, op := range s.ops {
		h.Ops = append(h.Ops, *op)
	}
	c := &Check{Safety: true}
	checkWholeWrites(c, &run{History: h})
	return c
}

func expectUnsafe(t *testing.T, name string, s *reshapeScript, want string) {
	t.Helper()
	if c := s.judge(); !c.Unsafe() || !strings.Contains(strings.Join(c.Violations, "\n"), want) {
		t.Errorf("%s: got %q, want %q", name, c.Violations, want)
	}
}

func TestNoReaderMaySeeHalfOfAWrite(t *testing.T) {
	if c := newReshapeScript().judge(); len(c.Violations) > 0 {
		t.Fatal(c.Violations)
	}
	for write, want := range map[string]string{
		"transact": "the records of a transaction", "split": "exactly once", "undo": "exactly once", "transfer": "the transferred pair",
		"renumber": "the renumbered pair", "finish": "the renumbered pair", "add-family": "the added family", "move": "the moved subnet",
	} {
		// Each reader in turn gets all of the write's changes but the last.
		s := newReshapeScript()
		m := s.messageOf(write)
		m.Edits = m.Edits[:len(m.Edits)-1]
		expectUnsafe(t, write+" in a watch", s, want)

		s = newReshapeScript()
		step := s.stepOf(write)
		last := step.Edits[len(step.Edits)-1].Piece
		step.Edits = step.Edits[:len(step.Edits)-1]
		expectUnsafe(t, write+" in a log", s, want)

		s = newReshapeScript()
		page := &reshapeCall(s.readAfter(write, "changes")).Steps[0]
		page.Edits = page.Edits[:len(page.Edits)-1]
		expectUnsafe(t, write+" on a page of changes", s, "but was")

		for _, read := range []string{"export", map[bool]string{true: "subnets", false: "holdings"}[last.IsSubnet()]} {
			s = newReshapeScript()
			op, elsewhere := s.readAfter(write, read), func(p history.Piece) bool { return placeOf(p) != placeOf(last) }
			earlier := reshapeCall(s.ops[slices.Index(s.ops, op)-6]).Pieces // the same read, a revision before
			call := reshapeCall(op)
			call.Pieces = append(slices.DeleteFunc(call.Pieces, func(p history.Piece) bool { return !elsewhere(p) }),
				slices.DeleteFunc(slices.Clone(earlier), elsewhere)...)
			expectUnsafe(t, write+" in "+read, s, want)
		}
	}
}

func TestTheReshapedPlanHasOneHistory(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*reshapeScript)
		want  string
	}{
		"a transferred address is unheld": {func(s *reshapeScript) {
			op := s.readAfter("transfer", "lookup")
			op.Outcome, reshapeCall(op).Pieces = history.Refused, nil
		}, "is missing from"},
		"a lookup has the old holder": {func(s *reshapeScript) {
			reshapeCall(s.readAfter("transfer", "lookup")).Pieces[0].Name = "old"
		}, "in place of"},
		"a holder is in a subnet of the old name": {func(s *reshapeScript) {
			call := reshapeCall(s.readAfter("rename", "holdings"))
			call.Pieces[slices.IndexFunc(call.Pieces, func(p history.Piece) bool { return p.Team() != "" })].Subnet = "cut"
		}, "around"},
		"a revision comes in two messages": {func(s *reshapeScript) {
			s.watch.Messages = append(s.watch.Messages, *s.messageOf("labels"))
		}, "more of revision"},
		"a watch skips a write": {func(s *reshapeScript) { s.messageOf("rename").Edits = nil }, "lacks"},
		"a refused transaction is seen": {func(s *reshapeScript) {
			s.write("kept", nil, teamOf(s.writes["doomed"].ID)...)
		}, "is left of"},
		"a dry run is seen":             {func(s *reshapeScript) { s.write("kept", nil, teamOf(s.writes["dry"].ID)...) }, "is left of"},
		"a dry run is logged":           {func(s *reshapeScript) { s.stepOf("rename").Request = s.writes["dry"].ID }, "dryRun=true"},
		"a doomed transaction succeeds": {func(s *reshapeScript) { s.writes["doomed"].Outcome = history.OK }, "must be refused"},
		"a label is overwritten":        {func(s *reshapeScript) { s.write("racing", nil, labelledWith("c")).AddLabel = "c" }, "label b"},
		"a label is not added": {func(s *reshapeScript) {
			s.write("idle", nil, labelledWith("b")).AddLabel = "c"
		}, "edit is lost"},
		"an undo puts back something else": {func(s *reshapeScript) {
			s.write("bad undo", nil, subnetNamed("other", "10.1.0.0/24")).Undoes = s.writes["rename"].Revision
		}, "after"},
	} {
		s := newReshapeScript()
		c.spoil(s)
		expectUnsafe(t, name, s, c.want)
	}
}

func TestALogWithAGapIsReplayedFromAnExport(t *testing.T) {
	s := newReshapeScript()
	s.log.Gaps, s.stepOf("split").Edits = []history.Gap{{UpTo: s.writes["split"].Revision}}, nil
	if c := s.judge(); len(c.Violations) > 0 {
		t.Error(c.Violations)
	}
	s.stepOf("transfer").Edits = s.stepOf("transfer").Edits[:1]
	expectUnsafe(t, "after the gap", s, "the transferred pair")
}

func TestTooLittleReshapingProvesNothing(t *testing.T) {
	for want, spoil := range map[string]func(*reshapeScript){
		"reads were": func(s *reshapeScript) {
			s.ops = slices.DeleteFunc(s.ops, func(op *history.Op) bool { return !op.Write })
		},
		"from watches": func(s *reshapeScript) { s.watch.Messages = nil },
		"change logs":  func(s *reshapeScript) { s.log.Failure = "down" },
		"last step":    func(s *reshapeScript) { s.writes["doomed"].Outcome = history.Failed },
		"dry runs":     func(s *reshapeScript) { s.writes["dry"].Outcome = history.Failed },
	} {
		s := newReshapeScript()
		spoil(s)
		if c := s.judge(); c.Unsafe() || len(c.Violations) != 1 || !strings.Contains(c.Violations[0], want) {
			t.Errorf("got %q, want only %q", c.Violations, want)
		}
	}
}
