package history

import (
	"fmt"
	"net/netip"
)

// Subnet is a subnet with the default gateway, no ranges and no exclusions. Its
// owners hold nothing elsewhere, so its operations can be judged on their own.
type Subnet struct {
	Name   string
	Prefix netip.Prefix
	// Lowest is the strategy "lowest" in place of "next".
	Lowest bool
}

// Holding is an address with its holder.
type Holding struct {
	Address          netip.Addr
	Owner, Interface string
	// Revision is the one at which it was granted.
	Revision uint64
	// Request is the ID of the Op that it was granted to, which travels as the
	// hostname. It shows what became of an allocation that got no answer.
	Request uint64
}

func (h Holding) String() string {
	return fmt.Sprintf("%s=%s/%s@%d#%d", h.Address, h.Owner, h.Interface, h.Revision, h.Request)
}

// Verb names an RPC on addresses.
type Verb uint8

// The RPCs that an [AddressCall] can record.
const (
	Allocate Verb = iota
	Release
	Lookup
	List
)

// AddressCall is the Detail of an operation on the addresses of one subnet.
// Fields that the request left out are zero.
type AddressCall struct {
	Subnet *Subnet
	Verb   Verb
	Force  bool
	Count  uint8
	// An empty Interface makes a Release cover all interfaces.
	Owner, Interface string
	Address          netip.Addr
	IfRevision       uint64
	// Holdings are those in the reply, which for a List is never cut short.
	Holdings []Holding
}

func (c *AddressCall) String() string {
	return fmt.Sprintf("%s -> %v", words(
		c.Subnet.Name, c.Owner+part("/%s", c.Interface), part("%s", c.Address),
		part("count=%d", c.Count), part("ifRevision=%d", c.IfRevision),
	), c.Holdings)
}
