package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/allot-ipam/allot/jepsen/internal/wait"
	"github.com/allot-ipam/allot/jepsen/rig"
)

const (
	// earlyTerm is how long after it was seen to begin a term counts as new.
	earlyTerm = 200 * time.Millisecond
	termPoll  = 5 * time.Millisecond
	// electionWait is time for an election, or two.
	electionWait = 2 * time.Second
)

// leadership is one node's lead of one term.
type leadership struct {
	leader *rig.Node
	term   uint64
	seen   time.Time
}

// awaitLeadership returns as soon as a node says that it leads a term after the given
// one, which is before it has stored the term's first entry.
func (b *Testbed) awaitLeadership(ctx context.Context, after uint64, limit time.Duration) (_ leadership, found bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for ; ctx.Err() == nil; wait.Sleep(ctx, termPoll) {
		for _, node := range b.cluster.Running() {
			if status, _ := node.Status(ctx); status.GetLeader() == node.Name && status.GetTerm() > after {
				return leadership{leader: node, term: status.GetTerm(), seen: time.Now()}, true
			}
		}
	}
	return leadership{}, false
}

// awaitTurn waits until the next fault of a mixed round is due. After one that brings
// an election, that is mostly in the first moments of the new term, and note says so.
func (r *round) awaitTurn(ctx context.Context, previous kind) (note string) {
	if atNewTerm, moment := r.random.IntN(4) > 0, r.between(0, earlyTerm); atNewTerm && previous.elects {
		if next, found := r.awaitLeadership(ctx, r.latestTerm, electionWait); found {
			r.leader, r.latestTerm = next.leader, next.term
			wait.Sleep(ctx, moment)
			return fmt.Sprintf(" at %v into term %d", time.Since(next.seen).Round(time.Millisecond), next.term)
		}
	} else {
		wait.Sleep(ctx, stagger)
	}
	// During a fault there may be no leader, and the last one then keeps the title.
	if current, found := r.awaitLeadership(ctx, r.latestTerm-1, stagger); found {
		r.leader, r.latestTerm = current.leader, current.term
	}
	return ""
}
