package fsm

import (
	"math"
	"time"
)

// tickInterval is how often time is committed while a timer is pending. A change
// of leader loses at most this much, which only makes timers run longer.
const tickInterval = 5 * time.Second

// sweepLimit bounds the timers that one log entry fires, so that a mass expiry
// delays each write only a little. Apply depends on it, so it is part of the format.
const sweepLimit = 64

const never = time.Duration(math.MaxInt64)

// deadlines returns when the next pending claim, lease and rest end.
func (s *State) deadlines() (claim, lease, resting time.Duration) {
	claim, lease, resting = never, never, never
	if c := s.claimsByDeadline.min(); c != nil {
		claim = c.Lease.Deadline
	}
	if a := s.allocationsByDeadline.min(); a != nil {
		lease = a.Lease.Deadline
	}
	if r := s.restsByDeadline.min(); r != nil {
		resting = r.Until
	}
	return claim, lease, resting
}

// sweep fires the timers that are due, earliest first, under one revision.
func (s *State) sweep(wall time.Time) {
	s.forget(sweepLimit)
	var t *txn
	for range sweepLimit {
		claim, lease, resting := s.deadlines()
		due := min(claim, lease, resting, s.nextHandover())
		if due > s.now {
			return
		}
		if t == nil {
			t = &txn{View: &View{State: s}, wall: wall.UnixNano()}
		}
		switch due {
		case claim:
			t.dropClaim(s.claimsByDeadline.min(), Expired)
		case lease:
			t.end(s.allocationsByDeadline.min(), CauseExpired, 0)
		case resting:
			t.finishRest(s.restsByDeadline.min())
		default:
			t.finishHandover(s.allocationsByHandover.min())
		}
	}
}

// nextTick is [Machine.NextTick]. The history's age is not worth a tick every few
// seconds for months, so it asks for one only when something is to be forgotten.
func (s *State) nextTick() (at time.Duration, pending bool) {
	claim, lease, resting := s.deadlines()
	at = min(claim, lease, resting, s.nextHandover())
	if expiry, ok := s.outcomes.nextExpiry(); ok {
		at = min(at, expiry)
	}
	if at != never {
		at = min(at, s.now+tickInterval)
	}
	if forgetting, ok := s.nextForgetting(); ok {
		at = min(at, forgetting)
	}
	return at, at != never
}
