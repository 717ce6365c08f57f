package record

import (
	"fmt"
	"time"
)

// Claim is a request for addresses whose host was not known when it was made. Once
// bound, it lasts as long as its holder holds anything.
type Claim struct {
	Space SpaceID `cbor:"1,keyasint,omitzero"`
	Holder
	Details
	Network string `cbor:"9,keyasint"`
	Family  Family `cbor:"10,keyasint,omitzero"`
	// Count is per family, and at least one.
	Count uint16 `cbor:"11,keyasint"`
	// TTL is that of its allocations.
	TTL time.Duration `cbor:"12,keyasint,omitzero"`
	// Host is empty while it is pending.
	Host string `cbor:"13,keyasint,omitzero"`
	// Lease is the time that is left to bind it; nil once it is bound.
	Lease *Lease `cbor:"14,keyasint,omitzero"`
	// Needs is how many IPv4 and IPv6 addresses it waits for, besides those reserved for it.
	Needs    [2]uint16 `cbor:"15,keyasint,omitzero"`
	Revision uint64    `cbor:"16,keyasint,omitzero"`
	// Created is wall time in Unix nanoseconds.
	Created int64 `cbor:"17,keyasint,omitzero"`
	// OwnSubnets says that its tenant had subnets of its own on the network, so that it does
	// not count against those that all share.
	OwnSubnets bool `cbor:"18,keyasint,omitzero"`
	// By is who changed it last.
	By string `cbor:"19,keyasint,omitzero"`
}

// ClaimStatus is a claim with what it holds.
type ClaimStatus struct {
	Claim    *Claim   `cbor:"1,keyasint"`
	Holdings Holdings `cbor:"2,keyasint,omitzero"`
}

func (c *Claim) String() string { return fmt.Sprintf("the claim of %s", c.Holder) }

// Pending reports whether it still waits for a host.
func (c *Claim) Pending() bool { return c.Lease != nil }

func (c *Claim) Needed() int { return int(c.Needs[0]) + int(c.Needs[1]) }
