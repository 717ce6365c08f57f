package record

import (
	"cmp"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"time"

	"github.com/allot-ipam/allot/alloc"
)

const (
	// HostLabel is a label that every host has, with its name as the value.
	HostLabel = "allot/host"
	// MaxGrown bounds the prefixes that one block has grown, and the steps that any rule keeps free.
	MaxGrown = 1024
	// DefaultShrinkAfter is for a rule that gives no time.
	DefaultShrinkAfter = 15 * time.Minute
)

// Growth is the rule by which a block or a network takes prefixes from a block, and gives them back.
type Growth struct {
	// From is empty in a block's stored rule: that always grows from its parent.
	From string `cbor:"1,keyasint,omitzero" mask:"grow_from"`
	Bits uint8  `cbor:"2,keyasint,omitzero" mask:"grow_by"`
	// KeepFree is zero for growth on demand alone.
	KeepFree Amount `cbor:"3,keyasint,omitzero" mask:"keep_free"`
	// Max counts prefixes, and is zero for no limit.
	Max         uint32        `cbor:"4,keyasint,omitzero" mask:"grow_max"`
	ShrinkAfter time.Duration `cbor:"5,keyasint,omitzero" mask:"shrink_after"`
}

// Patience is how long a prefix stays empty before it goes back.
func (g *Growth) Patience() time.Duration { return cmp.Or(g.ShrinkAfter, DefaultShrinkAfter) }

// Amount is a number of addresses: Count, or as many as a prefix of length Bits has.
type Amount struct {
	Count uint64 `cbor:"1,keyasint,omitzero"`
	Bits  uint8  `cbor:"2,keyasint,omitzero"`
}

// In returns the number for a family, which Bits must suit.
func (a Amount) In(family Family) *big.Int {
	if a.Bits == 0 {
		return new(big.Int).SetUint64(a.Count)
	}
	return new(big.Int).Lsh(big.NewInt(1), uint(family.Everything().Addr().BitLen()-int(a.Bits)))
}

// Everything returns the prefix that has all the addresses of a family.
func (f Family) Everything() netip.Prefix {
	if f == 4 {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}

// NetworkGrowth is a network's rule for one family, with the settings of the subnets that it makes.
type NetworkGrowth struct {
	Growth
	PerHost   bool          `cbor:"6,keyasint,omitzero" mask:"grow_per_host"`
	Labels    Labels        `cbor:"7,keyasint,omitempty" mask:"grow_labels"`
	Policy    string        `cbor:"8,keyasint,omitzero" mask:"grow_policy"`
	Strategy  string        `cbor:"9,keyasint,omitzero" mask:"grow_strategy"`
	Cooldown  time.Duration `cbor:"10,keyasint,omitzero" mask:"grow_cooldown"`
	NoGateway bool          `cbor:"11,keyasint,omitzero" mask:"grow_without_gateway"`
	Options   *Options      `cbor:"12,keyasint,omitzero" mask:"options"`
}

// Bytes takes nil too.
func (g *NetworkGrowth) Bytes() int64 {
	if g == nil {
		return 0
	}
	return 512 + g.Labels.Bytes() + 2*int64((&SubnetInfo{Options: g.Options}).OptionBytes())
}

// GrowthOf returns the rule of a family, or nil.
func (n *Network) GrowthOf(family Family) *NetworkGrowth {
	if family == 4 {
		return n.Growth4
	}
	return n.Growth6
}

// Grows reports whether it has any rule.
func (n *Network) Grows() bool { return n.Growth4 != nil || n.Growth6 != nil }

// Pieces returns its prefixes as they were carved, since a driver grants each by itself.
func (b *Block) Pieces() []netip.Prefix {
	if len(b.Grown) == 0 {
		return b.Prefixes
	}
	return slices.Concat(alloc.Merge(b.Prefixes, b.Grown), b.Grown)
}

// Family is that of its prefixes.
func (b *Block) Family() Family { return FamilyOf(b.Prefixes[0].Addr()) }

// OwnHost returns the one host that the subnet serves, or "".
func (s *Subnet) OwnHost() string {
	for _, label := range s.HostSelector {
		if label.Key == HostLabel {
			return label.Value
		}
	}
	return ""
}

// SelectorLabels returns what a subnet's hostSelector is matched with.
func (h *Host) SelectorLabels() Labels { return h.Labels.With(HostLabel, h.Name) }

// With returns a copy in which a key has a value.
func (l Labels) With(key, value string) Labels {
	at, found := slices.BinarySearchFunc(l, key, func(label Label, key string) int { return cmp.Compare(label.Key, key) })
	rest := l[at:]
	if found {
		rest = rest[1:]
	}
	return slices.Concat(l[:at], Labels{{Key: key, Value: value}}, rest)
}

// Grower is what a rule is for: a block, or one family of a network, perhaps on one host.
type Grower struct {
	Space   SpaceID `cbor:"1,keyasint"`
	Block   string  `cbor:"2,keyasint,omitzero"`
	Network string  `cbor:"3,keyasint,omitzero"`
	Family  Family  `cbor:"4,keyasint,omitzero"`
	Host    string  `cbor:"5,keyasint,omitzero"`
}

func (g Grower) String() string {
	switch {
	case g.Block != "":
		return fmt.Sprintf("block %q", g.Block)
	case g.Host != "":
		return fmt.Sprintf("the IPv%d side of network %q on host %q", g.Family, g.Network, g.Host)
	}
	return fmt.Sprintf("the IPv%d side of network %q", g.Family, g.Network)
}
