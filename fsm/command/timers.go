package command

import (
	"math"
	"time"

	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// tickInterval is how often time is committed while a timer is pending. A change
// of leader loses at most this much, which only makes timers run longer.
const tickInterval = 5 * time.Second

// sweepLimit bounds the timers that one log entry fires, so that a mass expiry
// delays each write only a little. Apply depends on it, so it is part of the format.
const sweepLimit = 64

const never = time.Duration(math.MaxInt64)

// nextTimer returns when the first pending claim, lease, cooldown or handover ends, and what to do then.
// Of several that end at once, the first in that list goes first.
func nextTimer(s *query.State) (due time.Duration, fire func(*txn)) {
	due = never
	if s.ClaimsByDeadline.Len() > 0 {
		due, fire = s.ClaimsByDeadline.Min().Lease.Deadline, func(t *txn) { t.dropClaim(t.ClaimsByDeadline.Min()) }
	}
	if a := s.FirstLease(); a != nil && a.Lease.Deadline < due {
		due, fire = a.Lease.Deadline, func(t *txn) { t.end(t.FirstLease(), record.CauseExpired, 0) }
	}
	if c := s.CooldownsByDeadline.Min(); c != nil && c.Until < due {
		due, fire = c.Until, func(t *txn) { t.finishCooldown(t.CooldownsByDeadline.Min()) }
	}
	if a := s.FirstHandover(); a != nil && a.Handover.Until < due {
		due, fire = a.Handover.Until, func(t *txn) { t.finishHandover(t.FirstHandover()) }
	}
	return due, fire
}

// Sweep fires the timers that are due, earliest first, under one revision.
func (r *Runner) Sweep(s *query.State, wall time.Time) {
	s.PruneHistory(sweepLimit)
	t := &r.txn
	t.begin(s, &Received{}, wall.UnixNano())
	t.deletions = record.Expired
	t.Savepoint()
	for range sweepLimit {
		due, fire := nextTimer(s)
		if fire == nil || due > s.Now {
			break
		}
		fire(t)
	}
	t.commit(r.Publish)
}

// NextTick says at which cluster time an entry should be committed even if no command waits. The history's
// age is not worth a tick every few seconds for months, so it asks for one only when there is something to prune.
func NextTick(s *query.State) (at time.Duration, pending bool) {
	at, _ = nextTimer(s)
	if expiry, ok := s.Outcomes.NextExpiry(); ok {
		at = min(at, expiry)
	}
	if at != never {
		at = min(at, s.Now+tickInterval)
	}
	if pruning, ok := s.NextPruning(); ok {
		at = min(at, pruning)
	}
	return at, at != never
}
