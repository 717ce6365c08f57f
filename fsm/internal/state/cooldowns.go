package state

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type cooldownTables struct {
	Cooldowns                                                 *table.Table[record.Cooldown]
	cooldownsByHolder, cooldownsByTenant, CooldownsByDeadline *table.Index[record.Cooldown]
}

func (s *State) declareCooldowns() {
	s.Cooldowns = declare(s, kind[record.Cooldown]{
		number: 14, less: cooldownAddressOrder,
		charge: func(c *record.Cooldown, sign int64) { s.charge(c.Tenant, sign*c.Bytes(), sign) },
		derive: counting(func(c *record.Cooldown, step int) {
			s.mark(c.Space, c.Address, step, 0, step)
			s.countCooldown(c, step)
		}, func(a, b *record.Cooldown) bool { return *a == *b }),
		check: func(c *record.Cooldown) error {
			if s.AllocationAt(c.Space, c.Address) != nil || s.CooldownAt(c.Space, c.Address) != nil {
				return fmt.Errorf("%s cools down twice, or while it is held", c.Address)
			}
			return nil
		},
	})
	s.cooldownsByHolder = index(s.Cooldowns, cooldownHolderOrder, func(c *record.Cooldown) bool { return c.Owner != "" })
	s.cooldownsByTenant = index(s.Cooldowns, cooldownTenantOrder, nil)
	s.CooldownsByDeadline = index(s.Cooldowns, cooldownDeadlineOrder, nil)
}

func cooldownAddressOrder(a, b *record.Cooldown) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
}

func cooldownHolderOrder(a, b *record.Cooldown) bool {
	return cmp.Or(a.Compare(b.Holder), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

func cooldownTenantOrder(a, b *record.Cooldown) bool {
	return a.Tenant < b.Tenant || a.Tenant == b.Tenant && cooldownAddressOrder(a, b)
}

func cooldownDeadlineOrder(a, b *record.Cooldown) bool {
	return a.Until < b.Until || a.Until == b.Until && cooldownAddressOrder(a, b)
}

// CooldownAt returns nil if addr does not cool down.
func (s *State) CooldownAt(space record.SpaceID, addr netip.Addr) *record.Cooldown {
	return s.Cooldowns.Get(&record.Cooldown{Space: space, Address: addr})
}

// CooldownsIn yields those of a prefix, in address order.
func (s *State) CooldownsIn(space record.SpaceID, prefix netip.Prefix) iter.Seq[*record.Cooldown] {
	return s.Cooldowns.Span(&record.Cooldown{Space: space, Address: prefix.Addr()}, func(c *record.Cooldown) bool {
		return c.Space == space && prefix.Contains(c.Address)
	})
}

// CooldownsOf yields those of what an interface has given up.
func (s *State) CooldownsOf(space record.SpaceID, holder record.Holder) iter.Seq[*record.Cooldown] {
	pivot := &record.Cooldown{Space: space, Holder: holder}
	return s.cooldownsByHolder.Span(pivot, func(c *record.Cooldown) bool { return c.Space == space && c.Holder == holder })
}

// CooldownsOfTenant yields a tenant's, in all spaces.
func (s *State) CooldownsOfTenant(tenant string) iter.Seq[*record.Cooldown] {
	pivot := &record.Cooldown{Holder: record.Holder{Tenant: tenant}}
	return s.cooldownsByTenant.Span(pivot, func(c *record.Cooldown) bool { return c.Tenant == tenant })
}

// CooldownsOfTenantIn yields a tenant's in one space, in address order.
func (s *State) CooldownsOfTenantIn(space record.SpaceID, tenant string) iter.Seq[*record.Cooldown] {
	pivot := &record.Cooldown{Space: space, Holder: record.Holder{Tenant: tenant}}
	return s.cooldownsByTenant.Span(pivot, func(c *record.Cooldown) bool { return c.Tenant == tenant && c.Space == space })
}
