package state

import (
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// An address is taken in its subnet's pool for as long as it is held, reserved, cooling down, or the gateway of
// another subnet. It counts once toward a quota: as held, or else as reserved, or else as cooling down.
// This file keeps both so, whichever of those records comes or goes.

// Occupancy is the part of a subnet that changes in place, as addresses come and go.
type Occupancy struct {
	// Last is the address last chosen automatically.
	Last netip.Addr  `cbor:"2,keyasint,omitzero"`
	Pool *alloc.Pool `cbor:"-"`
	// Used and Cooling count the usable addresses that are held, and that cool down.
	Used    uint64 `cbor:"-"`
	Cooling uint64 `cbor:"-"`
	epoch   *byte
	// side spares each change a search. It counts only if it is of the present epoch.
	side *SideTally
}

// Mutable returns n, or if a fork shares its occupancy a copy that has taken its place.
func (s *State) Mutable(n *Subnet) *Subnet {
	if n.epoch != s.epoch {
		n = s.Subnets.Get(n) // It may have been copied since the caller found it.
	}
	if n.epoch != s.epoch {
		n = new(*n)
		n.Occupancy = new(*n.Occupancy)
		n.epoch, n.Pool = s.epoch, n.Pool.Clone()
		s.Subnets.Refresh(n)
	}
	s.lastSubnet = n
	return n
}

// choice is an occupancy's change in place. A rollback frees the address that was taken, if any, and puts Last back.
type choice struct {
	subnet      *Subnet
	taken, last netip.Addr
	// at is its place among the writes. An earlier step of the command may have freed the address that it takes.
	at table.Savepoint
}

// Take marks a free address of a mutable subnet, so that the next choice passes it over. The caller must put its record, or roll back.
func (s *State) Take(n *Subnet, addr netip.Addr) {
	was := n.standing()
	if !n.Pool.Take(addr) {
		panic("state: " + n.String() + " offered " + addr.String() + ", which is taken")
	}
	s.reseat(n, was)
	s.choices = append(s.choices, choice{subnet: n, taken: addr, last: n.Last, at: s.db.Savepoint()})
}

// SetLast notes the address that a mutable subnet has chosen.
func (s *State) SetLast(n *Subnet, addr netip.Addr) {
	s.choices, n.Last = append(s.choices, choice{subnet: n, last: n.Last, at: s.db.Savepoint()}), addr
}

// MarkOccupied takes in a new subnet's pool all that is occupied in its prefix. It returns how many records that took.
func (s *State) MarkOccupied(n *Subnet) (visited int) {
	visited = s.withholdRanges(n)
	take := func(addr netip.Addr, used, cooling int) {
		visited++
		n.Pool.Take(addr)
		n.count(addr, used, cooling)
	}
	for addr := range s.AddressesHeldIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		take(addr, 1, 0)
	}
	for r := range s.ReservationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		if !r.IsRange() {
			take(r.Address, 0, 0)
		}
	}
	for c := range s.CooldownsIn(n.Space, n.Prefix) {
		take(c.Address, 0, 1)
	}
	for other := range s.SubnetsWithGatewayIn(n.Space, n.Prefix) {
		take(other.Gateway, 0, 0)
	}
	return visited
}

// Adopt is MarkOccupied for a subnet that only lays out old's addresses anew: it shares the bitmap, and visits nothing but the
// reserved ranges. It needs [alloc.Pool.MayAdopt].
func (s *State) Adopt(n, old *Subnet) (visited int) {
	visited = s.withholdRanges(n)
	n.Pool.Adopt(old.Pool)
	n.Used, n.Cooling = old.Used, old.Cooling
	return visited
}

// Inherit is MarkOccupied for a subnet whose prefix some others have had, which are gone or about to be replaced. It copies their
// bitmaps, and so visits no allocation.
func (s *State) Inherit(n *Subnet, olds []*Subnet) (visited int) {
	visited = s.withholdRanges(n)
	for _, old := range olds {
		if old.Prefix.Overlaps(n.Prefix) {
			if n.Pool.TakeFrom(old.Pool); n.Prefix.Contains(old.Last) && !n.Last.IsValid() {
				n.Last = old.Last
			}
		}
	}
	for _, old := range olds {
		if old.hasOutsideGateway() && !s.Occupied(n.Space, old.Gateway) {
			n.Pool.Free(old.Gateway)
		}
	}
	// What is taken is held, but for these.
	var idle uint64
	usable := n.Pool.Usable()
	count := func(addr netip.Addr, isIdle bool) {
		if visited++; isIdle && usable.Contains(addr) {
			idle++
		}
	}
	for c := range s.CooldownsIn(n.Space, n.Prefix) {
		count(c.Address, true)
	}
	n.Cooling = idle
	for r := range s.ReservationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
		count(r.Address, !r.IsRange() && s.AllocationAt(r.Space, r.Address) == nil && s.CooldownAt(r.Space, r.Address) == nil)
	}
	var last netip.Addr
	for other := range s.SubnetsWithGatewayIn(n.Space, n.Prefix) {
		if other.Gateway != last && !other.Prefix.Overlaps(n.Prefix) {
			last = other.Gateway
			n.Pool.Take(last)
			count(last, !s.Occupied(n.Space, last))
		}
	}
	n.Used = n.Pool.CountTaken() - idle
	return visited
}

func (o *Occupancy) count(addr netip.Addr, used, cooling int) {
	if o.Pool.Usable().Contains(addr) {
		o.Used += uint64(used)
		o.Cooling += uint64(cooling)
	}
}

// Occupied reports whether an address is held, reserved or cooling down.
func (s *State) Occupied(space record.SpaceID, addr netip.Addr) bool {
	return s.CooldownAt(space, addr) != nil || s.ReservationAt(space, addr) != nil || s.IsHeld(space, addr)
}

// mark follows a record that has come to an address, with a step of 1, or has gone, with -1. The counts change by used and cooling.
func (s *State) mark(space record.SpaceID, addr netip.Addr, step, used, cooling int) {
	n := s.SubnetContaining(space, addr)
	if n == nil {
		return
	}
	n = s.Mutable(n)
	was := n.standing()
	if n.count(addr, used, cooling); step > 0 {
		n.Pool.Take(addr)
	} else if !s.Occupied(space, addr) && s.SubnetWithGateway(space, addr) == nil {
		n.Pool.Free(addr)
	}
	s.reseat(n, was)
}

func (s *State) countAllocation(a *record.Allocation, step int) {
	s.mark(a.Space, a.Address, step, step, 0)
	s.changeUsage(a.Tenant, func(u *tenantUsage) { u.held.Add(a.Space, step) })
	if r := s.ReservationAt(a.Space, a.Address); r != nil {
		s.setAside(r.Tenant, r.Space, -step)
	}
}

func (s *State) countReservation(r *record.Reservation, step int) {
	if r.IsRange() {
		s.countRange(r, step)
		return
	}
	s.mark(r.Space, r.Address, step, 0, 0)
	if s.AllocationAt(r.Space, r.Address) == nil {
		s.setAside(r.Tenant, r.Space, step)
	}
	if c := s.CooldownAt(r.Space, r.Address); c != nil && s.HasFormat(2) {
		s.setAside(c.Tenant, c.Space, -step)
	}
}

// countCooldown leaves the pool alone. Were cooldowns free, a tenant could keep a whole shared subnet from everyone.
func (s *State) countCooldown(c *record.Cooldown, step int) {
	counts := c.Space == record.PublicSpace && c.QuarantineUntil != 0
	if s.HasFormat(2) {
		counts = s.ReservationAt(c.Space, c.Address) == nil
	}
	if counts {
		s.setAside(c.Tenant, c.Space, step)
	}
}

func (s *State) markGateway(n *Subnet, step int) {
	if s.HasFormat(2) && n.hasOutsideGateway() {
		s.mark(n.Space, n.Gateway, step, 0, 0)
	}
}
