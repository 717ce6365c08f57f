package fsm

import (
	"cmp"
	"net/netip"
	"time"
)

// Lease is the term of an allocation that is not permanent.
type Lease struct {
	// TTL is the length that it was last given.
	TTL time.Duration `cbor:"1,keyasint"`
	// Deadline is in cluster time, and decides.
	Deadline time.Duration `cbor:"2,keyasint"`
	// Ends is wall time in Unix nanoseconds, and is only shown.
	Ends int64 `cbor:"3,keyasint"`
}

// lease returns a term that begins now, or nil for a ttl of zero.
func (t *txn) lease(ttl time.Duration) *Lease {
	if ttl == 0 {
		return nil
	}
	return &Lease{TTL: ttl, Deadline: t.now + ttl, Ends: t.wall + int64(ttl)}
}

func (a *Allocation) isLease() bool { return a.Lease != nil }

func leaseOrder(a, b *Allocation) bool {
	return cmp.Or(cmp.Compare(a.Lease.Deadline, b.Lease.Deadline), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

// extend returns a under the longer of its own term and term, where nil is forever,
// and in use for at least that long.
func (t *txn) extend(a *Allocation, term *Lease, inUseFor time.Duration) *Allocation {
	if a.Lease == nil || term != nil && term.Deadline <= a.Lease.Deadline {
		term = a.Lease
	}
	inUseUntil := max(a.InUseUntil, t.after(inUseFor))
	if term == a.Lease && inUseUntil == a.InUseUntil {
		t.sightings.put(&sighting{Space: a.Space, Address: a.Address, At: t.now})
		return a
	}
	return t.revise(a, Renewed, func(next *Allocation) { next.Lease, next.InUseUntil = term, inUseUntil })
}

// after returns the cluster time when d has passed, or zero for zero.
func (t *txn) after(d time.Duration) time.Duration {
	if d == 0 {
		return 0
	}
	return t.now + d
}

// Renew extends what an owner holds. It sets Result.Holdings.
type Renew struct {
	Owner string `cbor:"1,keyasint"`
	// Interface is nil for all of the owner's interfaces.
	Interface *string    `cbor:"2,keyasint,omitzero"`
	Address   netip.Addr `cbor:"3,keyasint,omitzero"`
	// TTL is zero for each lease's own.
	TTL time.Duration `cbor:"4,keyasint,omitzero"`
	// InUseFor is how long the holder's machine may use the addresses whatever becomes of
	// them, as under a DHCP lease. With it, a TTL of zero extends no lease.
	InUseFor time.Duration `cbor:"5,keyasint,omitzero"`
}

func (op *Renew) apply(t *txn) *Error {
	held, err := t.requireHeld(op.Owner, op.Interface, op.Address)
	if err != nil {
		return err
	}
	for i, a := range held {
		term := a.Lease
		if term != nil && (op.TTL != 0 || op.InUseFor == 0) {
			term = t.lease(cmp.Or(op.TTL, term.TTL))
		}
		held[i] = t.extend(a, term, op.InUseFor)
	}
	t.result.Holdings = t.holdings(held...)
	return nil
}

// Left returns how much of a lease remains, as of the last entry.
func (s *State) Left(l *Lease) time.Duration { return max(0, l.Deadline-s.now) }
