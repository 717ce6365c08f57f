package record

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"net/netip"

	"github.com/allot-ipam/allot/alloc"
)

// Space is where addresses are unique. Its Meta.Space is its tenant's DefaultSpace, or
// for the public space its own id.
type Space struct {
	Meta
	ID SpaceID `cbor:"10,keyasint,omitzero"`
	// FormerNames, oldest first, still find it for a driver client, whose record of it never changes.
	FormerNames []string `cbor:"11,keyasint,omitzero" since:"2"`
}

// MaxFormerNames bounds a space's.
const MaxFormerNames = 8

func (s *Space) String() string { return fmt.Sprintf("space %q", s.Name) }

// Network is an L2 segment or a routed group of subnets.
type Network struct {
	Meta
	Tags
	Growth4 *NetworkGrowth `cbor:"10,keyasint,omitzero" since:"2" mask:"ipv4_growth"`
	Growth6 *NetworkGrowth `cbor:"11,keyasint,omitzero" since:"2" mask:"ipv6_growth"`
}

func (n *Network) String() string { return fmt.Sprintf("network %q", n.Name) }

// Policy is a reusable set of exclusions, relative to a subnet.
type Policy struct {
	Meta
	Offsets    []alloc.OffsetRange `cbor:"10,keyasint,omitempty" mask:"offsets"`
	LastOctets []byte              `cbor:"11,keyasint,omitempty" mask:"last_octets"`
}

func (p *Policy) String() string { return fmt.Sprintf("policy %q", p.Name) }

// Host is a machine, whose labels say which subnets can serve it.
type Host struct {
	Meta
}

func (h *Host) String() string { return fmt.Sprintf("host %q", h.Name) }

// Block is prefixes of one family that subnets and child blocks are carved from.
// What belongs to it is a matter of where things lie, not of how they were made.
type Block struct {
	Meta
	// Prefixes are merged and sorted.
	Prefixes []netip.Prefix `cbor:"10,keyasint,omitempty" mask:"cidrs"`
	Parent   string         `cbor:"11,keyasint,omitzero"`
	// The lengths of what is made in it; zero where there is no rule.
	MinBits     uint8 `cbor:"12,keyasint,omitzero" mask:"min_prefix_length"`
	DefaultBits uint8 `cbor:"13,keyasint,omitzero" mask:"default_prefix_length"`
	MaxBits     uint8 `cbor:"14,keyasint,omitzero" mask:"max_prefix_length"`
	// TenantQuota is nil for no limit.
	TenantQuota *big.Int `cbor:"15,keyasint,omitzero" mask:"tenant_quota"`
	// Driver decides what is carved from it.
	Driver string `cbor:"16,keyasint,omitzero" mask:"driver"`
	// Doubts are what writes that a restore has lost may have carved. They are carved last, in this order.
	Doubts []netip.Prefix `cbor:"17,keyasint,omitzero" since:"2"`
	Growth *Growth        `cbor:"18,keyasint,omitzero" since:"2" mask:"growth"`
	// Grown are the parts of Prefixes that Growth has added, sorted and not merged.
	Grown []netip.Prefix `cbor:"19,keyasint,omitzero" since:"2"`
}

func (b *Block) String() string { return fmt.Sprintf("block %q", b.Name) }

func (b *Block) Validate() error {
	if len(b.Prefixes) == 0 || b.Name == "" {
		return errors.New("it needs a name and at least one prefix")
	}
	width := b.Prefixes[0].Addr().BitLen()
	for _, p := range b.Prefixes {
		if !p.IsValid() || p != p.Masked() || p.Addr().BitLen() != width {
			return errors.New("its prefixes must be of one family; make a block for each")
		}
	}
	most := cmp.Or(int(b.MaxBits), width)
	if most > width || int(b.MinBits) > most || b.DefaultBits != 0 && (b.DefaultBits < b.MinBits || int(b.DefaultBits) > most) {
		return fmt.Errorf("its prefix lengths must rise from min through default to max, and be at most %d", width)
	}
	return nil
}
