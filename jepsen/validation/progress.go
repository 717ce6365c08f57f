package validation

import (
	"slices"
	"time"

	"github.com/allot-ipam/allot/jepsen/history"
)

// A cluster that does nothing breaks no other promise. The checks here fail it.

// checkRecovery requires writes to resume after each heal.
func checkRecovery(c *Check, r *run) {
	var slowest time.Duration
	for _, span := range r.Calm {
		var first *history.Op
		for i := range r.Ops {
			if op := &r.Ops[i]; op.Changed && op.Start >= span.From && op.Start <= span.To && (first == nil || op.End < first.End) {
				first = op
			}
		}
		if first == nil {
			c.violate("no write begun between %.1fs and %.1fs succeeded", span.From.Seconds(), span.To.Seconds())
			continue
		}
		slowest = max(slowest, first.End-span.From)
	}
	c.summarize("%d calm spans; the longest wait for a write was %s", len(r.Calm), slowest.Round(time.Millisecond))
}

type kindKey struct{ workload, name string }

// checkErrors allows what a fault may cause, and the refusals that a kind of
// operation declares.
func checkErrors(c *Check, r *run) {
	refusals := map[kindKey][]string{}
	for _, kind := range r.Kinds {
		refusals[kindKey{kind.Workload, kind.Name}] = kind.Refusals
	}
	var counts [history.Unknown + 1]int
	for i := range r.Ops {
		op := &r.Ops[i]
		counts[op.Outcome]++
		switch {
		case op.Outcome == history.OK:
		case op.Outcome == history.Refused && slices.Contains(refusals[kindKey{op.Workload, op.Kind}], op.Reason()):
		case op.Outcome != history.Refused && op.Error != nil && op.Error.Transient():
		default:
			c.violate("%s", op)
		}
	}
	c.summarize("%d refused, %d failed and %d left open",
		counts[history.Refused], counts[history.Failed], counts[history.Unknown])
}

func (r *run) minPerKind() int { return max(1, r.MinAcknowledged/1000) }

// checkVolume requires enough traffic, in all and of each kind.
func checkVolume(c *Check, r *run) {
	acknowledged := 0
	successes := map[kindKey]int{}
	for i := range r.Ops {
		op := &r.Ops[i]
		if op.Acknowledged() {
			acknowledged++
		}
		if op.Outcome == history.OK && !op.Duplicate && op.Changed == op.Write {
			successes[kindKey{op.Workload, op.Kind}]++
		}
	}
	if needed := max(1, r.MinAcknowledged); acknowledged < needed {
		c.violate("only %d operations were acknowledged, and %d are needed", acknowledged, needed)
	}
	for _, kind := range r.Kinds {
		if count := successes[kindKey{kind.Workload, kind.Name}]; count < r.minPerKind() {
			c.violate("%s/%s succeeded only %d times, and %d are needed", kind.Workload, kind.Name, count, r.minPerKind())
		}
	}
	c.summarize("%d of %d operations acknowledged or refused, of %d kinds", acknowledged, len(r.Ops), len(r.Kinds))
}
