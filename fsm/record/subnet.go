package record

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/allot-ipam/allot/alloc"
)

// Subnet is one prefix that holds addresses.
type Subnet struct {
	Meta
	Prefix netip.Prefix `cbor:"10,keyasint,omitzero" mask:"cidr"`
	// Gateway is zero if there is none.
	Gateway      netip.Addr    `cbor:"11,keyasint,omitzero" mask:"gateway"`
	Ranges       []alloc.Range `cbor:"12,keyasint,omitempty" mask:"ranges"`
	Exclude      []alloc.Range `cbor:"13,keyasint,omitempty" mask:"exclude"`
	Strategy     string        `cbor:"14,keyasint,omitzero" mask:"strategy"`
	Policy       string        `cbor:"15,keyasint,omitzero" mask:"policy"`
	Network      string        `cbor:"16,keyasint,omitzero" mask:"network"`
	Priority     int32         `cbor:"17,keyasint,omitzero" mask:"priority"`
	HostSelector Labels        `cbor:"18,keyasint,omitempty" mask:"host_selector"`
	Draining     bool          `cbor:"19,keyasint,omitzero" mask:"draining"`
	UseEnds      bool          `cbor:"20,keyasint,omitzero" mask:"use_first_and_last"`
	Options      *Options      `cbor:"21,keyasint,omitzero" mask:"options"`
	// Since is the revision at which it was created.
	Since    uint64        `cbor:"22,keyasint,omitzero"`
	Cooldown time.Duration `cbor:"23,keyasint,omitzero" mask:"cooldown"`
	Driver   string        `cbor:"24,keyasint,omitzero" mask:"driver"`
	// Delegation is zero unless the subnet was handed to a client of this cluster as a driver.
	Delegation Delegation `cbor:"25,keyasint,omitzero"`
}

// StrategyEUI64 derives the address from the holder's MAC.
const StrategyEUI64 = "eui64"

func (s *Subnet) String() string { return fmt.Sprintf("subnet %q (%s)", s.Name, s.Prefix) }

func (s *Subnet) Layout(policy *Policy) alloc.Layout {
	layout := alloc.Layout{Prefix: s.Prefix, Gateway: s.Gateway, Ranges: s.Ranges, Exclude: s.Exclude, UseEnds: s.UseEnds}
	if s.Delegation != (Delegation{}) {
		layout.Exclude = []alloc.Range{alloc.RangeOf(s.Prefix)}
	}
	if policy != nil {
		layout.Offsets, layout.LastOctets = policy.Offsets, policy.LastOctets
	}
	return layout
}

// This file has what a cluster needs to be another's driver. An address is granted as an
// allocation, and a prefix as a subnet that gives out nothing.

// Delegation is the client that a subnet was handed to, and its key there.
type Delegation struct {
	Client string `cbor:"1,keyasint"`
	Key    string `cbor:"2,keyasint"`
}

// DelegateOwner returns the owner of a client's addresses. Each one's interface is its key.
func DelegateOwner(client string) string { return "driver:" + client }

// Ref refers to a subnet by exactly one of its name and its prefix.
type Ref struct {
	Name   string       `cbor:"1,keyasint,omitzero"`
	Prefix netip.Prefix `cbor:"2,keyasint,omitzero"`
}

func (r Ref) String() string {
	if r.Prefix.IsValid() {
		return r.Prefix.String()
	}
	return fmt.Sprintf("%q", r.Name)
}
