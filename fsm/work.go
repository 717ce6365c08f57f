package fsm

import (
	"iter"
	"net/netip"
)

// One tenant's commands in one log entry have an allowance of work and of replies. Those that come
// after it is spent are deferred: neither run nor remembered, for their node to send again.
// Since each command has limits of its own too, no entry holds up the others for long.
//
// Work is counted in records visited, by what a command means rather than by how it is carried
// out. Apply depends on it, so it is part of the format.
const (
	// recordWork is the work of changing or returning a record.
	recordWork = 16
	// planWork is the least that a change to the plan takes.
	planWork = 16 * recordWork
	// maxPolicyWork bounds the change of a policy, which lays out all its subnets in one step.
	maxPolicyWork = 4_000_000
)

type cost struct{ work, bytes int }

var (
	tenantAllowance = cost{work: 4096 * recordWork, bytes: 1 << 20}
	entryAllowance  = cost{work: 4 * tenantAllowance.work, bytes: 4 * tenantAllowance.bytes}
)

func (c cost) reaches(limit cost) bool { return c.work >= limit.work || c.bytes >= limit.bytes }

// spending is what the commands of the current entry have cost.
type spending struct {
	total    cost
	byTenant map[string]cost
}

func (s *spending) reset() {
	s.total = cost{}
	clear(s.byTenant)
}

func (s *spending) add(tenant string, c cost) {
	own := s.byTenant[tenant]
	s.byTenant[tenant] = cost{work: own.work + c.work, bytes: own.bytes + c.bytes}
	s.total = cost{work: s.total.work + c.work, bytes: s.total.bytes + c.bytes}
}

// exhausts spares the cluster's own commands, which have no tenant and nobody to send them again.
func (s *spending) exhausts(tenant string) bool {
	return tenant != "" && s.total.reaches(tenantAllowance) && (s.total.reaches(entryAllowance) || s.byTenant[tenant].reaches(tenantAllowance))
}

// baseWork is what an operation costs before it has visited anything.
func baseWork(op Operation) int {
	switch op.(type) {
	case *Allocate, *Release, *Renew, *UpdateAllocation, *Attach, *ImportAllocation, *CreateReservation, *DeleteReservation:
		return recordWork / 4
	}
	return planWork
}

// visiting counts the records that a command looks through as its work.
func visiting[T any](t *txn, records iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		records(func(record T) bool {
			t.work++
			return yield(record)
		})
	}
}

// layoutWork is the most that laying the subnet out under a policy, which may be nil, takes.
func (s *Subnet) layoutWork(policy *Policy) int {
	work := 2*recordWork + len(s.Ranges) + len(s.Exclude)
	if policy != nil {
		work += len(policy.Offsets)/32 + min(len(policy.Offsets), sizeUpTo(s.Prefix, 1<<16))
	}
	return work
}

func sizeUpTo(p netip.Prefix, limit int) int {
	return min(limit, 1<<min(p.Addr().BitLen()-p.Bits(), 30))
}
