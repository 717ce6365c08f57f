package region

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	"github.com/allot-ipam/allot/rpc/auth"
	"github.com/allot-ipam/allot/rpc/secret"
)

// A caller's own credential means nothing in a region, and is not for a region's admins to see. So a parent sends an assertion: a
// JWT that says who asks. Its key follows from the digest of the region's token, which both clusters can work out.

const (
	assertionPrefix = "allot-parent."
	// clockLeeway is how far apart the clocks of two clusters may be, and so how long an assertion is good.
	clockLeeway = 5 * time.Minute
	// maxHops bounds the depth at which regions are asked.
	maxHops = 4
)

type claims struct {
	jwt.Claims
	Tenant string `json:"tenant"`
	Admin  bool   `json:"admin,omitempty"`
	Hops   int    `json:"hops"`
}

// IsAssertion tells a parent's credential from any other.
func IsAssertion(credential string) bool { return strings.HasPrefix(credential, assertionPrefix) }

func keyOf(digest [sha256.Size]byte) []byte {
	key, _ := hkdf.Key(sha256.New, digest[:], nil, "allot: a parent asks a region", sha256.Size) // It fails only for another length.
	return key
}

// assert vouches for a caller to the region that has a token.
func assert(token *record.Token, region string, caller auth.Identity, scope query.Scope) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: keyOf(token.Digest)}, nil)
	if err != nil {
		return "", err
	}
	now := jwt.NewNumericDate(time.Now())
	signed, err := jwt.Signed(signer).Claims(claims{
		Claims: jwt.Claims{Subject: caller.Subject, Audience: jwt.Audience{region}, IssuedAt: now, Expiry: now},
		Tenant: scope.Tenant, Admin: scope.Admin, Hops: caller.Hops + 1,
	}).Serialize()
	return assertionPrefix + signed, err
}

// Parents is the source of the credentials with which parent clusters ask this one.
type Parents struct {
	Node    auth.Replica
	Machine *fsm.Machine
}

// Authenticate gives a reader of the space that has joined. In the public space, that is the caller's own tenant or a cluster admin.
func (p Parents) Authenticate(_ context.Context, credential string) (identity auth.Identity, err error) {
	if !IsAssertion(credential) {
		return identity, auth.ErrOtherKind
	}
	if !p.Node.HasCaughtUp() { // It may not know of the join, or of a new token.
		return identity, fmt.Errorf("%w: this node has not caught up with its cluster; retry, or ask another node", auth.ErrUnverifiable)
	}
	var said claims
	token, err := jwt.ParseSigned(strings.TrimPrefix(credential, assertionPrefix), []jose.SignatureAlgorithm{jose.HS256})
	if err == nil {
		p.Machine.View(func(s *query.State) {
			for _, name := range joinedDrivers(s) {
				d := driverOf(s, name)
				if d != nil && d.Token != "" && token.Claims(keyOf(secret.Digest(d.Token)), &said) == nil && said.Audience.Contains(name) {
					identity = said.identityIn(s, d)
					return
				}
			}
		})
	}
	switch {
	case identity.Hops < 1:
		return auth.Identity{}, fmt.Errorf(
			"%w: this cluster has not joined with the token that its parent has; run `allot region join` here",
			auth.ErrRefused)
	case said.Expiry == nil || said.ValidateWithLeeway(jwt.Expected{}, clockLeeway) != nil:
		return auth.Identity{}, fmt.Errorf(
			"%w: the assertion is out of date by this cluster's clock; set the two clusters' clocks to within %s",
			auth.ErrRefused, clockLeeway)
	}
	return identity, nil
}

func (c *claims) identityIn(s *query.State, d *record.Driver) auth.Identity {
	space := s.SpaceWithID(d.Joined)
	subject := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, d.Name+":"+c.Subject)
	identity := auth.Identity{
		Subject: subject[:min(len(subject), auth.MaxSubjectBytes)], Tenant: cmp.Or(s.OwnerOf(&space.Meta), c.Tenant), Role: record.Reader,
		Limits: &record.Limits{Spaces: []record.Limit{{Name: space.Name, Space: space.ID}}}, Hops: c.Hops,
	}
	if c.Admin && space.ID == record.PublicSpace {
		identity.Role = record.ClusterAdmin
	}
	return identity
}
