package plan

import (
	"github.com/spf13/cobra"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/render"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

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
			s.GetName(), s.GetCidr(), s.GetGateway(), u.GetUsed(), u.GetCooling(), u.GetReserved(), u.GetFree(), u.GetTotal(),
			s.GetDriver(), s.GetDelegatedTo(),
		}
	}).DropEmpty("DRIVER", "DELEGATED-TO")
}
