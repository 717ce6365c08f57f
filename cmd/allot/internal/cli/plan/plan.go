// Package plan has the commands that lay out the address plan: spaces, blocks, networks, subnets, policies, pools and hosts.
package plan

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

func Commands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		spaceCommands(s), blockCommands(s), networkCommands(s), subnetCommands(s), policyCommands(s), poolCommands(s), hostCommands(s),
		treeCommand(s),
		capacityCommand(s),
	}
}

func spaceCommands(s *session.Session) *cobra.Command {
	return session.Group("space", "Manage spaces, within each of which addresses are unique",
		session.Create(s, (*client.Client).CreateSpace, bind.Spec{Example: "  allot space create lab --tenant red"}),
		session.Get(s, (*client.Client).GetSpace),
		session.List(s, (*client.Client).ListSpaces, "List a tenant's spaces and the public one",
			func(r *allotv1.ListSpacesResponse) render.Table {
				return render.Columns("NAME TENANT LABELS", r.GetSpaces(), func(s *allotv1.Space) []any {
					return []any{s.GetName(), s.GetTenant(), s.GetLabels()}
				})
			}),
		session.Update(s, (*client.Client).UpdateSpace, bind.Spec{Example: "  allot space update lab --add-label vrf=12"}),
		session.Rename(s, "space", "tenant"),
		session.Delete(s, (*client.Client).DeleteSpace, " that has nothing in it"),
	)
}

func networkCommands(s *session.Session) *cobra.Command {
	return session.Group("network", "Manage networks, which group subnets of both families",
		createNetworkCommand(s),
		session.Get(s, (*client.Client).GetNetwork),
		session.List(s, (*client.Client).ListNetworks, "List a space's networks", func(r *allotv1.ListNetworksResponse) render.Table {
			return render.Columns("NAME ACCESS LABELS GROWS-FROM", r.GetNetworks(), func(n *allotv1.Network) []any {
				sources := []string{n.GetIpv4Growth().GetGrowFrom(), n.GetIpv6Growth().GetGrowFrom()}
				return []any{n.GetName(), access(n), n.GetLabels(), strings.Trim(strings.Join(sources, ","), ",")}
			}).DropEmpty("GROWS-FROM")
		}),
		updateNetworkCommand(s),
		session.Rename(s, "network", "tenant", "space"), addFamilyCommand(s),
		session.Delete(s, (*client.Client).DeleteNetwork, " that has no subnets"),
	)
}

func policyCommands(s *session.Session) *cobra.Command {
	help := bind.Help{"offsets": "excluded offsets, each a or a..b, where 0 is a subnet's first address and -1 its last"}
	return session.Group("policy", "Manage policies, which are exclusions that subnets share",
		session.Create(s, (*client.Client).CreatePolicy, bind.Spec{
			Example: "  allot policy create infra --offset 2..9,-3..-2 --last-octet 0,255", Help: help,
		}),
		session.Get(s, (*client.Client).GetPolicy),
		session.List(s, (*client.Client).ListPolicies, "List a space's policies", func(r *allotv1.ListPoliciesResponse) render.Table {
			return render.Columns("NAME OFFSETS LAST-OCTETS ACCESS LABELS", r.GetPolicies(), func(p *allotv1.Policy) []any {
				return []any{p.GetName(), p.GetOffsets(), p.GetLastOctets(), access(p), p.GetLabels()}
			})
		}),
		session.Update(s, (*client.Client).UpdatePolicy, bind.Spec{
			Example: "  allot policy update infra --offset 2..19 --clear last-octets", Help: help,
		}),
		session.Rename(s, "policy", "tenant", "space"),
		session.Delete(s, (*client.Client).DeletePolicy, " that no subnet names"),
	)
}

func hostCommands(s *session.Session) *cobra.Command {
	return session.Group("host", "Manage hosts, whose labels say which subnets serve them",
		session.RPC(s, (*client.Client).PutHost, bind.Spec{
			Use: "put NAME", Short: "Add a host, or change its labels or its description", Names: "host",
			Example: "  allot host put rack1-a --label rack=1,region=ams",
			Help:    bind.Help{"labels": "what a subnet's --host-selector matches"},
		}, render.Record),
		session.Get(s, (*client.Client).GetHost),
		session.List(s, (*client.Client).ListHosts, "List the cluster's hosts", func(r *allotv1.ListHostsResponse) render.Table {
			return render.Columns("NAME LABELS", r.GetHosts(), func(h *allotv1.Host) []any { return []any{h.GetName(), h.GetLabels()} })
		}),
		session.Rename(s, "host"),
		session.Delete(s, (*client.Client).DeleteHost, ""),
	)
}

type shareable interface {
	GetAssignedTo() string
	GetShared() bool
}

// access says in a word whom a part of the public space is for.
func access(p shareable) string {
	if p.GetShared() {
		return strings.TrimPrefix(p.GetAssignedTo()+",shared", ",")
	}
	return p.GetAssignedTo()
}

func blockCommands(s *session.Session) *cobra.Command {
	help := bind.Help{
		"cidrs":         "all of its prefixes, of one family",
		"parent":        "the block to carve it from",
		"prefix-length": "in place of CIDRS: the length to carve (default: the parent's default)",
		"remove-cidrs":  "prefixes to take out, in which nothing may lie",
	}
	return session.Group("block", "Manage blocks, which subnets are carved from",
		session.Create(s, (*client.Client).CreateBlock, bind.Spec{
			Use: "create NAME [CIDRS]", Help: help,
			Example: `  allot block create corp 10.0.0.0/8 --default-prefix-length 24
  allot block create ams --parent corp --prefix-length 16`,
		}),
		session.Get(s, (*client.Client).GetBlock),
		session.List(s, (*client.Client).ListBlocks, "List a space's blocks and how much of them is carved", blockTable),
		session.Update(s, (*client.Client).UpdateBlock, bind.Spec{
			Example: `  allot block update corp --add-cidr 172.16.0.0/12
  allot block update ams --grow-from corp --grow-by 20 --keep-free 2048`,
			Help: help, Omit: []string{"parent", "prefix-length"},
		}),
		session.Rename(s, "block", "tenant", "space"), moveBlockCommand(s),
		session.Delete(s, (*client.Client).DeleteBlock, " that has nothing in it"),

		session.RPCWithRequest(s, (*client.Client).ListFreePrefixes, bind.Spec{
			Use:     "free BLOCK",
			Short:   "List a block's free space in address order, a page at a time",
			Example: "  allot block free corp --prefix-length 24",
			Help: bind.Help{ //nolint:gosec // A page token is no credential.
				"page-size":  "how many to show, at most 1000 (default 100)",
				"page-token": "go on where an earlier page ended",
			},
			OnePage: true, // An IPv6 /32 has four billion /64s.
		}, func(r *allotv1.ListFreePrefixesResponse, request *allotv1.ListFreePrefixesRequest) render.Table {
			t := render.Columns("CIDR", r.GetCidrs(), func(cidr string) []any { return []any{cidr} })
			count := r.GetCount()
			if request.GetPrefixLength() == 0 { // It counts addresses.
				count = render.BlockCount(count, count)
			}
			t.Note = fmt.Sprintf("Free in all: %s.", count)
			return t.NoteIf(r.GetNextPageToken() != "", t.Note+" For more, add --page-token "+r.GetNextPageToken())
		}),
	)
}

func blockTable(r *allotv1.ListBlocksResponse) render.Table {
	return render.Columns("NAME CIDRS PARENT ACCESS CARVED FREE TOTAL DRIVER GROWS-BY", r.GetBlocks(), func(b *allotv1.Block) []any {
		u := r.GetUsage()[b.GetName()]
		count := func(n string) string { return render.BlockCount(n, u.GetTotal()) }
		return []any{
			b.GetName(), b.GetCidrs(), b.GetParent(), access(b),
			count(u.GetCarved()), count(u.GetFree()), count(u.GetTotal()), b.GetDriver(), render.IfSet(b.GetGrowth().GetGrowBy()),
		}
	}).DropEmpty("DRIVER", "GROWS-BY")
}

func subnetHelp(prefixLength string) bind.Help {
	return bind.Help{
		"strategy":      "next reuses a released address last, lowest packs, random scatters, eui64 follows the MAC (default next)",
		"block":         "the block to carve it from",
		"prefix-length": prefixLength,
		"routes":        "static routes, each CIDR=NEXT_HOP, or a CIDR alone if it is on the link",
	}
}

func subnetCommands(s *session.Session) *cobra.Command {
	return session.Group("subnet", "Manage subnets, each known by its name or its CIDR",
		session.Create(s, (*client.Client).CreateSubnet, bind.Spec{
			Use: "create NAME [CIDR]", Help: subnetHelp("in place of CIDR: the length to carve (default: the block's default)"),
			Omit: []string{"grown"},
			Example: `  allot subnet create web 10.0.0.0/24
  allot subnet create db 10.0.1.0/24 --range 10.0.1.100-10.0.1.200 --label site=ams
  allot subnet create app --block corp --prefix-length 26 --route 10.1.0.0/16=10.0.2.1`,
		}),
		session.Get(s, (*client.Client).GetSubnet),
		session.List(s, (*client.Client).ListSubnets, "List a space's subnets in address order, and how full they are", subnetTable),
		session.Update(s, (*client.Client).UpdateSubnet, bind.Spec{
			Help: subnetHelp("grow or shrink it to this length"), Omit: []string{"block"},
			Example: `  allot subnet update web --mtu 9000 --clear ranges
  allot subnet update web --prefix-length 23
  allot subnet update web --draining=false`,
		}),
		session.Rename(s, "subnet", "tenant", "space"), splitCommand(s), mergeCommand(s), moveSubnetCommand(s),

		session.RPC(s, (*client.Client).DeleteSubnet, bind.Spec{
			Use: "delete NAME", Short: "Remove a subnet that has no holders", Names: "subnet", NoVariable: []string{"revoke"},
			Help: bind.Help{"revoke": "even if it was handed to a driver client, which is not told and may go on using it"},
		}, func(r *allotv1.DeleteSubnetResponse) render.Table {
			if r.GetSubnet() == nil {
				return session.NothingDeleted("subnet")
			}
			return render.Sentence("Deleted subnet %s (%s).", r.GetSubnet().GetName(), r.GetSubnet().GetCidr())
		}),

		session.RPC(s, (*client.Client).MapSubnet, bind.Spec{
			Use: "map NAME", Short: "Show where a subnet's addresses are used, in up to 256 equal parts", Names: "subnet",
			Example: "  allot subnet map campus\n  allot subnet map campus --within 10.0.4.0/24",
		}, func(r *allotv1.MapSubnetResponse) render.Table {
			return render.Columns("CIDR USED COOLING RESERVED FREE TOTAL", r.GetCells(), func(c *allotv1.MapCell) []any {
				u := c.GetUsage()
				return []any{c.GetCidr(), u.GetUsed(), u.GetCooling(), u.GetReserved(), u.GetFree(), u.GetTotal()}
			})
		}),
	)
}

func subnetTable(r *allotv1.ListSubnetsResponse) render.Table {
	const headings = "NAME CIDR GATEWAY USED COOLING RESERVED FREE TOTAL DRIVER DELEGATED-TO"
	return render.Columns(headings, r.GetSubnets(), func(s *allotv1.Subnet) []any {
		u := r.GetUsage()[s.GetName()]
		return []any{
			s.GetName(), s.GetCidr(), s.GetGateway(), u.GetUsed(), u.GetCooling(), render.ShortCount(u.GetReserved()),
			render.ShortCount(u.GetFree()), render.ShortCount(u.GetTotal()), s.GetDriver(), s.GetDelegatedTo(),
		}
	}).DropEmpty("DRIVER", "DELEGATED-TO")
}
