package cli

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) subnetNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListSubnets, (*allotv1.ListSubnetsResponse).GetSubnets)
}

func (a *app) subnetCommands() *cobra.Command {
	byName := map[string]cobra.CompletionFunc{"name": a.subnetNames()}
	return group("subnet", "Create, inspect and delete subnets",
		rpc(a, (*client.Client).CreateSubnet, spec{
			use:   "create NAME CIDR",
			short: "Add a subnet",
			example: `  allot subnet create web 10.0.0.0/24
  allot subnet create db 10.0.1.0/24 --range 10.0.1.100-10.0.1.200 --label site=ams`,
			help: map[string]string{
				"gateway":  `the router's address, or "none" (default: the first usable address)`,
				"ranges":   "where automatic allocation may choose, each a, a-b or a CIDR (default: everywhere)",
				"exclude":  "addresses that nobody gets, each a, a-b or a CIDR",
				"strategy": "next reuses a released address last; lowest packs addresses (default next)",
			},
			omit: []string{"revision", "create-time"},
			complete: map[string]cobra.CompletionFunc{
				"strategy": cobra.FixedCompletions([]string{"next", "lowest"}, cobra.ShellCompDirectiveNoFileComp),
			},
		}, func(r *allotv1.CreateSubnetResponse) table { return describeSubnet(r.GetSubnet(), nil) }),

		rpc(a, (*client.Client).GetSubnet, spec{
			use:      "get NAME",
			short:    "Show a subnet, by name or CIDR, and how full it is",
			complete: byName,
		}, func(r *allotv1.GetSubnetResponse) table { return describeSubnet(r.GetSubnet(), r.GetUsage()) }),

		rpc(a, (*client.Client).ListSubnets, spec{
			use:   "list",
			short: "List a space's subnets in address order",
		}, func(r *allotv1.ListSubnetsResponse) table {
			return columns("NAME CIDR GATEWAY USED FREE TOTAL", r.GetSubnets(), func(s *allotv1.Subnet) []any {
				usage := r.GetUsage()[s.GetName()]
				return []any{s.GetName(), s.GetCidr(), s.GetGateway(), usage.GetUsed(), usage.GetFree(), usage.GetTotal()}
			})
		}),

		rpc(a, (*client.Client).DeleteSubnet, spec{
			use:      "delete NAME",
			short:    "Remove a subnet that has no holders, by name or CIDR",
			complete: byName,
		}, func(r *allotv1.DeleteSubnetResponse) table {
			return sentence("Deleted subnet %s (%s).", r.GetSubnet().GetName(), r.GetSubnet().GetCidr())
		}),
	)
}

func describeSubnet(s *allotv1.Subnet, usage *allotv1.Usage) table {
	return properties([]property{
		{"Name", s.GetName()},
		{"CIDR", s.GetCidr()},
		{"Space", s.GetSpace()},
		{"Gateway", s.GetGateway()},
		{"Ranges", s.GetRanges()},
		{"Exclude", s.GetExclude()},
		{"Strategy", s.GetStrategy()},
		{"Labels", s.GetLabels()},
		{"Revision", s.GetRevision()},
		{"Created", s.GetCreateTime()},
		{"Total", usage.GetTotal()},
		{"Used", usage.GetUsed()},
		{"Cooling", usage.GetCooling()},
		{"Reserved", usage.GetReserved()},
		{"Free", usage.GetFree()},
	})
}
