package state

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/internal/table"
	"github.com/allot-ipam/allot/fsm/record"
)

type tokenTables struct {
	// Tokens are keyed by digest. TokensByName lacks the revoked ones.
	Tokens       *table.Table[record.Token]
	TokensByName *table.Index[record.Token]
	// SuspendedTokens are in the order of TokensByName.
	SuspendedTokens *table.Index[record.Token]
}

func (s *State) declareTokens() {
	s.Tokens = declare(s, kind[record.Token]{
		number: 18, less: tokenDigestOrder,
		charge:     func(k *record.Token, sign int64) { s.charge(k.Tenant, sign*k.Bytes(), 0) },
		references: limitReferences, outlives: true,
		check: func(k *record.Token) error {
			if k.Revoked {
				return nil
			}
			return checkUnique(s.TokensByName, k)
		},
	})
	s.TokensByName = index(s.Tokens, TokenNameOrder, func(k *record.Token) bool { return !k.Revoked })
	s.SuspendedTokens = index(s.Tokens, TokenNameOrder, func(k *record.Token) bool { return k.Suspended && !k.Revoked })
}

// TokenNameOrder is that of TokensByName.
func TokenNameOrder(a, b *record.Token) bool {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name)) < 0
}

func tokenDigestOrder(a, b *record.Token) bool { return bytes.Compare(a.Digest[:], b.Digest[:]) < 0 }

func (s *State) TokenWith(digest [sha256.Size]byte) *record.Token {
	return s.Tokens.Get(&record.Token{Digest: digest})
}

// TokenWithID returns nil if there is no record of it.
func (s *State) TokenWithID(id uint64) *record.Token {
	var pivot record.Token
	binary.BigEndian.PutUint64(pivot.Digest[:], id&^1)
	return seq.First(s.Tokens.Span(&pivot, func(k *record.Token) bool { return k.ID() == id }))
}

// limitReferences has a token's networks and blocks follow their renames. Its spaces and subnets are not found by name.
func limitReferences(k *record.Token, r resolver) (changed int) {
	if k.Limits == nil {
		return 0
	}
	resolveAll := func(kind uint8, limits []record.Limit) {
		for i := range limits {
			changed += r.resolve(kind, limits[i].Space, &limits[i].Name)
		}
	}
	l := own(r, &k.Limits)
	resolveAll(networkKind, ownAll(r, &l.Networks))
	resolveAll(blockKind, ownAll(r, &l.Blocks))
	return changed
}

// CheckToken refuses the id of a token that is gone. A node that is behind would not know.
func (s *State) CheckToken(id uint64) *record.Error {
	if id == 0 {
		return nil
	}
	// A first admin token is good while it has no record, and any other while it has one.
	if recorded := s.TokenWithID(id) != nil; recorded != (id%2 == 1) {
		return record.Unauthenticated.Errorf(record.ReasonCredentialRefused, "the token was revoked; ask an admin for a new one")
	}
	return nil
}

// TokensOf yields a tenant's, by name.
func (s *State) TokensOf(tenant string) iter.Seq[*record.Token] {
	return s.TokensByName.Span(&record.Token{Tenant: tenant}, func(k *record.Token) bool { return k.Tenant == tenant })
}
