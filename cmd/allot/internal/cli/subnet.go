package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func (a *app) subnetNames() cobra.CompletionFunc {
	return names(a, (*client.Client).ListSubnets, (*allotv1.ListSubnetsResponse).GetSubnets)
}

var subnetHelp = map[string]string{
	"cidr":               "its prefix, without host bits",
	"gateway":            `the router's address, or "none" (default: the first usable address)`,
	"ranges":             "where automatic allocation may choose, each a, a-b or a CIDR (default: everywhere)",
	"exclude":            "addresses that nobody gets, each a, a-b or a CIDR",
	"strategy":           "next reuses a released address last, lowest packs, random scatters, eui64 follows the MAC (default next)",
	"block":              "the block to carve it from",
	"prefix-length":      "in place of CIDR: the length to carve (default: the block's default)",
	"driver":             "the outside IPAM that grants its addresses (default: allot itself)",
	"policy":             "a policy whose exclusions apply too",
	"network":            "the network that it is part of",
	"priority":           "a network tries its subnets from the lowest priority up, then oldest first",
	"host-selector":      "serve only the hosts that have all of these labels",
	"draining":           "keep its holders, and take no new ones",
	"use-first-and-last": "make its first and last addresses usable, as on a routed subnet",
	"cooldown":           "how long a released or expired address rests before anyone but its last holder gets it (default: not at all)",
	"dns-servers":        "addresses of DNS servers for its holders",
	"search-domains":     "DNS search domains for its holders",
	"ntp-servers":        "addresses of NTP servers for its holders",
	"mtu":                "the MTU for its holders",
	"routes":             "static routes, each CIDR=NEXT_HOP, or a CIDR alone if it is on the link",
	"boot-server":        "the address or name of the network boot server",
	"boot-file":          "the file or URL to boot",
	"dhcp-dynamic":       "let DHCP give unknown machines a dynamic lease here",
	"dhcp-lease-time":    "how long a DHCP lease lasts",
}

func (a *app) subnetCommands() *cobra.Command {
	subnet := resource{noun: "subnet", names: a.subnetNames(), help: subnetHelp, omit: []string{"delegated-to"}, complete: completions{
		"strategy": cobra.FixedCompletions([]string{"next", "lowest", "random", "eui64"}, cobra.ShellCompDirectiveNoFileComp),
		"block":    a.blockNames(), "policy": a.policyNames(), "network": a.networkNames(), "assigned-to": a.tenantNames(),
		"driver": a.driverNames(),
	}}
	update := subnet.update(`  allot subnet update web --mtu 9000 --clear ranges
  allot subnet update web --prefix-length 23
  allot subnet update web --draining=false`, "block")
	update.help = with(update.help, "prefix-length", "grow or shrink it to this length")
	remove := subnet.delete(" that has no holders")
	remove.help = map[string]string{"revoke": "even if it was handed to a driver client, which is not told and may go on using it"}
	deleteCommand := rpc(a, (*client.Client).DeleteSubnet, remove, func(r *allotv1.DeleteSubnetResponse) table {
		if r.GetSubnet() == nil {
			return nothingDeleted("subnet")
		}
		return sentence("Deleted subnet %s (%s).", r.GetSubnet().GetName(), r.GetSubnet().GetCidr())
	})
	refuseVariables(deleteCommand, "revoke")

	return group("subnet", "Manage subnets, each known by its name or its CIDR",
		rpc(a, (*client.Client).CreateSubnet, subnet.create("create NAME [CIDR]", `  allot subnet create web 10.0.0.0/24
  allot subnet create db 10.0.1.0/24 --range 10.0.1.100-10.0.1.200 --label site=ams
  allot subnet create app --block corp --prefix-length 26 --route 10.1.0.0/16=10.0.2.1`),
			func(r *allotv1.CreateSubnetResponse) table {
				return describeSubnet(r.GetSubnet(), nil).noting(!r.GetCreated(), repeatedCreate)
			}),
		rpc(a, (*client.Client).GetSubnet, subnet.get(),
			func(r *allotv1.GetSubnetResponse) table { return describeSubnet(r.GetSubnet(), r.GetUsage()) }),
		rpc(a, (*client.Client).ListSubnets, subnet.list("List a space's subnets in address order, and how full they are", map[string]string{
			"network":  "only those of this network",
			"block":    "only those that lie directly in this block",
			"contains": "only the one that contains this address or CIDR",
			"within":   "only those inside this CIDR",
		}), func(r *allotv1.ListSubnetsResponse) table {
			return columns("NAME CIDR GATEWAY USED COOLING RESERVED FREE TOTAL DRIVER DELEGATED-TO", r.GetSubnets(), func(s *allotv1.Subnet) []any {
				u := r.GetUsage()[s.GetName()]
				return []any{
					s.GetName(), s.GetCidr(), s.GetGateway(), u.GetUsed(), u.GetCooling(), u.GetReserved(), u.GetFree(), u.GetTotal(),
					s.GetDriver(), s.GetDelegatedTo(),
				}
			}).dropEmpty("DRIVER", "DELEGATED-TO")
		}),
		rpc(a, (*client.Client).MapSubnet, spec{
			use: "map NAME", short: "Show where a subnet's addresses are used, in up to 256 equal parts",
			example:  "  allot subnet map campus\n  allot subnet map campus --within 10.0.4.0/24",
			help:     map[string]string{"within": "map only this CIDR in it"},
			complete: completions{"name": a.subnetNames()},
		}, func(r *allotv1.MapSubnetResponse) table {
			return columns("CIDR USED COOLING RESERVED FREE TOTAL", r.GetCells(), func(c *allotv1.MapCell) []any {
				u := c.GetUsage()
				return []any{c.GetCidr(), u.GetUsed(), u.GetCooling(), u.GetReserved(), u.GetFree(), u.GetTotal()}
			})
		}),
		rpc(a, (*client.Client).UpdateSubnet, update,
			func(r *allotv1.UpdateSubnetResponse) table { return describeSubnet(r.GetSubnet(), nil) }),
		deleteCommand,
	)
}

func describeSubnet(s *allotv1.Subnet, usage *allotv1.Usage) table {
	return describe(s, append([]property{
		{"CIDR", s.GetCidr()},
		{"Block", s.GetBlock()},
		{"Driver", s.GetDriver()},
		{"Delegated to", s.GetDelegatedTo()},
		{"Gateway", s.GetGateway()},
		{"Ranges", s.GetRanges()},
		{"Exclude", s.GetExclude()},
		{"Policy", s.GetPolicy()},
		{"Strategy", s.GetStrategy()},
		{"Cooldown", s.GetCooldown()},
		{"Network", s.GetNetwork()},
		{"Priority", ifSet(s.GetPriority())},
		{"Host selector", s.GetHostSelector()},
		{"Draining", ifSet(s.GetDraining())},
		{"Use first and last", ifSet(s.GetUseFirstAndLast())},
	}, optionProperties(s.GetOptions())...), []property{
		{"Total", usage.GetTotal()},
		{"Used", usage.GetUsed()},
		{"Cooling", usage.GetCooling()},
		{"Reserved", usage.GetReserved()},
		{"Free", usage.GetFree()},
	}...)
}

func optionProperties(o *allotv1.SubnetOptions) []property {
	var routes []string
	for _, route := range o.GetRoutes() {
		routes = append(routes, strings.TrimSuffix(route.GetDestination()+"="+route.GetVia(), "="))
	}
	var dynamic, leaseTime string
	if o.GetDhcpDynamic() {
		dynamic = "yes"
	}
	if o.GetDhcpLeaseTime() != nil {
		leaseTime = formatDuration(o.GetDhcpLeaseTime().AsDuration())
	}
	return []property{
		{"DNS servers", o.GetDnsServers()},
		{"Search domains", o.GetSearchDomains()},
		{"NTP servers", o.GetNtpServers()},
		{"MTU", ifSet(o.GetMtu())},
		{"Routes", routes},
		{"Boot server", o.GetBootServer()},
		{"Boot file", o.GetBootFile()},
		{"Dynamic DHCP", dynamic},
		{"DHCP lease time", leaseTime},
	}
}
