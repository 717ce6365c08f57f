package command

import (
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/record"
)

// One tenant's commands in one log entry have an allowance of work and of replies. Those that come
// after it is spent are deferred: neither run nor remembered, for their node to send again.
// Since each command has limits of its own too, no entry holds up the others for long.
//
// Work is counted in records: those that a command visits, and those of any kind that it changes.
// Apply depends on it, so it is part of the format.
const (
	// recordWork is the work of changing or returning a record.
	recordWork = 16
	// planWork is the least that a change to the plan takes.
	planWork = 16 * recordWork
	// maxPolicyWork bounds the change of a policy, which lays out all its subnets in one step.
	maxPolicyWork = 4_000_000
)

// Cost is work done, and the bytes of replies.
type Cost struct{ Work, Bytes int }

// What one tenant, and all together, may spend in one entry.
var (
	TenantAllowance = Cost{Work: 4096 * recordWork, Bytes: 1 << 20}
	EntryAllowance  = Cost{Work: 4 * TenantAllowance.Work, Bytes: 4 * TenantAllowance.Bytes}
)

// Reaches reports whether either part is at its limit.
func (c Cost) Reaches(limit Cost) bool { return c.Work >= limit.Work || c.Bytes >= limit.Bytes }

// baseWork is what an operation costs before it has visited anything.
func baseWork(op Operation) int {
	switch op.(type) {
	case *Allocate, *Release, *Renew, *UpdateAllocation, *Attach, *ImportAllocation, *CreateReservation, *DeleteReservation:
		return recordWork / 4
	}
	return planWork
}

// countWork counts the records that a command looks through as its work.
func countWork[T any](t *txn, records iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		records(func(r T) bool {
			t.work++
			return yield(r)
		})
	}
}

// layoutWork is the most that laying the subnet out under a policy, which may be nil, takes.
func layoutWork(s *record.Subnet, policy *record.Policy) int {
	work := 2*recordWork + len(s.Ranges) + len(s.Exclude)
	if policy != nil {
		work += len(policy.Offsets)/32 + min(len(policy.Offsets), sizeUpTo(s.Prefix, 1<<16))
	}
	return work
}

func sizeUpTo(p netip.Prefix, limit int) int {
	return min(limit, 1<<min(p.Addr().BitLen()-p.Bits(), 30))
}
