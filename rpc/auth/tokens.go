package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strings"
	"time"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/secret"
)

// Replica is what tokens need to know of the node.
type Replica interface {
	ClusterID() string
	ReadLocal(context.Context) (stale bool)
	ReadLinearizable(context.Context) error
}

// Tokens is the source of allot's own tokens.
type Tokens struct {
	Node    Replica
	Machine *fsm.Machine
	// Setup returns the digest of the first admin token, if there is one. That token is
	// in no cluster's records, so it also works on a blank node and after a restore.
	Setup func() (digest [sha256.Size]byte, ok bool)
}

// SetupToken returns the record that the first admin token would have, or nil.
func (t *Tokens) SetupToken() *fsm.Token {
	if t.Setup == nil {
		return nil
	}
	digest, ok := t.Setup()
	if !ok {
		return nil
	}
	return &fsm.Token{Tenant: fsm.Default, Name: fsm.SetupToken, Role: fsm.ClusterAdmin, Digest: digest}
}

// Authenticate asks the leader only about a token that this node does not know, which
// may have been made a moment ago.
func (t *Tokens) Authenticate(ctx context.Context, credential string) (Identity, error) {
	if !strings.HasPrefix(credential, secret.Prefix) {
		return Identity{}, ErrOtherKind
	}
	digest := secret.Digest(credential)
	token := t.find(digest)
	if setup := t.SetupToken(); token == nil && setup != nil && subtle.ConstantTimeCompare(setup.Digest[:], digest[:]) == 1 {
		if t.Node.ClusterID() != "" {
			t.Node.ReadLocal(ctx) // A node that has just started has yet to read of a revocation.
		}
		if token = t.find(digest); token == nil {
			token = setup
		}
	}
	if token == nil && t.Node.ClusterID() != "" {
		if t.Node.ReadLinearizable(ctx) != nil {
			return Identity{}, fmt.Errorf("%w: this node does not know the token, and cannot reach a quorum to ask; retry", ErrUnverifiable)
		}
		token = t.find(digest)
	}
	switch {
	case token == nil && t.Node.ClusterID() == "":
		return Identity{}, fmt.Errorf("%w: this node is in no cluster yet, and knows only the first admin token", ErrUnverifiable)
	case token == nil || token.Revoked:
		return Identity{}, fmt.Errorf("%w: there is no such token, or it was revoked; check it, or ask an admin for a new one", ErrRefused)
	}
	identity := Identity{Subject: "token:" + token.Tenant + "/" + token.Name, Tenant: token.Tenant, Role: token.Role, Token: token.ID()}
	if token.Expires != 0 {
		identity.Expiry = time.Unix(0, token.Expires)
	}
	return identity, nil
}

func (t *Tokens) find(digest [sha256.Size]byte) (token *fsm.Token) {
	t.Machine.View(func(s *fsm.State) { token = s.TokenWith(digest) })
	return token
}
