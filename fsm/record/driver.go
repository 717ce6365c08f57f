package record

import (
	"fmt"
	"net/netip"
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
