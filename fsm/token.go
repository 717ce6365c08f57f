package fsm

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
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

// maxTokens bounds one tenant's tokens.
const maxTokens = 10_000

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
}

func (k *Token) String() string { return fmt.Sprintf("token %q", k.Name) }

// ID tells the token from all others. It is odd unless this is a first admin token.
func (k *Token) ID() uint64 {
	id := binary.BigEndian.Uint64(k.Digest[:]) &^ 1
	if k.Name != SetupToken {
		id++
	}
	return id
}

func tokenNameOrder(a, b *Token) bool {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name)) < 0
}

func tokenDigestOrder(a, b *Token) bool { return bytes.Compare(a.Digest[:], b.Digest[:]) < 0 }

func (s *State) putToken(k *Token) {
	s.tokensByName.put(k)
	s.tokensByDigest.put(k)
}

// TokenWith returns the token that has a digest, or nil.
func (s *State) TokenWith(digest [sha256.Size]byte) *Token {
	return s.tokensByDigest.get(&Token{Digest: digest})
}

// CheckToken refuses the id of a token that is gone. A node that is behind would not know.
func (s *State) CheckToken(id uint64) *Error {
	if id == 0 {
		return nil
	}
	var pivot Token
	binary.BigEndian.PutUint64(pivot.Digest[:], id&^1)
	// A first admin token is good while it has no record, and any other while it has one.
	if recorded := first(s.tokensByDigest.span(&pivot, func(k *Token) bool { return k.ID() == id })) != nil; recorded != (id%2 == 1) {
		return refuse(Unauthenticated, "CREDENTIAL_REFUSED", "the token was revoked; ask an admin for a new one")
	}
	return nil
}

func (s *State) tokensOf(tenant string) iter.Seq[*Token] {
	return s.tokensByName.span(&Token{Tenant: tenant}, func(k *Token) bool { return k.Tenant == tenant })
}

// A cluster admin's token lies among a tenant's, whose own admins must not reach it.
func (v *View) seesToken(k *Token) bool { return k.Role < ClusterAdmin || v.Admin }

// Tokens returns up to limit of the tenant's tokens, or with all every tenant's, that
// follow a tenant and name, and whether more follow.
func (v *View) Tokens(all bool, after Token, limit int) (page []*Token, more bool) {
	if all = all && v.Admin; !all && after.Tenant != v.Tenant {
		after = Token{Tenant: v.Tenant}
	}
	return take(filter(v.tokensByName.span(&after, func(k *Token) bool { return all || k.Tenant == v.Tenant }), func(k *Token) bool {
		return tokenNameOrder(&after, k) && v.seesToken(k)
	}), limit)
}

// CreateToken adds a token. It sets Result.Token.
type CreateToken struct {
	// Spec has a name, a role and a digest.
	Spec Token `cbor:"1,keyasint"`
	// Lifetime is in nanoseconds, and zero for ever.
	Lifetime int64 `cbor:"2,keyasint,omitzero"`
}

// identity leaves out the digest, which differs in a retry if the server makes the secret.
func (op *CreateToken) identity() []byte {
	return encode(&CreateToken{Spec: Token{Name: op.Spec.Name, Role: op.Spec.Role}, Lifetime: op.Lifetime})
}

func (op *CreateToken) apply(t *txn) *Error {
	k := Token{Tenant: t.Tenant, Name: op.Spec.Name, Role: op.Spec.Role, Digest: op.Spec.Digest}
	_, full := take(visiting(t, t.tokensOf(t.Tenant)), maxTokens-1)
	switch old := t.tokensByName.get(&k); {
	case !t.seesToken(&k):
		return refuse(Denied, "ADMIN_ONLY", "only a cluster admin who names no other tenant can make a cluster admin's token")
	case old != nil && t.format > firstFormat && old.Digest == k.Digest && old.Role == k.Role && max(0, old.Expires-old.Created) == op.Lifetime:
		t.result.Token, t.result.Repeated = old, true
		return nil
	case k.Name == SetupToken || old != nil:
		return refuse(Exists, "NAME_TAKEN", "the name of %s is taken; revoke that token, or choose another name", &k)
	case t.TokenWith(k.Digest) != nil:
		return refuse(Exists, "SECRET_TAKEN", "a token has that secret already; leave the secret out, or draw a new one")
	case !t.Admin && t.checkBudget(k.bytes()) != nil:
		return t.checkBudget(k.bytes())
	case full:
		return refuse(Exhausted, "TOO_MANY", "tenant %q has %d tokens, which is the limit; revoke some", t.Tenant, maxTokens)
	}
	if k.Revision, k.Created, k.By = t.change(), t.wall, t.actor; op.Lifetime != 0 {
		k.Expires = t.wall + op.Lifetime
	}
	t.putToken(&k)
	t.result.Token = &k
	return nil
}

// RevokeToken ends a token. It sets Result.Token.
type RevokeToken struct {
	Name string `cbor:"1,keyasint"`
	// Setup is the first admin token, if Name is SetupToken and the node has one.
	Setup *Token `cbor:"2,keyasint,omitzero"`
}

func (op *RevokeToken) apply(t *txn) *Error {
	k := t.tokensByName.get(&Token{Tenant: t.Tenant, Name: op.Name})
	if op.Setup != nil && t.Admin {
		k = op.Setup
	}
	if k == nil || !t.seesToken(k) || k == op.Setup && t.format > firstFormat && t.TokenWith(k.Digest) != nil {
		return t.unlessGone(refuse(NotFound, "TOKEN_NOT_FOUND", "tenant %q has no token %q; list its tokens for the names", t.Tenant, op.Name))
	}
	gone := *k
	gone.Revoked, gone.Revision, gone.By = true, t.change(), t.actor
	t.tokensByName.remove(k)
	if t.tokensByDigest.remove(k); k == op.Setup {
		t.putToken(&gone)
	}
	t.result.Token = &gone
	return nil
}
