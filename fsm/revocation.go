package fsm

import (
	"crypto/sha256"
	"time"
)

// A Revocation says which token a command would revoke. It is comparable.
type Revocation struct {
	tenant, name string
	// digest is set for a first admin token, since every one of those has the same name.
	digest [sha256.Size]byte
}

// RevocationOf returns what [RevocationIn] finds in a command that revokes k.
func RevocationOf(k *Token) Revocation {
	r := Revocation{tenant: k.Tenant, name: k.Name}
	if k.Name == SetupToken {
		r.digest = k.Digest
	}
	return r
}

// RevocationIn reports whether an encoded command tries to revoke a token. No other
// command ends one.
func RevocationIn(command []byte) (_ Revocation, ok bool) {
	if e, err := openEnvelope(command, new(Caller)); err != nil || e.kind != kindOf(new(RevokeToken)) {
		return Revocation{}, false
	}
	c, err := decodeCommand(command, CommandFormat)
	if err != nil {
		return Revocation{}, false
	}
	op, _ := c.Operation.(*RevokeToken)
	if op.Setup != nil && c.Admin {
		return RevocationOf(op.Setup), true
	}
	return Revocation{tenant: c.Tenant, name: op.Name}, true
}

// CreationIn returns the token that an encoded command tries to make at a wall time, or nil.
func CreationIn(command []byte, wall time.Time) *Token {
	if e, err := openEnvelope(command, new(Caller)); err != nil || e.kind != kindOf(new(CreateToken)) {
		return nil
	}
	c, err := decodeCommand(command, CommandFormat)
	if err != nil {
		return nil
	}
	op, _ := c.Operation.(*CreateToken)
	k := &Token{Tenant: c.Tenant, Name: op.Spec.Name, Role: op.Spec.Role, Digest: op.Spec.Digest}
	if op.Lifetime != 0 {
		k.Expires = wall.UnixNano() + op.Lifetime
	}
	return k
}
