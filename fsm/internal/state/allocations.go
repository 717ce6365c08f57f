package state

import (
	"bytes"
	"iter"
	"net/netip"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/pages"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// allocationTables are reached only through the methods in this file. Two reads of one allocation give two pointers.
type allocationTables struct {
	allocations *table.Writer[record.Allocation]
	lastSeen    *table.Table[lastSeen]
}

func (s *State) declareAllocations() {
	s.declareSharing()
	count := counting(s.countAllocation, func(a, b *record.Allocation) bool { return a.Tenant == b.Tenant })
	k := kind[record.Allocation]{
		name: "allocation", number: allocationKind, outlives: true, references: allocationReferences, check: s.checkAllocation,
		charge: func(a *record.Allocation, sign int64) { s.charge(a.Tenant, sign*a.Bytes(), 0) },
		derive: func(before, after *record.Allocation) {
			count(before, after)
			s.deriveSharing(before, after)
		},
	}
	s.allocations = table.NewWriter(s.db, k.options(s), s.packed.replace)
	s.stored = append(s.stored, &declared[record.Allocation]{kind: k, writer: s.allocations, rows: &s.packed})
}

func allocationReferences(a *record.Allocation, r resolver) (changed int) {
	if a.Target != nil {
		target := own(r, &a.Target)
		changed = r.resolveSpace(target.Space, &target.SpaceName) + r.resolveSpace(a.Space, &target.From)
	}
	if len(a.MoreTargets()) > 0 {
		more := ownAll(r, &own(r, &a.Sharing).MoreTargets)
		for i := range more {
			changed += r.resolveSpace(more[i].Space, &more[i].SpaceName) + r.resolveSpace(a.Space, &more[i].From)
		}
	}
	return changed + r.resolve(hostKind, 0, &a.Host)
}

// SameHostname ignores case.
func SameHostname(a, b string) bool { return a == b || strings.ToLower(a) == strings.ToLower(b) } //nolint:staticcheck // As its term does.

// PutAllocation adds or replaces an allocation, which must lie in a subnet.
func (s *State) PutAllocation(a *record.Allocation) { s.allocations.Put(a) }

// DeleteAllocation removes one.
func (s *State) DeleteAllocation(a *record.Allocation) {
	s.allocations.Delete(a)
	if !s.lastSeen.Empty() {
		s.lastSeen.Delete(&lastSeen{Space: a.Space, Address: a.Address})
	}
}

// AllocationAt returns whoever holds addr, of any tenant, or nil.
func (s *State) AllocationAt(space record.SpaceID, addr netip.Addr) *record.Allocation {
	return s.allocations.FromStored(s.packed.get(space, addr))
}

// IsHeld reports whether AllocationAt would find one.
func (s *State) IsHeld(space record.SpaceID, addr netip.Addr) bool { return s.packed.has(space, addr) }

func (s *State) decoded(entries iter.Seq[pages.Entry]) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		entries(func(e pages.Entry) bool { return yield(s.allocations.FromStored(decodeAllocation(e))) })
	}
}

// AllocationsIn yields the allocations of prefix in address order, from an address in it.
func (s *State) AllocationsIn(space record.SpaceID, prefix netip.Prefix, from netip.Addr) iter.Seq[*record.Allocation] {
	return s.decoded(s.packed.entries(space, prefix, from))
}

// AllocationsWhere is AllocationsIn for those that wanted accepts, and much faster at passing over the others.
// Wanted must keep nothing of what it is shown, not even a text.
func (s *State) AllocationsWhere(
	space record.SpaceID, prefix netip.Prefix, from netip.Addr, wanted func(*record.Allocation) bool,
) iter.Seq[*record.Allocation] {
	return s.decoded(func(yield func(pages.Entry) bool) {
		var g glance
		s.packed.entries(space, prefix, from)(func(e pages.Entry) bool { return !wanted(s.allocations.FromStored(g.at(e))) || yield(e) })
	})
}

// AllocationsAmong is AllocationsWhere for some addresses, which need not be held.
func (s *State) AllocationsAmong(
	addresses iter.Seq2[record.SpaceID, netip.Addr], wanted func(*record.Allocation) bool,
) iter.Seq[*record.Allocation] {
	return s.decoded(func(yield func(pages.Entry) bool) {
		var g glance
		addresses(func(space record.SpaceID, addr netip.Addr) bool {
			var buffer keyBuffer
			e, found := s.packed.records.Get(appendAddressKey(buffer[:0], space, addr))
			return !found || !wanted(s.allocations.FromStored(g.at(e))) || yield(e)
		})
	})
}

// AllocationsOfSpace yields all of a space's, in address order.
func (s *State) AllocationsOfSpace(space record.SpaceID) iter.Seq[*record.Allocation] {
	return s.decoded(s.packed.entries(space, netip.Prefix{}, netip.Addr{}))
}

// AddressesHeldIn is AllocationsIn for the addresses alone.
func (s *State) AddressesHeldIn(space record.SpaceID, prefix netip.Prefix, from netip.Addr) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		s.packed.entries(space, prefix, from)(func(e pages.Entry) bool {
			_, addr := parseAddressKey(e.Key)
			return yield(addr)
		})
	}
}

// visitUnder visits the allocations of a space that an index has under a term, from an address on. It passes over those that are
// not meant, since another text may have the same hash.
func (s *State) visitUnder(index allocationIndex, from posting, meant, visit func(*record.Allocation) bool) {
	s.packed.walk(index, from, len(from.term), func(space record.SpaceID, addr netip.Addr) bool {
		if space != from.space {
			return false
		}
		a := s.AllocationAt(space, addr)
		return a == nil || !meant(a) || visit(a)
	})
}

func (s *State) under(index allocationIndex, from posting, meant func(*record.Allocation) bool) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) { s.visitUnder(index, from, meant, yield) }
}

// allFrom yields what an index has from a term on.
func (s *State) allFrom(index allocationIndex, term []byte, space record.SpaceID) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		s.packed.walk(index, posting{term: term, space: space}, 0, func(in record.SpaceID, addr netip.Addr) bool {
			a := s.AllocationAt(in, addr)
			return a == nil || yield(a)
		})
	}
}

// PublicAllocationsOf yields a tenant's in the public space, in order from an address on.
func (s *State) PublicAllocationsOf(tenant string, from netip.Addr) iter.Seq[*record.Allocation] {
	start := posting{appendHash(nil, record.PublicSpace, tenant), record.PublicSpace, from}
	return s.under(byPublicTenant, start, func(a *record.Allocation) bool { return a.Tenant == tenant })
}

// DelegatedFrom yields a space's grants to driver clients, in order from an address on.
func (s *State) DelegatedFrom(space record.SpaceID, from netip.Addr) iter.Seq[*record.Allocation] {
	return s.under(byDelegation, posting{nil, space, from}, (*record.Allocation).IsDelegated)
}

// HeldBy yields what one interface holds, in address order.
func (s *State) HeldBy(space record.SpaceID, holder record.Holder) iter.Seq[*record.Allocation] {
	start := posting{term: appendHolderTerm(nil, space, holder), space: space}
	return s.under(byOwner, start, func(a *record.Allocation) bool { return a.Holder == holder })
}

// CollectHeld is HeldBy for the path that every allocation takes, and leaves no garbage.
func (s *State) CollectHeld(space record.SpaceID, holder record.Holder) (held []*record.Allocation) {
	var buffer keyBuffer
	start := posting{term: appendHolderTerm(buffer[:0], space, holder), space: space}
	s.visitUnder(byOwner, start, func(a *record.Allocation) bool { return a.Holder == holder }, func(a *record.Allocation) bool {
		held = append(held, a)
		return true
	})
	return held
}

// OwnedBy yields what an owner's interfaces hold, interface by interface, from that of from on. Without
// a tenant in from, it yields what owners of that name hold in all tenants.
func (s *State) OwnedBy(space record.SpaceID, from record.Holder) iter.Seq[*record.Allocation] {
	return func(yield func(*record.Allocation) bool) {
		term, common := appendHolderTerm(nil, space, from), hashSize
		if from.Tenant != "" {
			common += bytes.IndexByte(term[hashSize:], 1) + 1
		}
		s.packed.walk(byOwner, posting{term: term, space: space}, common, func(in record.SpaceID, addr netip.Addr) bool {
			a := s.AllocationAt(in, addr)
			return a == nil || a.Space != space || a.Owner != from.Owner || from.Tenant != "" && a.Tenant != from.Tenant || yield(a)
		})
	}
}

// StopListing makes writes cheaper, for a copy on which commands are only tried. It ends WithOwner, WithHostname and NextLabelled,
// which no command needs.
func (s *State) StopListing() { s.packed.unlisted = true }

func (s *State) checkListing() {
	if s.packed.unlisted {
		panic("state: this copy keeps no index for lists")
	}
}

// WithOwner yields what owners of a name hold in all tenants, in address order, from an address on.
func (s *State) WithOwner(space record.SpaceID, owner string, from netip.Addr) iter.Seq[*record.Allocation] {
	s.checkListing()
	start := posting{appendOwnerTerm(nil, space, owner), space, from}
	return s.under(byOwner, start, func(a *record.Allocation) bool { return a.Owner == owner })
}

// WithMAC is WithOwner for a MAC.
func (s *State) WithMAC(space record.SpaceID, mac record.MAC, from netip.Addr) iter.Seq[*record.Allocation] {
	return s.under(byMAC, posting{mac[:], space, from}, func(a *record.Allocation) bool { return a.MAC == mac })
}

// UsesMAC reports whether WithMAC would find any, and leaves no garbage.
func (s *State) UsesMAC(space record.SpaceID, mac record.MAC) bool {
	return s.packed.next(byMAC, posting{term: mac[:], space: space}).IsValid()
}

// WithAnyMAC yields every allocation that has a MAC, by MAC and then by space.
func (s *State) WithAnyMAC() iter.Seq[*record.Allocation] { return s.allFrom(byMAC, nil, 0) }

// WithHostname is WithOwner for a hostname, in any case.
func (s *State) WithHostname(space record.SpaceID, name string, from netip.Addr) iter.Seq[*record.Allocation] {
	s.checkListing()
	start := posting{appendHostnameTerm(nil, space, name), space, from}
	return s.under(byHostname, start, func(a *record.Allocation) bool { return SameHostname(a.Hostname, name) })
}

// NextLabelled returns the first address, from one on, whose allocation may have a label as its own; or zero.
// Rarely it has not, and when that happens differs between nodes.
func (s *State) NextLabelled(space record.SpaceID, label record.Label, from netip.Addr) netip.Addr {
	s.checkListing()
	var buffer [hashSize]byte
	return s.packed.next(byLabel, posting{appendHash(buffer[:0], space, label.Key, label.Value), space, from})
}

// FirstLease returns the allocation whose lease ends first, or nil.
func (s *State) FirstLease() *record.Allocation { return s.first(byDeadline) }

// FirstHandover returns the allocation whose handover ends first, or nil.
func (s *State) FirstHandover() *record.Allocation { return s.first(byHandover) }

func (s *State) first(index allocationIndex) (a *record.Allocation) {
	s.packed.walk(index, posting{}, 0, func(space record.SpaceID, addr netip.Addr) bool {
		a = s.AllocationAt(space, addr)
		return false
	})
	return a
}

// HoldingsOf describes allocations, which are in address order.
func (s *State) HoldingsOf(allocations ...*record.Allocation) record.Holdings {
	h := record.Holdings{Allocations: allocations}
	for _, a := range allocations {
		if len(h.Subnets) == 0 || !h.Subnets[len(h.Subnets)-1].Prefix.Contains(a.Address) {
			h.Subnets = append(h.Subnets, *s.SubnetContaining(a.Space, a.Address).Info)
		}
	}
	return h
}

// lastSeen is when a holder last asked for what it held already. That changes no
// allocation and takes no revision, but shows a reconcile that the holder is alive.
type lastSeen struct {
	_       struct{} `cbor:",toarray"`
	Space   record.SpaceID
	Address netip.Addr
	At      time.Duration
}

func (s *State) declareLastSeen() {
	s.lastSeen = declare(s, kind[lastSeen]{number: 17, timed: true, less: func(a, b *lastSeen) bool {
		return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
	}})
}

// MarkSeen notes that a's holder is alive now.
func (s *State) MarkSeen(a *record.Allocation) {
	s.lastSeen.Put(&lastSeen{Space: a.Space, Address: a.Address, At: s.Now})
}

// LastSeen returns the cluster time at which a's holder was last heard of.
func (s *State) LastSeen(a *record.Allocation) time.Duration {
	if seen := s.lastSeen.Get(&lastSeen{Space: a.Space, Address: a.Address}); seen != nil {
		return max(seen.At, a.Touched)
	}
	return a.Touched
}
