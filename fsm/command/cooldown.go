package command

import (
	"net/netip"
	"strconv"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/state"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
)

// EndCooling ends the cooldowns of what a tenant has given up, in all spaces. It sets Result.Count, and
// Result.More if some are left for another such command.
type EndCooling struct {
	Tenant string `cbor:"1,keyasint"`
}

func (op *EndCooling) apply(t *txn) *record.Error {
	var cooldowns []*record.Cooldown
	cooldowns, t.result.More = seq.Take(t.CooldownsOfTenant(op.Tenant), stepRecords)
	// A deleted tenant can have cooldowns from format 1.
	if len(cooldowns) == 0 && op.Tenant != record.Default && t.Tenants.Named(0, op.Tenant) == nil {
		return query.NotFound(t.View, t.Tenants, strconv.Quote(op.Tenant))
	}
	for _, c := range cooldowns {
		t.finishCooldown(c)
	}
	t.result.Count = uint32(len(cooldowns))
	return nil
}

// endCooldown cuts a cooldown short, for whoever may edit its subnet.
func (t *txn) endCooldown(addr netip.Addr) *record.Error {
	if n := t.SubnetContaining(t.SpaceID, addr); t.Restricted() && (n == nil || !t.MayEdit(n)) {
		return record.Denied.Errorf(record.ReasonAdminOnly,
			"%s is in no subnet of tenant %q's own; a cluster admin can end its cooling", addr, t.Tenant)
	}
	if c := t.CooldownAt(t.SpaceID, addr); c != nil {
		if !t.ReachesRecord(c) {
			return t.OutOfScope("the last holder of %s", addr)
		}
		t.finishCooldown(c)
		t.result.CoolingEnded = t.HasFormat(2)
	}
	return nil
}

// startCooldown starts the cooldown, if any, of an address that a has just given up. A reserved
// one goes to nobody else anyway, so its cooldown counts only if the reservation goes.
func (t *txn) startCooldown(n *state.Subnet, a *record.Allocation, quarantine time.Duration) {
	length := max(n.Cooldown, quarantine)
	if reserved := t.ReservationAt(a.Space, a.Address); reserved != nil && length > 0 {
		next := *reserved
		next.CoolUntil, length = t.Now+length, quarantine
		t.Reservations.Put(&next)
	}
	if length == 0 && a.InUseUntil <= t.Now {
		return
	}
	c := &record.Cooldown{Space: a.Space, Address: a.Address, Holder: a.Holder, Until: max(t.Now+length, a.InUseUntil)}
	if a.InUseUntil > t.Now {
		c.InUseUntil = a.InUseUntil
		t.keepForCurrentMAC(c, a)
	}
	if quarantine > 0 {
		c.QuarantineUntil = t.Now + quarantine
	}
	t.putCooldown(c)
}

// putCooldown stores one whose end is new.
func (t *txn) putCooldown(c *record.Cooldown) {
	if t.HasFormat(2) {
		c.Ends = t.wall + int64(c.Until-t.Now)
	}
	t.Cooldowns.Put(c)
}

func (t *txn) finishCooldown(c *record.Cooldown) {
	t.change()
	t.Cooldowns.Delete(c)
	t.releaseAddressGrants(c.Space, c.Address)
}

func (t *txn) coolingError(c *record.Cooldown) *record.Error {
	if c.Tenant != t.Tenant && t.Restricted() {
		return record.Precondition.Errorf(record.ReasonAddressCooling, "%s is not available yet; ask for another address", c.Address)
	}
	left := max(c.Until-t.Now, 0).Truncate(time.Second) + time.Second
	if c.QuarantineUntil > t.Now {
		return record.Precondition.Errorf(record.ReasonAddressCooling,
			"%s is in quarantine; wait up to %s, or ask for another address", c.Address, left)
	}
	return record.Precondition.Errorf(record.ReasonAddressCooling,
		"%s is cooling down after a release; wait up to %s, or ask for another address", c.Address, left)
}
