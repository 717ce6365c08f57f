package command

import "github.com/allot-ipam/allot/fsm/record"

// currentMAC returns the MAC of the machine that may be using a's address.
func (t *txn) currentMAC(a *record.Allocation) record.MAC {
	if a.Handover != nil && a.Handover.Until > t.Now {
		return a.Handover.MAC
	}
	return a.MAC
}

// trackHandover records who may be using an address, as a becomes next.
func (t *txn) trackHandover(a, next *record.Allocation) {
	if !t.HasFormat(2) || next.MAC == a.MAC {
		return
	}
	next.Handover = nil
	if user := t.currentMAC(a); a.InUseUntil > t.Now && user != next.MAC {
		next.Handover = &record.Handover{MAC: user, Until: a.InUseUntil, Ends: t.wall + int64(a.InUseUntil-t.Now)}
	}
}

// markUnused returns a as no machine uses it.
func (t *txn) markUnused(a *record.Allocation) *record.Allocation {
	if a.InUseUntil <= t.Now && a.Handover == nil {
		return a
	}
	return t.revise(a, func(next *record.Allocation) { next.InUseUntil, next.Handover = 0, nil })
}

// finishHandover is a change like any other, so that watchers need no clock of their own.
func (t *txn) finishHandover(a *record.Allocation) {
	t.revise(a, func(next *record.Allocation) { next.Handover = nil })
}

// keepForCurrentMAC says who may take an address back while it is in use after a's end.
func (t *txn) keepForCurrentMAC(r *record.Cooldown, a *record.Allocation) {
	switch user := t.currentMAC(a); {
	case user == a.MAC:
		r.MAC = user
	case a.InUseUntil == a.Handover.Until && user != record.MAC{}:
		r.MAC = user
	case a.MAC != record.MAC{}: // Either of two machines may have it, so neither gets it.
		r.Holder = record.Holder{Tenant: a.Tenant}
	}
}
