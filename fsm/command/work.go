package command

import (
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/query"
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

// A write of many records stays small enough to be undone, and to hold others up only briefly.
const (
	// maxLoggedBytes bounds its changes, and leaves an [Undo] of them room in one command.
	maxLoggedBytes = 3584 << 10
	// maxBulkWork bounds a transaction, or ends a step of a larger job.
	maxBulkWork = 32 * 4096 * recordWork
)

// loggedBytes returns what an undo of the command so far would have to carry.
func (t *txn) loggedBytes() int {
	t.collect()
	var data []byte
	for w := &t.weighed; w.changes < len(t.changes); w.changes++ {
		if c := &t.changes[w.changes]; query.KindOf(c.Record()) != "" {
			data = appendForUndo(data[:0], c)
			w.bytes += loggedChangeOverhead + len(data)
		}
	}
	return t.weighed.bytes
}

func (t *txn) checkUndoable(wayOut string) *record.Error {
	if t.loggedBytes() > maxLoggedBytes {
		return record.Invalid.Errorf(record.ReasonTooMany,
			"this would change more than %d KiB of records, which is the limit for one write; %s", maxLoggedBytes>>10, wayOut)
	}
	return nil
}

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
	case *Allocate, *Release, *Renew, *UpdateAllocation, *Attach, *ImportAllocation, *CreateReservation, *DeleteReservation,
		*Lookup, *Transact, *TransferAddresses, *PackedImport, *ImportCooldown:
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

// findAllocations counts each allocation of a prefix as work, and copies only those that are wanted. Wanted must keep nothing.
func (t *txn) findAllocations(in record.SpaceID, prefix netip.Prefix, wanted func(*record.Allocation) bool) iter.Seq[*record.Allocation] {
	return t.AllocationsWhere(in, prefix, prefix.Addr(), func(a *record.Allocation) bool {
		t.work++
		return wanted(a)
	})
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
