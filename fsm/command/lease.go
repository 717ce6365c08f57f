package command

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/fsm/record"
)

// lease returns a term that begins now, or nil for a ttl of zero.
func (t *txn) lease(ttl time.Duration) *record.Lease {
	if ttl == 0 {
		return nil
	}
	return &record.Lease{TTL: ttl, Deadline: t.Now + ttl, Ends: t.wall + int64(ttl)}
}

// extendAll replaces each of held by its extension under the term that termOf gives it.
func (t *txn) extendAll(held []*record.Allocation, inUseFor time.Duration, termOf func(*record.Allocation) *record.Lease) {
	// The extension of one address of a renumbering may revise the other, before or after that one's turn.
	current := func(a *record.Allocation) *record.Allocation {
		if a.Renumbering == nil {
			return a
		}
		return t.AllocationAt(a.Space, a.Address)
	}
	for i, a := range held {
		held[i] = t.extend(current(a), termOf(a), inUseFor)
	}
	for i, a := range held {
		held[i] = current(a)
	}
}

// extend returns a under the longer of its own term and term, where nil is forever,
// and in use for at least that long.
func (t *txn) extend(a *record.Allocation, term *record.Lease, inUseFor time.Duration) *record.Allocation {
	if a.Lease == nil || term != nil && term.Deadline <= a.Lease.Deadline {
		term = a.Lease
	}
	// Whichever address of a renumbering its holder renews, it keeps both.
	if peer := t.peerOf(a); peer != nil {
		if t.MarkSeen(peer); term != nil && peer.IsLease() && peer.Lease.Deadline < term.Deadline {
			t.updates = record.Renewed
			t.revise(peer, func(next *record.Allocation) { next.Lease = term })
		}
	}
	inUseUntil := max(a.InUseUntil, t.after(inUseFor))
	if term == a.Lease && inUseUntil == a.InUseUntil {
		t.MarkSeen(a)
		return a
	}
	t.updates = record.Renewed
	return t.revise(a, func(next *record.Allocation) { next.Lease, next.InUseUntil = term, inUseUntil })
}

// after returns the cluster time when d has passed, or zero for zero.
func (t *txn) after(d time.Duration) time.Duration {
	if d == 0 {
		return 0
	}
	return t.Now + d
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
	InUseFor   time.Duration `cbor:"5,keyasint,omitzero"`
	IfRevision uint64        `cbor:"6,keyasint,omitzero" since:"2"`
}

func (op *Renew) apply(t *txn) *record.Error {
	held, err := t.requireHeld(op.Owner, op.Interface, op.Address)
	if err = cmp.Or(err, checkRevisions(held, op.IfRevision)); err != nil {
		return err
	}
	t.extendAll(held, op.InUseFor, func(a *record.Allocation) *record.Lease {
		if a.IsLease() && (op.TTL != 0 || op.InUseFor == 0) {
			return t.lease(cmp.Or(op.TTL, a.Lease.TTL))
		}
		return a.Lease
	})
	t.result.Holdings = t.HoldingsOf(held...)
	return nil
}
