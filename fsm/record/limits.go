package record

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/allot-ipam/allot/fsm/internal/codec"
)

// MaxLimits bounds the values of each kind in [Limits].
const MaxLimits = 64

// Limits narrow a credential to a part of its tenant. The kinds narrow each other, and the values of one kind add up.
// A nil pointer narrows nothing. They are shared, and must not be changed.
type Limits struct {
	// Spaces are never empty beside subnets, networks or blocks.
	Spaces        []Limit  `cbor:"1,keyasint,omitempty"`
	Subnets       []Limit  `cbor:"2,keyasint,omitempty"`
	Networks      []Limit  `cbor:"3,keyasint,omitempty"`
	Blocks        []Limit  `cbor:"4,keyasint,omitempty"`
	OwnerPrefixes []string `cbor:"5,keyasint,omitempty"`
	// Token is the id of the token that has them, and zero for a mapping's.
	Token uint64 `cbor:"6,keyasint,omitzero"`
	// Region, which lies in the one space, leaves nothing but the calls by which that region takes, reports and returns prefixes.
	Region string `cbor:"7,keyasint,omitzero"`
}

// Key tells one credential's limits from another's. That of a token outlasts renames.
func (l *Limits) Key() string {
	switch {
	case l == nil:
		return ""
	case l.Token != 0:
		return strconv.FormatUint(l.Token, 10)
	}
	return string(codec.Encode(l))
}

// Limit names a record. That of a token is pinned: it means the record that had the name when the token was made, whatever
// that is called later, and no other. That of an identity provider's mapping means whichever has the name.
type Limit struct {
	Name string `cbor:"1,keyasint,omitzero"`
	// Prefix is a subnet's. Unless it is pinned, it stands in the place of Name.
	Prefix netip.Prefix `cbor:"2,keyasint,omitzero"`
	// Space is the record's, or a space's own id. It is zero unless the limit is pinned.
	Space SpaceID `cbor:"3,keyasint,omitzero"`
	// Birth tells the record from a later one in its place: it is a subnet's Since, or else Meta.Created.
	Birth int64 `cbor:"4,keyasint,omitzero"`
	// Gone is set only for display.
	Gone bool `cbor:"5,keyasint,omitzero"`
}

func (l Limit) String() string {
	if l.Name == "" {
		return l.Prefix.String()
	}
	return l.Name
}

// Names reports whether it means a network or a block.
func (l Limit) Names(m *Meta) bool {
	return l.Name == m.Name && (l.Space == 0 || l.Space == m.Space && l.Birth == m.Created)
}

// NamesSubnet reports whether it means a subnet. The parts of a split have the Since of the whole.
func (l Limit) NamesSubnet(n *Subnet) bool {
	if l.Space == 0 {
		return l.Name == n.Name || l.Prefix == n.Prefix
	}
	return l.Space == n.Space && l.Birth == int64(n.Since) && l.Prefix.Overlaps(n.Prefix)
}

// NewLimits returns limits that are not pinned, or nil if there are none. A subnet is a name or a CIDR.
func NewLimits(spaces, subnets, networks, blocks, ownerPrefixes []string) *Limits {
	if len(spaces)+len(subnets)+len(networks)+len(blocks)+len(ownerPrefixes) == 0 {
		return nil
	}
	sorted := func(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
	named := func(names []string) (limits []Limit) {
		for _, name := range sorted(names) {
			limits = append(limits, Limit{Name: name})
		}
		return limits
	}
	l := &Limits{
		Spaces: named(spaces), Subnets: named(subnets), Networks: named(networks), Blocks: named(blocks),
		OwnerPrefixes: sorted(ownerPrefixes),
	}
	for i, n := range l.Subnets {
		if prefix, err := netip.ParsePrefix(n.Name); err == nil {
			l.Subnets[i] = Limit{Prefix: prefix}
		}
	}
	if l.Spaces == nil && l.WithinSpace() {
		l.Spaces = []Limit{{Name: Default}}
	}
	return l
}

// WithinSpace reports whether they leave only a part of a space's plan.
func (l *Limits) WithinSpace() bool {
	return l != nil && len(l.Subnets)+len(l.Networks)+len(l.Blocks) > 0
}

// WholeSpaces reports whether they leave all that is in a space, if they leave the space.
func (l *Limits) WholeSpaces() bool { return l == nil || !l.WithinSpace() && len(l.OwnerPrefixes) == 0 }

// AllowOwner reports whether they leave an owner. What has no owner lies outside every prefix.
func (l *Limits) AllowOwner(owner string) bool {
	return l == nil || len(l.OwnerPrefixes) == 0 ||
		slices.ContainsFunc(l.OwnerPrefixes, func(prefix string) bool { return strings.HasPrefix(owner, prefix) })
}

// Bytes is what they add to a record.
func (l *Limits) Bytes() (bytes int64) {
	if l == nil {
		return 0
	}
	for _, limit := range slices.Concat(l.Spaces, l.Subnets, l.Networks, l.Blocks) {
		bytes += 64 + TextBytes(limit.Name)
	}
	return 128 + bytes + 16*int64(len(l.OwnerPrefixes)) + TextBytes(l.OwnerPrefixes...)
}
