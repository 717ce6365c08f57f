package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/secret"
)

// authService implements AuthService. The schema's roles have the numbers of fsm's.
type authService struct{ *Server }

func (s authService) GetIdentity(ctx context.Context, _ *allotv1.GetIdentityRequest) (*allotv1.GetIdentityResponse, error) {
	identity := originOf(ctx).identity
	response := &allotv1.GetIdentityResponse{
		Header: s.currentHeader(), Subject: identity.Subject, Tenant: identity.Tenant, Role: allotv1.Role(identity.Role),
	}
	if !identity.Expiry.IsZero() {
		response.ExpireTime = formatTime(identity.Expiry.UnixNano())
	}
	return response, nil
}

func (s authService) CreateToken(ctx context.Context, req *allotv1.CreateTokenRequest) (*allotv1.CreateTokenResponse, error) {
	c, text := s.begin(ctx, req), cmp.Or(req.GetSecret(), secret.New())
	op := &fsm.CreateToken{
		Spec:     fsm.Token{Name: c.name("name", c.require("name", req.GetName())), Role: fsm.Role(req.GetRole()), Digest: secret.Digest(text)},
		Lifetime: int64(c.ttl("ttl", req.GetTtl())),
	}
	c.check(allotv1.Role_ROLE_READER <= req.GetRole() && req.GetRole() <= allotv1.Role_ROLE_CLUSTER_ADMIN,
		"role", "must be ROLE_READER, ROLE_ALLOCATOR, ROLE_TENANT_ADMIN or ROLE_CLUSTER_ADMIN")
	c.check(secret.WellFormed(text), "secret", "must be %q and 32 to 128 random letters, digits, '-' or '_'; or leave it out", secret.Prefix)
	if setup := s.tokens.SetupToken(); setup != nil {
		c.check(setup.Digest != op.Spec.Digest, "secret", "is in use; leave it out")
	}
	result, err := c.write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	response := &allotv1.CreateTokenResponse{Header: c.header, Token: formatToken(result.Token), Created: !result.Repeated}
	if result.Token.Digest == op.Spec.Digest {
		response.Secret = text
	}
	return response, nil
}

func (s authService) RevokeToken(ctx context.Context, req *allotv1.RevokeTokenRequest) (*allotv1.RevokeTokenResponse, error) {
	c := s.begin(ctx, req)
	op := &fsm.RevokeToken{Name: c.name("name", c.require("name", req.GetName()))}
	if op.Name == fsm.SetupToken {
		op.Setup = s.tokens.SetupToken()
	}
	result, err := c.write(ctx, req, op)
	if err == nil {
		// A follower hears the outcome before it has applied it. If it stays behind, the token is revoked all the same.
		_ = s.awaitRevision(ctx, result.Revision)
	}
	if err != nil || result.Repeated {
		return &allotv1.RevokeTokenResponse{Header: c.header}, err
	}
	return &allotv1.RevokeTokenResponse{Header: c.header, Token: formatToken(result.Token), Revoked: true}, nil
}

func (s authService) ListTokens(ctx context.Context, req *allotv1.ListTokensRequest) (*allotv1.ListTokensResponse, error) {
	c := s.begin(ctx, req)
	all, pg := c.allTenants(req.GetAllTenants()), c.page("tokens", req)
	var after fsm.Token
	after.Tenant, after.Name, _ = strings.Cut(pg.after, "/")
	var found []*fsm.Token
	var more bool
	if err := c.scan(ctx, req, func(v *fsm.View) *fsm.Error {
		found, more = v.Tokens(all, after, pg.size)
		setup := s.tokens.SetupToken()
		if setup != nil && v.Admin && (all || v.Tenant == setup.Tenant) && v.TokenWith(setup.Digest) == nil && compareTokens(&after, setup) < 0 {
			found = append(found, setup)
			slices.SortFunc(found, compareTokens)
			found, more = found[:min(len(found), pg.size)], more || len(found) > pg.size
		}
		return nil
	}); err != nil {
		return nil, err
	}
	response := &allotv1.ListTokensResponse{Header: c.header}
	for _, token := range found {
		response.Tokens = append(response.Tokens, formatToken(token))
	}
	if more {
		last := found[len(found)-1]
		response.NextPageToken = pg.token(last.Tenant + "/" + last.Name)
	}
	return response, nil
}

func compareTokens(a, b *fsm.Token) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
}

func formatToken(k *fsm.Token) *allotv1.Token {
	return &allotv1.Token{
		Name: k.Name, Tenant: k.Tenant, Role: allotv1.Role(k.Role), ExpireTime: formatTime(k.Expires), CreateTime: formatTime(k.Created),
		Revision: k.Revision, ChangedBy: k.By,
	}
}
