package history

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// LifeVerb names an RPC in the space of leases, claims and floating addresses.
type LifeVerb uint8

// The RPCs that a [LifeCall] can record.
const (
	// Take is an Allocate, and Drop a Release of all that an owner holds.
	Take LifeVerb = iota
	Renew
	Drop
	// Move is an AttachFloating or, with no fixed address, a DetachFloating.
	Move
	CreateClaim
	BindClaim
	DeleteClaim
	// Find is a Lookup.
	Find
	GetClaim
	// ListHeld and ListClaims cover the whole space in one page.
	ListHeld
	ListClaims
)

// LifeCall is the Detail of an operation in that space. An owner holds one address
// at most, and the owner of a lease or a claim is never used for another. Fields
// that the request left out are zero.
type LifeCall struct {
	Verb           LifeVerb
	Owner, Host    string
	Address, Fixed netip.Addr
	Floating       bool
	IfRevision     uint64
	// TTL is how long a success promises that something lasts: the pending claim
	// for a CreateClaim, and otherwise the address.
	TTL time.Duration
	// Records are those in the reply. A claim precedes its allocations, and a
	// fixed address its floating ones.
	Records []Record
}

func (c *LifeCall) String() string {
	return fmt.Sprintf("%s -> %v", words(
		part("%s", c.Owner), part("%s", c.Address), part("to=%s", c.Fixed), part("host=%s", c.Host),
		part("ttl=%v", c.TTL), part("ifRevision=%d", c.IfRevision),
	), c.Records)
}

// Record is an allocation or, if it has no address, a claim.
type Record struct {
	Address     netip.Addr
	Owner, Host string
	// Fixed is the target of a floating address.
	Fixed    netip.Addr
	Floating bool
	// Timed marks a lease or a pending claim.
	Timed bool
	// Revision is that of its last change.
	Revision uint64
}

// IsClaim tells a claim from an allocation.
func (r Record) IsClaim() bool { return !r.Address.IsValid() }

func (r Record) String() string {
	if r == (Record{}) {
		return "nothing"
	}
	name := r.Address.String()
	if r.IsClaim() {
		name = "claim"
	}
	return "{" + words(fmt.Sprintf("%s=%s@%d", name, r.Owner, r.Revision),
		part("to=%s", r.Fixed), part("host=%s", r.Host), part("timed=%t", r.Timed)) + "}"
}

// part formats a value unless it is zero.
func part[T comparable](format string, value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// Lifecycle is what a run knows of that space, besides its operations.
type Lifecycle struct {
	// Racks has, for each host, the one subnet that serves it.
	Racks   map[string]netip.Prefix
	Watches []*Watch
}
