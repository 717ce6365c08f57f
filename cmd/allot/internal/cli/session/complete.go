package session

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/internal/cmdline"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// completionTimeout bounds how long a Tab key may hang the shell.
const completionTimeout = 2 * time.Second

// completion suggests the values of a flag or an argument of this name, in any command. It is nil for most.
func (s *Session) completion(name string) cobra.CompletionFunc {
	switch name {
	case "output":
		return bind.Choices(formatTable, formatJSON)
	case "strategy", "grow-strategy":
		return bind.Choices("next", "lowest", "random", "eui64")
	case "context":
		return contextNames
	case "tenant", "assigned-to", "to-tenant":
		return names(s, (*client.Client).ListTenants, (*allotv1.ListTenantsResponse).GetTenants)
	case "space", "spaces", "fixed-space", "to-space":
		return names(s, (*client.Client).ListSpaces, (*allotv1.ListSpacesResponse).GetSpaces)
	case "block", "parent", "to-block", "to-parent", "grow-from":
		return names(s, (*client.Client).ListBlocks, (*allotv1.ListBlocksResponse).GetBlocks)
	case "network", "to-network":
		return names(s, (*client.Client).ListNetworks, (*allotv1.ListNetworksResponse).GetNetworks)
	case "subnet", "from", "to", "settings-from":
		return names(s, (*client.Client).ListSubnets, (*allotv1.ListSubnetsResponse).GetSubnets)
	case "pool", "vlan-pool", "vni-pool", "mac-pool":
		return names(s, (*client.Client).ListPools, (*allotv1.ListPoolsResponse).GetPools)
	case "policy", "grow-policy":
		return names(s, (*client.Client).ListPolicies, (*allotv1.ListPoliciesResponse).GetPolicies)
	case "host":
		return names(s, (*client.Client).ListHosts, (*allotv1.ListHostsResponse).GetHosts)
	case "driver":
		return names(s, (*client.Client).ListDrivers, (*allotv1.ListDriversResponse).GetDrivers)
	case "region":
		return names(s, (*client.Client).ListRegions, (*allotv1.ListRegionsResponse).GetRegions)
	case "token":
		return names(s, (*client.Client).ListTokens, (*allotv1.ListTokensResponse).GetTokens)
	case "member":
		return names(s, (*client.Client).Status, (*allotv1.StatusResponse).GetMembers)
	}
	return nil
}

// names completes with the names of the items that a list RPC returns. It offers
// nothing if the server cannot be asked, since a shell has no place for errors.
func names[Request proto.Message, Reply Response, Item interface{ GetName() string }](
	s *Session, list Method[Request, Reply], items func(Reply) []Item,
) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (matches []string, _ cobra.ShellCompDirective) {
		const directive = cobra.ShellCompDirectiveNoFileComp
		if cmdline.ApplyVariables(cmd.Flags()) != nil { // Completion runs no hooks.
			return nil, directive
		}
		c, err := s.connect()
		if err != nil {
			return nil, directive
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		all, err := AllPages(ctx, newMessage[Request](), func(ctx context.Context, request Request) (Reply, error) {
			return list(c, ctx, request)
		})
		if err != nil {
			return nil, directive
		}
		for _, item := range items(all) {
			if strings.HasPrefix(item.GetName(), prefix) {
				matches = append(matches, item.GetName())
			}
		}
		return matches, directive
	}
}
