package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func tenantCommands(s *session.Session) *cobra.Command {
	help := bind.Help{
		"block-quotas": "how many addresses it may carve from a public block, as block=number, in place of the block's --tenant-quota",
	}
	return session.Group("tenant", "Manage tenants and their quotas",
		session.Create(s, (*client.Client).CreateTenant, bind.Spec{
			Example: "  allot tenant create red --max-public-addresses 16", Help: help,
		}),
		session.Get(s, (*client.Client).GetTenant),
		session.List(s, (*client.Client).ListTenants, "List tenants and how many addresses they hold", tenantTable),
		session.Update(s, (*client.Client).UpdateTenant, bind.Spec{
			Example: "  allot tenant update red --block-quota internet=64 --clear max-addresses", Help: help,
		}),
		session.Delete(s, (*client.Client).DeleteTenant, " that has nothing left"),
		session.RPC(s, (*client.Client).EndCooling, bind.Spec{
			Use: "end-cooling NAME", Names: "tenant",
			Short: "Free every address that a tenant has left resting; no machine may still use them",
		}, func(r *allotv1.EndCoolingResponse) render.Table {
			return render.Sentence("Addresses that stopped resting: %d.", r.GetEnded())
		}),
	)
}

func tenantTable(r *allotv1.ListTenantsResponse) render.Table {
	return render.Columns("NAME ADDRESSES MAX PUBLIC MAX-PUBLIC LABELS STATE-BYTES", r.GetTenants(), func(t *allotv1.Tenant) []any {
		return []any{
			t.GetName(), t.GetAddresses(), t.MaxAddresses, t.GetPublicAddresses(), t.MaxPublicAddresses, t.GetLabels(), t.GetStateBytes(),
		}
	})
}

func tokenCommands(s *session.Session) *cobra.Command {
	return session.Group("token", "Manage allot's own tokens",
		session.RPC(s, createToken, bind.Spec{
			Use:   "create NAME",
			Short: "Make a token, and print its secret this once",
			Example: "  (umask 077; allot token create ci --tenant red --role allocator --ttl 90d > ci.token)\n" +
				"  (umask 077; allot token create cni --role allocator --network pods --owner-prefix cni/ > cni.token)",
			Help: bind.Help{
				"role": "what it may do, at most what you may (required)",
			},
			// A second run draws another secret, so it is never a repeat of the first.
			Omit: []string{"secret", "request-id"},
			Adapt: func(f *bind.Field) {
				if f.Name == "owner-prefixes" {
					f.Name = "owner-prefix"
				}
			},
			// A variable that is meant for other commands must not widen a scope.
			NoVariable: []string{"spaces", "subnets", "networks", "blocks", "owner-prefix"},
		}, func(r *allotv1.CreateTokenResponse) render.Table {
			t, scope := r.GetToken(), ""
			if t.GetScope() != nil {
				scope = " Scope: " + scopeText(t.GetScope()) + "."
			}
			return render.Sentence("%s", r.GetSecret()).WithNote(fmt.Sprintf(
				"Created token %s of tenant %s: role %s, expires %s.%s Its secret is not shown again.",
				t.GetName(), t.GetTenant(), render.Cell(t.GetRole()), expiry(t.GetExpireTime()), scope))
		}),

		session.List(s, (*client.Client).ListTokens, "List a tenant's tokens, expired ones included",
			func(r *allotv1.ListTokensResponse) render.Table {
				return render.Columns("NAME TENANT ROLE EXPIRES CREATED BY STATE SCOPE", r.GetTokens(), func(t *allotv1.Token) []any {
					return []any{
						t.GetName(), t.GetTenant(), t.GetRole(), expiry(t.GetExpireTime()), t.GetCreateTime(), t.GetChangedBy(),
						map[bool]string{true: "suspended"}[t.GetSuspended()], scopeText(t.GetScope()),
					}
				}).DropEmpty("STATE", "SCOPE")
			}),

		resumeTokensCommand(s),

		session.RPC(s, (*client.Client).RevokeToken, bind.Spec{
			Use:   "revoke NAME",
			Short: "End a token and its open watches",
			Names: "token",
		}, func(r *allotv1.RevokeTokenResponse) render.Table {
			if r.GetToken() == nil {
				return render.Sentence(
					"This tenant has no such token, so nothing was revoked: `allot token list --all-tenants` shows those that work.")
			}
			return render.Sentence("Revoked token %s of tenant %s.", r.GetToken().GetName(), r.GetToken().GetTenant())
		}),
	)
}

func createToken(c *client.Client, ctx context.Context, request *allotv1.CreateTokenRequest) (*allotv1.CreateTokenResponse, error) {
	if request.GetRole() == allotv1.Role_ROLE_UNSPECIFIED {
		return nil, clierr.Usagef("--role is missing: give reader, allocator, tenant-admin or cluster-admin")
	}
	response, err := c.CreateToken(ctx, request)
	if client.MaybeApplied(err) {
		return nil, clierr.Partial(clierr.Reword(err,
			"%s\nThe token may have been made, and nobody has its secret: revoke it, and create it again", client.Message(err)))
	}
	return response, err
}

func whoamiCommand(s *session.Session) *cobra.Command {
	return session.RPC(s, (*client.Client).GetIdentity, bind.Spec{
		Use: "whoami", Short: "Show who the cluster takes you for",
	}, func(r *allotv1.GetIdentityResponse) render.Table {
		return render.Properties(
			"Subject", r.GetSubject(), "Tenant", r.GetTenant(), "Role", r.GetRole(), "Scope", scopeText(r.GetScope()),
			"Expires", expiry(r.GetExpireTime()),
		)
	})
}

// scopeText is empty for nil.
func scopeText(scope *allotv1.Scope) string {
	var parts []string
	add := func(kind string, values []string) {
		if len(values) > 0 {
			parts = append(parts, kind+" "+strings.Join(values, ","))
		}
	}
	add("region", strings.Fields(scope.GetRegion()))
	add("space", scope.GetSpaces())
	add("subnet", scope.GetSubnets())
	add("network", scope.GetNetworks())
	add("block", scope.GetBlocks())
	add("owner-prefix", scope.GetOwnerPrefixes())
	add("deleted:", scope.GetDeleted())
	return strings.Join(parts, "; ")
}

func expiry(t *timestamppb.Timestamp) string {
	if t == nil {
		return "never"
	}
	return render.Cell(t)
}
