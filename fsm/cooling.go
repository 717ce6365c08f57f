package fsm

import (
	"cmp"
	"iter"
	"net/netip"
	"strconv"
	"time"
)

// rest keeps an address that nobody holds out of use for a while. It belongs to
// no subnet, so deleting and recreating one does not cut it short.
type rest struct {
	Space   SpaceID    `cbor:"1,keyasint"`
	Address netip.Addr `cbor:"2,keyasint"`
	// Holder held it last. It is zero if that gives no right to it.
	Holder
	// Until is when it ends, in cluster time.
	Until time.Duration `cbor:"6,keyasint"`
	// Barred is when its quarantine ends, before which not even Holder gets it.
	Barred time.Duration `cbor:"7,keyasint,omitzero"`
	// InUseUntil is when the machine with MAC must have stopped using it. Until then, it
	// goes only to a request with that MAC.
	InUseUntil time.Duration `cbor:"8,keyasint,omitzero"`
	MAC        MAC           `cbor:"9,keyasint,omitzero"`
}

func restAddressOrder(a, b *rest) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
}

func restHolderOrder(a, b *rest) bool {
	return cmp.Or(a.compare(b.Holder), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

func restTenantOrder(a, b *rest) bool {
	return a.Tenant < b.Tenant || a.Tenant == b.Tenant && restAddressOrder(a, b)
}

func restDeadlineOrder(a, b *rest) bool {
	return a.Until < b.Until || a.Until == b.Until && restAddressOrder(a, b)
}

func (s *State) restIndexes() [4]index[rest] {
	return [...]index[rest]{s.restsByAddr, s.restsByHolder, s.restsByDeadline, s.restsByTenant}
}

func (s *State) restAt(space SpaceID, addr netip.Addr) *rest {
	return s.restsByAddr.get(&rest{Space: space, Address: addr})
}

func (s *State) restsIn(space SpaceID, prefix netip.Prefix) iter.Seq[*rest] {
	return s.restsByAddr.span(&rest{Space: space, Address: prefix.Addr()}, func(r *rest) bool {
		return r.Space == space && prefix.Contains(r.Address)
	})
}

func (s *State) restsOf(space SpaceID, holder Holder) iter.Seq[*rest] {
	return s.restsByHolder.span(&rest{Space: space, Holder: holder}, func(r *rest) bool { return r.Space == space && r.Holder == holder })
}

// putRest records r. n is the mutable subnet that it lies in, or nil.
func (s *State) putRest(n *subnet, r *rest) {
	if n != nil {
		n.mark(r.Address, &n.cooling)
	}
	s.chargeRest(r, 1)
	for _, x := range s.restIndexes() {
		x.put(r)
	}
}

// removeRest reverses putRest, but leaves the address marked in the pool.
func (s *State) removeRest(n *subnet, r *rest) {
	if n != nil {
		n.uncount(r.Address, &n.cooling)
	}
	s.chargeRest(r, -1)
	for _, x := range s.restIndexes() {
		x.remove(r)
	}
}

// chargeRest counts a resting address toward its tenant's quota, unless a reservation does.
// A tenant could otherwise keep a whole shared subnet from everyone.
func (s *State) chargeRest(r *rest, step int) {
	charged := r.Space == publicSpace && r.Barred != 0
	if s.format > firstFormat {
		charged = s.reservationAt(r.Space, r.Address) == nil
	}
	if charged {
		s.pledge(r.Tenant, r.Space, step)
	}
}

// EndCooling ends the rests of what a tenant has given up, in all spaces. It sets Result.Count, and
// Result.More if some are left for another such command.
type EndCooling struct {
	Tenant string `cbor:"1,keyasint"`
}

func (op *EndCooling) apply(t *txn) *Error {
	var rests []*rest
	rests, t.result.More = take(t.restsByTenant.span(&rest{Holder: Holder{Tenant: op.Tenant}}, func(r *rest) bool {
		return r.Tenant == op.Tenant
	}), stepRecords)
	if len(rests) == 0 && op.Tenant != Default && t.tenants.named(0, op.Tenant) == nil { // A deleted one can have rests from format 1.
		return t.tenants.missing(t.View, 0, strconv.Quote(op.Tenant))
	}
	for _, r := range rests {
		t.finishRest(r)
	}
	t.result.Count, t.changes = uint32(len(rests)), len(rests)
	return nil
}

// endRest cuts a rest short, for whoever may edit its subnet.
func (t *txn) endRest(addr netip.Addr) *Error {
	if n := t.subnetContaining(t.space, addr); t.confined() && (n == nil || !t.edits(&n.Meta)) {
		return refuse(Denied, "ADMIN_ONLY", "%s is in no subnet of tenant %q's own; a cluster admin can end its cooling", addr, t.Tenant)
	}
	if r := t.restAt(t.space, addr); r != nil {
		t.finishRest(r)
		t.result.CoolingEnded = t.format > firstFormat
	}
	return nil
}

// coolDown starts the rest, if any, of an address that a has just given up. A pinned
// one goes to nobody else anyway, so its cooldown counts only if it is unpinned.
func (t *txn) coolDown(n *subnet, a *Allocation, quarantine time.Duration) {
	length := max(n.Cooldown, quarantine)
	if pin := t.reservationAt(a.Space, a.Address); pin != nil && length > 0 {
		next := *pin
		next.CoolUntil, length = t.now+length, quarantine
		t.indexReservation(&next)
	}
	if length == 0 && a.InUseUntil <= t.now {
		return
	}
	r := &rest{Space: a.Space, Address: a.Address, Holder: a.Holder, Until: max(t.now+length, a.InUseUntil)}
	if a.InUseUntil > t.now {
		r.InUseUntil = a.InUseUntil
		t.keepForUser(r, a)
	}
	if quarantine > 0 {
		r.Barred = t.now + quarantine
	}
	t.putRest(n, r)
}

// finishRest lets a rested address go.
func (t *txn) finishRest(r *rest) {
	t.change()
	n := t.mutableAt(r.Space, r.Address)
	t.removeRest(n, r)
	t.vacate(n, r.Space, r.Address)
}

// occupied reports whether an address is held, resting or reserved.
func (s *State) occupied(space SpaceID, addr netip.Addr) bool {
	return s.restAt(space, addr) != nil || s.reservationAt(space, addr) != nil || s.allocationAt(space, addr) != nil
}

// vacate frees an address, unless something still occupies it. n is its mutable subnet, or nil.
func (s *State) vacate(n *subnet, space SpaceID, addr netip.Addr) {
	if s.occupied(space, addr) {
		return
	}
	if s.giveBack(space, AddressLot(addr), ""); n != nil && s.routedBy(space, addr) == nil {
		n.pool.Free(addr)
	}
}

// yieldsTo reports whether a client may have the address although it rests.
func (r *rest) yieldsTo(holder Holder, mac MAC, pinned bool, now time.Duration) bool {
	if r.InUseUntil > now && (mac != r.MAC || mac == MAC{} && holder != r.Holder) {
		return false
	}
	return r.Barred <= now && (pinned || r.Owner != "" && r.Holder == holder)
}

func (t *txn) cooling(r *rest) *Error {
	if r.Tenant != t.Tenant && t.confined() {
		return refuse(Precondition, "ADDRESS_COOLING", "%s is not available yet; ask for another address", r.Address)
	}
	left := max(r.Until-t.now, 0).Truncate(time.Second) + time.Second
	if r.Barred > t.now {
		return refuse(Precondition, "ADDRESS_COOLING", "%s is in quarantine; wait up to %s, or ask for another address", r.Address, left)
	}
	return refuse(Precondition, "ADDRESS_COOLING", "%s is cooling down after a release; wait up to %s, or ask for another address", r.Address, left)
}
