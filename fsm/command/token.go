package command

import (
	"time"

	"github.com/allot-ipam/allot/fsm/internal/codec"
	"github.com/allot-ipam/allot/fsm/internal/seq"
	"github.com/allot-ipam/allot/fsm/record"
)

// maxTokens bounds one tenant's tokens.
const maxTokens = 10_000

// CreateToken adds a token. It sets Result.Token.
type CreateToken struct {
	// Spec has a name, a role, a digest, notes, and perhaps limits that are not pinned.
	Spec record.Token `cbor:"1,keyasint"`
	// Lifetime is in nanoseconds, and zero for ever.
	Lifetime int64 `cbor:"2,keyasint,omitzero"`
}

// identity leaves out the digest, which differs in a retry if the server makes the secret.
func (op *CreateToken) identity() []byte {
	return codec.Encode(&CreateToken{
		Spec: record.Token{Name: op.Spec.Name, Role: op.Spec.Role, Notes: op.Spec.Notes, Limits: op.Spec.Limits}, Lifetime: op.Lifetime,
	})
}

func (op *CreateToken) apply(t *txn) *record.Error {
	k := record.Token{Tenant: t.Tenant, Name: op.Spec.Name, Role: op.Spec.Role, Digest: op.Spec.Digest, Notes: op.Spec.Notes}
	if err := op.pinLimits(t, &k); err != nil {
		return err
	}
	_, full := seq.Take(countWork(t, t.TokensOf(t.Tenant)), maxTokens-1)
	switch old := t.TokensByName.Get(&k); {
	case !t.SeesToken(&k):
		return record.Denied.Errorf(record.ReasonAdminOnly,
			"only a cluster admin who names no other tenant can make a cluster admin's token")
	case old != nil && t.HasFormat(2) && old.Digest == k.Digest && old.Role == k.Role && old.Notes == k.Notes &&
		max(0, old.Expires-old.Created) == op.Lifetime && codec.Same(t.CurrentLimits(old.Limits), t.CurrentLimits(k.Limits)):
		t.result.Token, t.result.Repeated = old, true
		return nil
	case k.Name == record.SetupToken || old != nil:
		return record.Exists.Errorf(record.ReasonNameTaken, "the name of %s is taken; revoke that token, or choose another name", &k)
	case t.TokenWith(k.Digest) != nil:
		return errSecretTaken()
	case !t.Admin && t.checkBudget(k.Bytes()) != nil:
		return t.checkBudget(k.Bytes())
	case full:
		return record.Exhausted.Errorf(record.ReasonTooMany,
			"tenant %q has %d tokens, which is the limit; revoke some", t.Tenant, maxTokens)
	}
	if k.Revision, k.Created, k.By = t.change(), t.wall, t.origin.Actor; op.Lifetime != 0 {
		k.Expires = t.wall + op.Lifetime
	}
	t.Tokens.Put(&k)
	t.result.Token = &k
	return nil
}

func errSecretTaken() *record.Error {
	return record.Exists.Errorf(record.ReasonSecretTaken, "a token has that secret already; leave the secret out, or draw a new one")
}

func (op *CreateToken) pinLimits(t *txn, k *record.Token) (err *record.Error) {
	asked := op.Spec.Limits
	switch {
	case asked == nil:
		return nil
	case k.Role == record.ClusterAdmin:
		return record.Invalid.Errorf(record.ReasonInvalidField, "scope: a cluster admin's token cannot have one; choose a lower role")
	case t.Tenants.Named(0, t.Tenant) == nil:
		t.change() // Its default space needs an id.
	}
	t.work += recordWork * len(asked.Spaces) * (len(asked.Subnets) + len(asked.Networks) + len(asked.Blocks)) / 8
	k.Limits, err = t.Pin(asked, k.ID())
	return err
}

// RevokeToken ends a token. It sets Result.Token.
type RevokeToken struct {
	Name string `cbor:"1,keyasint"`
	// Setup is the first admin token, if Name is SetupToken and the node has one.
	Setup *record.Token `cbor:"2,keyasint,omitzero"`
}

func (op *RevokeToken) apply(t *txn) *record.Error {
	k := t.TokensByName.Get(&record.Token{Tenant: t.Tenant, Name: op.Name})
	if op.Setup != nil && t.Admin {
		k = op.Setup
	}
	if k == nil || !t.SeesToken(k) || k == op.Setup && t.HasFormat(2) && t.TokenWith(k.Digest) != nil {
		return t.ignoreNotFound(record.NotFound.Errorf(record.ReasonTokenNotFound,
			"tenant %q has no token %q; list its tokens for the names", t.Tenant, op.Name))
	}
	gone := *k
	gone.Revoked, gone.Revision, gone.By = true, t.change(), t.origin.Actor
	if k == op.Setup {
		t.Tokens.Put(&gone)
	} else {
		t.Tokens.Delete(k)
	}
	t.result.Token = &gone
	return nil
}

// TokenChange returns what an encoded command tries to do to a token at a wall time: to make one, or to
// revoke one. Both are nil for any other command, none of which ends a token.
func TokenChange(data []byte, wall time.Time) (created *record.Token, revoked *record.Revocation) {
	if c, op, ok := decodeAs[*CreateToken](data); ok {
		created = &record.Token{Tenant: c.Tenant, Name: op.Spec.Name, Role: op.Spec.Role, Digest: op.Spec.Digest, Limits: op.Spec.Limits}
		if op.Lifetime != 0 {
			created.Expires = wall.UnixNano() + op.Lifetime
		}
	}
	if c, op, ok := decodeAs[*RevokeToken](data); ok {
		if revoked = (&record.Revocation{Tenant: c.Tenant, Name: op.Name}); op.Setup != nil && c.Admin {
			*revoked = record.RevocationOf(op.Setup)
		}
	}
	if c, op, ok := decodeAs[*DeleteRegion](data); ok {
		revoked = &record.Revocation{Tenant: c.Tenant, Name: (&record.Region{Meta: record.Meta{Name: op.Name}}).TokenName()}
	}
	if _, op, ok := decodeAs[*Undo](data); ok && len(op.Revisions) > 0 {
		revoked = op.Revisions[0].revocation()
	}
	return created, revoked
}
