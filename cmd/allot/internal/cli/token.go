package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) tokenCommands() *cobra.Command {
	return group("token", "Manage allot's own tokens",
		rpc(a, createToken, spec{
			use:     "create NAME",
			short:   "Make a token, and print its secret this once",
			example: "  (umask 077; allot token create ci --tenant red --role allocator --ttl 90d > ci.token)",
			help: map[string]string{
				"role": "what it may do, at most what you may (required)",
				"ttl":  "how long it lasts, such as 90d (default: until it is revoked)",
			},
			// A second run draws another secret, so it is never a repeat of the first.
			omit: []string{"secret", "request-id"},
		}, func(r *allotv1.CreateTokenResponse) table {
			t := r.GetToken()
			return sentence("%s", r.GetSecret()).noting(true, fmt.Sprintf("Created token %s of tenant %s: role %s, expires %s. Its secret is not shown again.",
				t.GetName(), t.GetTenant(), cell(t.GetRole()), expiry(t.GetExpireTime())))
		}),

		rpc(a, (*client.Client).ListTokens, spec{
			use:   "list",
			short: "List a tenant's tokens, expired ones included",
			help:  map[string]string{"all-tenants": "include other tenants' tokens"},
		}, func(r *allotv1.ListTokensResponse) table {
			return columns("NAME TENANT ROLE EXPIRES CREATED BY", r.GetTokens(), func(t *allotv1.Token) []any {
				return []any{t.GetName(), t.GetTenant(), t.GetRole(), expiry(t.GetExpireTime()), t.GetCreateTime(), t.GetChangedBy()}
			})
		}),

		rpc(a, (*client.Client).RevokeToken, spec{
			use:      "revoke NAME",
			short:    "End a token and its open watches",
			complete: completions{"name": names(a, (*client.Client).ListTokens, (*allotv1.ListTokensResponse).GetTokens)},
		}, func(r *allotv1.RevokeTokenResponse) table {
			if r.GetToken() == nil {
				return sentence("This tenant has no such token, so nothing was revoked: `allot token list --all-tenants` shows those that work.")
			}
			return sentence("Revoked token %s of tenant %s.", r.GetToken().GetName(), r.GetToken().GetTenant())
		}),
	)
}

func createToken(c *client.Client, ctx context.Context, request *allotv1.CreateTokenRequest) (*allotv1.CreateTokenResponse, error) {
	if request.GetRole() == allotv1.Role_ROLE_UNSPECIFIED {
		return nil, usagef("--role is missing: give reader, allocator, tenant-admin or cluster-admin")
	}
	response, err := c.CreateToken(ctx, request)
	if client.MaybeApplied(err) {
		return nil, partialError{reword(err, "%s\nThe token may have been made, and nobody has its secret: revoke it, and create it again",
			client.Message(err))}
	}
	return response, err
}

func (a *app) whoamiCommand() *cobra.Command {
	return rpc(a, (*client.Client).GetIdentity, spec{
		use:   "whoami",
		short: "Show who the cluster takes you for",
	}, func(r *allotv1.GetIdentityResponse) table {
		return properties([]property{
			{"Subject", r.GetSubject()}, {"Tenant", r.GetTenant()}, {"Role", r.GetRole()}, {"Expires", expiry(r.GetExpireTime())},
		})
	})
}

func expiry(t *timestamppb.Timestamp) string {
	if t == nil {
		return "never"
	}
	return cell(t)
}
