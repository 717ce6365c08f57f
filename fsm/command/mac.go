package command

import (
	"fmt"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// checkMAC says whether holder may use mac on a segment.
func (t *txn) checkMAC(on query.Segment, holder record.Holder, mac record.MAC) *record.Error {
	if err := t.checkMACHeld(on, holder, mac); err != nil || !t.HasFormat(2) || t.ClaimsByMAC.Empty() {
		return err
	}
	if c := t.OtherClaimWithMAC(t.SpaceID, on.Network, holder, mac); c != nil {
		return t.allowImport(t.macInUseError(on, mac, c.Tenant, c))
	}
	return nil
}

// checkMACHeld is checkMAC without the pending claims.
func (t *txn) checkMACHeld(on query.Segment, holder record.Holder, mac record.MAC) *record.Error {
	if err := t.checkPooledMAC(holder, mac); err != nil {
		return err
	}
	if mac == (record.MAC{}) || on.Network == "" && !t.HasFormat(2) {
		return nil
	}
	switch other := t.OtherWithMAC(t.SpaceID, on, holder, mac, &t.work); {
	case other == nil:
		return nil
	case on.Network == "":
		return t.allowImport(t.macInUseError(on, mac, other.Tenant, other))
	default:
		return t.macInUseError(on, mac, other.Tenant, other)
	}
}

func (t *txn) macInUseError(on query.Segment, mac record.MAC, tenant string, user fmt.Stringer) *record.Error {
	if !t.ReachesRecord(user) {
		return record.Exists.Errorf(record.ReasonMACInUse, "%s, MAC %s belongs to %s; use another MAC", on, mac, outsider)
	}
	if tenant != t.Tenant && !t.Admin {
		return record.Exists.Errorf(record.ReasonMACInUse, "%s, MAC %s belongs to another tenant; use another MAC", on, mac)
	}
	return record.Exists.Errorf(record.ReasonMACInUse, "%s, MAC %s belongs to %s; release that, or use another MAC", on, mac, user)
}

// checkMAC says whether the request's MAC is free in the subnets that it would take from.
func (op *Allocate) checkMAC(t *txn, families []supply) *record.Error {
	check := t.checkMAC
	if op.binds { // Of two stored claims with one MAC, the first to be bound gets it.
		check = t.checkMACHeld
	}
	for i := range families {
		if on := families[i].segment(); i == 0 || on != families[i-1].segment() {
			if err := check(on, t.HolderOf(op.Owner, op.Interface), op.MAC); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkJoin says whether the MACs of n's holders may appear on a network.
func (t *txn) checkJoin(n *state.Subnet, network string) *record.Error {
	if network == "" {
		return nil
	}
	return t.checkMACsIn(n.Prefix, query.Segment{Network: network, Subnet: n.Prefix})
}

// checkMACsIn says whether the holders in a prefix may use their MACs on a segment.
func (t *txn) checkMACsIn(prefix netip.Prefix, on query.Segment) *record.Error {
	checked := map[record.MAC]bool{}
	for a := range t.findAllocations(t.SpaceID, prefix, func(a *record.Allocation) bool { return !checked[a.MAC] }) {
		if err := t.checkMAC(on, a.Holder, a.MAC); err != nil {
			return err
		}
		checked[a.MAC] = true
	}
	return nil
}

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
