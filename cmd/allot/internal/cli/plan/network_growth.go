package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-ipam/allot/cmd/allot/internal/cli/bind"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/clierr"
	"github.com/allot-ipam/allot/cmd/allot/internal/cli/session"
	"github.com/allot-ipam/allot/rpc/allotv1"
	"github.com/allot-ipam/allot/rpc/client"
)

// A network has a growth rule for each family, and its commands have one set of flags. Those fill in the IPv4 rule, which is then
// moved if the other was meant.

const ipv4Rule, ipv6Rule = "ipv4_growth", "ipv6_growth"

func growthSpec(example string) bind.Spec {
	return bind.Spec{
		Example: example, Omit: []string{"ipv6-growth"},
		Long: `The flags from --grow-from to --dhcp-lease-time make up a growth rule, and the
settings of the subnets that it adds. A network has one rule for each family.`,
		Help: bind.Help{
			"grow-from": "the block to carve subnets from, whose family says which rule is meant; --clear grow-from ends the rule",
			"routes":    "static routes, each CIDR=NEXT_HOP, or a CIDR alone if it is on the link",
		},
	}
}

func createNetworkCommand(s *session.Session) *cobra.Command {
	create := func(c *client.Client, ctx context.Context, request *allotv1.CreateNetworkRequest) (*allotv1.CreateNetworkResponse, error) {
		if n := request.GetNetwork(); n.GetIpv4Growth().GetGrowFrom() != "" {
			ipv6, err := isIPv6Block(ctx, c, n.GetIpv4Growth().GetGrowFrom(), request.GetSpace())
			if err != nil {
				return nil, err
			}
			if ipv6 {
				n.Ipv4Growth, n.Ipv6Growth = nil, n.GetIpv4Growth()
			}
		}
		return c.CreateNetwork(ctx, request)
	}
	spec := growthSpec(`  allot network create prod
  allot subnet create prod-v4 10.0.0.0/24 --network prod
  allot network create pods --grow-from corp --grow-by 26 --grow-per-host`)
	spec.Long = "Add a network.\n\n" + spec.Long
	cmd := session.Create(s, create, spec)
	return refuseGrowthVariables(cmd)
}

// refuseGrowthVariables keeps ALLOT_MTU, exported for making subnets, from beginning a rule.
func refuseGrowthVariables(cmd *cobra.Command) *cobra.Command {
	fields := new(allotv1.SubnetOptions).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		bind.RefuseVariables(cmd, strings.ReplaceAll(string(fields.Get(i).Name()), "_", "-"))
	}
	return cmd
}

func updateNetworkCommand(s *session.Session) *cobra.Command {
	var family string
	update := func(c *client.Client, ctx context.Context, request *allotv1.UpdateNetworkRequest) (*allotv1.UpdateNetworkResponse, error) {
		request = proto.CloneOf(request)
		n, paths := request.GetNetwork(), request.GetUpdateMask().GetPaths()
		if !slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, ipv4Rule) }) {
			if family != "" {
				return nil, clierr.Usagef("--family says which growth rule to change, and no flag changes one: leave it out")
			}
			return c.UpdateNetwork(ctx, request)
		}
		ipv6, err := meansIPv6(ctx, c, request, family)
		if err != nil {
			return nil, err
		}
		if ipv6 {
			n.Ipv4Growth, n.Ipv6Growth = nil, n.GetIpv4Growth()
			for i := range paths {
				paths[i] = strings.Replace(paths[i], ipv4Rule, ipv6Rule, 1)
			}
		}
		return c.UpdateNetwork(ctx, request)
	}
	spec := growthSpec(`  allot network update prod --vlan 12
  allot network update prod --grow-from corp --grow-by 24 --keep-free 64 --mtu 9000
  allot network update prod --family ipv6 --clear grow-from`)
	spec.Long = "Change the given fields of a network; a list or a map is replaced whole.\n\n" + spec.Long
	cmd := session.Update(s, update, spec)
	cmd.Flags().Func("family", "which growth rule to change, `ipv4|ipv6` (default: that of --grow-from, or the only one)",
		func(text string) error {
			if family = "ipv" + strings.TrimPrefix(strings.ToLower(text), "ipv"); family != "ipv4" && family != "ipv6" {
				return errors.New("use ipv4 or ipv6")
			}
			return nil
		})
	bind.CompleteFlag(cmd, "family", bind.Choices("ipv4", "ipv6"))
	bind.RefuseVariables(cmd, "family")
	return cmd
}

func meansIPv6(ctx context.Context, c *client.Client, request *allotv1.UpdateNetworkRequest, family string) (bool, error) {
	if family != "" {
		return family == "ipv6", nil
	}
	if block := request.GetNetwork().GetIpv4Growth().GetGrowFrom(); block != "" {
		return isIPv6Block(ctx, c, block, request.GetSpace())
	}
	found, err := c.GetNetwork(ctx, &allotv1.GetNetworkRequest{
		Name: request.GetNetwork().GetName(), Space: request.GetSpace(), Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE,
	})
	if n := found.GetNetwork(); n.GetIpv4Growth() != nil && n.GetIpv6Growth() != nil {
		return false, clierr.Usagef("network %s has a growth rule for each family: say which with --family", n.GetName())
	}
	return found.GetNetwork().GetIpv6Growth() != nil, err
}

func isIPv6Block(ctx context.Context, c *client.Client, name, space string) (bool, error) {
	found, err := c.GetBlock(ctx,
		&allotv1.GetBlockRequest{Name: name, Space: space, Consistency: allotv1.Consistency_CONSISTENCY_LINEARIZABLE})
	return slices.ContainsFunc(found.GetBlock().GetCidrs(), func(cidr string) bool { return strings.Contains(cidr, ":") }), err
}
