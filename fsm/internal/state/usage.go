package state

import (
	"cmp"
	"strings"

	"github.com/allot-ipam/allot/fsm/record"
)

// tenantUsage is what a tenant has, or with no tenant the cluster itself. It changes in place within its epoch.
type tenantUsage struct {
	tenant string
	// held counts its allocations. setAside counts what its reservations and pending claims have yet to take,
	// and what it has left cooling down.
	held, setAside record.QuotaUsage
	footprint      record.Footprint
	epoch          *byte
}

func (s *State) findUsage(tenant string) *tenantUsage {
	if u := s.lastUsage; u != nil && u.tenant == tenant {
		return u
	}
	return s.usage.Get(&tenantUsage{tenant: tenant})
}

func (s *State) usageOf(tenant string) tenantUsage {
	if u := s.findUsage(tenant); u != nil {
		return *u
	}
	return tenantUsage{tenant: tenant}
}

// changeUsage keeps nothing of the name, which may lie in a page.
func (s *State) changeUsage(tenant string, change func(*tenantUsage)) {
	u := s.findUsage(tenant)
	if u == nil || u.epoch != s.epoch {
		u = new(s.usageOf(strings.Clone(tenant)))
		u.epoch = s.epoch
		s.usage.Put(u)
	}
	s.lastUsage = u
	if change(u); *u == (tenantUsage{tenant: tenant, epoch: s.epoch}) {
		s.lastUsage = nil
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

// Records may take the budget. The history may take a quarter of it besides, and remembered
// outcomes an eighth and whatever the records leave.

const (
	// memoryOverhead is what a node needs whatever its state: code, buffers and the watchers' journal.
	memoryOverhead = 256 << 20
	// MinBudget is the least that a budget can be.
	MinBudget = 16 << 20
)

// capacity is what the default budget follows from.
type capacity struct {
	// Memory is that of the smallest voter, as of the last entry that told it.
	Memory int64 `cbor:"1,keyasint,omitzero"`
	// Floor lets a state that was too large when Memory was first told grow a little, and
	// keep its history. It falls as the state shrinks.
	Floor int64 `cbor:"2,keyasint,omitzero"`
}

// suited leaves two thirds of the memory to the collector, to calls, and to a second state while a snapshot is installed.
func (c capacity) suited() int64 {
	if c.Memory == 0 {
		return 0
	}
	return max(MinBudget, (c.Memory-memoryOverhead)/3)
}

// NoteMemory takes in what an entry says of the smallest voter, or zero.
func (s *State) NoteMemory(memory int64) {
	if memory == 0 {
		return
	}
	floor := max(s.recordBytes*3/2, s.historyBytes*4)
	if s.capacity.Memory != 0 {
		floor = min(floor, s.capacity.Floor)
	}
	if s.capacity = (capacity{Memory: memory, Floor: floor}); floor <= s.capacity.suited() {
		s.capacity.Floor = 0
	}
}

// Budget is zero for none.
func (s *State) Budget() int64 {
	return cmp.Or(s.Settings().StateBudget, max(s.capacity.suited(), s.capacity.Floor))
}

// MemoryUse counts neither records nor history under format 1.
func (s *State) MemoryUse() record.MemoryUse {
	return record.MemoryUse{
		Budget: s.Budget(), Suited: s.capacity.suited(), Records: s.recordBytes, History: s.historyBytes, Outcomes: s.Outcomes.Weight,
	}
}

func (s *State) historyOverflows() bool {
	return uint64(s.History.Len()) > s.Settings().HistoryCount || s.Budget() != 0 && s.historyBytes > s.Budget()/4
}

// OutcomeBudget is what the remembered outcomes may take.
func (s *State) OutcomeBudget() int64 { return s.Budget()/8 + max(0, s.Budget()-s.recordBytes) }
