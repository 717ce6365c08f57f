package record

import (
	"fmt"
	"math/big"
	"slices"
)

// Tenant is whom spaces and allocations belong to.
type Tenant struct {
	Meta
	// DefaultSpace is the id of its default space, under which its spaces are listed.
	DefaultSpace SpaceID `cbor:"10,keyasint,omitzero"`
	// MaxAddresses and MaxPublicAddresses are nil for no limit.
	MaxAddresses       *uint64      `cbor:"11,keyasint,omitzero" mask:"max_addresses"`
	MaxPublicAddresses *uint64      `cbor:"12,keyasint,omitzero" mask:"max_public_addresses"`
	BlockQuotas        []BlockQuota `cbor:"13,keyasint,omitempty" mask:"block_quotas"`
}

func (n *Tenant) String() string { return fmt.Sprintf("tenant %q", n.Name) }

// BlockQuota is how many addresses a tenant may carve from a public block.
type BlockQuota struct {
	Block     string  `cbor:"1,keyasint"`
	Addresses big.Int `cbor:"2,keyasint"`
}

// BlockQuota returns its quota in a block, or nil.
func (n *Tenant) BlockQuota(block string) *big.Int {
	if i := slices.IndexFunc(n.BlockQuotas, func(q BlockQuota) bool { return q.Block == block }); i >= 0 {
		return &n.BlockQuotas[i].Addresses
	}
	return nil
}

// QuotaUsage counts the addresses that a tenant holds.
type QuotaUsage struct {
	Addresses uint64 `cbor:"1,keyasint,omitzero"`
	Public    uint64 `cbor:"2,keyasint,omitzero"`
}

// Add changes the count by a number of addresses in a space.
func (t *QuotaUsage) Add(space SpaceID, step int) {
	if t.Addresses += uint64(step); space == PublicSpace {
		t.Public += uint64(step)
	}
}

// Footprint is what a tenant makes every node keep.
type Footprint struct {
	Bytes int64 `cbor:"1,keyasint,omitzero"`
	// Cooling counts its addresses in a cooldown or a quarantine, or released while in use.
	Cooling int64 `cbor:"2,keyasint,omitzero"`
}
