package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

// allocationTables are reached only through the methods in this file, so that how allocations are stored can change here alone.
type allocationTables struct {
	allocations                                                  *table.Table[record.Allocation]
	allocationsByHolder, allocationsByMAC, allocationsByHostname *table.Index[record.Allocation]
	allocationsByDeadline, allocationsByHandover                 *table.Index[record.Allocation]
	allocationsDelegated, publicAllocations                      *table.Index[record.Allocation]
	lastSeen                                                     *table.Table[lastSeen]
}

func (s *State) declareAllocations() {
	s.declareSharing()
	count := counting(s.countAllocation, func(a, b *record.Allocation) bool { return a.Tenant == b.Tenant })
	s.allocations = declare(s, kind[record.Allocation]{
		name: "allocation", number: 6, less: addressOrder, rank: addressRank,
		outlives: true,
		references: func(a *record.Allocation, r resolver) (changed int) {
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
		},
		charge: func(a *record.Allocation, sign int64) { s.charge(a.Tenant, sign*a.Bytes(), 0) },
		derive: func(before, after *record.Allocation) {
			count(before, after)
			s.deriveSharing(before, after)
		},
		check: func(a *record.Allocation) error {
			if n := s.SubnetContaining(a.Space, a.Address); n == nil || n.Pool.Taken(a.Address) {
				return fmt.Errorf("%s is held twice or lies in no subnet", a.Address)
			}
			a.Tenant, a.By = record.Intern(a.Tenant), record.Intern(a.By)
			return nil
		},
	})
	s.allocationsByHolder = s.allocations.AddIndex(table.Order[record.Allocation]{Less: holderOrder, Rank: ownerRank})
	s.allocationsByMAC = index(s.allocations, macOrder, func(a *record.Allocation) bool { return a.MAC != record.MAC{} })
	s.allocationsByHostname = index(s.allocations, hostnameOrder, func(a *record.Allocation) bool { return a.Hostname != "" })
	s.allocationsByDeadline = index(s.allocations, leaseOrder, (*record.Allocation).IsLease)
	s.allocationsDelegated = index(s.allocations, addressOrder, (*record.Allocation).IsDelegated)
	s.publicAllocations = index(s.allocations, tenantOrder, func(a *record.Allocation) bool { return a.Space == record.PublicSpace })
	s.allocationsByHandover = index(s.allocations, handoverOrder, func(a *record.Allocation) bool { return a.Handover != nil })
}

func addressOrder(a, b *record.Allocation) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
}

// addressRank agrees with addressOrder, as far as its bits go.
func addressRank(a *record.Allocation) uint64 {
	const spaceBits = 30
	if a.Space >= 1<<spaceBits {
		return math.MaxUint64
	}
	rank, octets := uint64(a.Space)<<(64-spaceBits), a.Address.As16()
	switch {
	case a.Address.Is4():
		rank |= 1<<32 | uint64(binary.BigEndian.Uint32(octets[12:]))
	case a.Address.Is6():
		rank |= 2<<32 | uint64(binary.BigEndian.Uint32(octets[:]))
	}
	return rank
}

// ownerRank scatters owners, whose order nothing depends on. Should some collide, they
// are only as slow as without a rank.
func ownerRank(a *record.Allocation) (hash uint64) {
	for i := range len(a.Owner) {
		hash = (hash + uint64(a.Owner[i])) * 0x9e3779b97f4a7c15
	}
	return hash
}

// holderOrder puts the owner first, to agree with ownerRank.
func holderOrder(a, b *record.Allocation) bool {
	switch {
	case a.Owner != b.Owner:
		return a.Owner < b.Owner
	case a.Space != b.Space:
		return a.Space < b.Space
	case a.Tenant != b.Tenant:
		return a.Tenant < b.Tenant
	case a.Interface != b.Interface:
		return a.Interface < b.Interface
	}
	return a.Address.Less(b.Address)
}

func tenantOrder(a, b *record.Allocation) bool {
	return a.Tenant < b.Tenant || a.Tenant == b.Tenant && a.Address.Less(b.Address)
}

func macOrder(a, b *record.Allocation) bool {
	return cmp.Or(bytes.Compare(a.MAC[:], b.MAC[:]), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

func compareHostnames(a, b string) int {
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}

// SameHostname ignores case.
func SameHostname(a, b string) bool { return compareHostnames(a, b) == 0 }

func hostnameOrder(a, b *record.Allocation) bool {
	return cmp.Or(compareHostnames(a.Hostname, b.Hostname),
		cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

func leaseOrder(a, b *record.Allocation) bool {
	return cmp.Or(cmp.Compare(a.Lease.Deadline, b.Lease.Deadline), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

func handoverOrder(a, b *record.Allocation) bool {
	return a.Handover.Until < b.Handover.Until || a.Handover.Until == b.Handover.Until && addressOrder(a, b)
}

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
	return s.allocations.Get(&record.Allocation{Space: space, Address: addr})
}

// AllocationsIn yields the allocations of prefix in address order, from an address in it.
func (s *State) AllocationsIn(space record.SpaceID, prefix netip.Prefix, from netip.Addr) iter.Seq[*record.Allocation] {
	return s.allocations.Span(&record.Allocation{Space: space, Address: from}, func(a *record.Allocation) bool {
		return a.Space == space && prefix.Contains(a.Address)
	})
}

// AllocationsOfSpace yields all of a space's, in address order.
func (s *State) AllocationsOfSpace(space record.SpaceID) iter.Seq[*record.Allocation] {
	return s.allocations.Span(&record.Allocation{Space: space}, func(a *record.Allocation) bool { return a.Space == space })
}

// PublicAllocationsOf yields a tenant's in the public space, in order from an address on.
func (s *State) PublicAllocationsOf(tenant string, from netip.Addr) iter.Seq[*record.Allocation] {
	pivot := &record.Allocation{Space: record.PublicSpace, Address: from, Holder: record.Holder{Tenant: tenant}}
	return s.publicAllocations.Span(pivot, func(a *record.Allocation) bool { return a.Tenant == tenant })
}

// DelegatedFrom yields a space's grants to driver clients, in order from an address on.
func (s *State) DelegatedFrom(space record.SpaceID, from netip.Addr) iter.Seq[*record.Allocation] {
	return s.allocationsDelegated.Span(&record.Allocation{Space: space, Address: from}, func(a *record.Allocation) bool {
		return a.Space == space
	})
}

// HeldBy yields what one interface holds, in address order.
func (s *State) HeldBy(space record.SpaceID, holder record.Holder) iter.Seq[*record.Allocation] {
	return s.allocationsByHolder.Span(&record.Allocation{Space: space, Holder: holder}, func(a *record.Allocation) bool {
		return a.Space == space && a.Holder == holder
	})
}

// CollectHeld is HeldBy for the path that every allocation takes, and leaves no garbage.
func (s *State) CollectHeld(space record.SpaceID, holder record.Holder) (held []*record.Allocation) {
	s.allocationsByHolder.Walk(&record.Allocation{Space: space, Holder: holder}, func(a *record.Allocation) bool {
		if a.Space != space || a.Holder != holder {
			return false
		}
		held = append(held, a)
		return true
	})
	return held
}

// OwnedBy yields what an owner's interfaces hold, interface by interface, from that of from on. Without
// a tenant in from, it yields what owners of that name hold in all tenants.
func (s *State) OwnedBy(space record.SpaceID, from record.Holder) iter.Seq[*record.Allocation] {
	return s.allocationsByHolder.Span(&record.Allocation{Space: space, Holder: from}, func(a *record.Allocation) bool {
		return a.Space == space && a.Owner == from.Owner && (from.Tenant == "" || a.Tenant == from.Tenant)
	})
}

// WithMAC yields the allocations that have a MAC, in address order, from an address on.
func (s *State) WithMAC(space record.SpaceID, mac record.MAC, from netip.Addr) iter.Seq[*record.Allocation] {
	pivot := &record.Allocation{Space: space, Address: from, Details: record.Details{MAC: mac}}
	return s.allocationsByMAC.Span(pivot, func(a *record.Allocation) bool { return a.Space == space && a.MAC == mac })
}

// WithAnyMAC yields every allocation that has a MAC, by MAC and then by space.
func (s *State) WithAnyMAC() iter.Seq[*record.Allocation] { return s.allocationsByMAC.All() }

// WithHostname is WithMAC for a hostname, in any case.
func (s *State) WithHostname(space record.SpaceID, name string, from netip.Addr) iter.Seq[*record.Allocation] {
	pivot := &record.Allocation{Space: space, Address: from, Details: record.Details{Hostname: name}}
	return s.allocationsByHostname.Span(pivot, func(a *record.Allocation) bool {
		return a.Space == space && SameHostname(a.Hostname, name)
	})
}

// FirstLease returns the allocation whose lease ends first, or nil.
func (s *State) FirstLease() *record.Allocation { return s.allocationsByDeadline.Min() }

// FirstHandover returns the allocation whose handover ends first, or nil.
func (s *State) FirstHandover() *record.Allocation { return s.allocationsByHandover.Min() }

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
