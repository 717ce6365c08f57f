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

func leaseOrder(a, b *Allocation) bool {
	return cmp.Or(cmp.Compare(a.Lease.Deadline, b.Lease.Deadline), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

// extend returns a under the longer of its own term and term, where nil is forever.
func (t *txn) extend(a *Allocation, term *Lease) *Allocation {
	if a.Lease == nil || term != nil && term.Deadline <= a.Lease.Deadline {
		t.sightings.put(&sighting{Space: a.Space, Address: a.Address, At: t.now})
		return a
	}
	return t.revise(a, Renewed, func(next *Allocation) { next.Lease = term })
}

// Renew extends what an owner holds. It sets Result.Holdings.
type Renew struct {
	Owner string `cbor:"1,keyasint"`
	// Interface is nil for all of the owner's interfaces.
	Interface *string    `cbor:"2,keyasint,omitzero"`
	Address   netip.Addr `cbor:"3,keyasint,omitzero"`
	// TTL is zero for each lease's own.
	TTL time.Duration `cbor:"4,keyasint,omitzero"`
}

func (op *Renew) apply(t *txn) *Error {
	held, err := t.requireHeld(op.Owner, op.Interface, op.Address)
	if err != nil {
		return err
	}
	for i, a := range held {
		held[i] = t.extend(a, t.lease(cmp.Or(op.TTL, cmp.Or(a.Lease, new(Lease)).TTL)))
	}
	t.result.Holdings = t.holdings(held...)
	return nil
}
