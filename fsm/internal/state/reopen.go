package state

import (
	"fmt"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/retry"
	"github.com/allot-ipam/allot/fsm/record"
)

// Reopen returns a frozen state as the start of a new cluster, after a restore or
// a recovery. What happened after it was saved is lost, so:
//
//   - The revision jumps to now in microseconds. No cluster makes a million changes
//     a second for long, so that is past any revision given out, also by another
//     cluster that was restored from the same data.
//   - Automatic allocation is paused, since addresses that look free may be in use.
//   - Each lease and pending claim gets its full length again, since it may have been renewed.
//   - Remembered outcomes go, since they name revisions of the old cluster.
//   - Intents go, and nothing is given back for them, since they may have been carried out.
func (s *State) Reopen(now time.Time) (*State, error) {
	newest := s.Revision()
	for a := range s.allocations.All() {
		newest = max(newest, uint64(max(0, a.Created/1000)))
	}
	revision := uint64(max(0, now.UnixMicro()))
	if revision <= newest {
		return nil, fmt.Errorf("this machine's clock says %s, but the data is from %s or later: set the clock",
			now.UTC().Format(time.RFC3339), time.UnixMicro(int64(newest)).UTC().Format(time.RFC3339))
	}
	next := s.Fork()
	next.counters.Revision, next.Paused, next.Outcomes, next.capacity = revision, true, retry.Queue{}, capacity{}
	for in := range s.Intents.All() {
		next.Intents.Delete(in)
	}
	afresh := func(lease record.Lease) *record.Lease {
		lease.Deadline = max(lease.Deadline, next.Now+lease.TTL)
		return &lease
	}
	for a := range s.allocationsByDeadline.All() {
		renewed := *a
		renewed.Lease = afresh(*a.Lease)
		next.allocations.Put(&renewed)
	}
	for c := range s.ClaimsByDeadline.All() {
		renewed := *c
		renewed.Lease = afresh(*c.Lease)
		next.Claims.Put(&renewed)
	}
	return next, nil
}
