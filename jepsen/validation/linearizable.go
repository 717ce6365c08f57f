package validation

import (
	"io"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"

	"github.com/allot-ipam/allot/jepsen/history"
	"github.com/allot-ipam/allot/jepsen/model"
)

// checkLinearizable has porcupine look, for each small subnet, for an order of
// its writes and linearizable reads that respects real time and in which the
// model gives every answer that was recorded.
//
// The order must also agree with the revisions in the answers. That is a further
// demand and not an assumption, since a history that lies about them has no such
// order. It is also what keeps the search short: an open write could take effect
// anywhere after its start, but it needs a revision that no answered write took.
func checkLinearizable(c *Check, r *run) {
	deadline := time.Now().Add(r.Timeout)
	taken := takenRevisions(r.History)
	results := make([]porcupine.CheckResult, len(r.subnets))
	var searches errgroup.Group
	searches.SetLimit(runtime.GOMAXPROCS(0))
	for i, s := range r.subnets {
		if !model.Fits(s.Subnet) {
			continue
		}
		searches.Go(func() error {
			results[i] = porcupine.Unknown
			if left := time.Until(deadline); left > 0 {
				spec, ops := newSearch(s, taken)
				results[i] = porcupine.CheckOperationsTimeout(spec, ops, left)
			}
			return nil
		})
	}
	_ = searches.Wait() // No search returns an error.

	subnets, answered, open := 0, 0, 0
	for i, s := range r.subnets {
		switch results[i] {
		case porcupine.Ok:
			subnets, open = subnets+1, open+len(s.open)
			answered += countOf(s.answered, call.Ordered)
		case porcupine.Unknown:
			c.cannotTell("the search of subnet %s, with %d open writes, did not end within %s", s.Name, len(s.open), r.Timeout)
		case porcupine.Illegal:
			c.violate("no order of the operations on subnet %s (%s) explains their answers", s.Name, s.Prefix)
			if c.Visualize == nil {
				c.Visualize = func(w io.Writer) error {
					spec, ops := newSearch(s, taken)
					_, info := porcupine.CheckOperationsVerbose(spec, ops, r.Timeout)
					return porcupine.Visualize(spec, info, w)
				}
			}
		}
	}
	c.summarize("%d answered operations and %d open writes put in order, on %d subnets", answered, open, subnets)
}

// takenRevisions returns, in order, those that answered writes took.
func takenRevisions(h *history.History) []uint64 {
	var taken []uint64
	for i := range h.Ops {
		if op := &h.Ops[i]; op.Changed && op.Ordered() {
			taken = append(taken, op.Revision)
		}
	}
	slices.Sort(taken)
	return slices.Compact(taken)
}

// search is what is known about one subnet before its operations are ordered.
type search struct {
	taken []uint64
	// revisions are those of the answers, in order.
	revisions []uint64
	// grantedAt has the revision of each request whose grant some answer shows.
	grantedAt map[uint64]uint64
}

// position is how far an order has got.
type position struct {
	state model.State
	// answers counts the answered operations so far.
	answers int
	// revision is the least that the cluster can be at.
	revision uint64
}

func newSearch(s *subnet, taken []uint64) (porcupine.Model, []porcupine.Operation) {
	known := &search{taken: taken, grantedAt: map[uint64]uint64{}}
	for _, t := range s.holdings {
		known.grantedAt[t.Request] = t.Revision
	}
	var ops []porcupine.Operation
	rows := map[int32]int{}
	add := func(c call, end int64) {
		// An open write never ends, so it is drawn in a row of its own.
		key := c.Caller
		if !c.Acknowledged() {
			key = int32(-1 - len(ops))
		}
		if _, ok := rows[key]; !ok {
			rows[key] = len(rows)
		}
		ops = append(ops, porcupine.Operation{ClientId: rows[key], Input: c, Call: int64(c.Start), Return: end})
	}
	for _, c := range s.answered {
		if c.Ordered() {
			add(c, int64(c.End))
			known.revisions = append(known.revisions, c.Revision)
		}
	}
	for _, c := range s.open {
		add(c, math.MaxInt64/2)
	}
	slices.Sort(known.revisions)

	return porcupine.Model{
		Init: func() any { return position{} },
		Step: func(at, input, _ any) (bool, any) {
			if c := input.(call); c.Acknowledged() {
				return known.answered(at.(position), c)
			}
			return known.open(at.(position), input.(call))
		},
		Equal: func(a, b any) bool {
			p, q := a.(position), b.(position)
			return p.answers == q.answers && p.revision == q.revision && p.state.Equal(q.state)
		},
		DescribeOperation: func(input, _ any) string { return input.(call).String() },
		DescribeState:     func(at any) string { return at.(position).state.String() },
	}, ops
}

func (s *search) answered(at position, c call) (bool, position) {
	if c.Revision != s.revisions[at.answers] || c.Changed && c.Revision <= at.revision {
		return false, at
	}
	state, want := at.state.Apply(c.AddressCall, c.ID, c.Revision)
	return want.Reason == c.Reason() && want.Changed == c.Changed && slices.Equal(want.Holdings, c.Holdings),
		position{state: state, answers: at.answers + 1, revision: c.Revision}
}

// open places a write that got no answer. One that changed nothing might as well
// come after all the answers, so that is the only place where it is let in.
func (s *search) open(at position, c call) (bool, position) {
	if at.answers == len(s.revisions) {
		return true, at
	}
	// A grant that no answer shows keeps revision zero, which no IfRevision matches.
	granted := s.grantedAt[c.ID]
	revision, limit := max(at.revision+1, granted), s.revisions[at.answers]
	for i, _ := slices.BinarySearch(s.taken, revision); revision <= limit && i < len(s.taken) && s.taken[i] == revision; i++ {
		revision++
	}
	if revision > limit || granted != 0 && revision != granted {
		return false, at
	}
	state, answer := at.state.Apply(c.AddressCall, c.ID, granted)
	return answer.Changed, position{state: state, answers: at.answers, revision: revision}
}
