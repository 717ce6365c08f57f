package record

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// MaxMembers and MaxMemberBytes bound the members of one address, and their text.
	MaxMembers     = 256
	MaxMemberBytes = 16 << 10
	// MaxTargets bounds the fixed addresses of one floating address. Releasing each of them logs the whole list again.
	MaxTargets = 16
)

// Sharing is what ties an allocation to several others. One of its lists is not empty.
type Sharing struct {
	Members Members `cbor:"1,keyasint,omitempty"`
	// MoreTargets follow the allocation's Target, in the order of attaching.
	MoreTargets []Target `cbor:"2,keyasint,omitempty"`
}

// Sharer is a member of a shared address: an interface of the holder's tenant that uses the address without holding it.
type Sharer struct {
	Owner     string `cbor:"1,keyasint"`
	Interface string `cbor:"2,keyasint,omitzero"`
}

func (m Sharer) Compare(other Sharer) int {
	return cmp.Or(strings.Compare(m.Owner, other.Owner), strings.Compare(m.Interface, other.Interface))
}

// Is is as [Holder.Is].
func (m Sharer) Is(owner string, iface *string) bool {
	return m.Owner == owner && (iface == nil || *iface == m.Interface)
}

// Members are in order, and each is there once.
type Members []Sharer

// NewMembers joins lists that are in any order.
func NewMembers(lists ...Members) Members {
	all := slices.Concat(lists...)
	slices.SortFunc(all, Sharer.Compare)
	return slices.Compact(all)
}

func (l Members) Contains(m Sharer) bool {
	_, found := slices.BinarySearchFunc(l, m, Sharer.Compare)
	return found
}

// Has reports whether that owner's interface is among them, where nil stands for any.
func (l Members) Has(owner string, iface *string) bool {
	return slices.ContainsFunc(l, func(m Sharer) bool { return m.Is(owner, iface) })
}

// Without returns a copy that lacks what [Members.Has] looks for.
func (l Members) Without(owner string, iface *string) Members {
	return slices.DeleteFunc(slices.Clone(l), func(m Sharer) bool { return m.Is(owner, iface) })
}

// Members returns those who share the address.
func (a *Allocation) Members() Members {
	if a.Sharing == nil {
		return nil
	}
	return a.Sharing.Members
}

// MoreTargets returns its targets but the first.
func (a *Allocation) MoreTargets() []Target {
	if a.Sharing == nil {
		return nil
	}
	return a.Sharing.MoreTargets
}

// Targets returns a new list of all the fixed addresses that it is attached to.
func (a *Allocation) Targets() []Target {
	if a.Target == nil {
		return nil
	}
	return append([]Target{*a.Target}, a.MoreTargets()...)
}

// SetMembers and SetTargets leave alone what the allocation shares with its copies.
func (a *Allocation) SetMembers(members Members) { a.setSharing(members, a.MoreTargets()) }

func (a *Allocation) SetTargets(targets []Target) {
	if a.Target = nil; len(targets) > 0 {
		a.Target, targets = new(targets[0]), targets[1:]
	}
	a.setSharing(a.Members(), targets)
}

func (a *Allocation) setSharing(members Members, more []Target) {
	if a.Sharing = nil; len(members)+len(more) > 0 {
		a.Sharing = &Sharing{Members: append(Members(nil), members...), MoreTargets: append([]Target(nil), more...)}
	}
}

// SameAddress reports whether two targets are one fixed address.
func (t Target) SameAddress(other Target) bool {
	return t.Space == other.Space && t.Address == other.Address
}
