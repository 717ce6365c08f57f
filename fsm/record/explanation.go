package record

import (
	"fmt"
	"net/netip"
	"time"
)

// AddressState is what an address is to a caller. The numbers are those of the API.
type AddressState uint8

const (
	AddressFree      AddressState = 1
	AddressGateway   AddressState = 2
	AddressNetwork   AddressState = 3
	AddressBroadcast AddressState = 4
	AddressExcluded  AddressState = 5
	// AddressOutsideRanges goes only to a request that names it.
	AddressOutsideRanges AddressState = 6
	AddressReserved      AddressState = 7
	AddressCooling       AddressState = 8
	AddressDelegated     AddressState = 9
	// AddressUnavailable stands for all that is none of the caller's business, so that those cases cannot be told apart.
	AddressUnavailable AddressState = 10
	AddressInBlock     AddressState = 11
	AddressOutsidePlan AddressState = 12
)

// Explanation says what an address is that has no holder, as far as the caller may know.
type Explanation struct {
	State AddressState
	// Subnet and Prefix are of the subnet that it lies in, or whose gateway it is. Block is set only for AddressInBlock.
	Subnet string
	Prefix netip.Prefix
	Block  string
	// Rule excludes it. That is one of Policy, or with none of the subnet.
	Policy string
	Rule   string
	// Reservation may be set for an address that cools down too.
	Reservation *Reservation
	// Left is what remains of its cooldown.
	Left       time.Duration
	Quarantine bool
	// Client is whom its subnet is delegated to.
	Client string
	// InRegion says that the client is a region.
	InRegion bool
	// Driver and Draining say why a free address may yet be refused.
	Driver   string
	Draining bool
}

// String completes "it is".
func (e *Explanation) String() string {
	subnet := fmt.Sprintf("subnet %q (%s)", e.Subnet, e.Prefix)
	switch e.State {
	case AddressFree:
		return "free in " + subnet + e.caveat()
	case AddressGateway:
		return "the gateway of " + subnet
	case AddressNetwork:
		return "the network address of " + subnet
	case AddressBroadcast:
		return "the broadcast address of " + subnet
	case AddressExcluded:
		if e.Policy != "" {
			return fmt.Sprintf("excluded in %s by policy %q (%s)", subnet, e.Policy, e.Rule)
		}
		return fmt.Sprintf("excluded in %s (%s)", subnet, e.Rule)
	case AddressOutsideRanges:
		return "outside the ranges of " + subnet + ", and goes only to a request that names it"
	case AddressReserved:
		return e.reserved() + " in " + subnet
	case AddressCooling:
		return e.cooling(subnet)
	case AddressDelegated:
		if e.InRegion {
			return fmt.Sprintf("in %s, which region %q has; ask there, or with --all-regions", e.Prefix, e.Client)
		}
		return fmt.Sprintf("delegated to client %q with %s; ask there", e.Client, subnet)
	case AddressUnavailable:
		return "in " + subnet + ", but not available"
	case AddressInBlock:
		return fmt.Sprintf("in block %q, but in no subnet", e.Block)
	}
	return "outside the plan, in no subnet or block"
}

func (e *Explanation) caveat() string {
	switch {
	case e.Draining:
		return ", which is draining"
	case e.Driver != "":
		return fmt.Sprintf(", if driver %q agrees", e.Driver)
	}
	return ""
}

func (e *Explanation) reserved() string {
	r, text := e.Reservation, "reserved"
	if !r.IsForNobody() {
		text += " for " + r.Client()
	}
	if r.IsRange() && r.Last != r.Address {
		text += " as part of " + r.Extent()
	}
	if r.Description != "" {
		text += fmt.Sprintf(" (%.80q)", r.Description)
	}
	return text
}

func (e *Explanation) cooling(subnet string) string {
	text := "cooling down"
	if e.Quarantine {
		text = "in quarantine"
	}
	text += fmt.Sprintf(" in %s for up to %s more", subnet, e.Left.Truncate(time.Second)+time.Second)
	if e.Reservation != nil {
		text += ", and " + e.reserved()
	}
	return text
}
