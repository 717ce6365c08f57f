package fsm

import (
	"iter"
	"net/netip"
)

// Use is something in a driver's ranges that is in use here.
type Use struct {
	Lot
	Space SpaceID `cbor:"3,keyasint"`
	// Block is as in [Grant].
	Block string `cbor:"4,keyasint,omitzero"`
	// Key is that of its grant. It has none if it was there before the driver.
	Key string `cbor:"5,keyasint,omitzero"`
}

// Uses yields all that a driver should hold for this cluster, some things more than once.
// Call it on a frozen state.
func (s *State) Uses(driver string) iter.Seq[Use] {
	return func(yield func(Use) bool) {
		going := true
		emit := func(space SpaceID, lot Lot, block string) {
			going = going && yield(Use{Lot: lot, Space: space, Block: block, Key: s.keyFor(driver, space, lot, block)})
		}
		for n := range filter(s.subnetsByPrefix.all(), func(n *subnet) bool { return going && n.Driver == driver }) {
			for a := range s.allocationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
				emit(n.Space, AddressLot(a.Address), "")
			}
			for r := range s.reservationsIn(n.Space, n.Prefix, n.Prefix.Addr()) {
				emit(n.Space, AddressLot(r.Address), "")
			}
			for r := range s.restsIn(n.Space, n.Prefix) {
				emit(n.Space, AddressLot(r.Address), "")
			}
		}
		for b := range filter(s.blocks.all(), func(b *block) bool { return going && b.Driver == driver }) {
			for _, p := range b.Prefixes {
				for child := range s.piecesOverlapping(b.Space, b.Name, p) {
					emit(b.Space, Lot{Prefix: child.prefix, Subnet: true}, b.Name)
				}
				for n := range filter(s.subnetsOverlapping(b.Space, p), func(n *subnet) bool { return s.blockContaining(b.Space, n.Prefix) == b }) {
					emit(b.Space, Lot{Prefix: n.Prefix, Subnet: true}, b.Name)
				}
			}
		}
	}
}

// Keys returns the keys that a driver may rightly hold: true for those of grants in use,
// and false for those being asked for or released.
func (s *State) Keys(driver string) map[string]bool {
	keys := map[string]bool{}
	for g := range s.grantsOf(driver) {
		if !g.Disowned || s.inUse(g) {
			keys[g.Key] = !g.Releasing
		}
	}
	for in := range s.intents.all() {
		for _, a := range in.Asks {
			keys[a.Key] = false
		}
	}
	return keys
}

// Regrant gives something in use a new grant, unless it has changed since it was found.
type Regrant struct {
	Driver string `cbor:"1,keyasint"`
	Use    Use    `cbor:"2,keyasint"`
	// Adopt is a key under which the driver holds it already. Without one, the driver is asked.
	Adopt string `cbor:"3,keyasint,omitzero"`
}

func (op *Regrant) apply(t *txn) *Error {
	u := op.Use
	t.space = u.Space
	w, found := t.wantOf(u)
	if !found || op.Driver == "" || w.Driver != op.Driver || t.keyFor(op.Driver, u.Space, u.Lot, u.Block) != u.Key ||
		t.grantsByKey.get(&Grant{Driver: op.Driver, Key: op.Adopt}) != nil {
		return refuse(Aborted, "REVISION_MISMATCH", "%s has changed meanwhile; sync again", u.Lot)
	}
	if op.Adopt == "" {
		w.Exact, w.Bits = u.Prefix, uint8(u.Prefix.Bits())
		return t.consult(w, 1, func(netip.Prefix) string { return "" })
	}
	t.change()
	t.adopt(&Grant{Lot: u.Lot, Driver: op.Driver, Key: op.Adopt, Space: u.Space, Block: u.Block})
	return nil
}

// wantOf returns what a driver would be asked for u, and whether u is still in use.
func (t *txn) wantOf(u Use) (w Want, found bool) {
	addr := u.Prefix.Addr()
	if !u.Prefix.IsValid() || u.Subnet != (u.Block != "") {
		return w, false
	}
	n := t.subnetContaining(u.Space, addr)
	if !u.Subnet {
		if n == nil || !u.Prefix.IsSingleIP() || !t.occupied(u.Space, addr) {
			return w, false
		}
		w = Want{Driver: n.Driver, Within: []netip.Prefix{n.Prefix}, Gateway: addr == n.Gateway}
		if a := t.allocationAt(u.Space, addr); a != nil {
			w.Name, w.Hostname, w.MAC = a.Owner, a.Hostname, a.MAC
		}
		return w, true
	}
	b := t.blocks.named(u.Space, u.Block)
	if b == nil {
		return w, false
	}
	if child := first(t.piecesOverlapping(u.Space, b.Name, u.Prefix)); child != nil {
		return b.want(child.block), child.prefix == u.Prefix
	}
	if n == nil {
		return w, false
	}
	return b.want(n.Name), n.Prefix == u.Prefix
}

// InUseUnder reports whether some of a lot is in use in a space where a driver decides anything.
func (s *State) InUseUnder(driver string, lot Lot) bool {
	for space := range s.spaces.all() {
		g := &Grant{Lot: lot, Space: space.ID}
		if lot.Subnet {
			b := s.blockContaining(space.ID, lot.Prefix)
			for b != nil && b.Driver != driver {
				b = s.blocks.named(space.ID, b.Parent)
			}
			g.Block = b.nameOrRoot()
		}
		if s.inUse(g) && (g.Block != "" ||
			first(filter(s.subnetsByName.after(space.ID, ""), func(n *subnet) bool { return n.Driver == driver })) != nil) {
			return true
		}
	}
	return false
}
