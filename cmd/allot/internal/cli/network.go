package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) networkNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListNetworks, (*allotv1.ListNetworksResponse).GetNetworks)
}

func (a *app) networkCommands() *cobra.Command {
	network := resource{noun: "network", names: a.networkNames(), complete: completions{"assigned-to": a.tenantNames()}}
	return group("network", "Manage networks, which group subnets of both families",
		rpc(a, (*client.Client).CreateNetwork, network.create("create NAME", `  allot network create prod
  allot subnet create prod-v4 10.0.0.0/24 --network prod`),
			func(r *allotv1.CreateNetworkResponse) table {
				return describe(r.GetNetwork(), nil).noting(!r.GetCreated(), repeatedCreate)
			}),
		rpc(a, (*client.Client).GetNetwork, network.get(),
			func(r *allotv1.GetNetworkResponse) table { return describe(r.GetNetwork(), nil) }),
		rpc(a, (*client.Client).ListNetworks, network.list("List a space's networks", nil),
			func(r *allotv1.ListNetworksResponse) table {
				return columns("NAME ACCESS LABELS", r.GetNetworks(), func(n *allotv1.Network) []any {
					return []any{n.GetName(), access(n), n.GetLabels()}
				})
			}),
		rpc(a, (*client.Client).UpdateNetwork, network.update("  allot network update prod --label vlan=12"),
			func(r *allotv1.UpdateNetworkResponse) table { return describe(r.GetNetwork(), nil) }),
		rpc(a, (*client.Client).DeleteNetwork, network.delete(" that has no subnets"),
			func(r *allotv1.DeleteNetworkResponse) table { return network.deleted(r.GetNetwork()) }),
	)
}
