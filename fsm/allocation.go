package fsm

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
)

// Holder is who holds addresses in a space.
type Holder struct {
	Tenant    string `cbor:"3,keyasint"`
	Owner     string `cbor:"4,keyasint"`
	Interface string `cbor:"5,keyasint,omitzero"`
}

func (h Holder) String() string {
	if h.Interface == "" {
		return fmt.Sprintf("owner %q", h.Owner)
	}
	return fmt.Sprintf("owner %q, interface %q", h.Owner, h.Interface)
}

func (h Holder) compare(other Holder) int {
	return cmp.Or(strings.Compare(h.Owner, other.Owner), strings.Compare(h.Tenant, other.Tenant), strings.Compare(h.Interface, other.Interface))
}

func (v *View) holder(owner, iface string) Holder {
	return Holder{Tenant: v.Tenant, Owner: owner, Interface: iface}
}

// MAC is a 48-bit hardware address. All zeros means none.
type MAC [6]byte

// Details describe a holder without identifying it.
type Details struct {
	MAC      MAC    `cbor:"6,keyasint,omitzero"`
	Hostname string `cbor:"7,keyasint,omitzero"`
	Labels   Labels `cbor:"8,keyasint,omitempty"`
}

// Allocation is an address and its holder.
type Allocation struct {
	Space   SpaceID    `cbor:"1,keyasint"`
	Address netip.Addr `cbor:"2,keyasint"`
	Holder
	Details
	Revision uint64 `cbor:"9,keyasint"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"10,keyasint"`
	// Since is the revision at which it was granted.
	Since uint64 `cbor:"11,keyasint"`
	Host  string `cbor:"12,keyasint,omitzero"`
	// SoleFamily says that it came from a network that had only this family then.
	SoleFamily bool `cbor:"13,keyasint,omitzero"`
	Floating   bool `cbor:"14,keyasint,omitzero"`
	// Lease is nil if it is permanent.
	Lease *Lease `cbor:"15,keyasint,omitzero"`
	// Target is nil unless it is floating and attached.
	Target *Target `cbor:"16,keyasint,omitzero"`
	// Touched is the cluster time of its last change.
	Touched time.Duration `cbor:"17,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"18,keyasint,omitzero"`
	// InUseUntil is the cluster time until which its machine may use it, even after a release.
	InUseUntil time.Duration `cbor:"19,keyasint,omitzero"`
	// Handover is nil unless a machine with another MAC may still use it.
	Handover *Handover `cbor:"20,keyasint,omitzero" since:"2"`
	// AllowGateway says that its holder is a router, so that it may be a subnet's gateway.
	AllowGateway bool `cbor:"21,keyasint,omitzero" since:"2"`
}

func (a *Allocation) String() string { return fmt.Sprintf("%s (%s)", a.Address, a.Holder) }

func addressOrder(a, b *Allocation) bool {
	return a.Space < b.Space || a.Space == b.Space && a.Address.Less(b.Address)
}

// addressRank agrees with addressOrder, as far as its bits go.
func addressRank(a *Allocation) uint64 {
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
func ownerRank(a *Allocation) (hash uint64) {
	for i := range len(a.Owner) {
		hash = (hash + uint64(a.Owner[i])) * 0x9e3779b97f4a7c15
	}
	return hash
}

// holderOrder puts the owner first, to agree with ownerRank.
func holderOrder(a, b *Allocation) bool {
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

func macOrder(a, b *Allocation) bool {
	return cmp.Or(bytes.Compare(a.MAC[:], b.MAC[:]), cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

func compareHostnames(a, b string) int {
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}

func sameHostname(a, b string) bool { return compareHostnames(a, b) == 0 }

func hostnameOrder(a, b *Allocation) bool {
	return cmp.Or(compareHostnames(a.Hostname, b.Hostname),
		cmp.Compare(a.Space, b.Space), a.Address.Compare(b.Address)) < 0
}

// allocationIndexes begins with the two whose keys no revision changes.
func (s *State) allocationIndexes() [7]index[Allocation] {
	return [...]index[Allocation]{
		s.allocationsByAddr, s.allocationsByHolder,
		s.allocationsByMAC, s.allocationsByHostname, s.allocationsByDeadline, s.allocationsByTarget, s.allocationsByHandover,
	}
}

// hold records a, which lies in the mutable subnet n and is held by nobody.
func (s *State) hold(n *subnet, a *Allocation) {
	if r := s.restAt(a.Space, a.Address); r != nil {
		s.removeRest(n, r)
	}
	n.mark(a.Address, &n.used)
	s.count(a, 1)
	for _, x := range s.allocationIndexes() {
		x.put(a)
	}
}

// drop reverses hold, but leaves the address marked in the pool.
func (s *State) drop(n *subnet, a *Allocation) {
	n.uncount(a.Address, &n.used)
	s.count(a, -1)
	for _, x := range s.allocationIndexes() {
		x.remove(a)
	}
}

func (s *State) replace(a, next *Allocation) {
	for i, x := range s.allocationIndexes() {
		if i >= 2 {
			x.remove(a)
		}
		x.put(next)
	}
}

// revise replaces a with an edited copy, which keeps its address and holder.
func (t *txn) revise(a *Allocation, kind ChangeType, edit func(next *Allocation)) *Allocation {
	next := *a
	edit(&next)
	t.trackUser(a, &next)
	next.Revision, next.Touched, next.By = t.change(), t.now, t.actor
	t.replace(a, &next)
	t.emit(Change{Type: kind, Subject: &next, Before: a, Link: t.subnetContaining(a.Space, a.Address).link})
	return &next
}

// allocationAt returns whoever holds addr, of any tenant, or nil.
func (s *State) allocationAt(space SpaceID, addr netip.Addr) *Allocation {
	return s.allocationsByAddr.get(&Allocation{Space: space, Address: addr})
}

// allocationsIn yields the allocations of prefix in address order, from an address in it.
func (s *State) allocationsIn(space SpaceID, prefix netip.Prefix, from netip.Addr) iter.Seq[*Allocation] {
	return s.allocationsByAddr.span(&Allocation{Space: space, Address: from}, func(a *Allocation) bool {
		return a.Space == space && prefix.Contains(a.Address)
	})
}

// heldBy yields what one interface holds, in address order.
func (s *State) heldBy(space SpaceID, holder Holder) iter.Seq[*Allocation] {
	return s.allocationsByHolder.span(&Allocation{Space: space, Holder: holder}, func(a *Allocation) bool {
		return a.Space == space && a.Holder == holder
	})
}

// collectHeld is heldBy for the path that every allocation takes, and leaves no garbage.
func (s *State) collectHeld(space SpaceID, holder Holder) (held []*Allocation) {
	s.allocationsByHolder.walk(&Allocation{Space: space, Holder: holder},
		func(a *Allocation) bool { return a.Space == space && a.Holder == holder },
		func(a *Allocation) bool { held = append(held, a); return true })
	return held
}

// ownedBy yields what all of an owner's interfaces hold, interface by interface.
func (s *State) ownedBy(space SpaceID, tenant, owner string) iter.Seq[*Allocation] {
	pivot := &Allocation{Space: space, Holder: Holder{Tenant: tenant, Owner: owner}}
	return s.allocationsByHolder.span(pivot, func(a *Allocation) bool {
		return a.Space == space && a.Owner == owner && a.Tenant == tenant
	})
}
