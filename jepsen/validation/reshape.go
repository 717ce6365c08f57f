package validation

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/model"
)

// reshaped is an index of the calls about the plan that is changed while in use.
type reshaped struct {
	*Check
	// answered is in the order of revisions.
	answered []*history.Op
	// void has the writes that may leave nothing behind, by ID.
	void map[uint64]*history.Op
	// removers has the writes that may have taken a label off.
	removers map[string][]*history.Op
	// compared has the calls that some replay has covered.
	compared map[*history.Op]bool
}

func reshapeCall(op *history.Op) *history.ReshapeCall {
	call, _ := op.Detail.(*history.ReshapeCall)
	return call
}

// checkWholeWrites requires that no reader sees a part of a transaction, split, merge, move, transfer or renumbering, or of its undoing.
// Each answer must be whole by itself. Then each watch and each node's change log is replayed: it must be whole after every revision,
// and agree with all answers at theirs.
func checkWholeWrites(c *Check, r *run) {
	x := indexReshaped(c, r.Ops)
	for _, op := range x.answered {
		x.checkAnswer(op)
	}
	var watched, logged int
	for _, w := range r.ReshapeWatches {
		watched += x.replayWatch(w)
	}
	for i := range r.ChangeLogs {
		logged += x.replayLog(&r.ChangeLogs[i], r.Final)
	}
	count := func(matches func(*history.Op, *history.ReshapeCall) bool) int {
		return countOf(x.answered, func(op *history.Op) bool { return x.compared[op] && matches(op, reshapeCall(op)) })
	}
	reads := count(func(op *history.Op, _ *history.ReshapeCall) bool { return !op.Write })
	doomed := count(func(_ *history.Op, call *history.ReshapeCall) bool { return call.Doomed && !call.DryRun })
	dry := count(func(op *history.Op, call *history.ReshapeCall) bool { return call.DryRun && op.Outcome == history.OK })
	var least minimum
	if len(r.ReshapeWatches) > 0 || len(x.answered) > 0 {
		least = minimum(r.minPerKind())
	}
	least.need(c, reads, "reads were compared with a replay")
	least.need(c, watched, "revisions were replayed from watches")
	least.need(c, logged, "revisions were replayed from change logs")
	// A run of the fewest calls has only a few of these.
	min(least, 1+least/4).need(c, doomed, "transactions were refused at their last step")
	min(least, 1+least/4).need(c, dry, "dry runs were answered")
	c.summarize("%d reads against %d watched and %d logged revisions; %d refused transactions and %d dry runs left nothing",
		reads, watched, logged, doomed, dry)
}

func indexReshaped(c *Check, ops []history.Op) *reshaped {
	x := &reshaped{Check: c, void: map[uint64]*history.Op{}, removers: map[string][]*history.Op{}, compared: map[*history.Op]bool{}}
	for i := range ops {
		op := &ops[i]
		call := reshapeCall(op)
		if call == nil {
			continue
		}
		if op.Acknowledged() {
			x.answered = append(x.answered, op)
		}
		if op.Write && (call.DryRun || call.Doomed || op.Outcome == history.Refused || op.Outcome == history.Failed) {
			x.void[op.ID] = op
			continue
		}
		for _, key := range call.RemoveLabels {
			x.removers[key] = append(x.removers[key], op)
		}
	}
	slices.SortStableFunc(x.answered, func(a, b *history.Op) int { return cmp.Compare(a.Revision, b.Revision) })
	return x
}

func (x *reshaped) checkAnswer(op *history.Op) {
	switch call := reshapeCall(op); {
	case op.Outcome != history.OK:
	case call.Doomed:
		x.violate("a transaction got past a step that must be refused: %s", op)
	case !op.Write:
		x.checkView(op, call.Pieces, call.Sight)
	}
}

func (x *reshaped) checkView(source fmt.Stringer, pieces []history.Piece, sight history.Sight) {
	if err := model.Whole(pieces, sight); err != nil {
		x.violate("%v, in %s", err, source)
	}
	for _, p := range pieces {
		if op := x.void[p.Request]; op != nil {
			x.violate("%s is left of %s, in %s", p, op, source)
		}
	}
}

// replayWatch starts from the export that the watcher started from.
func (x *reshaped) replayWatch(w *history.Watch) (revisions int) {
	source := fmt.Sprint("watcher ", w.Watcher)
	for _, err := range w.Errors {
		x.violate("%s: %s", source, err)
	}
	var steps []history.Step
	for _, m := range w.Messages {
		if len(m.Edits) > 0 {
			steps = append(steps, history.Step{Revision: m.Revision, Edits: m.Edits})
		}
	}
	return x.newReplay(source, w.After, w.Start).run(steps, w.Reached())
}

// replayLog starts from nothing or, in a log with gaps, from the first export after them.
func (x *reshaped) replayLog(log *history.ChangeLog, final []history.Replica) (revisions int) {
	if log.Failure != "" || len(log.Steps) == 0 || len(final) == 0 {
		return 0
	}
	source := "the change log of " + log.Node
	p := x.newReplay(source, log.Steps[0].Revision-1, nil)
	if len(log.Gaps) > 0 {
		after := slices.MaxFunc(log.Gaps, func(a, b history.Gap) int { return cmp.Compare(a.UpTo, b.UpTo) }).UpTo
		i := slices.IndexFunc(x.answered, func(op *history.Op) bool {
			return op.Revision >= after && op.Outcome == history.OK && reshapeCall(op).Sight == history.SeesAll
		})
		if i < 0 {
			return 0
		}
		p = x.newReplay(source, x.answered[i].Revision, reshapeCall(x.answered[i]).Pieces)
	}
	steps := slices.DeleteFunc(slices.Clone(log.Steps), func(s history.Step) bool { return s.Revision <= p.revision })
	x.comparePages(source, steps, p.revision, final[0].Revision)
	return p.run(steps, final[0].Revision)
}

// comparePages requires each revision that was read from a change log during the run to have had all that it has in the end.
func (x *reshaped) comparePages(source string, steps []history.Step, after, upTo uint64) {
	edits := map[uint64][]history.Edit{}
	for _, step := range steps {
		edits[step.Revision] = step.Edits
	}
	for _, op := range x.answered {
		for _, step := range reshapeCall(op).Steps {
			if after < step.Revision && step.Revision <= upTo && !slices.Equal(step.Edits, edits[step.Revision]) {
				x.violate("revision %d is %v in %s, but was %v in %s", step.Revision, edits[step.Revision], source, step.Edits, op)
			}
		}
	}
}
