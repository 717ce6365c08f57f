package fsm

import "time"

// Handover says that an allocation's MAC was changed while a machine could still use the
// address, as under a DHCP lease. A DHCP server gives the new MAC no lease while it is there.
//
// The cluster refuses no renewal on its account, since only the server knows whether the two
// MACs are two machines: a client id may move from one to the other.
type Handover struct {
	// MAC is that machine's, and zero if the allocation had none.
	MAC MAC `cbor:"1,keyasint,omitzero"`
	// Until is in cluster time, and decides.
	Until time.Duration `cbor:"2,keyasint"`
	// Ends is wall time in Unix nanoseconds, and is only shown.
	Ends int64 `cbor:"3,keyasint"`
}

func handoverOrder(a, b *Allocation) bool {
	return a.Handover.Until < b.Handover.Until || a.Handover.Until == b.Handover.Until && addressOrder(a, b)
}

// user returns the MAC of the machine that may be using a's address.
func (s *State) user(a *Allocation) MAC {
	if a.Handover != nil && a.Handover.Until > s.now {
		return a.Handover.MAC
	}
	return a.MAC
}

// trackUser records who may be using an address, as a becomes next.
func (t *txn) trackUser(a, next *Allocation) {
	if t.format == firstFormat || next.MAC == a.MAC {
		return
	}
	next.Handover = nil
	if user := t.user(a); a.InUseUntil > t.now && user != next.MAC {
		next.Handover = &Handover{MAC: user, Until: a.InUseUntil, Ends: t.wall + int64(a.InUseUntil-t.now)}
	}
}

// letGo returns a as no machine uses it.
func (t *txn) letGo(a *Allocation) *Allocation {
	if a.InUseUntil <= t.now && a.Handover == nil {
		return a
	}
	return t.revise(a, Updated, func(next *Allocation) { next.InUseUntil, next.Handover = 0, nil })
}

// nextHandover returns when the next one ends.
func (s *State) nextHandover() time.Duration {
	if a := s.allocationsByHandover.min(); a != nil {
		return a.Handover.Until
	}
	return never
}

// finishHandover is a change like any other, so that watchers need no clock of their own.
func (t *txn) finishHandover(a *Allocation) {
	t.revise(a, Updated, func(next *Allocation) { next.Handover = nil })
}

// keepForUser says who may take an address back while it is in use after a's end.
func (t *txn) keepForUser(r *rest, a *Allocation) {
	switch user := t.user(a); {
	case user == a.MAC:
		r.MAC = user
	case a.InUseUntil == a.Handover.Until && user != MAC{}:
		r.MAC = user
	case a.MAC != MAC{}: // Either of two machines may have it, so neither gets it.
		r.Holder = Holder{Tenant: a.Tenant}
	}
}
