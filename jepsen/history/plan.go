package history

import (
	"fmt"
	"net/netip"
)

// PlanVerb names an RPC in the space whose subnets come, go and change size.
type PlanVerb uint8

// The RPCs that a [PlanCall] can record.
const (
	// Carve is a CreateSubnet.
	Carve PlanVerb = iota
	Resize
	Delete
	// Grant is an Allocate, and Revoke a Release of all that an owner holds.
	Grant
	Revoke
	// ListSubnets and ListHoldings cover the whole space in one page.
	ListSubnets
	ListHoldings
	GetBlock
)

// PlanCall is the Detail of an operation in that space. Its subnets have no
// gateway, and its owners one interface. Fields that do not apply are zero.
type PlanCall struct {
	Verb PlanVerb
	// Name is the subnet to change, or the owner.
	Name string
	// Block is the prefix of the block to carve from or to read.
	Block netip.Prefix
	// Bits is the length asked for, and Exact the prefix, if one was.
	Bits  int
	Exact netip.Prefix
	// Want is how many IPv4 and IPv6 addresses a Grant asks for.
	Want [2]int

	// The rest is the reply.
	Subnets  []Version
	Holdings []Placement
	// Usage is by the name of a subnet, or of the block.
	Usage map[string]Usage
}

// Version is a subnet from one change to the next.
type Version struct {
	Name     string
	Prefix   netip.Prefix
	Revision uint64
}

func (v Version) String() string { return fmt.Sprintf("%s=%s@%d", v.Name, v.Prefix, v.Revision) }

// Placement is a holding with the name of its subnet.
type Placement struct {
	Holding
	Subnet string
}

func (p Placement) String() string { return fmt.Sprintf("%s in %s", p.Holding, p.Subnet) }

// Usage counts addresses. Those that are Taken are held in a subnet, or carved from a block.
type Usage struct{ Total, Taken, Free int }

func (c *PlanCall) String() string {
	switch c.Verb {
	case Carve, Resize:
		if c.Exact.IsValid() {
			return fmt.Sprintf("%s %s -> %v", c.Name, c.Exact, c.Subnets)
		}
		return fmt.Sprintf("%s /%d -> %v", c.Name, c.Bits, c.Subnets)
	case Delete, ListSubnets:
		return fmt.Sprintf("%s -> %v", c.Name, c.Subnets)
	case Grant:
		return fmt.Sprintf("%s ipv4=%d ipv6=%d -> %v", c.Name, c.Want[0], c.Want[1], c.Holdings)
	case GetBlock:
		return fmt.Sprintf("%s -> %+v", c.Block, c.Usage)
	default:
		return fmt.Sprintf("%s -> %v", c.Name, c.Holdings)
	}
}
