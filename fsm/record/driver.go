package record

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxRejections is how many refused answers a driver's record keeps.
const MaxRejections = 32

// Driver is another IPAM, which decides for the blocks and subnets that name it. Apply never
// calls it: see [Intent].
type Driver struct {
	Meta
	URLs     []string `cbor:"10,keyasint,omitempty" mask:"urls"`
	Token    string   `cbor:"11,keyasint,omitzero" mask:"token"`
	CA       string   `cbor:"12,keyasint,omitzero" mask:"ca"`
	Insecure bool     `cbor:"13,keyasint,omitzero" mask:"insecure"`
	// Client, RemoteTenant and RemoteSpace say where its grants are kept, so they never change.
	Client       string        `cbor:"14,keyasint,omitzero" mask:"client,fixed"`
	RemoteTenant string        `cbor:"15,keyasint,omitzero" mask:"remote_tenant,fixed"`
	RemoteSpace  string        `cbor:"16,keyasint,omitzero" mask:"remote_space,fixed"`
	Timeout      time.Duration `cbor:"17,keyasint,omitzero" mask:"timeout"`
	// Rejections are its latest answers that were refused.
	Rejections []Rejection `cbor:"18,keyasint,omitempty" mask:"rejections"`
	// Joined is the space that is a region of the driver, or zero.
	Joined SpaceID `cbor:"19,keyasint,omitzero" since:"2"`
}

// Rejection is a driver's answer that was refused.
type Rejection struct {
	_     struct{} `cbor:",toarray"`
	Key   string
	Range GrantedRange
	Why   string
}

func (d *Driver) String() string { return fmt.Sprintf("driver %q", d.Name) }

// GrantedRange is what a driver grants: a subnet's prefix, or one address as a prefix of full length.
type GrantedRange struct {
	Prefix netip.Prefix `cbor:"1,keyasint,omitzero"`
	Subnet bool         `cbor:"2,keyasint,omitzero"`
}

// AddressRange returns the range of one address.
func AddressRange(addr netip.Addr) GrantedRange {
	return GrantedRange{Prefix: netip.PrefixFrom(addr, addr.BitLen())}
}

// PrefixRange returns the range of a subnet or a block.
func PrefixRange(prefix netip.Prefix) GrantedRange { return GrantedRange{Prefix: prefix, Subnet: true} }

func (l GrantedRange) String() string {
	if l.Subnet {
		return l.Prefix.String()
	}
	return l.Prefix.Addr().String()
}

// Grant is what a driver holds for this cluster under one key. An address's grant lasts
// for as long as it is held, cooling down or reserved.
type Grant struct {
	// Its prefix is zero if the driver's answer never came.
	GrantedRange
	Driver string  `cbor:"3,keyasint"`
	Key    string  `cbor:"4,keyasint"`
	Space  SpaceID `cbor:"5,keyasint"`
	// Block names the block that a subnet was carved from. Nested blocks may have one prefix.
	Block string `cbor:"6,keyasint,omitzero"`
	// Releasing means that nothing here has it, and the driver has yet to confirm its release.
	Releasing bool `cbor:"7,keyasint,omitzero"`
	// Disowned means that the driver no longer decides for the range, and is told nothing of it.
	// The record keeps a sync from taking the key for a leak while the range is in use.
	Disowned bool `cbor:"8,keyasint,omitzero"`
}

// RangeInUse is something in a driver's ranges that is in use here.
type RangeInUse struct {
	GrantedRange
	Space SpaceID `cbor:"3,keyasint"`
	// Block is as in [Grant].
	Block string `cbor:"4,keyasint,omitzero"`
	// Key is that of its grant. It has none if it was there before the driver.
	Key string `cbor:"5,keyasint,omitzero"`
}

// Intent is a command that waits for drivers.
type Intent struct {
	// ID is the revision that recorded it.
	ID      uint64       `cbor:"1,keyasint"`
	Command []byte       `cbor:"2,keyasint"`
	Calls   []DriverCall `cbor:"3,keyasint"`
	// Awaits names the drivers that have yet to reply, in order.
	Awaits string `cbor:"4,keyasint,omitzero"`
	// For is set for an [Allocate]. Withdrawn says that its holder has released everything meanwhile.
	For       *IntentHolder `cbor:"5,keyasint,omitzero" since:"2"`
	Withdrawn bool          `cbor:"6,keyasint,omitzero" since:"2"`
}

type IntentHolder struct {
	Space SpaceID `cbor:"1,keyasint"`
	Holder
}

func (in *Intent) Needs(driver string) bool {
	return slices.ContainsFunc(in.Calls, func(a DriverCall) bool { return a.Request.Driver == driver })
}

// DriverCall is one question to a driver.
type DriverCall struct {
	Request DriverRequest `cbor:"1,keyasint"`
	// Key is the idempotency key. It is never used for another question.
	Key string `cbor:"2,keyasint"`
	// Reply is nil until there is one.
	Reply *DriverReply `cbor:"3,keyasint,omitzero"`
	// Rejected says why the reply's prefix cannot be used.
	Rejected string `cbor:"4,keyasint,omitzero"`
	// Used marks the replies that the current run has taken.
	Used bool `cbor:"-"`
}

// DriverRequest is what a command needs from a driver.
type DriverRequest struct {
	Driver string  `cbor:"1,keyasint"`
	Space  SpaceID `cbor:"2,keyasint"`
	// Block is the block to carve from, and empty if an address is wanted.
	Block string `cbor:"3,keyasint,omitzero"`
	// Within has the block's prefixes, or the address's subnet.
	Within []netip.Prefix `cbor:"4,keyasint"`
	// Exact is zero if any prefix of Bits will do.
	Exact netip.Prefix `cbor:"5,keyasint,omitzero"`
	Bits  uint8        `cbor:"6,keyasint"`
	// EUI64 says that Exact is derived from MAC, and Gateway that it is the subnet's gateway.
	EUI64   bool `cbor:"7,keyasint,omitzero"`
	Gateway bool `cbor:"8,keyasint,omitzero"`
	// Name is an address's owner, or a subnet's name.
	Name     string `cbor:"9,keyasint,omitzero"`
	Hostname string `cbor:"10,keyasint,omitzero"`
	MAC      MAC    `cbor:"11,keyasint,omitzero"`
	// For is set if the prefix is for a growth rule. One answer then serves all the requests that wait for that growth.
	For Grower `cbor:"12,keyasint,omitzero" since:"2"`
}

func (r *DriverRequest) Equals(other *DriverRequest) bool {
	return r.Exact == other.Exact && r.Bits == other.Bits && r.Driver == other.Driver && r.Space == other.Space &&
		r.Block == other.Block && slices.Equal(r.Within, other.Within)
}

// DriverReply is what became of one question: a prefix or a refusal.
type DriverReply struct {
	Prefix  netip.Prefix `cbor:"1,keyasint,omitzero"`
	Refusal *Error       `cbor:"2,keyasint,omitzero"`
	// InDoubt says that the key may hold something in spite of the refusal.
	InDoubt bool `cbor:"3,keyasint,omitzero"`
	// Shared comes with a refusal that counts for nothing: another request has got the growth, so the command should look again.
	Shared bool `cbor:"4,keyasint,omitzero" since:"2"`
}

func (r *DriverReply) WellFormed() bool {
	return r.Prefix.IsValid() != (r.Refusal != nil) && r.Prefix == r.Prefix.Masked()
}

// KeyIsBefore reports whether a cluster made a grant's key before a revision. A key begins with that of its intent.
func KeyIsBefore(key string, revision uint64) bool {
	digits, _, _ := strings.Cut(key, "-")
	made, err := strconv.ParseUint(digits, 10, 64)
	return err == nil && made < revision
}
