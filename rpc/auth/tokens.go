package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/secret"
)

// Replica is what tokens need to know of the node.
type Replica interface {
	ClusterID() string
	HasCaughtUp() bool
	Unapplied(visit func(encoded []byte, wall time.Time)) error
	ReadLinearizable(context.Context) error
}

// Machine is what tokens need to know of the state machine.
type Machine interface {
	TokenWith(digest [sha256.Size]byte) *record.Token
	TokenChange(command []byte, wall time.Time) (created *record.Token, revoked *record.Revocation)
}

// Tokens is the source of allot's own tokens.
type Tokens struct {
	Node    Replica
	Machine Machine
	// Setup returns the digest of the first admin token, if there is one. That token is
	// in no cluster's records, so it also works on a blank node and after a restore.
	Setup func() (digest [sha256.Size]byte, ok bool)

	mu     sync.Mutex
	logged *loggedTokens
}

// loggedTokens is what was in the log, and not in the state, after the start.
type loggedTokens struct {
	revoked map[record.Revocation]bool
	created map[[sha256.Size]byte]*record.Token
}

// SetupToken returns the record that the first admin token would have, or nil.
func (t *Tokens) SetupToken() *record.Token {
	if t.Setup == nil {
		return nil
	}
	digest, ok := t.Setup()
	if !ok {
		return nil
	}
	return &record.Token{Tenant: record.Default, Name: record.SetupToken, Role: record.ClusterAdmin, Digest: digest}
}

// Authenticate asks the leader only about a token that this node does not know, which
// may have been made or resumed a moment ago, or of which it cannot be sure so soon after its start.
func (t *Tokens) Authenticate(ctx context.Context, credential string) (Identity, error) {
	if !strings.HasPrefix(credential, secret.Prefix) {
		return Identity{}, ErrOtherKind
	}
	digest := secret.Digest(credential)
	caughtUp := t.Node.HasCaughtUp() // before the state is read
	token := t.find(digest)
	if t.Node.ClusterID() != "" && (token == nil || token.Suspended || !caughtUp && !t.wasValid(token)) {
		if t.Node.ReadLinearizable(ctx) == nil {
			token = t.find(digest)
		} else if token = t.onlyInLog(digest); token == nil {
			return Identity{}, fmt.Errorf("%w: this node cannot tell by itself whether the token is good, "+
				"and cannot reach a quorum to ask; retry, or ask another node", ErrUnverifiable)
		}
	}
	switch {
	case token == nil && t.Node.ClusterID() == "":
		return Identity{}, fmt.Errorf("%w: this node is in no cluster yet, and knows only the first admin token", ErrUnverifiable)
	case token == nil || token.Revoked:
		return Identity{}, fmt.Errorf("%w: there is no such token, or it was revoked; check it, or ask an admin for a new one", ErrRefused)
	case token.Suspended:
		return Identity{}, suspendedError{token.SuspendedError()}
	}
	identity := Identity{Subject: "token:" + token.Tenant + "/" + token.Name, Tenant: token.Tenant, Role: token.Role, Token: token.ID()}
	if identity.Limits = token.Limits; token.Expires != 0 {
		identity.Expiry = time.Unix(0, token.Expires)
	}
	return identity, nil
}

// suspendedError wraps ErrRefused and the refusal, which has a reason of its own.
type suspendedError struct{ refusal *record.Error }

func (e suspendedError) Error() string   { return e.refusal.Message }
func (e suspendedError) Unwrap() []error { return []error{ErrRefused, e.refusal} }

// find returns the first admin token too, unless it has a record.
func (t *Tokens) find(digest [sha256.Size]byte) (token *record.Token) {
	if token = t.Machine.TokenWith(digest); token != nil {
		return token
	}
	if setup := t.SetupToken(); setup != nil && subtle.ConstantTimeCompare(setup.Digest[:], digest[:]) == 1 {
		return setup
	}
	return nil
}

// wasValid reports whether a token that is in an old state was good when the node last
// stopped. That lets an operator see the status and the metrics of a node without a quorum.
// One that was not may be good again by now, since its secret can go to a new token.
func (t *Tokens) wasValid(token *record.Token) bool {
	if token.Revoked || expired(token) {
		return false
	}
	logged, err := t.readLog()
	// The state is read again, for what was applied before the log was read.
	return err == nil && !logged.revoked[record.RevocationOf(token)] && equalTokens(t.find(token.Digest), token)
}

// onlyInLog returns a token that was made after the last snapshot of a node that has yet to catch
// up, or nil. Its creation may have been refused, so it is only a reader's, which on such a node
// shows the status and the metrics and no more.
func (t *Tokens) onlyInLog(digest [sha256.Size]byte) *record.Token {
	if t.Node.HasCaughtUp() || t.find(digest) != nil {
		return nil
	}
	logged, err := t.readLog()
	if err != nil || logged.created[digest] == nil {
		return nil
	}
	token := *logged.created[digest]
	if logged.revoked[record.RevocationOf(&token)] || expired(&token) {
		return nil
	}
	token.Role = record.Reader
	return &token
}

func expired(token *record.Token) bool {
	return token.Expires != 0 && time.Now().UnixNano() >= token.Expires
}

func equalTokens(a, b *record.Token) bool { return reflect.DeepEqual(a, b) }

func (t *Tokens) readLog() (*loggedTokens, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.logged != nil {
		return t.logged, nil
	}
	logged := &loggedTokens{revoked: map[record.Revocation]bool{}, created: map[[sha256.Size]byte]*record.Token{}}
	if err := t.Node.Unapplied(func(encoded []byte, wall time.Time) {
		if created, revoked := t.Machine.TokenChange(encoded, wall); revoked != nil {
			logged.revoked[*revoked] = true
		} else if created != nil {
			logged.created[created.Digest] = created
		}
	}); err != nil {
		return nil, err
	}
	t.logged = logged
	return logged, nil
}
