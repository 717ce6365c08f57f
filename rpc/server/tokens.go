package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/allot-ipam/allot/fsm/command"
	"github.com/allot-ipam/allot/fsm/query"
	"github.com/allot-ipam/allot/fsm/record"
	pb "github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/secret"
	"github.com/allot-ipam/allot/rpc/server/internal/call"
	"github.com/allot-ipam/allot/rpc/server/internal/convert"
)

func (s handlers) GetIdentity(ctx context.Context, _ *pb.GetIdentityRequest) (*pb.GetIdentityResponse, error) {
	identity := call.OriginOf(ctx).Identity
	response := &pb.GetIdentityResponse{
		Header: s.CurrentHeader(), Subject: identity.Subject, Tenant: identity.Tenant, Role: pb.Role(identity.Role),
	}
	if identity.Limits != nil {
		s.Machine.View(func(now *query.State) { response.Scope = convert.FormatLimits(now.CurrentLimits(identity.Limits)) })
	}
	if !identity.Expiry.IsZero() {
		response.ExpireTime = convert.FormatTime(identity.Expiry.UnixNano())
	}
	return response, nil
}

func (s handlers) CreateToken(ctx context.Context, req *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	c := s.Begin(ctx, req)
	text := s.newSecret(c, req.GetSecret())
	op := &command.CreateToken{
		Spec:     record.Token{Name: c.RequiredName("name", req.GetName()), Role: record.Role(req.GetRole()), Digest: secret.Digest(text)},
		Lifetime: int64(c.TTL("ttl", req.GetTtl())),
	}
	op.Spec.Notes, op.Spec.Limits = c.Notes("", req), c.Limits(req.GetScope())
	c.Check(pb.Role_ROLE_READER <= req.GetRole() && req.GetRole() <= pb.Role_ROLE_CLUSTER_ADMIN,
		"role", "must be ROLE_READER, ROLE_ALLOCATOR, ROLE_TENANT_ADMIN or ROLE_CLUSTER_ADMIN")
	result, err := c.Write(ctx, req, op)
	if err != nil {
		return nil, err
	}
	response := &pb.CreateTokenResponse{Header: c.Header, Token: convert.FormatToken(result.Token), Created: !result.Repeated}
	if result.Token.Digest == op.Spec.Digest && !req.GetDryRun() {
		response.Secret = text
	}
	return response, nil
}

// newSecret checks the secret that a caller gives a new token, or draws one.
func (s handlers) newSecret(c *call.Call, given string) string {
	text := cmp.Or(given, secret.New())
	c.Check(secret.WellFormed(text), "secret",
		"must be %q and 32 to 128 random letters, digits, '-' or '_'; or leave it out", secret.Prefix)
	if setup := s.tokens.SetupToken(); setup != nil {
		c.Check(setup.Digest != secret.Digest(text), "secret", "is in use; leave it out")
	}
	return text
}

func (s handlers) RevokeToken(ctx context.Context, req *pb.RevokeTokenRequest) (*pb.RevokeTokenResponse, error) {
	c := s.Begin(ctx, req)
	op := &command.RevokeToken{Name: c.RequiredName("name", req.GetName())}
	if op.Name == record.SetupToken {
		op.Setup = s.tokens.SetupToken()
	}
	result, err := c.Write(ctx, req, op)
	if err == nil {
		// A follower hears the outcome before it has applied it. If it stays behind, the token is revoked all the same.
		_ = s.AwaitRevision(ctx, result.Revision)
	}
	if err != nil || result.Repeated {
		return &pb.RevokeTokenResponse{Header: c.Header}, err
	}
	return &pb.RevokeTokenResponse{Header: c.Header, Token: convert.FormatToken(result.Token), Revoked: true}, nil
}

func (s handlers) ListTokens(ctx context.Context, req *pb.ListTokensRequest) (*pb.ListTokensResponse, error) {
	c := s.Begin(ctx, req)
	all, pg := c.AllTenants(req.GetAllTenants()), c.Page("tokens", req)
	var after record.Token
	after.Tenant, after.Name, _ = strings.Cut(pg.After, "/")
	tokens, next, err := call.FetchPage(ctx, c, req, pg, func(v *query.View) ([]*record.Token, bool, *record.Error) {
		if v.Limits != nil {
			return nil, false, v.OutOfScope("managing tokens")
		}
		found, more := v.ListTokens(all, after, pg.Size)
		setup := s.tokens.SetupToken()
		if setup != nil && v.Admin && (all || v.Tenant == setup.Tenant) && v.TokenWith(setup.Digest) == nil &&
			compareTokens(&after, setup) < 0 {
			found = append(found, setup)
			slices.SortFunc(found, compareTokens)
			found, more = found[:min(len(found), pg.Size)], more || len(found) > pg.Size
		}
		return found, more, nil
	}, convert.FormatToken, func(last *record.Token) string { return last.Tenant + "/" + last.Name })
	return &pb.ListTokensResponse{Header: c.Header, Tokens: tokens, NextPageToken: next}, err
}

func compareTokens(a, b *record.Token) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
}
