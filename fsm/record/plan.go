package record

import (
	"fmt"

	"github.com/allot-ipam/allot/alloc"
)

// Space is where addresses are unique. Its Meta.Space is its tenant's DefaultSpace, or
// for the public space its own id.
type Space struct {
	Meta
	ID SpaceID `cbor:"10,keyasint,omitzero"`
}

func (s *Space) String() string { return fmt.Sprintf("space %q", s.Name) }

// Network is an L2 segment or a routed group of subnets.
type Network struct {
	Meta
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
