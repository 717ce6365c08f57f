package fsm

import (
	"fmt"
	"slices"
	"time"
)

// Reopened returns a frozen state as the start of a new cluster, after a restore or
// a recovery. What happened after it was saved is lost, so:
//
//   - The revision jumps to now in microseconds. No cluster makes a million changes
//     a second for long, so that is past any revision given out, also by another
//     cluster that was restored from the same data.
//   - Automatic allocation is paused, since addresses that look free may be in use.
//   - Each lease and pending claim gets its full length again, since it may have been renewed.
//   - Remembered outcomes go, since they name revisions of the old cluster.
//   - Intents go, and nothing is given back for them, since they may have been carried out.
func (s *State) Reopened(now time.Time) (*State, error) {
	newest := s.Revision()
	for a := range s.allocationsByAddr.all() {
		newest = max(newest, uint64(max(0, a.Created/1000)))
	}
	revision := uint64(max(0, now.UnixMicro()))
	if revision <= newest {
		return nil, fmt.Errorf("this machine's clock says %s, but the data is from %s or later: set the clock",
			now.UTC().Format(time.RFC3339), time.UnixMicro(int64(newest)).UTC().Format(time.RFC3339))
	}
	next := s.fork()
	next.counters.Revision, next.Paused, next.outcomes = revision, true, outcomeQueue{}
	next.capacity = capacity{}
	for _, in := range slices.Collect(next.intents.all()) {
		next.intents.remove(in)
	}
	afresh := func(lease Lease) *Lease {
		lease.Deadline = max(lease.Deadline, next.now+lease.TTL)
		return &lease
	}
	for _, a := range slices.Collect(next.allocationsByDeadline.all()) {
		renewed := *a
		renewed.Lease = afresh(*a.Lease)
		next.replace(a, &renewed)
	}
	for _, c := range slices.Collect(next.claimsByDeadline.all()) {
		renewed := *c
		renewed.Lease = afresh(*c.Lease)
		next.removeClaim(c)
		next.putClaim(&renewed)
	}
	return next, nil
}

// Census counts a state's records.
type Census struct {
	Tenants, Spaces, Blocks, Networks, Subnets, Allocations, Reservations, Claims, History int
}

// Census counts the state's records.
func (s *State) Census() Census {
	return Census{
		Tenants: s.tenants.len(), Spaces: s.spaces.len(), Blocks: s.blocks.len(), Networks: s.networks.len(),
		Subnets: s.subnetsByName.len(), Allocations: s.allocationsByAddr.len(), Reservations: s.reservationsByAddr.len(),
		Claims: s.claims.len(), History: s.historyByAge.len(),
	}
}

func (s *State) checkNotPaused(instead string) *Error {
	if !s.Paused {
		return nil
	}
	return refuse(Precondition, "ALLOCATION_PAUSED",
		"the cluster was restored or recovered, and may not know all that is in use; %s, or have an operator run `allot cluster resume`", instead)
}

// Resume ends the pause of automatic allocation. It sets Result.Created if there was one.
type Resume struct{}

func (*Resume) apply(t *txn) *Error {
	if t.Paused {
		t.change()
		t.Paused, t.result.Created = false, true
	}
	return nil
}
