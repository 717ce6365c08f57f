package state

import (
	"cmp"
	"iter"

	"github.com/allot-ipam/allot/alloc"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// A number is taken in a pool while a record has it that names that pool, or names none. No record names the pool of a MAC.
// So a pool has two bitmaps: its own, and the one of its space and kind. This file keeps them in step with the holders.

// NumberUse is a record that has a number.
type NumberUse struct {
	Space record.SpaceID
	Kind  record.NumberKind
	// Pool is the one that the record names, if any.
	Pool   string
	Number uint64
	// By is the record's kind, as the change log names it. Name is that of a network or a subnet.
	By, Name string
	// Record is the allocation, the pending claim or the reservation that has a MAC. A reservation has no Holder.
	Record any
	Holder record.Holder
}

// SameHolder reports whether two uses are by one network, subnet or interface.
func (u *NumberUse) SameHolder(other *NumberUse) bool {
	return u.Holder == other.Holder && u.Name == other.Name && (u.Kind == record.MACs || u.By == other.By)
}

// numberSet is a bitmap that is not empty. That of MACs has only those that lie in a pool.
type numberSet struct {
	space record.SpaceID
	kind  record.NumberKind
	pool  string
	*alloc.Numbers
	epoch *byte
}

type poolTables struct {
	Pools             *Catalog[record.Pool]
	poolsByKind       *table.Index[record.Pool]
	tagUses           *table.Table[NumberUse]
	numberSets        *table.Table[numberSet]
	reservationsByMAC *table.Index[record.Reservation]
}

func (s *State) declarePools() {
	s.Pools = declareNamed(s, InSpace, record.ReasonPoolNotFound, kind[record.Pool]{
		name: "pool", number: poolKind, since: 2,
		derive: func(before, after *record.Pool) {
			s.markMACsOf(before, after)
			s.markMACsOf(after, before)
		},
	})
	s.poolsByKind = index(s.Pools.Table, func(a, b *record.Pool) bool {
		return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) < 0
	}, nil)
	s.tagUses = declare(s, kind[NumberUse]{
		less: func(a, b *NumberUse) bool {
			return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Pool, b.Pool),
				cmp.Compare(a.Number, b.Number), cmp.Compare(a.By, b.By), cmp.Compare(a.Name, b.Name)) < 0
		},
		references: func(u *NumberUse, r resolver) int { return r.resolve(poolKind, u.Space, &u.Pool) },
	})
	s.numberSets = declare(s, kind[numberSet]{
		less: func(a, b *numberSet) bool {
			return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.kind, b.kind), cmp.Compare(a.pool, b.pool)) < 0
		},
		references: func(n *numberSet, r resolver) int { return r.resolve(poolKind, n.space, &n.pool) },
	})
}

func tagReferences(space record.SpaceID, tags *record.Tags, r resolver) int {
	return r.resolve(poolKind, space, &tags.VLANPool) + r.resolve(poolKind, space, &tags.VNIPool)
}

// followNumbers hooks the tables of all that can have a number.
func (s *State) followNumbers() {
	s.reservationsByMAC = index(s.Reservations, func(a, b *record.Reservation) bool {
		return cmp.Or(cmp.Compare(a.Space, b.Space), cmp.Compare(a.MAC.Number(), b.MAC.Number()), a.Address.Compare(b.Address)) < 0
	}, func(r *record.Reservation) bool { return r.MAC != record.MAC{} })

	followTags(s, s.Networks, func(n *record.Network) *record.Tags { return &n.Tags })
	followTags(s, s.Subnets, func(n *Subnet) *record.Tags { return &n.Tags })
	followMAC(s, s.allocations, func(a *record.Allocation) (record.SpaceID, record.MAC) { return a.Space, a.MAC })
	followMAC(s, &s.Claims.Writer, func(c *record.Claim) (record.SpaceID, record.MAC) { return c.Space, c.MAC })
	followMAC(s, &s.Reservations.Writer, func(r *record.Reservation) (record.SpaceID, record.MAC) { return r.Space, r.MAC })
}

// follow adds to a table's hook. It tells of the old row, with a step of -1, and then of the new one.
func follow[T any](t *table.Writer[T], tell func(r *T, step int)) {
	first, second := t.Derive, counting(tell, func(_, _ *T) bool { return false })
	t.Derive = func(before, after *T) {
		if first != nil {
			first(before, after)
		}
		second(before, after)
	}
}

func followTags[T any](s *State, c *Catalog[T], tagsOf func(*T) *record.Tags) {
	follow(&c.Writer, func(r *T, step int) {
		for _, kind := range record.TagKinds {
			tag, m := tagsOf(r).Tag(kind), record.MetaOf(r)
			if tag.Number == 0 {
				continue
			}
			u := &NumberUse{Space: m.Space, Kind: kind, Pool: tag.Pool, Number: uint64(tag.Number), By: c.Kind, Name: m.Name}
			if step > 0 {
				s.tagUses.Put(u)
			} else {
				s.tagUses.Delete(u)
			}
			others := s.tagsIn(u.Space, kind, u.Pool, record.NumberRange{First: u.Number, Last: u.Number})
			s.markNumber(u.Space, kind, u.Pool, u.Number, seq.First(others) != nil)
		}
	})
}

func followMAC[T any](s *State, t *table.Writer[T], macOf func(*T) (record.SpaceID, record.MAC)) {
	follow(t, func(r *T, step int) {
		if space, mac := macOf(r); s.PoolOfMAC(space, mac) != nil {
			only := record.NumberRange{First: mac.Number(), Last: mac.Number()}
			s.markNumber(space, record.MACs, "", only.First, step > 0 || seq.First(s.macsIn(space, only, new(int))) != nil)
		}
	})
}

// markMACsOf follows a pool that has gained or lost the MACs that other lacks. Either may be nil.
func (s *State) markMACsOf(p, other *record.Pool) {
	if p == nil || p.Kind != record.MACs {
		return
	}
	for _, r := range p.Without(other) {
		covered := s.PoolOfMAC(p.Space, record.MACOf(r.First)) != nil
		for u := range s.macsIn(p.Space, r, new(int)) {
			s.markNumber(p.Space, record.MACs, "", u.Number, covered)
		}
	}
}

func (s *State) markNumber(space record.SpaceID, kind record.NumberKind, pool string, number uint64, taken bool) {
	set := s.numberSet(space, kind, pool)
	if set.Has(number) == taken {
		return
	}
	if set.epoch != s.epoch {
		set = &numberSet{space: space, kind: kind, pool: pool, Numbers: set.Clone(), epoch: s.epoch}
		s.numberSets.Put(set)
	}
	if set.Put(number, taken); set.Empty() {
		s.numberSets.Delete(set)
	}
}

func (s *State) numberSet(space record.SpaceID, kind record.NumberKind, pool string) *numberSet {
	blank := &numberSet{space: space, kind: kind, pool: pool, Numbers: new(alloc.Numbers)}
	return cmp.Or(s.numberSets.Get(blank), blank)
}

// PoolsOf yields a space's pools of one kind, in name order.
func (s *State) PoolsOf(space record.SpaceID, kind record.NumberKind) iter.Seq[*record.Pool] {
	pivot := &record.Pool{Meta: record.Meta{Space: space}, Kind: kind}
	return s.poolsByKind.Span(pivot, func(p *record.Pool) bool { return p.Space == space && p.Kind == kind })
}

// PoolOfMAC returns the pool that a MAC lies in, or nil.
func (s *State) PoolOfMAC(space record.SpaceID, mac record.MAC) *record.Pool {
	if mac == (record.MAC{}) || s.Pools.Empty() {
		return nil
	}
	return seq.Find(s.PoolsOf(space, record.MACs), func(p *record.Pool) bool { return p.Contains(mac.Number()) })
}

// UsageOfPool counts a pool's numbers.
func (s *State) UsageOfPool(p *record.Pool) (u record.PoolUsage) {
	own, common := s.numberSet(p.Space, p.Kind, p.Name), s.numberSet(p.Space, p.Kind, "")
	for _, r := range p.Ranges {
		u.Total += r.Last - r.First + 1
		u.Used += own.Count(r.First, r.Last) + common.Count(r.First, r.Last)
	}
	u.Free = u.Total - u.Used
	return u
}

// LowestFree returns a pool's lowest free number that is at least from, or zero. It adds its searches to work.
func (s *State) LowestFree(p *record.Pool, from uint64, work *int) uint64 {
	own, common := s.numberSet(p.Space, p.Kind, p.Name), s.numberSet(p.Space, p.Kind, "")
	for _, r := range p.Ranges {
		for next := own.NextFree(max(r.First, from)); next <= r.Last; next = own.NextFree(common.NextFree(next)) {
			if *work += 4; !common.Has(next) {
				return next
			}
		}
	}
	return 0
}

// UsesIn yields the records that have a number of some ranges, and name that pool or none. It adds what it visits to work.
func (s *State) UsesIn(p *record.Pool, work *int, ranges ...record.NumberRange) iter.Seq[*NumberUse] {
	return func(yield func(*NumberUse) bool) {
		for _, r := range ranges {
			parts := []iter.Seq[*NumberUse]{s.macsIn(p.Space, r, work)}
			if p.Kind != record.MACs {
				parts = []iter.Seq[*NumberUse]{s.tagsIn(p.Space, p.Kind, p.Name, r), s.tagsIn(p.Space, p.Kind, "", r)}
			}
			for _, part := range parts {
				for u := range part {
					if *work++; !yield(u) {
						return
					}
				}
			}
		}
	}
}

func (s *State) tagsIn(space record.SpaceID, kind record.NumberKind, pool string, r record.NumberRange) iter.Seq[*NumberUse] {
	return s.tagUses.Span(&NumberUse{Space: space, Kind: kind, Pool: pool, Number: r.First}, func(u *NumberUse) bool {
		return u.Space == space && u.Kind == kind && u.Pool == pool && u.Number <= r.Last
	})
}

// macsIn passes over the other spaces' allocations and claims in the range, since those are sorted by MAC first.
func (s *State) macsIn(space record.SpaceID, r record.NumberRange, work *int) iter.Seq[*NumberUse] {
	return func(yield func(*NumberUse) bool) {
		going, first := true, record.Details{MAC: record.MACOf(r.First)}
		visit := func(in record.SpaceID, mac record.MAC, by string, user any, holder record.Holder) bool {
			if *work++; !going || mac.Number() > r.Last || mac.Number() == r.Last && in > space {
				return false
			}
			going = in != space ||
				yield(&NumberUse{Space: space, Kind: record.MACs, Number: mac.Number(), By: by, Record: user, Holder: holder})
			return going
		}
		s.allFrom(byMAC, first.MAC[:], space)(func(a *record.Allocation) bool {
			return visit(a.Space, a.MAC, "allocation", a, a.Holder)
		})
		s.ClaimsByMAC.Walk(&record.Claim{Space: space, Details: first}, func(c *record.Claim) bool {
			return visit(c.Space, c.MAC, "claim", c, c.Holder)
		})
		s.reservationsByMAC.Walk(&record.Reservation{Space: space, MAC: first.MAC}, func(pin *record.Reservation) bool {
			return pin.Space == space && visit(pin.Space, pin.MAC, "reservation", pin, record.Holder{})
		})
	}
}

// AsShown returns a subnet, or if its network has a VLAN or a VNI, a copy with those.
func (s *State) AsShown(n *record.Subnet) *record.Subnet {
	if n.Network == "" || s.tagUses.Empty() {
		return n
	}
	network := s.Networks.Named(n.Space, n.Network)
	if network == nil || network.Tags == (record.Tags{}) {
		return n
	}
	shown := *n
	shown.VLAN, shown.VNI = network.VLAN, network.VNI
	return &shown
}
