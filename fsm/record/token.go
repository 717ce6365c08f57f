package record

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// Role is what a credential may do. Each includes those before it.
type Role uint8

// The roles are stored, so their numbers are fixed.
const (
	Reader       Role = 1
	Allocator    Role = 2
	TenantAdmin  Role = 3
	ClusterAdmin Role = 4
)

func (r Role) String() string {
	return [...]string{"none", "reader", "allocator", "tenant admin", "cluster admin"}[min(r, ClusterAdmin)]
}

// SetupToken names the first admin token, which the nodes know from their own
// configuration. It gets a record only by being revoked.
const SetupToken = "setup"

// Token is one of allot's own credentials.
type Token struct {
	Tenant string            `cbor:"1,keyasint,omitzero"`
	Name   string            `cbor:"2,keyasint"`
	Role   Role              `cbor:"3,keyasint"`
	Digest [sha256.Size]byte `cbor:"4,keyasint"`
	// Expires and Created are wall time in Unix nanoseconds. Expires is zero for never.
	Expires  int64  `cbor:"5,keyasint,omitzero"`
	Created  int64  `cbor:"6,keyasint,omitzero"`
	Revision uint64 `cbor:"7,keyasint,omitzero"`
	By       string `cbor:"8,keyasint,omitzero"`
	// Revoked is set only on the record of a first admin token. Any other is deleted.
	Revoked bool `cbor:"9,keyasint,omitzero"`
	// Suspended is set by a restore, which may have lost the token's revocation.
	Suspended bool `cbor:"10,keyasint,omitzero" since:"2"`
	// Limits are nil unless it is scoped.
	Limits *Limits `cbor:"55,keyasint,omitzero" since:"2"`
	Notes
}

func (k *Token) String() string { return fmt.Sprintf("token %q", k.Name) }

// SuspendedError is what its bearer is told while it is suspended.
func (k *Token) SuspendedError() *Error {
	return Unauthenticated.Errorf(ReasonTokenSuspended, "%s is suspended, since the cluster was restored and may have forgotten "+
		"that it was revoked; an admin can confirm it with `allot token resume %s --tenant %s`", k, k.Name, k.Tenant)
}

// ID tells the token from all others. It is odd unless this is a first admin token.
func (k *Token) ID() uint64 {
	id := binary.BigEndian.Uint64(k.Digest[:]) &^ 1
	if k.Name != SetupToken {
		id++
	}
	return id
}

// A Revocation says which token a command would revoke. It is comparable.
type Revocation struct {
	Tenant, Name string
	// digest is set for a first admin token, since every one of those has the same name.
	digest [sha256.Size]byte
}

// RevocationOf returns that of a command that revokes k.
func RevocationOf(k *Token) Revocation {
	r := Revocation{Tenant: k.Tenant, Name: k.Name}
	if k.Name == SetupToken {
		r.digest = k.Digest
	}
	return r
}
