package fsm

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
)

// Lot is what a driver grants: a subnet's prefix, or one address as a prefix of full length.
type Lot struct {
	Prefix netip.Prefix `cbor:"1,keyasint,omitzero"`
	Subnet bool         `cbor:"2,keyasint,omitzero"`
}

// AddressLot returns the lot of one address.
func AddressLot(addr netip.Addr) Lot { return Lot{Prefix: netip.PrefixFrom(addr, addr.BitLen())} }

func (l Lot) String() string {
	if l.Subnet {
		return l.Prefix.String()
	}
	return l.Prefix.Addr().String()
}

// Grant is what a driver holds for this cluster under one key. An address's grant lasts
// for as long as it is held, resting or reserved.
type Grant struct {
	// Its prefix is zero if the driver's answer never came.
	Lot
	Driver string  `cbor:"3,keyasint"`
	Key    string  `cbor:"4,keyasint"`
	Space  SpaceID `cbor:"5,keyasint"`
	// Block names the block that a subnet was carved from. Nested blocks may have one prefix.
	Block string `cbor:"6,keyasint,omitzero"`
	// Releasing means that nothing here has it, and the driver has yet to confirm its release.
	Releasing bool `cbor:"7,keyasint,omitzero"`
	// Disowned means that the driver no longer decides for the lot, and is told nothing of it.
	// The record keeps a sync from taking the key for a leak while the lot is in use.
	Disowned bool `cbor:"8,keyasint,omitzero"`
}

func grantKeyOrder(a, b *Grant) bool {
	return cmp.Or(cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Key, b.Key)) < 0
}

func grantPlaceOrder(a, b *Grant) bool {
	return cmp.Or(cmp.Compare(a.Space, b.Space), a.Prefix.Addr().Compare(b.Prefix.Addr()),
		cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Key, b.Key)) < 0
}

func (s *State) grantIndexes() [3]index[Grant] {
	return [...]index[Grant]{s.grantsByKey, s.grantsByPlace, s.grantsReleasing}
}

func (s *State) putGrant(g *Grant) {
	for _, x := range s.grantIndexes() {
		x.put(g)
	}
	if g.Releasing {
		s.errands++
	}
}

func (s *State) removeGrant(g *Grant) {
	for _, x := range s.grantIndexes() {
		x.remove(g)
	}
}

func (s *State) grantsOf(driver string) iter.Seq[*Grant] {
	return s.grantsByKey.span(&Grant{Driver: driver}, func(g *Grant) bool { return g.Driver == driver })
}

// grantsIn yields the grants that begin in prefix.
func (s *State) grantsIn(space SpaceID, prefix netip.Prefix) iter.Seq[*Grant] {
	return s.grantsByPlace.span(&Grant{Space: space, Lot: Lot{Prefix: prefix}}, func(g *Grant) bool {
		return g.Space == space && prefix.Contains(g.Prefix.Addr())
	})
}

// grantsAt yields the grants of exactly one lot.
func (s *State) grantsAt(space SpaceID, lot Lot) iter.Seq[*Grant] {
	return filter(s.grantsIn(space, AddressLot(lot.Prefix.Addr()).Prefix), func(g *Grant) bool { return g.Lot == lot })
}

// grantsFor yields the grants under which a lot is in use: at most one for each driver.
func (s *State) grantsFor(space SpaceID, lot Lot, block string) iter.Seq[*Grant] {
	return filter(s.grantsAt(space, lot), func(g *Grant) bool { return !g.Releasing && g.Block == block })
}

// keyFor returns the key under which a driver holds a lot that is in use, or "".
func (s *State) keyFor(driver string, space SpaceID, lot Lot, block string) string {
	for g := range s.grantsFor(space, lot, block) {
		if g.Driver == driver {
			return g.Key
		}
	}
	return ""
}

// giveBack has the leader release a lot that is no longer in use, if a driver granted it.
func (s *State) giveBack(space SpaceID, lot Lot, block string) {
	if !s.grantsByPlace.empty() {
		s.endGrants(space, lot, block)
	}
}

func (s *State) endGrants(space SpaceID, lot Lot, block string) {
	for _, g := range slices.Collect(s.grantsFor(space, lot, block)) {
		if g.Disowned {
			s.removeGrant(g)
			continue
		}
		releasing := *g
		releasing.Releasing = true
		s.putGrant(&releasing)
	}
}

// checkRested refuses to give a driver back a prefix of r's that machines may still be using.
func (t *txn) checkRested(r described, prefix netip.Prefix, block string) *Error {
	for g := range t.grantsFor(t.space, Lot{Prefix: prefix, Subnet: true}, block) {
		if !g.Disowned && first(t.restsIn(t.space, prefix)) != nil {
			return refuse(Precondition, "IN_USE", "%s has addresses that are cooling down, and would go back to its driver; wait, or end their cooling", r)
		}
	}
	return nil
}

// adopt records that g's lot is in use under its key. The driver has granted the lot again,
// so earlier keys are done with it.
func (s *State) adopt(g *Grant) {
	for _, old := range slices.Collect(s.grantsAt(g.Space, g.Lot)) {
		if old.Driver == g.Driver && old.Block == g.Block {
			s.removeGrant(old)
		}
	}
	s.putGrant(g)
}

// Releases returns up to limit of the grants that a driver must be told to release, after a key.
func (s *State) Releases(driver, after string, limit int) []*Grant {
	owed, _ := take(filter(s.grantsReleasing.span(&Grant{Driver: driver, Key: after}, func(g *Grant) bool { return g.Driver == driver }),
		func(g *Grant) bool { return g.Key != after }), limit)
	return owed
}

// ReleasesInTheWay returns up to limit grants whose release might let the driver meet a want.
func (s *State) ReleasesInTheWay(w *Want, limit int) []*Grant {
	owed, _ := take(filter(s.grantsReleasing.span(&Grant{Driver: w.Driver}, func(g *Grant) bool { return g.Driver == w.Driver }),
		func(g *Grant) bool {
			if w.Exact.IsValid() && g.Prefix.IsValid() {
				return w.Exact.Overlaps(g.Prefix)
			}
			return !g.Prefix.IsValid() || slices.ContainsFunc(w.Within, g.Prefix.Overlaps)
		}), limit)
	return owed
}

// Released says that a driver has confirmed the release of some keys.
type Released struct {
	Driver string   `cbor:"1,keyasint"`
	Keys   []string `cbor:"2,keyasint,omitempty"`
}

func (op *Released) apply(t *txn) *Error {
	for _, key := range op.Keys {
		if g := t.grantsReleasing.get(&Grant{Driver: op.Driver, Key: key}); g != nil {
			t.change()
			t.removeGrant(g)
		}
	}
	return nil
}
