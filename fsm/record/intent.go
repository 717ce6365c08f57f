package record

import (
	"net/netip"
	"slices"
)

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
}

func (r *DriverReply) WellFormed() bool {
	return r.Prefix.IsValid() != (r.Refusal != nil) && r.Prefix == r.Prefix.Masked()
}
