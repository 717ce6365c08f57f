package state

import "github.com/allot-ipam/allot/fsm/record"

// tenantUsage is what a tenant has, or with no tenant the cluster itself. It changes in place within its epoch.
type tenantUsage struct {
	tenant string
	// held counts its allocations. setAside counts what its reservations and pending claims have yet to take,
	// and what it has left cooling down.
	held, setAside record.QuotaUsage
	footprint      record.Footprint
	epoch          *byte
}

func (s *State) usageOf(tenant string) tenantUsage {
	if u := s.usage.Get(&tenantUsage{tenant: tenant}); u != nil {
		return *u
	}
	return tenantUsage{tenant: tenant}
}

func (s *State) changeUsage(tenant string, change func(*tenantUsage)) {
	u := s.usage.Get(&tenantUsage{tenant: tenant})
	if u == nil || u.epoch != s.epoch {
		u = new(s.usageOf(tenant))
		u.epoch = s.epoch
		s.usage.Put(u)
	}
	if change(u); *u == (tenantUsage{tenant: tenant, epoch: s.epoch}) {
		s.usage.Delete(u)
	}
}

func (s *State) charge(tenant string, bytes, cooling int64) {
	s.recordBytes += bytes
	s.changeUsage(tenant, func(u *tenantUsage) {
		u.footprint.Bytes += bytes
		u.footprint.Cooling += cooling
	})
}

func (s *State) setAside(tenant string, space record.SpaceID, step int) {
	s.changeUsage(tenant, func(u *tenantUsage) { u.setAside.Add(space, step) })
}

// FootprintOf returns what a tenant makes every node keep. Under format 1 that is not counted.
func (s *State) FootprintOf(tenant string) record.Footprint { return s.usageOf(tenant).footprint }

// HeldByTenant counts a tenant's allocations.
func (s *State) HeldByTenant(tenant string) record.QuotaUsage { return s.usageOf(tenant).held }

// QuotaUsageOf returns all that counts toward a tenant's quotas.
func (s *State) QuotaUsageOf(tenant string) record.QuotaUsage {
	u := s.usageOf(tenant)
	return record.QuotaUsage{Addresses: u.held.Addresses + u.setAside.Addresses, Public: u.held.Public + u.setAside.Public}
}
